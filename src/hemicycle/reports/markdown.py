"""A report as Markdown: a document, or one message of a chat."""

from collections.abc import Iterable, Iterator, Sequence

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
    Report,
    Section,
    ShownFinding,
    ShownFindings,
    ShownLine,
    ShownTurn,
    Table,
    lines_of,
)
from hemicycle.core.debate import Debate
from hemicycle.core.locale import Locale
from hemicycle.protocols.registry import display_of
from hemicycle.reports.prose import fenced, introduced, literal, rewritten, table
from hemicycle.reports.report import report_of, without_notes
from hemicycle.reports.transcript import course, has_course

_LAST_IN_A_CHAT = ("warnings", "trust", "cost")


def to_markdown(debate: Debate, *, report_only: bool = False, language: str | None = None) -> str:
    """The question, the outcome and, unless `report_only`, the transcript. Nothing that anyone wrote is active.

    `language` replaces the debate's own for headings and other fixed text.
    """
    locale = Locale(language or debate.language, debate.protocol)
    report = report_of(
        without_notes(debate) if report_only else debate, "verdict" if report_only else "whole", language
    )
    about = (locale.say("pair", name=one.title, value="; ".join(lines_of(one))) for one in report.about)
    return joined(
        f"# {literal(report.title)}",
        # A fence keeps the indentation of quoted code, but would not wrap one long line.
        fenced(report.question) if "\n" in report.question else literal(report.question),
        *_lead(report, locale),
        *_sections(report.facts, 3, locale),
        *_grounds(report, locale),
        *_transcript(report, locale, with_course=has_course(debate)),
        f"## {locale.say('particulars')}",
        _bullets(about),
        *_reading_notes(report, locale),
    )


def to_chat_message(debate: Debate) -> str:
    """Without the question or the transcript, and with the answer's case first."""
    locale, report = Locale.of(debate), report_of(debate, "verdict")
    if debate.verdict and display_of(debate.protocol).report_so_far({}) is not None:
        return in_a_chat(debate.verdict.report) + after_the_report(debate)
    advice = [fact for fact in report.facts if fact.key == "recommendation"]
    last = [fact for key in _LAST_IN_A_CHAT for fact in report.facts if fact.key == key]
    return joined(
        *_lead(report, locale),
        *_sections(advice, 3, locale),
        *(_body(report, locale) if report.body else _sections(report.details, 2, locale)),
        *_sections([fact for fact in report.facts if fact not in advice + last], 3, locale),
        *_evidence(report, locale),
        *_sections(last, 3, locale),
        f"{locale.say('debate')} `{debate.id}`",
    )


def in_a_chat(report: str) -> str:
    """A report that opens with its answer, or some of its paragraphs."""
    return rewritten(report, top_heading=None) + "\n\n"


def after_the_report(debate: Debate) -> str:
    """The end of a chat's message, which has little room for what was left out."""
    locale, report = Locale.of(debate), report_of(debate, "brief")
    return joined(
        "***",
        f"> **{literal(report.caveat)}**" if report.caveat else "",
        literal(report.standing),
        *_sections([*report.details, *report.evidence, *report.facts], 3, locale),
        f"{locale.say('debate')} `{debate.id}`",
    )


def joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def paragraphs_of(block: Block, level: int, locale: Locale) -> Iterator[str]:
    """`level` is that of a heading inside it."""
    match block:
        case Heading(text):
            yield f"{'#' * level} {literal(text)}"
        case Lines(lines) | Items([_] as lines, False):
            yield from map(literal, lines)
        case Markdown(text) | Items([text], True):
            yield rewritten(text, top_heading=level)
        case Items(lines, markdown):
            yield _prose_bullets(lines, top_heading=level) if markdown else _bullets(lines)
        case Table(head, rows):
            yield table([[literal(cell) for cell in row] for row in (head, *rows)])
        case Count(head, votes) if votes:
            rows = [[literal(r.answer), str(r.opening), str(r.final), literal(r.holders) or "–"] for r in votes]
            yield table([head, *rows], ["---", "---:", "---:", "---"])
        case Findings(findings):
            yield "\n".join(_finding(finding, locale) for finding in findings)
        case Quotes(quotes, more):
            yield quote_list(quotes)
            yield literal(more)
        case Bibliography(main, rest, rest_count):
            yield "\n".join(_reference(entry, locale, "\n  - ") for entry in main)
            yield rest_count
            yield "\n".join(_reference(entry, locale, " · ") for entry in rest)
        case ShownTurn():
            yield from _turn(block, locale)
        case ShownFindings(reviewed):
            for one in reviewed:
                yield from _review_finding(one, level, locale)


def _sections(sections: Iterable[Section], level: int, locale: Locale) -> Iterator[str]:
    for section in sections:
        yield f"{'#' * level} {literal(section.title)}"
        for block in section.blocks:
            yield from paragraphs_of(block, level + 1, locale)


def _lead(report: Report, locale: Locale) -> Iterator[str]:
    if report.caveat:
        yield f"> **{literal(locale.say('pair', name=locale.say('caveat'), value=report.caveat))}**"
    yield f"## {literal(locale.say('pair', name=report.label, value=report.headline))}"
    yield literal(report.standing)
    yield rewritten(report.summary, top_heading=4)


def _grounds(report: Report, locale: Locale) -> Iterator[str]:
    yield from _body(report, locale)
    yield from _sections(report.details, 2, locale)
    yield from _evidence(report, locale)


def _body(report: Report, locale: Locale) -> Iterator[str]:
    yield from _sections(report.body[:1], 2, locale)
    yield from _sections(report.body[1:], 3, locale)


