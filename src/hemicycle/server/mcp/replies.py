"""What an agent is told of a debate: enough to report it faithfully, and what to call next.

The names of the fields are those of the Debate and of AdviceRoom's tools.
"""

import re

from hemicycle.archives.shelving import is_imported
from hemicycle.core.debate import Debate, DebateList, DebateSummary, Notice, Participant
from hemicycle.core.errors import NO_RESUME
from hemicycle.core.estimate import Estimate
from hemicycle.core.text import one_line
from hemicycle.core.verdict import Verdict
from hemicycle.server.mcp.remedies import for_an_agent
from hemicycle.server.mcp.sizes import Reply

UNDER_WAY = ("created", "running")

_WAIT = "Call debate_wait with this debate_id. Do not create it again: that would pay twice."
_RESUME = "debate_resume goes on from where it stopped, and pays for no reply twice."
_RESUMING = re.compile(r"^Resume\b|debate[ _]resume")
_NEXT = {
    "paused": "Put pending_questions to the user, then call debate_answer.",
    "completed": "Give the user the answer with any caveat, the dissent and the warnings. debate_report has the rest.",
    "error": f"Tell the user the error. Once its cause is mended, {_RESUME}",
    "cancelled": f"Nothing more is spent. {_RESUME}",
    "interrupted": _RESUME,
}
_PROSE = ("summary", "recommendation", "dissent", "would_change_if")
_POINTS = ("agreement_points", "divergence_points", "unresolved_questions", "key_insights")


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
    return {
        "status": debate.status,
        "debate_id": debate.id,
        "id": debate.id,
        "question": one_line(debate.question),
        "protocol": debate.protocol,
        "mode": debate.mode,
        "phase": debate.phase,
        "error": _error(debate),
        "verdict": debate.verdict and _verdict(debate.verdict),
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
    details = debate.details
    return _filled(asked=details.asked, escalated=details.escalated) if details.protocol == "poll" else {}


def _error(debate: Debate) -> str | None:
    error = debate.error and for_an_agent(debate.error)
    if error and is_imported(debate) and NO_RESUME not in error:
        # Its remedy was written for the place where it was held.
        return " ".join(part for part in re.split(r"(?<=\.) ", error) if not _RESUMING.search(part))
    return error


def _next(debate: Debate) -> str:
    if NO_RESUME in (debate.error or ""):
        return "Tell the user the error. It needs a new debate_create, changed as the error says."
    if is_imported(debate) and debate.status != "completed":
        return "It was imported unfinished, and cannot go on here. debate_report has what was said."
    return _NEXT.get(debate.status, _WAIT)


def _verdict(verdict: Verdict) -> Reply:
    return {
        **_filled(caveat=for_an_agent(verdict.caveat)),
        "answer": verdict.answer,
        "type": verdict.type,
        "confidence": verdict.confidence,
        **{name: getattr(verdict, name) for name in (*_PROSE, *_POINTS)},
        **_filled(
            tally=verdict.tally.model_dump(include={"opening", "final"}, exclude_defaults=True),
            overruled_vote=verdict.overruled_vote,
            action=verdict.ruling and verdict.ruling.action,
            grades=verdict.ruling and {vote.judge: vote.grades for vote in verdict.ruling.votes},
            trust=verdict.trust.model_dump(exclude_defaults=True),
            evidence=[quote.model_dump(exclude_none=True) for quote in verdict.evidence],
        ),
        "synthesizer_model": verdict.synthesizer_model,
    }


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
    return [{"code": warning.code, "message": for_an_agent(warning.message)} for warning in warnings]


def _filled(**fields: object) -> Reply:
    return {name: value for name, value in fields.items() if value}
