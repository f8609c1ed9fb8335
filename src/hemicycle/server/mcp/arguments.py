"""What each tool takes. Every word of a schema is paid for in each of an agent's requests, so they are terse."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, cast

from pydantic import BeforeValidator, Field, ValidationError, create_model, model_validator
from pydantic.json_schema import SkipJsonSchema

from hemicycle.core.data import Data, did_you_mean, first_problem
from hemicycle.core.debate import Status
from hemicycle.core.errors import InputError
from hemicycle.core.request import split_names
from hemicycle.core.source import Attachment
from hemicycle.core.text import one_line
from hemicycle.engine.options import Options
from hemicycle.protocols.registry import DeclaredOption, declared_options, with_implied_question

LONGEST_WAIT = 55
"""Seconds. Clients commonly give up on a call after 60."""
LONGEST_LIST = 30
"""So many lines fit in a reply in any script. A list that had to be cut would skip debates before its cursor."""
_NOT_OFFERED = ("file", "no_questions", "persona", "rounds", "seed", "allow")
"""The first four have other names here. An agent may not open the outside tools of a private debate."""
_CONTEXT_NAME = "context"
_TERSE = {
    **dict.fromkeys(("decide", "length", "no_tools", "critic", "passes", "no_fact_check", "no_cross_check"), ""),
    **dict.fromkeys(("level", "ask_all"), ""),
    "models": "Ids from provider_list",
    "panel": "Or a named panel",
    "judge": "Or chair, or writer",
    "mode": "in turn, at once (default), or one brief round",
    "schema": "JSON Schema, or number, integer, boolean",
    "tolerance": "numbers this close agree",
    "language": "Such as fr",
    "effort": "Of reasoning",
    "deadline": "Seconds",
    "calibration": "A stored one, for a probability",
    "min_probability": "ask until this likely",
}
"""In place of the option's help, where its name says most of it."""


