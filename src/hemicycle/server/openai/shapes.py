"""The part of OpenAI's chat format that a debate can use. Other fields of a request are ignored."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, ConfigDict

from hemicycle.core.data import Data
from hemicycle.core.debate import Usage
from hemicycle.core.model_spec import Effort
from hemicycle.core.request import Amount


class ChatPart(Data):
    type: str
    text: str | None = None
    refusal: str | None = None


class ChatMessage(Data):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[ChatPart] | None = None


class StreamOptions(Data):
    include_usage: bool | None = None


class ResponseFormat(Data):
    type: str = "text"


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


class ChatModel(Data):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "hemicycle"


class ChatModels(Data):
    object: Literal["list"] = "list"
    data: list[ChatModel]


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
