"""What a batch gives back: the rows with their added columns, and a summary."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from hemicycle.core.batches import Doubt, OpenedBatch, RowAnswer
from hemicycle.core.data import Data
from hemicycle.core.debate import Notice
from hemicycle.core.text import free_name
from hemicycle.rules import agreement
from hemicycle.rules.answer_schema import ROOT, Schema, fields_in, options_of, values_in
from hemicycle.rules.values import key_of, text_of

if TYPE_CHECKING:
    from hemicycle.batches.sources import Table

_ADDED = ("agreement", "probability", "needs_review", "cost_usd", "debate_id", "error")
_ANY_TEXT = {"type": "string"}


class BatchEstimate(Data):
    """What is left to pay for. It is worked out from a sample of the rows, of all sizes."""

    batch_id: str
    models: list[str]
    rows: int
    answered: int
    """By earlier runs."""
    to_ask: int
    """Rows that are the same are asked once."""
    calls: int
    cost_usd: float | None
    """None when a price is unknown."""
    spent_usd: float | None
    """By earlier runs, on these rows."""
    suggested_budget_usd: float | None
    concurrency: int
    """How many calls each of its models takes at once."""
    over_limit: bool = False
    """It has no budget and is expected to pass the spending limit, so it would be refused."""
    warnings: list[Notice] = []


class BatchProgress(Data):
    done: int
    total: int
    cost_usd: float | None


class BatchSummary(Data):
    batch_id: str
    rows: int
    answered: int
    failed: int
    not_asked: int
    needs_review: int
    doubts: dict[Doubt, int]
    """Why rows need review. One row may have several reasons."""
    answers: dict[str, int]
    """How many rows have each answer, if the answer is one plain value."""
    alpha: dict[str, float | None]
    """Krippendorff's, for each field, between the models that were asked about every row."""
    cost_usd: float | None
    """Of these rows, in all runs."""
    cost_now_usd: float | None
    """Of this run."""
    stopped: str = ""
    """Why some rows were not asked."""
    columns: dict[str, str]
    """The name under which each of the added columns stands."""
    warnings: list[Notice] = []


class BatchResult(list[dict[Any, Any]]):
    """The rows in their order, as plain dicts, with a `summary`. `pandas.DataFrame(result)` takes it as it is."""

    def __init__(self, rows: Iterable[dict[Any, Any]], summary: BatchSummary) -> None:
        super().__init__(rows)
        self.summary = summary

    def __repr__(self) -> str:
        counts = self.summary
        return f"BatchResult(rows={counts.rows}, answered={counts.answered}, needs_review={counts.needs_review})"


def total_cost(answers: Iterable[RowAnswer]) -> float | None:
    costs = [answer.cost_usd for answer in answers]
    return None if None in costs else round(sum(cost or 0.0 for cost in costs), 10)


def result_of(
    table: "Table",
    keys: Sequence[str],
    answers: Mapping[str, RowAnswer],
    opened: OpenedBatch,
    schema: Schema | None,
    *,
    spent_before: float | None,
    stopped: str,
    warnings: list[Notice],
) -> BatchResult:
    """`keys` has each row's. One that is not among the `answers` was not asked."""
    fields = dict(fields_in(schema)) if schema else {ROOT: _ANY_TEXT}
    calibrated = opened.calibrated or any(answer.probability is not None for answer in answers.values())
    added = [name for name in _ADDED if calibrated or name != "probability"]
    taken = {str(column).casefold() for column in table.columns}
    own, of_fields = _named(added, taken), _named(fields, taken)
    unasked = RowAnswer(status="stopped", doubts=["no_answer"], error=f"Not asked. {stopped}")
    found = [answers.get(key, unasked) for key in keys]
    floats = {path for path, field in fields.items() if _types(field) == {"number"}}
    rows, seen = [], set[str]()
    for row, key, answer in zip(table.rows, keys, found, strict=True):
        values = {
            of_fields[path]: _cell(value, path in floats)
            for path, value in values_in(answer.value, schema or _ANY_TEXT)
        }
        about = _about(answer, paid=key not in seen)
        cells = {column: row.cells.get(column) for column in table.columns}
        rows.append(cells | values | {own[name]: about[name] for name in added})
        seen.add(key)
    statuses, cost = Counter(answer.status for answer in found), total_cost(answers.values())
    labels = (answer.value for answer in found if list(fields) == [ROOT])
    summary = BatchSummary(
        batch_id=opened.id,
        rows=len(found),
        answered=statuses["answered"],
        failed=statuses["failed"],
        not_asked=len(found) - statuses["answered"] - statuses["failed"],
        needs_review=sum(bool(answer.doubts) for answer in found),
        doubts=Counter(doubt for answer in found for doubt in answer.doubts),
        answers=dict(Counter(text_of(one) for one in labels if isinstance(one, str | int | float)).most_common()),
        alpha={
            path: _alpha([one.votes[path] for one in answers.values() if one.votes.get(path)], field)
            for path, field in fields.items()
        },
        cost_usd=cost,
        cost_now_usd=None if cost is None or spent_before is None else round(cost - spent_before, 10),
        stopped=stopped,
        columns=of_fields | own,
        warnings=warnings,
    )
    return BatchResult(rows, summary)


def _named(names: Iterable[str], taken: set[str]) -> dict[str, str]:
    columns = {}
    for name in names:
        columns[name] = free_name(name, taken)
        taken.add(columns[name].casefold())
    return columns


def _types(field: Schema) -> set[str]:
    return {option["type"] for option in options_of(field)}


def _cell(value: Any, is_float: bool) -> Any:
    """A frame wants one type in a column."""
    return float(value) if is_float and type(value) is int else value


def _about(answer: RowAnswer, *, paid: bool) -> dict[str, Any]:
    return {
        "agreement": None if answer.agreement is None else round(answer.agreement, 4),
        "probability": None if answer.probability is None else math.floor(answer.probability * 10_000) / 10_000,
        "needs_review": bool(answer.doubts),
        "cost_usd": answer.cost_usd if paid else 0.0,
        "debate_id": answer.debate_id or "",
        "error": answer.error,
    }


def _alpha(votes: list[dict[str, Any]], field: Schema) -> float | None:
    """A seat that is asked only when the first ones differ sees the hard rows alone, and would lower it."""
    asked = Counter(seat for row in votes for seat in row)
    regulars = {seat for seat, times in asked.items() if times >= min(sorted(asked.values())[-2:])}
    units = [[vote for seat, vote in row.items() if seat in regulars] for row in votes]
    listed = any("enum" in option for option in options_of(field))
    if not listed and all(type(vote) in (int, float) for unit in units for vote in unit):
        return agreement.alpha(units, interval=True)
    return agreement.alpha([key_of(vote, field) for vote in unit] for unit in units)
