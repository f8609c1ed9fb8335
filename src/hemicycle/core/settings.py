"""The settings file, the servers that the environment names, and where things are kept."""

import ipaddress
import os
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import AfterValidator, Field, ValidationError, model_validator

from hemicycle.core import extras
from hemicycle.core.call import BUILT_IN_OUTSIDE, CALCULATOR, DATETIME, READ_DOCUMENT
from hemicycle.core.data import (
    Address,
    Amount,
    Count,
    Name,
    Rate,
    SettingsSection,
    Share,
    Variable,
    did_you_mean,
    first_problem,
    web_address,
)
from hemicycle.core.errors import SettingsError
from hemicycle.core.models import Effort, ModelEntry, Routing
from hemicycle.core.request import Critic, Decide, Language, Length, Mode, Names, Passes, Probability, Repeats, Rounds
from hemicycle.core.text import decode

DATABASE_URL = "HEMICYCLE_DATABASE_URL"
TEMPORAL_ADDRESS = "HEMICYCLE_TEMPORAL_ADDRESS"
REDIS_URL = "HEMICYCLE_REDIS_URL"
S3_BUCKET = "HEMICYCLE_S3_BUCKET"

_PACKAGES = {DATABASE_URL: "psycopg", TEMPORAL_ADDRESS: "temporalio", REDIS_URL: "redis", S3_BUCKET: "boto3"}

Lookup = Callable[[str], str | None]

BUILT_IN = (*BUILT_IN_OUTSIDE, CALCULATOR, DATETIME, READ_DOCUMENT)

_MAX_BYTES = 1_000_000


def on_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def loopback_only() -> bool:
    """Test suites set HEMICYCLE_LOOPBACK_ONLY, so that nothing they do can spend credit or reach a real service."""
    return os.environ.get("HEMICYCLE_LOOPBACK_ONLY", "") not in ("", "0")


def allowed(url: str) -> bool:
    return on_this_machine(url) or not loopback_only()


@dataclass(frozen=True)
class S3:
    bucket: str | None = None
    endpoint: str | None = None
    region: str | None = None
    access_key: str | None = field(default=None, repr=False)
    secret_key: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Services:
    """Each is None where this machine does without it."""

    database_url: str | None = field(default=None, repr=False)
    temporal_address: str | None = None
    temporal_key: str | None = field(default=None, repr=False)
    redis_url: str | None = field(default=None, repr=False)
    s3: S3 = S3()


def services_from(lookup: Lookup) -> Services:
    database = _matching(lookup, DATABASE_URL, r"postgres(ql)?(\+psycopg)?://\S*", "postgresql://user:password@host/db")
    temporal = _matching(lookup, TEMPORAL_ADDRESS, r"([\w.-]+|\[[\da-f:]+\]):\d{1,5}", "host:7233")
    redis = _matching(lookup, REDIS_URL, r"(rediss?|unix)://\S+", "redis://host:6379/0")
    if temporal and not database:
        raise SettingsError(f"{TEMPORAL_ADDRESS} is set, and workers need a shared store. Set {DATABASE_URL} too.")
    s3 = _s3(lookup)
    for variable, module in _PACKAGES.items():
        if lookup(variable):
            extras.require("cluster", module, variable)
    for name, url in ((DATABASE_URL, database), (TEMPORAL_ADDRESS, temporal and f"//{temporal}"), (REDIS_URL, redis)):
        if url and not re.match(r"[\w+]+://([^/]*@)?/", url):
            check_allowed(name, url)
    return Services(database, temporal, lookup("HEMICYCLE_TEMPORAL_API_KEY"), redis, s3)


def check_allowed(name: str, url: str) -> None:
    try:
        if not allowed(url):
            raise SettingsError(f"HEMICYCLE_LOOPBACK_ONLY forbids the address in {name}. Unset one of them.")
    except ValueError:
        raise SettingsError(f"{name} is not a valid URL. Percent-encode any odd character of its password.") from None


def _matching(lookup: Lookup, name: str, pattern: str, example: str) -> str | None:
    if (value := lookup(name)) and not re.fullmatch(pattern, value):
        raise SettingsError(f"{name} should look like {example}. Correct it, or unset it.")
    return value


