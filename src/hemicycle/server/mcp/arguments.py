"""What each tool takes. Every word of a schema is paid for in each of an agent's requests, so they are terse."""

import json
from contextlib import suppress
from typing import Annotated, Any, Literal, Self, cast

from pydantic import BeforeValidator, Field, ValidationError

from hemicycle.core.attachment import Attachment
from hemicycle.core.data import Data
from hemicycle.core.debate import Status
from hemicycle.core.errors import InputError
from hemicycle.core.model_spec import Effort
from hemicycle.core.problems import did_you_mean, first_problem
from hemicycle.core.request import Critic, Decide, Length, Level, Mode, Protocol, split_names
from hemicycle.core.text import one_line
from hemicycle.planning.options import Options

LONGEST_WAIT = 55
"""Seconds. Clients commonly give up on a call after 60."""
LONGEST_LIST = 30
"""So many lines fit in a reply in any script. A list that had to be cut would skip debates before its cursor."""
_CONTEXT_NAME = "context"


def _unquoted(value: object) -> object:
    """Some clients send a list or an object as a string of JSON."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


Names = Annotated[list[str], BeforeValidator(split_names), BeforeValidator(_unquoted)]


class Arguments(Data):
    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        """Null is the same as absent. An unknown name is refused, since a misspelt `budget` would cost money."""
        if not cls.model_fields:
            # Some clients cannot call a tool with no argument, and make one up.
            return cls()
        if "rounds" in given and "max_rounds" in cls.model_fields:
            rounds, given = given["rounds"], {name: value for name, value in given.items() if name != "rounds"}
            if None not in (rounds, given.get("max_rounds")) and rounds != given["max_rounds"]:
                raise InputError("`rounds` is another name for `max_rounds`, and they differ. Give only one.")
            given = given if rounds is None else given | {"max_rounds": rounds}
        for name in given:
            if name not in cls.model_fields:
                if name == "files" and issubclass(cls, Create):
                    raise InputError("This server opens no path. Send the text of the files as `context`.")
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


class Seat(Data):
    provider: str = ""
    model: str


class Create(Arguments):
    question: str = Field(description="Self-contained: the models see nothing of your conversation")
    protocol: Protocol = Field(
        "debate",
        description="debate: models argue. council: reviewed opinions on a decision. hypothesis: a claim graded. "
        "research: checked facts. poll: cheap vote on a short answer",
    )
    context: str = Field("", description="Text to weigh (code, a document), attached as a source")
    models: Names = Field([], description="Ids from provider_list, 2 to 5 in a debate. Omit for the default panel")
    participants: Annotated[list[Seat], BeforeValidator(_unquoted)] = Field([], description="Instead of models")
    judge: str | None = Field(None, description="Model that writes the verdict; for a hypothesis, a,b,c all vote")
    choices: Names = Field([], description="The only answers allowed")
    decide: Decide | None = None
    instructions: str | None = Field(None, description="What to focus on")
    language: str | None = Field(None, description="Such as fr")
    length: Length | None = None
    effort: Effort | None = Field(None, description="How hard models think")
    follow_up: str | None = Field(None, description="Id of a debate to build on")
    ask_user: bool = Field(False, description="Models may pause to ask the user")
    web: bool = Field(False, description="Search even with attachments or a multi-line question")
    no_tools: bool = False
    private: bool = Field(False, description="Only local or SecNumCloud models, no web")
    budget: float | None = Field(None, description="Cap in USD")
    deadline: float | None = Field(None, description="Seconds")
    dry_run: bool = Field(False, description="Only give the panel and price, free")
    mode: Mode | None = Field(None, description="debate only. blitz is cheapest")
    max_rounds: int | None = Field(None, description="debate, hypothesis. 1-20")
    repeats: int | None = Field(None, description="hypothesis only: grades per judge, 1-9")
    persona_overrides: Annotated[dict[str, str], BeforeValidator(_unquoted)] = Field(
        {}, description="debate only. Model id to persona, such as devils-advocate"
    )
    level: Level | None = Field(None, description="council only")
    require_sources: bool | None = Field(None, description="council, research")
    critic: Critic | None = Field(None, description="research only")
    passes: int | None = Field(None, description="research only, 1-10")
    no_fact_check: bool = Field(False, description="research only")
    calibration: str | None = Field(None, description="Name of a stored one: gives a measured probability")
    min_probability: float | None = Field(None, description="poll only, 0-1")
    escalate: bool = Field(False, description="poll only: debate if unsure")

    def options(self) -> Options:
        if self.models and self.participants:
            raise InputError("`models` and `participants` both name the panel. Give only one of them.")
        same = self.model_dump(include=set(Options.__annotations__))
        renamed = {
            "models": self.models or [seat.model for seat in self.participants],
            # AdviceRoom's clients send 0 for the mode's own number.
            "rounds": self.max_rounds or None,
            "persona": self.persona_overrides,
            "no_questions": not self.ask_user,
            "file": self._attachments(),
        }
        return cast(Options, same | renamed)

    def _attachments(self) -> list[str | Attachment]:
        return [Attachment(_CONTEXT_NAME, self.context)] if self.context.strip() else []


def _paths(value: object) -> object:
    value = _unquoted(value)
    return [value] if isinstance(value, str) else value


class CreateWithFiles(Create):
    files: Annotated[list[str], BeforeValidator(_paths)] = Field(
        [], description="Absolute paths of files or folders to attach (text, PDF, Office, images)"
    )

    def _attachments(self) -> list[str | Attachment]:
        return [*super()._attachments(), *self.files]


class OneDebate(Arguments):
    debate_id: str


class Wait(OneDebate):
    seconds: float = Field(45, allow_inf_nan=False, description=f"At most {LONGEST_WAIT}")


class Report(OneDebate):
    page: int = 1
    format: Literal["markdown", "json"] = "markdown"


class Answer(OneDebate):
    answer: str | None = None
    skip: bool = Field(False, description="Go on without an answer")


class Resume(OneDebate):
    budget: float | None = Field(None, description="New cap on the whole debate, USD")
    deadline: float | None = Field(None, description="Seconds from now")


class Listing(Arguments):
    limit: int = Field(20, description=f"At most {LONGEST_LIST}")
    status: Status | None = None
    q: str | None = Field(None, description="Words in the question")
    cursor: str | None = None
