"""The last step: a judge reads the debate, and code counts it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from hemicycle.core.call import Failure
from hemicycle.core.card import Opinion
from hemicycle.core.events import VerdictReached
from hemicycle.core.phrases import say
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.text import one_line
from hemicycle.core.verdict import Tally
from hemicycle.floor.floor import Floor
from hemicycle.floor.form import Spoken
from hemicycle.protocols.debate.judge_speech import judge_speech
from hemicycle.protocols.debate.rounds import name_of_round
from hemicycle.protocols.debate.transcript import Said, Transcript, latest
from hemicycle.rules.tally import Camps, count, overrules, verdict_type

_QUOTED_CHARACTERS = 600


@dataclass(frozen=True)
class _Count:
    camps: Camps
    tally: Tally


async def reach_verdict(floor: Floor, transcript: Transcript, judges: Sequence[Seat]) -> VerdictReached:
    plan = floor.plan
    counted = _count(plan, transcript, [])
    leaders = counted.tally.leaders if plan.decide == "vote" else []
    ruling = await _hear(floor, "verdict", transcript, judges, leaders)
    if ruling.value:
        same = [] if plan.request.choices else ruling.value.same_answers
        counted = _count(plan, transcript, same, _choice(ruling.value, leaders))
        if leaders and not _follows_the_vote(_choice(ruling.value, leaders), counted):
            # Grouping changed the winner, so the write-up argues for the wrong answer.
            leaders = counted.tally.leaders
            ruling = await _hear(
                floor, "verdict/regrouped", transcript, judges[judges.index(ruling.speech.seat) :], leaders
            )
    if ruling.value is None:
        await floor.warn("no_judge", cause=ruling.failure.message if ruling.failure else "")
        return _count_alone(plan, transcript, counted)
    judge = ruling.speech.seat.model
    if any(turn.seat.model.id == judge.id for turn in transcript.said):
        await floor.warn(sat_code(plan), model=judge.id)
    choice = _choice(ruling.value, leaders)
    answer = counted.camps.name(choice) if choice else None
    return VerdictReached(
        **ruling.value.model_dump(exclude={"same_answers", "answer", "report", "dissent"}),
        dissent=ruling.value.dissent or _seats_dissent(plan, transcript, counted.camps, answer),
        report=ruling.value.report or ruling.value.summary,
        answer=answer,
        verdict_type=verdict_type(counted.tally),
        overruled_vote=overrules(answer, counted.tally),
        tally=counted.tally,
        synthesizer_model=judge.id,
        tokens_used=ruling.tokens,
        duration_ms=ruling.duration_ms,
    )


def sat_code(plan: Plan) -> str:
    return "chair_sat" if plan.request.protocol == "council" else "judge_sat"


def sole_voice(plan: Plan, transcript: Transcript) -> VerdictReached:
    """The verdict of a question that one model answered alone. Its type says so."""
    (turn,) = transcript.said
    card, tally = turn.card, _count(plan, transcript, []).tally
    return VerdictReached(
        verdict_type=verdict_type(tally),
        tally=tally,
        answer=tally.leaders[0],
        confidence=card.confidence,
        summary=card.thesis or card.answer,
        report=card.analysis or card.thesis or card.answer,
        evidence=card.evidence,
        synthesizer_model=turn.seat.model.id,
    )


async def _hear(
    floor: Floor, place: str, transcript: Transcript, judges: Sequence[Seat], leaders: Sequence[str]
) -> Spoken[Opinion]:
    """The first judge that gives an opinion; or, if time or the spending limit ran out, the one that it stopped."""
    failed: list[tuple[Spoken[Opinion], Failure]] = []
    for judge in judges:
        rank = floor.plan.judges.index(judge)
        ruling = await floor.speak(judge_speech(floor.plan, judge, f"{place}/judge/{rank}", transcript, leaders))
        if ruling.failure is None:
            if failed:
                names = ", ".join(spoken.speech.seat.model.id for spoken, _ in failed)
                causes = " ".join(failure.message for _, failure in failed)
                await floor.warn("fallback_judge", place, model=judge.model.id, failed=names, cause=causes)
            return ruling
        failed.append((ruling, ruling.failure))
    if stopped := next((spoken for spoken, failure in failed if failure.cause == "deadline"), None):
        for spoken, failure in failed:
            if failure.cause != "deadline":
                await floor.warn("judge_failed", spoken.speech.place, cause=failure.message)
        return stopped
    if floor.at_spending_limit and all(failure.cause == "budget" for _, failure in failed):
        await floor.warn_of_money("budget_steps")
        return failed[0][0]
    causes = " ".join(failure.message for _, failure in failed)
    remedy = " Resume with a larger --budget." if all(failure.cause == "budget" for _, failure in failed) else ""
    raise await floor.failure([spoken for spoken, _ in failed], f"No model could judge the debate. {causes}{remedy}")


def _count(plan: Plan, transcript: Transcript, same: list[list[str]], chosen: str | None = None) -> _Count:
    camps = Camps(transcript.ballots(), same, plan.language, question=plan.request.question, chosen=chosen)
    return _Count(camps, count(transcript.votes(), camps, plan.tuning.scoring))


def _choice(opinion: Opinion, leaders: Sequence[str]) -> str | None:
    return leaders[0] if len(leaders) == 1 else opinion.answer


def _follows_the_vote(choice: str | None, counted: _Count) -> bool:
    return not overrules(counted.camps.name(choice) if choice else None, counted.tally)


def _seats_dissent(plan: Plan, transcript: Transcript, camps: Camps, answer: str | None) -> str:
    """For want of a judge's account of it: the first case that a seat made for another answer, under its name."""
    against = [turn for turn in transcript.said if answer and camps.name(turn.card.answer) != answer]
    holdouts = {turn.seat.id for turn in latest(transcript.said) if turn in against}
    turn = min(against, key=lambda turn: turn.seat.id not in holdouts, default=None)
    if turn is None:
        return ""
    case = one_line((turn.seat.model.small and turn.card.analysis) or turn.card.thesis, _QUOTED_CHARACTERS)
    when = name_of_round(turn.round, plan.language)
    who = turn.seat.id if turn.seat.role == "seat" else turn.seat.persona.name
    return say(
        "seats_dissent", plan.language, model=who, answer=turn.card.answer.rstrip("."), when=when, case=case
    ).strip()


