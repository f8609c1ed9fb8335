"""A report's quotes and numbered sources, and how much of each source the models read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC
from itertools import groupby

from hemicycle.core.blocks import Bibliography, Finding, Quote, Quoter, Quotes, Reference, Roster
from hemicycle.core.debate import Debate
from hemicycle.core.locale import Locale
from hemicycle.core.source import Evidence, Fact, Source
from hemicycle.core.text import inert_line
from hemicycle.protocols.registry import display_of
from hemicycle.reports import prose
from hemicycle.rules.citations import CITATION
from hemicycle.rules.fidelity import negated

_MOST_QUOTES = 5
_LONGEST_QUOTE = 300

SOURCE_ID = re.compile(r"S\d+")
_MOST_UNCITED_ATTACHMENTS = 5


def runs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each run of consecutive numbers."""
    grouped = groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])
    return [(run[0][1], run[-1][1]) for run in (list(pairs) for _, pairs in grouped)]


def page_ranges(pages: Iterable[int], locale: Locale, most: int | None = None) -> str:
    """As in "1–12, 15". Past `most` ranges, the rest are counted."""
    every = runs(pages)
    shown, left = every[:most], every[len(every[:most]) :]
    listed = ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in shown)
    count = sum(last - first + 1 for first, last in left)
    return locale.say("and_more", listed=listed, count=locale.number(count)) if left else listed


def coverage(source: Source, locale: Locale, most_ranges: int | None = None) -> tuple[list[str], list[str]]:
    """What was read of a source, and what was not."""

    def pages(key: str, numbers: Iterable[int]) -> list[str]:
        listed = page_ranges(numbers, locale, most_ranges)
        return [locale.say(key, pages=listed)] if listed else []

    blank = pages("pages_without_text", source.pages_without_text)
    if source.coverage is None:
        return [], [locale.say("not_read"), *blank] if source.kind == "attachment" else blank
    way, whole = locale.say(f"coverage_{source.coverage}"), source.coverage == "whole"
    if whole and (blank or source.caveats):
        way = locale.say("coverage_all_text")
    if source.pages:
        with_text = set(range(1, source.pages + 1)).difference(source.pages_without_text)
        read = with_text if whole else with_text.intersection(source.pages_read)
        # Chosen passages may come from any page.
        key = "pages_read_in_part" if source.coverage == "passages" else "pages_not_read"
        return [way, *pages("pages_read", read)], [*blank, *pages(key, with_text - read)]
    if whole or source.characters_read >= source.characters:
        return [way], blank
    percent = 100 * source.characters_read // source.characters
    return [way], [*blank, locale.say("share_read", percent=percent) if percent else locale.say("little_read")]


def verdict_quotes(debate: Debate, locale: Locale) -> list[Quote]:
    """The verdict's quotes; and the seats' last ones, if it has none or if some quote failed its check."""
    if not debate.sources or debate.verdict is None:
        return []
    quoter, own, by_seats = Quoter.of(debate, locale), debate.verdict.evidence, final_quotes(debate)
    quotes = quoter.quotes(own)
    if own and all(cited.verified for cited in (*own, *(cited for cited, _ in by_seats))):
        return quotes
    holders: dict[Quote, list[str]] = {}
    for cited, seat in by_seats:
        holders.setdefault(quoter.quote(cited), []).append(seat)
    say, roster = locale.say, Roster(debate.participants)
    return quotes + [
        replace(quote, remark=say("cited_by", seats=roster.names(dict.fromkeys(seats))))
        for quote, seats in holders.items()
        if quote not in quotes
    ]


def final_quotes(debate: Debate) -> list[tuple[Evidence, str]]:
    last: dict[str, list[Evidence]] = {}
    for turn in debate.turns:
        if turn.position:
            # A council's focused debate adds to an opinion, where a debate's round replaces it.
            kept = last.get(turn.participant_id, []) if turn.phase == "focused_debate" else []
            last[turn.participant_id] = [*kept, *turn.position.evidence]
    return [(cited, seat) for seat, evidence in last.items() for cited in evidence]


def fewer(quotes: list[Quote], locale: Locale) -> Quotes:
    """As many as a screen can hold. The unverified ones have the first claim to most of the room.

    One that leaves out a negation of its sentence always stays.
    """
    first = [quote for quote in quotes if not quote.checked][: _MOST_QUOTES - 2]
    room = [*first, *(quote for quote in quotes if quote not in first)][:_MOST_QUOTES]
    kept = [quote for quote in quotes if quote in room or negated(quote.before + quote.after)]
    rest = [quote for quote in quotes if quote not in kept]
    more = locale.count("more_quote", len(rest)) if rest else ""
    if unverified := sum(not quote.checked for quote in rest):
        more = locale.say("of_which_unverified", quotes=more, count=unverified)
    return Quotes([shortened(quote) for quote in kept], more)


