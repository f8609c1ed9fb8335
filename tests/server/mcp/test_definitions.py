"""The tools' definitions, which an agent pays for in every request."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from hemicycle.engine.options import Options
from hemicycle.rules.money import tokens_in
from hemicycle.server.mcp.arguments import CreateWithFiles
from hemicycle.server.mcp.service import definitions

ROOT = Path(__file__).parents[3]
TOOLS = {tool.name: tool for tool in definitions(files=True)}
ARGUMENTS = {name: set(tool.input_schema["properties"]) for name, tool in TOOLS.items()}


def as_sent():
    listed = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in TOOLS.values()]
    return json.dumps(listed, separators=(",", ":"))


def test_all_definitions_together_stay_under_2500_tokens():
    """No tokenizer's vocabulary comes with the dependencies. Three bytes a token is above what real ones count."""
    assert tokens_in(as_sent()) < 2500


@pytest.mark.parametrize("name", TOOLS)
def test_a_schema_is_valid_and_keeps_to_what_every_provider_takes(name):
    Draft202012Validator.check_schema(TOOLS[name].input_schema)
    assert not re.search(r'"(\$ref|anyOf|title)"', json.dumps(TOOLS[name].input_schema))


def test_only_the_tools_that_change_nothing_say_so():
    changing = {name for name, tool in TOOLS.items() if not tool.annotations.read_only_hint}
    assert changing == {"debate_create", "debate_answer", "debate_cancel", "debate_resume", "debate_rejudge"}
    assert "COSTS MONEY" in TOOLS["debate_create"].description


def test_a_new_option_of_ask_is_offered_or_left_out_on_purpose():
    assert set(Options.__annotations__) - {*CreateWithFiles.model_fields, *CreateWithFiles(question="?").options()} == {
        "allow",
        "seed",
        "output_type",
        "tools",
    }


def test_the_page_gives_every_tool_and_argument():
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/mcp.md").read_text("utf-8")))
    assert set(TOOLS).union(*ARGUMENTS.values()) - named == set()


def test_the_settings_on_the_page_are_json_that_names_the_command_or_the_route():
    blocks = re.findall(r"(?ms)^```json\n(.*?)^```", (ROOT / "docs/mcp.md").read_text("utf-8"))
    entries = [json.loads(block)["mcpServers"]["hemicycle"] for block in blocks]
    assert {"url" in entry for entry in entries} == {True, False}
    assert all(entry.get("args") == ["mcp"] or entry["url"].endswith("/mcp") for entry in entries)


def test_the_tools_and_arguments_that_the_plugin_names_exist():
    pages = [*(ROOT / "plugin/skills").rglob("*.md"), ROOT / "docs/plugin.md"]
    text = "\n".join(page.read_text("utf-8") for page in pages)
    calls = re.findall(r"`(\w+)\(([\w, ]*)\)`", text)
    assert {"debate_create", "debate_wait", "debate_resume"} <= {name for name, _ in calls} <= set(TOOLS)
    assert set(re.findall(r"`((?:debate|provider|system)_\w+)`", text)) - {"debate_id"} <= set(TOOLS)
    for name, given in calls:
        assert set(given.split(", ")) <= ARGUMENTS[name]
    added = set(
        re.findall(r"(?m)^\| `(\w+)` \|", (ROOT / "plugin/skills/council/several-makers.md").read_text("utf-8"))
    )
    assert {"files", "context"} <= added <= ARGUMENTS["debate_create"]
