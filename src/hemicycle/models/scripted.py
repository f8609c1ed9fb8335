"""A model that says what it is told to, for testing programs that use Hemicycle."""

import json
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from hemicycle.core.call import (
    Call,
    Either,
    Excerpt,
    Failure,
    Flag,
    Group,
    ListOf,
    Maybe,
    Number,
    OneOf,
    Percent,
    Prose,
    Quirks,
    Reply,
    Score,
    Shape,
    Tokens,
    ToolCall,
    unique_ids,
)
from hemicycle.core.errors import InputError
from hemicycle.core.models import ModelSpec, Price
from hemicycle.core.text import one_line, storable
from hemicycle.models.own import OwnModel
from hemicycle.rules.money import prompt_tokens, tokens_in

Line = Mapping[str, Any] | str | Exception
PROVIDER = "scripted"


class ScriptedModel(OwnModel):
    """Takes a seat, or judges, with no network and no cost.

    `replies` are used in order, and the last is repeated; or a function gives the reply to each prompt. A reply is a
    mapping of fields (those left out are filled in), a string sent exactly as it is, or an exception that makes the
    call fail. `prompts` keeps what the model was sent.

        ScriptedModel("a", [{"answer": "Lyon"}, {"answer": "Paris", "confidence": 90}])

    A reply such as `{"tool_calls": [{"name": "calculator", "arguments": {"expression": "6*7"}}]}` calls tools. Their
    results end the next prompt.
    """

    def __init__(
        self, name: str, replies: Sequence[Line] | Callable[[str], Line] = ({},), *, maker: str | None = None
    ) -> None:
        if not callable(replies) and (isinstance(replies, str | Mapping) or not replies):
            raise InputError(f'The scripted model {name} needs a list of replies, such as [{{"answer": "yes"}}].')
        self.name = name
        self.prompts: list[str] = []
        self._identity = str(uuid.uuid4())
        self._maker = maker or name
        self._replies = replies

    @property
    def _spec(self) -> ModelSpec:
        return ModelSpec(
            id=self.name,
            provider=PROVIDER,
            name=self._identity,
            display_name=self.name,
            maker=self._maker,
            residency="local",
            price=Price(input=0, output=0),
        )

    async def _send(self, call: Call, quirks: Quirks, before_sending: Callable[[], Awaitable[None]]) -> Reply | Failure:
        await before_sending()
        return self._respond(call)

    def _respond(self, call: Call) -> Reply | Failure:
        self.prompts.append("\n\n".join(message.text for message in call.messages))
        if callable(self._replies):
            line = self._replies(self.prompts[-1])
        else:
            line = self._replies[min(len(self.prompts), len(self._replies)) - 1]
        if isinstance(line, Exception):
            return Failure(cause="rejected", message=f"{self.name} failed as scripted: {one_line(str(line))}")
        if not isinstance(line, str) and line.get("tool_calls"):
            return self._call_tools(line["tool_calls"], call)
        if not isinstance(line, str):
            filled = call.shape and json.dumps(_filler(call.shape) | dict(line), ensure_ascii=False)
            line = filled or str(line.get("text", _filler(Prose(), "text")))
        text = storable(line)
        return Reply(text=text, tokens=Tokens(input=prompt_tokens(call.messages), output=tokens_in(text)))

    def _call_tools(self, wanted: Any, call: Call) -> Reply | Failure:
        try:
            written = storable(json.dumps(wanted, ensure_ascii=False))
            named = [ToolCall.model_validate(one) for one in json.loads(written)]
        except (TypeError, ValueError):
            example = '[{"name": "calculator", "arguments": {"expression": "6*7"}}]'
            return Failure(cause="rejected", message=f"{self.name}: `tool_calls` must be a list such as {example}.")
        ids = unique_ids([one.id for one in named], call.messages)
        return Reply(
            text="",
            tool_calls=[one.model_copy(update={"id": name}) for one, name in zip(named, ids, strict=True)],
            tokens=Tokens(input=prompt_tokens(call.messages), output=tokens_in(written)),
        )


def _filler(shape: Shape, name: str = "") -> Any:
    match shape:
        case Group(fields):
            return {field: _filler(inner, field) for field, inner in fields.items()}
        case ListOf():
            return []
        case Maybe(inner):
            return _filler(inner, name) if isinstance(inner, OneOf) else None
        case OneOf(values):
            return values[0]
        case Either(shapes):
            return _filler(shapes[0], name)
        case Number(among=among):
            return among[0] if among else 0
        case Percent():
            return 50
        case Flag():
            return False
        case Score():
            return 8
        case Excerpt(options):
            return options[0] if options else ""
    return f"Scripted {name.replace('_', ' ')}, not from a model."
