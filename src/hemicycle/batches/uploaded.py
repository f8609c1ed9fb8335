"""An uploaded table as it is stored, and as it is shown."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from hemicycle.batches.result import BatchResult, result_of, total_cost
from hemicycle.batches.sources import Row, Table
from hemicycle.batches.template import as_text
from hemicycle.core.batches import Doubt, OpenedBatch, RowAnswer
from hemicycle.core.debate import Notice
from hemicycle.core.text import one_line, storable
from hemicycle.core.wire import Reply
from hemicycle.documents.grids import Formatted, Numeral
from hemicycle.rules.answer_schema import ROOT, values_in
from hemicycle.store.uploads import NOT_ASKED, Record, Status, StoredRow

_SHOWN_CHARACTERS = 600
_FAILED, _SOUND = 2.0, 3.0


class Terms(Reply):
    """All that a run needs besides the rows."""

    name: str
    question: str
    options: dict[str, Any]
    trial: int | None = None
    columns: list[str]
    asked_columns: list[str]
    opened: OpenedBatch
    by_an_admin: bool
    warnings: list[Notice]


class UploadProgress(Reply):
    rows: int
    answered: int = 0
    failed: int = 0
    needs_review: int = 0
    """Of the rows that are answered or have failed."""
    cost_usd: float | None = 0.0
    stopped: str = ""
    """Why some rows were not asked."""
    outage: str = ""
    """What a provider said, if a model failed through no fault of a row's."""


class Upload(UploadProgress):
    id: str
    owner: str
    created_at: datetime
    status: Status
    name: str
    question: str
    models: list[str]
    budget: float | None
    trial: int | None
    """Only so many rows are asked, until it is resumed."""
    columns: list[str]
    """Those that the models are shown."""
    warnings: list[Notice]


class UploadedRow(Reply):
    number: int
    """From 1, in the table's order."""
    cells: list[str]
    """Cut short, for each of the upload's `columns`."""
    asked: bool
    answer: dict[str, str]
    """By field. An answer that has none is under `answer`."""
    votes: dict[str, dict[str, str]]
    """For each field on which the seats differed, what each said first."""
    agreement: float | None
    probability: float | None
    doubts: list[Doubt]
    debate_id: str | None
    error: str


def upload_of(record: Record) -> Upload:
    terms = Terms.model_validate_json(record.terms)
    return Upload(
        **dict(UploadProgress.model_validate_json(record.progress)),
        **terms.model_dump(include={"name", "question", "trial", "warnings"}),
        id=record.id,
        owner=record.owner,
        created_at=datetime.fromtimestamp(record.created_at, UTC),
        status=record.status,
        models=terms.opened.models,
        budget=terms.options.get("budget"),
        columns=terms.asked_columns,
    )


def progress_of(keys: Sequence[str], answers: Mapping[str, RowAnswer]) -> UploadProgress:
    ended = [answers[key] for key in keys if key in answers and has_ended(answers[key])]
    statuses = Counter(answer.status for answer in ended)
    return UploadProgress(
        rows=len(keys),
        answered=statuses["answered"],
        failed=statuses["failed"],
        needs_review=sum(bool(answer.doubts) for answer in ended),
        cost_usd=total_cost(answers.values()),
        outage=next((answer.outage for answer in ended if answer.outage), ""),
    )


def has_ended(answer: RowAnswer) -> bool:
    return answer.status in ("answered", "failed")


def rank_of(answer: RowAnswer) -> float:
    """Doubtful answers from the least agreed on, then failures, then sound answers, then the rest."""
    if answer.status != "answered":
        return _FAILED if has_ended(answer) else NOT_ASKED
    signs = [sign for sign in (answer.agreement, answer.probability) if sign is not None]
    return min(signs, default=1.0) if answer.doubts else _SOUND


