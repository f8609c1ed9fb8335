"""What `doctor` checks, up to one real turn of a debate."""

import asyncio
import os
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace

from hemicycle.core.call import CALCULATOR, DATETIME, Call, Failure, Message, Reply, ToolCall, ToolSpec
from hemicycle.core.data import Data
from hemicycle.core.errors import HemicycleError
from hemicycle.core.locale import say
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.request import Request
from hemicycle.core.settings import Settings, home_folder
from hemicycle.core.text import dollars
from hemicycle.core.verdict import Card
from hemicycle.engine.planner import make_plan
from hemicycle.engine.sources import Privacy, StartingSources
from hemicycle.floor.speaking import MAX_ADJUSTMENTS, correction, finished
from hemicycle.floor.speech import Speech
from hemicycle.models.embedded.weights import in_words
from hemicycle.models.gateway import Gateway
from hemicycle.models.home import Home, download_notice, missing_downloads, open_home, services_of
from hemicycle.models.providers import providers
from hemicycle.models.served import inspected
from hemicycle.protocols.shared.seats import seat_speech
from hemicycle.protocols.shared.transcript import Said, Transcript
from hemicycle.rules.money import input_tokens, usage_of
from hemicycle.rules.replies import UnreadableReplyError
from hemicycle.store.debates import Selection, Store
from hemicycle.tools.toolbox import Toolbox

_QUESTION = "What is 1234 times 5678? If you have a calculator, check with it."
_SUM = ToolCall(id="call00001", name=CALCULATOR, arguments={"expression": "1234*5678"})
_PRODUCT = str(1234 * 5678)
_OPENINGS = (_PRODUCT, "7006552")
_LONGEST_PAUSE = 10


class _FailedError(Exception):
    pass


class Rehearsal:
    def __init__(self, gateway: Gateway, model: ModelSpec, settings: Settings, tools: tuple[ToolSpec, ...]) -> None:
        self._gateway = gateway
        self._model = model
        self._calls = settings.calls
        self._speech = _second_turn(model, settings)
        self._tools = tools if self._speech.tools else ()
        self._changes: list[str] = []
        self._cost: float | None = 0.0

    async def run(self) -> tuple[bool, str]:
        """Whether it passed, and what happened."""
        await self._gateway.prepare(self._model)
        began = time.monotonic()
        try:
            await self._take_the_turn()
            ok, said = True, f"took a real turn in {time.monotonic() - began:.1f} s"
        except _FailedError as error:
            ok, said = False, str(error).removeprefix(f"{self._model.id}: ")
        if ok and self._cost:
            said += f", for ${dollars(self._cost)}"
        if self._changes:
            said = f"{said.rstrip('.')}. Its request had to be sent again {'; '.join(dict.fromkeys(self._changes))}."
        return ok, said

    async def _take_the_turn(self) -> None:
        speech = self._speech
        if (call := next(speech.fitting_calls(), None)) is None:
            raise _FailedError(
                "a turn does not fit in its context window. Set its real `context_window` in the settings."
            )
        call = replace(call, temperature=speech.temperature, seed=0, tools=self._tools, cache="write", streamed=True)
        call = self._with_output(call, speech.full_output)
        reply = await self._send(call)
        if call.tools:
            # If it calls no tool, one is called for it, so that the provider is still shown an exchange.
            made = reply if reply.tool_calls else Reply(text="", tool_calls=[_SUM])
            results = [Message("tool", _PRODUCT, (one,)) for one in made.tool_calls]
            messages = (*call.messages, Message("assistant", made.text, tuple(made.tool_calls), made.whole), *results)
            call = replace(call, messages=messages, tools_closed=True)
            reply = await self._send(call)
        if problem := self._problem(reply):
            if reply.cut:
                self._changes.append("with a higher output limit")
                call = self._with_output(call, speech.raised_output("writing" if reply.text.strip() else "thinking"))
            else:
                self._changes.append("after a reply that could not be read")
            *earlier, last = call.messages
            reply = await self._send(replace(call, messages=(*earlier, last.followed_by(correction(problem)))))
            if problem := self._problem(reply):
                raise _FailedError(f"its reply could not be used ({problem}). Choose another model.")

    def _with_output(self, call: Call, tokens: int) -> Call:
        return call.with_spare(
            max(0, min(tokens, self._model.context_window - input_tokens(call)) - self._speech.max_output)
        )

    def _problem(self, reply: Reply) -> str | None:
        try:
            self._speech.form.read(finished(reply))
        except UnreadableReplyError as error:
            return str(error)
        return None

    async def _send(self, call: Call) -> Reply:
        async def nothing() -> None:
            """It belongs to no debate, so it has no journal to write to."""

        tried_again = False
        while True:
            result = await self._gateway.send(self._model, call, nothing)
            cost = usage_of(result.tokens, self._model.price).cost_usd
            self._cost = None if cost is None or self._cost is None else self._cost + cost
            if not isinstance(result, Failure):
                return result
            if result.quirks and len(self._changes) < MAX_ADJUSTMENTS:
                self._gateway.learn(self._model, result.quirks)
                self._changes += [say(name, "en") for name in result.quirks.model_dump(exclude_defaults=True)]
            elif not tried_again and (result.cause == "malformed" or (result.passing and result.status)):
                tried_again = True
                await asyncio.sleep(min(result.retry_after or self._calls.backoff, _LONGEST_PAUSE))
            else:
                raise _FailedError(result.message)


