"""What small models need besides short prompts: a worked example, few fields, and no sampling."""

import json
from collections.abc import Sequence

from hemicycle.core.call import Message
from hemicycle.core.card import Opinion
from hemicycle.core.plan import Plan
from hemicycle.core.shape import Group, OneOf, Percent, Prose, Shape, Words
from hemicycle.protocols.debate.sizes import report_size, turn_size
from hemicycle.protocols.debate.transcript import Said
from hemicycle.protocols.templates import render
from hemicycle.rules.answers import plainly_differ
from hemicycle.rules.reading import read_opinion
from hemicycle.rules.reply_json import find_object

TEMPERATURE = 0.0
_AGREE = "both_advisers_gave_the_same_answer"
_DISSENT = "best_argument_for_the_other_answer"
_WOULD_CHANGE_IF = "when_the_other_answer_would_be_better"


def in_french(plan: Plan) -> bool:
    return (plan.language or "").partition("-")[0] == "fr"


def example(plan: Plan) -> list[Message]:
    """A question and its reply. Small models answer in the language of the example, whatever they are told."""
    question, reply = render("debate/prompts/small_example", french=in_french(plan)).split("\n---\n")
    return [Message("user", question), Message("assistant", reply)]


def card_shape(plan: Plan, answers: Sequence[str], others: Sequence[Said]) -> Group:
    """The thesis comes before the answer, which is then short. The challenge comes last, or it becomes the answer.

    After the opening the answer is one of those on the table: left free, it turns into a remark about the other seat.
    """
    least, most = turn_size(plan).sentences
    fields: dict[str, Shape] = {
        "analysis": Prose(1, max(1, most - 1)) if others else Prose(least, most),
        "thesis": Prose(),
        "answer": OneOf(tuple(answers)) if answers else Words(),
        "confidence": Percent(),
    }
    if others:
        targets = OneOf(tuple(sorted(turn.seat.label for turn in others)))
        points = OneOf(tuple(sorted({turn.card.answer for turn in others})))
        fields["challenge"] = Group({"target": targets, "point": points, "reason": Prose()})
    return Group(fields)


def opinion_shape(plan: Plan, groupable: Sequence[str], options: Sequence[str], contested: bool) -> Group:
    """A small judge works the question out in a seat's format, which the example shows, and picks only afterwards.

    Asked outright which card is better, it takes the option that the question names first. Asked to object to an
    answer that nobody disputed, it invents something. The fields' names are its only instructions.
    """
    fields: dict[str, Shape] = {"analysis": Prose(*report_size(plan).sentences), "thesis": Prose()}
    if options:
        fields["answer"] = OneOf(tuple(options))
    fields["confidence"] = Percent()
    if len(groupable) == 2:
        fields[_AGREE] = OneOf(("yes", "no"))
    if contested:
        fields |= {_DISSENT: Prose(), _WOULD_CHANGE_IF: Prose()}
    return Group(fields)


def read_small_opinion(text: str, *, groupable: Sequence[str], answers: Sequence[str], language: str | None) -> Opinion:
    """A small judge cannot sort answers into groups, but it can say whether two mean the same."""
    fields = find_object(text, "analysis") or {}
    agreed = (
        fields.get(_AGREE) == "yes" and len(groupable) == 2 and not plainly_differ(groupable[0], groupable[1], language)
    )
    usual = {
        "summary": " ".join(str(fields.get(name) or "") for name in ("thesis", "analysis")),
        "same_answers": [list(groupable)] if agreed else [],
        "dissent": None if agreed else fields.get(_DISSENT),
        "would_change_if": None if agreed else fields.get(_WOULD_CHANGE_IF),
    }
    return read_opinion(json.dumps(fields | usual), answers=answers, language=language)
