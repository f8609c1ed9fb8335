"""Reads the attachments: whole if they fit every model, and otherwise section by section, taking cited notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hemicycle.core.data import Data
from hemicycle.core.errors import InputError
from hemicycle.core.events import PhaseStart, SourceRead
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan, Seat
from hemicycle.floor.floor import Floor
from hemicycle.floor.speech import Speech, Spoken
from hemicycle.protocols.shared.briefing import Briefing, Shown, room_of
from hemicycle.protocols.shared.task import (
    TOKENS_A_FACT,
    FoundFact,
    FoundFacts,
    Task,
    Variant,
    limit_among,
    notes_shape,
    picking,
)
from hemicycle.rules.library import Index, Library, Span, cut

_READERS = 3
_LEAST_ROOM = 300
_TOKENS_A_NOTE = 800
"""A section may have one note for this many of its tokens."""
_HEADING_TOKENS = 100
_MOST_SPLITS = 3

Section = list[Span]


class Schedule(Data):
    """Journalled, since a resume under other windows would otherwise match stored notes to other sections."""

    readers: list[str] = []
    sections: list[Section] = []


@dataclass(frozen=True)
class _Read:
    spans: Section
    notes: list[FoundFact] | None
    tries: list[Spoken[FoundFacts]]


def starting_briefing(plan: Plan, library: Library) -> Briefing:
    others = [source.id for source in plan.sources if source.kind != "attachment"]
    return Briefing(library, plan.request.question, plan.attachments, others=others)


def schedule(plan: Plan, library: Library, audience: Sequence[ModelSpec]) -> Schedule:
    """No section if the attachments fit whole for every model of the `audience`."""
    tightest = min(audience, key=lambda model: room_of(plan, model))
    if starting_briefing(plan, library).fits(room_of(plan, tightest)):
        return Schedule()
    if room_of(plan, tightest) < _LEAST_ROOM:
        raise InputError(
            f"The question is so long that {tightest.id} has no room for attachments in its context window of "
            f"{tightest.context_window:,} tokens. Shorten it, choose another model, or raise `context_window` in the "
            "settings."
        )
    able = [model for model in plan.speakers if room_of(plan, model) >= _LEAST_ROOM]
    # Reading is most of the tokens, so it goes to the cheapest. A known price comes before an unknown one.
    able.sort(key=lambda m: (m.small, m.price is None, m.price.input if m.price else 0, -m.context_window))
    size = min(plan.evidence.section_tokens, room_of(plan, able[0]))
    return Schedule(readers=[model.id for model in able[:_READERS]], sections=list(_sections(plan, library, size)))


def _sections(plan: Plan, library: Library, size: int) -> Iterator[Section]:
    section: Section = []
    room = size
    for name in plan.attachments:
        for span in cut(name, library.documents[name], size - _HEADING_TOKENS):
            if (room := room - library.tokens([span])) < 0 and section:
                yield section
                section, room = [], size - library.tokens([span])
            section.append(span)
    yield section


def note_speech(plan: Plan, library: Library, reader: str, place: str, section: Section) -> Speech[FoundFacts]:
    most = max(3, library.tokens(section) // _TOKENS_A_NOTE)
    usual = Variant("shared/prompts/notes", notes_shape(most))
    shown = Shown(library, section)
    task = Task(place, "reading", 0, FoundFacts, usual, picking(3), 200 + most * TOKENS_A_FACT, {"most": most}, shown)
    return task.speech(plan, Seat(model=next(model for model in plan.speakers if model.id == reader), role="reader"))


async def read_attachments(floor: Floor, audience: Sequence[ModelSpec]) -> Briefing:
    plan, library = floor.plan, floor.library
    briefing = starting_briefing(plan, library)
    if not plan.attachments:
        return briefing
    await floor.index(plan.attachments)
    planned = await floor.once("reading", Schedule, lambda: schedule(plan, library, audience))
    if not planned.sections:
        for source in (source for source in plan.sources if source.id in plan.attachments):
            pages = sorted(set(range(1, (source.pages or 0) + 1)) - set(source.pages_without_text))
            read = SourceRead(source_id=source.id, coverage="whole", pages=pages, characters=source.characters)
            await floor.emit(f"reading/{source.id}", read)
        return briefing
    await floor.emit("reading/phase", PhaseStart(phase="reading"))
    reads = await _Reading(floor, planned).run()
    notes = [note.fact for note in _by_importance(reads, plan.request.question)]
    briefing = replace(briefing, notes=notes, unread=any(read.notes is None for read in reads))
    for model in audience:
        room = room_of(plan, model)
        if not briefing.fits(room) and (kept := len(briefing.notes_within(room))) < len(briefing.notes):
            await floor.warn("notes_left_out", model.id, model=model.id, kept=kept, count=len(briefing.notes))
    return briefing


def partly_unread(plan: Plan) -> bool:
    """Whether something that the user gave could not be turned into text."""
    skipped = any(notice.code == "files_skipped" for notice in plan.warnings)
    return skipped or any(source.partly_unread for source in plan.sources if source.kind == "attachment")


class _Reading:
    def __init__(self, floor: Floor, planned: Schedule) -> None:
        self._floor = floor
        self._library = floor.library
        self._planned = planned

    async def run(self) -> list[_Read]:
        first, *others = self._planned.sections
        readers = self._planned.readers
        # The first goes alone, so that a model with a bad key is asked once and not for every section.
        reads = await self._read("reading/0", first, readers)
        gone = {t.speech.seat.model.id for read in reads for t in read.tries if t.failure and t.failure.lasting}
        able = [reader for reader in readers if reader not in gone]
        steps = (self._read(f"reading/{number}", section, able) for number, section in enumerate(others, 1))
        reads += [read for some in await self._floor.at_once(steps) for read in some]
        await self._account_for(reads)
        return reads

    async def _read(self, place: str, section: Section, readers: list[str], splits: int = 0) -> list[_Read]:
        tries: list[Spoken[FoundFacts]] = []
        for reader in readers:
            own_place = f"{place}/by/{self._planned.readers.index(reader)}"
            spoken = await self._floor.speak(note_speech(self._floor.plan, self._library, reader, own_place, section))
            tries.append(spoken)
            if spoken.value is not None:
                read = _Read(section, spoken.value.facts, tries)
                await self._announce(place, read)
                return [read]
            if spoken.failure and spoken.failure.cause == "too_long" and splits < _MOST_SPLITS:
                # A table of figures takes far more tokens than its length suggests.
                halves = enumerate(_halves(section))
                return [r for n, half in halves for r in await self._read(f"{place}/{n}", half, readers, splits + 1)]
            if limit_among(tries) == "deadline":
                break
        return [_Read(section, None, tries)]

    async def _announce(self, place: str, read: _Read) -> None:
        names = list(dict.fromkeys(span.source for span in read.spans))
        for name in names:
            own = [span for span in read.spans if span.source == name]
            notes = [note.fact for note in read.notes or [] if _source_of(note, names) == name]
            characters = sum(span.end - span.start for span in own)
            # A section counts once towards progress, however many files or halves it has.
            counted = name == names[0] and "1" not in place.split("/")[2:]
            event = SourceRead(
                source_id=name,
                coverage="notes",
                characters=characters,
                notes=notes,
                sections=len(self._planned.sections) if counted else 0,
            )
            await self._floor.emit(f"{place}/read/{name}", event)

    async def _account_for(self, reads: list[_Read]) -> None:
        """Say which pages were read and which were not. A debate does not go on over mostly unread attachments."""
        missed = [read for read in reads if read.notes is None]
        tries = [spoken for read in missed for spoken in read.tries]
        causes = " ".join(list(dict.fromkeys(spoken.failure.message for spoken in tries if spoken.failure))[:_READERS])
        if 2 * len(missed) > len(reads) and not limit_among(tries):
            raise await self._floor.failure(tries, f"No verdict: the attachments could not be read. {causes}")
        for name in self._floor.plan.attachments:
            document = self._library.documents[name]
            spans = [(span, read.notes is not None) for read in reads for span in read.spans if span.source == name]
            pages = {document.page_at(span.start) for span, _ in spans}
            pages -= {document.page_at(span.start) for span, done in spans if not done}
            coverage = "notes" if any(done for _, done in spans) else "passages"
            blank = len(document.text) - sum(span.end - span.start for span, _ in spans)
            event = SourceRead(source_id=name, coverage=coverage, pages=sorted(filter(None, pages)), characters=blank)
            await self._floor.emit(f"reading/{name}/{len(missed)}", event)
        # Elsewhere, other notes would change how many rounds are held, and the transcript would mix two debates.
        if self._floor.plan.request.protocol in ("hypothesis", "council"):
            self._floor.owe(tries)
        if missed:
            self._floor.do_without(tries, "sections_unread", missed=len(missed), count=len(reads), cause=causes)


def _halves(section: Section) -> list[Section]:
    if len(section) > 1:
        return [section[: len(section) // 2], section[len(section) // 2 :]]
    (span,) = section
    middle = (span.start + span.end) // 2
    return [[span._replace(end=middle)], [span._replace(start=middle)]]


def _source_of(note: FoundFact, names: list[str]) -> str:
    return note.evidence.source if note.evidence and note.evidence.source in names else names[0]


def _by_importance(reads: list[_Read], question: str) -> list[FoundFact]:
    """Checked notes first. At equal importance, each section's first note comes before any section's second."""
    notes = [(rank, note) for read in reads for rank, note in enumerate(read.notes or [])]
    scores = Index([note.statement for _, note in notes]).scores(question)
    order = sorted(
        zip(notes, scores, strict=True),
        key=lambda item: (not item[0][1].checked, -(item[0][1].importance or 0), item[0][0], -item[1]),
    )
    distinct: dict[str, FoundFact] = {}
    for (_, note), _ in order:
        distinct.setdefault(note.statement, note)
    return list(distinct.values())
