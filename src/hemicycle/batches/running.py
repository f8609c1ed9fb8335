"""Runs a batch: finds what is already answered, prices the rest, and asks it within the money."""

import asyncio
import hashlib
import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, cast

from pydantic import TypeAdapter

from hemicycle.batches.result import BatchEstimate, BatchProgress, BatchResult, result_of, total_cost
from hemicycle.batches.sources import FILE_COLUMN, Row, RowSource, Table, table_of
from hemicycle.batches.template import Filled, Template, as_text
from hemicycle.core.batches import AMPLE_BUDGET, MOST_KEYS, OpenedBatch, RowAnswer, RowOrder
from hemicycle.core.concurrency import at_once, in_background
from hemicycle.core.debate import Estimate, Notice
from hemicycle.core.errors import InputError, LimitError, Option, SettingsError
from hemicycle.core.locale import detect
from hemicycle.core.source import AlreadyRead, Attachment, Folder
from hemicycle.core.text import dollars, one_line
from hemicycle.documents import reading
from hemicycle.documents.attachments import Attached
from hemicycle.documents.content import UnreadableError
from hemicycle.documents.folder import read_entry
from hemicycle.engine.options import File, Options, read_options, with_schema_read
from hemicycle.engine.output_types import instance_of
from hemicycle.engine.planner import over_limit
from hemicycle.rules import money

NOT_FOR_A_BATCH = ("follow_up", "diff", "staged")
MOST_AT_ONCE = 200
_SAMPLE = 12
_OUTAGES_IN_A_ROW = 10
_MARGIN = 1.5
"""How far over the expected cost a suggested budget goes."""


class Holder(Protocol):
    """The engine, or a server."""

    async def read(self, files: Sequence[File], *, private: bool, allow: Sequence[str]) -> Attached: ...

    async def open(self, template: str, options: Options) -> OpenedBatch: ...

    async def estimate(self, question: str, options: Options) -> Estimate: ...

    async def stored(self, batch: str, keys: Sequence[str]) -> dict[str, RowAnswer]: ...

    def running(self, rows: int, at_once: int) -> AbstractAsyncContextManager[int]:
        """Get ready for these rows, and say how many to hold together."""

    async def hold(self, batch: str, key: str, question: str, options: Options, order: RowOrder) -> RowAnswer: ...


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


@dataclass(frozen=True)
class _Rate:
    """Of one row, in US dollars."""

    usual: float = 0.0
    ample: float = 0.0


