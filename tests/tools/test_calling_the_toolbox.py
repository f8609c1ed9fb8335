import json
import subprocess
import sys

import jsonschema
import primp
import pytest
from pydantic import ValidationError

from hemicycle.core.call import ToolCall
from hemicycle.core.errors import InputError
from hemicycle.core.settings import ToolSettings
from hemicycle.tools import calculator
from hemicycle.tools.specs import EXAMPLES
from hemicycle.tools.toolbox import Toolbox
from tests.loopback.outside import PISTE_KEYS, html
from tests.tools.conftest import use


async def test_only_what_is_set_up_is_available_offered_and_called(toolbox, outside):
    box = toolbox({"PISTE_CLIENT_ID": "alone"}, search={"backend": "none"}, mcp={"wiki": {"url": outside.url}})
    assert box.outside_names() == ["web_search", "fetch_page", "legifrance", "wiki"]
    assert box.available() == ["calculator", "datetime", "fetch_page", "wiki"]
    offer = await box.offer({"web_search", "fetch_page", "datetime", "unheard_of"})
    assert [(tool.name, tool.outside) for tool in offer.tools] == [("datetime", None), ("fetch_page", "fetch_page")]
    for tool in ("web_search", "legifrance"):
        assert (await use(box, tool, query="bridge")).error.startswith("Could not verify")
    assert outside.requests == []


async def test_each_example_fits_its_tools_schema(toolbox):
    tools = (await toolbox().offer(EXAMPLES)).tools
    assert len(tools) == len(EXAMPLES)
    for tool in tools:
        for example in EXAMPLES[tool.name].split(" or "):
            jsonschema.validate(json.loads(example), tool.parameters | {"additionalProperties": False})


@pytest.mark.parametrize("arguments", [{"expression": 42}, {"Expression": ["42"]}, {"input": "6*7"}])
async def test_loose_arguments_are_understood(toolbox, arguments):
    assert (await use(toolbox(), "calculator", **arguments)).text.endswith("= 42")


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        (ToolCall(name="calculator"), "`expression` is missing"),
        (ToolCall(name="calculator", malformed="{6*7"), "not a JSON object"),
        (ToolCall(name="web_search", arguments={"query": ["a", "b"]}), "one string"),
        (ToolCall(name="web_search", arguments={"query": "a" * 501}), "501 characters, and the limit is 500"),
        (ToolCall(name="fetch_page", arguments={"url": None}), "`url` is missing"),
    ],
)
async def test_wrong_arguments_are_answered_with_an_example(toolbox, call, fault):
    error = (await toolbox().call(call)).error
    assert (fault in error, EXAMPLES[call.name] in error) == (True, True)


async def test_an_unknown_tool_or_a_fault_in_one_is_an_error_and_no_exception(toolbox, monkeypatch):
    assert "Did you mean web_search?" in (await use(toolbox(), "websearch")).error
    monkeypatch.setattr(calculator, "calculate", lambda expression: {}["made-up-secret"])
    error = (await use(toolbox(), "calculator", expression="1")).error
    assert error == "calculator failed unexpectedly (KeyError). Go on without it."


@pytest.mark.parametrize("search", [{}, {"backend": "searxng", "url": "https://search.invalid"}])
async def test_under_the_loopback_switch_nothing_is_even_looked_up(tmp_path, monkeypatch, lookups, search):
    clients = []
    monkeypatch.setattr(primp, "Client", lambda **options: clients.append(options))
    box = Toolbox(ToolSettings(search=search, mcp={"wiki": {"url": "https://wiki.invalid"}}), tmp_path, PISTE_KEYS.get)
    errors = [
        (await use(box, "web_search", query="bridge")).error,
        (await use(box, "legifrance", query="pont")).error,
        (await use(box, "fetch_page", url="site.invalid/a")).error,
        (await use(box, "wiki_lookup")).error,
        *(await box.offer(["wiki"])).problems,
    ]
    with pytest.raises(InputError, match="HEMICYCLE_LOOPBACK_ONLY"):
        await box.fetch("https://site.invalid/a")
    assert ["HEMICYCLE_LOOPBACK_ONLY" in error for error in errors] == [True] * 5
    assert (lookups, clients) == ([], [])


LOADER = """
import asyncio, pathlib, sys
from hemicycle.core.settings import ToolSettings
from hemicycle.tools.toolbox import Toolbox

box = Toolbox(ToolSettings(pages={"allow_hosts": ["127.0.0.1"]}), pathlib.Path.cwd(), {}.get)
asyncio.run(box.offer(box.available()))
print(sorted({"ddgs", "trafilatura", "mcp", "httpx2", "lxml"} & sys.modules.keys()))
print(asyncio.run(box.fetch(sys.argv[1])).text)
"""


def test_libraries_load_only_when_used_and_print_nothing(outside):
    outside.pages["/a"] = html("Bridge", "It opened in 1932.")
    ran = subprocess.run([sys.executable, "-c", LOADER, f"{outside.url}/a"], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("[]\nIt opened in 1932.\n", "")


@pytest.mark.parametrize(
    ("sections", "fault"),
    [
        ({"search": {"backend": "searxng"}}, "`url` of the SearXNG server"),
        ({"pages": {"allow_hosts": ["http://wiki/"]}}, "with no http://"),
        ({"mcp": {"wiki": {}}}, "either a `command` or a `url`"),
        ({"mcp": {"wiki": {"command": "x", "token_env": "KEY"}}}, "pass_env"),
        ({"mcp": {"my wiki": {"command": "x"}}}, "such as `wiki`"),
        ({"mcp": {"legifrance": {"command": "x"}}}, "built-in tool"),
    ],
)
def test_settings_that_cannot_work_are_refused(sections, fault):
    with pytest.raises(ValidationError, match=fault):
        ToolSettings.model_validate(sections)
