"""What a user asks for, before any default is applied. Options are named as the command's flags."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from hemicycle.core import limits
from hemicycle.core.data import Data
from hemicycle.core.errors import InputError
from hemicycle.core.model_spec import Effort
from hemicycle.core.problems import did_you_mean, first_problem
from hemicycle.core.text import storable

Protocol = Literal["debate", "council", "hypothesis", "research", "poll"]
SEATED = ("debate", "hypothesis", "poll")
"""The protocols in which each model has one seat, and they speak in rounds."""
Mode = Literal["standard", "parallel", "blitz"]
Decide = Literal["judge", "vote"]
Length = Literal["short", "normal", "long"]
Level = Literal["trivial", "standard", "complex"]
Critic = Literal["score", "binary"]

_ONLY_FOR = {
    **dict.fromkeys(("mode", "persona"), ("debate",)),
    **dict.fromkeys(("web", "allow"), ("debate", "council", "research")),
    **dict.fromkeys(("choices", "calibration"), ("debate", "council", "research", "poll")),
    **dict.fromkeys(("min_probability", "escalate"), ("poll",)),
    "rounds": ("debate", "hypothesis", "poll"),
    "repeats": ("hypothesis",),
    **dict.fromkeys(("critic", "passes", "no_fact_check"), ("research",)),
    "level": ("council",),
    "decide": ("debate", "council", "poll"),
    "require_sources": ("council", "research"),
}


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


Names = Annotated[list[str], BeforeValidator(split_names)]
Text = Annotated[str, BeforeValidator(_tidy)]
Language = Annotated[str, AfterValidator(_language_code)]
Rounds = Annotated[int, Field(ge=1, le=limits.MAX_ROUNDS)]
Passes = Annotated[int, Field(ge=1, le=limits.MAX_PASSES)]
Repeats = Annotated[int, Field(ge=1, le=limits.MAX_REPEATS)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Probability = Annotated[float, Field(gt=0, le=1, allow_inf_nan=False)]


class Request(Data):
    """A question and its options. None or an empty list leaves the choice to the settings."""

    question: Text
    protocol: Protocol = "debate"
    models: Names = []
    judge: Names = []
    persona: dict[Text, Text] = {}
    mode: Mode | None = None
    rounds: Rounds | None = None
    choices: Names = []
    decide: Decide | None = None
    file: list[Text] = []
    """Paths and URLs as they were given, and the names of attachments given by their content."""
    follow_up: Text | None = None
    language: Language | None = None
    length: Length | None = None
    effort: Effort | None = None
    instructions: Text | None = None
    no_tools: bool = False
    no_questions: bool = True
    web: bool = False
    private: bool = False
    allow: Names = []
    budget: Amount | None = None
    deadline: Amount | None = None
    seed: Annotated[int, Field(ge=0, le=limits.MAX_SEED)] | None = None
    level: Level | None = None
    require_sources: bool | None = None
    critic: Critic | None = None
    passes: Passes | None = None
    no_fact_check: bool = False
    repeats: Repeats | None = None
    calibration: Text | None = None
    min_probability: Probability | None = None
    escalate: bool = False

    @field_validator("persona", mode="before")
    @classmethod
    def _none_is_empty(cls, value: object) -> object:
        return {} if value is None else value

    @classmethod
    def checked(cls, question: str, options: Mapping[str, Any]) -> Self:
        """Build a request from a user's values, or raise InputError.

        Limits are checked here and not on the fields, so that a stored request opens whatever the limits become.
        """
        for name in options:
            if name not in cls.model_fields:
                known = ", ".join(field for field in cls.model_fields if field != "question")
                hint = " Use Chamber.estimate." if name == "dry_run" else did_you_mean(name, cls.model_fields)
                raise InputError(f"There is no option `{name}`.{hint} The options are: {known}.")
        try:
            request = cls.model_validate({**options, "question": question})
        except ValidationError as error:
            raise InputError(f"The option {first_problem(error)}.") from None
        request._check_limits()
        request._check_protocol()
        return request

    def _check_limits(self) -> None:
        if not any(character.isprintable() and not character.isspace() for character in self.question):
            raise InputError('The question is empty. Give one, as in: hemicycle ask "Is Pluto a planet?"')
        check_length("The question", self.question, limits.QUESTION_CHARACTERS)
        check_length("The text of --instructions", self.instructions or "", limits.INSTRUCTIONS_CHARACTERS)
        for persona in self.persona.values():
            check_length("A persona", persona, limits.PERSONA_CHARACTERS)
        for choice in self.choices:
            check_length("A choice", choice, limits.CHOICE_CHARACTERS)
        if self.choices and not 2 <= len(self.choices) <= limits.MAX_CHOICES:
            raise InputError(
                f"--choices takes 2 to {limits.MAX_CHOICES} answers and got {len(self.choices)}. "
                "Separate them with commas, as in --choices yes,no."
            )

    def _check_protocol(self) -> None:
        for name, protocols in _ONLY_FOR.items():
            if self.protocol not in protocols and getattr(self, name) != type(self).model_fields[name].default:
                named = " and ".join(filter(None, [", ".join(protocols[:-1]), protocols[-1]]))
                raise InputError(
                    f"--{name.replace('_', '-')} is for {named}, not for {self.protocol}. "
                    f"Leave it out, or use -p {protocols[0]}."
                )
        for name in ("judge", "rounds", "decide") if self.protocol == "poll" and not self.escalate else ():
            if getattr(self, name):
                raise InputError(f"A poll has no judge and no rounds. Leave out --{name}, or add --escalate.")
        if (self.web or self.allow) and (self.no_tools or self.mode == "blitz"):
            off = "--no-tools" if self.no_tools else "--mode blitz"
            raise InputError(
                f"{'--web' if self.web else '--allow'} admits tools and {off} forbids them. Leave one out."
            )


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
            raise InputError(f"The option {first_problem(error)}.") from None


def check_length(what: str, text: str, limit: int) -> None:
    if len(text) > limit:
        raise InputError(f"{what} has {len(text):,} characters and the limit is {limit:,}. Shorten it.")
