"""One request to a model, the shape of its reply, the tools that it may call, and what comes back."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from hemicycle.core.data import Data
from hemicycle.core.source import Document, Image
from hemicycle.core.text import storable

WEB_SEARCH = "web_search"
FETCH_PAGE = "fetch_page"
LEGIFRANCE = "legifrance"
CALCULATOR = "calculator"
DATETIME = "datetime"
READ_DOCUMENT = "read_document"
READ_REPOSITORY = "read_repository"
BUILT_IN_OUTSIDE = (WEB_SEARCH, FETCH_PAGE, LEGIFRANCE)


@dataclass(frozen=True)
class Prose:
    """Free text. Only a grammar enforces the count of sentences."""

    least: int = 1
    most: int = 1


@dataclass(frozen=True)
class Words:
    """A short phrase. Only a grammar enforces the count of words."""

    most: int = 16


@dataclass(frozen=True)
class OneOf:
    values: tuple[str, ...]


@dataclass(frozen=True)
class Percent:
    pass


@dataclass(frozen=True)
class Score:
    """From 0 to 10."""


@dataclass(frozen=True)
class Flag:
    pass


@dataclass(frozen=True)
class Number:
    """Only a grammar enforces more than `whole`."""

    whole: bool = False
    among: tuple[float, ...] = ()
    signed: bool = True
    share: bool = False
    """From 0 to 1."""


@dataclass(frozen=True)
class String:
    """Any text, as a user's schema asks for it."""

    date: bool = False


@dataclass(frozen=True)
class Either:
    shapes: tuple["Shape", ...]


@dataclass(frozen=True)
class Excerpt:
    """Words copied from a source. A grammar makes them one of `options`, since small models cannot copy exactly."""

    options: tuple[str, ...] = ()


@dataclass(frozen=True)
class ListOf:
    """Only a grammar enforces the counts."""

    item: "Shape"
    most: int = 5
    least: int = 0


@dataclass(frozen=True)
class Maybe:
    shape: "Shape"


@dataclass(frozen=True)
class Group:
    """An object whose fields are all required, and written in this order."""

    fields: dict[str, "Shape"]


Shape = Prose | Words | OneOf | Percent | Score | Flag | Number | String | Either | Excerpt | ListOf | Maybe | Group


def json_schema(shape: Shape) -> dict[str, Any]:
    """A schema in the subset that every provider's strict mode accepts: no bounds, no optional field."""
    match shape:
        case Group(fields):
            properties = {name: json_schema(field) for name, field in fields.items()}
            return {"type": "object", "properties": properties, "required": list(fields), "additionalProperties": False}
        case ListOf(item):
            return {"type": "array", "items": json_schema(item)}
        case Maybe(inner):
            return {"anyOf": [*json_schema(inner).get("anyOf", [json_schema(inner)]), {"type": "null"}]}
        case Either(shapes):
            return {"anyOf": list(map(json_schema, shapes))}
        case Number(whole):
            return {"type": "integer" if whole else "number"}
        case Percent():
            return {"type": "integer", "description": "0 to 100"}
        case Score():
            return {"type": "number", "description": "0 to 10"}
        case Flag():
            return {"type": "boolean"}
        # OpenAI answers 400 to a strict enum whose value holds a quotation mark, a backslash or a line break.
        case OneOf(values) if not set("".join(values)) & set('"\\\n'):
            return {"type": "string", "enum": list(values)}
    return {"type": "string"}


class ToolSpec(Data):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema for the arguments."""
    outside: str | None = None
    """For a tool that sends something out of this process: the name by which `--allow` admits it."""


class ToolCall(Data):
    id: str = ""
    name: str
    arguments: dict[str, Any] = {}
    malformed: str | None = None
    """The arguments as the model wrote them, if they were no JSON object."""


class ToolOutput(Data):
    """What a tool gave: plain `text`, or `documents` that become numbered sources; or else an `error`."""

    text: str = ""
    documents: list[Document] = []
    error: str | None = None
    """One line, with the cause and the remedy. Both the model and the user read it."""
    cached: bool = False


class ToolResult(Data):
    """A tool's output as a Debate shows it, with sources by their ids."""

    call_id: str = ""
    name: str
    text: str = ""
    sources: list[str] = []
    error: str | None = None
    cached: bool = False
    duration_ms: int = 0


@dataclass(frozen=True)
class Offer:
    tools: list[ToolSpec]
    problems: list[str]
    """A line for each server or tool that was asked for and cannot be had."""


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    """Those that an assistant's message made; or the one that a tool's message answers."""
    whole: Any = None
    """The `whole` of the Reply that made these calls."""
    images: tuple[Image, ...] = ()
    added_at: int | None = None
    """Where words were added to a text that was sent before. A cache that works by blocks needs the two apart."""

    def followed_by(self, words: str) -> "Message":
        return replace(self, text=self.text + words, added_at=self.added_at or len(self.text)) if words else self


