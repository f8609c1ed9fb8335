"""Prints lists and figures: debates, an estimate, models, tokens, checks and calibrations."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from hemicycle.cli.terminal.layout import bullets, labelled, print_blocks
from hemicycle.core.access import Link, Owner, Token
from hemicycle.core.blocks import Roster, short_id
from hemicycle.core.calibration import Calibration
from hemicycle.core.data import now
from hemicycle.core.debate import DebateList, DebateSummary, Download, Estimate, Usage
from hemicycle.core.locale import Locale
from hemicycle.core.oversight import Spending
from hemicycle.core.request import Request
from hemicycle.core.source import Source
from hemicycle.core.text import inert_line, one_line
from hemicycle.protocols.registry import display_of, protocol_named
from hemicycle.reports.sources import page_ranges, telling_date

if TYPE_CHECKING:
    from hemicycle.client.replies import ServedModel
    from hemicycle.engine.doctor import Diagnosis
    from hemicycle.models.home import ModelState

_ENGLISH = Locale("en")
_STATUS_COLOURS = {"running": "cyan", "paused": "yellow", "interrupted": "yellow", "error": "red", "cancelled": "dim"}
_COLUMNS = ("Id", "Started", "Protocol", "Cost", "Outcome", "Question")
_NARROWEST_QUESTION = 20
_MOST_SOURCES = 8
_MOST_RANGES = 6
_WORST_CASE = "“At worst” means {} at full length{}; retries after an outage are extra."
_TOOL_CALLS = ", with every tool call that a seat may make. Each adds a model call, so tool calls are most of that cost"
_CAVEAT_MARK = "!"

_AMPLE = 200


def print_list(console: Console, listed: DebateList) -> None:
    """One line for each debate. The question and the answer are cut to fit, the id never."""
    if not listed.debates:
        console.print(Text("No debates."))
        return
    rows = [[Text(title, "bold") for title in _COLUMNS], *map(_row, listed.debates)]
    widths = _widths(
        rows,
        console.width,
        any(debate.protocol != Request.model_fields["protocol"].default for debate in listed.debates),
    )
    for row in rows:
        cells = dict(zip(_COLUMNS, row, strict=True))
        for title, room in widths.items():
            cells[title].truncate(room, overflow="ellipsis", pad=True)
        console.print(Text("  ").join(cells[title] for title in widths), soft_wrap=True)
    if "Outcome" in widths and any(debate.verdict and debate.verdict.caveat for debate in listed.debates):
        console.print(Text(f"{_CAVEAT_MARK} marks a verdict with a caution: see hemicycle debate show ID.", "dim"))
    if listed.total > len(listed.debates):
        console.print(Text(f"{len(listed.debates)} of {listed.total:,} debates.", "dim"))


def _widths(rows: list[list[Text]], width: int, with_protocol: bool) -> dict[str, int]:
    """The columns that fit. The question is how a reader knows a debate, so the others give way to it."""
    widths = {title: max(row[rank].cell_len for row in rows) for rank, title in enumerate(_COLUMNS[:-1])}
    widths["Outcome"] = min(widths["Outcome"], max(len("interrupted"), width // 5))
    if not with_protocol:
        del widths["Protocol"]

    def left() -> int:
        return width - sum(widths.values()) - 2 * len(widths)

    for title in ("Cost", "Protocol", "Started", "Outcome"):
        if left() < _NARROWEST_QUESTION:
            widths.pop(title, None)
    return {**widths, "Question": max(1, left())}


def _row(debate: DebateSummary) -> list[Text]:
    outcome = Text(debate.status, _STATUS_COLOURS.get(debate.status, ""))
    if debate.verdict:
        outcome = Text(inert_line(debate.verdict.answer or "no answer"))
        if debate.verdict.caveat:
            # In front, where no cut can remove it.
            outcome = Text.assemble((f"{_CAVEAT_MARK} ", "bold yellow"), outcome)
    started = debate.created_at.astimezone()
    today = started.date() == now().astimezone().date()
    return [
        Text(short_id(debate.id)),
        Text(f"today {started:%H:%M}" if today else f"{started:%Y-%m-%d}", "dim"),
        Text(debate.protocol, "dim"),
        Text(_ENGLISH.money(debate.cost_usd)),
        outcome,
        Text(inert_line(debate.question)),
    ]


def print_estimate(console: Console, estimate: Estimate) -> None:
    facts = labelled((Text(label, "bold"), body) for label, body in _facts(estimate))
    # In the other protocols code runs the searches, which takes no model call.
    tools = _TOOL_CALLS if estimate.tools and protocol_named(estimate.protocol).seats_call_tools else ""
    in_rounds = Roster(estimate.participants).seated and estimate.max_rounds
    worst = Text(
        _WORST_CASE.format("every round" if in_rounds else display_of(estimate.protocol).longest_run, tools), "dim"
    )
    print_blocks(console, [Group(_figures(estimate), worst), facts])


def _figures(estimate: Estimate) -> Table:
    figures = (Column(title, justify="right", overflow="fold") for title in ("Calls", "Tokens", "Price"))
    table = Table("", *figures, box=None, pad_edge=False)
    table.add_row(Text("Expected", "bold"), *_amounts(estimate.expected))
    table.add_row(Text("At worst", "bold"), *_amounts(estimate.worst))
    return table


def _amounts(usage: Usage) -> list[str]:
    return [f"{usage.calls:,}", f"{usage.total_tokens:,}", _ENGLISH.price(usage)]


def _panel(estimate: Estimate, roster: Roster) -> Iterator[tuple[str, RenderableType]]:
    seats = (", ".join(filter(None, [roster.name(seat.id), roster.persona(seat.id)])) for seat in roster.seats)
    yield "Panel", Text("\n".join(seats))
    if estimate.judge:
        yield "Judge", Text(roster.name(estimate.judge))
    yield _course(estimate)


def _course(estimate: Estimate) -> tuple[str, RenderableType]:
    label, line = display_of(estimate.protocol).course(estimate, _ENGLISH)
    return label, Text(line)


def _roles(estimate: Estimate, roster: Roster) -> Iterator[tuple[str, RenderableType]]:
    yield _course(estimate)
    # Letters are left out: they are drawn anew for each run.
    yield (
        "Roles",
        labelled((Text(roster.title(role.id)), Text(roster.model(role.id))) for role in estimate.participants),
    )


def _sources(sources: list[Source]) -> RenderableType:
    """Of a folder's files, those with something wrong are the ones to know of before paying."""
    kept = {source.id for source in sorted(sources, key=lambda source: not _flaws(source))[:_MOST_SOURCES]}
    kept |= {source.id for source in sources if _flaws(source)}
    rows = [(Text(inert_line(source.id)), _source(source, sources)) for source in sources if source.id in kept]
    rest = [source for source in sources if source.id not in kept]
    if not rest:
        return labelled(rows)
    size = f"{sum(source.characters for source in rest):,} characters"
    return Group(labelled(rows), Text(f"and {len(rest):,} more ({size})"))


