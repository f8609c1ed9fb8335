"""Builds the Debate, and its line in a list, from events."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from hemicycle.core import events as e
from hemicycle.core.debate import (
    Debate,
    DebateSummary,
    Notice,
    Participant,
    ParticipantStats,
    PendingQuestion,
    PositionPoint,
    Remedy,
    Round,
    StabilityPoint,
    Stats,
    StopReason,
    Turn,
    Usage,
    UserAnswer,
    VerdictSummary,
)
from hemicycle.core.source import Source
from hemicycle.core.verdict import Verdict

SEAT_DROPPED = "seat_dropped"
OF_THE_VERDICT = frozenset(
    {"steps_owed", "step_skipped", "stand_in", "seat_failed", "sections_unread", "notes_left_out"}
    | {"judgment_missing", "trial_not_whole", "fallback_judge", "judge_failed", "no_judge", "judge_sat", "chair_sat"}
    | {"never_approved", "refuted_removed", "unverified_quotes", "unknown_citations", "no_sources", "sources_missing"}
    | {"calibration_lapsed", "budget_steps", "deadline_steps", "spending_limit", "monthly_budget"}
    | {"review_opening_failed", "review_review_failed"}
    | {"draft_missing", "draft_cut", "draft_set_aside"}
    | {"no_map", "no_repair", "fallback_writer", "not_fused", "unsupported"}
)
"""Warnings that go with a verdict. When it is replaced, only those that were raised again remain."""


def first_summary(start: e.DebateStart) -> DebateSummary:
    before = start.imported or e.Imported()
    return DebateSummary(
        id=start.debate_id,
        question=start.question,
        protocol=start.protocol,
        mode=start.mode,
        created_at=start.timestamp,
        participants=[participant(speaker, speaker.id not in before.dropped) for speaker in start.participants],
        total_tokens=before.usage.total_tokens,
        cost_usd=before.usage.cost_usd,
        num_rounds=before.rounds,
        num_participants=len(start.participants),
        parent_id=start.parent_id,
        owner=start.owner,
    )


def summary_after(summary: DebateSummary, event: e.StoredEvent) -> DebateSummary:
    changes = _changes(summary, event)
    return summary.model_copy(update=changes) if changes else summary


def _changes(summary: DebateSummary, event: e.StoredEvent) -> dict[str, Any]:
    match event:
        case e.PhaseStart():
            return {"status": "running", "phase": event.phase, "num_rounds": max(summary.num_rounds, event.round)}
        case e.CallMade():
            cost = (Usage(cost_usd=summary.cost_usd) + event.usage).cost_usd
            return {"total_tokens": summary.total_tokens + event.usage.total_tokens, "cost_usd": cost}
        case e.DebatePaused():
            return {"status": "paused"}
        case e.DebateResumed():
            return {"status": "running", "completed_at": None, "phase": event.phase or summary.phase}
        case e.WarningRaised() if event.code == SEAT_DROPPED:
            seats = [
                seat.model_copy(update={"active": False}) if seat.id == event.participant_id else seat
                for seat in summary.participants
            ]
            return {"participants": seats}
        case e.VerdictReached():
            brief = event.model_dump(include=set(VerdictSummary.model_fields))
            return {"verdict": VerdictSummary(**brief | {"type": event.verdict_type})}
        case e.DebateEnd():
            phase = event.status if event.status in ("completed", "error") else summary.phase
            return {"status": event.status, "phase": phase, "completed_at": event.timestamp}
    return {}


def fold(events: Sequence[e.StoredEvent]) -> Debate:
    """The debate after these events, the first of which is its start."""
    start = events[0]
    assert isinstance(start, e.DebateStart)
    record = _Record(start)
    for event in events[1:]:
        record.add(event)
    return record.debate()


class _Record:
    def __init__(self, start: e.DebateStart) -> None:
        self.start = start
        self.summary = first_summary(start)
        # Filled with None at a turn's start, so that turns keep their speaking order whoever finishes first.
        self.turns: dict[tuple[int, str, str], Turn | None] = {}
        self.sources: dict[str, Source] = {}
        self.tool_calls = 0
        self.details = start.details
        self.round_starts: dict[int, datetime] = {}
        self.stability: dict[int, float] = {}
        self.pending: list[PendingQuestion] = []
        self.answers: list[UserAnswer] = []
        self.warnings: list[Notice] = []
        self.outdated: list[Notice] = []
        self.usage = start.imported.usage if start.imported else Usage()
        self.verdict: Verdict | None = None
        self.error: str | None = None
        self.remedy: Remedy | None = None
        self.stop_reason: StopReason | None = None
        self.running_seconds = 0.0
        self.last_seen = start.timestamp

    def add(self, event: e.StoredEvent) -> None:
        if self.summary.status == "running" and not isinstance(event, e.DebateResumed | e.UserAnswered):
            self.running_seconds += max(0.0, (event.timestamp - self.last_seen).total_seconds())
        self.last_seen = max(self.last_seen, event.timestamp)
        self.summary = summary_after(self.summary, event)
        self._add_speech(event)
        self._add_evidence(event)
        self._add_pause(event)
        self._add_outcome(event)

    def _add_speech(self, event: e.StoredEvent) -> None:
        match event:
            case e.PhaseStart() if event.round:
                self.round_starts.setdefault(event.round, event.timestamp)
            case e.TurnStart():
                self.turns[event.round, event.participant.id, event.turn] = None
                if event.round:
                    self.round_starts.setdefault(event.round, event.timestamp)
            case e.TurnEnd():
                self.turns[event.round, event.participant_id, event.turn] = _turn(event)
            case e.CallMade():
                self.usage += event.usage
            case e.StabilityMeasured():
                self.stability[event.round] = event.score

    def _add_evidence(self, event: e.StoredEvent) -> None:
        match event:
            case e.SourceAdded():
                self.sources[event.source.id] = event.source
            case e.SourceRead():
                self.sources[event.source_id] = _further_read(self.sources[event.source_id], event)
            case e.ToolCalled():
                self.tool_calls += 1
                if event.by_code:
                    self._add_search(event)
            case e.DetailsChanged():
                self.details = event.details

    def _add_search(self, event: e.ToolCalled) -> None:
        phase = self.summary.phase
        key = event.round, event.participant_id, f"searches in {phase}"
        turn = self.turns.get(key) or Turn(
            participant_id=event.participant_id, round_number=event.round, phase=phase, timestamp=event.timestamp
        )
        made = {"tool_calls": [*turn.tool_calls, event.call], "tool_results": [*turn.tool_results, event.result]}
        self.turns[key] = turn.model_copy(update=made)

    def _add_pause(self, event: e.StoredEvent) -> None:
        match event:
            case e.UserQuestion():
                asked = PendingQuestion(
                    question=event.question, asked_by=event.participant_id, round_number=event.round
                )
                self.pending.append(asked)
            case e.DebatePaused():
                self.pending = [asked.model_copy(update={"expires_at": event.expires_at}) for asked in self.pending]
            case e.UserAnswered():
                self.answers += [
                    UserAnswer(
                        **asked.model_dump(exclude={"expires_at"}), answer=event.answer, timestamp=event.timestamp
                    )
                    for asked in self.pending
                ]
            case e.DebateResumed():
                self.pending = []

    def _add_outcome(self, event: e.StoredEvent) -> None:
        match event:
            case e.PhaseStart(phase="verdict"):
                self.stop_reason = event.stop_reason
            case e.WarningRaised():
                if (notice := Notice(code=event.code, message=event.message)) in self.outdated:
                    self.outdated.remove(notice)
                else:
                    self.warnings.append(notice)
            case e.VerdictReached():
                while self.outdated:
                    self.warnings.remove(self.outdated.pop())
                self.verdict = Verdict.model_validate({**event.model_dump(), "type": event.verdict_type})
            case e.ErrorRaised():
                self.error, self.remedy = event.error, event.remedy
            case e.DebateResumed():
                self.error = self.remedy = None
                if event.reopened:
                    self.outdated = [notice for notice in self.warnings if notice.code in OF_THE_VERDICT]

    def debate(self) -> Debate:
        start, summary = self.start, self.summary
        turns = [turn for turn in self.turns.values() if turn]
        return Debate(
            **{name: getattr(summary, name) for name in DebateSummary.model_fields if name in _FROM_SUMMARY},
            **{name: getattr(start, name) for name in _FROM_START},
            details=self.details,
            sources=list(self.sources.values()),
            verdict=self.verdict,
            error=self.error,
            remedy=self.remedy,
            warnings=self.warnings,
            stop_reason=self.stop_reason,
            usage=self.usage,
            opening_turns=[turn for turn in turns if turn.round_number == 0],
            rounds=[
                Round(
                    number=number,
                    turns=[turn for turn in turns if turn.round_number == number],
                    stability_score=self.stability.get(number),
                    timestamp=began,
                )
                for number, began in self.round_starts.items()
            ],
            pending_questions=self.pending if summary.status == "paused" else [],
            user_answers=self.answers,
            metadata=start.imported.metadata if start.imported else {},
            stats=self._stats(turns),
        )

    def _stats(self, turns: list[Turn]) -> Stats:
        by_seat = {seat.id: [t for t in turns if t.participant_id == seat.id] for seat in self.summary.participants}
        stated = self.start.imported
        return Stats(
            total_turns=len(turns),
            total_tokens=self.usage.total_tokens,
            total_duration_ms=stated.duration_ms if stated else round(self.running_seconds * 1000),
            total_rounds=len(self.round_starts),
            tool_calls_count=stated.tool_calls if stated else self.tool_calls,
            errors_count=sum(turn.error is not None for turn in turns),
            tokens_by_participant={seat: _effort(own) for seat, own in by_seat.items()},
            position_evolution={seat: _evolution(own) for seat, own in by_seat.items()},
            stability_history=[StabilityPoint(round=number, score=score) for number, score in self.stability.items()],
        )


_FROM_SUMMARY = ("id", "status", "phase", "created_at", "completed_at", "total_tokens", "participants")
_FROM_START = (
    "question",
    "protocol",
    "mode",
    "request",
    "parent_id",
    "earlier",
    "batch",
    "seed",
    "owner",
    "language",
    "private",
    "expected",
)


def participant(speaker: e.Speaker, active: bool = True) -> Participant:
    return Participant(
        **speaker.model_dump(exclude={"model", "persona", "icon"}),
        model_id=speaker.model,
        persona_name=speaker.persona,
        persona_icon=speaker.icon,
        active=active,
    )


def _turn(event: e.TurnEnd) -> Turn:
    shared = {name: getattr(event, name) for name in Turn.model_fields if name in e.TurnEnd.model_fields}
    return Turn(**shared, round_number=event.round, model_id=event.participant.model)


def _further_read(source: Source, read: e.SourceRead) -> Source:
    """Sections are read at once and end in any order, so what is known of a source is kept in the order of its text."""
    notes = sorted(
        [*source.notes, *read.notes],
        key=lambda note: ((note.evidence.page or note.evidence.line or 0) if note.evidence else 0, note.statement),
    )
    narrowest = max(source.coverage or "whole", read.coverage, key=("whole", "passages", "notes").index)
    changes = {
        "coverage": "whole" if read.coverage == "whole" else narrowest,
        "pages_read": sorted({*source.pages_read, *read.pages}),
        "characters_read": min(source.characters, source.characters_read + read.characters),
        "notes": notes,
    }
    return source.model_copy(update=changes)


def _effort(turns: Sequence[Turn]) -> ParticipantStats:
    return ParticipantStats(
        tokens=sum(turn.tokens_used for turn in turns),
        turns=len(turns),
        duration_ms=sum(turn.duration_ms for turn in turns),
    )


def _evolution(turns: Iterable[Turn]) -> list[PositionPoint]:
    return [
        PositionPoint(round=turn.round_number, thesis=held.thesis, confidence=held.confidence, answer=held.answer)
        for turn in turns
        if (held := turn.position)
    ]