class Batch:
    """`prepare` checks everything and calls no model. `run` then pays."""

    def __init__(self, holder: Holder, template: Template, table: Table, options: Options) -> None:
        self._holder, self._template, self._table, self._options = holder, template, table, options
        self._columns = table.columns_named(template.names) if template.names and table.rows else table.columns
        template.check(table.columns)
        self._budget = options.get("budget")
        self._shared: list[File] = []
        self._keys: list[str] = []
        self._rows: dict[str, Row] = {}
        self._answers: dict[str, RowAnswer] = {}
        self._rate = _Rate()
        self._stopped = ""
        self._outages = 0
        self._least = 0.0
        self.estimate: BatchEstimate

    @classmethod
    async def prepare(
        cls, holder: Holder, rows: RowSource, question: str, limit: int | None, options: Options
    ) -> "Batch":
        _check_count("limit", limit, math.inf)
        if name := next((name for name in NOT_FOR_A_BATCH if options.get(name)), None):
            raise InputError(Option(name), " is for one debate, not for a batch. Leave it out.")
        if "dry_run" in options:
            raise InputError("There is no option `dry_run`. Use Chamber.estimate_batch.")
        if not isinstance(question, str):
            raise InputError('A batch takes the rows and then the question, as in batch(rows, "Is {text} spam?").')
        options = with_schema_read(cast(Options, {"protocol": "poll", **options, "no_questions": True}))
        read_options(question, options)
        template = Template(question)
        batch = cls(holder, template, await in_background(lambda: table_of(rows, template.names, limit)), options)
        await batch._open()
        return batch

    async def run(
        self, concurrency: int | None = None, on_progress: Callable[[BatchProgress], None] | None = None
    ) -> BatchResult:
        _check_count("concurrency", concurrency, MOST_AT_ONCE)
        opened, price = self._opened, self.estimate
        if price.over_limit:
            raise over_limit(price.cost_usd or 0, opened.spending_limit, price.suggested_budget_usd)
        if self._budget is not None and self._budget < self._least:
            cause = f"A budget of ${dollars(self._budget)} is too small: one row must reserve ${dollars(self._least)}."
            raise InputError(f"{cause} Raise ", Option("budget"), ".")
        purse = Purse(opened.spending_limit if self._budget is None else self._budget - self._charged())
        waiting = self._waiting()
        done, total, cost = len(self._rows) - len(waiting), len(self._rows), price.spent_usd

        def tell() -> None:
            if on_progress:
                on_progress(BatchProgress(done=done, total=total, cost_usd=cost))

        async def work(keys: Iterator[str]) -> None:
            nonlocal done, cost
            for key in keys:
                before = self._answers[key].cost_usd or 0 if key in self._answers else 0
                if self._stopped or not (answer := await self._ask(key, purse)):
                    return
                self._answers[key], done = answer, done + 1
                cost = None if cost is None or answer.cost_usd is None else cost + answer.cost_usd - before
                self._note_outage(answer)
                tell()

        tell()
        turns, workers = iter(waiting), min(concurrency or opened.concurrency, opened.most_at_once or MOST_AT_ONCE)
        async with self._holder.running(len(waiting), workers) as together:
            await at_once(work(turns) for _ in range(together))
        return self._result()

    async def _open(self) -> None:
        request, _, files = read_options(self._template.text, self._options)
        self._schema = request.schema
        if files:
            self._shared = _read_once(
                files, await self._holder.read(files, private=request.private, allow=request.allow)
            )
        # A stand-in for what each row attaches, since some protocols refuse to start with nothing to read.
        attaches = not self._template.names or any(row.file for row in self._table.rows)
        sample = [*self._shared, *[Attachment("row", "row")] * attaches]
        self._opened = await self._holder.open(
            self._template.text, self._options | {"file": sample, "budget": self._budget and AMPLE_BUDGET}
        )
        if self._template.shown and (language := detect(self._template.own_words)) and not self._opened.language_given:
            # The cells are in any language, and the answers should all be in one.
            self._options = self._options | {"language": language}
        await in_background(self._index)
        keys = [key for key, row in self._rows.items() if key not in self._answers]
        for start in range(0, len(keys), MOST_KEYS):
            self._answers |= await self._holder.stored(self._opened.id, keys[start : start + MOST_KEYS])
        self.estimate = await self._price()

    def _index(self) -> None:
        for number, row in enumerate(self._table.rows):
            cells, content, error = self._cells(row), "", row.error
            if row.file and not error:
                try:
                    content = hashlib.sha256(reading.bytes_of(str(row.file.path))).hexdigest()
                except UnreadableError as unreadable:
                    error = f"{row.cells[FILE_COLUMN]} was not read: {unreadable.cause}."
            elif not (error or any(cells.values())):
                error = f"Nothing to ask about: there is no text in {one_line(', '.join(cells), 120)}."
            shown = list(cells.values()) if self._template.names else [pair for pair in cells.items() if pair[1]]
            key = f"bad/{number}" if error else hashlib.sha256(json.dumps([shown, content]).encode()).hexdigest()[:32]
            self._keys.append(key)
            self._rows.setdefault(key, row)
            if error:
                self._answers[key] = _refused(error)

    def _cells(self, row: Row) -> dict[str, str]:
        return {str(column): as_text(row.cells.get(column)) for column in self._columns}

    def _waiting(self) -> list[str]:
        """Rows that were under way come first. Those that failed come last, so that they never hold up the others."""
        order = {"under_way": 0, "stopped": 0, "failed": 2}
        open_ones = {key: order.get(one.status) if one.debate_id else None for key, one in self._answers.items()}
        ranks = {key: rank for key in self._rows if (rank := open_ones.get(key, 1)) is not None}
        return sorted(ranks, key=ranks.__getitem__)

    async def _request(self, key: str) -> tuple[str, Options]:
        row = self._rows[key]
        filled: Filled = self._template.filled(self._cells(row) if self._template.names or not row.file else {})
        files: list[File] = [*self._shared, *filled.attachments]
        if entry := row.file:
            try:
                files.append(
                    AlreadyRead(entry.relative, await in_background(lambda: read_entry(entry, entry.relative)))
                )
            except UnreadableError as error:
                raise error.about(entry.relative) from None
        return filled.question, self._options | {"file": files}

    async def _price(self) -> BatchEstimate:
        waiting = sorted(self._waiting(), key=self._size)
        taken = min(_SAMPLE, len(waiting))
        sample = []
        for key in (waiting[(2 * rank + 1) * len(waiting) // (2 * taken)] for rank in range(taken)):
            try:
                question, options = await self._request(key)
                sample.append(await self._holder.estimate(question, options | {"budget": None}))
            except InputError:
                # The row will fail alone, with this error.
                continue
        usual, scale = [estimate.expected for estimate in sample], len(waiting) / max(1, len(sample))
        priced = all(usage.cost_usd is not None for usage in usual)
        counted = scale * sum(map(money.counted_usage, usual))
        self._rate = _Rate(
            counted / max(1, len(waiting)), max((one.suggested_budget_usd or 0 for one in sample), default=0)
        )
        spent = total_cost(self._answers.values())
        self._least = min((one.minimum_budget_usd or 0 for one in sample), default=0)
        suggested = money.rounded_up(self._charged() + _MARGIN * counted + self._rate.ample) if priced else None
        return BatchEstimate(
            batch_id=self._opened.id,
            models=self._opened.models,
            rows=len(self._keys),
            answered=sum(key in self._answers and self._answers[key].status == "answered" for key in self._keys),
            to_ask=len(waiting),
            calls=round(scale * sum(usage.calls for usage in usual)),
            cost_usd=round(counted, 10) if priced else None,
            spent_usd=spent,
            suggested_budget_usd=suggested,
            over_limit=self._budget is None and counted > self._opened.spending_limit,
            concurrency=self._opened.concurrency,
            warnings=[*self._opened.warnings, *self._table.notices, *self._notices(suggested if waiting else None)],
        )

    def _notices(self, suggested_budget: float | None) -> Iterator[Notice]:
        if self._table.rows and not self._template.names and not self._table.rows[0].file:
            sent = one_line(", ".join(map(str, self._columns)))
            yield Notice(code="whole_row", message=f"The question names no {{column}}, so all are sent: {sent}.")
        if self._budget and suggested_budget and self._budget < suggested_budget:
            message = f"The budget may stop it before the last row. ${dollars(suggested_budget)} should be enough."
            yield Notice(code="budget_short", message=message)

    def _charged(self) -> float:
        return sum(answer.charged_usd for answer in self._answers.values())

    def _size(self, key: str) -> int:
        row = self._rows[key]
        return os.path.getsize(row.file.path) if row.file else sum(map(len, self._cells(row).values()))

    async def _ask(self, key: str, purse: Purse) -> RowAnswer | None:
        """None if the batch stops before this row."""
        before = self._answers.get(key) or RowAnswer(status="stopped")
        capped, least = self._budget is not None, 0.0
        while not self._stopped:
            wanted = max(self._rate.ample, least) if capped else self._rate.usual
            if (room := await purse.take(wanted, least if capped else wanted)) is None:
                self._stopped = self._stopped or self._out_of_money(least)
                break
            cost = 0.0
            try:
                if self._stopped:
                    break
                order = RowOrder(template=self._template.shown, room=room if capped else None, after_run=before.run)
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
            question, options = await self._request(key)
            holding = partial(self._holder.hold, self._opened.id, key, question, options)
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
            return self._answers.get(key, _refused("")).model_copy(update={"status": "failed", "error": str(error)})
        return answer

    def _out_of_money(self, needs: float) -> str:
        if self._budget is None:
            limit = dollars(self._opened.spending_limit)
            return f"The spending limit of ${limit} is reached. Run the batch again to go on, or give it a budget."
        held = f": the next row must hold ${dollars(needs)} for its worst case" * bool(needs)
        return f"Too little is left of the budget of ${dollars(self._budget)}{held}. Run the batch again with more."

    def _note_outage(self, answer: RowAnswer) -> None:
        if answer.debate_id:
            self._outages = self._outages + 1 if answer.outage else 0
        if self._outages >= _OUTAGES_IN_A_ROW and not self._stopped:
            self._stopped = (
                f"A model failed on {self._outages} rows in a row. {answer.outage} Then run the batch again."
            )

    def _result(self) -> BatchResult:
        stopped = (
            self._stopped
            if any(key not in self._answers or self._answers[key].status != "answered" for key in self._rows)
            else ""
        )
        answers = {
            key: answer.model_copy(update={"doubts": ["no_answer"], "error": f"Not finished. {stopped}"})
            if answer.status == "under_way"
            else answer
            for key, answer in self._answers.items()
        }
        if (kind := self._options.get("output_type")) is not None:
            adapter = TypeAdapter(kind)
            answers = {key: _typed(answer, adapter) for key, answer in answers.items()}
        return result_of(
            self._table,
            self._keys,
            answers,
            self._opened,
            self._schema,
            spent_before=self.estimate.spent_usd,
            stopped=stopped,
            warnings=self.estimate.warnings,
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


def _refused(error: str) -> RowAnswer:
    return RowAnswer(status="failed", doubts=["no_answer"], error=error)


def _check_count(name: str, value: Any, most: float) -> None:
    if value is not None and not (type(value) is int and 1 <= value <= most):
        span = "of 1 or more" if most == math.inf else f"from 1 to {most}"
        raise InputError(Option(name), f" is {one_line(repr(value), 40)}. Give a whole number {span}.")


def _read_once(files: Sequence[File], attached: Attached) -> list[File]:
    """What every row is given, in a form that needs no reading."""
    held: list[File] = []
    for file, part in zip(files, attached.parts, strict=True):
        name = os.fsdecode(file) if isinstance(file, str | os.PathLike) else file.name
        read = [AlreadyRead(one.address.removeprefix(os.path.join(name, "")), one) for one in part.documents]
        held += [Folder(name, read, part.skipped)] if part.is_folder and read else read
    return held
