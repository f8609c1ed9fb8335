"""A judge hears a frozen transcript again: to grade its hypothesis, or to score its two sides."""

from dataclasses import replace
from typing import Any

from hemicycle.core.errand import Grading, Marking, Marks
from hemicycle.core.events import TurnEnd
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.shape import Group, Percent, Prose
from hemicycle.floor.floor import Floor, turn_end
from hemicycle.floor.form import Form, Speech, Spoken
from hemicycle.protocols.debate.transcript import Said, Transcript
from hemicycle.protocols.forecast import Extent, Setting
from hemicycle.protocols.hypothesis.grading import TEMPERATURE, case_prompts, grade_speech
from hemicycle.rules.reading import UnreadableError, as_text, fields_of

_MARKS = Group({"explanation": Prose(1, 2), "score_a": Percent(), "score_b": Percent()})
_MARKS_TOKENS = 800


async def rehear(floor: Floor) -> None:
    spoken = await floor.speak(replace(_speech(floor.plan), round=0), as_turn)
    if spoken.failure:
        raise await floor.failure([spoken], spoken.failure.message)
    if spoken.from_cache:
        judge = spoken.speech.seat.id
        raise await floor.failure(
            [spoken], f"{judge}: a gateway answered from its cache, which does not count. Turn that cache off."
        )


def sketch(setting: Setting, extent: Extent) -> list[Speech[Any]]:
    return [_speech(setting.plan)]


def _speech(plan: Plan) -> Speech[Any]:
    errand, judge = plan.errand, plan.judges[0]
    assert isinstance(errand, Grading | Marking)
    # A prompt shows only a side's letter, so the models that held the seats need not exist here.
    sides = {label: Seat(model=judge.model, role=label, label=label) for label in "AB"}
    plan = plan.model_copy(update={"seats": list(sides.values())})
    transcript = Transcript([Said(sides[turn.label], turn.round, turn.card) for turn in errand.said])
    if isinstance(errand, Grading):
        return grade_speech(plan, judge, f"verdict/{errand.occasion}", transcript)
    prompt = f"errands/prompts/{'small_' if judge.model.small else ''}mark"
    form = Form(Marks, _MARKS, _read_marks, _MARKS_TOKENS, "explanation")
    prompts = case_prompts(prompt, plan, judge, transcript, makers=errand.makers)
    return Speech("verdict", judge, transcript.last_round, prompts, form, TEMPERATURE, closing=True, phase="verdict")


def _read_marks(text: str) -> Marks:
    """A score that is missing is not taken for 50, which would pass for an unmoved one."""
    fields, scores = fields_of(text, "score_a"), {}
    for name in ("score_a", "score_b"):
        said = as_text(fields.get(name)).removesuffix("/100").strip(" %")
        if not (said.isascii() and said.replace(".", "", 1).isdigit() and float(said) <= 100):
            raise UnreadableError(f"`{name}` must be an integer from 0 to 100")
        scores[name] = round(float(said))
    return Marks(reasoning=as_text(fields.get("explanation")), **scores)


def as_turn(spoken: Spoken[Any]) -> TurnEnd:
    return turn_end(spoken, data=spoken.value.model_dump(mode="json") if spoken.value else None)
