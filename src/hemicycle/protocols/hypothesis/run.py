"""The steps of a hypothesis, what its judges are shown, and the speeches that its estimate counts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, get_args

from hemicycle.core.call import Conversation, Group, ListOf, OneOf, Percent, Prose, Shape
from hemicycle.core.debate import StopReason
from hemicycle.core.details import HypothesisDetails
from hemicycle.core.events import PhaseStart, VerdictReached
from hemicycle.core.locale import say
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.text import one_line
from hemicycle.core.verdict import Card, Grade, Judgment, Ruling
from hemicycle.floor.floor import Floor, Limit
from hemicycle.floor.speech import Form, Speech, Spoken
from hemicycle.protocols.debate.run import planned_rounds
from hemicycle.protocols.shared import seats
from hemicycle.protocols.shared.estimate import Extent, Setting, keep_back
from hemicycle.protocols.shared.judging import readings
from hemicycle.protocols.shared.notes import partly_unread, read_attachments
from hemicycle.protocols.shared.rounds import Panel
from hemicycle.protocols.shared.seats import report_size
from hemicycle.protocols.shared.sources import warn_of_limit, with_caveat, with_checked_citations
from hemicycle.protocols.shared.templates import chat
from hemicycle.protocols.shared.transcript import (
    Transcript,
    earlier_debates,
    history,
    in_reading_order,
    language_rule,
    shown_sources,
)
from hemicycle.rules import grades
from hemicycle.rules.fidelity import telling_names, without_names
from hemicycle.rules.grades import Trial, after_trial, shared_maker
from hemicycle.rules.replies import UnreadableReplyError, as_text, fields_of, read_shaped, stated_confidence
from hemicycle.rules.reply_json import values_of
from hemicycle.rules.tally import Camps, count, last_answers, verdict_type

TEMPERATURE = 0.0

_QUOTED_CHARACTERS = 600


def hearings(plan: Plan, transcript: Transcript) -> list[list[Speech[Judgment]]]:
    """For each judge, one speech for each repeat."""
    names = telling_names(plan.speakers, plan.request.question)
    blind = replace(transcript, said=[replace(turn, card=anonymous(turn.card, names)) for turn in transcript.said])
    repeats = range(plan.request.repeats or plan.hypothesis.repeats)
    return [
        [grade_speech(plan, judge, f"verdict/judge/{rank}/{repeat}", blind) for repeat in repeats]
        for rank, judge in enumerate(plan.judges)
    ]


def anonymous(card: Card, names: set[str]) -> Card:
    def masked(value: object) -> object:
        if isinstance(value, dict):
            return {name: masked(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return list(map(masked, value))
        return without_names(value, names) if isinstance(value, str) else value

    return Card.model_validate(masked(card.model_dump()))


def grade_speech(plan: Plan, judge: Seat, place: str, transcript: Transcript) -> Speech[Judgment]:
    lists: dict[str, Shape] = (
        {} if judge.model.small else {"agreement": ListOf(Prose()), "disagreement": ListOf(Prose())}
    )
    shape = Group({"explanation": Prose(1, 3), **lists, "grade": OneOf(get_args(Grade)), "confidence": Percent()})

    def read(text: str) -> Judgment:
        fields = read_shaped(text, shape, "grade")
        if len({as_text(grade).casefold() for grade in values_of(text, "grade")}) > 1:
            raise UnreadableReplyError("it holds several objects with different grades. Give only your own")
        stated = stated_confidence(fields_of(text, "grade").get("confidence"))
        in_range = stated is not None and 100 * grades.LEAST_CONFIDENCE <= stated <= 100
        confidence = max(grades.LEAST_CONFIDENCE, fields["confidence"] / 100)
        # A model that is held to no schema often gives it the usual name.
        grounds = fields["explanation"] or as_text(fields_of(text, "grade").get("reasoning"))
        return Judgment.model_validate(
            fields | {"reasoning": grounds, "confidence": confidence, "out_of_range": not in_range}
        )

    form = Form(Judgment, shape, read, report_size(plan).max_tokens, "explanation")
    prompts = case_prompts(f"hypothesis/prompts/{'small_' if judge.model.small else ''}grade", plan, judge, transcript)
    return Speech(
        place,
        judge,
        transcript.last_round,
        prompts,
        form,
        TEMPERATURE,
        closing=True,
        phase="verdict",
        with_every_judge=True,
    )


def case_prompts(
    name: str, plan: Plan, judge: Seat, transcript: Transcript, **values: object
) -> Callable[[], Iterator[Conversation]]:
    def prompts() -> Iterator[Conversation]:
        for turns, detail, folded in readings(transcript.said):
            yield chat(
                name,
                request=plan.request,
                language=language_rule(plan),
                french=seats.in_french(plan),
                words=report_size(plan).words,
                earlier=earlier_debates(plan, detail),
                sources=shown_sources(plan, judge, transcript.briefing, detail),
                history=history(transcript.said, detail) if folded else [],
                turns=in_reading_order(turns, plan, "", transcript.last_round + 1),
                replies=[],
                **values,
            )

    return prompts


def ruling_of(heard: Sequence[Sequence[Spoken[Judgment]]], language: str | None) -> tuple[Ruling, str | None]:
    return grades.ruling_of(list(map(_hearing, heard)), language)


def _hearing(repeats: Sequence[Spoken[Judgment]]) -> grades.Hearing:
    sent = {one.temperature for one in repeats if one.value}
    return grades.Hearing(
        repeats[0].speech.seat.id, [one.value for one in repeats], sent.pop() if len(sent) == 1 else None
    )


def planned_speeches(setting: Setting, extent: Extent) -> Iterator[Speech[Any]]:
    plan, transcript = setting.plan, Transcript(briefing=setting.briefing)
    yield from planned_rounds(plan, transcript, 0 if extent == "least" else plan.rounds, extent)
    for repeats in hearings(plan, transcript):
        yield from repeats


async def run(floor: Floor) -> VerdictReached:
    plan = floor.plan
    if problem := shared_maker([seat.model for seat in plan.seats]):
        # A resume takes today's settings, in which a seat may have become another model.
        raise await floor.failure([], problem)
    keep_back(floor, planned_speeches)
    panel = Panel(floor, await read_attachments(floor, audience(plan)))
    keep_back(floor, planned_speeches, panel.transcript.briefing)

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
