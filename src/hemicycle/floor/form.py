"""What a protocol asks of a model, and what it gets back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from hemicycle.core.call import Call, Conversation, Cut, Failure
from hemicycle.core.data import Data
from hemicycle.core.debate import Phase
from hemicycle.core.model_spec import ROOM_TO_THINK, ModelSpec
from hemicycle.core.plan import Seat
from hemicycle.core.shape import Group
from hemicycle.core.tools import ToolCall, ToolResult
from hemicycle.rules.money import prompt_tokens

D = TypeVar("D", bound=Data)

_MORE_ROOM = 3
"""How many times the output limit grows after a reply that it cut short."""
_SMALL_SHARE = 3
_SMALL_LEAST = 400


@dataclass(frozen=True)
class Form(Generic[D]):
    """A typed reply."""

    kind: type[D]
    shape: Group
    read: Callable[[str], D]
    """Raises UnreadableError."""
    max_tokens: int
    """The limit of the visible text."""
    streamed_field: str
    lack: Callable[[D], str | None] = lambda value: None
    """What a readable reply is still missing. It is asked for once more, then kept as incomplete."""


@dataclass(frozen=True)
class Speech(Generic[D]):
    """A model's turn to speak."""

    place: str
    """Its place in the protocol, such as round/2/seat/B: the root of its journal keys."""
    seat: Seat
    round: int
    prompts: Callable[[], Iterator[Conversation]]
    """The whole prompt, then ever shorter ones. The first that fits the window and the budget is sent."""
    form: Form[D]
    temperature: float | None = None
    closing: bool = False
    """Part of the verdict, for which money and time are kept back."""
    phase: Phase = "opening"
    tools: bool = False
    """Whether the model may call those that the debate admits."""
    again: bool = False
    """Whether a later speech will begin with this one's prompt."""

    @property
    def visible_tokens(self) -> int:
        """A small model that no grammar holds in would go round in circles up to the limit."""
        model, most = self.seat.model, self.form.max_tokens
        return min(most, max(_SMALL_LEAST, most // _SMALL_SHARE)) if model.small and not model.takes_grammar else most

    @property
    def max_output(self) -> int:
        """The output limit that the window and the budget must allow for."""
        model = self.seat.model
        return min(self.visible_tokens + model.least_reasoning_tokens, model.context_window // 3)

    @property
    def full_output(self) -> int:
        """With all its room to think, which it gets as far as the window and the money go."""
        model = self.seat.model
        more = model.reasoning_tokens > model.least_reasoning_tokens
        return self.visible_tokens + model.reasoning_tokens if more else self.max_output

    def raised_output(self, cut: Cut | None) -> int:
        """For a model that the output limit has cut short. It is raised no further, so that the cost has a bound."""
        full = self.full_output
        for_thought = self.visible_tokens + ROOM_TO_THINK if cut == "thinking" and not self.seat.model.small else 0
        return max(min(full * _MORE_ROOM, full + 2 * ROOM_TO_THINK), for_thought) if cut else full

    def fitting_calls(self) -> Iterator[Call]:
        """The first request for each prompt that fits the model's window, longest first."""
        for messages in self.prompts():
            if fits(messages, self.max_output, self.seat.model):
                yield Call(messages, self.form.shape, self.max_output)


def fits(messages: Conversation, output: int, model: ModelSpec) -> bool:
    return prompt_tokens(messages) + output <= model.context_window


@dataclass(frozen=True)
class Spoken(Generic[D]):
    """How a speech ended: with a value, or else a failure."""

    speech: Speech[D]
    value: D | None
    incomplete: bool
    failure: Failure | None
    tokens: int
    duration_ms: int
    tool_calls: list[ToolCall]
    tool_results: list[ToolResult]
    temperature: float | None
    """The one that was really sent with the request that gave the value."""
    from_cache: bool = False
