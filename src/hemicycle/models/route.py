"""How one call reaches its model. It holds secrets, so it is never stored."""

from dataclasses import dataclass
from typing import Any

from hemicycle.core.call import Quirks
from hemicycle.core.model_settings import ModelEntry
from hemicycle.core.model_spec import ModelSpec
from hemicycle.models.keys import Keys

_SHORTEST_SECRET = 6
"""A key of a few letters is a placeholder, and a common word."""


@dataclass(frozen=True, repr=False)
class Route:
    spec: ModelSpec
    entry: ModelEntry
    keys: Keys
    base_url: str
    key: str | None
    quirks: Quirks
    headers: dict[str, str]
    body: dict[str, Any]

    @property
    def url(self) -> str:
        return self.base_url + "/v1" * self.quirks.with_v1

    def hide(self, text: str) -> str:
        """Some servers quote the key that they refuse."""
        named = self.keys.secrets() if self.spec.provider in ("bedrock", "command") else []
        words = " ".join((*self.headers.values(), *self.entry.env.values())).split()
        written = [word for word in words if len(word) >= 8 and not word.startswith("/")]
        for secret in filter(None, (self.key, *map(self.keys.key, self.entry.variables), *named, *written)):
            text = text.replace(secret, "[key]") if len(secret) >= _SHORTEST_SECRET else text
        return text