def _second_turn(model: ModelSpec, settings: Settings) -> Speech[Card]:
    """Its prompt holds an earlier turn of its own, and another seat's that is wrong."""
    seats = [Seat(model=model, label="A"), Seat(model=model.model_copy(update={"id": ""}), label="B")]
    plan = Plan(
        request=Request(question=_QUESTION),
        seats=seats,
        judges=[],
        mode="parallel",
        rounds=1,
        decide="vote",
        length="short",
        language="en",
        language_given=True,
        seed=0,
        private=False,
        budget=None,
        deadline=None,
        tuning=settings.debate,
        calls=settings.calls,
    )
    cards = (Card(analysis="I multiplied them.", answer=answer, thesis=f"It is {answer}.") for answer in _OPENINGS)
    return seat_speech(
        plan, seats[0], 1, Transcript([Said(seat, 0, card) for seat, card in zip(seats, cards, strict=True)])
    )


class Check(Data):
    name: str
    ok: bool
    detail: str


class Diagnosis(Data):
    ok: bool
    checks: list[Check]


async def diagnose(*, live: bool, names: Sequence[str] = ()) -> Diagnosis:
    """With `live`, calls the models in `names`; or else the default panel and the settings' own models."""
    try:
        home = open_home()
        own = [home.catalogue.spec(name) for name in home.catalogue.settings.models]
    except HemicycleError as error:
        return Diagnosis(ok=False, checks=[Check(name="settings", ok=False, detail=str(error)), await _store()])
    named = [home.catalogue.spec(name) for name in names]
    where = (
        str(home.settings_file)
        if home.settings_file.exists()
        else f"defaults; `hemicycle init` writes {home.settings_file}"
    )
    panel, seated = await _panel(home)
    checks = [
        Check(name="settings", ok=True, detail=where),
        await _store(),
        _keys(home),
        panel,
        *await _tools(home, live=live),
    ]
    # A command runs only when it is named.
    unasked = [model for model in own if not (live and model.provider == "command")]
    models = named or list({model.id: model for model in (*seated, *unasked)}.values())
    checks += [
        Check(name=model.id, ok=False, detail=lack.message)
        for model in models
        if not live and (lack := home.catalogue.lacks(model))
    ]
    if live:
        checks += await _calls(home, models)
    return Diagnosis(ok=all(check.ok for check in checks), checks=checks)


async def _store() -> Check:
    try:
        url = services_of(home_folder()).database_url
        store = Store(home_folder(), url)
        try:
            await store.database.verify()
            total = await store.count(Selection(batch=None))
        finally:
            await store.database.close()
    except HemicycleError as error:
        return Check(name="store", ok=False, detail=str(error))
    free = "" if url else f"; {in_words(shutil.disk_usage(home_folder()).free)} free"
    return Check(name="store", ok=True, detail=f"{store.database.name}; debates: {total}{free}")


def _keys(home: Home) -> Check:
    found = [
        name for provider in providers().values() for name in provider.key_variables if home.catalogue.keys.key(name)
    ]
    return Check(name="keys", ok=True, detail=", ".join(found) or "no provider's key is set")


async def _panel(home: Home) -> tuple[Check, list[ModelSpec]]:
    starting = StartingSources(privacy=Privacy(private=home.catalogue.settings.defaults.private))
    try:
        plan = (await make_plan(Request(question="Is this set up?"), home.catalogue, None, starting)).plan
        absent = missing_downloads(plan.models)
    except HemicycleError as error:
        return Check(name="panel", ok=False, detail=str(error)), []
    detail = f"{', '.join(seat.id for seat in plan.seats)}; judge {plan.judges[0].id}"
    if absent:
        detail += f". {download_notice(absent)}"
    return Check(name="panel", ok=True, detail=detail), plan.models


async def _tools(home: Home, *, live: bool) -> list[Check]:
    """With `live`, MCP servers are started. No search is made."""
    toolbox = Toolbox(home.catalogue.settings, home.folder, home.catalogue.keys.key)
    try:
        problems = (await toolbox.offer(toolbox.available())).problems if live else _commands_missing(home)
    finally:
        await toolbox.close()
    failed = [Check(name="tools", ok=False, detail=problem) for problem in problems]
    return failed or [Check(name="tools", ok=True, detail=", ".join(toolbox.available()))]


def _commands_missing(home: Home) -> list[str]:
    return [
        f"The command of the MCP server {name} is not found. Check `command` under [mcp.{name}] in the settings."
        for name, server in home.catalogue.settings.mcp.items()
        if server.command
        and not shutil.which(os.path.expanduser(server.command), path=server.env.get("PATH"))
        and not (home.folder / server.command).is_file()
    ]


async def _calls(home: Home, models: list[ModelSpec]) -> list[Check]:
    catalogue, gateway = home.catalogue, Gateway(home.catalogue)
    toolbox = Toolbox(catalogue.settings, home.folder, catalogue.keys.key)
    try:
        tools = tuple((await toolbox.offer([CALCULATOR, DATETIME])).tools)
        turns = [Rehearsal(gateway, model, catalogue.settings, tools) for model in await inspected(catalogue, models)]
        results = await asyncio.gather(*(turn.run() for turn in turns))
    finally:
        await toolbox.close()
        await gateway.close()
    return [Check(name=model.id, ok=ok, detail=detail) for model, (ok, detail) in zip(models, results, strict=True)]
