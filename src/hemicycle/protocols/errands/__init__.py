"""The lab's small jobs, which the engine runs so that they too are journalled and budgeted."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from hemicycle.core.call import Conversation, Flag, Group, ListOf, OneOf, Percent, Prose, Words
from hemicycle.core.details import Details
from hemicycle.core.events import PhaseStart, TurnEnd, VerdictReached
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Comparing, Grading, Likeness, Marking, Marks, Met, Plan, Sampling, Scoring, Seat
from hemicycle.core.text import one_line
from hemicycle.core.verdict import Card
from hemicycle.floor.floor import Floor, turn_end
from hemicycle.floor.speech import Form, Speech, Spoken
from hemicycle.protocols import debate, hypothesis
from hemicycle.protocols.base import Protocol
from hemicycle.protocols.debate.run import planned_rounds
from hemicycle.protocols.hypothesis.run import TEMPERATURE, case_prompts, grade_speech
from hemicycle.protocols.shared.briefing import Briefing
from hemicycle.protocols.shared.estimate import Extent, PlannedSpeeches, Setting
from hemicycle.protocols.shared.notes import read_attachments
from hemicycle.protocols.shared.rounds import Panel, card_turn
from hemicycle.protocols.shared.seats import seat_speech
from hemicycle.protocols.shared.templates import chat
from hemicycle.protocols.shared.transcript import Said, Transcript
from hemicycle.rules.replies import UnreadableReplyError, as_text, fields_of, read_shaped

_SHAPE = Group({"explanation": Prose(), "comparison": OneOf(("same", "different"))})
_TOKENS = 400
_SHORTENED_QUESTION = 1000

_MARKS = Group({"explanation": Prose(1, 2), "score_a": Percent(), "score_b": Percent()})
_MARKS_TOKENS = 800


def audience(plan: Plan) -> list[ModelSpec]:
    return [seat.model for seat in plan.seats]


async def argue(floor: Floor) -> None:
    panel = Panel(floor, await read_attachments(floor, audience(floor.plan)))
    for number in range(floor.plan.rounds + 1):
        await panel.hold(number)


def planned_arguing(setting: Setting, extent: Extent) -> Iterator[Speech[Any]]:
    return planned_rounds(setting.plan, Transcript(briefing=setting.briefing), setting.plan.rounds, extent)


async def sample(floor: Floor) -> None:
    """A reply that cannot be read is the model's own result. Any other failure is tried again on a resume."""
    briefing = await read_attachments(floor, audience(floor.plan))
    await floor.emit("round/0", PhaseStart(phase="opening"))
    spoken = await floor.speak(_opening(floor.plan, briefing), partial(card_turn, floor.plan))
    if spoken.failure and spoken.failure.cause not in ("unreadable", "filtered"):
        raise await floor.failure([spoken], spoken.failure.message)


def planned_sampling(setting: Setting, extent: Extent) -> list[Speech[Any]]:
    return [_opening(setting.plan, setting.briefing)]


def _opening(plan: Plan, briefing: Briefing) -> Speech[Card]:
    assert isinstance(plan.errand, Sampling)
    speech, draw = seat_speech(plan, plan.seats[0], 0, Transcript(briefing=briefing)), plan.errand.draw
    return replace(speech, place=f"{speech.place}/draw/{draw}", temperature=plan.tuning.temperature) if draw else speech


async def compare(floor: Floor) -> None:
    spoken = await floor.speak(_speech(floor.plan), as_turn)
    if spoken.failure:
        raise await floor.failure([spoken], spoken.failure.message)


def planned_comparing(setting: Setting, extent: Extent) -> list[Speech[Any]]:
    return [_speech(setting.plan)]


