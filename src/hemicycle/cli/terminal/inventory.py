"""Prints the models, the tokens, and what `doctor`, `health` and `whoami` found."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from hemicycle.core.access import Token
from hemicycle.reports.safe import inert_line

if TYPE_CHECKING:
    from hemicycle.client.replies import ServedModel
    from hemicycle.models.checkup import ModelState
    from hemicycle.planning.diagnosis import Diagnosis


def print_models(console: Console, states: "Sequence[ModelState | ServedModel]") -> None:
    """Those that are ready come first. No cell is ever cut, since ids are there to be copied."""
    header = [Text(title, "bold") for title in ("Model", "Maker", "Runs in", "Window", "$ in/out", "State")]
    _print_rows(console, [header, *map(_row, sorted(states, key=lambda state: not state.ready))])
    console.print(Text("Prices are per million tokens; ~ marks an approximate one.", "dim"))


def _row(state: "ModelState | ServedModel") -> list[Text]:
    price, window = state.price, state.context_window
    cost = "unknown" if price is None else f"{'~' * price.approximate}{price.input:.3g}/{price.output:.3g}"
    needs = "not pulled" if state.needs == "download" else f"no {state.needs}"
    size = f"{window / 1e6:.3g}M" if window >= 1e6 else f"{window // 1000}k"
    cells = [Text(inert_line(cell)) for cell in (state.id, state.maker, state.residency, size, cost)]
    return [*cells, Text("ready", "green") if state.ready else Text(inert_line(needs), "dim")]


def print_diagnosis(console: Console, diagnosis: "Diagnosis") -> None:
    marks = {True: ("ok", "green"), False: ("FAIL", "bold red")}
    rows = [
        [Text(*marks[check.ok]), Text(inert_line(check.name), "bold"), Text(inert_line(check.detail))]
        for check in diagnosis.checks
    ]
    _print_rows(console, rows)


def print_tokens(console: Console, tokens: Sequence[Token]) -> None:
    if not tokens:
        console.print(Text("No tokens."))
        return
    header = [Text(title, "bold") for title in ("Hash", "Name", "Permissions", "Expires", "$/month", "State")]
    _print_rows(console, [header, *map(_token_row, tokens)])


def _token_row(token: Token) -> list[Text]:
    expires = f"{token.expires_at.astimezone():%Y-%m-%d}" if token.expires_at else "never"
    budget = "no cap" if token.monthly_budget_usd is None else f"{token.monthly_budget_usd:g}"
    cells = (token.hash_prefix, token.client_name, ",".join(token.permissions), expires, budget)
    state = ("revoked", "dim") if token.revoked else ("expired", "dim") if token.expired else ("active", "green")
    return [*(Text(inert_line(cell)) for cell in cells), Text(*state)]


def print_facts(console: Console, facts: Mapping[str, str | None]) -> None:
    _print_rows(console, [[Text(label, "bold"), Text(inert_line(fact))] for label, fact in facts.items() if fact])


def _print_rows(console: Console, rows: list[list[Text]]) -> None:
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        for cell, width in zip(row[:-1], widths, strict=False):
            cell.align("left", width)
        console.print(Text("  ").join(row), soft_wrap=True)
