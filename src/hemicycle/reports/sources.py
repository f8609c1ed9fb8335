"""A debate's numbered sources, as inert text, and the citations that point to them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC

from hemicycle.core.debate import Debate
from hemicycle.core.source import Fact, Source
from hemicycle.reports import prose
from hemicycle.reports.coverage import coverage
from hemicycle.reports.quotes import Finding, Quote, Quoter
from hemicycle.reports.research import refuted_in
from hemicycle.reports.safe import inert_line
from hemicycle.reports.voice import Voice
from hemicycle.rules.citations import CITATION

SOURCE_ID = re.compile(r"S\d+")
_MOST_UNCITED_ATTACHMENTS = 5


@dataclass(frozen=True)
class Reference:
    id: str
    attachment: bool
    title: str
    address: str
    """Nothing if it only repeats the title."""
    link: str
    """The address, encoded, if it is on the web."""
    about: str
    """Its kind, its length in pages and its date."""
    sha256: str
    read: str
    gaps: list[str]
    """What was not read, and the caveats."""
    notes: list[Finding]


@dataclass(frozen=True)
class Bibliography:
    main: list[Reference]
    """Those that are cited, every attachment with a gap, and the others short of a whole folder."""
    rest: list[Reference]
    rest_count: str
    """What `rest` holds, in words."""
    legend: list[str]
    """What the marks on quotes and citations mean."""


def bibliography(
    debate: Debate, texts: Iterable[str], quotes: Iterable[Quote], most_ranges: int | None = None
) -> Bibliography:
    """The sources, for a display that shows these texts and these quotes."""
    voice, quoter, quotes = Voice.of(debate), Quoter.of(debate), list(quotes)
    cited = {name for text in texts for found in CITATION.finditer(text) for name in SOURCE_ID.findall(found[0])}
    cited |= {quote.source for quote in quotes}
    every = [_reference(source, debate, quoter, most_ranges) for source in debate.sources]
    uncited = [entry for entry in every if entry.attachment and entry.id not in cited]
    uncited.sort(key=lambda entry: not entry.gaps)
    kept = cited | {entry.id for rank, entry in enumerate(uncited) if entry.gaps or rank < _MOST_UNCITED_ATTACHMENTS}
    main, rest = [entry for entry in every if entry.id in kept], [entry for entry in every if entry.id not in kept]
    legend = [voice.say("checked_means")] if any(quote.checked for quote in quotes) else []
    if every and cited - quoter.source_ids:
        legend.append(voice.say("unknown_means"))
    return Bibliography(main, rest, _counted(rest, voice), legend)


def telling_date(source: Source, among: Sequence[Source]) -> str:
    """If another source of its kind has its title, the shortest date that tells them apart."""
    twins = [other for other in among if other.title == source.title and other.kind == source.kind]
    moments = {twin.retrieved_at.astimezone(UTC).replace(microsecond=0) for twin in twins}
    if len(twins) < 2:
        return ""
    forms = ("%Y-%m-%d", "%Y-%m-%d %H:%M UTC", "%Y-%m-%d %H:%M:%S UTC")
    form = next(form for form in forms if len({moment.strftime(form) for moment in moments}) == len(moments))
    return source.retrieved_at.astimezone(UTC).strftime(form if len(moments) > 1 else forms[-1])


def _reference(source: Source, debate: Debate, quoter: Quoter, most_ranges: int | None) -> Reference:
    voice, address = Voice.of(debate), inert_line(source.address)
    title = inert_line(source.title) or address
    link = prose.parser().normalizeLink(address) if prose.on_the_web(address) else ""
    read, unread = coverage(source, voice, most_ranges)
    length = voice.count("slide" if source.slides else "page", source.pages) if source.pages else ""
    date = telling_date(source, debate.sources) or f"{source.retrieved_at:%Y-%m-%d}"
    distinct = {note.model_dump_json(): note for note in source.notes}
    return Reference(
        id=inert_line(source.id),
        attachment=source.kind == "attachment",
        title=title,
        address=address if link or address != title else "",
        link=link,
        about=", ".join(filter(None, [voice.say(f"kind_{source.kind}"), length, date])),
        sha256=inert_line(source.sha256),
        read=" ".join(read),
        gaps=[line for line in (" ".join(unread), *map(inert_line, source.caveats)) if line],
        notes=[_note(note, debate, quoter) for note in distinct.values()],
    )


def _note(note: Fact, debate: Debate, quoter: Quoter) -> Finding:
    found = quoter.finding(note)
    if refuted_in(note.statement, debate):
        return replace(found, label=Voice.of(debate).say("label_refuted"), tone="refuted")
    return found


def _counted(rest: list[Reference], voice: Voice) -> str:
    files = [entry for entry in rest if entry.attachment]
    parts = [voice.count("attachment", len(files))] if files else []
    if others := len(rest) - len(files):
        parts.append(voice.count("found_source", others))
    return voice.say("not_cited", sources=", ".join(parts)) if parts else ""
