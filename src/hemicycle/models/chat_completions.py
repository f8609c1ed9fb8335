"""The Chat Completions format, for servers whose token counts are not quite OpenAI's."""

from collections.abc import AsyncIterable
from typing import Any

from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse


class ChatModel(OpenAIChatModel):
    def validate_completion(self, response: ChatCompletion) -> Any:
        _mend_usage(response)
        return super().validate_completion(response)

    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _Stream


class _Stream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterable[ChatCompletionChunk]:
        async for chunk in super().validate_chunks():
            _mend_usage(chunk)
            yield chunk


def _mend_usage(response: ChatCompletion | ChatCompletionChunk) -> None:
    """Partial counts would fail validation and waste a good reply. Some servers put reasoning only in the total."""
    read, written, total = (
        getattr(response.usage, f"{name}_tokens", None) for name in ("prompt", "completion", "total")
    )
    if response.usage is None or not isinstance(read, int) or not isinstance(written, int):
        response.usage = None
        return
    response.usage.completion_tokens = max(written, total - read if isinstance(total, int) else 0)
    response.usage.total_tokens = read + response.usage.completion_tokens
