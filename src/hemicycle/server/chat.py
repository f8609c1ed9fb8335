"""Reads OpenAI's chat format as a question, its instructions and its history; or as a chore that needs no debate."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, ConfigDict

from hemicycle.core import limits
from hemicycle.core.data import Amount, Data
from hemicycle.core.debate import Notice, Usage
from hemicycle.core.errors import InputError, NotFoundError
from hemicycle.core.locale import Phrasebook, detect
from hemicycle.core.models import Effort
from hemicycle.core.plan import EarlierDebate
from hemicycle.core.request import ProtocolName, check_length
from hemicycle.core.text import one_line, storable
from hemicycle.engine.follow_ups import Past
from hemicycle.engine.options import Options
from hemicycle.protocols.registry import installed, protocol_named

_TITLE_CHARACTERS = 60
_QUERY_CHARACTERS = 300
# A question about documents opens the same way, so the task itself must match, in its first words.
_TASKS = {
    "title": r"(generate|create) [^.\n]{0,60}\btitle\b",
    "tags": r"generate [^.\n]{0,30}\btags\b",
    "follow_ups": r"suggest [^.\n]{0,30}\bfollow-up",
    "queries": r"analyze the chat history [^.\n]{0,60}\bsearch queries\b",
    "text": r"you are an autocompletion system",
}

MODELS = {f"hemicycle/{name}": name for name in installed()}

# Every seat pays for the history at every turn.
_HISTORY_CHARACTERS = 50_000
_MESSAGE_CHARACTERS = 20_000
_MOST_EXCHANGES = 50
_INSTRUCTING = ("system", "developer")
_say = Phrasebook("chat").say


class ChatPart(Data):
    type: str
    text: str | None = None
    refusal: str | None = None


class ChatMessage(Data):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[ChatPart] | None = None


class StreamOptions(Data):
    include_usage: bool | None = None


class NamedSchema(Data):
    """Its name and `strict` are ignored: the reply always fits."""

    schema: dict[str, Any]  # type: ignore[assignment]


class ResponseFormat(Data):
    type: str = "text"
    json_schema: NamedSchema | None = None


class WebSearchOptions(Data):
    """Its fields are ignored."""


def _known_effort(value: object) -> object:
    """Chat programs also send words of their own, such as "auto"."""
    return value if value in get_args(Effort) else None


class ChatRequest(Data):
    # FastAPI's first use of a deferred body warns.
    model_config = ConfigDict(defer_build=False)

    model: str
    messages: list[ChatMessage]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: int | None = None
    response_format: ResponseFormat | None = None
    tool_choice: str | dict[str, Any] | None = None
    web_search_options: WebSearchOptions | None = None
    """Any object, even an empty one, is --web."""
    reasoning_effort: Annotated[Effort | None, BeforeValidator(_known_effort)] = None
    """--effort."""
    budget: Amount | None = None
    """Hemicycle's own: --budget."""
    panel: str | None = None
    """Hemicycle's own: --panel. A model such as hemicycle/poll:NAME says the same."""

    @property
    def answer_schema(self) -> dict[str, Any] | None:
        wanted = self.response_format
        return wanted.json_schema.schema if wanted and wanted.type == "json_schema" and wanted.json_schema else None


class OfferedModel(Data):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "hemicycle"


class OfferedModels(Data):
    object: Literal["list"] = "list"
    data: list[OfferedModel]


class PromptDetails(Data):
    cached_tokens: int


class ChatUsage(Data):
    """Of all the debate's calls together."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: PromptDetails

    @classmethod
    def of(cls, usage: Usage) -> Self:
        return cls(
            prompt_tokens=usage.input_tokens,
            completion_tokens=usage.output_tokens,
            total_tokens=usage.total_tokens,
            prompt_tokens_details=PromptDetails(cached_tokens=usage.cached_tokens),
        )


class ChatReply(Data):
    role: Literal["assistant"] = "assistant"
    content: str
    refusal: None = None


class ChatChoice(Data):
    index: int = 0
    message: ChatReply
    finish_reason: Literal["stop"] = "stop"
    logprobs: None = None


class ChatCompletion(Data):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[ChatChoice]
    usage: ChatUsage


def chore_reply(request: ChatRequest) -> str | None:
    """The JSON that the job expects, made from the chat's own words; None if this is a real question."""
    content = request.messages[-1].content if request.messages and request.messages[-1].role == "user" else None
    text = "".join(part.text or "" for part in content) if isinstance(content, list) else content or ""
    task = re.match(r"\s*### Task:\s*(.{0,200})", text)
    field = task and next((name for name, words in _TASKS.items() if re.match(words, task[1], re.IGNORECASE)), None)
    _, opened, history = text.partition("<chat_history>")
    if not field or not opened:
        return None
    asked = [line.removeprefix("USER:") for line in history.split("\n") if line.startswith("USER:")] or ["Debate"]
    values = {
        "title": one_line(asked[0], _TITLE_CHARACTERS),
        "tags": [],
        "follow_ups": [],
        "queries": [one_line(asked[-1], _QUERY_CHARACTERS)],
        "text": "",
    }
    return json.dumps({field: values[field]}, ensure_ascii=False)


