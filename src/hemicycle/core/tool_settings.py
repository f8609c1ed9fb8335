"""The settings of the tools."""

from typing import Literal

from hemicycle.core.sections import Address, Section


class Search(Section):
    backend: Literal["duckduckgo", "searxng", "none"] = "duckduckgo"
    url: Address | None = None


class ToolSettings(Section):
    """These sections stand at the top level of the file."""

    search: Search = Search()
