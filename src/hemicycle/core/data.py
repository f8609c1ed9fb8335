"""The base of every stored or exchanged value, the sections of the settings file, and validation errors in words."""

import difflib
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, NoReturn
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from hemicycle.core.text import one_line

_FAULTS = {
    "extra_forbidden": "is not known",
    "missing": "is missing",
    **dict.fromkeys(("model_type", "dict_type"), "should be a table of names and values"),
}

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Name = Annotated[str, Field(min_length=1)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Withdrawn:
    def __get__(self, *_: object) -> NoReturn:
        raise AttributeError("schema")


class Data(BaseModel):
    """An immutable value. Unknown fields are ignored, so that data written by a later release still opens."""

    # Building validators on first use keeps them out of the start-up time of commands that never need them.
    model_config = ConfigDict(frozen=True, defer_build=True)


# Pydantic keeps a deprecated method of this name, and would warn of every field that takes it.
Data.schema = _Withdrawn()  # type: ignore[assignment, method-assign]


def now() -> datetime:
    return datetime.now(UTC)


def first_problem(error: ValidationError, *, show_value: bool = True, named: bool = True) -> str:
    """The first fault, as in "`rounds` should be less than or equal to 20, not 21"."""
    problem = error.errors(include_url=False)[0]
    name = one_line(".".join(str(part) for part in problem["loc"] if part != "[key]"), 120)
    fault = _FAULTS.get(problem["type"])
    if fault is None:
        message = problem["msg"].removeprefix("Input ").removeprefix("Value error, ")
        value = f", not {one_line(repr(problem['input']), 60)}" if show_value else ""
        fault = f"{message[0].lower()}{message[1:]}{value}"
    return f"`{name}` {fault}" if named else fault


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known word, with a space before it; or nothing."""
    nearest = difflib.get_close_matches(word.lower(), list(known), n=1, cutoff=0.6)
    return f" Did you mean {nearest[0]}?" if nearest else ""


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


Address = Annotated[str, AfterValidator(web_address)]
Variable = Annotated[str, AfterValidator(_variable_name)]


class SettingsSection(Data):
    model_config = ConfigDict(extra="forbid")
