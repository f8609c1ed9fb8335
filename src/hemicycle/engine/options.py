"""The options of a question, as Python callers give them."""

import asyncio
import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypedDict

from hemicycle.core.errors import InputError, Option
from hemicycle.core.models import Effort
from hemicycle.core.request import (
    PLAIN_SCHEMAS,
    Critic,
    Decide,
    Length,
    Level,
    Mode,
    ProtocolName,
    Request,
    plain_schema,
)
from hemicycle.core.source import Held
from hemicycle.core.text import decode, one_line
from hemicycle.engine.output_types import schema_of
from hemicycle.models.own import OwnModel
from hemicycle.models.scripted import ScriptedModel
from hemicycle.protocols.registry import checked_request, protocol_named


class PydanticAIModel(Protocol):
    """Named by its traits, since importing pydantic-ai takes a second."""

    @property
    def model_name(self) -> str: ...

    @property
    def system(self) -> str: ...


Model = str | ScriptedModel | OwnModel | PydanticAIModel
Judges = Model | Sequence[Model]
_SCHEMA_BYTES = 1_000_000
File = str | os.PathLike[str] | Held


class Options(TypedDict, total=False):
    """Named as the flags of `hemicycle ask`. None leaves the choice to the settings.

    This only tells type checkers what `Request` and the built-in protocols declare. A protocol that a package adds
    may take more.
    """

    protocol: ProtocolName
    models: Sequence[Model] | None
    panel: str | None
    judge: Model | Sequence[Model] | None
    persona: Mapping[str, str] | None
    mode: Mode | None
    rounds: int | None
    choices: Sequence[str] | None
    schema: Mapping[str, Any] | str | os.PathLike[str] | None
    output_type: Any
    tolerance: float | None
    decide: Decide | None
    file: File | Sequence[File] | None
    follow_up: str | None
    language: str | None
    length: Length | None
    effort: Effort | None
    instructions: str | None
    tools: Sequence[Callable[..., Any]] | None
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
    ask_all: bool
    escalate: bool
    diff: str | None
    staged: bool
    no_cross_check: bool
    samples: int


def read_options(question: str, options: Mapping[str, Any]) -> tuple[Request, list[OwnModel], list[File]]:
    """The request, in which the program's own models and attachments go by their names; and those themselves."""
    plain, own = {name: value for name, value in options.items() if name != "tools"}, []
    for option in ("models", "judge"):
        given = [plain[option]] if _is_an_object(plain.get(option)) else plain.get(option)
        if isinstance(given, list | tuple):
            models = [as_own_model(model) if _is_an_object(model) else model for model in given]
            own += [model for model in models if isinstance(model, OwnModel)]
            plain[option] = [model.name if isinstance(model, OwnModel) else model for model in models]
    if (kind := plain.pop("output_type", None)) is not None:
        if plain.get("schema") is not None:
            raise InputError("`output_type` and `schema` both set the type of the answer. Leave one out.")
        plain["schema"] = schema_of(kind)
    files = _files(plain.get("file"))
    plain["file"] = [file.name if isinstance(file, Held) else os.fsdecode(file) for file in files]
    return checked_request(question, plain), own, files


def _is_an_object(model: object) -> bool:
    return isinstance(model, OwnModel) or hasattr(model, "model_name")


def as_own_model(model: Any) -> OwnModel:
    if isinstance(model, OwnModel):
        return model
    from hemicycle.models.custom import CustomModel

    return CustomModel(model)


def with_schema_read(options: Options) -> Options:
    """With the schema itself in place of its file's path. It is called on the caller's own machine."""
    given = options.get("schema")
    is_written_out = isinstance(given, str) and (plain_schema(given) or given.lstrip().startswith("{"))
    if is_written_out or not isinstance(given, str | os.PathLike):
        return options
    name = one_line(os.fsdecode(given), 200)
    try:
        with open(os.path.expanduser(given), "rb") as file:
            schema = json.loads(decode(file.read(_SCHEMA_BYTES)))
    except (OSError, ValueError, RecursionError) as error:
        cause = f"is not JSON ({error})" if isinstance(error, json.JSONDecodeError) else "cannot be read"
        remedy = f"a file that holds a JSON Schema, or one of {', '.join(PLAIN_SCHEMAS)}"
        raise InputError(f"The file {name} {cause}. Give ", Option("schema"), f" {remedy}.") from None
    return options | {"schema": schema if isinstance(schema, dict) else {}}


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
