"""The settings file, and where things are kept."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated

import platformdirs
from pydantic import Field, ValidationError, model_validator

from hemicycle.core.errors import SettingsError
from hemicycle.core.model_settings import ModelEntry, Routing
from hemicycle.core.model_spec import Effort
from hemicycle.core.problems import did_you_mean, first_problem
from hemicycle.core.request import (
    Amount,
    Critic,
    Decide,
    Language,
    Length,
    Mode,
    Names,
    Passes,
    Probability,
    Repeats,
    Rounds,
)
from hemicycle.core.sections import Count, Name, Rate, Section, Share
from hemicycle.core.server_settings import ClusterSettings, ServerSettings
from hemicycle.core.text import decode
from hemicycle.core.tool_settings import ToolSettings

_MAX_BYTES = 1_000_000


class Defaults(Section):
    models: Names = []
    judge: Names = []
    mode: Mode = "parallel"
    rounds: Rounds | None = None
    decide: Decide | None = None
    length: Length = "normal"
    effort: Effort | None = None
    language: Language | None = None
    budget: Amount | None = None
    spending_limit: Amount = 10.0
    """Where a run that has no budget stops, in US dollars."""
    deadline: Amount | None = None
    calibration: Name | None = None
    """Used wherever it fits the panel and the protocol."""
    private: bool = False
    """Forces --private on every debate."""
    allow: Names = []
    """With `private`, the only outside tools that --allow may name."""


class Scoring(Section):
    """Points of the trajectory score, each divided by (round + 1)."""

    keep: Rate = 20
    leave: Rate = 25
    join: Rate = 30


class StabilityWeights(Section):
    position: Share = 0.5
    confidence: Share = 0.3
    arguments: Share = 0.2
    confidence_span: Amount = 30
    """The mean change of confidence at which that part of the score is zero."""
    threshold: Share = 0.75


class Tuning(Section):
    """The numbers of the `debate` protocol."""

    rounds: dict[Mode, Rounds] = {}
    stability: StabilityWeights = StabilityWeights()
    scoring: Scoring = Scoring()
    challenge_characters: Count = 20
    failures_before_drop: Count = 3
    question_timeout: Amount = 1800
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.7


class CouncilTuning(Section):
    facts: Annotated[int, Field(ge=1, le=100)] = 16
    """The most facts in the dossier."""
    focused_tokens: Annotated[int, Field(ge=100)] = 400
    """Of each side's analysis in the focused debate."""


class HypothesisTuning(Section):
    rounds: Rounds = 6
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.7
    repeats: Repeats = 1
    """How often each judge grades."""


class PollTuning(Section):
    min_probability: Probability = 0.9


class ResearchTuning(Section):
    critic: Critic = "score"
    pass_score: Annotated[float, Field(ge=0, le=10)] = 7
    passes: Passes = 2
    tasks: Annotated[int, Field(ge=1, le=10)] = 4
    checked_claims: Annotated[int, Field(ge=1, le=20)] = 5
    """The most claims that the fact-checker takes up in a pass."""


class EvidenceTuning(Section):
    tool_calls: Annotated[int, Field(ge=1, le=50)] = 10
    """The most in one turn."""
    pages_per_query: Annotated[int, Field(ge=0, le=10)] = 2
    """How many results of a search run by code are opened."""
    section_tokens: Annotated[int, Field(ge=200)] = 8000
    """The longest section on which notes are taken."""
    unsourced_confidence: Annotated[int, Field(ge=0, le=100)] = 50
    """The cap on a verdict's confidence when sources were needed and none was had."""