Conversation = tuple[Message, ...]
Cut = Literal["writing", "thinking"]
"""What a model was doing when the output limit stopped it."""


class Quirks(Data):
    """How a model turned out to want its requests, learned from its refusals."""

    no_temperature: bool = False
    no_seed: bool = False
    other_limit_name: bool = False
    """Swap `max_tokens` and `max_completion_tokens`."""
    output_cap: int | None = None
    total_cap: int | None = None
    """The most that the prompt, as Hemicycle estimates it, and the output limit may add up to."""
    no_schema: bool = False
    no_schema_with_tools: bool = False
    no_system: bool = False
    no_images: bool = False
    usual_effort: bool = False
    """It knows only low, medium and high."""
    no_effort: bool = False
    no_cache: bool = False
    with_v1: bool = False
    """Add /v1 to the address."""
    reasoning_back: bool = False
    """Give every earlier reply a `reasoning_content`, if only an empty one."""
    no_stream_options: bool = False
    no_stream: bool = False
    no_tools: bool = False
    responses_api: bool = False
    """Use OpenAI's Responses API, which allows tools while the model reasons."""

    @property
    def through_responses(self) -> bool:
        """Only tools need that API, so a model that has lost them goes back to Chat Completions."""
        return self.responses_api and not self.no_tools

    def merged(self, other: "Quirks") -> "Quirks":
        return self.model_copy(update=other.model_dump(exclude_defaults=True))


@dataclass(frozen=True)
class Call:
    messages: Conversation
    shape: Group | None
    """None for a reply in plain text."""
    max_output: int
    temperature: float | None = None
    seed: int | None = None
    tools: tuple[ToolSpec, ...] = ()
    tools_closed: bool = False
    """The model must now reply. Its tools stay defined, since some providers refuse earlier calls without them."""
    spare: int = 0
    """The part of `max_output` that is extra room to think. It is seldom used, and is given up when money is short."""
    cache: Literal["no", "read", "write"] = "no"
    """Whether the prompt will be sent again; or else, whether all but its last exchange was sent before."""
    streamed: bool = False
    """Stream it even if nobody watches, so that a slow reply can be told from a silent server."""

    def with_spare(self, tokens: int) -> "Call":
        if tokens == self.spare:
            return self
        return replace(self, max_output=self.max_output - self.spare + tokens, spare=tokens)


class Tokens(Data):
    input: int = 0
    """Cached and cache-written tokens included."""
    cached: int = 0
    cache_written: int = 0
    output: int = 0
    estimated: bool = False
    """The provider gave no count, so this one comes from the length of the text."""
    implausible: bool = False
    """The provider's count could not be true, and this estimate replaces it."""
    cost: float | None = None
    """In US dollars, if a gateway says what it charged."""


class Reply(Data):
    kind: Literal["reply"] = "reply"
    text: str
    tool_calls: list[ToolCall] = []
    """If there are any, `text` is not the reply."""
    cut: bool = False
    """The output limit ended it."""
    tokens: Tokens = Tokens()
    temperature: float | None = None
    """The temperature that was really sent."""
    from_cache: bool = False
    """A gateway says that it repeated a stored reply."""
    whole: Any = None
    """The provider's message with its reasoning and signatures, which tool loops must send back."""


Cause = Literal[
    "bad_key",
    "no_credit",
    "unknown_model",
    "not_allowed",
    "rejected",
    "too_long",
    "filtered",
    "quirk",
    "rate_limit",
    "unavailable",
    "timeout",
    "cut_stream",
    "unreadable",
    "malformed",
    "budget",
    "deadline",
]


class Failure(Data):
    kind: Literal["failure"] = "failure"
    cause: Cause
    message: str
    """One line: the model, the provider's own words, and the remedy."""
    retry_after: float | None = None
    status: int | None = None
    """The HTTP status, if the provider answered with an error."""
    quirks: Quirks | None = None
    """The change that should mend this refusal."""
    tokens: Tokens = Tokens()
    """What the provider may charge although the call failed."""

    @property
    def passing(self) -> bool:
        """Whether the same call may succeed a moment later."""
        return self.cause in ("rate_limit", "unavailable", "timeout", "cut_stream")

    @property
    def lasting(self) -> bool:
        """Whether no call to this model can succeed until the user acts."""
        return self.cause in ("bad_key", "no_credit", "unknown_model", "not_allowed")


def unique_ids(given: Iterable[str], conversation: Conversation) -> list[str]:
    taken = {call.id for message in conversation for call in message.tool_calls}
    # Nine letters and digits, the only form that Mistral accepts.
    spare = (name for number in itertools.count(1) if (name := f"call{number:05}") not in taken)
    ids = []
    for name in given:
        ids.append(name if name and name == storable(name) and name not in taken else next(spare))
        taken.add(ids[-1])
    return ids
