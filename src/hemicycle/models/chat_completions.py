"""The Chat Completions format, for servers whose replies are not quite OpenAI's."""

import json
from collections.abc import AsyncIterable
from dataclasses import dataclass, field
from typing import Any

from openai.types.chat import ChatCompletion, ChatCompletionChunk, ChatCompletionMessage
from pydantic_ai.messages import ModelResponse, ThinkingPart
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse

# OpenRouter puts Gemini's and Claude's signatures in this field, and wants it back unchanged with the tool calls.
_DETAILS = "reasoning_details"


_CUT = ("model_length", "max_tokens", "max_output_tokens", "length_limit")


class ChatModel(OpenAIChatModel):
    reasoning_back = False

    def validate_completion(self, response: ChatCompletion) -> Any:
        _mend_usage(response)
        for choice in response.choices or []:
            _mend_finish(choice)
            calls: Any = getattr(choice.message, "tool_calls", None)
            for call in calls or []:
                call.id, call.type = getattr(call, "id", None) or "", getattr(call, "type", None) or "function"
                _mend_arguments(call, missing="")
        return super().validate_completion(response)

    def _process_provider_details(self, response: ChatCompletion) -> dict[str, Any] | None:
        return (super()._process_provider_details(response) or {}) | _cost_in(response)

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
        if mapped and self.reasoning_back:
            mapped.setdefault("reasoning_content", "")
        return mapped


@dataclass
class _Stream(OpenAIStreamedResponse):
    _details: list[dict[str, Any]] = field(default_factory=list, init=False)

    _calls: list[tuple[int | None, str | None, str | None]] = field(default_factory=list, init=False)
    """The index, id and name with which each tool call began."""

    async def validate_chunks(self) -> AsyncIterable[ChatCompletionChunk]:
        async for chunk in super().validate_chunks():
            _mend_usage(chunk)
            for choice in (chunk.choices or [])[:1]:
                _mend_finish(choice)
                for piece in _details_in(choice.delta):
                    _add_piece(self._details, piece)
                for call in getattr(choice.delta, "tool_calls", None) or []:
                    _mend_arguments(call, missing=None)
                    self._number(call)
            yield chunk

    def _number(self, piece: Any) -> None:
        """Some servers give every call the index 0, or none; others repeat the id and the name in every piece."""
        name = piece.function and piece.function.name
        same = [at for at, (index, known, _) in enumerate(self._calls) if piece.index in (index, None)]
        same = [at for at in same if piece.id in (self._calls[at][1], None, "")] if name else same
        # With no id, only the start of a second set of arguments tells one call from the next.
        again = name and not piece.id and (piece.function.arguments or "").lstrip().startswith("{")
        if not same or again or (name and self._calls[same[-1]][2] not in (name, None)):
            self._calls.append((piece.index, piece.id, name))
            piece.index = len(self._calls) - 1
            return
        piece.index, piece.id = same[-1], None
        if name and self._calls[piece.index][2]:
            piece.function.name = None

    def _map_chunk_provider_details(self, chunk: ChatCompletionChunk) -> dict[str, Any] | None:
        return _cost_in(chunk)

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


def _mend_finish(choice: Any) -> None:
    if str(choice.finish_reason).lower() in (*_CUT, "length"):
        choice.finish_reason = "length"


def _mend_arguments(call: Any, *, missing: str | None) -> None:
    """They should be JSON inside a string, and some servers send the object itself."""
    if (function := getattr(call, "function", None)) and not isinstance(function.arguments, str):
        function.arguments = missing if function.arguments is None else json.dumps(function.arguments)


def _cost_in(response: ChatCompletion | ChatCompletionChunk) -> dict[str, float]:
    """OpenRouter's. With the user's own key at the host, the host bills the rest."""
    usage = (response.usage and response.usage.model_extra) or {}
    details = usage.get("cost_details") if usage.get("is_byok") else None
    parts = [usage.get("cost"), details.get("upstream_inference_cost") if isinstance(details, dict) else 0]
    known = [part for part in parts if isinstance(part, int | float)]
    return {"cost": sum(known)} if known == parts else {}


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
