"""Turns pydantic-ai's response into a Reply that the journal can hold."""

import json
import math
from dataclasses import replace
from typing import Any

from pydantic_ai import messages as m
from pydantic_core import to_jsonable_python

from hemicycle.core.call import Call, Reply, Tokens, ToolCall, unique_ids
from hemicycle.core.text import storable
from hemicycle.rules.money import most_input_tokens, prompt_tokens, tokens_in
from hemicycle.rules.reply_json import stands_alone

REPLY_TOOL = "reply"
_DEEPEST = 50
_DEAREST_TOKEN = 0.002
_UNSEEN_TOKENS = 128_000
"""A gateway may add its own instructions, and some providers bill reasoning beyond the output limit."""


def read(response: m.ModelResponse, call: Call, temperature: float | None, charged: float | None) -> Reply:
    """`call` is what was really sent, and `charged` what a gateway says that it cost."""
    made = [part for part in response.parts if isinstance(part, m.ToolCallPart)]
    # A model that was offered no other tool can only mean its reply, whatever name it calls.
    replies = [part for part in made if part.tool_name == REPLY_TOOL or not call.tools]
    wanted = [part for part in made if part.tool_name != REPLY_TOOL and call.tools]
    # A reply made beside other calls has not seen their results, so it stands only if they will not be run.
    if replies and (call.tools_closed or not wanted):
        text, wanted = _written(replies[-1]), []
    else:
        text = "".join(part.content for part in response.parts if isinstance(part, m.TextPart))
    for part, name in zip(wanted, unique_ids([part.tool_call_id for part in wanted], call.messages), strict=True):
        part.tool_call_id = name
    tokens = _tokens(response, call)
    # Some gateways say "stop" whatever the reason was.
    cut = response.finish_reason == "length" or (not made and not tokens.estimated and tokens.output == call.max_output)
    if not (text.strip() or made or cut):
        text = _misplaced(response)
    if charged is not None and not tokens.estimated and 0 <= charged <= (tokens.input + tokens.output) * _DEAREST_TOKEN:
        tokens = tokens.model_copy(update={"cost": charged})
    return Reply(
        text=storable(text),
        tool_calls=[_tool_call(part) for part in wanted],
        cut=cut,
        tokens=tokens,
        temperature=temperature,
        whole=_whole(response, wanted),
    )


def _misplaced(response: m.ModelResponse) -> str:
    """Under a schema, some servers take the whole reply for reasoning. An object amid real reasoning is a draft."""
    thought = "".join(part.content for part in response.parts if isinstance(part, m.ThinkingPart))
    return thought if stands_alone(thought) else ""


def _written(part: m.ToolCallPart) -> str:
    return part.args if isinstance(part.args, str) else json.dumps(part.args or {}, ensure_ascii=False)


def _tool_call(part: m.ToolCallPart) -> ToolCall:
    call = ToolCall(id=part.tool_call_id, name=storable(part.tool_name))
    written = _written(part)
    try:
        arguments = _storable_json(json.loads(written.strip() or "{}"))
    except (ValueError, RecursionError):
        arguments = None
    change = {"arguments": arguments} if isinstance(arguments, dict) else {"malformed": storable(written)}
    return call.model_copy(update=change)


def _storable_json(value: Any, depth: int = 0) -> Any:
    if depth > _DEEPEST or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError("The journal could not give this value back.")
    if isinstance(value, dict):
        return {storable(name): _storable_json(inner, depth + 1) for name, inner in value.items()}
    if isinstance(value, list):
        return [_storable_json(inner, depth + 1) for inner in value]
    return storable(value) if isinstance(value, str) else value


def _tokens(response: m.ModelResponse, call: Call) -> Tokens:
    usage = response.usage
    written = "".join(
        _written(part) if isinstance(part, m.ToolCallPart) else part.content
        for part in response.parts
        if isinstance(part, m.ToolCallPart | m.TextPart | m.ThinkingPart)
    )
    guess = (
        call.max_output if response.finish_reason == "length" else min(tokens_in(storable(written)), call.max_output)
    )
    counts = (usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens)
    if (
        min(*counts, usage.output_tokens) < 0
        or max(counts) > most_input_tokens(call) + _UNSEEN_TOKENS
        or usage.output_tokens > call.max_output + _UNSEEN_TOKENS
    ):
        return Tokens(input=prompt_tokens(call.messages), output=guess, estimated=True, implausible=True)
    if usage.input_tokens and (usage.output_tokens or not written):
        return Tokens(
            input=usage.input_tokens,
            cached=usage.cache_read_tokens,
            cache_written=usage.cache_write_tokens,
            output=usage.output_tokens,
        )
    return Tokens(
        input=usage.input_tokens or prompt_tokens(call.messages),
        output=usage.output_tokens or guess,
        estimated=True,
    )


def _whole(response: m.ModelResponse, wanted: list[m.ToolCallPart]) -> Any:
    """The response's parts, if they hold more than the Reply does. Arguments are kept once, in the Reply."""
    parts = [
        replace(part, args=None) if isinstance(part, m.ToolCallPart) else part
        for part in response.parts
        if not isinstance(part, m.ToolCallPart) or any(part is call for call in wanted)
    ]
    if all(isinstance(part, m.TextPart | m.ToolCallPart) and not part.provider_details for part in parts):
        return None
    try:
        # Half a surrogate pair in the reasoning would otherwise keep a good, paid reply out of the journal.
        return _storable_json(to_jsonable_python(parts, bytes_mode="base64"))
    except ValueError:
        return None
