"""What small models need besides short prompts: a worked example, few fields, and no sampling."""

import json
import re
from collections.abc import Sequence

from hemicycle.core.call import Message
from hemicycle.core.card import Opinion
from hemicycle.core.plan import Plan
from hemicycle.core.shape import Excerpt, Group, OneOf, Percent, Prose, Shape, Words
from hemicycle.protocols.debate.sizes import Size, report_size, turn_size
from hemicycle.protocols.debate.transcript import Said
from hemicycle.protocols.templates import render
from hemicycle.rules.reading import read_opinion
from hemicycle.rules.reply_json import find_object

TEMPERATURE = 0.0


def in_french(plan: Plan) -> bool:
    return (plan.language or "").partition("-")[0] == "fr"


def has_parts(plan: Plan) -> bool:
    """Whether the question asks several things, of which a small model would answer only the first."""
    question = plan.request.question[:1000]
    return question.count("?") > 1 or bool(re.search(r":[^:?,]*+,[^:?]*+\?|\n[ \t]*+(?:[-*]|\d[.)]) ", question))


def example(plan: Plan, *, sourced: bool) -> list[Message]:
    """A question and its reply. Small models answer in the language of the example, whatever they are told."""
    question, reply = render("debate/prompts/small_example", french=in_french(plan), sourced=sourced).split("\n---\n")
    return [Message("user", question), Message("assistant", reply)]


def card_shape(plan: Plan, answers: Sequence[str], others: Sequence[Said], quotes: Sequence[str]) -> Group:
    """The thesis comes before the answer, which is then short. The challenge comes last, or it becomes the answer.

    After the opening the answer is one of those on the table: left free, it turns into a remark about the other seat.
    """
    size = turn_size(plan, bool(others))
    fields: dict[str, Shape] = {
        **_quoting(quotes),
        "analysis": Prose(1, size.sentences[0]) if others else _analysis(plan, size),
        "thesis": Prose(),
        "answer": OneOf(tuple(answers)) if answers else Words(),
        "confidence": Percent(),
    }
    if has_parts(plan) and not answers:
        # A few words cannot answer several parts, and come out garbled. The thesis serves as the answer.
        del fields["answer"]
    if others:
        targets = OneOf(tuple(sorted(turn.seat.label for turn in others)))
        points = OneOf(tuple(sorted({turn.card.answer for turn in others})))
        fields["challenge"] = Group({"target": targets, "point": points, "reason": Prose()})
    return Group(fields)


def opinion_shape(plan: Plan, options: Sequence[str], quotes: Sequence[str]) -> Group:
    """A small judge works the question out in a seat's format, which the example shows, and picks only afterwards.

    Asked outright which card is better, it takes the option that the question names first. Asked for an objection,
    or for what would change the verdict, it argues for its own answer again, so the dissent is taken from a seat. It
    groups no answers: it finds Sydney and Canberra the same, and a false consensus is worse than a false split.
    """
    fields: dict[str, Shape] = {**_quoting(quotes), "analysis": _analysis(plan, report_size(plan)), "thesis": Prose()}
    if options:
        fields["answer"] = OneOf(tuple(options))
    return Group(fields | {"confidence": Percent()})


def read_small_opinion(text: str, *, answers: Sequence[str], language: str | None) -> Opinion:
    fields = find_object(text, "analysis") or {}
    usual: dict[str, object] = {
        "summary": " ".join(str(fields.get(name) or "") for name in ("thesis", "analysis")),
        "same_answers": [],
    }
    return read_opinion(json.dumps(fields | usual), answers=answers, language=language)


def _quoting(quotes: Sequence[str]) -> dict[str, Shape]:
    """The quote comes first, so that what follows is about it."""
    return {"quote": Excerpt(tuple(quotes))} if quotes else {}


def _analysis(plan: Plan, size: Size) -> Prose:
    least, most = size.sentences
    return Prose(1, most + 2) if has_parts(plan) else Prose(least, most)
