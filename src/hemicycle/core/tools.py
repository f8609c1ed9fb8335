"""Tools: how one is described to a model, how it is called, and what it gives back."""

from typing import Any

from hemicycle.core.data import Data
from hemicycle.core.source import Document

WEB_SEARCH = "web_search"
FETCH_PAGE = "fetch_page"
LEGIFRANCE = "legifrance"
CALCULATOR = "calculator"
DATETIME = "datetime"
READ_DOCUMENT = "read_document"
BUILT_IN_OUTSIDE = (WEB_SEARCH, FETCH_PAGE, LEGIFRANCE)


class ToolSpec(Data):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema for the arguments."""
    outside: str | None = None
    """For a tool that sends something out of this process: the name by which `--allow` admits it."""


class ToolCall(Data):
    id: str = ""
    name: str
    arguments: dict[str, Any] = {}
    malformed: str | None = None
    """The arguments as the model wrote them, if they were no JSON object."""


class ToolOutput(Data):
    """What a tool gave: plain `text`, or `documents` that become numbered sources; or else an `error`."""

    text: str = ""
    documents: list[Document] = []
    error: str | None = None
    """One line, with the cause and the remedy. Both the model and the user read it."""
    cached: bool = False


class ToolResult(Data):
    """A tool's output as a Debate shows it, with sources by their ids."""

    call_id: str = ""
    name: str
    text: str = ""
    sources: list[str] = []
    error: str | None = None
    cached: bool = False
    duration_ms: int = 0
