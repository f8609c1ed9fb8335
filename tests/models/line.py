"""One model behind a Gateway, with every result passed through JSON as the journal does."""

import json
from dataclasses import replace

import pytest

from hemicycle.core.call import Call, Group, Message, Quirks, Reply, ToolSpec, Words
from hemicycle.models.gateway import Gateway
from hemicycle.models.home import open_home
from hemicycle.models.scripted import ScriptedModel

CALCULATOR = ToolSpec(
    name="calculator",
    description="Work out a sum.",
    parameters={"type": "object", "properties": {"expression": {"type": "string"}}, "required": ["expression"]},
)
OPENING = Call(
    (Message("system", "Be exact."), Message("user", "This is round 2. What is six times seven?")),
    Group({"answer": Words()}),
    500,
    tools=(CALCULATOR,),
)
SUM = ("calculator", {"expression": "6*7"})

every_format = pytest.mark.parametrize("wire", ["openai", "responses", "anthropic", "gemini"])
both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
every_output = pytest.mark.parametrize("output", ["native", "tool", "prompted"])


class Line:
    def __init__(self, bench):
        self._bench = bench
        self.gateway = None
        self.shown = []

    def open(self, *acts, wire="openai", streamed=False, **entry):
        entry = {"wire": "openai" if wire == "responses" else wire, "name": "a"} | entry
        self._bench.configure(a=entry)
        self._bench.server.script(entry["name"], *acts)
        catalogue = open_home().catalogue
        self.spec, self.gateway = catalogue.spec("a"), Gateway(catalogue)
        self._on_text = self.shown.append if streamed else None
        self.gateway.learn(self.spec, Quirks(responses_api=wire == "responses"))

    def script(self, *replies):
        model = ScriptedModel("s", replies)
        catalogue = open_home().catalogue.with_own([model])
        self.spec, self.gateway, self._on_text = catalogue.spec("s"), Gateway(catalogue), None
        return model

    async def send(self, call=OPENING):
        async def go_ahead():
            return None

        result = await self.gateway.send(self.spec, call, go_ahead, self._on_text)
        if result.kind == "failure" and result.quirks:
            self.gateway.learn(self.spec, result.quirks)
        return type(result).model_validate_json(result.model_dump_json())


def answered(call, reply, result="42", **changes):
    assert isinstance(reply, Reply), reply.message
    made = Message("assistant", reply.text, tuple(reply.tool_calls), reply.whole)
    results = [Message("tool", result, (one,)) for one in reply.tool_calls]
    return replace(call, messages=(*call.messages, made, *results), **changes)


def answer(reply):
    assert isinstance(reply, Reply), reply.message
    assert reply.tool_calls == []
    return json.loads(reply.text)["answer"]
