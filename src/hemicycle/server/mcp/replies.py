"""What an agent is told of a debate, within the size at which clients cut a tool's output.

The names of the fields are those of the Debate and of AdviceRoom's tools.
"""

import json
from typing import Any

from hemicycle.core.blocks import Report, Section, ShownFindings, lines_of
from hemicycle.core.debate import Debate, DebateList, DebateSummary, Estimate, Notice, Participant
from hemicycle.core.details import ReviewDetails
from hemicycle.core.findings import ReviewFinding
from hemicycle.core.locale import Locale
from hemicycle.core.text import inert, one_line
from hemicycle.core.verdict import Verdict
from hemicycle.reports.markdown import joined, paragraphs_of
from hemicycle.reports.report import report_of

Reply = dict[str, Any]

MOST_BYTES = 24_000
"""A token is at least a byte, so this holds for any language and any content."""
_PAGE_BYTES = MOST_BYTES - 500
"""Leaves room for the line that says what to call next."""
_LONGEST_TEXT, _SHORTEST_TEXT = 8000, 100
_LONGEST_OF_A_FINDING = 1500
_SHORTENED = "Long texts were cut to fit. debate_report has them whole."

UNDER_WAY = ("created", "running")

_WAIT = "Call debate_wait with this debate_id. Do not create it again: that would pay twice."
_RESUME = "debate_resume goes on from where it stopped, and pays for no reply twice."
_NEXT = {
    "paused": "Put pending_questions to the user, then call debate_answer.",
    "completed": "Give the user the answer with any caveat, the dissent and the warnings. debate_report has the rest.",
    "error": f"Tell the user the error. Once its cause is mended, {_RESUME}",
    "cancelled": f"Nothing more is spent. {_RESUME}",
    "interrupted": _RESUME,
}
_PROSE = ("summary", "recommendation", "would_change_if")
_POINTS = ("agreement_points", "divergence_points", "unresolved_questions", "key_insights")


def as_text(reply: Reply) -> str:
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def fitted(reply: Reply) -> Reply:
    """The reply, inert. If it is too long, its longest texts and lists give way first, and no field is dropped."""
    fit: Reply = _cut(reply, None)
    most = _LONGEST_TEXT
    while len(as_text(fit).encode()) > MOST_BYTES and most >= _SHORTEST_TEXT:
        fit = _cut(reply, most) | {key: reply[key] for key in ["next"] if key in reply} | {"shortened": _SHORTENED}
        most = most * 2 // 3
    return fit