def _s3(lookup: Lookup) -> S3:
    s3 = S3(*(lookup(f"HEMICYCLE_S3_{name}") for name in ("BUCKET", "ENDPOINT", "REGION", "ACCESS_KEY", "SECRET_KEY")))
    if bool(s3.access_key) != bool(s3.secret_key):
        raise SettingsError("Only one of HEMICYCLE_S3_ACCESS_KEY and HEMICYCLE_S3_SECRET_KEY is set. Set both.")
    if s3.bucket and not re.fullmatch(r"[\w.-]{1,255}", s3.bucket):
        raise SettingsError(f"{S3_BUCKET} should be a bucket's bare name, with no s3:// or slash. Correct it.")
    if s3.endpoint:
        try:
            web_address(s3.endpoint)
        except ValueError:
            raise SettingsError("HEMICYCLE_S3_ENDPOINT should look like https://s3.example.com. Correct it.") from None
    return s3


class ServerSettings(SettingsSection):
    capacity: Count = 100
    """The most debates that run at once. Others wait their turn."""
    processes: Annotated[int, Field(ge=1, le=32)] = 1
    """How many processes run the debates of one server."""
    running_per_owner: Count = 20
    """The most that one owner may have running, queued or paused. Admins have no such cap."""
    streams_per_owner: Count = 100
    """The most event streams and chat replies that one owner may have open. Admins have no such cap."""
    requests_per_minute: Count = 600
    """For each token but an admin's."""
    failed_logins_per_minute: Count = 300
    """For each address."""
    body_megabytes: Count = 40
    body_seconds: Count = 30
    """How long a body may stall, or wait for room."""
    links: bool = True
    """False refuses new read-only links, and closes those that exist."""


class ClusterSettings(SettingsSection):
    namespace: Name = "default"
    task_queue: Name = "hemicycle"
    temporal_tls: bool = False
    """An API key turns it on too."""
    heartbeat_seconds: Annotated[float, Field(ge=2, le=3600)] = 15
    """A worker that is silent for so long loses its debates."""
    drain_seconds: Annotated[float, Field(ge=0, le=3600)] = 110
    """How long a worker that is told to stop waits for its calls in flight."""
    s3_signature: Literal["v4", "v2"] = "v4"


def _host(entry: str) -> str:
    host = entry.strip().lower()
    if not re.fullmatch(r"(\w[\w.-]*|\[[0-9a-f:.]+\])(:[0-9]{1,5})?", host, re.ASCII):
        raise ValueError("should be a host such as wiki.example.org, 10.0.0.5:8080 or [fd00::5], with no http://")
    return host


def _server_name(name: str) -> str:
    # It begins the name of each of the server's tools, which every provider must accept.
    if len(name) > 32 or not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*", name):
        raise ValueError("should be a name such as `wiki` or `my-files`, of 32 ASCII characters at most")
    if name.lower() in BUILT_IN:
        raise ValueError("should not be the name of a built-in tool")
    return name


Seconds = Annotated[float, Field(gt=0, le=3600)]


class Search(SettingsSection):
    backend: Literal["auto", "duckduckgo", "tavily", "brave", "searxng", "none"] = "auto"
    """`auto` is Tavily and Brave, as far as their keys are set; and with neither, DuckDuckGo."""
    url: Address | None = None
    results: Annotated[int, Field(ge=1, le=20)] = 6
    cache_hours: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 24
    interval: Annotated[float, Field(ge=0, le=30)] = 2
    """Seconds between two requests to DuckDuckGo, and the first pause after any engine's "too many requests"."""
    timeout: Seconds = 15

    @model_validator(mode="after")
    def _searxng_has_an_address(self) -> Self:
        if self.backend == "searxng" and not self.url:
            raise ValueError("should give the `url` of the SearXNG server")
        return self


def _contact(contact: str) -> str:
    if not re.fullmatch(r"[ -'*-~]{5,200}", contact) or not re.search("@|https?://", contact):
        raise ValueError("should be an e-mail address or a web address, in plain ASCII and with no brackets")
    return contact.strip()


class Pages(SettingsSection):
    contact: Annotated[str, AfterValidator(_contact)] | None = None
    """Sent to every site in the User-Agent."""
    allow_hosts: list[Annotated[str, AfterValidator(_host)]] = []
    """Hosts that may be fetched although their addresses are not public."""
    use_proxy: bool = False
    """A proxy resolves names itself, so the address that it connects to is not the one that was checked."""
    timeout: Seconds = 30


