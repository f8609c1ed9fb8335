"""The settings file, and where things are kept."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import platformdirs
from pydantic import AfterValidator, ConfigDict, Field, ValidationError

from hemicycle.core.data import Data
from hemicycle.core.errors import SettingsError
from hemicycle.core.model_spec import Output, Residency, Tier
from hemicycle.core.problems import did_you_mean, first_problem
from hemicycle.core.request import Amount, Decide, Language, Length, Mode, Names, Rounds
from hemicycle.core.text import decode

_MAX_BYTES = 1_000_000

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Name = Annotated[str, Field(min_length=1)]
ProviderName = Literal[
    "openai-compatible",
    "openai",
    "anthropic",
    "google",
    "llmaas",
    "deepseek",
    "mistral",
    "openrouter",
    "omniroute",
    "ollama",
    "local",
]


def web_address(url: str) -> str:
    """Check a base URL. It is stored with each debate, so it may hold no secret."""
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or any(character.isspace() or not character.isprintable() for character in url.strip()):
        raise ValueError("should be an address such as http://127.0.0.1:8080/v1")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError("should hold no user, password or query (name the key's variable in `api_key_env`)")
    return url.strip().rstrip("/")


def _variable_name(name: str) -> str:
    like_a_key = len(name) >= 20 and name != name.upper() and any(character.isdigit() for character in name)
    if like_a_key or not (name.isascii() and name.isidentifier()):
        raise ValueError("should be the name of an environment variable, such as HOUSE_KEY, and never the key itself")
    return name


class _Section(Data):
    model_config = ConfigDict(extra="forbid")


class Defaults(_Section):
    models: Names = []
    judge: Names = []
    mode: Mode = "parallel"
    rounds: Rounds | None = None
    decide: Decide | None = None
    length: Length = "normal"
    language: Language | None = None
    budget: Amount | None = None
    deadline: Amount | None = None
    private: bool = False
    """Forces --private on every debate."""


class PriceEntry(_Section):
    input: Rate
    output: Rate
    cached_input: Rate | None = None
    cache_write: Rate | None = None
    currency: Literal["USD", "EUR"] = "USD"


class ModelEntry(_Section):
    """A model of the catalogue or of the settings. What is left out comes from its provider, or is inferred."""

    provider: ProviderName | None = None
    name: Name | None = None
    display_name: Name | None = None
    maker: Name | None = None
    base_url: Annotated[str, AfterValidator(web_address)] | None = None
    api_key_env: Annotated[str, AfterValidator(_variable_name)] | None = None
    output: Output | None = None
    tier: Tier | None = None
    residency: Residency | None = None
    context_window: Annotated[int, Field(ge=1024)] | None = None
    price: PriceEntry | None = None
    max_concurrency: Count | None = None
    reasoning_tokens: Annotated[int, Field(ge=0)] | None = None
    timeout: Amount | None = None
    small: bool | None = None


class Scoring(_Section):
    """Points of the trajectory score, each divided by (round + 1)."""

    keep: Rate = 20
    leave: Rate = 25
    join: Rate = 30


class StabilityWeights(_Section):
    position: Share = 0.5
    confidence: Share = 0.3
    arguments: Share = 0.2
    confidence_span: Amount = 30
    """The mean change of confidence at which that part of the score is zero."""
    threshold: Share = 0.75


class Tuning(_Section):
    """The numbers of the `debate` protocol."""

    rounds: dict[Mode, Rounds] = {}
    stability: StabilityWeights = StabilityWeights()
    scoring: Scoring = Scoring()
    challenge_characters: Count = 20
    failures_before_drop: Count = 3
    question_timeout: Amount = 1800
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.7


class Calls(_Section):
    tries: Annotated[int, Field(ge=1, le=10)] = 3
    """How often a call is made when it fails for a passing reason."""
    backoff: Rate = 1.0
    """Seconds before the second try; it doubles for each one after."""
    max_retry_after: Rate = 120
    """A provider that asks for a longer wait than this fails the turn."""


class Currency(_Section):
    usd_per_eur: Amount = 1.17


class Search(_Section):
    backend: Literal["duckduckgo", "searxng", "none"] = "duckduckgo"
    url: Annotated[str, AfterValidator(web_address)] | None = None


class Settings(_Section):
    defaults: Defaults = Defaults()
    models: dict[str, ModelEntry] = {}
    debate: Tuning = Tuning()
    calls: Calls = Calls()
    currency: Currency = Currency()
    search: Search = Search()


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
    sections = (Settings, Defaults, ModelEntry, PriceEntry, Tuning, StabilityWeights, Scoring, Calls, Currency, Search)
    return did_you_mean(name, {field for kind in sections for field in kind.model_fields} - {name})