def _source(source: Source, among: list[Source]) -> Text:
    unit = "file" if source.kind == "repository" else "slide" if source.slides else "page"
    size = [_ENGLISH.count(unit, source.pages)] if source.pages else []
    size.append(f"{source.characters:,} characters")
    name = source.title or source.address
    if date := telling_date(source, among):
        name, size = source.address, [*size, date]
    head = Text.assemble(inert_line(name), (f" ({', '.join(size)})", "dim"))
    return Text("\n").join([head, *(Text(flaw, "yellow") for flaw in _flaws(source))])


def _flaws(source: Source) -> list[str]:
    blank = page_ranges(source.pages_without_text, _ENGLISH, _MOST_RANGES)
    return [*([_ENGLISH.say("pages_without_text", pages=blank)] if blank else []), *map(inert_line, source.caveats)]


def _facts(estimate: Estimate) -> Iterator[tuple[str, RenderableType]]:
    roster = Roster(estimate.participants)
    yield from (_panel if roster.seated else _roles)(estimate, roster)
    if estimate.parent_id:
        yield "Follows", Text(short_id(estimate.parent_id))
    if attached := [source for source in estimate.sources if source.kind == "attachment"]:
        yield "Attachments", _sources(attached)
        yield "Seen by", Text(inert_line(", ".join(model.id for model in estimate.recipients)))
    repositories = [source for source in estimate.sources if source.kind == "repository"]
    if repositories:
        yield "Repository", _sources(repositories)
    if earlier := len(estimate.sources) - len(attached) - len(repositories):
        yield "Sources", Text(f"{earlier:,} from the earlier debate")
    if estimate.tools or estimate.sources or not protocol_named(estimate.protocol).seats_call_tools:
        yield "Tools", Text(inert_line(", ".join(estimate.tools)) or "none")
    if estimate.minimum_budget_usd is None:
        yield "Budget", Text("none can be set, since a price is unknown")
    elif estimate.minimum_budget_usd:
        least = _ENGLISH.money(estimate.minimum_budget_usd)
        enough = (
            f"--budget {budget:g} is enough for the whole debate. " if (budget := estimate.suggested_budget_usd) else ""
        )
        yield (
            "Budget",
            Text(
                f"{enough}The minimum is {least}. With so little, the debate may stop early to keep money for the "
                "verdict."
            ),
        )
    if estimate.spending_limit_usd and estimate.expected.cost_usd != 0:
        effect = "you must confirm first, or the debate is refused" if estimate.over_limit else "spending stops there"
        yield "Limit", Text(f"{_ENGLISH.money(estimate.spending_limit_usd)}: with no budget, {effect}.")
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


