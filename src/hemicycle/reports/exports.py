"""The formats in which a debate is written out."""

from collections.abc import Callable
from dataclasses import dataclass

from hemicycle.core.debate import Debate
from hemicycle.core.details import ReviewDetails
from hemicycle.core.errors import InputError, Option
from hemicycle.core.findings import ReviewFinding
from hemicycle.reports.github import review_of
from hemicycle.reports.html import to_html
from hemicycle.reports.markdown import to_markdown
from hemicycle.reports.sarif import sarif_of
from hemicycle.reports.saving import to_json


@dataclass(frozen=True)
class Export:
    write: Callable[[Debate], str]
    media_type: str
    extension: str


def to_sarif(debate: Debate) -> str:
    """A finished review's findings, for code scanning."""
    return to_json(sarif_of(debate, _findings(debate)))


def to_github(debate: Debate) -> str:
    """A finished review, as the body of a request that reviews a pull request."""
    return to_json(review_of(debate, _findings(debate)))


def _findings(debate: Debate) -> list[ReviewFinding]:
    """An empty list from an unfinished review would close every alert."""
    if not (isinstance(debate.details, ReviewDetails) and debate.verdict):
        raise InputError(
            "Only a finished review has findings to write in this format. Choose another ", Option("format"), "."
        )
    return debate.verdict.findings


EXPORTS = {
    "markdown": Export(to_markdown, "text/markdown", "md"),
    "html": Export(to_html, "text/html", "html"),
    "json": Export(to_json, "application/json", "json"),
    "sarif": Export(to_sarif, "application/sarif+json", "sarif"),
    "github": Export(to_github, "application/json", "github.json"),
}
