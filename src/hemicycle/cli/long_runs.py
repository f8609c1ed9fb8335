"""Sees a run of `eval` or of the lab through: its progress, its downloads and its interruption."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any, Self, TypeVar

from hemicycle.cli.opening import is_remote
from hemicycle.cli.streams import confirm_spending, interactive, note, print_json, printing
from hemicycle.cli.terminal import consoles
from hemicycle.cli.terminal.lab import Meter, print_paper
from hemicycle.core.data import Data
from hemicycle.core.errors import InputError, MissingModelsError
from hemicycle.lab.jobs import Outlook
from hemicycle.lab.paper import Block, Grid
from hemicycle.lab.workshop import Workshop
from hemicycle.models.home import open_home
from hemicycle.planning.outlook import over_limit
from hemicycle.reports.voice import Voice

T = TypeVar("T")
_MARGIN = 3


@dataclass(frozen=True)
class LongRun:
    budget: float | None = None
    concurrency: int | None = None
    dry_run: bool = False
    yes: bool = False

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Self:
        return cls(**{field.name: options.pop(field.name) for field in fields(cls) if field.name in options})

    def hold(self, work: Callable[[Workshop], Awaitable[T]]) -> T:
        if is_remote():
            raise InputError(
                "This command calls models from this machine, with its own keys, and a server is named. "
                "Unset HEMICYCLE_URL (or ADVICEROOM_URL) to run it."
            )
        try:
            try:
                return asyncio.run(self._attend(work))
            except MissingModelsError as error:
                from hemicycle.cli.pulling import pull_models

                pull_models(error.models, ask_first=not self.yes)
                return asyncio.run(self._attend(work))
        except KeyboardInterrupt:
            note("Interrupted. Go on with the same command: no stored reply is paid for again.")
            raise

    def goes_ahead(self, workshop: Workshop, outlook: Outlook) -> bool:
        """A dry run does not. Any other shows its price; over the spending limit, it asks first or is refused."""
        if self.dry_run:
            return False
        if outlook.expected.calls:
            note(Voice("en").expected_cost(outlook.expected))
        expected = outlook.expected.cost_usd or 0
        if self.budget is None and expected > workshop.spending_limit:
            budget = math.ceil(_MARGIN * expected)
            if not interactive():
                raise over_limit(expected, workshop.spending_limit, budget)
            confirm_spending(expected, budget)
            workshop.allow(budget)
        return True

    async def _attend(self, work: Callable[[Workshop], Awaitable[T]]) -> T:
        home = open_home()
        with Meter() as meter:
            async with Workshop(home, budget=self.budget, concurrency=self.concurrency, show=meter.show) as workshop:
                return await work(workshop)


def print_result(result: Data, blocks: Iterable[Block], as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        with printing():
            print_paper(consoles.out(), blocks)


def print_outlook(outlook: Outlook, as_json: bool) -> None:
    voice = Voice("en")
    rows = [
        [title, voice.number(usage.calls), voice.number(usage.total_tokens), voice.price(usage)]
        for title, usage in (("Expected", outlook.expected), ("At worst", outlook.worst))
    ]
    panel = f", by {', '.join(outlook.models)}" if outlook.models else ""
    print_result(
        outlook, [f"What is left to do{panel}. Nothing was sent.", Grid(["", "Calls", "Tokens", "Cost"], rows)], as_json
    )