def _speech(plan: Plan) -> Speech[Likeness]:
    errand, question = plan.errand, plan.request.question
    assert isinstance(errand, Comparing)

    def prompts() -> Iterator[Conversation]:
        for shown in (question, one_line(question, _SHORTENED_QUESTION)):
            yield chat("errands/prompts/compare", question=shown, answers=errand.answers)

    def read(text: str) -> Likeness:
        return Likeness(same=read_shaped(text, _SHAPE, "comparison")["comparison"] == "same")

    return Speech("comparison", plan.judges[0], 0, prompts, Form(Likeness, _SHAPE, read, _TOKENS, "explanation"), 0.0)


async def score(floor: Floor) -> None:
    spoken = await floor.speak(_scoring_speech(floor.plan), as_turn)
    if spoken.failure:
        raise await floor.failure([spoken], spoken.failure.message)


def planned_scoring(setting: Setting, extent: Extent) -> list[Speech[Any]]:
    return [_scoring_speech(setting.plan)]


def _scoring_speech(plan: Plan) -> Speech[Met]:
    errand = plan.errand
    assert isinstance(errand, Scoring)
    numbers = [str(number) for number in range(1, len(errand.criteria) + 1)]
    shape = Group({"criteria": ListOf(Group({"number": Words(), "met": Flag()}), len(numbers))})

    def read(text: str) -> Met:
        said = {entry["number"]: entry["met"] for entry in read_shaped(text, shape, "criteria")["criteria"]}
        if missing := [number for number in numbers if number not in said]:
            raise UnreadableReplyError(f"it lacks criterion {missing[0]}")
        return Met(met=[said[number] for number in numbers])

    prompt = chat(
        "errands/prompts/score", question=plan.request.question, answer=errand.answer, criteria=errand.criteria
    )
    form = Form(Met, shape, read, 100 + 20 * len(numbers), "")
    return Speech("score", plan.judges[0], 0, lambda: iter([prompt]), form, 0.0)


async def rehear(floor: Floor) -> None:
    spoken = await floor.speak(replace(_rehearing_speech(floor.plan), round=0), as_turn)
    if spoken.failure:
        raise await floor.failure([spoken], spoken.failure.message)
    if spoken.from_cache:
        judge = spoken.speech.seat.id
        raise await floor.failure(
            [spoken], f"{judge}: a gateway answered from its cache, which does not count. Turn that cache off."
        )


def planned_rehearing(setting: Setting, extent: Extent) -> list[Speech[Any]]:
    return [_rehearing_speech(setting.plan)]


def _rehearing_speech(plan: Plan) -> Speech[Any]:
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
            raise UnreadableReplyError(f"`{name}` must be an integer from 0 to 100")
        scores[name] = round(float(said))
    return Marks(reasoning=as_text(fields.get("explanation")), **scores)


def as_turn(spoken: Spoken[Any]) -> TurnEnd:
    return turn_end(spoken, data=spoken.value.model_dump(mode="json") if spoken.value else None)


@dataclass(frozen=True)
class _Errand(Protocol):
    work: Callable[[Floor], Awaitable[VerdictReached | None]]
    planned_speeches: PlannedSpeeches
    like: Protocol
    """Whose details it has."""
    judges_read: bool = False

    async def run(self, floor: Floor) -> VerdictReached | None:
        return await self.work(floor)

    def speeches(self, setting: Setting, extent: Extent) -> Iterable[Speech[Any]]:
        return self.planned_speeches(setting, extent)

    def audience(self, plan: Plan) -> list[ModelSpec]:
        return plan.models if self.judges_read else audience(plan)

    def first_details(self, plan: Plan) -> Details:
        return self.like.first_details(plan)


_REHEARING = _Errand(rehear, planned_rehearing, hypothesis.PROTOCOL, judges_read=True)
ERRANDS: dict[str, Protocol] = {
    "arguing": _Errand(argue, planned_arguing, hypothesis.PROTOCOL),
    "sampling": _Errand(sample, planned_sampling, debate.PROTOCOL),
    "comparing": _Errand(compare, planned_comparing, debate.PROTOCOL),
    "scoring": _Errand(score, planned_scoring, debate.PROTOCOL),
    "grading": _REHEARING,
    "marking": _REHEARING,
}
