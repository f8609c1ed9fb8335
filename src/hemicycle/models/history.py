"""A conversation as pydantic-ai's messages, with the reasoning and signatures that earlier tool calls came with."""

import json
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_ai import messages as m

from hemicycle.core.call import Conversation, Message
from hemicycle.core.tools import ToolCall

_REASONING_FIELDS = ("reasoning", "reasoning_content")


def history(conversation: Conversation, system: str, *, responses_api: bool) -> list[m.ModelMessage]:
    """`system` is pydantic-ai's name for the provider."""
    messages: list[m.ModelMessage] = []
    for message in conversation:
        if message.role == "assistant":
            parts = _parts(message, system, responses_api) if message.tool_calls else [m.TextPart(message.text)]
            messages.append(m.ModelResponse(parts, provider_name=system))
        elif messages and isinstance(last := messages[-1], m.ModelRequest):
            messages[-1] = m.ModelRequest([*last.parts, _request_part(message)])
        else:
            messages.append(m.ModelRequest([_request_part(message)]))
    return messages


def without_tools(conversation: Conversation) -> Conversation:
    """Tell each tool exchange inside the user's message before it.

    A model would imitate calls written out as its own words, and some chat templates want the roles to alternate.
    """
    told: list[Message] = []
    joining = False
    for message in conversation:
        if message.role == "assistant" and message.tool_calls:
            continue
        text = message.text
        if message.role == "tool":
            call = message.tool_calls[0]
            arguments = call.malformed or json.dumps(call.arguments, ensure_ascii=False)
            text = f"The tool {call.name} was called with {arguments}, and gave:\n{text}"
        joining = message.role == "tool" or (joining and message.role == "user")
        if joining and told and told[-1].role == "user":
            text = f"{told.pop().text}\n\n{text}"
        told.append(Message("user" if joining else message.role, text))
    return tuple(told)


def with_results_acknowledged(conversation: Conversation) -> Conversation:
    """Mistral answers "Unexpected role 'user' after role 'tool'" unless the assistant speaks in between."""
    spaced: list[Message] = []
    for message in conversation:
        if message.role == "user" and spaced and spaced[-1].role == "tool":
            spaced.append(Message("assistant", "I have read the results."))
        spaced.append(message)
    return tuple(spaced)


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
