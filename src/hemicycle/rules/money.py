"""Tokens and prices."""

import json
import math
from collections.abc import Iterable, Sequence

from hemicycle.core.call import Call, Message, Tokens, ToolSpec, json_schema
from hemicycle.core.debate import Usage
from hemicycle.core.models import ModelSpec, Price, Rates

USUAL_SHARE = 0.4
"""How much of its output limit a reply usually takes."""
_ASSUMED_PRICE = Price(input=3, output=15)
_IMAGE_TOKENS = 2400
_MOST_IMAGE_TOKENS = 8000
"""Claude counts a token for 750 pixels, so 3,300 for the largest copy that is sent. Others count in their own ways."""
_TOKENS_AROUND_A_MESSAGE = 8
_TOKENS_AROUND_A_CALL = 600
"""What a provider may add by itself: a chat template, or its instructions on structured output."""


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def tokens_in(text: str) -> int:
    """A high guess: English runs near four bytes a token, French and code near three and a half, Chinese near three."""
    return -(-size(text) // 3)


def prompt_tokens(messages: Iterable[Message]) -> int:
    return sum(
        tokens_in(_sent(message)) + _TOKENS_AROUND_A_MESSAGE + _IMAGE_TOKENS * len(message.images)
        for message in messages
    )


def tool_tokens(tools: Iterable[ToolSpec]) -> int:
    return sum(tokens_in(tool.model_dump_json()) for tool in tools)


def input_tokens(call: Call) -> int:
    return prompt_tokens(call.messages) + tool_tokens(call.tools)


def clipped(text: str, tokens: int) -> str:
    return text.encode(errors="replace")[: max(0, tokens) * 3].decode(errors="ignore")


def _sent(message: Message) -> str:
    """All that a provider may count of a message: with its tool calls, and the reasoning that goes back with them."""
    if message.role != "assistant" or not message.tool_calls:
        return message.text
    calls = "".join(call.model_dump_json() for call in message.tool_calls)
    return message.text + calls + json.dumps(message.whole, ensure_ascii=False)


def most_input_tokens(call: Call) -> int:
    """An upper bound, since no tokeniser makes more than one token of a byte."""
    text = sum(
        size(_sent(message)) + _TOKENS_AROUND_A_MESSAGE + _MOST_IMAGE_TOKENS * len(message.images)
        for message in call.messages
    )
    if call.tools:
        text += 3 * tool_tokens(call.tools) + _TOKENS_AROUND_A_CALL
    schema = json.dumps(json_schema(call.shape), ensure_ascii=False) if call.shape else ""
    return text + size(schema) + _TOKENS_AROUND_A_CALL


def cost(tokens: Tokens, price: Price) -> float:
    if tokens.cost is not None:
        return tokens.cost
    rates = _rates(price, tokens.input)
    fresh = max(0, tokens.input - tokens.cached - tokens.cache_written)
    read = rates.input if rates.cached_input is None else rates.cached_input
    written = rates.input if rates.cache_write is None else rates.cache_write
    return (
        fresh * rates.input + tokens.cached * read + tokens.cache_written * written + tokens.output * rates.output
    ) / 1e6


def most_cost(read: int, written: int, price: Price) -> float:
    """The most that a call within these counts can cost, whatever the cache does."""
    rates = _rates(price, read)
    dearest = max(rates.input, rates.cache_write or 0, rates.cached_input or 0)
    return (read * dearest + written * rates.output) / 1e6


def worst_case(call: Call, price: Price) -> float:
    return most_cost(most_input_tokens(call), call.max_output, price)


def likely_most(call: Call, price: Price) -> float:
    """With a prompt of its likely size, where `worst_case` counts a token for each byte."""
    return most_cost(input_tokens(call), call.max_output, price)


def usual_tokens(call: Call) -> Tokens:
    """For a call whose provider never said what it used."""
    written = int((call.max_output - call.spare) * USUAL_SHARE)
    return Tokens(input=prompt_tokens(call.messages), output=written, estimated=True)


def counted_price(model: ModelSpec) -> Price:
    """What the spending limit counts. An unknown price must not mean that there is no limit."""
    return model.price or (Price(input=0, output=0) if model.residency == "local" else _ASSUMED_PRICE)


def counted_usage(usage: Usage) -> float:
    """The same for a whole debate."""
    tokens = Tokens(input=usage.input_tokens, output=usage.output_tokens)
    return cost(tokens, _ASSUMED_PRICE) if usage.cost_usd is None else usage.cost_usd


def rounded_up(amount: float) -> float:
    """To an amount that prints exactly."""
    steps = 100 if amount >= 1 else 10_000
    return math.ceil(amount * steps * (1 + 1e-9)) / steps


def usage_of(tokens: Tokens, price: Price | None) -> Usage:
    """The usage of one call. One that was refused outright is free, even at an unknown price."""
    billed = bool(tokens.input or tokens.output)
    return Usage(
        calls=1,
        input_tokens=tokens.input,
        cached_tokens=tokens.cached,
        output_tokens=tokens.output,
        cost_usd=round(cost(tokens, price), 10) if price else tokens.cost if billed else 0.0,
        approximate=billed and tokens.cost is None and (tokens.estimated or bool(price and price.approximate)),
    )


def _rates(price: Price, read: int) -> Rates:
    passed = [start for start in price.long_prompts if read > start]
    return price.long_prompts[max(passed)] if passed else price


def packed(sizes: Sequence[int], room: int) -> list[list[int]]:
    """Their ranks, in order, in as few groups as the room allows."""
    parts: list[list[int]] = []
    left = 0
    for rank, size in enumerate(sizes):
        if size > left or not parts:
            parts.append([])
            left = room
        parts[-1].append(rank)
        left -= size
    return parts