def _cut(value: Any, most: int | None) -> Any:
    if isinstance(value, str):
        text = inert(value)
        return text if most is None or len(text) <= most else text[:most] + "…"
    if isinstance(value, list):
        return [_cut(item, most) for item in value[: most and most // 20]]
    if isinstance(value, dict):
        return {_cut(key, most): _cut(item, most) for key, item in value.items()}
    return value


def pages(text: str) -> list[str]:
    """Joined, they are the text. Each ends with a whole line where one fits."""
    rest, found = text.encode(errors="replace"), []
    while len(rest) > _PAGE_BYTES:
        end = rest.rfind(b"\n", _PAGE_BYTES // 2, _PAGE_BYTES) + 1 or _PAGE_BYTES
        found.append(rest[:end].decode(errors="ignore"))
        rest = rest[len(found[-1].encode()) :]
    return [*found, rest.decode()]


def created(debate: Debate) -> Reply:
    return {
        "status": "ok",
        "debate_id": debate.id,
        "question": one_line(debate.question),
        "participants": [_seated(seat) for seat in debate.participants],
        **_filled(warnings=_warnings(debate.warnings)),
        "next": _WAIT,
    }


def estimated(estimate: Estimate) -> Reply:
    missing = " ".join(download.model for download in estimate.downloads)
    first = f"Have `hemicycle models pull {missing}` run where Hemicycle is installed. Then call" if missing else "Call"
    return {
        "status": "ok",
        "dry_run": True,
        "participants": [_seated(seat) for seat in estimate.participants],
        "judge": estimate.judge or None,
        "expected": estimate.expected.model_dump(include={"calls", "cost_usd"}),
        "worst": estimate.worst.model_dump(include={"calls", "cost_usd"}),
        "minimum_budget_usd": estimate.minimum_budget_usd,
        **_filled(tools=estimate.tools, warnings=_warnings(estimate.warnings)),
        "next": f"Nothing was started. {first} debate_create without dry_run to start it.",
    }


def standing(debate: Debate) -> Reply:
    reply = _standing(debate)
    return (
        _with_findings(reply, debate.verdict.findings)
        if debate.verdict and isinstance(debate.details, ReviewDetails)
        else reply
    )


def _with_findings(reply: Reply, findings: list[ReviewFinding]) -> Reply:
    """As many as fit, whole, from the most important."""
    room, kept = MOST_BYTES - len(as_text(reply).encode()) - 200, []
    for finding in findings:
        told = _finding(finding)
        if (room := room - len(as_text(told).encode()) - 1) < 0:
            break
        kept.append(told)
    more = len(findings) - len(kept)
    verdict = {
        "findings": kept,
        **_filled(more_findings=more and f"{more} more, less important, are in debate_report."),
    }
    return reply | {"verdict": reply["verdict"] | verdict}


def _finding(finding: ReviewFinding) -> Reply:
    told = finding.model_dump(exclude={"code", "before", "after", "raised_by", "checks", "location"}, exclude_none=True)
    checks = [
        _filled(**check.model_dump(include={"participant_id", "stance", "reason", "quote"})) for check in finding.checks
    ]
    location = finding.location and finding.location.model_dump(exclude={"in_diff"}, exclude_none=True)
    authors = [author.model_dump(include={"participant_id", "severity"}) for author in finding.raised_by]
    cut: Reply = _cut(told | {"location": location, "raised_by": authors, "checks": checks}, _LONGEST_OF_A_FINDING)
    return cut


def _standing(debate: Debate) -> Reply:
    return {
        "status": debate.status,
        "debate_id": debate.id,
        "id": debate.id,
        "question": one_line(debate.question),
        "protocol": debate.protocol,
        "mode": debate.mode,
        "phase": debate.phase,
        "error": debate.error,
        "verdict": debate.verdict and _verdict(debate.verdict, report_of(debate, "brief")),
        **_filled(
            pending_questions=[asked.model_dump(mode="json") for asked in debate.pending_questions],
            warnings=_warnings(debate.warnings),
            sources=_sources(debate) if debate.verdict else None,
            stop_reason=debate.stop_reason,
            expected_cost_usd=debate.expected.cost_usd if debate.expected and not debate.verdict else None,
            poll=_poll(debate),
        ),
        "participants": [_participant(seat) for seat in debate.participants],
        "rounds": [held.model_dump(include={"number", "stability_score"}) for held in debate.rounds],
        "total_tokens": debate.total_tokens,
        "usage": debate.usage.model_dump(include={"calls", "cost_usd", "approximate"}),
        "next": _next(debate),
    }


def under_way(debate: Debate) -> Reply:
    """A wait that ran out is repeated many times, so it says little."""
    return {"status": debate.status, "debate_id": debate.id, "progress": progress(debate), "next": _WAIT}


def progress(debate: Debate) -> str:
    cost = "" if debate.usage.cost_usd is None else f", ${debate.usage.cost_usd:.4f}"
    held = f", round {len(debate.rounds)}" if debate.rounds else ""
    return f"{debate.phase}{held}: {debate.usage.calls} calls{cost}"


def listed(page: DebateList) -> Reply:
    more = " For older ones, call debate_list with next_cursor as cursor." if page.next_cursor else ""
    return {
        "status": "ok",
        "debates": [_line(summary) for summary in page.debates],
        "total": page.total,
        **_filled(next_cursor=page.next_cursor),
        "next": f"debate_status gives one debate's verdict.{more}" if page.debates else "debate_create starts one.",
    }


def _poll(debate: Debate) -> Reply:
    return _filled(**{name: getattr(debate.details, name, None) for name in ("asked", "escalated")})


def _next(debate: Debate) -> str:
    if debate.remedy and not debate.remedy.resumable:
        return "Tell the user the error. It needs a new debate_create, changed as the error says."
    if debate.imported and debate.status != "completed":
        return "It was imported unfinished, and cannot go on here. debate_report has what was said."
    if debate.remedy and debate.remedy.option:
        return f"Tell the user the error. With a larger `{debate.remedy.option}`, {_RESUME}"
    return _NEXT.get(debate.status, _WAIT)


def _verdict(verdict: Verdict, report: Report) -> Reply:
    dissent = [line for section in report.facts if section.key == "dissent" for line in lines_of(section)]
    return {
        **_filled(caveat=verdict.caveat),
        "answer": verdict.answer,
        **(verdict.model_dump(include={"value", "fields"}) if verdict.fields else {}),
        "type": verdict.type,
        "standing": report.standing,
        "confidence": verdict.confidence,
        **{name: getattr(verdict, name) for name in (*_PROSE, *_POINTS)},
        "dissent": "\n\n".join(dissent),
        **_filled(
            tally=not verdict.fields and verdict.tally.model_dump(include={"opening", "final"}, exclude_defaults=True),
            report=verdict.report,
            details={
                section.title: _as_markdown(section)
                for section in (
                    *report.details,
                    *(one for one in report.facts if one.key.startswith(("review_", "fuse_"))),
                )
                if not any(isinstance(block, ShownFindings) for block in section.blocks)
            },
            overruled_vote=verdict.overruled_vote,
            action=verdict.ruling and verdict.ruling.action,
            grades=verdict.ruling and {vote.judge: vote.grades for vote in verdict.ruling.votes},
            trust=verdict.trust.model_dump(exclude_defaults=True),
            evidence=[quote.model_dump(exclude_none=True) for quote in verdict.evidence],
        ),
        "synthesizer_model": verdict.synthesizer_model,
    }


def _as_markdown(section: Section) -> str:
    return joined(*(text for block in section.blocks for text in paragraphs_of(block, 3, Locale()))).strip()


def _sources(debate: Debate) -> list[Reply]:
    """The attachments, and whatever the verdict cites: a search brings dozens of results that nobody used."""
    assert debate.verdict is not None
    quoted, prose = {quote.source for quote in debate.verdict.evidence}, debate.verdict.model_dump_json()
    return [
        _filled(**source.model_dump(include={"id", "title", "address", "coverage", "caveats", "pages_without_text"}))
        for source in debate.sources
        if source.kind == "attachment" or source.id in quoted or _cites(prose, source.id)
    ]


def _cites(prose: str, source_id: str) -> bool:
    return any(source_id + after in prose for after in "],;")


def _seated(seat: Participant) -> Reply:
    return {"model": seat.model_id, "persona": seat.persona_name, "maker": seat.maker}


def _participant(seat: Participant) -> Reply:
    return seat.model_dump(include={"id", "model_id", "provider", "persona_name", "maker", "active"})


def _line(summary: DebateSummary) -> Reply:
    return {
        "debate_id": summary.id,
        "question": one_line(summary.question, 100),
        "status": summary.status,
        "phase": summary.phase,
        "participants": summary.num_participants,
        "rounds": summary.num_rounds,
        "created_at": summary.created_at.isoformat(timespec="seconds"),
    }


def _warnings(warnings: list[Notice]) -> list[Reply]:
    return [{"code": warning.code, "message": warning.message} for warning in warnings]


def _filled(**fields: object) -> Reply:
    return {name: value for name, value in fields.items() if value}
