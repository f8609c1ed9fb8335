"""A grader says whether two answers mean the same. It is not told which of them is the right one."""

from collections.abc import Iterator
from typing import Any

from hemicycle.core.call import Conversation
from hemicycle.core.errand import Comparing, Likeness
from hemicycle.core.plan import Plan
from hemicycle.core.shape import Group, OneOf, Prose
from hemicycle.core.text import one_line
from hemicycle.floor.floor import Floor
from hemicycle.floor.form import Form, Speech
from hemicycle.protocols.errands.rehearing import as_turn
from hemicycle.protocols.forecast import Extent, Setting
from hemicycle.protocols.templates import chat
from hemicycle.rules.shaped import read_shaped

_SHAPE = Group({"explanation": Prose(), "comparison": OneOf(("same", "different"))})
_TOKENS = 400
_SHORTENED_QUESTION = 1000


async def compare(floor: Floor) -> None:
    spoken = await floor.speak(_speech(floor.plan), as_turn)
    if spoken.failure:
        raise await floor.failure([spoken], spoken.failure.message)


def sketch(setting: Setting, extent: Extent) -> list[Speech[Any]]:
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
