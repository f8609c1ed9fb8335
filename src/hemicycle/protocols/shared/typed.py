"""The verdict of a question that has a schema. Code counts it, whether or not a judge then writes it up."""

from collections.abc import Sequence
from statistics import fmean

from hemicycle.core.events import VerdictReached
from hemicycle.core.locale import say
from hemicycle.core.plan import Plan
from hemicycle.core.text import one_line
from hemicycle.core.verdict import Card, FieldCount, Tally, VerdictType
from hemicycle.floor.floor import Floor
from hemicycle.protocols.shared.transcript import Transcript, latest
from hemicycle.rules import tally
from hemicycle.rules.values import Counted, Counting, text_of, value_of


def counting_of(plan: Plan) -> Counting | None:
    request = plan.request
    return Counting(request.schema, request.tolerance or 0.0) if request.schema else None


def camps_in(plan: Plan, answers: Sequence[str]) -> tally.Camps:
    """How these answers are counted when no judge groups them."""
    if counting := counting_of(plan):
        return tally.NamedCamps(counting.camps(answers))
    return tally.camps_of(answers, plan.request.question, plan.language)


def compared_cards(plan: Plan, transcript: Transcript) -> list[dict[str, Card]]:
    """Each round's cards, in which values that agree have one wording."""
    if not plan.request.schema:
        return transcript.cards()
    camps = _camps(plan, transcript)
    return [
        {seat: card.model_copy(update={"answer": camps.name(card.answer)}) for seat, card in cards.items()}
        for cards in transcript.cards()
    ]


def _camps(plan: Plan, transcript: Transcript) -> tally.Camps:
    """The last cards are grouped first, so that a value which nobody still holds neither parts nor names them."""
    counting, last = counting_of(plan), [turn.card.answer for turn in latest(transcript.said)]
    assert counting is not None
    names = counting.camps(last)
    for answer in (turn.card.answer for turn in transcript.said if turn.card.answer not in names):
        near = (name for name in names.values() if counting.agree(value_of(name), value_of(answer)))
        names[answer] = next(near, answer)
    return tally.NamedCamps(names)


def typed_verdict(plan: Plan, counting: Counting, transcript: Transcript, weighed: str | None = None) -> VerdictReached:
    """`weighed` is the answer that a calibration chose, which then stands."""
    last = sorted(latest(transcript.said), key=lambda turn: -turn.card.confidence)
    votes = {turn.seat.id: value_of(turn.card.answer) for turn in last}
    counted = plain = counting.count(votes)
    if weighed is not None:
        counted = Counted(value_of(weighed), counting.fields(value_of(weighed), votes))
    count = tally.count(transcript.votes(), _camps(plan, transcript), plan.tuning.scoring)
    held = {seat: counting.fields(counted.value, {seat: vote}) for seat, vote in votes.items()}
    nearest = max(last, key=lambda turn: sum(field.agreement for field in held[turn.seat.id].values()))
    summary = f"{nearest.seat.id}: {nearest.card.thesis or nearest.card.answer}"
    case = nearest.card.analysis or nearest.card.thesis
    return VerdictReached(
        verdict_type=_type(count, list(plain.fields.values())),
        answer=text_of(counted.value),
        value=counted.value,
        fields=counted.fields,
        tally=count,
        overruled_vote=any(field.agreement > 0.5 for field in plain.fields.values()) and plain.value != counted.value,
        confidence=round(fmean(turn.card.confidence for turn in last)),
        summary=summary,
        report=f"{say('one_card', plan.language, model=nearest.seat.id)}\n\n{case}" if case else summary,
        evidence=nearest.card.evidence,
        dissent=" ".join(
            say(
                "seat_differs", plan.language, model=turn.seat.id, values=_listed(differing), case=turn.card.thesis
            ).strip()
            for turn in last
            if (differing := {path: one for path, one in held[turn.seat.id].items() if one.agreement < 1})
        ),
    )


def _type(count: Tally, fields: Sequence[FieldCount]) -> VerdictType:
    """Seats that each differ somewhere still have a majority, if they have one on every field."""
    if len(count.final) == 1:
        return tally.verdict_type(count)
    return "consensus_partiel" if all(field.agreement > 0.5 for field in fields) else "dissensus"


def _listed(fields: dict[str, FieldCount]) -> str:
    said = (
        f"{path} = {one_line(text_of(vote), 80)}" for path, field in fields.items() for vote in field.votes.values()
    )
    return one_line(", ".join(said), 400)


async def warn_of_ties(floor: Floor, verdict: VerdictReached) -> None:
    if tied := [path for path, field in verdict.fields.items() if field.tied]:
        await floor.warn("fields_tied", paths=one_line(", ".join(tied)))