def _count_alone(plan: Plan, transcript: Transcript, counted: _Count) -> VerdictReached:
    tally = counted.tally
    holders = [turn for turn in latest(transcript.said) if turn.seat.id in tally.camps[tally.leaders[0]]]
    surest = max(holders, key=lambda turn: turn.card.confidence)
    return counted_verdict(plan, transcript, surest if len(tally.leaders) == 1 else None, counted)


def counted_verdict(
    plan: Plan, transcript: Transcript, best: Said | None, counted: _Count | None = None
) -> VerdictReached:
    """A verdict with no judge, for the answer of the `best` card; with none, a tie.

    The seats' own sentences appear under their names, never as the panel's.
    """
    counted = counted or _count(plan, transcript, [])
    tally = counted.tally
    if best is None:
        summary = say("counted_tie", plan.language, answers="; ".join(tally.leaders))
        return VerdictReached(verdict_type=verdict_type(tally), tally=tally, summary=summary, report=summary)
    answer, last = counted.camps.name(best.card.answer), latest(transcript.said)
    holders = [turn for turn in last if turn.seat.id in tally.camps[answer]]
    thesis = f"{best.seat.id}: {best.card.thesis or best.card.answer}"
    failed = transcript.silent()
    figures = {"votes": len(holders), "seats": sum(tally.final.values()) + failed, "failed": failed}
    summary = say("counted_with_failures" if failed else "counted_summary", plan.language, thesis=thesis, **figures)
    return VerdictReached(
        verdict_type=verdict_type(tally),
        tally=tally,
        answer=answer,
        overruled_vote=overrules(answer, tally),
        confidence=round(fmean(turn.card.confidence for turn in holders)),
        summary=summary,
        report=summary,
        dissent=_seats_dissent(plan, transcript, counted.camps, answer),
    )
