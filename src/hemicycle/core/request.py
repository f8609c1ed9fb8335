"""What a user asks for, before any default is applied.

Every option is declared here, once. The command's flags, the REST body and MCP's arguments are derived from it.
"""

import json
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from hemicycle.core import limits
from hemicycle.core.data import Amount, Data, Rate, first_problem
from hemicycle.core.errors import InputError, Option
from hemicycle.core.models import Effort
from hemicycle.core.text import storable

ProtocolName = Literal["debate", "council", "hypothesis", "research", "poll", "review", "fuse"] | str
"""One that is built in, or one that a package adds."""
Mode = Literal["standard", "parallel", "blitz"]
Decide = Literal["judge", "vote"]
Length = Literal["short", "normal", "long"]
Level = Literal["trivial", "standard", "complex"]
Critic = Literal["score", "binary"]
PLAIN_SCHEMAS = ("number", "integer", "boolean", "string")
BUILT_IN_PROTOCOLS = get_args(get_args(ProtocolName)[0])


@dataclass(frozen=True)
class About:
    """What the interfaces say of an option. A protocol's own option may give only pydantic's `description`."""

    help: str
    short: str = ""
    """Its one-letter flag."""
    metavar: str = ""
    scope: Literal["all", "most", "some"] = "all"
    """Which protocols take it. Those that take one of "most" or "some" say so, and --help lists "some" apart."""
    local: bool = False
    """It names something on the caller's own machine, so a server does not take it."""


def split_names(value: object) -> object:
    """Accept "a,b,c" wherever a list is expected. A backslash keeps a comma inside an item."""
    if value is None:
        return []
    if isinstance(value, str):
        value = [item.replace("\\,", ",") for item in re.split(r"(?<!\\),", value)]
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return [storable(item).strip() for item in value if item.strip()]
    return value


def _tidy(value: object) -> object:
    return storable(value).lstrip("\ufeff").strip() if isinstance(value, str) else value


def _language_code(code: str) -> str:
    code = code.strip().replace("_", "-")
    if not re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8}){0,3}", code):
        raise ValueError("must be a language code such as en, fr or pt-BR")
    language, dash, rest = code.partition("-")
    return language.lower() + dash + rest


def plain_schema(given: str) -> str | None:
    name = given.strip().lower()
    name = {"float": "number", "int": "integer", "bool": "boolean", "str": "string"}.get(name, name)
    return name if name in PLAIN_SCHEMAS else None


def _as_schema(value: object) -> object:
    if not isinstance(value, str):
        return value
    if name := plain_schema(value):
        return {"type": name}
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        raise ValueError(f"must be a JSON Schema, or one of {', '.join(PLAIN_SCHEMAS)}") from None


AnswerSchema = Annotated[dict[str, Any], BeforeValidator(_as_schema)]
Names = Annotated[list[str], BeforeValidator(split_names)]
Text = Annotated[str, BeforeValidator(_tidy)]
Language = Annotated[str, AfterValidator(_language_code)]
Rounds = Annotated[int, Field(ge=1, le=limits.MAX_ROUNDS)]
Passes = Annotated[int, Field(ge=1, le=limits.MAX_PASSES)]
Repeats = Annotated[int, Field(ge=1, le=limits.MAX_REPEATS)]
Seed = Annotated[int, Field(ge=0, le=limits.MAX_SEED)]
Probability = Annotated[float, Field(gt=0, le=1, allow_inf_nan=False)]


