"""Has the drafts fused, in stages if they overflow the writer's window, and by a stand-in if the writer fails."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from hemicycle.core.data import Data
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.source import Document
from hemicycle.floor.floor import Floor
from hemicycle.floor.speech import Speech, Spoken, Written
from hemicycle.protocols.fuse import continuing, tasks
from hemicycle.protocols.fuse.tasks import Named
from hemicycle.rules.library import cut
from hemicycle.rules.money import packed, tokens_in

REPORT = "report"
"""The start of the places in which a report is written."""
_MOST_LEVELS = 6
_LEAST_GAIN = 0.9
_TOKENS_AROUND_A_DRAFT = 40
_LEAST_STAGE_TOKENS = 300


class _Room(Data):
    """Journalled, since a resume under another window would otherwise match stored stages to other drafts."""

    fits: bool
    tokens: int


@dataclass
class Attempt:
    """One writer's."""

    writer: Seat
    report: str = ""
    stages: int = 0
    calls: list[Spoken[Written]] = field(default_factory=list)

    @property
    def causes(self) -> str:
        said = dict.fromkeys(spoken.failure.message for spoken in self.calls if spoken.failure)
        return " ".join(said) or f"{self.writer.id}: it could not write the report within its output limit and window."


def groups_of(drafts: Sequence[Named], room: int) -> list[list[Named]]:
    """A draft that is too long alone goes in several parts."""
    most, parts = max(_LEAST_STAGE_TOKENS, room - _TOKENS_AROUND_A_DRAFT), []
    for name, text in drafts:
        parts += [(name, text[start:end]) for _, start, end in cut("", Document(title="", address="", text=text), most)]
    sizes = [tokens_in(text) + _TOKENS_AROUND_A_DRAFT for _, text in parts]
    return [[parts[rank] for rank in group] for group in packed(sizes, room)]


def stage_tokens(room: int, groups: int) -> int:
    """All the results of a level fit the next, or failing that any two do."""
    return max(room // groups, min(room // 2, 2000)) - _TOKENS_AROUND_A_DRAFT


def planned_writing(plan: Plan, writer: Seat, drafts: Sequence[Named]) -> Iterator[Speech[Any]]:
    room = tasks.room_for_drafts(plan, writer)
    for _ in range(_MOST_LEVELS):
        if _fits(plan, writer, drafts) or room < 2 * _LEAST_STAGE_TOKENS:
            break
        groups = groups_of(drafts, room)
        most = stage_tokens(room, len(groups))
        yield from (tasks.stage_speech(plan, writer, "", group, most) for group in groups)
        drafts = [("", "xx " * most)] * len(groups)
    yield tasks.report_speech(plan, writer, "", drafts)


async def attempt(floor: Floor, rank: int, drafts: Sequence[Named], notes: Sequence[str]) -> Attempt:
    """It has no report if a reply failed, or was still cut after its continuations."""
    plan, writer = floor.plan, floor.plan.judges[rank]
    made = Attempt(writer)
    for level in range(_MOST_LEVELS):
        now = _Room(fits=_fits(plan, writer, drafts), tokens=tasks.room_for_drafts(plan, writer))
        room = await floor.once(f"room/{rank}/{level}/{len(drafts)}", _Room, now.model_copy)
        if room.fits:
            written = await continuing.write(
                floor, tasks.report_speech(plan, writer, f"{REPORT}/{rank}", drafts, notes)
            )
            made.calls += written.calls
            made.report = written.text if written.is_whole else ""
            break
        if room.tokens < 2 * _LEAST_STAGE_TOKENS:
            break
        groups = groups_of(drafts, room.tokens)
        most = stage_tokens(room.tokens, len(groups))
        speeches = (
            tasks.stage_speech(plan, writer, f"stage/{rank}/{level}/{n}", one, most) for n, one in enumerate(groups)
        )
        fused = await floor.at_once(continuing.write(floor, speech) for speech in speeches)
        made.calls += [spoken for one in fused for spoken in one.calls]
        made.stages += len(fused)
        before, drafts = _size(drafts), [(str(number), one.text) for number, one in enumerate(fused, 1)]
        if not all(one.is_whole for one in fused):
            break
        if _size(drafts) > _LEAST_GAIN * before and not _fits(plan, writer, drafts):
            # The writer can shorten them no further, and to set them end to end loses nothing.
            made.report = "\n\n".join(text for _, text in drafts)
            break
    return made


def _fits(plan: Plan, writer: Seat, drafts: Sequence[Named]) -> bool:
    return next(tasks.report_speech(plan, writer, "", drafts).fitting_calls(), None) is not None


def _size(drafts: Sequence[Named]) -> int:
    return sum(len(text) for _, text in drafts)
