"""What a debate will take, found by building its protocol's real prompts around replies of a given size."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from hemicycle.core.call import Call, Tokens
from hemicycle.core.debate import Usage
from hemicycle.core.errors import InputError
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.source import Fact
from hemicycle.core.verdict import Card, Challenge
from hemicycle.floor.floor import Floor, reservation
from hemicycle.floor.speaking import results_allowance
from hemicycle.floor.speech import Speech, illustrated
from hemicycle.protocols.shared import notes
from hemicycle.protocols.shared.briefing import PASSAGES_TOKENS, Briefing
from hemicycle.rules import money
from hemicycle.rules.library import Library
from hemicycle.rules.privacy import admits

if TYPE_CHECKING:
    from hemicycle.protocols.base import Protocol

Extent = Literal["least", "usual", "most"]
"""The speeches without which there is no verdict; those of a usual debate; or all that could be made."""

_USUAL_BYTES_A_TOKEN = 4
_USUAL_SHARE_OF_REASONING = 0.2
_USUAL_THOUGHT = {"minimal": 250, "low": 800, "medium": 2000, "high": 5000, "xhigh": 8000, "max": 12_000}
"""Tokens of reasoning in a call, by effort. They are assumed, not measured."""
_USUAL_SMALL_REPLY = 120
_NOTE_CHARACTERS = 300
_CHARACTERS_A_NOTE = 3000
_PREPARING_SHARE = 0.5
_TOOL_DEFINITIONS_TOKENS = 1000


@dataclass(frozen=True)
class Setting:
    """What a protocol needs in order to sketch its speeches."""

    plan: Plan
    briefing: Briefing
    tools: Sequence[str] = ()


PlannedSpeeches = Callable[[Setting, Extent], Iterable[Speech[Any]]]


@dataclass
class Estimator:
    plan: Plan
    library: Library
    protocol: "Protocol"
    tools: Sequence[str]
    _reading: list[Speech[Any]] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        plan, library = self.plan, self.library
        self.tools = [name for name in self.tools if admits(plan, name)]
        audience = self.protocol.audience(plan) if plan.attachments and not plan.rejudging else []
        planned = notes.schedule(plan, library, audience) if audience else notes.Schedule()
        self._reading = [
            illustrated(notes.note_speech(plan, library, planned.readers[0], "", part), library)
            for part in planned.sections
        ]
        self._setting = Setting(plan, _sample_briefing(plan, library), self.tools)

    def _speeches(self, extent: Extent) -> Iterator[Speech[Any]]:
        speeches = self.protocol.speeches(self._setting, extent)
        return (illustrated(one, self.library) for one in speeches if not self.plan.only_replays(one.phase))

    def expected(self) -> Usage:
        return sum((money.usage_of(tokens, model.price) for model, tokens in self._usual_calls), Usage())

    def counted_cost(self) -> float:
        """The expected cost as the spending limit counts it."""
        return sum(money.cost(tokens, money.counted_price(model)) for model, tokens in self._usual_calls)

    @cached_property
    def _usual_calls(self) -> list[tuple[ModelSpec, Tokens]]:
        calls = []
        for speech in (*self._reading, *self._speeches("usual")):
            model = speech.seat.model
            read = money.prompt_tokens(_first_call(speech).messages) * 3 // _USUAL_BYTES_A_TOKEN
            written = _reply_tokens(speech.seat, speech.form.max_tokens, "usual")
            thought = int(model.reasoning_tokens * _USUAL_SHARE_OF_REASONING)
            thought = min(thought, _USUAL_THOUGHT.get(model.effort or "medium", thought))
            calls.append((model, Tokens(input=read, output=min(written + thought, speech.full_output))))
        return calls

    def suggested_budget(self) -> float | None:
        """Every step at its likely most, and on top of that what the dearest step and the verdict reserve."""
        if any(model.price is None for model in self.plan.models):
            return None
        speeches = list(self._speeches("most"))
        steps: defaultdict[tuple[str, int], float] = defaultdict(float)
        for speech in (*self._reading[:1], *speeches):
            steps[speech.phase, speech.round] += reservation([speech])
        kept = reservation(speech for speech in self._speeches("least") if speech.closing)
        needed = sum(map(_likely_most, (*self._reading, *speeches))) + max(steps.values(), default=0) + kept
        return max(money.rounded_up(needed), self.minimum_budget() or 0)

    def worst(self) -> Usage:
        """Every reply at its raised limit and asked for again, every tool call on its own, and nothing from a cache."""
        total = Usage()
        for speech in (*self._reading, *self._speeches("most")):
            model = speech.seat.model
            read = money.prompt_tokens(_first_call(speech).messages)
            tool_calls = self.plan.evidence.tool_calls if speech.tools and self.tools else 0
            if tool_calls:
                more = results_allowance(model) + _TOOL_DEFINITIONS_TOKENS
                read = min(read + more, model.context_window - speech.max_output)
            for _ in range(2 + tool_calls):
                written = min(speech.raised_output("thinking"), model.context_window - read)
                usage = money.usage_of(Tokens(input=read, output=written), model.price)
                cost = model.price and money.most_cost(read, written, model.price)
                total += usage.model_copy(update={"cost_usd": cost})
        if self.plan.budget is not None and total.cost_usd is not None:
            return total.model_copy(update={"cost_usd": min(total.cost_usd, self.plan.budget)})
        return total

    def minimum_budget(self) -> float | None:
        """What reading, an opening and a verdict reserve, rounded up to an amount that prints exactly."""
        speeches = list(self._speeches("least"))
        if any(speech.seat.model.price is None for speech in (*speeches, *self._reading[:1])):
            return None
        # Sections settle one after another, so only one of them needs its whole reservation.
        needed = reservation([*speeches, *self._reading[:1]]) + sum(map(_likely_most, self._reading[1:]))
        return money.rounded_up(needed)

    def unhurried_budget(self) -> float:
        """The least under which money cuts no step short."""
        every_step = reservation([*self._reading, *self._speeches("most")])
        return min(money.rounded_up(every_step), self.suggested_budget() or 0)

    def speakers(self) -> set[str]:
        return {speech.seat.id for speech in self._speeches("most")}

    @property
    def sections(self) -> int:
        return len(self._reading)

    def check_windows(self) -> None:
        """Refuse, before anything is paid for, a question that would leave a model no room for the debate."""
        for speech in self.protocol.must_fit(self._speeches):
            if next(speech.fitting_calls(), None) is None:
                model = speech.seat.model
                needed = money.prompt_tokens(list(speech.prompts())[-1]) + speech.max_output
                raise InputError(
                    f"The question is too long for {model.id}: with its instructions and reply it needs about "
                    f"{needed:,} tokens, and the window is {model.context_window:,}. Shorten it, choose another model, "
                    "or raise `context_window` in the settings."
                )


def sample_facts(count: int) -> list[Fact]:
    return [Fact(statement="x" * _NOTE_CHARACTERS)] * count


def sample_pages() -> list[Fact]:
    """As much as is shown of what a search brings."""
    return sample_facts(3 * PASSAGES_TOKENS // _NOTE_CHARACTERS)


def keep_back(floor: Floor, planned_speeches: PlannedSpeeches, briefing: Briefing | None = None) -> None:
    """Keep money and time for the verdict; and, while the `briefing` is still being prepared, for an opening too.

    The verdict's share is enough to read an opening of usual size. A longer debate is shortened to what is left.
    """
    preparing, dollars = briefing is None, 0.0
    if floor.capped:
        briefing = _sample_briefing(floor.plan, floor.library) if briefing is None else briefing
        speeches = planned_speeches(Setting(floor.plan, briefing), "least")
        speeches = (speech for speech in speeches if not floor.plan.only_replays(speech.phase))
        speeches = speeches if floor.monthly_cap is None else (illustrated(one, floor.library) for one in speeches)
        reserving = floor.reservation if floor.monthly_cap is None else reservation
        dollars = reserving(speech for speech in speeches if speech.closing or (preparing and _opens(speech)))
    floor.keep_back(dollars, time_share=_PREPARING_SHARE if preparing else 1.0)


def _sample_briefing(plan: Plan, library: Library) -> Briefing:
    characters = sum(source.characters for source in plan.sources)
    return replace(notes.starting_briefing(plan, library), notes=sample_facts(characters // _CHARACTERS_A_NOTE))


def _opens(speech: Speech[Any]) -> bool:
    return speech.phase in ("opening", "opinions", "research")


def sample_card(seat: Seat, limit: int, number: int, extent: Extent) -> Card:
    tenth = "x" * (_reply_tokens(seat, limit, extent) * _USUAL_BYTES_A_TOKEN // 10)
    return Card(
        analysis=tenth * 5,
        answer=f"the answer of seat {seat.label}",
        thesis=tenth,
        arguments=[tenth] * 3,
        challenge=Challenge(target="A", point="", reason=tenth) if number else None,
    )


def _likely_most(speech: Speech[Any]) -> float:
    price = speech.seat.model.price
    return (
        money.most_cost(money.prompt_tokens(_first_call(speech).messages), speech.form.max_tokens, price)
        if price
        else 0
    )


def _first_call(speech: Speech[Any]) -> Call:
    return next(speech.fitting_calls(), None) or Call(list(speech.prompts())[-1], speech.form.shape, speech.max_output)


def _reply_tokens(seat: Seat, limit: int, extent: Extent) -> int:
    if extent == "most":
        return limit
    return min(limit, _USUAL_SMALL_REPLY) if seat.model.small else int(limit * money.USUAL_SHARE)
