"""A conversation as pydantic-ai's messages, with the reasoning and signatures that earlier tool calls came with."""

import base64
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_ai import messages as m

from hemicycle.core.call import Conversation, Message
from hemicycle.core.tools import ToolCall

_REASONING_FIELDS = ("reasoning", "reasoning_content")


def history(
    conversation: Conversation, system: str, *, responses_api: bool, by_blocks: bool, cache_earlier: bool
) -> list[m.ModelMessage]:
    """`system` is pydantic-ai's name for the provider.

    `by_blocks` keeps added words in a block of their own. `cache_earlier` marks the end of the previous prompt.
    """
    messages: list[m.ModelMessage] = []
    asked = [at for at, message in enumerate(conversation) if message.role == "user"]
    for at, message in enumerate(conversation):
        part = _request_part(message)
        if (by_blocks or message.images) and message.role == "user":
            cut = message.added_at or len(message.text)
            images = [m.BinaryContent(base64.b64decode(one.data), media_type=one.media_type) for one in message.images]
            blocks: list[m.UserContent] = [*images, *filter(None, (message.text[:cut], message.text[cut:]))]
            part = m.UserPromptPart([*blocks, m.CachePoint()] if cache_earlier and [at] == asked[-2:-1] else blocks)
        if message.role == "assistant":
            parts = _parts(message, system, responses_api) if message.tool_calls else [m.TextPart(message.text)]
            messages.append(m.ModelResponse(parts, provider_name=system))
        elif messages and isinstance(last := messages[-1], m.ModelRequest):
            messages[-1] = m.ModelRequest([*last.parts, part])
        else:
            messages.append(m.ModelRequest([part]))
    return messages


def _request_part(message: Message) -> m.ModelRequestPart:
    if message.role == "tool":
        call = message.tool_calls[0]
        return m.ToolReturnPart(call.name, message.text or "(nothing)", call.id)
    return m.SystemPromptPart(message.text) if message.role == "system" else m.UserPromptPart(message.text)


def _parts(message: Message, system: str, responses_api: bool) -> list[m.ModelResponsePart]:
    """The message says which calls were made; `whole` adds their order and what the provider attached to them."""
    calls = {call.id: call for call in message.tool_calls}
    parts: list[m.ModelResponsePart] = []
    for part in _stored_parts(message.whole) or [m.TextPart(message.text)]:
        match part:
            case m.ToolCallPart() if part.tool_call_id in calls:
                part.args = _arguments(calls.pop(part.tool_call_id))
                parts.append(part)
            # Anthropic refuses a text block that is blank.
            case m.TextPart() if part.content.strip() or part.provider_details:
                parts.append(part)
            case m.ThinkingPart() if part.provider_name == system and _has_a_place(part, responses_api):
                parts.append(part)
    return parts + [m.ToolCallPart(call.name, _arguments(call), call.id) for call in calls.values()]


def _has_a_place(thought: m.ThinkingPart, responses_api: bool) -> bool:
    """pydantic-ai would write any other reasoning into the message's text, between tags."""
    return not responses_api if thought.id in _REASONING_FIELDS else bool(thought.signature or thought.provider_details)


def _arguments(call: ToolCall) -> str | dict[str, Any]:
    # pydantic-ai wraps malformed arguments in an object, since servers refuse them in a history.
    return call.malformed or call.arguments


def _stored_parts(whole: Any) -> list[m.ModelResponsePart]:
    try:
        return _parts_reader().validate_python(whole) if whole else []
    except ValidationError:
        # Another release of pydantic-ai wrote it. Most providers accept the calls alone.
        return []


@cache
def _parts_reader() -> TypeAdapter[list[m.ModelResponsePart]]:
    return TypeAdapter(list[m.ModelResponsePart])
