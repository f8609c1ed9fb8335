"""Finds API keys and addresses. Nothing read here is stored, logged or put into the process's environment."""

import io
import logging
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from dotenv import dotenv_values

from hemicycle.core.model_spec import ModelSpec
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
