"""The last step: what the judge is shown, the opinion that it returns, and the count that code makes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from hemicycle.core.call import (
    Conversation,
    Failure,
    Group,
    ListOf,
    Maybe,
    Message,
    OneOf,
    Percent,
    Prose,
    Shape,
    Words,
)
from hemicycle.core.events import VerdictReached
from hemicycle.core.locale import say
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.text import one_line
from hemicycle.core.verdict import Opinion, Point, Tally
from hemicycle.floor.floor import Floor, Limit
from hemicycle.floor.speech import Form, Speech, Spoken
from hemicycle.protocols.shared import seats
from hemicycle.protocols.shared.rounds import name_of_round
from hemicycle.protocols.shared.seats import report_size
from hemicycle.protocols.shared.templates import render
from hemicycle.protocols.shared.transcript import (
    Detail,
    Said,
    Transcript,
    checked,
    clarifications,
    earlier_debates,
    history,
    in_reading_order,
    language_rule,
    latest,
    shown,
    shown_sources,
)
from hemicycle.protocols.shared.typed import counting_of, typed_verdict, warn_of_ties
from hemicycle.rules.answers import on_the_table
from hemicycle.rules.points import Points, points_in
from hemicycle.rules.replies import as_text, read_opinion
from hemicycle.rules.tally import Camps, count, overrules, verdict_type

_TEMPERATURE = 0.2

_QUOTED_CHARACTERS = 600


def judge_speech(
    plan: Plan, judge: Seat, place: str, transcript: Transcript, leaders: Sequence[str]
) -> Speech[Opinion]:
    """Under --decide vote, `leaders` is the winner to write up, or the tie to break. Otherwise it is empty."""
    table = on_the_table((turn.card.answer for turn in transcript.said), plan.language)
    typed = plan.request.schema is not None
    options = [] if len(leaders) == 1 or typed else list(leaders) or table
    sources = shown_sources(plan, judge, transcript.briefing, Detail.CARD)
    sourced = bool(transcript.briefing or transcript.quotes)
    if judge.model.small:
        shape = seats.opinion_shape(plan, options, sources.quotable)
    else:
        shape = _shape(
            table if len(table) > 1 and not (plan.request.choices or typed) else [], options, sourced=sourced
        )

    def read(text: str) -> Opinion:
        reader = seats.read_small_opinion if judge.model.small else read_opinion
        return checked(reader(text, answers=options, language=plan.language), sources)

    form = Form(Opinion, shape, read, report_size(plan).max_tokens, "analysis" if judge.model.small else "report")

    def prompts() -> Iterator[Conversation]:
        folder = "shared/prompts/small_" if judge.model.small else "shared/prompts/"
        shared = {
            "request": plan.request,
            "template": plan.template,
            "language": language_rule(plan),
            "french": seats.in_french(plan),
            "has_parts": seats.has_parts(plan),
            "size": report_size(plan),
            "fields": shape.fields,
            "leaders": leaders,
            "table": table,
            "seat": judge,
            # A small judge is then told what its seat was, so that its one cached prompt serves both.
            "personas": any(seat.persona.description for seat in plan.seats),
        }
        preamble = [Message("system", render(f"{folder}judge", **shared))]
        if judge.model.small:
            preamble += seats.example(plan, sourced=bool(transcript.briefing))
        for turns, detail, folded in readings(transcript.said):
            ordered = in_reading_order(turns, plan, "", transcript.last_round + 1)
            if judge.model.small:
                # It leans to the last card that it reads. Its own is a better tie-break than the luck of the draw.
                ordered.sort(key=lambda turn: turn.seat.model.id == judge.model.id)
            case = render(
                f"{folder}case",
                **shared,
                earlier=earlier_debates(plan, detail),
                sources=shown_sources(plan, judge, transcript.briefing, detail),
                ranks=transcript.ranks,
                remarks=transcript.remarks if detail >= Detail.CARD else [],
                history=history(transcript.said, detail) if folded else [],
                turns=ordered,
                replies=clarifications(transcript.clarifications, detail),
            )
            yield *preamble, Message("user", case)

    temperature = seats.TEMPERATURE if judge.model.small else _TEMPERATURE
    return Speech(place, judge, transcript.last_round, prompts, form, temperature, closing=True, phase="verdict")


def readings(said: list[Said]) -> Iterator[tuple[list[Said], Detail, bool]]:
    """The whole trajectory, then ever less of it."""
    last = latest(said)
    yield said, Detail.ANALYSIS, False
    yield [turn if turn in last else shown(turn, Detail.CARD) for turn in said], Detail.CARD, False
    yield last, Detail.CARD, True
    for detail in (Detail.CARD, Detail.BRIEF, Detail.BARE):
        yield [shown(turn, detail) for turn in last], detail, True


def _shape(groupable: list[str], options: list[str], *, sourced: bool) -> Group:
    fields: dict[str, Shape] = {"same_answers": ListOf(ListOf(OneOf(tuple(groupable))))} if groupable else {}
    fields |= {"agreement_points": ListOf(Prose()), "divergence_points": ListOf(Prose()), "report": Prose()}
    if sourced:
        fields["evidence"] = ListOf(Group({"source": Words(), "quote": Prose()}))
    if options:
        fields["answer"] = Maybe(OneOf(tuple(options)))
    fields |= {"confidence": Percent(), "summary": Prose(), "recommendation": Prose(), "dissent": Prose()}
    return Group(
        fields | {"would_change_if": Prose(), "key_insights": ListOf(Prose()), "unresolved_questions": ListOf(Prose())}
    )


@dataclass(frozen=True)
class _Count:
    camps: Camps
    tally: Tally


async def reach_verdict(floor: Floor, transcript: Transcript, judges: Sequence[Seat]) -> VerdictReached:
    plan = floor.plan
    if counting := counting_of(plan):
        return await _written_up(floor, transcript, judges, typed_verdict(plan, counting, transcript))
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
    await _warn_if_it_sat(floor, transcript, judge.id)
    choice = _choice(ruling.value, leaders)
    answer = counted.camps.name(choice) if choice else None
    return VerdictReached(
        **ruling.value.model_dump(exclude={"same_answers", "answer", "report", "dissent"}),
        left_out=left_out(transcript, ruling.value),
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


async def _written_up(
    floor: Floor, transcript: Transcript, judges: Sequence[Seat], counted: VerdictReached
) -> VerdictReached:
    ruling = await _hear(floor, "verdict", transcript, judges, [counted.answer or ""])
    await warn_of_ties(floor, counted)
    if (opinion := ruling.value) is None:
        await floor.warn("no_judge", cause=ruling.failure.message if ruling.failure else "")
        return counted
    judge = ruling.speech.seat.model.id
    await _warn_if_it_sat(floor, transcript, judge)
    written = {name: value for name, value in opinion if name not in ("same_answers", "answer")} | {
        "left_out": left_out(transcript, opinion),
        "dissent": opinion.dissent or counted.dissent,
        "report": opinion.report or opinion.summary,
        "synthesizer_model": judge,
        "tokens_used": ruling.tokens,
        "duration_ms": ruling.duration_ms,
    }
    return counted.model_copy(update=written)


async def _warn_if_it_sat(floor: Floor, transcript: Transcript, judge: str) -> None:
    if any(turn.seat.model.id == judge for turn in transcript.said):
        await floor.warn(sat_code(floor.plan), model=judge)


def left_out(transcript: Transcript, opinion: Opinion) -> list[Point]:
    """The seats' last arguments whose words are nowhere in what the judge wrote."""
    made = [(turn.seat.id, one) for turn in latest(transcript.said) for one in turn.card.arguments if points_in(one)]
    written = as_text(opinion.model_dump(exclude={"same_answers", "confidence", "evidence"}))
    points = Points([argument for _, argument in made])
    missing = points.repeats(rank for rank, place in enumerate(points.carried_by([written])) if place is None)
    return [
        Point(text=made[first][1], participant_ids=list(dict.fromkeys(made[rank][0] for rank in ranks)))
        for first, ranks in missing.items()
    ]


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
    limit: Limit | None = "budget" if all(failure.cause == "budget" for _, failure in failed) else None
    raise await floor.failure([spoken for spoken, _ in failed], f"No model could judge the debate. {causes}", limit)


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
        summary = say("counted_tie", plan.language, answers="; ".join(one.removesuffix(".") for one in tally.leaders))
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
