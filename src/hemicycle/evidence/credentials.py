"""The keys and tokens that tools use, remembered so that none is repeated in a message."""

from collections.abc import Callable
from urllib.parse import quote, quote_plus

from hemicycle.evidence.arguments import ToolError

# Hiding a value such as "1" or "true" would garble messages and protect nothing.
_SHORTEST_SECRET = 6


class Credentials:
    def __init__(self, key: Callable[[str], str | None]) -> None:
        self._key = key
        self._secrets: set[str] = set()

    def has(self, variable: str) -> bool:
        return bool(self._key(variable))

    def require(self, variable: str) -> str:
        value = self._key(variable)
        if not value:
            raise ToolError(f"{variable} is not set. Set it in the environment, or in .env in the home folder.")
        return self.remember(value)

    def remember(self, secret: str) -> str:
        if len(secret) >= _SHORTEST_SECRET:
            self._secrets |= {secret, quote(secret, safe="", errors="replace"), quote_plus(secret, errors="replace")}
        return secret

    def hide(self, text: str) -> str:
        """Call it before a text is shortened: half a secret would no longer be recognised."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "[hidden]")
        return text
