"""Owners, spending, counts and failures. An admin sees everyone's, and any other caller their own."""

from hemicycle.core.access import BudgetRequest, Caller, Owner
from hemicycle.core.oversight import CostLine, Counts, Faults, Spending, month_named
from hemicycle.core.request import check_length
from hemicycle.store import ledger, owners
from hemicycle.store.database import Database
from hemicycle.store.records import this_month


class Oversight:
    def __init__(self, database: Database, caller: Caller) -> None:
        self._database, self._caller, self._owner = database, caller, caller.sees_only

    async def owners(self) -> list[Owner]:
        self._caller.require("admin")
        return await self._database.read(lambda connection: owners.listed(connection, this_month()))

    async def set_budget(self, wanted: BudgetRequest) -> Owner:
        """It holds from the next call, also for debates that are running."""
        self._caller.require("admin")
        await self._database.write(
            lambda connection: owners.set_cap(connection, wanted.name, wanted.monthly_budget_usd)
        )
        return next(owner for owner in await self.owners() if owner.name == wanted.name)

    async def spending(self, month: str | None) -> Spending:
        named = month_named(month)
        return await self._database.read(lambda connection: ledger.spending(connection, named, self._owner))

    async def cost_lines(self, month: str | None) -> list[CostLine]:
        named = month_named(month)
        return await self._database.read(lambda connection: ledger.cost_lines(connection, named, self._owner))

    async def counts(self) -> Counts:
        return await self._database.read(lambda connection: ledger.counts(connection, self._owner))

    async def failures(self, words: str, cursor: int | None, limit: int) -> Faults:
        check_length("The search", words, 500)
        return await self._database.read(
            lambda connection: ledger.faults(connection, self._owner, words, cursor, limit)
        )
