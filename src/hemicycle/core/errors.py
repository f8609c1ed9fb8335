"""The one exception tree. A message is a single line that names the cause and the remedy.

A remedy may name an option or an action. Those are kept as data, and each interface spells them in its own terms:

    raise InputError("The budget is too small. Raise ", Option("budget"), ".")

reads "Raise --budget." on the command line, and "Raise `budget`." in Python.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Option:
    name: str
    """As Python spells it."""
    value: str | float | bool | None = None


@dataclass(frozen=True)
class Action:
    name: Literal["answer", "cancel", "list", "models", "resume", "show", "watch"]
    debate_id: str = ""


Part = str | Option | Action
Terms = Callable[[Option | Action], str]
"""How an interface spells an option or an action."""


def in_python(term: Option | Action) -> str:
    if isinstance(term, Option):
        return f"`{term.name}`" if term.value is None else f"`{term.name}={term.value!r}`"
    if term.name == "models":
        return "`hemicycle models`"
    method = "get" if term.name == "show" else term.name
    return f"`Chamber.{method}({term.debate_id[:8]!r})`" if term.debate_id else f"`Chamber.{method}()`"


class HemicycleError(Exception):
    """Anything that Hemicycle reports on purpose. `code` names its kind for programs, as a server's reply does."""

    code = "internal"
    resumable = False
    """Whether `resume` could take the debate further."""

    @property
    def option(self) -> str | None:
        """The option at fault, or the one that would help."""
        return next((part.name for part in self.args if isinstance(part, Option)), None)

    def __str__(self) -> str:
        return worded(self, in_python)


def worded(error: HemicycleError, terms: Terms) -> str:
    return "".join(terms(part) if isinstance(part, Option | Action) else str(part) for part in error.args)


class InputError(HemicycleError):
    """The question, an option or a file cannot be used as given."""

    code = "input"


class SettingsError(InputError):
    """The settings file or an environment variable is wrong."""


class NotFoundError(InputError):
    """No debate has this id."""

    code = "not_found"


class SearchClosedError(InputError):
    """Research would have nothing to read, since pasted text keeps search off. It goes ahead with `web`."""

    code = "search_closed"


class OverLimitError(InputError):
    """A run with no budget is expected to cost more than the spending limit. It goes ahead with a budget."""

    code = "over_limit"


class StateError(HemicycleError):
    """The debate is not in a state that allows this, such as an answer to one that asked nothing."""

    code = "state"


class StorageError(HemicycleError):
    """The disk or the database refused a read or a write."""

    code = "storage"


class LocalModelError(HemicycleError):
    """An embedded model could not be downloaded, converted or loaded."""

    code = "local_model"


class MissingModelsError(LocalModelError):
    """Embedded models must be downloaded first. `models` holds their ids."""

    def __init__(self, message: str, models: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.models = models


class DebateFailedError(HemicycleError):
    """The debate ended without a verdict. It is stored under `debate_id`, and can be resumed if `resumable`."""

    def __init__(
        self, message: str, debate_id: str = "", *, remedy: Sequence[Part] = (), resumable: bool = True
    ) -> None:
        super().__init__(message, *remedy)
        self.resumable = resumable
        self.debate_id = debate_id


class AccessError(HemicycleError):
    """A server refused the caller."""


class AuthenticationError(AccessError):
    """The token is missing, unknown, expired or revoked."""

    code = "unauthorized"


class ForbiddenError(AccessError):
    """The token lacks the permission."""

    code = "forbidden"


class LimitError(HemicycleError):
    """A server's limit was reached: on requests, on running debates, or on a month's spending."""

    code = "limit"


class ServerError(HemicycleError):
    """The server cannot be reached, or did not answer as one should."""


class TooLargeError(InputError):
    """The request's body is over the server's limit."""

    code = "too_large"


class TooSlowError(InputError):
    """The request's body did not arrive in time."""

    code = "too_slow"
