"""The Chat Completions format, for servers whose token counts and reasoning are not quite OpenAI's."""

from collections.abc import AsyncIterable
from dataclasses import dataclass, field
from typing import Any

from openai.types.chat import ChatCompletion, ChatCompletionChunk, ChatCompletionMessage
from pydantic_ai.messages import ModelResponse, ThinkingPart
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse

# OpenRouter puts Gemini's and Claude's signatures in this field, and wants it back unchanged with the tool calls.
_DETAILS = "reasoning_details"


class ChatModel(OpenAIChatModel):
    def validate_completion(self, response: ChatCompletion) -> Any:
        _mend_usage(response)
        return super().validate_completion(response)

    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _Stream

    def _process_thinking(self, message: ChatCompletionMessage) -> list[ThinkingPart] | None:
        return [*(super()._process_thinking(message) or []), *_kept(_details_in(message), self.system)] or None

    def _map_model_response(self, message: ModelResponse) -> Any:
        mapped: Any = super()._map_model_response(message)
        for part in message.parts:
            if mapped and isinstance(part, ThinkingPart) and part.id == _DETAILS and part.provider_details:
                mapped[_DETAILS] = part.provider_details[_DETAILS]
        return mapped


@dataclass
class _Stream(OpenAIStreamedResponse):
    _details: list[dict[str, Any]] = field(default_factory=list, init=False)

    async def validate_chunks(self) -> AsyncIterable[ChatCompletionChunk]:
        async for chunk in super().validate_chunks():
            _mend_usage(chunk)
            for piece in _details_in(chunk.choices[0].delta) if chunk.choices else []:
                _add_piece(self._details, piece)
            yield chunk

    def get(self) -> ModelResponse:
        response = super().get()
        response.parts = [*_kept(self._details, self.provider_name), *response.parts]
        return response


def _details_in(message: object) -> list[dict[str, Any]]:
    details = getattr(message, _DETAILS, None)
    return [detail for detail in details if isinstance(detail, dict)] if isinstance(details, list) else []


def _kept(details: list[dict[str, Any]], provider: str) -> list[ThinkingPart]:
    part = ThinkingPart("", id=_DETAILS, provider_name=provider, provider_details={_DETAILS: details})
    return [part] if details else []


def _add_piece(details: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """A stream gives a thought in pieces and its signature last, but the signature holds only for the whole."""
    words = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(str(piece.get("type")))
    if words and details and all(details[-1].get(name) == piece.get(name) for name in ("type", "index")):
        joined = (details[-1].get(words) or "") + (piece.get(words) or "")
        details[-1] |= {name: value for name, value in piece.items() if value} | {words: joined}
    else:
        details.append(dict(piece))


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
