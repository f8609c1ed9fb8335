"""Rewrites a conversation for a model that refuses some part of it."""

import json
from dataclasses import replace

from hemicycle.core.call import Conversation, Message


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
            told[-1] = told[-1].followed_by(f"\n\n{text}")
        else:
            told.append(Message("user", text) if joining else message)
    return tuple(told)


def with_results_acknowledged(conversation: Conversation) -> Conversation:
    """Mistral answers "Unexpected role 'user' after role 'tool'" unless the assistant speaks in between."""
    spaced: list[Message] = []
    for message in conversation:
        if message.role == "user" and spaced and spaced[-1].role == "tool":
            spaced.append(Message("assistant", "I have read the results."))
        spaced.append(message)
    return tuple(spaced)


def without_system(conversation: Conversation) -> Conversation:
    """The instructions open the first message of the user's."""
    if conversation[0].role != "system":
        return conversation
    system, first, *rest = conversation
    return (replace(first, text=f"{system.text}\n\n{first.text}", added_at=None), *rest)
