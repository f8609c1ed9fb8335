"""The claims, quotes and sources of a verdict, cut down to what a screen can hold. The reports have them all."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from rich.console import Group, RenderableType
from rich.text import Text

from hemicycle.cli.terminal.layout import fact, labelled
from hemicycle.core.debate import Debate
from hemicycle.reports.chapter import Chapter
from hemicycle.reports.outline import Outline
from hemicycle.reports.quotes import Finding, Quote, verdict_quotes
from hemicycle.reports.sources import Bibliography, Reference, bibliography
from hemicycle.reports.voice import Voice
from hemicycle.rules.fidelity import negated

_MOST_QUOTES = 5
_MOST_CLAIMS = 5
_MOST_RANGES = 6
_LONGEST_QUOTE = 300
_LONGEST_TITLE = 120
_TONES = {"confirmed": "green", "stated": "yellow", "uncertain": "yellow", "refuted": "bold red"}


def grounds(debate: Debate, told: Outline) -> list[RenderableType]:
    """The blocks that follow the report. There are none in a debate without sources."""
    voice = Voice.of(debate)
    blocks: list[RenderableType] = []
    claims: list[Finding] = []
    for part in told.chapters:
        if part.key == "claims":
            claims = _chosen_claims(part)
            blocks.append(Group(Text(part.lines[0], "bold"), listed(_finding(claim, voice) for claim in claims)))
    shown = [quote for claim in claims for quote in claim.quotes]
    given = {(quote.citation, quote.words) for quote in shown}
    quotes = [quote for quote in verdict_quotes(debate) if (quote.citation, quote.words) not in given]
    chosen = _chosen_quotes(quotes)
    sources = bibliography(debate, [*told.texts(), *(claim.text for claim in claims)], [*shown, *chosen], _MOST_RANGES)
    rows: list[RenderableType] = []
    if chosen:
        rest = _other_quotes([quote for quote in quotes if quote not in chosen], voice)
        rows.append(fact(voice.say("quotes"), listed([*(quoted(_cut(quote)) for quote in chosen), *rest])))
    if debate.sources:
        rows.append(fact(voice.say("sources"), _sources(sources)))
    if rows:
        blocks.append(Group(*rows))
    return [*blocks, Text(" ".join(sources.legend), "dim")] if sources.legend else blocks


def chapter(part: Chapter, voice: Voice) -> Iterator[RenderableType]:
    yield Group(Text(part.title, "bold"), *map(Text, part.lines))
    for heading, findings in part.groups.items():
        items = listed(_finding(finding, voice) for finding in findings)
        yield Group(Text(heading, "bold"), items) if heading else items


def listed(items: Iterable[RenderableType]) -> RenderableType:
    return labelled(((Text("-"), item) for item in items), gap=1)


def quoted(quote: Quote) -> Text:
    mark = Text(quote.mark, "green" if quote.checked else "bold yellow")
    words = Text.assemble(" ", quote.before, (quote.shown, "bold" if quote.in_sentence else ""), quote.after)
    words.rstrip()
    return Text.assemble(mark, f" {quote.citation}", words, (quote.remark and f" – {quote.remark}", "dim"))


def _chosen_claims(part: Chapter) -> list[Finding]:
    """The first that the fact-checker took up, then every refuted one, each with its main quote."""
    every = [replace(claim, quotes=claim.quotes[:1]) for claim in part.findings()]
    refuted = [claim for claim in every if claim.tone == "refuted"]
    standing = [claim for claim in every if claim.tone != "refuted"]
    labelled_ones = [claim for claim in standing if claim.tone]
    return [*(replace(claim, lines=[]) for claim in (labelled_ones or standing)[:_MOST_CLAIMS]), *refuted]


def _chosen_quotes(quotes: list[Quote]) -> list[Quote]:
    """When some must go, the unverified ones have the first claim to most of the room.

    One that leaves out a negation of its sentence always stays.
    """
    unverified = [quote for quote in quotes if not quote.checked]
    first = unverified[: _MOST_QUOTES - 2]
    kept = [*first, *(quote for quote in quotes if quote not in first)][:_MOST_QUOTES]
    return [quote for quote in quotes if quote in kept or negated(quote.before + quote.after)]


def _other_quotes(rest: list[Quote], voice: Voice) -> Iterator[Text]:
    if rest:
        line, unverified = voice.count("more_quote", len(rest)), sum(not quote.checked for quote in rest)
        yield Text(voice.say("of_which_unverified", quotes=line, count=unverified) if unverified else line, "dim")


def _cut(quote: Quote) -> Quote:
    if len(quote.words) <= _LONGEST_QUOTE or (quote.checked and negated(quote.words[_LONGEST_QUOTE - 90 : -50])):
        return quote
    # The end stays, for its closing mark and because a sentence's last words can turn it round.
    return replace(quote, words=f"{quote.words[: _LONGEST_QUOTE - 80]} […] {quote.words[-60:]}")


def _finding(finding: Finding, voice: Voice) -> RenderableType:
    head = Text(finding.statement)
    if finding.label:
        statement = voice.say("quoted", answer=finding.statement) if finding.tone == "refuted" else finding.statement
        head = Text(voice.say("pair", name=finding.label, value=statement))
        head.stylize(_TONES.get(finding.tone, "dim"), 0, len(finding.label))
        if finding.tone == "refuted":
            head.stylize("strike", len(head) - len(statement))
    return Group(head, *map(Text, finding.lines), *(quoted(_cut(quote)) for quote in finding.quotes))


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
