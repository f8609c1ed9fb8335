"""Makes one request: checks privacy, reserves its worst case against the budget, sends it in time, and records it."""

import asyncio
import math
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hemicycle.core.call import Call, Cut, Failure, Reply, Tokens
from hemicycle.core.errors import LimitError
from hemicycle.core.events import CallMade
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan, RunLimits
from hemicycle.core.text import dollars
from hemicycle.floor import spans
from hemicycle.floor.journal import Attempt, Journal, Sent, really_spent, spent
from hemicycle.floor.speech import Speech, Streamer
from hemicycle.rules import money
from hemicycle.store.records import Spend, this_month

if TYPE_CHECKING:
    from hemicycle.models.gateway import Gateway

Reservation = Callable[[Call, ModelSpec], float]

_MARGIN = 1.2
_UNCOUNTED_SHARE = 0.1

_SEATS_SHARE = 0.7
"""Seats are cut off at this share of the time, and the rest is the judge's."""
_MARGIN_SECONDS = 0.25
"""Left for counting and storing the verdict when even the judge is too slow."""

_LEAST_SPARE = 2000
_FIRST_PHASES = ("reading", "dossier", "opening", "opinions", "research")


class Ledger:
    def __init__(self, cap: float | None, spent: float) -> None:
        self.cap = cap
        self.spent = spent
        self.kept_back = 0.0
        """The verdict's share, which only closing calls may use."""
        self._in_flight: list[float] = []
        self._settled = asyncio.Event()

    def left(self, *, closing: bool) -> float:
        """What could be reserved if the calls in flight cost nothing."""
        return math.inf if self.cap is None else self.cap - self.spent - (0 if closing else self.kept_back)

    async def reserve(self, amount: float, *, closing: bool) -> bool:
        """Reserve, or say that it can never be afforded. Calls in flight mostly cost less, so they are waited for."""
        while amount and amount + sum(self._in_flight) > self.left(closing=closing):
            if amount > self.left(closing=closing):
                return False
            self._settled.clear()
            await self._settled.wait()
        self._in_flight.append(amount)
        return True

    async def settled(self) -> None:
        """Wait until no call is in flight."""
        while self._in_flight:
            self._settled.clear()
            await self._settled.wait()

    def settle(self, reserved: float, charge: float) -> None:
        self._in_flight.remove(reserved)
        self.spent += charge
        self._settled.set()


class Room:
    def __init__(self) -> None:
        self.cut_short: dict[str, Cut] = {}
        """The models that have turned out to need a higher output limit."""
        self._written: dict[str, int] = {}
        self._uncounted: set[str] = set()

    def note_cut(self, model: ModelSpec, cut: Cut | None) -> None:
        if cut and self.cut_short.get(model.id) != "thinking":
            self.cut_short[model.id] = cut

    def note_reply(self, model: ModelSpec, tokens: Tokens) -> None:
        if tokens.estimated:
            self._uncounted.add(model.id)
        elif model.thinks or model.id in self.cut_short:
            self._written[model.id] = tokens.output

    def needed(self, call: Call, model: ModelSpec) -> Call:
        """The call, with the room that its model's last reply took."""
        least = call.max_output - call.spare
        return call.with_spare(max(0, int(self._written.get(model.id, 0) * _MARGIN) - least))

    def affordable(
        self, call: Call, models: Sequence[ModelSpec], free: float, share: float, reservation: Reservation
    ) -> int:
        """The same spare tokens for all these `models`, of which the first speaks, out of a `share` of `free` dollars.

        It takes more if it has needed more. It takes little if its provider gives no counts, since each call is then
        charged its whole limit.
        """
        model, least = models[0], call.with_spare(0)
        a_token = sum(reservation(least.with_spare(1), one) - reservation(least, one) for one in models)
        most = min(max(0.0, free / a_token), sys.maxsize) if a_token else sys.maxsize
        fair = most * (_UNCOUNTED_SHARE if model.id in self._uncounted and share < 1 else share)
        return int(min(call.spare, most, max(fair, self.needed(call, model).spare)))


def seconds_left(limits: RunLimits, running_seconds: float, *, closing: bool, share: float = 1.0) -> float | None:
    """`share` is how much of the seats' time may be used, while what they will read is still being prepared.

    It is infinite where no judge follows them.
    """
    if limits.deadline is None:
        return None
    whole = limits.deadline - min(_MARGIN_SECONDS, limits.deadline / 10)
    allowed = whole if closing else min(whole, limits.deadline * _SEATS_SHARE * share)
    return limits.deadline_from + allowed - running_seconds


