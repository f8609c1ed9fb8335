"""Prints a list of debates, and the estimate of one."""

from collections.abc import Iterator

from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from hemicycle.cli.terminal.layout import bullets, labelled, print_blocks
from hemicycle.core.data import now
from hemicycle.core.debate import DebateList, DebateSummary, Usage
from hemicycle.core.estimate import Download, Estimate
from hemicycle.reports.roster import Roster, short_id
from hemicycle.reports.safe import inert_line
from hemicycle.reports.voice import Voice

_ENGLISH = Voice("en")
_STATUS_COLOURS = {"running": "cyan", "paused": "yellow", "interrupted": "yellow", "error": "red", "cancelled": "dim"}
_COLUMNS = ("Id", "Started", "Cost", "Outcome", "Question")
_NARROWEST_QUESTION = 20
_WORST_CASE = "“At worst” means every round at full length; retries after an outage are extra."


def print_list(console: Console, listed: DebateList) -> None:
    """One line for each debate. The question and the answer are cut to fit, the id never."""
    if not listed.debates:
        console.print(Text("No debates."))
        return
    rows = [[Text(title, "bold") for title in _COLUMNS], *map(_row, listed.debates)]
    widths = _widths(rows, console.width)
    for row in rows:
        cells = dict(zip(_COLUMNS, row, strict=True))
        for title, room in widths.items():
            cells[title].truncate(room, overflow="ellipsis", pad=True)
        console.print(Text("  ").join(cells[title] for title in widths), soft_wrap=True)
    if listed.total > len(listed.debates):
        console.print(Text(f"{len(listed.debates)} of {listed.total:,} debates.", "dim"))


def _widths(rows: list[list[Text]], width: int) -> dict[str, int]:
    """The columns that fit. The question is how a reader knows a debate, so the others give way to it."""
    widths = {title: max(row[rank].cell_len for row in rows) for rank, title in enumerate(_COLUMNS[:-1])}
    widths["Outcome"] = min(widths["Outcome"], max(len("interrupted"), width // 5))

    def left() -> int:
        return width - sum(widths.values()) - 2 * len(widths)

    for title in ("Cost", "Started", "Outcome"):
        if left() < _NARROWEST_QUESTION:
            del widths[title]
    return {**widths, "Question": max(1, left())}


def _row(debate: DebateSummary) -> list[Text]:
    outcome = Text(debate.status, _STATUS_COLOURS.get(debate.status, ""))
    if debate.verdict:
        outcome = Text(inert_line(debate.verdict.answer or "no answer"))
    started = debate.created_at.astimezone()
    today = started.date() == now().astimezone().date()
    return [
        Text(short_id(debate.id)),
        Text(f"today {started:%H:%M}" if today else f"{started:%Y-%m-%d}", "dim"),
        Text(_ENGLISH.money(debate.cost_usd)),
        outcome,
        Text(inert_line(debate.question)),
    ]


def print_estimate(console: Console, estimate: Estimate) -> None:
    facts = labelled((Text(label, "bold"), body) for label, body in _facts(estimate))
    print_blocks(console, [Group(_figures(estimate), Text(_WORST_CASE, "dim")), facts])


def _figures(estimate: Estimate) -> Table:
    figures = (Column(title, justify="right", overflow="fold") for title in ("Calls", "Tokens", "Price"))
    table = Table("", *figures, box=None, pad_edge=False)
    table.add_row(Text("Expected", "bold"), *_amounts(estimate.expected))
    table.add_row(Text("At worst", "bold"), *_amounts(estimate.worst))
    return table


def _amounts(usage: Usage) -> list[str]:
    return [f"{usage.calls:,}", f"{usage.total_tokens:,}", _ENGLISH.price(usage)]


def _facts(estimate: Estimate) -> Iterator[tuple[str, RenderableType]]:
    roster = Roster(estimate.participants)
    seats = (", ".join(filter(None, [roster.name(seat.id), roster.persona(seat.id)])) for seat in roster.seats)
    yield "Panel", Text("\n".join(seats))
    yield "Judge", Text(roster.name(estimate.judge))
    yield "Mode", Text(f"{estimate.mode}, an opening and at most {_ENGLISH.count('round', estimate.max_rounds)}")
    if estimate.minimum_budget_usd is None:
        yield "Budget", Text("none can be set, since a price is unknown")
    elif estimate.minimum_budget_usd:
        yield "Budget", Text(f"at least {_ENGLISH.money(estimate.minimum_budget_usd)}, if you set one")
    if estimate.downloads:
        yield "Downloads", Text("\n".join(map(_download, estimate.downloads)))
    if estimate.warnings:
        yield "Warnings", bullets((inert_line(notice.message) for notice in estimate.warnings), "yellow")


def _download(download: Download) -> str:
    fetched = "size unknown" if download.size is None else f"up to {_size(download.size)}"
    kept = "" if download.disk_size is None else f", {_size(download.disk_size)} kept on disk"
    return f"{inert_line(download.model)}: {fetched}{kept}"


def _size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(1, round(size / 1e6))} MB"
