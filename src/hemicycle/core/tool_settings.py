"""The settings of the tools."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from hemicycle.core.sections import Address, Name, Section, Variable
from hemicycle.core.tools import BUILT_IN_OUTSIDE, CALCULATOR, DATETIME, READ_DOCUMENT

BUILT_IN = (*BUILT_IN_OUTSIDE, CALCULATOR, DATETIME, READ_DOCUMENT)


def _host(entry: str) -> str:
    host = entry.strip().lower()
    if not re.fullmatch(r"(\w[\w.-]*|\[[0-9a-f:.]+\])(:[0-9]{1,5})?", host, re.ASCII):
        raise ValueError("should be a host such as wiki.example.org, 10.0.0.5:8080 or [fd00::5], with no http://")
    return host


def _server_name(name: str) -> str:
    # It begins the name of each of the server's tools, which every provider must accept.
    if len(name) > 32 or not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*", name):
        raise ValueError("should be a name such as `wiki` or `my-files`, of 32 ASCII characters at most")
    if name.lower() in BUILT_IN:
        raise ValueError("should not be the name of a built-in tool")
    return name


Seconds = Annotated[float, Field(gt=0, le=3600)]


class Search(Section):
    backend: Literal["auto", "duckduckgo", "tavily", "brave", "searxng", "none"] = "auto"
    """`auto` is Tavily and Brave, as far as their keys are set; and with neither, DuckDuckGo."""
    url: Address | None = None
    results: Annotated[int, Field(ge=1, le=20)] = 6
    cache_hours: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 24
    interval: Annotated[float, Field(ge=0, le=30)] = 2
    """Seconds between two requests to DuckDuckGo, and the first pause after any engine's "too many requests"."""
    timeout: Seconds = 15

    @model_validator(mode="after")
    def _searxng_has_an_address(self) -> Self:
        if self.backend == "searxng" and not self.url:
            raise ValueError("should give the `url` of the SearXNG server")
        return self


def _contact(contact: str) -> str:
    if not re.fullmatch(r"[ -'*-~]{5,200}", contact) or not re.search("@|https?://", contact):
        raise ValueError("should be an e-mail address or a web address, in plain ASCII and with no brackets")
    return contact.strip()


class Pages(Section):
    contact: Annotated[str, AfterValidator(_contact)] | None = None
    """Sent to every site in the User-Agent."""
    allow_hosts: list[Annotated[str, AfterValidator(_host)]] = []
    """Hosts that may be fetched although their addresses are not public."""
    use_proxy: bool = False
    """A proxy resolves names itself, so the address that it connects to is not the one that was checked."""
    timeout: Seconds = 30


class Legifrance(Section):
    sandbox: bool = False
    url: Address | None = None
    token_url: Address | None = None
    results: Annotated[int, Field(ge=1, le=10)] = 3
    timeout: Seconds = 45


class McpServer(Section):
    command: Name | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    pass_env: list[Variable] = []
    """Variables that the command is given from the user's keys, which the settings file should not hold."""
    url: Address | None = None
    token_env: Variable | None = None
    tools: list[Name] | None = None
    """The tools to offer, by the server's own names; all of them if it is left out."""
    timeout: Seconds = 60

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("should have either a `command` or a `url`")
        if self.url and (self.args or self.env or self.pass_env):
            raise ValueError("should have `args`, `env` and `pass_env` only with a `command`")
        if self.command and self.token_env:
            raise ValueError("should have `token_env` only with a `url` (a command takes `pass_env`)")
        return self


class ToolSettings(Section):
    """These sections stand at the top level of the file."""

    search: Search = Search()
    pages: Pages = Pages()
    legifrance: Legifrance = Legifrance()
    mcp: dict[Annotated[str, AfterValidator(_server_name)], McpServer] = {}
