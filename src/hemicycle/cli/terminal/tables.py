"""Prints a list of debates, and the estimate of one."""

from collections.abc import Iterator

from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from hemicycle.cli.terminal.layout import bullets, labelled, print_blocks
from hemicycle.core.data import now
from hemicycle.core.debate import DebateList, DebateSummary, Usage
from hemicycle.core.estimate import Download, Estimate
from hemicycle.core.request import SEATED
from hemicycle.core.source import Source
from hemicycle.reports.coverage import page_ranges
from hemicycle.reports.roster import Roster, short_id
from hemicycle.reports.safe import inert_line
from hemicycle.reports.sources import telling_date
from hemicycle.reports.voice import Voice

_ENGLISH = Voice("en")
_STATUS_COLOURS = {"running": "cyan", "paused": "yellow", "interrupted": "yellow", "error": "red", "cancelled": "dim"}
_COLUMNS = ("Id", "Started", "Protocol", "Cost", "Outcome", "Question")
_NARROWEST_QUESTION = 20
_MOST_SOURCES = 8
_MOST_RANGES = 6
_WORST_CASE = "“At worst” means {} at full length{}; retries after an outage are extra."
_TOOL_CALLS = ", with every tool call that a seat may make. Each is one more model call, so they make most of it"
_CAVEAT_MARK = "!"
_LONGEST_RUN = {"council": "every step", "research": "every pass", "poll": "every seat"}


def print_list(console: Console, listed: DebateList) -> None:
    """One line for each debate. The question and the answer are cut to fit, the id never."""
    if not listed.debates:
        console.print(Text("No debates."))
        return
    rows = [[Text(title, "bold") for title in _COLUMNS], *map(_row, listed.debates)]
    widths = _widths(rows, console.width, any(debate.protocol != "debate" for debate in listed.debates))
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
    tools = _TOOL_CALLS if estimate.tools and estimate.protocol == "debate" else ""
    in_rounds = estimate.protocol in SEATED and estimate.max_rounds
    worst = Text(_WORST_CASE.format("every round" if in_rounds else _LONGEST_RUN[estimate.protocol], tools), "dim")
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
    rounds = f"at most {_ENGLISH.count('round', estimate.max_rounds)}"
    if estimate.judge:
        yield "Judge", Text(roster.name(estimate.judge))
    if estimate.protocol == "poll":
        yield "Protocol", Text("poll, in this order" + f"; if it falls short, {rounds}" * bool(estimate.judge))
    else:
        yield "Mode", Text(f"{estimate.mode}, an opening and {rounds}")


def _roles(estimate: Estimate, roster: Roster) -> Iterator[tuple[str, RenderableType]]:
    passes = f", at most {_ENGLISH.count('pass', estimate.max_rounds)}" if estimate.protocol == "research" else ""
    yield "Protocol", Text(estimate.protocol + passes)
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
    size = [_ENGLISH.count("slide" if source.slides else "page", source.pages)] if source.pages else []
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
    yield from (_panel if estimate.protocol in SEATED else _roles)(estimate, Roster(estimate.participants))
    if attached := [source for source in estimate.sources if source.kind == "attachment"]:
        yield "Attachments", _sources(attached)
        yield "Seen by", Text(inert_line(", ".join(model.id for model in estimate.recipients)))
    if earlier := len(estimate.sources) - len(attached):
        yield "Sources", Text(f"{earlier:,} from the earlier debate")
    if estimate.tools or estimate.sources or estimate.protocol != "debate":
        yield "Tools", Text(inert_line(", ".join(estimate.tools)) or "none")
    if estimate.minimum_budget_usd is None:
        yield "Budget", Text("none can be set, since a price is unknown")
    elif estimate.minimum_budget_usd:
        least = _ENGLISH.money(estimate.minimum_budget_usd)
        enough = f"--budget {budget:g} lets it run its course. " if (budget := estimate.suggested_budget_usd) else ""
        yield (
            "Budget",
            Text(f"{enough}It must be at least {least}; near that, it may stop early to afford its verdict."),
        )
    if estimate.spending_limit_usd and estimate.expected.cost_usd != 0:
        effect = "it asks first, or is refused" if estimate.over_limit else "spending stops there"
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
