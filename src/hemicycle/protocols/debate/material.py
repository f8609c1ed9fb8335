"""Cards and earlier debates as a prompt shows them, at several levels of detail."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import TypeVar

from hemicycle.core.card import Card, Opinion
from hemicycle.core.plan import EarlierDebate, Plan, Seat
from hemicycle.core.text import one_line
from hemicycle.protocols.debate.transcript import Clarification, Said
from hemicycle.protocols.sources.briefing import Briefing, Shown, room_of
from hemicycle.rules.language import name_of
from hemicycle.rules.order import reading_order

S = TypeVar("S", Card, Opinion)


class Detail(IntEnum):
    BARE = 0
    BRIEF = 1
    CARD = 2
    ANALYSIS = 3


def sources(plan: Plan, seat: Seat, briefing: Briefing, detail: Detail) -> Shown:
    """Sources are cut only once folding the debate has not been enough."""
    return briefing.within(room_of(plan, seat.model) // {Detail.BARE: 4, Detail.BRIEF: 2}.get(detail, 1))


def checked(said: S, shown: Shown) -> S:
    """Checked as the reply is read, so that the result is journalled with it."""
    return said.model_copy(update={"evidence": list(dict.fromkeys(map(shown.check, said.evidence)))})


def shown(turn: Said, detail: Detail) -> Said:
    card = turn.card
    if detail == Detail.CARD:
        card = card.model_copy(update={"analysis": ""})
    elif detail < Detail.CARD:
        limit = 300 if detail == Detail.BRIEF else 120
        kept = [one_line(argument, 200) for argument in card.arguments[:2]] if detail == Detail.BRIEF else []
        thesis = one_line(card.thesis or card.analysis, limit)
        card = Card(answer=card.answer, thesis=thesis, confidence=card.confidence, arguments=kept)
    return replace(turn, card=card)


def in_reading_order(turns: Iterable[Said], plan: Plan, reader: str, round_number: int) -> list[Said]:
    """By round, and within a round in the reader's own order, with its own card first."""
    order = [reader, *reading_order([seat.label for seat in plan.seats if seat.label], reader, plan.seed, round_number)]
    return sorted(turns, key=lambda turn: (turn.round, order.index(turn.seat.label)))


def history(said: Sequence[Said], detail: Detail) -> list[str]:
    """Folded rounds: for each seat, the rounds in which it took up an answer."""
    steps: dict[str, list[Said]] = {}
    for turn in said:
        own = steps.setdefault(turn.seat.label, [])
        if not own or own[-1].card.answer != turn.card.answer:
            own.append(turn)
    lines = [
        f"{label}: "
        + ", then ".join(f"{one_line(turn.card.answer, 80)} (from round {turn.round})" for turn in own[-4:])
        for label, own in sorted(steps.items())
    ]
    return lines if detail > Detail.BARE else []


def earlier_debates(plan: Plan, detail: Detail) -> list[EarlierDebate]:
    if detail >= Detail.CARD:
        return plan.earlier
    count, limit = (3, 500) if detail == Detail.BRIEF else (1, 250)
    return [
        EarlierDebate(
            question=one_line(past.question, limit), answer=past.answer, summary=one_line(past.summary, limit)
        )
        for past in plan.earlier[-count:]
    ]


def clarifications(given: Sequence[Clarification], detail: Detail) -> list[Clarification]:
    if detail > Detail.BARE:
        return list(given)
    return [
        Clarification(
            reply.round, [one_line(question, 120) for question in reply.questions[:2]], one_line(reply.answer, 600)
        )
        for reply in given[-3:]
    ]


def language_rule(plan: Plan) -> str:
    """Completes "Write in ...". A guess is given as a hint only, so that a wrong one does little harm."""
    if plan.language and plan.language_given:
        return name_of(plan.language)
    return "the language of the question" + (f" ({name_of(plan.language)})" if plan.language else "")