class Legifrance(SettingsSection):
    sandbox: bool = False
    url: Address | None = None
    token_url: Address | None = None
    results: Annotated[int, Field(ge=1, le=10)] = 3
    timeout: Seconds = 45


class McpServer(SettingsSection):
    command: Name | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    pass_env: list[Variable] = []
    """Variables that the command is given from the user's keys, which the settings file should not hold."""
    url: Address | None = None
    token_env: Variable | None = None
    tools: list[Name] | None = None
    """The tools to offer, by the server's own names; all of them if it is left out."""
    timeout: Seconds = 60

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("should have either a `command` or a `url`")
        if self.url and (self.args or self.env or self.pass_env):
            raise ValueError("should have `args`, `env` and `pass_env` only with a `command`")
        if self.command and self.token_env:
            raise ValueError("should have `token_env` only with a `url` (a command takes `pass_env`)")
        return self


class ToolSettings(SettingsSection):
    """These sections stand at the top level of the file."""

    search: Search = Search()
    pages: Pages = Pages()
    legifrance: Legifrance = Legifrance()
    mcp: dict[Annotated[str, AfterValidator(_server_name)], McpServer] = {}


class Defaults(SettingsSection):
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


class NamedPanel(SettingsSection):
    models: Annotated[Names, Field(min_length=1)]
    judge: Names = []
    """Passed over by a protocol that has no judge."""


class Scoring(SettingsSection):
    """Points of the trajectory score, each divided by (round + 1)."""

    keep: Rate = 20
    leave: Rate = 25
    join: Rate = 30


class StabilityWeights(SettingsSection):
    position: Share = 0.5
    confidence: Share = 0.3
    arguments: Share = 0.2
    confidence_span: Amount = 30
    """The mean change of confidence at which that part of the score is zero."""
    threshold: Share = 0.75


class Tuning(SettingsSection):
    """The numbers of the `debate` protocol."""

    rounds: dict[Mode, Rounds] = {}
    stability: StabilityWeights = StabilityWeights()
    scoring: Scoring = Scoring()
    challenge_characters: Count = 20
    failures_before_drop: Count = 3
    question_timeout: Amount = 1800
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.7


class CouncilTuning(SettingsSection):
    facts: Annotated[int, Field(ge=1, le=100)] = 16
    """The most facts in the dossier."""
    focused_tokens: Annotated[int, Field(ge=100)] = 400
    """Of each side's analysis in the focused debate."""


class HypothesisTuning(SettingsSection):
    rounds: Rounds = 6
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.7
    repeats: Repeats = 1
    """How often each judge grades."""


class PollTuning(SettingsSection):
    min_probability: Probability = 0.9


class ResearchTuning(SettingsSection):
    critic: Critic = "score"
    pass_score: Annotated[float, Field(ge=0, le=10)] = 7
    passes: Passes = 2
    tasks: Annotated[int, Field(ge=1, le=10)] = 4
    checked_claims: Annotated[int, Field(ge=1, le=20)] = 5
    """The most claims that the fact-checker takes up in a pass."""


class EvidenceTuning(SettingsSection):
    tool_calls: Annotated[int, Field(ge=1, le=50)] = 10
    """The most in one turn."""
    pages_per_query: Annotated[int, Field(ge=0, le=10)] = 2
    """How many results of a search run by code are opened."""
    section_tokens: Annotated[int, Field(ge=200)] = 8000
    """The longest section on which notes are taken."""
    unsourced_confidence: Annotated[int, Field(ge=0, le=100)] = 50
    """The cap on a verdict's confidence when sources were needed and none was had."""


class Calls(SettingsSection):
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


class Currency(SettingsSection):
    usd_per_eur: Amount = 1.17


class Settings(ToolSettings):
    defaults: Defaults = Defaults()
    models: dict[str, ModelEntry] = {}
    panels: dict[Name, NamedPanel] = {}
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
    return did_you_mean(name, _field_names(SettingsSection) - {name})


def _field_names(kind: type[SettingsSection]) -> set[str]:
    return set(kind.model_fields).union(*map(_field_names, kind.__subclasses__()))
