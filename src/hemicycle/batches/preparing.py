"""A batch before anything is paid: its rows, those that are already answered, and the price of the rest."""

import hashlib
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol, cast

from hemicycle.batches.result import BatchEstimate, total_cost
from hemicycle.batches.sources import FILE_COLUMN, Row, RowSource, Table, table_of
from hemicycle.batches.template import Template, as_text
from hemicycle.core.batches import AMPLE_BUDGET, MOST_KEYS, OpenedBatch, RowAnswer, RowOrder
from hemicycle.core.concurrency import in_background
from hemicycle.core.debate import Estimate, Notice
from hemicycle.core.errors import InputError, Option
from hemicycle.core.locale import detect
from hemicycle.core.source import AlreadyRead, Attachment, Folder
from hemicycle.core.text import dollars, one_line
from hemicycle.documents import reading
from hemicycle.documents.attachments import Attached
from hemicycle.documents.content import UnreadableError
from hemicycle.documents.folder import read_entry
from hemicycle.engine.options import File, Options, read_options, with_schema_read
from hemicycle.rules import money
from hemicycle.rules.answer_schema import Schema

NOT_FOR_A_BATCH = ("follow_up", "diff", "staged")
_SAMPLE = 12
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


@dataclass(frozen=True)
class Rate:
    """Of one row, in US dollars."""

    usual: float = 0.0
    ample: float = 0.0