@dataclass(frozen=True)
class Chat:
    question: str
    options: Options
    past: Past
    """The history goes in as earlier debates do."""


def offered(panels: Iterable[str]) -> list[str]:
    return [*MODELS, *(f"{model}:{panel}" for panel in panels for model in MODELS)]


def protocol_of(model: str) -> ProtocolName:
    if (name := model.partition(":")[0]) not in MODELS:
        raise NotFoundError(f"There is no model {one_line(model, 80)!r}. Use one of: {', '.join(MODELS)}.")
    return MODELS[name]


def read_chat(request: ChatRequest, language: str | None) -> Chat:
    """`language` is the one that the settings impose, if any."""
    protocol = protocol_of(request.model)
    _check_possible(request)
    said = [(message.role, _text(message)) for message in request.messages]
    last = max((at for at, (role, _) in enumerate(said) if role == "user"), default=None)
    if last is None or not said[last][1]:
        raise InputError("The last user message is the question, and it is missing or empty. Send one.")
    question, instructions = said[last][1], "\n\n".join(text for role, text in said if role in _INSTRUCTING and text)
    check_length("The last user message", question, limits.QUESTION_CHARACTERS)
    check_length("The system prompt", instructions, limits.INSTRUCTIONS_CHARACTERS)
    earlier, cut = _latest(_exchanges(said[:last]))
    warnings = [Notice(code="history_cut", message=_say("history_cut", language or detect(question)))] if cut else []
    options: Options = {"protocol": protocol, "instructions": instructions or None}
    if request.web_search_options is not None and "web" in protocol_named(protocol).takes:
        options["web"] = True
    if request.reasoning_effort:
        options["effort"] = request.reasoning_effort
    if request.budget:
        options["budget"] = request.budget
    if panel := request.panel or request.model.partition(":")[2]:
        options["panel"] = panel
    if request.answer_schema is not None:
        if "schema" not in protocol_named(protocol).takes:
            raise InputError(f"{request.model} gives no typed answer. Use hemicycle/poll or hemicycle/debate.")
        options["schema"] = request.answer_schema
    return Chat(question, options, Past(earlier, warnings=warnings, foreign=bool(earlier)))


def _check_possible(request: ChatRequest) -> None:
    """Refuses what would be paid for and then be of no use to the caller."""
    if request.n not in (None, 1):
        raise InputError("A debate gives one reply. Leave `n` out.")
    if request.response_format and request.response_format.type != "text" and request.answer_schema is None:
        raise InputError(
            "A JSON answer needs a schema. Give `response_format` the type json_schema, and include the schema."
        )
    if request.tool_choice not in (None, "auto", "none"):
        raise InputError("A debate cannot call the client's tools. Leave `tool_choice` out.")


def _text(message: ChatMessage) -> str:
    if not isinstance(message.content, list):
        return storable(message.content or "").strip()
    for part in message.content:
        if part.type not in ("text", "refusal"):
            raise InputError(
                f"A message has a part of the type {one_line(part.type, 40)!r}, but this endpoint reads no images, "
                "sound or files. Remove it from the chat, or send its content as text."
            )
    return storable("\n\n".join(part.text or part.refusal or "" for part in message.content)).strip()


def _exchanges(said: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Each user message, with all that was replied to it."""
    exchanges: list[tuple[str, list[str]]] = []
    for role, text in said:
        if text and role == "user":
            exchanges.append((text, []))
        elif text and role not in _INSTRUCTING:
            exchanges = exchanges or [("", [])]
            exchanges[-1][1].append(text)
    return [(asked, "\n\n".join(replies)) for asked, replies in exchanges]


def _latest(exchanges: Sequence[tuple[str, str]]) -> tuple[list[EarlierDebate], bool]:
    """As many as fit, and whether anything was left out."""
    kept: list[EarlierDebate] = []
    room, cut = _HISTORY_CHARACTERS, False
    for whole in reversed(exchanges):
        asked, reply = (text[:_MESSAGE_CHARACTERS] for text in whole)
        room -= len(asked) + len(reply)
        if room < 0 or len(kept) == _MOST_EXCHANGES:
            return kept, True
        cut = cut or (asked, reply) != whole
        answer = one_line(reply.partition("\n")[0].lstrip("#> "), 200) or None
        kept.insert(0, EarlierDebate(question=asked, answer=answer, summary=one_line(reply, 500), report=reply))
    return kept, cut
