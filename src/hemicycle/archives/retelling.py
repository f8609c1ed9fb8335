"""Rebuilds, from a Debate, events that fold back into it."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import count, groupby

from hemicycle.core import events as e
from hemicycle.core.debate import Debate, Participant, Phase, Round, Turn, UserAnswer

UNFINISHED = ("created", "running", "paused")
_ALSO_AT_THE_START = ("question", "mode", "protocol", "request", "details", "parent_id", "seed", "owner", "language")


def retell(debate: Debate) -> tuple[e.DebateStart, list[e.StoredEvent]]:
    """They always reach an end, so that no server takes the debate for one that has lost its process."""
    return _start(debate), list(_Teller(debate).events())


def _start(debate: Debate) -> e.DebateStart:
    details = debate.details
    return e.DebateStart(
        **{name: getattr(debate, name) for name in _ALSO_AT_THE_START},
        debate_id=debate.id,
        timestamp=debate.created_at,
        private=debate.private,
        expected=debate.expected,
        max_rounds=getattr(details, "max_rounds", max(1, len(debate.rounds))),
        participants=[_speaker(member) for member in debate.participants],
        imported=e.Imported(
            metadata=debate.metadata,
            usage=debate.usage,
            rounds=debate.rounds[-1].number if debate.rounds else 0,
            duration_ms=debate.stats.total_duration_ms,
            tool_calls=debate.stats.tool_calls_count,
            dropped=[member.id for member in debate.participants if not member.active],
        ),
    )


def _speaker(member: Participant) -> e.Speaker:
    return e.Speaker(
        **member.model_dump(), model=member.model_id, persona=member.persona_name, icon=member.persona_icon
    )


class _Teller:
    def __init__(self, debate: Debate) -> None:
        self.debate = debate
        self.speakers = {member.id: _speaker(member) for member in debate.participants}
        self.answers = list(debate.user_answers)
        self.places = count(1)
        self.latest = debate.created_at
        self.round = 0
        self.phases: list[Phase] = []

    def events(self) -> Iterator[e.StoredEvent]:
        debate = self.debate
        yield from (e.SourceAdded(source=source, timestamp=debate.created_at) for source in debate.sources)
        yield from self._turns(debate.opening_turns)
        yield from self._answers(0)
        for held in debate.rounds:
            yield from self._round(held)
        yield from self._answers(None)
        yield from self._close(debate.completed_at or self.latest)

    def _phase(self, phase: Phase, moment: datetime) -> e.PhaseStart:
        self.phases.append(phase)
        stop_reason = self.debate.stop_reason if phase == "verdict" else None
        return e.PhaseStart(phase=phase, round=self.round, stop_reason=stop_reason, timestamp=moment)

    def _round(self, held: Round) -> Iterator[e.StoredEvent]:
        self.round, self.latest = held.number, max(self.latest, held.timestamp)
        yield self._phase(held.turns[0].phase if held.turns else "debate", held.timestamp)
        yield from self._turns(held.turns)
        if held.stability_score is not None:
            yield self._stability(held.stability_score)
        yield from self._answers(held.number)

    def _turns(self, turns: Sequence[Turn]) -> Iterator[e.StoredEvent]:
        for turn in turns:
            if self.phases[-1:] != [turn.phase]:
                yield self._phase(turn.phase, self.latest)
            self.latest = max(self.latest, turn.timestamp)
            who, name, at = self._who(turn), f"imported/{next(self.places)}", turn.timestamp
            yield e.TurnStart(participant=who, round=self.round, turn=name, phase=turn.phase, timestamp=at)
            for call, result in zip(turn.tool_calls, turn.tool_results, strict=False):
                yield e.ToolCalled(participant_id=who.id, round=self.round, call=call, result=result, timestamp=at)
            said = {field: getattr(turn, field) for field in Turn.model_fields if field in e.TurnEnd.model_fields}
            yield e.TurnEnd(**said, participant=who, round=self.round, turn=name, has_position=bool(turn.position))

    def _who(self, turn: Turn) -> e.Speaker:
        name, model = turn.participant_id, turn.model_id
        usual = self.speakers.get(name) or e.Speaker(id=name, model=model, provider="", display_name=model or name)
        if usual.model == model:
            return usual
        return usual.model_copy(update={"model": model, "display_name": model or usual.display_name})

    def _stability(self, score: float) -> e.StabilityMeasured:
        """A Debate keeps the score alone, which has to stand for each of its parts."""
        debate = self.debate
        threshold = getattr(debate.details, "stability_threshold", 1.0)
        return e.StabilityMeasured(
            round=self.round,
            score=score,
            threshold=threshold,
            is_stable=score >= threshold,
            can_stop=debate.stop_reason == "stable" and self.round == debate.rounds[-1].number,
            details=e.StabilityDetails(position_delta=score, confidence_delta=score, argument_novelty=score),
            timestamp=self.latest,
        )

    def _answers(self, up_to: int | None) -> Iterator[e.StoredEvent]:
        due: list[UserAnswer] = []
        while self.answers and (up_to is None or self.answers[0].round_number <= up_to):
            due.append(self.answers.pop(0))
        for (answer, number, at), asked in groupby(due, lambda one: (one.answer, one.round_number, one.timestamp)):
            for one in asked:
                yield e.UserQuestion(participant_id=one.asked_by, question=one.question, round=number, timestamp=at)
            yield e.UserAnswered(answer=answer, round=number, timestamp=at)
            yield e.DebateResumed(timestamp=at)

    def _close(self, at: datetime) -> Iterator[e.StoredEvent]:
        debate, verdict = self.debate, self.debate.verdict
        if (verdict or debate.stop_reason) and "verdict" not in self.phases:
            yield self._phase("verdict", at)
        if debate.phase not in ("completed", "error", *self.phases[-1:]):
            yield self._phase(debate.phase, at)
        yield from (e.WarningRaised(**notice.model_dump(), timestamp=at) for notice in debate.warnings)
        if verdict:
            yield e.VerdictReached(**verdict.model_dump(exclude={"type"}), verdict_type=verdict.type, timestamp=at)
        if debate.error is not None:
            yield e.ErrorRaised(error=debate.error, timestamp=at)
        status = "interrupted" if debate.status in UNFINISHED else debate.status
        yield e.DebateEnd(debate_id=debate.id, status=status, timestamp=at)