class Calls(Section):
    tries: Annotated[int, Field(ge=1, le=10)] = 3
    """How often a call is made when it fails for a passing reason."""
    backoff: Rate = 1.0
    """Seconds before the second try; it doubles for each one after."""
    max_retry_after: Rate = 120
    """A provider that asks for a longer wait than this fails the turn."""
    patience: Rate = 75
    """Seconds for which an HTTP 429 or 5xx is outwaited, however many tries that takes."""
    grace_seconds: Rate = 8
    """On SIGTERM, how long the calls in flight get to finish and be stored."""

    @model_validator(mode="before")
    @classmethod
    def _patience_to_match(cls, given: object) -> object:
        """Whoever sets the number of tries means it, and a shorter backoff shortens the whole wait."""
        if isinstance(given, dict) and "patience" not in given:
            backoff = given.get("backoff")
            if "tries" in given or (isinstance(backoff, int | float) and 0 <= backoff < 1):
                return given | {"patience": 0 if "tries" in given else 75 * given["backoff"]}
        return given


class Currency(Section):
    usd_per_eur: Amount = 1.17


class Settings(ToolSettings):
    defaults: Defaults = Defaults()
    models: dict[str, ModelEntry] = {}
    openrouter: Routing = Routing()
    debate: Tuning = Tuning()
    council: CouncilTuning = CouncilTuning()
    hypothesis: HypothesisTuning = HypothesisTuning()
    research: ResearchTuning = ResearchTuning()
    poll: PollTuning = PollTuning()
    evidence: EvidenceTuning = EvidenceTuning()
    server: ServerSettings = ServerSettings()
    cluster: ClusterSettings = ClusterSettings()
    calls: Calls = Calls()
    currency: Currency = Currency()


def home_folder() -> Path:
    chosen = os.environ.get("HEMICYCLE_HOME")
    return Path(os.path.expanduser(chosen)).absolute() if chosen else platformdirs.user_data_path("hemicycle")


def settings_path(home: Path) -> Path:
    chosen = os.environ.get("HEMICYCLE_CONFIG")
    return Path(os.path.expanduser(chosen)) if chosen else home / "hemicycle.toml"


def load_settings(path: Path, *, required: bool) -> Settings:
    """Read the settings file. One that the user named is `required`; the usual one may be missing."""
    try:
        with path.open("rb") as file:
            raw = file.read(_MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        if required:
            raise SettingsError(
                f"The settings file {path} does not exist. Correct the path, or write it with `hemicycle init`."
            ) from None
        return Settings()
    except OSError as error:
        raise SettingsError(f"The settings file {path} cannot be read ({error.strerror}). Check the path.") from None
    if len(raw) > _MAX_BYTES:
        raise SettingsError(f"The settings file {path} is over the limit of 1 MB. Check that it is the right file.")
    return _parse(decode(raw), path)


def _parse(text: str, path: Path) -> Settings:
    remedy = "Correct it; `hemicycle init --print` shows every setting."
    try:
        return Settings.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        if re.search("(?m)^[^#\n]*[“”‘’«»\u00a0\u202f]", text):
            remedy = "Replace curly quotes and no-break spaces with plain ones."
        raise SettingsError(f"The settings file {path} is not valid TOML: {error}. {remedy}") from None
    except RecursionError:
        raise SettingsError(f"The settings file {path} is nested too deeply. {remedy}") from None
    except ValidationError as error:
        # Values stay out of the message, since people paste keys into settings.
        problem = first_problem(error, show_value=False)
        raise SettingsError(f"In the settings file {path}, {problem}.{_hint(error)} {remedy}") from None


def _hint(error: ValidationError) -> str:
    """What was probably meant by a name that is not known."""
    problem = error.errors()[0]
    *section, name = map(str, problem["loc"])
    if problem["type"] != "extra_forbidden":
        return ""
    if (
        len(section) == 2
        and section[0] == "models"
        and isinstance(problem["input"], dict)
        and "provider" in problem["input"]
    ):
        return f' An id with a dot needs quotes: [models."{section[1]}.{name}"].'
    if "key" in name.lower():
        return " Keys go in the environment or in .env; `api_key_env` names the variable."
    return did_you_mean(name, _field_names(Section) - {name})


def _field_names(kind: type[Section]) -> set[str]:
    return set(kind.model_fields).union(*map(_field_names, kind.__subclasses__()))