def print_models(console: Console, states: "Sequence[ModelState | ServedModel]") -> None:
    """Those that are ready come first. No cell is ever cut, since ids are there to be copied."""
    header = [Text(title, "bold") for title in ("Model", "Maker", "Runs in", "Window", "$ in/out", "State")]
    _print_rows(console, [header, *map(_inventory_row, sorted(states, key=lambda state: not state.ready))])
    console.print(Text("Prices are per million tokens; ~ marks an approximate one.", "dim"))


def _inventory_row(state: "ModelState | ServedModel") -> list[Text]:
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


def print_owners(console: Console, owners: Sequence[Owner]) -> None:
    money = Locale("en").money
    rows = [
        (
            owner.name,
            "none" if owner.monthly_budget_usd is None else money(owner.monthly_budget_usd),
            money(owner.spent_this_month_usd),
            str(owner.tokens),
        )
        for owner in owners
    ]
    _print_table(console, ("Name", "Monthly budget", "Spent this month", "Tokens"), rows, "No owners.")


def print_links(console: Console, links: Sequence[Link]) -> None:
    rows = [
        (
            link.id,
            link.debate_id[:8],
            link.created_by or "-",
            f"{link.expires_at.astimezone():%Y-%m-%d}" if link.expires_at else "never",
            "transcript" if link.transcript else "report",
            one_line(link.question, 40),
        )
        for link in links
    ]
    _print_table(console, ("Link", "Debate", "Made by", "Expires", "Shows", "Question"), rows, "No links.")


def print_spending(console: Console, spending: Spending) -> None:
    locale, total = Locale("en"), spending.total
    unpriced = f", of which {total.unpriced_calls:,} at an unknown price" * bool(total.unpriced_calls)
    calls = locale.count("call", total.calls)
    console.print(Text(f"{spending.month}: {locale.money(total.cost_usd)} for {calls}{unpriced}", "bold"))
    groups = (("Owner", spending.by_owner, "(no owner)"), ("Model", spending.by_model, "(not itemised)"))
    for title, costs, nameless in groups if spending.by_day else ():
        console.print()
        rows = [
            (one.name or nameless, locale.money(one.cost_usd), f"{one.calls:,}", f"{one.failed_calls:,}")
            for one in costs
        ]
        _print_table(console, (title, "Cost", "Calls", "Failed"), rows, "")


def _print_table(console: Console, head: Sequence[str], rows: Sequence[Sequence[str]], if_empty: str) -> None:
    if not rows:
        console.print(Text(if_empty))
        return
    cells = ([Text(inert_line(cell)) for cell in row] for row in rows)
    _print_rows(console, [[Text(title, "bold") for title in head], *cells])


def print_facts(console: Console, facts: Mapping[str, str | None]) -> None:
    _print_rows(console, [[Text(label, "bold"), Text(inert_line(fact))] for label, fact in facts.items() if fact])


def _print_rows(console: Console, rows: list[list[Text]]) -> None:
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        for cell, width in zip(row[:-1], widths, strict=False):
            cell.align("left", width)
        console.print(Text("  ").join(row), soft_wrap=True)


def print_calibration(console: Console, calibration: Calibration) -> None:
    rows = labelled((Text(label, "bold"), Text(inert_line(value))) for label, value in _rows(calibration))
    method = (
        f"Cross-validated in {calibration.figures.folds} folds. The figures hold for questions like these, and say "
        "nothing of others."
    )
    if calibration.sample_size < _AMPLE:
        method += f" With under {_AMPLE} labels, a probability can be off by five points or more."
    print_blocks(console, [Text(inert_line(f"{calibration.name}: {_scope(calibration)}")), rows, Text(method, "dim")])


def print_calibrations(console: Console, calibrations: Sequence[Calibration]) -> None:
    rows = (
        (Text(one.name, "bold"), Text(inert_line(f"{_scope(one)}, {one.figures.accuracy:.1%} right")))
        for one in calibrations
    )
    print_blocks(console, [labelled(rows)])


def _scope(calibration: Calibration) -> str:
    models, size = ", ".join(calibration.models), f"{calibration.sample_size:,}"
    return f"{calibration.protocol} of {models}, on {size} questions of {calibration.dataset}"


def _rows(calibration: Calibration) -> Iterator[tuple[str, str]]:
    figures, seats = calibration.figures, len(calibration.models)
    if figures.best_member is not None and figures.majority is not None:
        yield "Best member", f"{figures.best_member:.1%} (chosen without the questions that it is scored on)"
        yield f"Majority of {seats}", f"{figures.majority:.1%}"
    interval = f"95% interval {figures.accuracy_low:.1%} to {figures.accuracy_high:.1%}"
    yield calibration.protocol.capitalize(), f"{figures.accuracy:.1%} ({interval})"
    if figures.calls is not None:
        yield "Calls", f"{figures.calls:.2f} of {seats}, stopping at a probability of {figures.min_probability:g}"
    yield "Calibration error", f"{figures.calibration_error:.3f} (the mean gap between probability and accuracy)"
    if figures.effective_voters is not None:
        yield "Effective voters", f"{figures.effective_voters:.1f} of {seats}"
