"""Has a model take one real turn of a debate, outside any debate, so that a pass means that a debate will work."""

import asyncio
import time
from dataclasses import replace

from hemicycle.core.call import Call, Failure, Message, Reply
from hemicycle.core.card import Card
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.phrases import say
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.request import Request
from hemicycle.core.settings import Settings
from hemicycle.core.tools import CALCULATOR, ToolCall, ToolSpec
from hemicycle.floor.form import Speech
from hemicycle.floor.speaking import MAX_ADJUSTMENTS, correction, finished
from hemicycle.models.gateway import Gateway
from hemicycle.protocols.debate.seat_speech import seat_speech
from hemicycle.protocols.debate.transcript import Said, Transcript
from hemicycle.rules.money import dollars, input_tokens, usage_of
from hemicycle.rules.reading import UnreadableError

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
            raise _FailedError("a turn does not fit its window. Set its real `context_window` in the settings.")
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
        except UnreadableError as error:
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
