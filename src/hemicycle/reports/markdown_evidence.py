"""Quotes, sources and a protocol's own chapters, as Markdown."""

from collections.abc import Iterable, Iterator

from hemicycle.reports.chapter import Chapter
from hemicycle.reports.quotes import Finding, Quote
from hemicycle.reports.rewriting import literal, table
from hemicycle.reports.sources import Bibliography, Reference
from hemicycle.reports.voice import Voice


def quote_list(quotes: Iterable[Quote]) -> str:
    return "\n".join(f"- {_quote(quote)}" for quote in quotes)


def chapter(part: Chapter, voice: Voice) -> Iterator[str]:
    yield f"## {part.title}"
    if part.table:
        yield table([[literal(cell) for cell in row] for row in part.table])
    yield from map(literal, part.lines)
    for heading, findings in part.groups.items():
        yield heading and f"### {heading}"
        yield "\n".join(_finding(finding, voice) for finding in findings)


def evidence(quotes: list[Quote], sources: Bibliography, voice: Voice) -> Iterator[str]:
    if not sources.main and not sources.rest:
        return
    yield f"## {voice.say('evidence')}"
    yield " ".join(sources.legend)
    if quotes:
        yield f"### {voice.say('quotes')}"
        yield quote_list(quotes)
    yield f"### {voice.say('sources')}"
    yield "\n".join(_reference(entry, voice, "\n  - ") for entry in sources.main)
    yield sources.rest_count
    yield "\n".join(_reference(entry, voice, " · ") for entry in sources.rest)


def reading_notes(sources: Bibliography, voice: Voice) -> Iterator[str]:
    """One line for each. Markdown cannot fold them without HTML, so they are for the end of the report."""
    noted = [entry for entry in (*sources.main, *sources.rest) if entry.notes]
    if noted:
        yield f"## {voice.say('reading_notes')}"
    for entry in noted:
        yield f"### {literal(f'{entry.id} {entry.title}')}"
        yield "\n".join(" ".join(["-", _statement(note, voice), *map(_quote, note.quotes)]) for note in entry.notes)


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


def _statement(finding: Finding, voice: Voice) -> str:
    statement = literal(finding.statement)
    if finding.tone == "refuted" and statement:
        statement = f"~~{statement}~~"
    return voice.say("pair", name=f"**{finding.label}**", value=statement) if finding.label else statement


def _finding(finding: Finding, voice: Voice) -> str:
    return "\n  - ".join(
        [f"- {_statement(finding, voice)}", *map(literal, finding.lines), *map(_quote, finding.quotes)]
    )


def _reference(entry: Reference, voice: Voice, separator: str) -> str:
    # Some viewers decode a character reference even between angle brackets.
    address = f"<{entry.link.replace('&#', '&%23')}>" if entry.link else literal(entry.address)
    notes = voice.count("note", len(entry.notes)) + "." if entry.notes else ""
    parts = [
        f"- **{literal(entry.id)}** {literal(entry.title)}",
        address,
        literal(f"{entry.about}, SHA-256 {entry.sha256}"),
        literal(f"{entry.read} {notes}"),
        *map(literal, entry.gaps),
    ]
    return separator.join(filter(None, parts))
