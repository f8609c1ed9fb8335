"""The `hypothesis` protocol: an empiricist and a rationalist argue for a fixed number of rounds, and judges grade."""

from collections.abc import Sequence

from hemicycle.core.debate import StopReason
from hemicycle.core.details import HypothesisDetails
from hemicycle.core.events import PhaseStart, VerdictReached
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.phrases import say
from hemicycle.core.plan import Plan
from hemicycle.core.ruling import Judgment, Ruling
from hemicycle.core.text import one_line
from hemicycle.floor.floor import Floor, Limit
from hemicycle.floor.form import Spoken
from hemicycle.protocols.debate.rounds import Panel
from hemicycle.protocols.debate.transcript import Transcript
from hemicycle.protocols.forecast import keep_back
from hemicycle.protocols.hypothesis.grading import hearings, ruling_of
from hemicycle.protocols.hypothesis.sketch import sketch
from hemicycle.protocols.sources.closing import warn_of_limit, with_caveat, with_checked_citations
from hemicycle.protocols.sources.notes import partly_unread, read_attachments
from hemicycle.rules.makers import shared_maker
from hemicycle.rules.policy import Trial, after_trial
from hemicycle.rules.tally import Camps, count, last_answers, verdict_type

_QUOTED_CHARACTERS = 600


async def hypothesis(floor: Floor) -> VerdictReached:
    plan = floor.plan
    if problem := shared_maker([seat.model for seat in plan.seats]):
        # A resume takes today's settings, in which a seat may have become another model.
        raise await floor.failure([], problem)
    keep_back(floor, sketch)
    panel = Panel(floor, await read_attachments(floor, audience(plan)))
    keep_back(floor, sketch, panel.transcript.briefing)

    limit = await _rounds(floor, panel)
    stop_reason: StopReason = limit or "max_rounds"
    transcript = panel.transcript
    await floor.emit("verdict/phase", PhaseStart(phase="verdict", round=transcript.last_round, stop_reason=stop_reason))
    heard = await floor.at_once(floor.at_once(map(floor.speak, repeats)) for repeats in hearings(plan, transcript))
    judgments = [one for repeats in heard for one in repeats]
    ruling, author = ruling_of(heard, plan.language)
    verdict = _verdict(plan, transcript, ruling, author, judgments)

    floor.owe(judgments)
    await _warn(floor, panel, judgments, limit)
    if causes := list(dict.fromkeys(one.failure.message for one in judgments if one.failure)):
        verdict = await with_caveat(floor, verdict, "judgment_missing", cause=" ".join(causes))
    verdict = await with_checked_citations(floor, verdict, transcript.quotes)
    ruling = after_trial(ruling, _trial(plan, transcript, judgments, verdict))
    if ruling.flaws:
        reasons = "; ".join(say(f"flaw_{flaw}", plan.language) for flaw in ruling.flaws)
        verdict = await with_caveat(floor, verdict, "trial_not_whole", reasons=reasons)
    checked = {
        "reasoning": verdict.report,
        "agreement": verdict.agreement_points,
        "disagreement": verdict.divergence_points,
    }
    return verdict.model_copy(update={"ruling": ruling.model_copy(update=checked)})


def audience(plan: Plan) -> list[ModelSpec]:
    return plan.models


def first_details(plan: Plan) -> HypothesisDetails:
    judges = [judge.id for judge in plan.judges]
    repeats = plan.request.repeats or plan.hypothesis.repeats
    return HypothesisDetails(max_rounds=plan.rounds, judge=judges[0], judges=judges, repeats=repeats)


async def _rounds(floor: Floor, panel: Panel) -> Limit | None:
    """Agreement stops nothing: whether it lasts is part of what the judges weigh."""
    limit = await panel.hold(0)
    await floor.settle()
    for number in range(1, floor.plan.rounds + 1):
        limit = limit or await floor.limit_reached(
            f"round/{number}/admission", panel.speeches(number), panel.seconds_a_round
        )
        if limit := limit or await panel.hold(number):
            break
    return limit


def _trial(plan: Plan, transcript: Transcript, judgments: Sequence[Spoken[Judgment]], verdict: VerdictReached) -> Trial:
    ballots = transcript.ballots()
    return Trial(
        unread=transcript.briefing.unread or partly_unread(plan),
        rounds=sum(len(ballot) == len(plan.seats) for ballot in ballots[1:]),
        last_sides=list(last_answers(ballots).values()),
        judgments=[one.value for one in judgments if one.value],
        quotes_found=[quote.verified for quote in transcript.quotes or verdict.evidence],
    )


def _verdict(
    plan: Plan, transcript: Transcript, ruling: Ruling, author: str | None, judgments: Sequence[Spoken[Judgment]]
) -> VerdictReached:
    ballots = transcript.ballots()
    tally = count(ballots, Camps(ballots, (), plan.language), plan.tuning.scoring)
    against = (
        say(
            "judges_dissent",
            plan.language,
            model=one.speech.seat.id,
            grade=said.grade,
            case=one_line(said.reasoning, _QUOTED_CHARACTERS),
        )
        for one in judgments
        if (said := one.value) and said.grade != ruling.grade
    )
    return VerdictReached(
        verdict_type=verdict_type(tally),
        tally=tally,
        ruling=ruling,
        answer=ruling.grade,
        confidence=round(100 * ruling.confidence),
        summary=ruling.reasoning,
        report=ruling.reasoning,
        dissent=next(against, ""),
        agreement_points=ruling.agreement,
        divergence_points=ruling.disagreement,
        synthesizer_model=author,
        tokens_used=sum(one.tokens for one in judgments),
        duration_ms=max(one.duration_ms for one in judgments),
    )


async def _warn(floor: Floor, panel: Panel, judgments: Sequence[Spoken[Judgment]], limit: Limit | None) -> None:
    await warn_of_limit(floor, limit)
    seated = {seat.id for seat in floor.plan.seats}
    for judge in (judge for judge in floor.plan.judges if judge.id in seated):
        await floor.warn("judge_sat", judge.id, model=judge.id)
    untempered = panel.untempered | {one.speech.seat.id for one in judgments if one.value and one.temperature is None}
    if untempered:
        await floor.warn("temperature_unsent", models=", ".join(sorted(untempered)))
