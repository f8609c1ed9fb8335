"""Asks a batch's rows, within its money, until they are done or something stops it."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from hemicycle.batches.preparing import Batch, check_count, refused
from hemicycle.batches.result import BatchProgress, BatchResult, result_of
from hemicycle.core.batches import RowAnswer, RowOrder
from hemicycle.core.concurrency import at_once
from hemicycle.core.errors import InputError, LimitError, Option, SettingsError
from hemicycle.core.text import dollars
from hemicycle.engine.output_types import instance_of
from hemicycle.engine.planner import over_limit

MOST_AT_ONCE = 200
_OUTAGES_IN_A_ROW = 10


class Purse:
    """Each row in flight holds the most that it may cost, so that the cap is never passed."""

    def __init__(self, left: float) -> None:
        self.left = left
        self._held: list[float] = []
        self._freed = asyncio.Event()

    async def take(self, wanted: float, least: float) -> float | None:
        """`wanted`; or, when no row will give any back, what is left, if that is at `least` so much."""
        while self._held and wanted > self.left - sum(self._held):
            self._freed.clear()
            await self._freed.wait()
        if self.left < least:
            return None
        self._held.append(amount := min(wanted, self.left))
        return amount

    def settle(self, held: float, cost: float) -> None:
        self._held.remove(held)
        self.left -= cost
        self._freed.set()


class Run:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._stopped = ""
        """Why no further row is begun."""
        self._outages = 0

    def stop(self, why: str) -> None:
        """The rows in flight are finished first."""
        self._stopped = self._stopped or why

    def check_money(self) -> None:
        opened, price = self._batch.opened, self._batch.estimate
        if price.over_limit:
            raise over_limit(price.cost_usd or 0, opened.spending_limit, price.suggested_budget_usd)
        if self._batch.budget is not None and self._batch.budget < self._batch.least:
            given, least = dollars(self._batch.budget), dollars(self._batch.least)
            raise InputError(
                f"A budget of ${given} is too small: one row needs at least ${least}. Raise ", Option("budget"), "."
            )

    async def to_its_end(
        self, concurrency: int | None = None, on_progress: Callable[[BatchProgress], None] | None = None
    ) -> BatchResult:
        check_count("concurrency", concurrency, MOST_AT_ONCE)
        self.check_money()
        opened, price = self._batch.opened, self._batch.estimate
        purse = Purse(
            opened.spending_limit if self._batch.budget is None else self._batch.budget - self._batch.charged()
        )
        waiting = self._batch.waiting()
        done, total, cost = len(self._batch.rows) - len(waiting), len(self._batch.rows), price.spent_usd

        def tell() -> None:
            if on_progress:
                on_progress(BatchProgress(done=done, total=total, cost_usd=cost))

        async def work(keys: Iterator[str]) -> None:
            nonlocal done, cost
            for key in keys:
                before = self._batch.answers[key].cost_usd or 0 if key in self._batch.answers else 0
                if self._stopped or not (answer := await self._ask(key, purse)):
                    return
                self._batch.answers[key], done = answer, done + 1
                cost = None if cost is None or answer.cost_usd is None else cost + answer.cost_usd - before
                self._note_outage(answer)
                tell()

        tell()
        turns, workers = iter(waiting), min(concurrency or opened.concurrency, opened.most_at_once or MOST_AT_ONCE)
        async with self._batch.holder.running(len(waiting), workers) as together:
            await at_once(work(turns) for _ in range(together))
        return self._result()

    async def _ask(self, key: str, purse: Purse) -> RowAnswer | None:
        """None if the batch stops before this row."""
        before = self._batch.answers.get(key) or RowAnswer(status="stopped")
        capped, least = self._batch.budget is not None, 0.0
        while not self._stopped:
            wanted = max(self._batch.rate.ample, least) if capped else self._batch.rate.usual
            if (room := await purse.take(wanted, least if capped else wanted)) is None:
                self._stopped = self._stopped or self._out_of_money(least)
                break
            cost = 0.0
            try:
                if self._stopped:
                    break
                order = RowOrder(
                    template=self._batch.template.shown, room=room if capped else None, after_run=before.run
                )
                if (answer := await self._held(key, order)).status != "no_room":
                    cost = (
                        answer.charged_usd - before.charged_usd if capped else answer.counted_usd - before.counted_usd
                    )
                    return answer
                least = answer.needs
            except LimitError as error:
                self._stopped = str(error)
            finally:
                purse.settle(room, cost)
        return None

    async def _held(self, key: str, order: RowOrder) -> RowAnswer:
        try:
            question, options = await self._batch.request(key)
            holding = partial(self._batch.holder.hold, self._batch.opened.id, key, question, options)
            for _ in range(2):
                while (answer := await holding(order)).status == "under_way":
                    continue
                if answer.status != "stopped":
                    break
                # It was joined as the process of an earlier run was letting go of it.
                order = order.model_copy(update={"after_run": answer.run})
        except SettingsError:
            raise
        except InputError as error:
            return self._batch.answers.get(key, refused("")).model_copy(
                update={"status": "failed", "error": str(error)}
            )
        return answer

    def _out_of_money(self, needs: float) -> str:
        if self._batch.budget is None:
            limit = dollars(self._batch.opened.spending_limit)
            return f"The spending limit of ${limit} is reached. Run the batch again to go on, or give it a budget."
        held = f": the next row may cost up to ${dollars(needs)}" * bool(needs)
        return (
            f"Too little is left of the budget of ${dollars(self._batch.budget)}{held}. Run the batch again with a "
            "larger budget."
        )

    def _note_outage(self, answer: RowAnswer) -> None:
        if answer.debate_id:
            self._outages = self._outages + 1 if answer.outage else 0
        if self._outages >= _OUTAGES_IN_A_ROW and not self._stopped:
            self._stopped = (
                f"A model failed on {self._outages} rows in a row. {answer.outage} Then run the batch again."
            )

    def _result(self) -> BatchResult:
        batch = self._batch
        is_whole = all(key in batch.answers and batch.answers[key].status == "answered" for key in batch.rows)
        stopped = "" if is_whole else self._stopped
        answers = {
            key: answer.model_copy(update={"doubts": ["no_answer"], "error": f"Not finished. {stopped}"})
            if answer.status == "under_way"
            else answer
            for key, answer in self._batch.answers.items()
        }
        if (kind := self._batch.options.get("output_type")) is not None:
            adapter = TypeAdapter(kind)
            answers = {key: _typed(answer, adapter) for key, answer in answers.items()}
        return result_of(
            self._batch.table,
            self._batch.keys,
            answers,
            self._batch.opened,
            self._batch.schema,
            spent_before=self._batch.estimate.spent_usd,
            stopped=stopped,
            warnings=self._batch.estimate.warnings,
        )


def _typed(answer: RowAnswer, adapter: TypeAdapter[Any]) -> RowAnswer:
    """With the type's defaults, validators and dates."""
    if answer.status != "answered":
        return answer
    try:
        return answer.model_copy(
            update={"value": adapter.dump_python(instance_of(adapter, answer.value), by_alias=True)}
        )
    except ValueError as error:
        return answer.model_copy(
            update={"status": "failed", "value": None, "doubts": ["no_answer"], "error": str(error)}
        )
