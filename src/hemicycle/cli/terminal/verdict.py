"""A report in the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich import box
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.table import Column
from rich.table import Table as Grid
from rich.text import Text

from hemicycle.cli.terminal.layout import (
    LONGEST_LINE,
    TerminalMarkdown,
    bullets,
    fact,
    indented,
    labelled,
    print_blocks,
    stance,
)
from hemicycle.core.blocks import (
    Bibliography,
    Block,
    Count,
    Finding,
    Findings,
    Heading,
    Items,
    Lines,
    Markdown,
    Quote,
    Quotes,
    Reference,
    Roster,
    Section,
    ShownFinding,
    ShownFindings,
    ShownLine,
    ShownTurn,
    Table,
    VoteRow,
    as_block,
    lines_of,
    short_id,
)
from hemicycle.core.debate import Debate
from hemicycle.core.locale import Locale
from hemicycle.core.text import inert, inert_line
from hemicycle.reports.prose import introduced
from hemicycle.reports.report import report_of

_ALERTS = {"warnings": "yellow", "questions": "yellow", "error": "red"}
_BULLETED = ("warnings", "dissent", "questions")
_TONES = {"confirmed": "green", "stated": "yellow", "uncertain": "yellow", "refuted": "bold red"}
_SEVERITIES = {"critical": "bold red", "high": "red", "medium": "yellow", "low": "cyan"}
_LONGEST_TITLE = 120
_GAP = 2


def print_verdict(console: Console, debate: Debate) -> None:
    """The answer first and the debate's short id last. Without a verdict, where the debate stands."""
    report, writer = report_of(debate, "brief"), _Writer(console, Locale.of(debate))
    say, name = writer.locale.say, short_id(debate.id)
    headline = Text(say("pair", name=report.label, value=report.headline), "bold")
    blocks: list[RenderableType] = [Group(headline, Text(report.standing)) if report.standing else headline]
    if report.caveat:
        blocks.insert(0, Text(say("pair", name=say("caveat"), value=report.caveat), "bold yellow"))
    if report.summary:
        blocks.append(TerminalMarkdown(report.summary))
    advice = [section for section in report.facts if section.key == "recommendation"]
    for section in advice:
        blocks.append(TerminalMarkdown(introduced(say("pair", name=section.title, value=""), lines_of(section)[0])))
    blocks.append(writer.facts([section for section in report.facts if section not in advice]))
    blocks += writer.sections([*report.body, *report.details])
    blocks += [writer.facts(report.evidence)] if report.evidence else []
    blocks += [Text(report.legend, "dim")] if report.legend else []
    footer = Text.assemble((f"{say('debate')} {name}", "dim"))
    if console.is_terminal and debate.verdict and (report.body or report.details or report.evidence):
        # By now the first line has scrolled away.
        footer = Text.assemble(footer, (" · ", "dim"), headline)
        footer.append(f" ({say('see_caveat')})" if report.caveat else "", "yellow")
    if debate.verdict and (debate.sources or not Roster(debate.participants).seated):
        command = f"hemicycle debate export {name} -o report.html"
        footer = Text.assemble(say("full_report", command=command), "\n", footer)
    if debate.can_be_made_good:
        footer = Text.assemble(f"hemicycle debate resume {name}\n", footer)
    print_blocks(console, [*blocks, footer])


def print_transcript(console: Console, debate: Debate) -> None:
    """With what the verdict on a screen leaves out."""
    report, brief, locale = report_of(debate), report_of(debate, "brief"), Locale.of(debate)
    writer = _Writer(console, locale, by_role=not Roster(debate.participants).seated)
    blocks: list[RenderableType] = [Group(Text(locale.say("question"), "bold"), Text(inert(debate.question).strip()))]
    for held in report.transcript:
        blocks.append(Text(held.title, "bold underline"))
        blocks += [shown for block in held.blocks for shown in writer.block(block)]
    left_out = [section for section in (*report.details, *report.body) if section not in (*brief.details, *brief.body)]
    print_blocks(console, [*blocks, *writer.sections(left_out)])


def print_paper(console: Console, blocks: Iterable[Block | str]) -> None:
    writer = _Writer(console, Locale())
    print_blocks(console, (shown for block in blocks for shown in writer.block(as_block(block))))


