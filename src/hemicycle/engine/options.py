"""The options of a question, as Python callers give them."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from hemicycle.core.errors import InputError
from hemicycle.core.models import Effort
from hemicycle.core.request import Critic, Decide, Length, Level, Mode, ProtocolName, Request
from hemicycle.core.source import Held
from hemicycle.models.scripted import ScriptedModel
from hemicycle.protocols.registry import checked_request, protocol_named

Model = str | ScriptedModel
File = str | os.PathLike[str] | Held


class Options(TypedDict, total=False):
    """Named as the flags of `hemicycle ask`. None leaves the choice to the settings.

    This only tells type checkers what `Request` and the built-in protocols declare. A protocol that a package adds
    may take more.
    """

    protocol: ProtocolName
    models: Sequence[Model] | None
    judge: Model | Sequence[Model] | None
    persona: Mapping[str, str] | None
    mode: Mode | None
    rounds: int | None
    choices: Sequence[str] | None
    decide: Decide | None
    file: File | Sequence[File] | None
    follow_up: str | None
    language: str | None
    length: Length | None
    effort: Effort | None
    instructions: str | None
    no_tools: bool
    no_questions: bool
    web: bool
    private: bool
    allow: Sequence[str] | None
    budget: float | None
    deadline: float | None
    seed: int | None
    level: Level | None
    require_sources: bool | None
    critic: Critic | None
    passes: int | None
    no_fact_check: bool
    repeats: int | None
    calibration: str | None
    min_probability: float | None
    escalate: bool
    diff: str | None
    staged: bool
    no_cross_check: bool
    samples: int


def read_options(question: str, options: Mapping[str, Any]) -> tuple[Request, list[ScriptedModel], list[File]]:
    """The request, in which scripted models and attachments go by their names; and those themselves."""
    plain, scripted = dict(options), []
    for option in ("models", "judge"):
        given = [plain[option]] if isinstance(plain.get(option), ScriptedModel) else plain.get(option)
        if isinstance(given, list | tuple):
            scripted += [model for model in given if isinstance(model, ScriptedModel)]
            plain[option] = [model.name if isinstance(model, ScriptedModel) else model for model in given]
    files = _files(plain.get("file"))
    plain["file"] = [file.name if isinstance(file, Held) else os.fsdecode(file) for file in files]
    return checked_request(question, plain), scripted, files


async def with_local_material(request: Request, files: Sequence[File]) -> tuple[Request, list[File]]:
    """With what the protocol takes from this machine, such as a repository's changes."""
    found = await asyncio.to_thread(protocol_named(request.protocol).local_material, request)
    names = [*(one.name for one in found), *request.file]
    return request.model_copy(update={"file": names}), [*found, *files]


def _files(given: object) -> list[File]:
    files: list[Any] = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    for file in files:
        if not isinstance(file, str | os.PathLike | Held):
            raise InputError(
                f"`file` takes paths, URLs or Attachment(name, content), and got {type(file).__name__}. "
                "Give one of those, or a list of them."
            )
    return files
