"""A fusion as blocks: the answer, the report with who stands behind it, then the contradictions."""

import re
from collections.abc import Mapping
from typing import Any, cast

from hemicycle.core.blocks import Backed, Block, Heading, Items, Markdown, Roster, Section, listed
from hemicycle.core.debate import Debate, Estimate, Phase
from hemicycle.core.details import Audit, Details, FuseDetails
from hemicycle.core.locale import Locale
from hemicycle.core.text import inert, inert_line, one_line
from hemicycle.core.verdict import Point, Verdict
from hemicycle.protocols.base import Decision, Display
from hemicycle.protocols.fuse.prose import joined, paragraphs_of, unwrapped
from hemicycle.rules.citations import CITATION
from hemicycle.rules.points import sentences_of

_LONGEST_ANSWER = 300
_HEADING = re.compile(r"(#{1,6}) ")
_ONLY_A_LABEL = re.compile(
    r"(?i)#.*|\W*|\W*(?:\w+ )?(?:summary|answer|overview|recommendation|conclusion|tl;dr|résumé|réponse|recommandation"
    r"|synthèse|bref)(?: \w+)?[*: \u00a0]*"
)
_WRITTEN_IN = re.compile(r"report/(\d+)(?:/more/\d+)?")


def opening_of(report: str) -> tuple[str, str]:
    """Its first sentence as plain words, and the paragraph that this begins."""
    paragraphs = (report[start:end].strip() for start, end in paragraphs_of(report))
    said = (
        (sentence, one)
        for one in paragraphs
        for sentence in sentences_of(one, titles=not one.startswith("|"))
        if not _ONLY_A_LABEL.fullmatch(sentence)
    )
    sentence, first = next(said, (report.strip(), report.strip()))
    plain = re.sub(rf" ?(?:{CITATION.pattern})", "", sentence[: 4 * _LONGEST_ANSWER])
    plain = re.sub(r"(?<!\w)\*\*|\*\*(?!\w)|`|(?<![\w*])[*_](?=\w)|(?<=[^\s*])[*_](?![\w*])|^#+ ", "", plain).rstrip(
        " :"
    )
    return one_line(re.sub(r"\[([^\]]+)\]\([^)]*\)", r"\1", plain), _LONGEST_ANSWER), first


class FuseDisplay(Display):
    longest_run = "every draft at its longest"
    has_answers = False

    def decision(self, debate: Debate, locale: Locale) -> Decision:
        details, verdict = cast(FuseDetails, debate.details), debate.verdict
        if not (verdict and details.audit):
            return Decision()
        roster = Roster(debate.participants)
        writer = verdict.synthesizer_model
        standing = locale.say("fuse_by", count=len(details.drafts), writer=roster.model(writer)) if writer else ""
        if details.contradictions:
            standing += f" {locale.count('fuse_contradiction', len(details.contradictions))}"
        body = [Section("report", locale.say("report"), [_report(verdict, details, roster)])]
        kept = listed(locale, fuse_kept=[_kept(details.audit, roster, locale)])
        return Decision(standing.strip(), kept, with_vote=False, body=body)

    def sections(self, debate: Debate, locale: Locale) -> list[Section]:
        details, roster = cast(FuseDetails, debate.details), Roster(debate.participants)

        def said(point: Point) -> str:
            return locale.say("pair", name=roster.names(point.participant_ids), value=point.text)

        blocks: list[Block] = []
        for one in details.contradictions:
            blocks += [
                Heading(inert_line(one.about)),
                Items([said(point) for side in one.sides for point in side], markdown=True),
            ]
        invented = (
            [locale.say("pair", name=one.text, value=one.sentence) for one in details.audit.unsupported]
            if details.audit
            else []
        )
        gaps = list(map(inert_line, debate.verdict.unresolved_questions)) if debate.verdict else []
        opposed = [Section("contradictions", locale.say("fuse_contradictions"), blocks)] if blocks else []
        return [*opposed, *listed(locale, fuse_gaps=gaps, fuse_unsupported=invented)]

    def gist(self, data: dict[str, Any], locale: Locale) -> str:
        return locale.say("fuse_draft", name=data.get("draft"), words=data.get("words"))

    def report_so_far(self, written: Mapping[str, str]) -> str | None:
        turns = [(found[1], text) for place, text in written.items() if (found := _WRITTEN_IN.fullmatch(place))]
        return unwrapped(joined([text for writer, text in turns if writer == turns[-1][0]]))

    def stages(self, details: Details) -> list[Phase]:
        return ["opening", "mapping", "verdict", "repair"]

    def course(self, estimate: Estimate, locale: Locale) -> tuple[str, str]:
        return "Protocol", "fuse: drafts, a map, the report, and one repair if much is lost"


def _report(verdict: Verdict, details: FuseDetails, roster: Roster) -> Markdown:
    texts = [inert(verdict.report[one.start : one.end]) for one in details.paragraphs]
    levels = [len(found[1]) if (found := _HEADING.match(text)) else 0 for text in texts]
    top = min(filter(None, levels), default=0)
    parts = []
    for paragraph, text, level in zip(details.paragraphs, texts, levels, strict=True):
        drafts = {
            inert_line(name): roster.title(details.drafts.get(name, name)) for name in paragraph.drafts if not level
        }
        parts.append(Backed(text, max(0, level - top), drafts))
    return Markdown(inert(verdict.report), parts)


def _kept(audit: Audit, roster: Roster, locale: Locale) -> str:
    seats = (
        locale.say("fuse_share", seat=roster.name(seat), percent=round(100 * share))
        for seat, share in audit.seats.items()
    )
    return locale.say(
        "fuse_kept_line", percent=round(100 * audit.kept), points=locale.number(audit.points), seats=", ".join(seats)
    )
