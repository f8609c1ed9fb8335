"""What a fusion asks of models: a draft, the map, the report, and its repair."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from hemicycle.core.call import CALCULATOR, Conversation, Group, ListOf, Prose, Words
from hemicycle.core.data import Data
from hemicycle.core.plan import Plan, Seat
from hemicycle.floor.speech import Form, Speech, Written
from hemicycle.protocols.fuse.continuing import form_of
from hemicycle.protocols.shared.briefing import Briefing
from hemicycle.protocols.shared.seats import in_french
from hemicycle.protocols.shared.templates import chat
from hemicycle.protocols.shared.transcript import Detail, earlier_debates, language_rule, shown_sources
from hemicycle.rules.money import prompt_tokens, tokens_in
from hemicycle.rules.privacy import admits
from hemicycle.rules.replies import UnreadableReplyError, read_shaped

Named = tuple[str, str]
"""A draft's name and its text."""

_DRAFT_TOKENS = {"short": 1500, "normal": 6000, "long": 14_000}
_SMALL_DRAFT_TOKENS = 450
_SHORT_REPORT_TOKENS = 1200
_LEAST_REPORT_TOKENS = 2000
_MAP_TOKENS = 2500
_TOKENS_A_WORD = 2
"""Enough for French, and for Markdown's own marks."""
_KEPT_FOR_GOING_ON = 700
_SAMPLING, _WRITING = 0.8, 0.2

_NUMBERS = ListOf(Words(), 100)
_MAP = Group(
    {
        "agreements": ListOf(_NUMBERS, 40),
        "contradictions": ListOf(Group({"about": Prose(), "one_side": _NUMBERS, "other_side": _NUMBERS}), 40),
        "unique": _NUMBERS,
        "gaps": ListOf(Prose(), 20),
    }
)


class Opposed(Data):
    about: str
    one_side: list[str]
    other_side: list[str]


class Mapped(Data):
    """Points go by their numbers, as the model wrote them."""

    agreements: list[list[str]] = []
    contradictions: list[Opposed] = []
    unique: list[str] = []
    gaps: list[str] = []
    unreadable: bool = False


def draft_speech(plan: Plan, seat: Seat, name: str, briefing: Briefing, *, sampled: bool) -> Speech[Written]:
    small = seat.model.small
    most = _SMALL_DRAFT_TOKENS if small else min(_DRAFT_TOKENS[plan.length], seat.model.context_window // 3)
    uses_tools = not small and admits(plan, CALCULATOR)

    def prompts() -> Iterator[Conversation]:
        for detail in (Detail.CARD, Detail.BRIEF, Detail.BARE):
            material = {
                "sources": shown_sources(plan, seat, briefing, detail),
                "history": [],
                "turns": [],
                "replies": [],
            }
            values = {"sourced": bool(briefing), "uses_tools": uses_tools, "earlier": earlier_debates(plan, detail)}
            yield _chat(plan, "small_draft" if small else "draft", most, **values, **material)

    temperature = _SAMPLING if sampled else _WRITING if small else plan.tuning.temperature
    return Speech(f"draft/{name}", seat, 0, prompts, form_of(most), temperature, tools=uses_tools)


def map_speech(plan: Plan, writer: Seat, drafts: Sequence[tuple[str, Sequence[tuple[int, str]]]]) -> Speech[Mapped]:
    def read(text: str) -> Mapped:
        """The rest goes on without it, so one that cannot be read is not paid for again."""
        with suppress(UnreadableReplyError):
            return Mapped(**read_shaped(text, _MAP, "contradictions"))
        return Mapped(unreadable=True)

    prompt = _chat(plan, "map", _MAP_TOKENS, drafts=drafts)
    form = Form(Mapped, _MAP, read, _MAP_TOKENS, "")
    return Speech("map", writer, 0, lambda: iter([prompt]), form, _WRITING, phase="mapping")


def report_speech(
    plan: Plan, writer: Seat, place: str, drafts: Sequence[Named], notes: Sequence[str] = ()
) -> Speech[Written]:
    """It has room for half as much again as the longest draft. Only the map and the earlier debates give way."""
    longest = max(tokens_in(text) for _, text in drafts)
    most = _SHORT_REPORT_TOKENS if plan.length == "short" else max(_LEAST_REPORT_TOKENS, longest * 3 // 2)
    most = 2 * _SMALL_DRAFT_TOKENS if writer.model.small else min(most, writer.model.context_window // 3)

    def prompts() -> Iterator[Conversation]:
        for detail, shown in ((Detail.CARD, notes), (Detail.BARE, notes), (Detail.BARE, ())):
            yield _writing(plan, writer, most, drafts, earlier=earlier_debates(plan, detail), notes=shown)

    return Speech(place, writer, 0, prompts, form_of(most), _WRITING, closing=True, phase="verdict")


def stage_speech(plan: Plan, writer: Seat, place: str, drafts: Sequence[Named], most: int) -> Speech[Written]:
    prompt = _writing(plan, writer, most, drafts, stage=True)
    return Speech(place, writer, 0, lambda: iter([prompt]), form_of(most), _WRITING, closing=True, phase="verdict")


def room_for_drafts(plan: Plan, writer: Seat) -> int:
    """When the report takes all that it may."""
    window = writer.model.context_window
    empty = _writing(plan, writer, 0, [], earlier=earlier_debates(plan, Detail.BARE))
    return window - window // 3 - prompt_tokens(empty) - _KEPT_FOR_GOING_ON


def repair_speech(plan: Plan, writer: Seat, report: str, missing: Sequence[str]) -> Speech[Written]:
    """`missing` has the most important first."""
    most = min(max(1000, sum(map(tokens_in, missing))), max(_LEAST_REPORT_TOKENS, tokens_in(report) // 2))
    form = form_of(min(most, writer.model.context_window // 3))

    def prompts() -> Iterator[Conversation]:
        for share in (1, 2, 4, 8):
            yield _chat(
                plan, "repair", form.max_tokens, report=report, missing=missing[: max(1, len(missing) // share)]
            )

    return Speech("repair", writer, 0, prompts, form, _WRITING, closing=True, phase="repair")


def _writing(plan: Plan, writer: Seat, most: int, drafts: Sequence[Named], **values: Any) -> Conversation:
    values = {"stage": False, "short": plan.length == "short", "earlier": [], "notes": []} | values
    return _chat(plan, "small_write" if writer.model.small else "write", most, drafts=drafts, **values)


def _chat(plan: Plan, name: str, most: int, **values: Any) -> Conversation:
    shared = {"request": plan.request, "language": language_rule(plan), "french": in_french(plan)}
    return chat(f"fuse/prompts/{name}", words=max(50, round(most // _TOKENS_A_WORD, -2)), **shared, **values)