class ModelCaller:
    def __init__(
        self, plan: Plan, limits: RunLimits, journal: Journal, gateway: "Gateway", spending_limit: float
    ) -> None:
        self.plan = plan
        self.limits = limits
        self.journal = journal
        self.gateway = gateway
        if limits.budget is None:
            prices = {model.id: money.counted_price(model) for model in plan.models}
            self.ledger = Ledger(spending_limit, really_spent(journal, prices))
        else:
            self.ledger = Ledger(limits.budget, spent(journal, {model.id: model.price for model in plan.models}))
        self.ran_short = False
        """Whether the ledger, and not the owner's monthly budget, has refused something."""
        self.time_share = 1.0
        self.room = Room()

    def seconds_left(self, *, closing: bool) -> float | None:
        return seconds_left(self.limits, self.journal.running_seconds, closing=closing, share=self.time_share)

    def reservation(self, call: Call, model: ModelSpec) -> float:
        """A budget is never passed, so it reserves the worst case. The spending limit goes by likely cost."""
        if self.limits.budget is None:
            return money.likely_most(call, money.counted_price(model))
        return worst_case(call, model)

    async def call(self, key: str, speech: Speech[Any], call: Call, *, cut_at: int) -> Attempt | Failure:
        """A bare Failure means that nothing was sent. `cut_at` is the length at which its last try was cut, or 0."""
        model, spare = speech.seat.model, self._affordable_spare(speech, call, again=cut_at > 0)
        while True:
            if spare < call.spare and call.with_spare(spare).max_output <= cut_at:
                self.ran_short = True
                message = f"{model.id}: too little budget is left to pay for its reasoning. Lower the effort."
                return Failure(cause="budget", message=message)
            result = await self._call(key, speech, call.with_spare(spare))
            if isinstance(result, Attempt) and isinstance(result.result, Reply):
                self.room.note_reply(model, result.result.tokens)
            # Other calls may have spent more meanwhile, in this debate or under the owner's monthly budget.
            if not (spare and isinstance(result, Failure) and result.cause == "budget"):
                return result
            spare = spare // 2 if spare > _LEAST_SPARE else 0

    def _affordable_spare(self, speech: Speech[Any], call: Call, *, again: bool) -> int:
        """Those who speak at once share the money that their least calls leave, and keep some for later rounds."""
        plan, ledger = self.plan, self.ledger
        judges = plan.judges if speech.with_every_judge else []
        others = [seat.model for seat in (judges if speech.closing else plan.seats) if seat.id != speech.seat.id]
        models = [speech.seat.model, *others]
        needed = sum(self.reservation(call.with_spare(0), model) for model in models)
        free = ledger.left(closing=speech.closing) - max(needed, ledger.kept_back * speech.closing)
        share = 1 if again or speech.closing else 0.8 if speech.phase in _FIRST_PHASES else 0.5
        return self.room.affordable(call, models[:1] if again else models, free, share, self.reservation)

    async def _call(self, key: str, speech: Speech[Any], call: Call) -> Attempt | Failure:
        model = speech.seat.model
        if forbidden := self._forbidden(model):
            return forbidden
        if (left := self.seconds_left(closing=speech.closing)) is not None and left <= 0:
            return out_of_time(model)
        if (afforded := await self._reserve(speech, call)) is None:
            self.ran_short |= not call.spare
            cap = "the budget" if self.limits.budget else f"the spending limit of ${dollars(self.ledger.cap or 0)}"
            needed = dollars(self.reservation(call, model))
            return Failure(
                cause="budget", message=f"{model.id}: {cap} has less left than the ${needed} that its call may cost."
            )
        call, held = afforded, self.reservation(afforded, model)
        reserved, charge, month = worst_case(call, model), held, this_month()
        with self.gateway.traffic.place() as depart:
            try:
                with spans.chat(model, call, self.journal.debate_id) as span:
                    attempt = await self._send(key, speech, call, reserved, month, depart)
                    spans.note_attempt(span, call, attempt, self.plan)
                charge = self._charge(attempt, model) if isinstance(attempt, Attempt) else 0.0
            finally:
                self.ledger.settle(held, charge)
            if isinstance(attempt, Attempt):
                correction = Spend(month, attempt.charge - reserved, reserving=False, settling=reserved)
                await self.journal.commit({key: attempt}, {key: _call_made(speech, attempt)}, correction)
        return attempt

    async def _reserve(self, speech: Speech[Any], call: Call) -> Call | None:
        """The call that was reserved for.

        Under the spending limit, one without which there is no verdict waits for the others to settle. It then goes
        with the output that is left, if a usual reply fits in that.
        """
        model = speech.seat.model
        if await self.ledger.reserve(self.reservation(call, model), closing=speech.closing):
            return call
        if call.spare or self.limits.budget is not None or not (speech.closing or speech.phase in _FIRST_PHASES):
            return None
        await self.ledger.settled()
        for share in (1, 0.8, 0.6, 0.5, money.USUAL_SHARE):
            shorter = replace(call, max_output=int(call.max_output * share))
            if await self.ledger.reserve(self.reservation(shorter, model), closing=True):
                return shorter
        return None

    def _charge(self, attempt: Attempt, model: ModelSpec) -> float:
        return attempt.charge if self.limits.budget else money.cost(attempt.result.tokens, money.counted_price(model))

    def _forbidden(self, model: ModelSpec) -> Failure | None:
        if model.withdrawn:
            message = model.withdrawn
        elif self.plan.private and not model.confidential:
            message = (
                f"{model.id} runs in a public cloud, and this debate is private. Check `residency` in its settings."
            )
        elif self.limits.budget is not None and model.price is None:
            message = (
                f"{model.id} has no known price, so it cannot run under a budget. Give it a `price` in the settings."
            )
        else:
            return None
        return Failure(cause="not_allowed", message=message)

    async def _send(
        self,
        key: str,
        speech: Speech[Any],
        call: Call,
        reserved: float,
        month: str,
        depart: Callable[[], Awaitable[None]],
    ) -> Attempt | Failure:
        model, epoch = speech.seat.model, self.journal.epoch
        sent_key = f"{key}/sent/{epoch.run}.{epoch.attempt}"
        streamer = Streamer(self.journal, speech)
        began: float | None = None

        async def before_sending() -> None:
            nonlocal began
            await depart()
            # This write also checks the epoch, so a run that was cancelled or replaced pays for nothing more.
            most = Tokens(input=money.most_input_tokens(call), output=call.max_output)
            sent = Sent(
                model=model.id,
                most=most,
                reserved=reserved if model.price else None,
                participant_id=speech.seat.id,
                round=speech.round,
                spare=call.spare,
            )
            spend = Spend(
                month, sent.reserved, reserving=True, kept_back=0.0 if speech.closing else self.ledger.kept_back
            )
            await self.journal.reserve({sent_key: sent}, spend)
            began = time.monotonic()

        try:
            async with asyncio.timeout(self.seconds_left(closing=speech.closing)):
                result = await self.gateway.send(
                    model, call, before_sending, streamer.add if self.journal.watched else None
                )
        except LimitError as error:
            result = Failure(cause="budget", message=f"{model.id}: {error}")
        except TimeoutError:
            result = out_of_time(model, money.usual_tokens(call))
        finally:
            streamer.flush()
        if began is None and isinstance(result, Failure):
            return result
        result = _with_partial_output(result, streamer.text, call)
        usage = money.usage_of(result.tokens, model.price)
        return Attempt(
            result=result,
            usage=usage,
            charge=reserved if result.tokens.estimated else usage.cost_usd or 0.0,
            prompt_tokens=money.input_tokens(call),
            duration_ms=round((time.monotonic() - (began or 0)) * 1000),
            sent_key=sent_key,
        )


def worst_case(call: Call, model: ModelSpec) -> float:
    return money.worst_case(call, model.price) if model.price else 0.0


def out_of_time(model: ModelSpec, tokens: Tokens | None = None) -> Failure:
    return Failure(cause="deadline", message=f"{model.id}: no reply before the deadline.", tokens=tokens or Tokens())


def _with_partial_output(result: Reply | Failure, streamed: str, call: Call) -> Reply | Failure:
    if isinstance(result, Reply) or not streamed:
        return result
    written = min(call.max_output, money.tokens_in(streamed))
    tokens = Tokens(input=money.prompt_tokens(call.messages), output=written, estimated=True)
    return result.model_copy(update={"tokens": tokens})


def _call_made(speech: Speech[Any], attempt: Attempt) -> CallMade:
    return CallMade(
        participant_id=speech.seat.id,
        model=speech.seat.model.id,
        round=speech.round,
        usage=attempt.usage,
        duration_ms=attempt.duration_ms,
        error=attempt.result.message if isinstance(attempt.result, Failure) else None,
        cause=attempt.result.cause if isinstance(attempt.result, Failure) else None,
    )