def shown_row(stored: StoredRow, terms: Terms) -> UploadedRow:
    cells = _row(stored, terms).cells
    answer = RowAnswer.model_validate_json(stored.answer) if stored.answer else RowAnswer(status="stopped")
    schema = terms.options.get("schema")
    fields = values_in(answer.value, schema) if schema else [(ROOT, answer.value)]
    return UploadedRow(
        **answer.model_dump(include={"agreement", "probability", "debate_id", "error"}),
        number=stored.number,
        cells=[shown_cell(cells[column]) for column in terms.asked_columns],
        asked=has_ended(answer),
        answer={path: shown_cell(value) for path, value in fields if answer.status == "answered"},
        votes={
            path: {seat: shown_cell(vote) for seat, vote in votes.items()}
            for path, votes in answer.votes.items()
            if "seats_differ" in answer.doubts and len(set(map(as_text, votes.values()))) > 1
        },
        doubts=answer.doubts if has_ended(answer) else [],
    )


def shown_cell(cell: object) -> str:
    return one_line(as_text(cell), _SHOWN_CHARACTERS)


def stored_rows(table: Table, keys: Sequence[str]) -> list[StoredRow]:
    return [
        StoredRow(number, key, json.dumps([row.error, *(_packed(row.cells.get(name)) for name in table.columns)]))
        for number, (row, key) in enumerate(zip(table.rows, keys, strict=True), 1)
    ]


def table_in(rows: Sequence[StoredRow], terms: Terms) -> Table:
    return Table(terms.columns, [_row(row, terms) for row in rows])


def answers_in(rows: Sequence[StoredRow]) -> dict[str, RowAnswer]:
    return {row.key: RowAnswer.model_validate_json(row.answer) for row in rows if row.answer}


def result_in(rows: Sequence[StoredRow], record: Record) -> BatchResult:
    terms, keys = Terms.model_validate_json(record.terms), [row.key for row in rows]
    answers = {key: answer for key, answer in answers_in(rows).items() if answer.status != "under_way"}
    return result_of(
        table_in(rows, terms),
        keys,
        answers,
        terms.opened,
        terms.options.get("schema"),
        spent_before=0.0,
        stopped=upload_of(record).stopped,
        warnings=terms.warnings,
    )


def with_cells(table: Table, change: Callable[[str], str]) -> Table:
    """`change` sees each text after its column's name, as a model would. One that it leaves alone keeps its type."""

    def changed(cell: Any, name: str = "") -> Any:
        if isinstance(cell, dict):
            return {storable(key): changed(inner, key) for key, inner in cell.items()}
        if isinstance(cell, list):
            return [changed(inner, name) for inner in cell]
        if not isinstance(cell, str) or (new := change(f"{name}: {cell}")) == f"{name}: {cell}":
            return cell
        return new.removeprefix(f"{name}: ")

    rows = [Row(changed(dict(row.cells)), error=row.error) for row in table.rows]
    return Table(list(map(storable, table.columns)), rows, table.notices)


def _row(stored: StoredRow, terms: Terms) -> Row:
    error, *cells = json.loads(stored.cells)
    return Row(dict(zip(terms.columns, map(_unpacked, cells), strict=True)), error=error, key=stored.key)


def _packed(cell: Any) -> Any:
    """JSON from which a workbook's number and its format, or a numeral's own digits, come back."""
    match cell:
        case Formatted():
            return {"formatted": [cell, cell.number, cell.code]}
        case Numeral():
            return {"numeral": cell}
        case dict():
            return {"object": {name: _packed(inner) for name, inner in cell.items()}}
        case list():
            return list(map(_packed, cell))
    return cell


def _unpacked(cell: Any) -> Any:
    match cell:
        case {"formatted": [text, number, code]}:
            formatted = Formatted(text)
            formatted.number, formatted.code = number, code
            return formatted
        case {"numeral": text}:
            return Numeral(text)
        case {"object": fields}:
            return {name: _unpacked(inner) for name, inner in fields.items()}
        case list():
            return list(map(_unpacked, cell))
    return cell
