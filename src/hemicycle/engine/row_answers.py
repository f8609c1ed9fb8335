"""What a batch keeps of a row's debate, and whether a person should check it."""

from typing import Any

from hemicycle.core.batches import Doubt, RowAnswer
from hemicycle.core.debate import Debate
from hemicycle.core.verdict import Verdict
from hemicycle.rules import money
from hemicycle.rules.answer_schema import ROOT
from hemicycle.rules.answers import find, position
from hemicycle.rules.tally import camps_of
from hemicycle.rules.values import Counting, value_of

_UNREAD = {"pages_without_text", "sections_unread", "notes_left_out", "files_skipped", "images_left_out"}
_CUT_SHORT = {"budget", "deadline", "budget_steps", "deadline_steps", "spending_limit", "monthly_budget", "steps_owed"}


def row_answer(debate: Debate, run: int, usual_target: float) -> RowAnswer:
    """`usual_target` is the probability that a calibrated answer must reach, unless the debate has its own."""
    usage, verdict = debate.usage, debate.verdict
    row = {"debate_id": debate.id, "run": run, "cost_usd": usage.cost_usd, "counted_usd": money.counted_usage(usage)}
    row["charged_usd"] = usage.cost_usd or 0.0
    if debate.status in ("created", "running", "paused"):
        return RowAnswer.model_validate(row | {"status": "under_way"})
    if verdict is None:
        stop = {"status": "failed" if debate.status == "error" else "stopped", "doubts": ["no_answer"]}
        return RowAnswer.model_validate(row | stop | {"error": debate.error or f"Its debate was {debate.status}."})
    agreement = _agreement(verdict, debate.language)
    answered = {
        "status": "answered",
        "value": verdict.value if verdict.fields else verdict.answer,
        "votes": _blind_votes(debate, verdict),
        "agreement": agreement,
        "probability": verdict.trust.probability,
        "doubts": _doubts(debate, verdict, agreement, usual_target),
    }
    return RowAnswer.model_validate(row | answered)


def _agreement(verdict: Verdict, language: str | None) -> float | None:
    if verdict.fields:
        return min(field.agreement for field in verdict.fields.values())
    if not (final := verdict.tally.final):
        return None
    held = find(verdict.answer or "", final, language)
    return (final[held] if held else max(final.values())) / sum(final.values())


def _doubts(debate: Debate, verdict: Verdict, agreement: float | None, usual_target: float) -> list[Doubt]:
    codes, probability = {warning.code for warning in debate.warnings}, verdict.trust.probability
    target = getattr(debate.details, "min_probability", None) or usual_target
    # Seats that were won over in a debate had differed, which is what warns of an error.
    differ = (agreement is not None and agreement < 1) or len(verdict.tally.opening) > 1 or verdict.overruled_vote
    found: dict[Doubt, object] = {
        "seats_differ": differ or (verdict.ruling and verdict.ruling.flaws),
        "seat_failed": any(turn.error for turn in debate.turns) or codes & _CUT_SHORT,
        "low_probability": debate.request.calibration if probability is None else probability < target,
        "not_all_read": codes & _UNREAD or verdict.caveat,
        "no_answer": verdict.answer is None,
    }
    return [doubt for doubt, holds in found.items() if holds]


def _blind_votes(debate: Debate, verdict: Verdict) -> dict[str, dict[str, Any]]:
    said = {turn.participant_id: turn.position.answer for turn in debate.opening_turns if turn.position}
    if said and debate.request.schema:
        fields = Counting(debate.request.schema).fields(
            verdict.value, {seat: value_of(one) for seat, one in said.items()}
        )
        return {path: field.votes for path, field in fields.items()}
    camps = camps_of(list(said.values()), debate.question, debate.language)
    return {ROOT: {seat: position(camps.name(answer), debate.language) for seat, answer in said.items()}}