def shortened(quote: Quote) -> Quote:
    if len(quote.words) <= _LONGEST_QUOTE or (quote.checked and negated(quote.words[_LONGEST_QUOTE - 90 : -50])):
        return quote
    # The end stays, for its closing mark and because a sentence's last words can turn it round.
    return replace(quote, words=f"{quote.words[: _LONGEST_QUOTE - 80]} […] {quote.words[-60:]}")


def bibliography(
    debate: Debate, locale: Locale, texts: Iterable[str], quotes: Iterable[Quote], most_ranges: int | None = None
) -> tuple[Bibliography, list[str]]:
    """The sources, for a display that shows these texts and these quotes; and what their marks mean."""
    quoter, quotes = Quoter.of(debate, locale), list(quotes)
    cited = {name for text in texts for found in CITATION.finditer(text) for name in SOURCE_ID.findall(found[0])}
    cited |= {quote.source for quote in quotes} | {one.id for one in debate.sources if one.kind == "repository"}
    every = [_reference(source, debate, locale, most_ranges) for source in debate.sources]
    uncited = [entry for entry in every if entry.attachment and entry.id not in cited]
    uncited.sort(key=lambda entry: not entry.gaps)
    kept = cited | {entry.id for rank, entry in enumerate(uncited) if entry.gaps or rank < _MOST_UNCITED_ATTACHMENTS}
    main, rest = [entry for entry in every if entry.id in kept], [entry for entry in every if entry.id not in kept]
    legend = [locale.say("checked_means")] if any(quote.checked for quote in quotes) else []
    if every and cited - quoter.source_ids:
        legend.append(locale.say("unknown_means"))
    return Bibliography(main, rest, _counted(rest, locale)), legend


def telling_date(source: Source, among: Sequence[Source]) -> str:
    """If another source of its kind has its title, the shortest date that tells them apart."""
    twins = [other for other in among if other.title == source.title and other.kind == source.kind]
    moments = {twin.retrieved_at.astimezone(UTC).replace(microsecond=0) for twin in twins}
    if len(twins) < 2:
        return ""
    forms = ("%Y-%m-%d", "%Y-%m-%d %H:%M UTC", "%Y-%m-%d %H:%M:%S UTC")
    form = next(form for form in forms if len({moment.strftime(form) for moment in moments}) == len(moments))
    return source.retrieved_at.astimezone(UTC).strftime(form if len(moments) > 1 else forms[-1])


def _reference(source: Source, debate: Debate, locale: Locale, most_ranges: int | None) -> Reference:
    address = inert_line(source.address)
    title = inert_line(source.title) or address
    link = prose.parser().normalizeLink(address) if prose.on_the_web(address) else ""
    read, unread = coverage(source, locale, most_ranges)
    unit = "file" if source.kind == "repository" else "slide" if source.slides else "page"
    length = locale.count(unit, source.pages) if source.pages else ""
    date = telling_date(source, debate.sources) or f"{source.retrieved_at:%Y-%m-%d}"
    distinct = {note.model_dump_json(): note for note in source.notes}
    return Reference(
        id=inert_line(source.id),
        attachment=source.kind == "attachment",
        title=title,
        address=address if link or address != title else "",
        link=link,
        about=", ".join(filter(None, [locale.say(f"kind_{source.kind}"), length, date])),
        sha256=inert_line(source.sha256),
        read=" ".join(read),
        gaps=[line for line in (" ".join(unread), *map(inert_line, source.caveats)) if line],
        notes=[_note(note, debate, locale) for note in distinct.values()],
    )


def _note(note: Fact, debate: Debate, locale: Locale) -> Finding:
    found = Quoter.of(debate, locale).finding(note)
    if display_of(debate.protocol).refuted_in(note.statement, debate):
        return replace(found, label=locale.say("label_refuted"), tone="refuted")
    return found


def _counted(rest: list[Reference], locale: Locale) -> str:
    files = [entry for entry in rest if entry.attachment]
    parts = [locale.count("attachment", len(files))] if files else []
    if others := len(rest) - len(files):
        parts.append(locale.count("found_source", others))
    return locale.say("not_cited", sources=", ".join(parts)) if parts else ""
