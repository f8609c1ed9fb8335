"""What a judge of a hypothesis is shown, and the ruling that the judgments add up to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import get_args

from hemicycle.core.call import Conversation
from hemicycle.core.card import Card
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.ruling import Grade, Judgment, Ruling
from hemicycle.core.shape import Group, Items, OneOf, Percent, Prose, Shape
from hemicycle.floor.form import Form, Speech, Spoken
from hemicycle.protocols.debate import material, small
from hemicycle.protocols.debate.judge_speech import readings
from hemicycle.protocols.debate.sizes import report_size
from hemicycle.protocols.debate.transcript import Transcript
from hemicycle.protocols.templates import chat
from hemicycle.rules import policy
from hemicycle.rules.fidelity import telling_names, without_names
from hemicycle.rules.reading import UnreadableError, as_text, fields_of, stated_confidence
from hemicycle.rules.reply_json import values_of
from hemicycle.rules.shaped import read_shaped

TEMPERATURE = 0.0


def hearings(plan: Plan, transcript: Transcript) -> list[list[Speech[Judgment]]]:
    """For each judge, one speech for each repeat."""
    names = telling_names(plan.models, plan.request.question)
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
    lists: dict[str, Shape] = {} if judge.model.small else {"agreement": Items(Prose()), "disagreement": Items(Prose())}
    shape = Group({"explanation": Prose(1, 3), **lists, "grade": OneOf(get_args(Grade)), "confidence": Percent()})

    def read(text: str) -> Judgment:
        fields = read_shaped(text, shape, "grade")
        if len({as_text(grade).casefold() for grade in values_of(text, "grade")}) > 1:
            raise UnreadableError("it holds several objects with different grades. Give only your own")
        stated = stated_confidence(fields_of(text, "grade").get("confidence"))
        in_range = stated is not None and 100 * policy.LEAST_CONFIDENCE <= stated <= 100
        confidence = max(policy.LEAST_CONFIDENCE, fields["confidence"] / 100)
        # A model that is held to no schema often gives it the usual name.
        grounds = fields["explanation"] or as_text(fields_of(text, "grade").get("reasoning"))
        return Judgment.model_validate(
            fields | {"reasoning": grounds, "confidence": confidence, "out_of_range": not in_range}
        )

    form = Form(Judgment, shape, read, report_size(plan).max_tokens, "explanation")
    prompts = case_prompts(f"hypothesis/prompts/{'small_' if judge.model.small else ''}grade", plan, judge, transcript)
    return Speech(place, judge, transcript.last_round, prompts, form, TEMPERATURE, closing=True, phase="verdict")


def case_prompts(
    name: str, plan: Plan, judge: Seat, transcript: Transcript, **values: object
) -> Callable[[], Iterator[Conversation]]:
    def prompts() -> Iterator[Conversation]:
        for turns, detail, folded in readings(transcript.said):
            yield chat(
                name,
                request=plan.request,
                language=material.language_rule(plan),
                french=small.in_french(plan),
                words=report_size(plan).words,
                earlier=material.earlier_debates(plan, detail),
                sources=material.sources(plan, judge, transcript.briefing, detail),
                history=material.history(transcript.said, detail) if folded else [],
                turns=material.in_reading_order(turns, plan, "", transcript.last_round + 1),
                replies=[],
                **values,
            )

    return prompts


def ruling_of(heard: Sequence[Sequence[Spoken[Judgment]]], language: str | None) -> tuple[Ruling, str | None]:
    return policy.ruling_of(list(map(_hearing, heard)), language)


def _hearing(repeats: Sequence[Spoken[Judgment]]) -> policy.Hearing:
    sent = {one.temperature for one in repeats if one.value}
    return policy.Hearing(
        repeats[0].speech.seat.id, [one.value for one in repeats], sent.pop() if len(sent) == 1 else None
    )
