"""The options of a question, as Python callers give them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from hemicycle.core.request import Decide, Length, Mode, Protocol, Request
from hemicycle.models.scripted import ScriptedModel

Model = str | ScriptedModel


class Options(TypedDict, total=False):
    """Named as the flags of `hemicycle ask`. None leaves the choice to the settings."""

    protocol: Protocol
    models: Sequence[Model] | None
    judge: Model | Sequence[Model] | None
    persona: Mapping[str, str] | None
    mode: Mode | None
    rounds: int | None
    choices: Sequence[str] | None
    decide: Decide | None
    follow_up: str | None
    language: str | None
    length: Length | None
    instructions: str | None
    no_tools: bool
    no_questions: bool
    private: bool
    budget: float | None
    deadline: float | None
    seed: int | None


def read_options(question: str, options: Mapping[str, Any]) -> tuple[Request, list[ScriptedModel]]:
    """The request, in which scripted models go by their names; and those models."""
    plain, scripted = dict(options), []
    for option in ("models", "judge"):
        given = [plain[option]] if isinstance(plain.get(option), ScriptedModel) else plain.get(option)
        if isinstance(given, list | tuple):
            scripted += [model for model in given if isinstance(model, ScriptedModel)]
            plain[option] = [model.name if isinstance(model, ScriptedModel) else model for model in given]
    return Request.checked(question, plain), scripted
