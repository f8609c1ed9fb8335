"""A review as the body of a pull request's review, with line comments; and what such a review has already said."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from hemicycle.core.blocks import Roster, ShownFinding
from hemicycle.core.debate import Debate
from hemicycle.core.findings import SEVERITIES, ReviewFinding
from hemicycle.core.locale import Locale
from hemicycle.protocols.review.display import shown
from hemicycle.protocols.review.merging import Claim, pairs_between
from hemicycle.reports.markdown import joined, listing
from hemicycle.reports.prose import fenced, literal, rewritten, unmentioned

_LONGEST_BODY = 60_000
"""GitHub takes 65,536 characters."""
_LONGEST_TEXT = 8000
_MARK = re.compile(r"<!-- hemicycle ([A-Za-z0-9+/=]*) -->")
_REFUTED = "refuted"
_NOWHERE = (-1e9, -1e9)


def review_of(debate: Debate, findings: Sequence[ReviewFinding], *, on_lines: bool = True) -> dict[str, Any]:
    """One line outside the diff would fail the whole review, so a finding with no such line goes in the body."""
    locale, roster = Locale.of(debate), Roster(debate.participants)
    assert debate.verdict is not None
    comments, in_body, paragraphs = [], [], []
    room = _LONGEST_BODY - len(head := _head(debate, locale))
    for finding in findings:
        words = shown(finding, roster, locale, brief=True)
        if on_lines and finding.status != "refuted" and (anchor := _anchor(finding)):
            comments.append(anchor | {"body": _marked([finding], _text(words, locale, with_place=False))})
            continue
        text = _text(words, locale, with_place=True)
        if finding.status == "refuted":
            text = f"<details><summary>{locale.say('review_refuted')}</summary>\n\n{text}\n</details>\n"
        if (room := room - len(_marked([finding], text))) >= 0:
            in_body.append(finding)
            paragraphs.append(text)
    if left := len(findings) - len(comments) - len(in_body):
        paragraphs.append(locale.say("review_more", count=left))
    return {"event": "COMMENT", "body": _marked(in_body, "\n".join([head, *paragraphs])), "comments": comments}


def not_yet_said(findings: Sequence[ReviewFinding], posted: Iterable[dict[str, Any]]) -> list[ReviewFinding]:
    """`posted` are a pull request's comments and reviews. Models word a fault anew each time, and its lines move."""
    claims = list(map(_claim, findings))
    said = [_placed(claim, post.get("line"), claims) for post in posted for claim in _claims_in(post)]
    # What was posted as refuted must be posted again if it comes to stand.
    repeated = set(pairs_between([claim for claim in said if claim.reply != _REFUTED], claims))
    repeated |= {rank for rank in pairs_between(said, claims) if findings[rank].status == "refuted"}
    return [finding for rank, finding in enumerate(findings) if rank not in repeated]


def is_ours(post: dict[str, Any]) -> bool:
    return bool(_MARK.match(post.get("body") or ""))


def _head(debate: Debate, locale: Locale) -> str:
    assert debate.verdict is not None
    seats = ", ".join(Roster(debate.participants).title(seat.id) for seat in debate.participants)
    lines = [debate.verdict.caveat, *(notice.message[:500] for notice in debate.warnings[:10])]
    return joined(
        f"**Hemicycle: {_plain(debate.verdict.answer or '')}**",
        _plain(locale.say("review_by", seats=seats, price=locale.price(debate.usage))),
        "\n".join(f"- {_plain(line)}" for line in lines if line),
    )


def _anchor(finding: ReviewFinding) -> dict[str, Any]:
    location = finding.location
    if not (location and location.in_diff and location.line and location.end_line):
        return {}
    side = "LEFT" if location.side == "old" else "RIGHT"
    start = {"start_line": location.line, "start_side": side} if location.line < location.end_line else {}
    return {"path": location.path, "line": location.end_line, "side": side, **start}


def _text(words: ShownFinding, locale: Locale, *, with_place: bool) -> str:
    def prose(text: str) -> str:
        return rewritten(text[:_LONGEST_TEXT], top_heading=5, for_a_comment=True)

    quoted = listing(words.code) if words.code else "".join(words.passage)[:_LONGEST_TEXT]
    return joined(
        f"**{_plain(words.title)}**",
        _plain(" · ".join(filter(None, [*words.labels, words.place * with_place]))),
        fenced(quoted) if quoted and with_place else "",
        prose(words.detail),
        words.fix and f"*{locale.say('review_fix')}*\n\n{prose(words.fix)}",
        "\n".join(f"- {_plain(note[:1000])}" for note in words.notes),
    )


def _plain(text: str) -> str:
    return unmentioned(literal(text))


def _claim(finding: ReviewFinding) -> Claim:
    location = finding.location
    extent = (location.line, location.end_line or location.line) if location and location.line else None
    text = f"{finding.title}. {finding.detail}"[:600]
    quote, path = (finding.quote[:300], location.path) if location else ("", "")
    return Claim(text, "now", quote, path, extent, SEVERITIES.index(finding.severity))


def _marked(findings: Sequence[ReviewFinding], text: str) -> str:
    """The mark comes first, where no model's words can stand."""
    claims = [(_claim(finding), finding.status) for finding in findings]
    said = json.dumps([[claim.text, status, claim.quote, claim.path, claim.gravity] for claim, status in claims])
    return f"<!-- hemicycle {base64.b64encode(said.encode()).decode()} -->\n{text}"


def _claims_in(post: dict[str, Any]) -> Iterator[Claim]:
    if mark := _MARK.match(post.get("body") or ""):
        with suppress(ValueError, TypeError):
            for *texts, gravity in json.loads(base64.b64decode(mark[1])):
                text, status, quote, path = map(str, texts)
                yield Claim(text, status, quote, path, None, int(gravity))


def _placed(said: Claim, line: object, claims: Sequence[Claim]) -> Claim:
    """Where its quote is today; or where GitHub says that its comment is."""
    if not said.quote:
        return said
    for claim in claims:
        if claim.path == said.path and _lines(claim.quote) & _lines(said.quote):
            return replace(said, extent=claim.extent)
    return replace(said, extent=(line, line) if isinstance(line, int) else _NOWHERE)


def _lines(quote: str) -> set[str]:
    return {" ".join(line.lstrip("+-").split()) for line in quote.split("\n") if re.search(r"\w", line)}
