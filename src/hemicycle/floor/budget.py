"""The budget: each call's worst case is reserved before it is sent, so the cap cannot be passed."""

import asyncio
import math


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
