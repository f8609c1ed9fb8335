"""One hard cap over the calls of many debates."""

import asyncio

from hemicycle.core.call import Call, Failure, Reply
from hemicycle.core.model_spec import ModelSpec
from hemicycle.floor.budget import Ledger
from hemicycle.floor.caller import worst_case
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.gateway import BeforeSending, Gateway, OnText
from hemicycle.rules.money import usage_of


class Purse(Gateway):
    """A call that cannot be afforded waits for ever, and is not refused.

    A debate that was refused a call would hurry to a verdict, and the measurement would be of the budget. This way it
    is interrupted whole, and goes on under a larger one.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__(catalogue)
        self.ledger = Ledger(None, 0.0)
        self.calls = 0
        self.unpriced = False
        self.needed = 0.0
        """What the first call that could not be afforded had to reserve."""
        self.exhausted = asyncio.Event()
        """Set once a call could not be afforded and every other has come back."""
        self._in_flight = 0

    async def send(
        self, spec: ModelSpec, call: Call, before_sending: BeforeSending, on_text: OnText = None
    ) -> Reply | Failure:
        while call.spare and worst_case(call, spec) > self.ledger.left(closing=True):
            call = call.with_spare(call.spare // 2)
        amount = charge = worst_case(call, spec)
        reserved = False

        async def admit() -> None:
            nonlocal reserved
            await self._reserve(amount)
            reserved = True
            await before_sending()
            self.calls += 1
            self.unpriced |= spec.price is None

        try:
            result = await super().send(spec, call, admit, on_text)
            if not result.tokens.estimated:
                charge = usage_of(result.tokens, spec.price).cost_usd or 0.0
            return result
        finally:
            if reserved:
                self._in_flight -= 1
                self.ledger.settle(amount, charge)
                self._tell_if_exhausted()

    async def _reserve(self, amount: float) -> None:
        if await self.ledger.reserve(amount, closing=True):
            if not self.needed:
                self._in_flight += 1
                return
            self.ledger.settle(amount, 0.0)
        self.needed = self.needed or amount
        self._tell_if_exhausted()
        await asyncio.Event().wait()

    def _tell_if_exhausted(self) -> None:
        if self.needed and not self._in_flight:
            self.exhausted.set()
