"""Checks a debate from an archive, and stores it as events that fold back into it."""

import asyncio
import json
import math
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count, groupby
from typing import Any

from pydantic import ValidationError

from hemicycle.core import events as e
from hemicycle.core import limits
from hemicycle.core.access import Caller
from hemicycle.core.data import first_problem, now
from hemicycle.core.debate import (
    FORMAT_VERSION,
    IMPORTED,
    REPORT_ONLY,
    Debate,
    Participant,
    Phase,
    Round,
    Turn,
    UserAnswer,
)
from hemicycle.core.errors import InputError, NotFoundError, StateError
from hemicycle.core.fold import fold
from hemicycle.core.request import check_length
from hemicycle.core.text import one_line, storable
from hemicycle.engine.service import Service
from hemicycle.store.debates import Store
from hemicycle.store.records import Batch

# The reader of stored events gives up at 200 levels.
_DEEPEST = 50
_LARGEST = 2**53
_YEARS = range(1971, 3000)
_FREE_FORM = ("data", "arguments", "metadata")
# Far above what a debate reaches. The time to render grows with the product of some of these.
_MOST = {
    "participants": 50,
    "rounds": 100,
    "turns": 2_000,
    "earlier questions": 2_000,
    "sources": 5_000,
    "pages": 1_000_000,
    "warnings": 5_000,
    "answers": 2_000,
    "tool calls": 20_000,
}
_PARTICIPANT_CHARACTERS = 20_000
# Events repeat a turn's speaker and its tools' results. The spare is for the longest persona in each of the most turns.
_RETOLD_TIMES, _RETOLD_SPARE = 3, 10_000_000
# A time without a zone is read as UTC, and another machine's clock may be fast.
_AHEAD = timedelta(days=1)

UNFINISHED = ("created", "running", "paused")
_ALSO_AT_THE_START = ("question", "mode", "protocol", "request", "details", "parent_id", "seed", "owner", "language")

ALREADY_STORED = "already_stored"
_IMPORTED_IDS = uuid.UUID("3e0b9c52-81d6-4f7a-b4c9-6a2d17f05e83")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def check_version(version: object) -> None:
    if not isinstance(version, int | float) or not version >= 1:
        raise InputError(f"Its format_version is {one_line(repr(version), 40)}, which no release of Hemicycle uses.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"Its format_version is {one_line(str(version), 40)}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade Hemicycle."
        )


def parsed(values: object) -> Debate:
    try:
        return Debate.model_validate(tidied(values))
    except ValidationError as error:
        raise InputError(f"It is not a valid debate: {first_problem(error)}.") from None


def validated(given: Debate) -> Debate:
    """The same debate with storable text and zoned times, or InputError."""
    check_version(given.format_version)
    debate = parsed(given.model_dump())
    if REPORT_ONLY in debate.metadata:
        raise InputError(
            "It is a report without its transcript. Export it again with the transcript, and import that file."
        )
    if not debate.question.strip():
        raise InputError("Its question is empty.")
    check_length("Its question", debate.question, limits.QUESTION_CHARACTERS)
    check_length("Its id", debate.id, 200)
    if debate.details.protocol != debate.protocol:
        raise InputError(f"Its protocol is {debate.protocol}, but its details are those of {debate.details.protocol}.")
    numbers = [held.number for held in debate.rounds]
    if numbers != sorted(set(numbers)) or not all(1 <= number <= _MOST["rounds"] for number in numbers):
        raise InputError(f"Its rounds must be numbered upwards, from 1 to at most {_MOST['rounds']}.")
    _check_dates(debate)
    _check_sizes(debate)
    _check_retold_size(debate)
    return debate


def tidied(value: Any, name: str = "", depth: int = 0, free: bool = False) -> Any:
    if depth > _DEEPEST:
        raise InputError(f"It is nested more than {_DEEPEST} levels deep.")
    match value:
        case str():
            return storable(value)
        case dict():
            return {
                storable(str(key)): tidied(item, str(key), depth + 1, free or key in _FREE_FORM)
                for key, item in value.items()
            }
        case list() | tuple():
            return [tidied(item, name, depth + 1, free) for item in value]
        case datetime() if value.year not in _YEARS:
            raise InputError(f"Its `{one_line(name, 40)}` is in the year {value.year}, which cannot be right.")
        case datetime():
            return value if value.tzinfo else value.replace(tzinfo=UTC)
        case float() if free and not math.isfinite(value):
            return None
        case int() | float() if not free and not abs(value) <= _LARGEST:
            raise InputError(f"Its `{one_line(name, 40)}` is a number out of range.")
    return value