def _unquoted(value: object) -> object:
    """Some clients send a list or an object as a string of JSON."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


Names = Annotated[list[str], BeforeValidator(split_names), BeforeValidator(_unquoted)]
_Mapping = Annotated[dict[str, str], BeforeValidator(_unquoted)]


_Schema = str | dict[str, Any]


class Arguments(Data):
    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        """Null is the same as absent. An unknown name is refused, since a misspelt `budget` would cost money."""
        if not cls.model_fields:
            # Some clients cannot call a tool with no argument, and make one up.
            return cls()
        for name in given:
            if name not in cls.model_fields:
                if name in ("files", "diff", "staged") and issubclass(cls, Create):
                    raise InputError("This server opens no path. Send the text of the files or the diff as `context`.")
                raise InputError(
                    f"There is no argument `{one_line(name, 60)}`.{did_you_mean(name[:60], cls.model_fields)} "
                    f"This tool takes: {', '.join(cls.model_fields)}."
                )
        try:
            return cls.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise InputError(f"The argument {first_problem(error)}.") from None

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        whole = cls.model_json_schema()
        properties = {name: _plain(field, whole.get("$defs", {})) for name, field in whole["properties"].items()}
        return {"type": "object", "properties": properties} | {key: whole[key] for key in ["required"] if key in whole}


def _plain(schema: dict[str, Any], named: dict[str, Any]) -> dict[str, Any]:
    """Without titles and empty defaults, and without the references and unions that some providers refuse."""
    if "$ref" in schema:
        return _plain(named[schema["$ref"].rpartition("/")[2]], named)
    plain: dict[str, Any] = schema.get("anyOf", [{}])[0] | {
        key: value for key, value in schema.items() if key not in ("title", "anyOf") and (key != "default" or value)
    }
    if "items" in plain:
        plain["items"] = _plain(plain["items"], named)
    if "properties" in plain:
        plain["properties"] = {name: _plain(field, named) for name, field in plain["properties"].items()}
    return plain


class NamedSeat(Data):
    provider: str = ""
    model: str


class _Create(Arguments):
    question: str = Field(description="Self-contained: the models do not see your chat")
    context: str = Field("", description="Code or a document, attached as a source")
    ask_user: bool = Field(False, description="Models may pause to ask the user")
    dry_run: bool = Field(False, description="Only give the panel and price, free")
    participants: Annotated[list[NamedSeat], BeforeValidator(_unquoted)] = Field([], description="Instead of models")
    max_rounds: int | None = None
    rounds: SkipJsonSchema[int | None] = None
    persona_overrides: _Mapping = Field({}, description="debate: model id to persona")

    _question = model_validator(mode="before")(with_implied_question)

    def options(self) -> Options:
        options = {name: value for name, value in self if name in declared_options() and value is not None}
        # AdviceRoom's names. Its clients send 0 for the mode's own number of rounds.
        for name, other, value in (
            ("models", "participants", [seat.model for seat in self.participants]),
            ("rounds", "max_rounds", self.max_rounds),
            ("persona", "persona_overrides", self.persona_overrides),
        ):
            if value and options.get(name) and options[name] != value:
                raise InputError(f"`{name}` and `{other}` set the same thing, and differ. Give only one of them.")
            options[name] = value or options.get(name) or None
        return cast(Options, options | {"no_questions": not self.ask_user, "file": self._attachments()})

    def _attachments(self) -> list[str | Attachment]:
        return [Attachment(_CONTEXT_NAME, self.context)] if self.context.strip() else []


def _argument(option: DeclaredOption) -> tuple[Any, Any]:
    plain = {"boolean": bool, "integer": int, "number": float, "string": str, "array": Names, "object": _Mapping}
    kind: Any = cast(Any, Literal)[tuple(option.choices)] if option.choices else plain.get(option.type, _Schema)
    if option.name == "judge":
        kind = Annotated[str, BeforeValidator(_joined)]
    said = option.help.partition(" Default: ")[0].replace(" (the default)", "").removesuffix(".")
    said = said if option.name == "protocol" else said.partition(". ")[0]
    scope = ", ".join(option.protocols) * (option.apart and len(option.protocols) < 3)
    return kind | None, Field(None, description=": ".join(filter(None, [scope, _TERSE.get(option.name, said)])) or None)


def _joined(names: object) -> object:
    return ",".join(map(str, names)) if isinstance(names, list) else names


def _arguments(*, local: bool) -> dict[str, Any]:
    offered = (one for one in declared_options().values() if one.name not in _NOT_OFFERED and one.local == local)
    return {option.name: _argument(option) for option in offered}


if TYPE_CHECKING:
    Create = _Create
    _CreateHere = _Create
else:
    Create = create_model("Create", __base__=_Create, **_arguments(local=False))
    _CreateHere = create_model("CreateHere", __base__=Create, **_arguments(local=True))


def _paths(value: object) -> object:
    value = _unquoted(value)
    return [value] if isinstance(value, str) else value


class CreateWithFiles(_CreateHere):
    files: Annotated[list[str], BeforeValidator(_paths)] = Field([], description="Absolute paths to attach")

    def _attachments(self) -> list[str | Attachment]:
        return [*super()._attachments(), *self.files]


class OneDebate(Arguments):
    debate_id: str


class WaitArguments(OneDebate):
    seconds: float = Field(45, allow_inf_nan=False, description=f"At most {LONGEST_WAIT}")


class ReportArguments(OneDebate):
    page: int = 1
    format: Literal["markdown", "json"] = "markdown"


class AnswerArguments(OneDebate):
    answer: str | None = None
    skip: bool = Field(False, description="Go on without an answer")


class ResumeArguments(OneDebate):
    budget: float | None = Field(None, description="New cap on the whole debate, USD")
    deadline: float | None = Field(None, description="Seconds from now")


class RejudgeArguments(OneDebate):
    judge: Annotated[str, BeforeValidator(_joined)]
    budget: float | None = None


class ListArguments(Arguments):
    limit: int = Field(20, description=f"At most {LONGEST_LIST}")
    status: Status | None = None
    q: str | None = Field(None, description="Words in the question")
    cursor: str | None = None