def _evidence(report: Report, locale: Locale) -> Iterator[str]:
    if report.evidence:
        yield f"## {locale.say('evidence')}"
        yield report.legend
        yield from _sections(report.evidence, 3, locale)


def _transcript(report: Report, locale: Locale, *, with_course: bool) -> Iterator[str]:
    if not report.transcript:
        return
    yield f"## {locale.say('transcript')}"
    if with_course:
        head = [locale.say("seat"), *(held.title for held in report.transcript)]
        answers = course(report.transcript).items()
        rows = [[seat, *((turn and turn.answer) or "–" for turn in turns)] for seat, turns in answers]
        yield from paragraphs_of(Table(head, rows), 3, locale)
    yield from _sections(report.transcript, 3, locale)


def _reading_notes(report: Report, locale: Locale) -> Iterator[str]:
    """One line for each. Markdown cannot fold them without HTML, so they are for the end of the report."""
    lists = [block for section in report.evidence for block in section.blocks if isinstance(block, Bibliography)]
    noted = [entry for sources in lists for entry in (*sources.main, *sources.rest) if entry.notes]
    if noted:
        yield f"## {locale.say('reading_notes')}"
    for entry in noted:
        yield f"### {literal(f'{entry.id} {entry.title}')}"
        yield "\n".join(" ".join(["-", _statement(note, locale), *map(_quote, note.quotes)]) for note in entry.notes)


def _turn(turn: ShownTurn, locale: Locale) -> Iterator[str]:
    yield f"#### {literal(', '.join(filter(None, [turn.seat, turn.persona])))}"
    yield f"**{literal(turn.stance)}**" if turn.stance else ""
    yield from (f"> **{literal(alert)}**" for alert in turn.alerts)
    yield rewritten(turn.thesis, top_heading=5)
    yield rewritten(turn.analysis, top_heading=5)
    if turn.arguments:
        # Without a line between them, the arguments would join a list that ends the analysis.
        yield f"*{locale.say('arguments')}*"
        yield _prose_bullets(turn.arguments, top_heading=5)
    yield from map(literal, [turn.challenge, *turn.notes])
    if turn.quotes:
        yield f"*{locale.say('quotes')}*"
        yield quote_list(turn.quotes)
    if turn.tools:
        yield f"*{locale.say('tools')}*"
        yield _bullets(use.line for use in turn.tools)


def _review_finding(finding: ShownFinding, level: int, locale: Locale) -> Iterator[str]:
    yield f"{'#' * level} {literal(f'{finding.id} {finding.title}')}"
    yield f"**{literal(' · '.join(finding.labels))}** {literal(finding.place)}".strip()
    if finding.code:
        yield fenced(listing(finding.code))
    elif finding.passage:
        yield f"> {literal(''.join(finding.passage))}"
    yield rewritten(finding.detail, top_heading=level + 1)
    if finding.fix:
        yield rewritten(introduced(locale.say("pair", name=locale.say("review_fix"), value=""), finding.fix), level + 1)
    yield _bullets([*finding.notes, *finding.other_words])


def listing(code: Sequence[ShownLine]) -> str:
    """Numbered lines, with > before those that are quoted."""
    width = max(len(str(line.number)) for line in code)
    return "\n".join(
        f"{'>' if line.quoted else ' '} {line.number:{width}} {line.sign or ' '} {line.text}".rstrip() for line in code
    )


def _prose_bullets(items: Iterable[str], top_heading: int) -> str:
    # Rewritten as one list, so that what is checked is what a viewer reads.
    return rewritten("\n".join("- " + item.replace("\n", "\n  ") for item in items), top_heading)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {literal(line)}" for line in lines)


def quote_list(quotes: Iterable[Quote]) -> str:
    return "\n".join(f"- {_quote(quote)}" for quote in quotes)


def _quote(quote: Quote) -> str:
    citation = f"[{literal(quote.citation[1:-1])}]" if quote.source else literal(quote.citation)
    words = _in_sentence(quote) if quote.in_sentence else literal(quote.shown)
    return f"**{quote.mark}** {citation} {' – '.join(filter(None, [words, literal(quote.remark)]))}".strip()


def _in_sentence(quote: Quote) -> str:
    gap_before, gap_after = (edge if edge.isspace() else "" for edge in (quote.before[-1], quote.after[0]))
    # Stars that touch a letter on their outer side may be no emphasis, as in a script without spaces.
    stars = "" if quote.before[-1].isalnum() or quote.after[0].isalnum() else "**"
    before, after = literal(quote.before.rstrip()), literal(quote.after.lstrip())
    return f"{before}{gap_before}{stars}{literal(quote.words)}{stars}{gap_after}{after}"


def _statement(finding: Finding, locale: Locale) -> str:
    statement = literal(finding.statement)
    if finding.tone == "refuted" and statement:
        statement = f"~~{statement}~~"
    return locale.say("pair", name=f"**{finding.label}**", value=statement) if finding.label else statement


def _finding(finding: Finding, locale: Locale) -> str:
    return "\n  - ".join(
        [f"- {_statement(finding, locale)}", *map(literal, finding.lines), *map(_quote, finding.quotes)]
    )


def _reference(entry: Reference, locale: Locale, separator: str) -> str:
    # Some viewers decode a character reference even between angle brackets.
    address = f"<{entry.link.replace('&#', '&%23')}>" if entry.link else literal(entry.address)
    notes = locale.count("note", len(entry.notes)) + "." if entry.notes else ""
    parts = [
        f"- **{literal(entry.id)}** {literal(entry.title)}",
        address,
        literal(f"{entry.about}, SHA-256 {entry.sha256}"),
        literal(f"{entry.read} {notes}"),
        *map(literal, entry.gaps),
    ]
    return separator.join(filter(None, parts))