class Batch:
    """`prepare` checks everything, and calls no model."""

    def __init__(self, holder: Holder, template: Template, table: Table, options: Options) -> None:
        self.holder, self.template, self.table, self.options = holder, template, table, options
        self.columns = table.columns_named(template.names) if template.names and table.rows else table.columns
        template.check(table.columns)
        self.budget = options.get("budget")
        self._shared: list[File] = []
        self._trial: int | None = None
        self.keys: list[str] = []
        self.rows: dict[str, Row] = {}
        self.answers: dict[str, RowAnswer] = {}
        self.rate = Rate()
        self.opened: OpenedBatch
        self.schema: Schema | None = None
        self.least = 0.0
        """The smallest budget under which a row could be asked."""
        self.estimate: BatchEstimate

    @classmethod
    async def prepare(
        cls,
        holder: Holder,
        rows: RowSource,
        question: str,
        limit: int | None,
        options: Options,
        answered: Mapping[str, RowAnswer] | None = None,
        trial: int | None = None,
    ) -> "Batch":
        """Rows known to be `answered` are not looked up. A `trial` keeps every row, and asks the first ones."""
        check_count("limit", limit, math.inf)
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
        batch.answers.update(answered or {})
        batch._trial = trial
        await batch._open()
        return batch

    async def _open(self) -> None:
        request, _, files = read_options(self.template.text, self.options)
        self.schema = request.schema
        if files:
            self._shared = _read_once(
                files, await self.holder.read(files, private=request.private, allow=request.allow)
            )
        # A stand-in for what each row attaches, since some protocols refuse to start with nothing to read.
        attaches = not self.template.names or any(row.file for row in self.table.rows)
        sample = [*self._shared, *[Attachment("row", "row")] * attaches]
        self.opened = await self.holder.open(
            self.template.text, self.options | {"file": sample, "budget": self.budget and AMPLE_BUDGET}
        )
        if self.template.shown and (language := detect(self.template.own_words)) and not self.opened.language_given:
            # The cells are in any language, and the answers should all be in one.
            self.options = self.options | {"language": language}
        await in_background(self._index)
        keys = [key for key, row in self.rows.items() if key not in self.answers]
        for start in range(0, len(keys), MOST_KEYS):
            self.answers |= await self.holder.stored(self.opened.id, keys[start : start + MOST_KEYS])
        self.estimate = await self._price()

    def _index(self) -> None:
        for number, row in enumerate(self.table.rows):
            cells, content, error = self._cells(row), "", row.error
            if row.file and not error:
                try:
                    content = hashlib.sha256(reading.bytes_of(str(row.file.path))).hexdigest()
                except UnreadableError as unreadable:
                    error = f"{row.cells[FILE_COLUMN]} was not read: {unreadable.cause}."
            elif not (error or any(cells.values())):
                error = f"Nothing to ask about: there is no text in {one_line(', '.join(cells), 120)}."
            shown = list(cells.values()) if self.template.names else [pair for pair in cells.items() if pair[1]]
            key = f"bad/{number}" if error else row.key
            key = key or hashlib.sha256(json.dumps([shown, content]).encode()).hexdigest()[:32]
            self.keys.append(key)
            self.rows.setdefault(key, row)
            if error:
                self.answers[key] = refused(error)

    def _cells(self, row: Row) -> dict[str, str]:
        return {str(column): as_text(row.cells.get(column)) for column in self.columns}

    def waiting(self) -> list[str]:
        """Rows that were under way come first. Those that failed come last, so that they never hold up the others."""
        order = {"under_way": 0, "stopped": 0, "failed": 2}
        open_ones = {key: order.get(one.status) if one.debate_id else None for key, one in self.answers.items()}
        ranks = {key: rank for key in self.keys[: self._trial] if (rank := open_ones.get(key, 1)) is not None}
        return sorted(ranks, key=ranks.__getitem__)

    async def request(self, key: str) -> tuple[str, Options]:
        row = self.rows[key]
        filled = self.template.filled(self._cells(row) if self.template.names or not row.file else {})
        files: list[File] = [*self._shared, *filled.attachments]
        if entry := row.file:
            try:
                files.append(
                    AlreadyRead(entry.relative, await in_background(lambda: read_entry(entry, entry.relative)))
                )
            except UnreadableError as error:
                raise error.about(entry.relative) from None
        return filled.question, self.options | {"file": files}

    async def _price(self) -> BatchEstimate:
        waiting = sorted(self.waiting(), key=self._size)
        taken = min(_SAMPLE, len(waiting))
        sample = []
        for key in (waiting[(2 * rank + 1) * len(waiting) // (2 * taken)] for rank in range(taken)):
            try:
                question, options = await self.request(key)
                sample.append(await self.holder.estimate(question, options | {"budget": None}))
            except InputError:
                # The row will fail alone, with this error.
                continue
        usual, scale = [estimate.expected for estimate in sample], len(waiting) / max(1, len(sample))
        priced = all(usage.cost_usd is not None for usage in usual)
        counted = scale * sum(map(money.counted_usage, usual))
        self.rate = Rate(
            counted / max(1, len(waiting)), max((one.suggested_budget_usd or 0 for one in sample), default=0)
        )
        spent = total_cost(self.answers.values())
        self.least = min((one.minimum_budget_usd or 0 for one in sample), default=0)
        suggested = money.rounded_up(self.charged() + _MARGIN * counted + self.rate.ample) if priced else None
        return BatchEstimate(
            batch_id=self.opened.id,
            models=self.opened.models,
            rows=len(self.keys),
            answered=sum(key in self.answers and self.answers[key].status == "answered" for key in self.keys),
            to_ask=len(waiting),
            calls=round(scale * sum(usage.calls for usage in usual)),
            cost_usd=round(counted, 10) if priced else None,
            spent_usd=spent,
            suggested_budget_usd=suggested,
            over_limit=self.budget is None and counted > self.opened.spending_limit,
            concurrency=self.opened.concurrency,
            warnings=[*self.opened.warnings, *self.table.notices, *self._notices(suggested if waiting else None)],
        )

    def _notices(self, suggested_budget: float | None) -> Iterator[Notice]:
        if self.table.rows and not self.template.names and not self.table.rows[0].file:
            sent = one_line(", ".join(map(str, self.columns)))
            yield Notice(
                code="whole_row",
                message=f"The question names no {{column}}, so all columns are sent to the models: {sent}.",
            )
        if self.budget and suggested_budget and self.budget < suggested_budget:
            message = f"The budget may run out before the last row. ${dollars(suggested_budget)} should be enough."
            yield Notice(code="budget_short", message=message)

    def charged(self) -> float:
        return sum(answer.charged_usd for answer in self.answers.values())

    def _size(self, key: str) -> int:
        row = self.rows[key]
        return os.path.getsize(row.file.path) if row.file else sum(map(len, self._cells(row).values()))


def refused(error: str) -> RowAnswer:
    return RowAnswer(status="failed", doubts=["no_answer"], error=error)


def check_count(name: str, value: Any, most: float) -> None:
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