@dataclass(frozen=True)
class _Writer:
    console: Console
    locale: Locale
    by_role: bool = False

    def facts(self, sections: Iterable[Section]) -> RenderableType:
        """Each title beside its text."""
        rows = []
        for section in sections:
            colour = _ALERTS.get(section.key, "")
            body = (one for block in section.blocks for one in self._beside_a_title(block, section.key, colour))
            rows.append(fact(section.title, Group(*body), colour))
        return Group(*rows)

    def sections(self, sections: Iterable[Section]) -> Iterator[RenderableType]:
        """Each title above its text."""
        for section in sections:
            title, body = Text(section.title, "bold"), [one for block in section.blocks for one in self.block(block)]
            if body:
                yield from (title, *body) if isinstance(section.blocks[0], Markdown) else [Group(title, *body)]

    def block(self, block: Block) -> Iterator[RenderableType]:
        match block:
            case Heading(text):
                yield Text(inert_line(text), "bold")
            case Lines(lines):
                yield Text("\n".join(map(inert_line, lines)))
            case Markdown(text):
                yield TerminalMarkdown(text)
            case Items(lines, markdown):
                yield bullets(lines, markdown=markdown)
            case Table():
                yield _table(block, min(self.console.width, LONGEST_LINE))
            case Count(_, rows) if rows:
                yield _count(rows, self.locale)
            case Findings(findings):
                yield _listed(_finding(finding, self.locale) for finding in findings)
            case Quotes(quotes, more):
                yield _listed([*map(_quoted, quotes), *[Text(more, "dim")] * bool(more)])
            case Bibliography():
                yield _sources(block)
            case ShownTurn():
                yield from _turn(block, self.by_role)
            case ShownFindings(reviewed, folded):
                for one in reviewed:
                    yield Group(Text(), _review_finding(one, self.locale, folded=bool(folded)))

    def _beside_a_title(self, block: Block, key: str, colour: str) -> Iterable[RenderableType]:
        if not isinstance(block, Items):
            return self.block(block)
        if key in _BULLETED and len(block.lines) > 1:
            return [bullets(block.lines, colour, block.markdown)]
        return [TerminalMarkdown(line) if block.markdown else Text(line) for line in block.lines]


def _table(table: Table, room: int) -> RenderableType:
    cells = [list(map(inert_line, row)) for row in (table.head, *table.rows)]
    widths = _widths(list(zip(*cells, strict=True)), room - _GAP * (len(table.head) - 1))
    columns = (Column(Text(title), overflow="fold", width=width) for title, width in zip(cells[0], widths, strict=True))
    grid = Grid(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, _GAP - 1, 0, 0))
    for row in cells[1:]:
        grid.add_row(*map(Text, row))
    return grid


def _widths(columns: Sequence[Sequence[str]], room: int) -> list[int]:
    """Lines wrap between words before any word is cut, since a model's name in two pieces cannot be copied."""
    widths = [min(room, max(1, *map(cell_len, column))) for column in columns]
    words = [max(cell_len(word) for cell in column for word in cell.split(" ")) for column in columns]
    for _ in range(sum(widths) - max(room, len(widths))):
        widths[max(range(len(widths)), key=lambda at: (max(0, widths[at] - words[at]), widths[at]))] -= 1
    return widths


def _count(rows: list[VoteRow], locale: Locale) -> RenderableType:
    """The votes, then the answer and who holds it. The opening votes are given only if the count moved."""
    moved = any(row.opening != row.final for row in rows)

    def votes(row: VoteRow) -> Text:
        final = locale.count("vote", row.final)
        return Text(locale.say("votes_moved", opening=row.opening, final=final) if moved else final)

    def camp(row: VoteRow) -> Text:
        line = Text(locale.say("pair", name=row.answer, value=row.holders) if row.holders else row.answer)
        line.stylize("dim", len(row.answer))
        return line

    return labelled((votes(row), camp(row)) for row in rows)


