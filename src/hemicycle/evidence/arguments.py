"""Reads the arguments of a tool call, as loosely as models write them."""

import re
from datetime import date
from typing import Any

from hemicycle.core.errors import HemicycleError
from hemicycle.core.text import one_line, storable


class ToolError(HemicycleError):
    """A tool could not do what was asked. The model reads the message, so it says what to try next."""


class Arguments:
    def __init__(self, values: dict[str, Any], example: str) -> None:
        self._values = {name.strip().lower(): value for name, value in values.items()}
        self._example = example

    def main(self, name: str, limit: int) -> str:
        """The argument that a tool cannot do without. If only one was given, its name does not matter."""
        only = next(iter(self._values)) if len(self._values) == 1 else name
        if text := self.text(only, limit):
            return text
        raise self.wrong(f"`{name}` is missing or empty")

    def text(self, name: str, limit: int = 200) -> str:
        """An argument on one line; empty if it was left out."""
        value = self._values.get(name)
        if isinstance(value, list) and len(value) <= 1:
            value = value[0] if value else None
        if value is None or value in ("null", "None"):
            return ""
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise self.wrong(f"`{one_line(name, 40)}` should be one string")
        text = " ".join(storable(str(value)).split())
        if len(text) > limit:
            raise self.wrong(f"`{one_line(name, 40)}` has {len(text):,} characters, and the limit is {limit:,}")
        return text

    def whole_number(self, name: str) -> int:
        match = re.fullmatch(r"([+-]?[0-9]{1,9})(\.0*)?", self.text(name) or "0")
        if not match:
            raise self.wrong(f"`{name}` should be a whole number")
        return int(match[1])

    def day(self, name: str) -> date | None:
        text = self.text(name)
        if text.lower() in ("", "today", "now"):
            return None
        try:
            return date.fromisoformat(re.split("[T ]", text)[0])
        except ValueError:
            raise self.wrong(f"`{name}` should be a real date written YYYY-MM-DD, not {text}") from None

    def wrong(self, fault: str) -> ToolError:
        return ToolError(f"{fault}. Call again with arguments such as {self._example}.")
