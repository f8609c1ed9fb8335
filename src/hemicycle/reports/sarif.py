"""A review's findings in SARIF 2.1.0, as GitHub's code scanning takes it."""

import hashlib
import posixpath
import re
from collections import Counter
from typing import Any, cast
from urllib.parse import quote

from hemicycle import __version__
from hemicycle.core.blocks import Roster
from hemicycle.core.debate import Debate
from hemicycle.core.details import ReviewDetails
from hemicycle.core.findings import BACKED, ReviewFinding
from hemicycle.core.locale import Locale
from hemicycle.core.text import inert_line
from hemicycle.protocols.review.display import shown

# There is one rule, since an alert is closed and opened again whenever its rule changes.
_RULE = {
    "id": "hemicycle/finding",
    "shortDescription": {"text": "A finding of a panel of language models"},
    "fullDescription": {"text": "One or more language models raised this in a review, and the others checked it."},
    "help": {"text": "Models can be wrong. Trust most what is corroborated or confirmed, and check it yourself."},
}
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}


def sarif_of(debate: Debate, findings: list[ReviewFinding]) -> dict[str, Any]:
    details, seen = cast(ReviewDetails, debate.details), Counter[str]()
    results = []
    for finding in findings:
        place = _place(finding, details)
        words = " ".join(re.sub(r"(?m)^[+-]", "", finding.quote or finding.title).split())
        digest = hashlib.sha256(f"{place['artifactLocation']['uri']}\n{words}".encode()).hexdigest()[:16]
        seen[digest] += 1
        results.append(_result(finding, debate, place, f"{digest}:{seen[digest]}"))
    notices = [{"level": "warning", "message": {"text": inert_line(notice.message)}} for notice in debate.warnings]
    run = {
        "tool": {"driver": {"name": "Hemicycle", "version": __version__, "rules": [_RULE]}},
        "invocations": [{"executionSuccessful": not details.unread, "toolExecutionNotifications": notices}],
        "results": results,
        "properties": {"debate": debate.id, "unread": details.unread},
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _result(finding: ReviewFinding, debate: Debate, place: dict[str, Any], fingerprint: str) -> dict[str, Any]:
    locale = Locale.of(debate)
    words = shown(finding, Roster(debate.participants), locale, brief=True)
    exact = finding.location and finding.location.line and finding.location.side != "old"
    lines = [
        f"{words.title} ({', '.join(words.labels)})",
        "" if exact else words.place or locale.say("review_no_place"),
        words.detail,
        words.fix and locale.say("pair", name=locale.say("review_fix"), value=words.fix),
        *words.notes,
    ]
    level = _LEVELS[finding.severity]
    result = {
        "ruleId": _RULE["id"],
        "level": "note"
        if finding.status == "refuted"
        else "warning"
        if level == "error" and finding.status not in BACKED
        else level,
        # Brackets would make a link.
        "message": {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", "\n".join(filter(None, lines)))},
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
        "properties": finding.model_dump(include={"id", "severity", "status"}),
    }
    suppressed = [{"kind": "external", "justification": locale.say("review_refuted")}]
    return result | {"suppressions": suppressed} if finding.status == "refuted" else result


def _place(finding: ReviewFinding, details: ReviewDetails) -> dict[str, Any]:
    """Every result needs a line. One that has none goes at the top of its file, or of the first."""
    location = finding.location
    path = location.path if location else next(iter(details.files), "material")
    first = last = 1
    if location and location.side == "old":
        first = last = next((line.number for line in finding.code if line.sign != "-"), 1)
    elif location and location.line:
        first, last = location.line, location.end_line or location.line
    length = next((len(line.text) for line in finding.code if line.number == last and line.sign != "-"), 1)
    return {
        "artifactLocation": {"uri": quote(_relative(path))},
        "region": {"startLine": first, "startColumn": 1, "endLine": last, "endColumn": length + 1},
    }


def _relative(path: str) -> str:
    path = posixpath.normpath(path.replace("\\", "/"))
    return posixpath.basename(path) if re.match(r"/|\.\./|~|\w+:/", path) else path
