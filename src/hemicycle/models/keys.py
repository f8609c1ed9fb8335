"""Finds API keys and addresses, and says what a model still lacks. Nothing read here is stored or logged."""

import io
import logging
import os
import re
import shutil
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from dotenv import dotenv_values

from hemicycle.core import extras
from hemicycle.core.models import ModelEntry, ModelSpec
from hemicycle.core.text import decode
from hemicycle.models.providers import providers

_MAX_BYTES = 1_000_000
_BLANKS = " \t\r\n\u00a0\u202f\u200b\ufeff"
_QUOTED = re.compile(r"(?s)\A[\"'`“‘«](.*)[\"'`”’»]\Z")
_NAMES_A_SECRET = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$")
_IS_NO_PLACEHOLDER = re.compile(r"(?![/~])(?:\S{16,}|(?=.*\d)\S{8,})")

# A `.env` in the working folder often belongs to another program, whose syntax is none of our business.
logging.getLogger("dotenv").addHandler(logging.NullHandler())


class Keys:
    def __init__(self, home: Path) -> None:
        self.file = home / ".env"

    def __getstate__(self) -> dict[str, object]:
        """A copy in another process has the files as this one read them, so that keys and addresses stay in pairs."""
        return {"file": self.file, "_working_file": self._working_file, "_home_file": self._home_file}

    def key(self, variable: str) -> str | None:
        """From the environment, else `./.env`, else `.env` in the home folder."""
        return _first(os.environ.get(variable), self._working_file.get(variable), self._home_file.get(variable))

    def address(self, variable: str) -> str | None:
        """Never from `./.env`: that folder may be anyone's, and an address there would be sent the user's keys."""
        return _first(os.environ.get(variable), self._home_file.get(variable))

    def variable_for(self, spec: ModelSpec) -> str | None:
        """The variable that holds this model's key, or that should."""
        provider = providers().get(spec.provider)
        names = [spec.api_key_env] if spec.api_key_env else provider.key_variables if provider else []
        return next((name for name in names if self.key(name)), names[0] if names else None)

    def key_for(self, spec: ModelSpec) -> str | None:
        variable = self.variable_for(spec)
        return self.key(variable) if variable else None

    def secrets(self, variables: Iterable[str | None] = ()) -> list[str]:
        """The values of these variables, and of all those that are named like a secret."""
        named = set(variables)
        found = (
            _first(value) or ""
            for place in (os.environ, self._working_file, self._home_file)
            for name, value in place.items()
            if value and (name in named or _NAMES_A_SECRET.search(name))
        )
        return [value for value in dict.fromkeys(found) if _IS_NO_PLACEHOLDER.fullmatch(value)]

    @cached_property
    def _working_file(self) -> dict[str, str | None]:
        return _read(Path(".env"))

    @cached_property
    def _home_file(self) -> dict[str, str | None]:
        return _read(self.file)


@lru_cache(maxsize=256)
def _first(*values: str | None) -> str | None:
    """Without the quotation marks that `docker --env-file` and Windows keep, or what was copied along with it."""
    bare = (re.sub(r"(?i)^bearer\s+", "", _QUOTED.sub(r"\1", value.strip(_BLANKS))) for value in values if value)
    return next(filter(None, (value.strip(_BLANKS) for value in bare)), None)


def _read(path: Path) -> dict[str, str | None]:
    try:
        # A folder called `.env` is a common name for a virtual environment.
        if not path.is_file():
            return {}
        with path.open("rb") as file:
            text = decode(file.read(_MAX_BYTES))
    except OSError:
        return {}
    # Without interpolation, a stranger's file cannot pass another secret of the user's off as a key.
    return dotenv_values(stream=io.StringIO(text), interpolate=False)


class Lack(NamedTuple):
    name: str
    """A variable, a program or an extra."""
    message: str


def lack_of(spec: ModelSpec, entry: ModelEntry, keys: Keys, place: str) -> Lack | None:
    """`place` says where a key is set."""
    provider, variable = providers().get(spec.provider), keys.variable_for(spec) or ""
    if provider is None:
        return None
    if keys.key_for(spec) is None and (spec.api_key_env or provider.needs_key):
        routed = not spec.api_key_env and keys.key("OPENROUTER_API_KEY")
        instead = " Or use OpenRouter's ids, which start with or-." if routed else ""
        return Lack(variable, f"{spec.id} needs a key. Set {variable} {place}.{instead}")
    for name in entry.variables:
        if keys.key(name) is None:
            return Lack(name, f"{spec.id} needs {name}. Set it {place}.")
    if spec.provider == "command":
        return _lack_of_a_program(spec, entry, keys)
    for name in filter(None, (variable, *entry.variables)):
        if (key := keys.key(name)) and not (key.isascii() and key.isprintable()):
            return Lack(name, f"{spec.id}: the key in {name} contains an invalid character. Copy it again.")
    if spec.provider == "bedrock" and not extras.provides("bedrock", "boto3"):
        return Lack("hemicycle[bedrock]", f"{spec.id} needs the AWS SDK. Run: {extras.install_command('bedrock')}")
    if spec.provider == "vertex" and not (keys.key_for(spec) or project_of(entry, keys)):
        message = f"{spec.id} needs a project. Set GOOGLE_CLOUD_PROJECT, or a key in {variable}."
        return Lack("GOOGLE_CLOUD_PROJECT", message)
    return None


def project_of(entry: ModelEntry, keys: Keys) -> str | None:
    return entry.project or keys.address("GOOGLE_CLOUD_PROJECT")


def program_of(entry: ModelEntry, keys: Keys) -> str | None:
    """A relative path starts from the home folder, never from the working folder, which may be anyone's."""
    name = os.path.expanduser(entry.command_line[0])
    folders = filter(os.path.isabs, entry.env.get("PATH", os.environ.get("PATH", "")).split(os.pathsep))
    found = shutil.which(str(keys.file.parent / name) if os.path.dirname(name) else name, path=os.pathsep.join(folders))
    return found if found and os.path.isabs(found) else None


def _lack_of_a_program(spec: ModelSpec, entry: ModelEntry, keys: Keys) -> Lack | None:
    if not entry.command_line:
        return Lack("command", f"{spec.id} has no `command` in the settings any more. Restore it.")
    if program_of(entry, keys):
        return None
    name = entry.command_line[0]
    remedy = (
        'No shell runs it, so give its words as a list, as in ["llm", "-m", "my-model"].'
        if " " in name
        else "Install it, or give its full path."
    )
    return Lack(name, f"{spec.id}: its command, {name}, was not found or cannot be run. {remedy}")
