"""What a protocol asks of a model, with any images, and what it gets back."""

import asyncio
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from hemicycle.core.call import Call, Conversation, Cut, Failure, Group, ToolCall, ToolResult
from hemicycle.core.data import Data
from hemicycle.core.debate import Phase
from hemicycle.core.events import Chunk
from hemicycle.core.limits import MAX_IMAGES
from hemicycle.core.models import ROOM_TO_THINK, ModelSpec
from hemicycle.core.plan import Seat
from hemicycle.core.text import storable
from hemicycle.floor.journal import Journal
from hemicycle.rules.library import Library
from hemicycle.rules.money import prompt_tokens
from hemicycle.rules.reply_json import field_so_far, without_reasoning

D = TypeVar("D", bound=Data)

_MORE_ROOM = 3
"""How many times the output limit grows after a reply that it cut short."""
_SMALL_SHARE = 3
_SMALL_LEAST = 400

_SOURCE = re.compile(r'<cited_source id="(S\d+)">\n(.*?)</cited_source>', re.DOTALL)
_BATCH_SECONDS = 0.1


class Written(Data):
    text: str
    cut: bool = False
    """The output limit ended it."""


@dataclass(frozen=True)
class Form(Generic[D]):
    """A typed reply."""

    kind: type[D]
    shape: Group | None
    """None for plain text, whose `kind` is Written."""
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
    with_every_judge: bool = False
    """Whether the other judges speak at the same time, and so share the money."""
    again: bool = False
    """Whether a later speech will begin with this one's prompt."""

    @property
    def visible_tokens(self) -> int:
        """A small model that no grammar holds in would go round in circles up to the limit."""
        model, most = self.seat.model, self.form.max_tokens
        return (
            min(most, max(_SMALL_LEAST, most // _SMALL_SHARE))
            if self.form.shape and model.small and not model.takes_grammar
            else most
        )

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


def illustrated(speech: Speech[D], library: Library) -> Speech[D]:
    """Each prompt comes first with the images of the pages that it shows; then without, in case they do not fit."""
    if not (speech.seat.model.takes_images and any(one.images for one in library.documents.values())):
        return speech

    def prompts() -> Iterator[Conversation]:
        for prompt in speech.prompts():
            if (fuller := _with_images(prompt, library)) != prompt:
                yield fuller
            yield prompt

    return replace(speech, prompts=prompts)


def _with_images(prompt: Conversation, library: Library) -> Conversation:
    messages, seen = [], set[tuple[str, int]]()
    for message in prompt:
        images, names = [], []
        for name, shown in _SOURCE.findall(message.text) if message.role == "user" else ():
            document = library.documents.get(name)
            for rank, image in enumerate(document.images if document and document.kind == "attachment" else ()):
                paged = bool(document and document.page_starts)
                if (
                    (not paged or f"[page {image.page}]" in shown)
                    and (name, rank) not in seen
                    and len(seen) < MAX_IMAGES
                ):
                    seen.add((name, rank))
                    images.append(image)
                    names.append(f"{name} p. {image.page}" if paged else name)
        caption = f"This message's images are material too. In order, they are from: {', '.join(names)}.\n\n"
        messages.append(replace(message, text=caption + message.text, images=tuple(images)) if images else message)
    return tuple(messages)


class Streamer:
    def __init__(self, journal: Journal, speech: Speech[Any]) -> None:
        self._journal = journal
        self._speech = speech
        self._pieces: list[str] = []
        self._shown = ""
        self._audience: frozenset[object] = frozenset()
        self._timer: asyncio.TimerHandle | None = None

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_BATCH_SECONDS, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        seat = self._speech.seat
        form = self._speech.form
        text = field_so_far(self.text, form.streamed_field) if form.shape else storable(without_reasoning(self.text))
        # A viewer who has just come has none of the text so far.
        known, self._audience = self._audience, self._journal.audience
        offset = len(self._shown) if text.startswith(self._shown) and self._audience <= known else 0
        if text[offset:]:
            self._shown = text
            chunk = Chunk(
                participant_id=seat.id,
                role=seat.role,
                turn=self._speech.place,
                round=self._speech.round,
                content=text[offset:],
                offset=offset,
            )
            self._journal.show(chunk)
