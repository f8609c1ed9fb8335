"""The formats in which a debate is written out."""

from collections.abc import Callable
from dataclasses import dataclass

from hemicycle.core.debate import REPORT_ONLY, Debate
from hemicycle.core.details import CouncilDetails, ReviewDetails
from hemicycle.core.errors import InputError, Option
from hemicycle.core.findings import ReviewFinding
from hemicycle.core.verdict import Tally
from hemicycle.reports.github import review_of
from hemicycle.reports.html import to_html
from hemicycle.reports.markdown import to_markdown
from hemicycle.reports.report import without_notes
from hemicycle.reports.sarif import sarif_of
from hemicycle.reports.saving import to_json
from hemicycle.reports.sources import final_quotes
from hemicycle.reports.word import to_docx


@dataclass(frozen=True)
class Export:
    write: Callable[..., str | bytes]
    """It takes the debate, `report_only` and `language`."""
    media_type: str
    extension: str


def to_sarif(debate: Debate) -> str:
    """A finished review's findings, for code scanning."""
    return to_json(sarif_of(debate, _findings(debate)))


def to_github(debate: Debate) -> str:
    """A finished review, as the body of a request that reviews a pull request."""
    return to_json(review_of(debate, _findings(debate)))


def _as_json(debate: Debate, *, report_only: bool = False, language: str | None = None) -> str:
    return to_json(without_transcript(debate) if report_only else debate)


def without_transcript(debate: Debate) -> Debate:
    """Of what the seats said, only the first and last positions of those who ever differed stay: the dissent."""
    tally = debate.verdict.tally if debate.verdict else Tally()
    dissenters = {switch.participant_id for switch in tally.switches}
    if debate.verdict and (len(tally.camps) > 1 or debate.verdict.overruled_vote or debate.verdict.ruling):
        dissenters.update(*tally.camps.values())
    positions = {
        seat: [*points[:1], *points[1:][-1:]]
        for seat, points in debate.stats.position_evolution.items()
        if seat in dissenters
    }
    changes = {
        "opening_turns": [],
        "rounds": [],
        "stats": debate.stats.model_copy(update={"position_evolution": positions}),
        "metadata": debate.metadata | {REPORT_ONLY: True},
    }
    if debate.verdict and not debate.verdict.evidence:
        quotes = list(dict.fromkeys(cited for cited, _ in final_quotes(debate)))
        changes["verdict"] = debate.verdict.model_copy(update={"evidence": quotes})
    if isinstance(debate.details, CouncilDetails):
        changes["details"] = debate.details.model_copy(update={"cards": []})
    return without_notes(debate).model_copy(update=changes)


def _findings(debate: Debate) -> list[ReviewFinding]:
    """An empty list from an unfinished review would close every alert."""
    if not (isinstance(debate.details, ReviewDetails) and debate.verdict):
        raise InputError("This format is only for a finished review. Choose another ", Option("format"), ".")
    return debate.verdict.findings


EXPORTS = {
    "markdown": Export(to_markdown, "text/markdown", "md"),
    "html": Export(to_html, "text/html", "html"),
    "docx": Export(to_docx, "application/vnd.openxmlformats-officedocument.wordprocessingml.document", "docx"),
    "json": Export(_as_json, "application/json", "json"),
    "sarif": Export(lambda debate, **_: to_sarif(debate), "application/sarif+json", "sarif"),
    "github": Export(lambda debate, **_: to_github(debate), "application/json", "github.json"),
}