class Request(Data):
    """A question and its options. None or an empty list leaves the choice to the settings."""

    # The options that a protocol declares for itself are kept beside these.
    model_config = ConfigDict(extra="allow")

    question: Text
    protocol: Annotated[ProtocolName, About("How the models work.", "-p")] = "debate"
    models: Annotated[Names, About("The panel, by id or as provider:model. A debate seats 2 to 5.", "-m", "A,B,C")] = []
    panel: Annotated[Text | None, About("A panel defined in the settings, with its judge.", metavar="NAME")] = None
    judge: Annotated[
        Names,
        About(
            "The judge, chair or writer. Any further models are its backups, but for a hypothesis they all judge.",
            metavar="A[,B]",
        ),
    ] = []
    persona: Annotated[
        dict[Text, Text],
        About(
            "Give a model a persona: pragmatist, devils-advocate, risk-analyst, technical-expert, innovator, or your "
            "own words.",
            metavar="MODEL=PERSONA",
            scope="some",
        ),
    ] = {}
    mode: Annotated[
        Mode | None,
        About("Seats speak in turn (5 rounds at most), at once (3, the default), or briefly (1).", scope="some"),
    ] = None
    rounds: Annotated[Rounds | None, About("The maximum number of rounds after the opening.", "-r", scope="some")] = (
        None
    )
    choices: Annotated[Names, About("The only answers allowed.", metavar="A,B", scope="most")] = []
    schema: Annotated[
        AnswerSchema | None,
        About(
            "The type of the answer: a JSON Schema or its file; or number, integer, boolean or string.",
            metavar="FILE",
            scope="some",
        ),
    ] = None  # type: ignore[assignment]
    tolerance: Annotated[
        Rate | None,
        About(
            "With a schema, numbers that differ by at most this much count as equal. Default: 0.",
            metavar="GAP",
            scope="some",
        ),
    ] = None
    decide: Annotated[Decide | None, About("Who picks the answer. Small models default to vote.", scope="most")] = None
    file: Annotated[list[Text], About("Attach a file, a folder or a URL.", "-f", "PATH", local=True)] = []
    """Paths and URLs as they were given, and the names of attachments given by their content."""
    follow_up: Annotated[Text | None, About("Build on an earlier debate, its panel and sources.", metavar="ID")] = None
    language: Annotated[
        Language | None, About("The language of the replies, such as fr. Default: the question's.", metavar="CODE")
    ] = None
    length: Annotated[Length | None, About("The length of the turns and the report.")] = None
    effort: Annotated[Effort | None, About("How hard reasoning models think.")] = None
    instructions: Annotated[Text | None, About("What to focus on or produce.")] = None
    no_tools: Annotated[bool, About("Use no tool, and search nothing.")] = False
    no_questions: Annotated[bool, About("Never pause to ask you something.")] = True
    web: Annotated[bool, About("Search even with attachments or pasted text.", scope="most")] = False
    private: Annotated[bool, About("Only local or SecNumCloud models, no outside tool.")] = False
    allow: Annotated[
        Names,
        About(
            "Allow only these outside tools, even in a private debate: web_search, fetch_page, legifrance or an MCP "
            "server.",
            metavar="TOOL",
            scope="most",
        ),
    ] = []
    budget: Annotated[Amount | None, About("A hard cap on the whole cost, in USD.", metavar="USD")] = None
    deadline: Annotated[Amount | None, About("Seconds in which to reach a verdict.", metavar="SECONDS")] = None
    seed: Annotated[
        Seed | None,
        About(
            "Makes random choices repeatable: the order in which models read, and local models' sampling.", metavar="N"
        ),
    ] = None
    level: Annotated[
        Level | None, About("Set how complex the question is, instead of letting a model decide.", scope="some")
    ] = None
    require_sources: Annotated[
        bool | None, About("Fail if no source can be had. Default: only for legal questions.", scope="some")
    ] = None
    critic: Annotated[
        Critic | None,
        About(
            "How the critic rules: a score, where 7 of 10 passes (the default); or only APPROVED or RETRY.",
            scope="some",
        ),
    ] = None
    passes: Annotated[Passes | None, About("The maximum number of research passes. Default: 2.", scope="some")] = None
    no_fact_check: Annotated[bool, About("Leave out the fact-checker.", scope="some")] = False
    repeats: Annotated[Repeats | None, About("How often each judge grades. Default: 1.", scope="some")] = None
    calibration: Annotated[
        Text | None,
        About("A stored calibration, which gives the verdict a measured probability.", metavar="NAME", scope="most"),
    ] = None
    min_probability: Annotated[
        Probability | None,
        About("With a calibration, ask until the answer is this likely. Default: 0.9.", scope="some"),
    ] = None
    ask_all: Annotated[bool, About("Ask every seat, even if the first two agree.", scope="some")] = False
    escalate: Annotated[
        bool, About("Debate if the poll ends unsure. It then takes a judge and rounds.", scope="some")
    ] = False

    @field_validator("persona", mode="before")
    @classmethod
    def _none_is_empty(cls, value: object) -> object:
        return {} if value is None else value

    def own_texts(self) -> dict[str, list[str]]:
        """The strings in each of the protocol's own options."""
        texts: dict[str, list[str]] = {}
        for name, value in (self.model_extra or {}).items():
            items = (
                [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else [value]
            )
            texts[name] = [item for item in items if isinstance(item, str)]
        return texts

    def check_limits(self, *, needs_question: bool = True) -> None:
        """They are checked here and not on the fields, so that a stored request opens whatever the limits become."""
        is_blank = not any(character.isprintable() and not character.isspace() for character in self.question)
        if is_blank and (needs_question or self.question):
            raise InputError('The question is empty. Give one, such as "Is Pluto a planet?".')
        check_length("The question", self.question, limits.QUESTION_CHARACTERS)
        check_length("The text of the instructions", self.instructions or "", limits.INSTRUCTIONS_CHARACTERS)
        for persona in self.persona.values():
            check_length("A persona", persona, limits.PERSONA_CHARACTERS)
        for name, texts in self.own_texts().items():
            check_length(f"The option {name}", "".join(texts), limits.INSTRUCTIONS_CHARACTERS)
        for choice in self.choices:
            check_length("A choice", choice, limits.CHOICE_CHARACTERS)
        if self.choices and not 2 <= len(self.choices) <= limits.MAX_CHOICES:
            cause = f" takes 2 to {limits.MAX_CHOICES} answers and got {len(self.choices)}. "
            raise InputError(Option("choices"), cause, "List them, as in ", Option("choices", "yes,no"), ".")
        if self.panel and self.models:
            raise InputError(Option("panel"), " and ", Option("models"), " both choose the seats. Leave one out.")
        if self.schema is not None and (self.choices or self.decide == "judge"):
            other = Option("choices") if self.choices else Option("decide", "judge")
            raise InputError(
                "With ", Option("schema"), ", the answer comes from a vote on the seats' values. Leave out ", other, "."
            )
        if self.tolerance is not None and self.schema is None:
            cause = " applies only to answers that are numbers. Add "
            raise InputError(Option("tolerance"), cause, Option("schema", "number"), ", or leave it out.")
        if (self.web or self.allow) and (self.no_tools or self.mode == "blitz"):
            opening = Option("web" if self.web else "allow")
            closing = Option("no_tools") if self.no_tools else Option("mode", "blitz")
            raise InputError(opening, " admits tools and ", closing, " forbids them. Leave one out.")


def invalid_option(error: ValidationError) -> InputError:
    if place := error.errors()[0]["loc"]:
        return InputError("The option ", Option(str(place[0])), " ", first_problem(error, named=False), ".")
    return InputError(f"The options do not go together: {first_problem(error, show_value=False, named=False)}.")


class NewLimits(Data):
    """The budget or deadline given to `resume`."""

    model_config = ConfigDict(extra="forbid")

    budget: Amount | None = None
    deadline: Amount | None = None

    @classmethod
    def checked(cls, budget: float | None, deadline: float | None) -> Self:
        try:
            return cls(budget=budget, deadline=deadline)
        except ValidationError as error:
            raise invalid_option(error) from None


def check_length(what: str, text: str, limit: int) -> None:
    if len(text) > limit:
        raise InputError(f"{what} has {len(text):,} characters and the limit is {limit:,}. Shorten it.")