def _check_dates(debate: Debate) -> None:
    for name, moment in (("created_at", debate.created_at), ("completed_at", debate.completed_at)):
        if moment and moment > now() + _AHEAD:
            raise InputError(f"Its `{name}` is {moment:%Y-%m-%d}, which is in the future. Check the clocks.")


def _check_retold_size(debate: Debate) -> None:
    left = most = _RETOLD_TIMES * len(debate.model_dump_json()) + _RETOLD_SPARE
    start, rest = events_of(debate)
    for event in (start, *rest):
        left -= len(event.model_dump_json())
        if left < 0:
            raise InputError(f"It would take over {most:,} characters to store, since each turn repeats its speaker.")


def _check_sizes(debate: Debate) -> None:
    for member in debate.participants:
        check_length("One of its participants", member.model_dump_json(), _PARTICIPANT_CHARACTERS)
    turns = debate.turns
    sizes = {
        "participants": len(debate.participants),
        "turns": len(turns),
        "tool calls": sum(max(len(turn.tool_calls), len(turn.tool_results)) for turn in turns),
        "warnings": len(debate.warnings),
        "answers": len(debate.user_answers),
        "sources": len(debate.sources),
        "earlier questions": len(debate.earlier),
        "pages": sum(abs(source.pages or 0) for source in debate.sources),
    }
    for name, size in sizes.items():
        if size > _MOST[name]:
            raise InputError(f"It has {size:,} {name} and the limit is {_MOST[name]:,}.")


def events_of(debate: Debate) -> tuple[e.DebateStart, list[e.StoredEvent]]:
    """They always reach an end, so that no server takes the debate for one that has lost its process."""
    return _start(debate), list(_Teller(debate).events())


def _start(debate: Debate) -> e.DebateStart:
    details = debate.details
    return e.DebateStart(
        **{name: getattr(debate, name) for name in _ALSO_AT_THE_START},
        debate_id=debate.id,
        timestamp=debate.created_at,
        private=debate.private,
        earlier=debate.earlier,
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
            yield e.ErrorRaised(error=debate.error, remedy=debate.remedy, timestamp=at)
        status = "interrupted" if debate.status in UNFINISHED else debate.status
        yield e.DebateEnd(debate_id=debate.id, status=status, timestamp=at)


def as_stored(debate: Debate) -> Debate:
    """What `get` will give once it is imported, but for its id and its owner."""
    start, rest = events_of(_marked(validated(debate)))
    return fold([start, *rest])


async def import_debate(service: Service, caller: Caller, given: Debate, *, restoring: bool = False) -> Debate:
    """It becomes the caller's own. One that an admin is `restoring` from the bucket keeps its owner."""
    caller.require("admin" if restoring else "write")
    store, owner, only = service.resources.store, given.owner if restoring else caller.owner, caller.sees_only
    debate = _marked(await asyncio.to_thread(validated, given))
    debate_id, held = await _place(store, debate.id, owner, only)
    if not held:
        parent_id = debate.parent_id and (await _place(store, debate.parent_id, owner, only))[0]
        placed = debate.model_copy(update={"id": debate_id, "owner": owner, "parent_id": parent_id})
        start, rest = await asyncio.to_thread(events_of, placed)
        # The same import, sent twice at once, may have got there first.
        with suppress(StateError):
            await store.create(start, Batch(events={f"imported/{at}": event for at, event in enumerate(rest)}))
            return fold([start, *rest])
    stored = fold(await store.events(await store.resolve(debate_id, only)))
    return stored.model_copy(update={"metadata": {**stored.metadata, ALREADY_STORED: True}})


def _marked(debate: Debate) -> Debate:
    earlier = debate.metadata.get(IMPORTED)
    mark = {"from": "hemicycle", "id": debate.id} | ({"status": debate.status} if debate.status in UNFINISHED else {})
    kept = {name: value for name, value in debate.metadata.items() if name != ALREADY_STORED}
    return debate.model_copy(
        update={"metadata": kept | {IMPORTED: mark | (earlier if isinstance(earlier, dict) else {})}}
    )


async def _place(store: Store, stated: str, owner: str | None, only: str | None) -> tuple[str, bool]:
    """The id under which this importer has the debate or would have it, and whether it is there.

    An owner who sees only their own debates always gets a new id. If they got one only when theirs was taken, that
    would tell them that someone else holds it.
    """
    candidate, may_take = stated.lower(), only is None
    while True:
        if _UUID.fullmatch(candidate):
            try:
                holder = (await store.standing(candidate)).summary.owner
            except NotFoundError:
                if may_take:
                    return candidate, False
            else:
                if only in (None, holder):
                    return candidate, True
        candidate, may_take = str(uuid.uuid5(_IMPORTED_IDS, json.dumps([owner, candidate]))), True
