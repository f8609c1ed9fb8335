"""What a judge of a hypothesis is shown, and the ruling that the judgments add up to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import get_args

from hemicycle.core.call import Conversation
from hemicycle.core.card import Card
from hemicycle.core.phrases import say
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.ruling import Grade, JudgeVote, Judgment, Ruling
from hemicycle.core.shape import Group, Items, OneOf, Percent, Prose, Shape
from hemicycle.floor.form import Form, Speech, Spoken
from hemicycle.protocols.council.reviewing import model_names
from hemicycle.protocols.debate import material, small
from hemicycle.protocols.debate.judge_speech import readings
from hemicycle.protocols.debate.sizes import report_size
from hemicycle.protocols.debate.transcript import Said, Transcript
from hemicycle.protocols.templates import chat
from hemicycle.rules import policy
from hemicycle.rules.fidelity import without_names
from hemicycle.rules.shaped import read_shaped

TEMPERATURE = 0.0
_LEAST_CONFIDENCE = 0.5


def hearings(plan: Plan, transcript: Transcript) -> list[list[Speech[Judgment]]]:
    """For each judge, one speech for each repeat."""
    names = model_names(plan)
    said = [replace(turn, card=_anonymous(turn.card, names)) for turn in transcript.said]
    repeats = range(plan.request.repeats or plan.hypothesis.repeats)
    return [
        [_speech(plan, judge, f"verdict/judge/{rank}/{repeat}", said, transcript) for repeat in repeats]
        for rank, judge in enumerate(plan.judges)
    ]


def _anonymous(card: Card, names: set[str]) -> Card:
    def masked(value: object) -> object:
        if isinstance(value, dict):
            return {name: masked(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return list(map(masked, value))
        return without_names(value, names) if isinstance(value, str) else value

    return Card.model_validate(masked(card.model_dump()))


def _speech(plan: Plan, judge: Seat, place: str, said: list[Said], transcript: Transcript) -> Speech[Judgment]:
    lists: dict[str, Shape] = {} if judge.model.small else {"agreement": Items(Prose()), "disagreement": Items(Prose())}
    shape = Group({"reasoning": Prose(1, 3), **lists, "grade": OneOf(get_args(Grade)), "confidence": Percent()})

    def read(text: str) -> Judgment:
        fields = read_shaped(text, shape, "grade")
        return Judgment.model_validate(fields | {"confidence": max(_LEAST_CONFIDENCE, fields["confidence"] / 100)})

    def prompts() -> Iterator[Conversation]:
        for turns, detail, folded in readings(said):
            yield chat(
                f"hypothesis/prompts/{'small_' if judge.model.small else ''}grade",
                request=plan.request,
                language=material.language_rule(plan),
                french=small.in_french(plan),
                words=report_size(plan).words,
                earlier=material.earlier_debates(plan, detail),
                sources=material.sources(plan, judge, transcript.briefing, detail),
                history=material.history(said, detail) if folded else [],
                turns=material.in_reading_order(turns, plan, "", transcript.last_round + 1),
                replies=[],
            )

    form = Form(Judgment, shape, read, report_size(plan).max_tokens, "reasoning")
    return Speech(place, judge, transcript.last_round, prompts, form, TEMPERATURE, closing=True, phase="verdict")


def ruling_of(heard: Sequence[Sequence[Spoken[Judgment]]], language: str | None) -> tuple[Ruling, str | None]:
    """The ruling, and the judge whose words it gives: the first who gave its grade, if the judges did decide."""
    votes = [_vote(repeats) for repeats in heard]
    grade = policy.collective_grade([vote.grade for vote in votes])
    given = [(one.speech.seat.id, one.value) for repeats in heard for one in repeats if one.value]
    complete = all(vote.grade for vote in votes)
    behind = {vote.judge for vote in votes if vote.grade == grade}
    alike = [(judge, said) for judge, said in given if judge in behind and said.grade == grade]
    shared = {"grade": grade, "votes": votes, "action": policy.action_for(grade)}
    if not (complete and alike and 2 * len(behind) > len(votes)):
        why = say("judges_split" if complete else "judgment_absent", language)
        return Ruling.model_validate(shared | {"confidence": _LEAST_CONFIDENCE, "reasoning": why}), None
    author, words = alike[0]
    confidence = round(fmean(said.confidence for _, said in alike), 2)
    return Ruling.model_validate(words.model_dump() | shared | {"confidence": confidence}), author


def _vote(repeats: Sequence[Spoken[Judgment]]) -> JudgeVote:
    grades = [one.value.grade if one.value else None for one in repeats]
    sent = {one.temperature for one in repeats if one.value}
    temperature = sent.pop() if len(sent) == 1 else None
    return JudgeVote(
        judge=repeats[0].speech.seat.id, grade=policy.judges_grade(grades), grades=grades, temperature=temperature
    )
