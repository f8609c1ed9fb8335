"""The one exception tree. Every message is a single line that names the cause and the remedy."""

NO_RESUME = "A resume cannot help"
"""In the error of a debate that would only fail again, so that no interface advises one."""


class HemicycleError(Exception):
    """Anything that Hemicycle reports on purpose."""


class InputError(HemicycleError):
    """The question, an option or a file cannot be used as given."""


class SettingsError(InputError):
    """The settings file or an environment variable is wrong."""


class NotFoundError(InputError):
    """No debate has this id."""


class SearchClosedError(InputError):
    """Research would have nothing to read, since pasted text keeps search off. It goes ahead with `web`."""


class OverLimitError(InputError):
    """A run with no budget is expected to cost more than the spending limit. It goes ahead with a budget."""


class StateError(HemicycleError):
    """The debate is not in a state that allows this, such as an answer to one that asked nothing."""


class StorageError(HemicycleError):
    """The disk or the database refused a read or a write."""


class LocalModelError(HemicycleError):
    """An embedded model could not be downloaded, converted or loaded."""


class MissingModelsError(LocalModelError):
    """Embedded models must be downloaded first. `models` holds their ids."""

    def __init__(self, message: str, models: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.models = models


class DebateFailedError(HemicycleError):
    """The debate ended without a verdict. It is stored under `debate_id`, and can be resumed."""

    def __init__(self, message: str, debate_id: str = "") -> None:
        super().__init__(message)
        self.debate_id = debate_id


class AccessError(HemicycleError):
    """A server refused the caller."""


class AuthenticationError(AccessError):
    """The token is missing, unknown, expired or revoked."""


class ForbiddenError(AccessError):
    """The token lacks the permission."""


class LimitError(HemicycleError):
    """A server's limit was reached: on requests, on running debates, or on a month's spending."""


class ServerError(HemicycleError):
    """The server cannot be reached, or did not answer as one should."""
