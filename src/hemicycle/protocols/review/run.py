"""Find, locate, merge, cross-check and count."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from hemicycle.core.concurrency import in_background
from hemicycle.core.debate import Phase
from hemicycle.core.details import ReviewDetails
from hemicycle.core.events import DetailsChanged, PhaseStart, TurnEnd, TurnStart, VerdictReached
from hemicycle.core.findings import Author, Check
from hemicycle.core.locale import Locale
from hemicycle.core.plan import Plan, Seat
from hemicycle.floor.floor import Floor
from hemicycle.floor.speech import Speech, Spoken
from hemicycle.protocols.review import again, count, merging, small, tasks
from hemicycle.protocols.review.count import Group, Note
from hemicycle.protocols.review.coverage import Coverage
from hemicycle.protocols.review.display import headline
from hemicycle.protocols.review.locating import Locator, Place
from hemicycle.protocols.review.material import material_of
from hemicycle.protocols.review.parts import Schedule, schedule
from hemicycle.protocols.review.tasks import Checked, Checks, Found, Reading
from hemicycle.protocols.shared.estimate import Extent, Setting
from hemicycle.protocols.shared.task import limit_among
from hemicycle.rules.library import Library

_MOST_SPLITS = 3
_STEPS_TOLD = 10
_FINDINGS_A_PART = {"usual": 3, "most": 12}
"""That the estimate assumes of each seat."""


@dataclass(frozen=True)
class _Read:
    ranks: list[int]
    spoken: Spoken[Found]


def reading_of(plan: Plan, library: Library, planned: Schedule, seat: Seat, ranks: Sequence[int]) -> Reading:
    kind = small.NarrowReading if seat.model.small else Reading
    return kind(plan, library, seat, [planned.pieces[rank] for rank in ranks], len(planned.parts[seat.label]))


def merger(plan: Plan) -> Seat | None:
    """The cheapest seat that is not small."""
    able = [seat for seat in plan.seats if not seat.model.small]
    return min(
        able, key=lambda one: (one.model.tier != "fast", one.model.price.input if one.model.price else 0), default=None
    )


def planned_speeches(setting: Setting, extent: Extent, *, cross_check: bool) -> Iterator[Speech[Any]]:
    plan, library = setting.plan, setting.briefing.library
    planned = schedule(plan, library)
    readings = [
        reading_of(plan, library, planned, seat, part) for seat in plan.seats for part in planned.parts[seat.label]
    ]
    yield from (reading.find("") for reading in readings)
    if extent == "least" or not readings:
        return
    author = Author(participant_id="", maker="", title="x" * 60, detail="x" * 300, severity="low", quote="x" * 80)
    notes = [Note(author, None, "", 0)] * _FINDINGS_A_PART[extent] * len(plan.seats)
    if (seat := merger(plan)) and next((speech := tasks.merge(seat, notes, [])).fitting_calls(), None):
        yield speech
    groups = [Group("F1", notes[:1])] * (len(notes) // 2)
    for reading in readings if cross_check else ():
        if not reading.seat.model.small:
            yield from (reading.check("", batch) for batch in reading.batches(groups))


class Review:
    def __init__(self, floor: Floor, *, cross_check: bool) -> None:
        self._floor, self._plan, self._library = floor, floor.plan, floor.library
        self._locale = Locale(floor.plan.language, "review")
        self._details = ReviewDetails(cross_check=cross_check)
        self._planned = Schedule()
        self._parts_read = 0
        self._failed: list[Spoken[Any]] = []
        self._out: set[str] = set()
        """The seats whose provider refuses them for good."""

    async def run(self) -> VerdictReached:
        floor, plan = self._floor, self._plan
        fresh = await in_background(lambda: schedule(plan, self._library))
        self._planned = await floor.once("parts", Schedule, lambda: fresh)
        material, locator = material_of(self._library), Locator(self._library)
        for name, cause in material.unparsed.items():
            await floor.warn("diff_unparsed", name, title=self._library.documents[name].title, cause=cause)
        await floor.emit("phase/find", PhaseStart(phase="opening"))
        reads = [read for some in await floor.at_once(map(self._find, plan.seats)) for read in some]
        coverage = await self._account_for(reads)
        notes = await in_background(lambda: [note for read in reads for note in self._notes(read, locator)])
        groups = await self._merged(notes)
        sequel = await in_background(lambda: self._sequel(groups, locator))
        checks = await self._cross_check(sequel.groups, locator) if self._details.cross_check else {}
        await floor.emit("phase/verdict", PhaseStart(phase="verdict", stop_reason=limit_among(self._failed)))
        await self._warn_of_limits()
        return await self._counted(sequel, checks, coverage)

    async def _find(self, seat: Seat) -> list[_Read]:
        parts = self._planned.parts[seat.label]
        if not parts:
            return []
        await self._begin_turn(seat, "opening")
        # The first goes alone, so that a model with a bad key is asked once and not for every part.
        reads = await self._read(seat, f"find/{seat.label}/0", parts[0])
        if any(read.spoken.failure and read.spoken.failure.lasting for read in reads):
            self._out.add(seat.id)
        else:
            steps = (self._read(seat, f"find/{seat.label}/{rank}", part) for rank, part in enumerate(parts[1:], 1))
            reads += [read for some in await self._floor.at_once(steps) for read in some]
        found = [one for read in reads if read.spoken.value for one in read.spoken.value.findings]
        await self._end_turn(
            seat, "opening", [read.spoken for read in reads], Found(findings=found), [one.title for one in found]
        )
        return reads

    async def _read(self, seat: Seat, place: str, ranks: list[int], splits: int = 0) -> list[_Read]:
        spoken = await self._floor.speak(self._reading(seat, ranks).find(place))
        reads = [_Read(ranks, spoken)]
        if spoken.failure and spoken.failure.cause == "too_long" and len(ranks) > 1 and splits < _MOST_SPLITS:
            halves = enumerate((ranks[: len(ranks) // 2], ranks[len(ranks) // 2 :]))
            reads = [read for n, half in halves for read in await self._read(seat, f"{place}/{n}", half, splits + 1)]
        if not splits:
            await self._tell_progress()
        return reads

    async def _tell_progress(self) -> None:
        self._parts_read += 1
        total = sum(map(len, self._planned.parts.values()))
        if total > len(self._plan.seats) and (step := self._parts_read * _STEPS_TOLD // total):
            details = self._details.model_copy(update={"parts": total, "parts_read": self._parts_read})
            await self._floor.emit(f"details/read/{step}", DetailsChanged(details=details))

    async def _account_for(self, reads: Sequence[_Read]) -> Coverage:
        if reads and not any(read.spoken.value for read in reads):
            failed = [read.spoken for read in reads]
            message = f"No review: no seat could read the material. {_causes(failed)}"
            raise await self._floor.failure(failed, message, limit_among(failed))
        readers = Counter(rank for read in reads if read.spoken.value for rank in read.ranks)
        coverage = Coverage(self._plan, self._library, self._planned.pieces, readers)
        for event in coverage.events():
            await self._floor.emit(f"read/{event.source_id}/{event.coverage}", event)
        return coverage

    def _notes(self, read: _Read, locator: Locator) -> Iterator[Note]:
        speech, shown = read.spoken.speech, [self._planned.pieces[rank] for rank in read.ranks]
        for raised in read.spoken.value.findings if read.spoken.value else ():
            source, quote, seat = raised.source, raised.quote, speech.seat
            place = locator.locate(source, quote, shown) if quote else locator.file_named(source)
            words = raised.model_dump(exclude={"source"}) | {"location": place and place.location}
            author = Author(participant_id=seat.id, maker=seat.model.maker, **words)
            yield Note(author, place, speech.place, self._piece_of(place, read.ranks))

    def _piece_of(self, place: Place | None, shown: Sequence[int]) -> int:
        """The piece that holds a place; or else one of its file that was shown, or the last that was."""
        pieces, files = self._planned.pieces, material_of(self._library).files
        if place and place.piece and (nearest := self._planned.rank_of(place.piece)) is not None:
            return nearest
        path = place and place.location.path
        named = (rank for rank in shown if (file := pieces[rank].file) is not None and files[file][1].path == path)
        return next(named, shown[-1] if shown else 0)

    async def _merged(self, notes: Sequence[Note]) -> list[Group]:
        claims = [note.claim for note in notes]
        groups = await in_background(lambda: merging.groups_of(claims))
        seat = merger(
            self._plan.model_copy(update={"seats": [one for one in self._plan.seats if one.id not in self._out]})
        )
        if seat and len({note.author.participant_id for note in notes}) > 1:
            spoken = await self._floor.speak(tasks.merge(seat, notes, groups))
            ranks = {tasks.name_of(rank): rank for rank in range(len(notes))}
            proposed = [
                [ranks.get(name, -1) for name in group] for group in (spoken.value.groups if spoken.value else [])
            ]
            if better := merging.corrected(groups, proposed, claims):
                groups, self._details = better, self._details.model_copy(update={"merged_by": seat.id})
        return [Group(tasks.name_of(group[0]), [notes[rank] for rank in group]) for group in groups]

    def _sequel(self, groups: list[Group], locator: Locator) -> again.Sequel:
        past = next((past for past in reversed(self._plan.earlier) if past.findings is not None), None)
        piece_of = partial(self._piece_of, shown=range(len(self._planned.pieces)))
        return again.sequel(groups, past, locator, piece_of) if past else again.Sequel(groups)

    async def _cross_check(self, groups: Sequence[Group], locator: Locator) -> dict[str, list[Check]]:
        seats = [
            seat
            for seat in self._plan.seats
            if seat.id not in self._out and self._planned.parts[seat.label] and not seat.model.small
        ]
        asked = [(seat, own) for seat in seats if (own := [group for group in groups if group.goes_to(seat.id)])]
        if asked:
            await self._floor.emit("phase/check", PhaseStart(phase="review", round=1))
        checks: dict[str, list[Check]] = {}
        for given in await self._floor.at_once(self._check(seat, own, locator) for seat, own in asked):
            for name, check in given.items():
                checks.setdefault(name, []).append(check)
        return checks

    async def _check(self, seat: Seat, groups: Sequence[Group], locator: Locator) -> dict[str, Check]:
        parts = self._planned.parts[seat.label]
        part_of = {rank: number for number, part in enumerate(parts) for rank in part}
        by_part: dict[int, list[Group]] = {}
        for group in groups:
            by_part.setdefault(part_of.get(group.lead.piece, 0), []).append(group)
        calls: list[tuple[list[Group], Speech[Checks]]] = []
        for number, own in sorted(by_part.items()):
            reading = self._reading(seat, parts[number])
            batches = enumerate(reading.batches(own))
            calls += [(batch, reading.check(f"check/{seat.label}/{number}/{rank}", batch)) for rank, batch in batches]
        await self._begin_turn(seat, "review")
        heard = await self._floor.at_once(self._floor.speak(speech) for _, speech in calls)
        said: dict[str, Checked] = {}
        for (batch, _), spoken in zip(calls, heard, strict=True):
            given = {one.id.strip("[] ").upper(): one for one in reversed(spoken.value.checks)} if spoken.value else {}
            said |= {group.name: given.get(group.name, Checked(id=group.name, stance="unsure")) for group in batch}
        checks = await in_background(lambda: {name: _verified(seat, one, locator) for name, one in said.items()})
        told = Checks(checks=[Checked(id=name, **one.model_dump()) for name, one in checks.items()])
        stances = {name: self._locale.say(f"review_{one.stance}") for name, one in checks.items()}
        lines = [f"{group.lead.author.title} ({stances[group.name]})" for group in groups]
        await self._end_turn(seat, "review", heard, told, lines)
        return checks

    async def _counted(
        self, sequel: again.Sequel, checks: dict[str, list[Check]], coverage: Coverage
    ) -> VerdictReached:
        plan, seats = self._plan, len(self._plan.seats)
        is_second = any(past.findings is not None for past in plan.earlier)
        findings, fixed = [], list(sequel.fixed)
        for group in sequel.groups:
            own = checks.get(group.name, [])
            if group.earlier and again.is_fixed(group, own):
                fixed.append(group.earlier.model_copy(update={"checks": own}))
            else:
                since = ("open" if group.earlier else "new") if is_second else None
                findings.append(count.finding_of(group, own, seats).model_copy(update={"since": since}))
        findings = count.ranked(findings, [finding.id for past in plan.earlier for finding in past.findings or ()])
        total = sum(map(len, self._planned.parts.values()))
        details = self._details.model_copy(
            update={
                "files": coverage.files(),
                "parts": total,
                "parts_read": total,
                "left_out": material_of(self._library).left_out,
                "unread": coverage.unread(self._locale),
                "fixed": fixed,
                "unseen": sequel.unseen,
            }
        )
        await self._floor.emit("details/counted", DetailsChanged(details=details))
        return VerdictReached(
            verdict_type=count.verdict_type(findings),
            answer=headline(findings, details, self._locale),
            caveat=self._locale.say("review_partial") if details.unread else "",
            findings=findings,
        )

    async def _warn_of_limits(self) -> None:
        causes = {spoken.failure.cause for spoken in self._failed if spoken.failure}
        if "budget" in causes:
            await self._floor.warn_of_money("budget_steps")
        if "deadline" in causes:
            await self._floor.warn("deadline_steps", deadline=f"{self._floor.limits.deadline or 0:g}")

    def _reading(self, seat: Seat, ranks: Sequence[int]) -> Reading:
        return reading_of(self._plan, self._library, self._planned, seat, ranks)

    async def _begin_turn(self, seat: Seat, phase: Phase) -> None:
        """However many calls a seat makes in a phase, they are one turn."""
        start = TurnStart(participant=seat.speaker, round=int(phase == "review"), turn=phase, phase=phase)
        await self._floor.emit(f"turn/{phase}/{seat.label}", start)

    async def _end_turn(
        self, seat: Seat, phase: Phase, heard: Sequence[Spoken[Any]], said: Found | Checks, lines: Sequence[str]
    ) -> None:
        failed = [spoken for spoken in heard if spoken.value is None]
        end = TurnEnd(
            participant_id=seat.id,
            participant=seat.speaker,
            round=int(phase == "review"),
            turn=phase,
            phase=phase,
            content=("\n".join(f"- {line}" for line in lines) or self._locale.say("review_none"))
            * (len(failed) < len(heard)),
            data=said.model_dump(mode="json") if len(failed) < len(heard) else None,
            error=_causes(failed) if len(failed) == len(heard) else None,
            tokens_used=sum(spoken.tokens for spoken in heard),
            duration_ms=sum(spoken.duration_ms for spoken in heard),
            tool_calls=[call for spoken in heard for call in spoken.tool_calls],
            tool_results=[result for spoken in heard for result in spoken.tool_results],
        )
        # A resume may make more of its calls good, and the turn is then told anew.
        await self._floor.emit(f"turn/{phase}/{seat.label}/{end.tokens_used}/{len(failed)}", end)
        self._failed += failed
        self._floor.owe(failed)
        if at_fault := [one for one in failed if not limit_among([one])]:
            values = {"model": seat.id, "failed": len(at_fault), "count": len(heard), "cause": _causes(at_fault)}
            await self._floor.warn(f"review_{phase}_failed", seat.id, participant_id=seat.id, **values)


def _verified(seat: Seat, said: Checked, locator: Locator) -> Check:
    """A refutation counts only with a quote that code can find."""
    place = locator.locate(said.source, said.quote) if said.quote else None
    found = bool(place) or (bool(said.quote) and locator.holds(said.quote))
    stance = "unsure" if said.stance == "refuted" and not found else said.stance
    own = said.model_dump(include={"reason", "source", "quote"})
    return Check(participant_id=seat.id, stance=stance, location=place.location if place else None, **own)


def _causes(failed: Sequence[Spoken[Any]]) -> str:
    return " ".join(list(dict.fromkeys(spoken.failure.message for spoken in failed if spoken.failure))[:3])