def _turn(turn: ShownTurn, by_role: bool) -> Iterator[RenderableType]:
    head: list[RenderableType] = [Text(turn.persona, "dim")] if turn.persona and not by_role else []
    head += [Text(alert, "bold red") for alert in turn.alerts]
    if turn.thesis:
        head.append(TerminalMarkdown(turn.thesis, "italic"))
    yield Group(stance(turn, with_model=by_role), *map(indented, head))
    if turn.analysis:
        yield indented(TerminalMarkdown(turn.analysis))
    if turn.arguments:
        yield indented(bullets(turn.arguments, markdown=True))
    if remarks := "\n".join(filter(None, [turn.challenge, *turn.notes])):
        yield indented(Text(remarks))
    if turn.quotes or turn.tools:
        tools = (Text(use.line, "red" if use.failed else "dim") for use in turn.tools)
        yield indented(_listed([*map(_quoted, turn.quotes), *tools]))


def _listed(items: Iterable[RenderableType]) -> RenderableType:
    return labelled(((Text("-"), item) for item in items), gap=1)


def _quoted(quote: Quote) -> Text:
    mark = Text(quote.mark, "green" if quote.checked else "bold yellow")
    words = Text.assemble(" ", quote.before, (quote.shown, "bold" if quote.in_sentence else ""), quote.after)
    words.rstrip()
    return Text.assemble(mark, f" {quote.citation}", words, (quote.remark and f" – {quote.remark}", "dim"))


def _finding(finding: Finding, locale: Locale) -> RenderableType:
    head = Text(finding.statement)
    if finding.label:
        statement = locale.say("quoted", answer=finding.statement) if finding.tone == "refuted" else finding.statement
        head = Text(locale.say("pair", name=finding.label, value=statement))
        head.stylize(_TONES.get(finding.tone, "dim"), 0, len(finding.label))
        if finding.tone == "refuted":
            head.stylize("strike", len(head) - len(statement))
    return Group(head, *map(Text, finding.lines), *(_quoted(quote) for quote in finding.quotes))


def _review_finding(finding: ShownFinding, locale: Locale, *, folded: bool) -> RenderableType:
    severity, *others = finding.labels
    colour = "dim" if folded else _SEVERITIES[finding.severity]
    about = Text.assemble(
        (severity, colour), (f" · {' · '.join(others)}", "dim"), finding.place and f" · {finding.place}"
    )
    parts: list[RenderableType] = [Text(finding.title, "dim" if folded else "bold"), about]
    if finding.code and not folded:
        parts.append(_code(finding.code))
    elif finding.passage and not folded:
        before, words, after = finding.passage
        parts.append(
            labelled([(Text(">", "dim"), Text.assemble((before, "dim"), (words, "italic"), (after, "dim")))], gap=1)
        )
    if finding.detail and not folded:
        parts.append(TerminalMarkdown(finding.detail))
    if finding.fix and not folded:
        parts.append(
            TerminalMarkdown(introduced(locale.say("pair", name=locale.say("review_fix"), value=""), finding.fix))
        )
    parts += [Text(note, "dim") for note in (*finding.notes, *finding.other_words)]
    return labelled([(Text(finding.id, "bold"), Group(*parts))], gap=1)


def _code(code: Sequence[ShownLine]) -> RenderableType:
    margin = min((len(line.text) - len(line.text.lstrip()) for line in code if line.text), default=0)
    width = max(len(str(line.number)) for line in code)
    rows = []
    for line in code:
        style = {"+": "green", "-": "red"}.get(line.sign, "") if line.quoted else "dim"
        number = f"{'>' if line.quoted else ' '} {line.number:{width}} {line.sign or ' '}"
        rows.append((Text(number, style), Text(line.text[margin:], style)))
    return labelled(rows, gap=1)


def _sources(sources: Bibliography) -> RenderableType:
    entries = labelled((Text(entry.id), _reference(entry)) for entry in sources.main)
    return Group(entries, Text(f"{sources.rest_count}.", "dim")) if sources.rest else entries


def _reference(entry: Reference) -> Text:
    title, address = Text(entry.title), entry.address
    title.truncate(_LONGEST_TITLE, overflow="ellipsis")
    if not entry.link and address.endswith(entry.title):
        # A file's path already gives its name.
        title, address = Text(address), ""
    lines = [Text.assemble(title, (f" ({entry.about})", "dim")), Text(address, "dim"), Text(entry.read)]
    return Text("\n").join(line for line in (*lines, *(Text(gap, "yellow") for gap in entry.gaps)) if line)
