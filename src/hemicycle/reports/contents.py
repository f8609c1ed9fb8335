"""All that an exported report holds, whatever its format."""

from dataclasses import dataclass

from hemicycle.core.debate import Debate
from hemicycle.core.request import SEATED
from hemicycle.reports.outline import Outline, Section, outline
from hemicycle.reports.particulars import particulars
from hemicycle.reports.quotes import Quote, verdict_quotes
from hemicycle.reports.sources import Bibliography, bibliography
from hemicycle.reports.transcript import Sitting, Speech, course, sittings
from hemicycle.reports.voice import Voice


@dataclass(frozen=True)
class Contents:
    told: Outline
    quotes: list[Quote]
    sources: Bibliography
    sittings: list[Sitting]
    course: dict[str, list[Speech | None]]
    """Only a debate has one: roles do not answer round after round."""
    particulars: list[Section]


def contents(debate: Debate) -> Contents:
    told, held, quotes = outline(debate), sittings(debate), verdict_quotes(debate)
    speeches = [speech for sitting in held for speech in sitting.speeches]
    findings = [finding for chapter in told.chapters for finding in chapter.findings()]
    texts = [*told.texts(), *(text for said in speeches for text in (said.thesis, said.analysis, *said.arguments))]
    texts += [finding.text for finding in findings]
    every_quote = [
        *quotes,
        *(quote for speech in speeches for quote in speech.quotes),
        *(quote for finding in findings for quote in finding.quotes),
    ]
    sources = bibliography(debate, texts, every_quote)
    meaning = Voice.of(debate).say("checked_means")
    if meaning not in sources.legend and any(source.notes for source in debate.sources):
        sources.legend.insert(0, meaning)
    rounds = course(held) if debate.protocol in SEATED else {}
    return Contents(told, quotes, sources, held, rounds, particulars(debate))
