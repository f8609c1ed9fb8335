"""The plugin keeps to the published format, and the check of that notices each way of breaking it."""

import re
import shutil

import pytest

from tests.plugin.agents import ROOT
from tests.plugin.published_format import faults

MARKETPLACE = ".claude-plugin/marketplace.json"
MANIFEST = "plugin/.claude-plugin/plugin.json"
AGENT = "plugin/agents/chair.md"
SKILL = "plugin/skills/council/SKILL.md"


@pytest.fixture
def copy(tmp_path):
    for folder in (".claude-plugin", "plugin"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def test_the_marketplace_and_its_plugin_keep_to_the_format():
    assert faults(ROOT) == []


@pytest.mark.parametrize(
    ("path", "pattern", "change", "fault"),
    [
        (MARKETPLACE, r'"owner": .*\n', "", "'owner' is a required property"),
        (MARKETPLACE, '"hemicycle"', '"claude-code-plugins"', "$.name"),
        (MARKETPLACE, r"\./plugin", "plugin", "source"),
        (MARKETPLACE, r"\./plugin", "./../plugin", "source"),
        (MARKETPLACE, r"\./plugin", "./elsewhere", "plugin.json: cannot be read"),
        (MANIFEST, '"hemicycle"', '"The Council"', "$.name"),
        (MANIFEST, '"hemicycle"', '"council"', "its name must be hemicycle"),
        (MANIFEST, r'"version": "[^"]*"', '"version": "1"', "$.version"),
        (MANIFEST, r'\{ "name": "Hemicycle" \}', '"Hemicycle"', "$.author"),
        (MANIFEST, '"license"', '"licence"', "'licence' was unexpected"),
        (MANIFEST, r"\]\n", "],\n", "cannot be read"),
        (AGENT, "^---", "\n---", "must open with front matter"),
        (AGENT, "tools: Read\n", "", "'tools' is a required property"),
        (AGENT, "tools: Read", "tools: none", "$.tools"),
        (AGENT, "tools: Read", "tools: []", "$.tools"),
        (AGENT, "model: opus", "model: strong", "$.model"),
        (AGENT, "model: opus", "permissionMode: plan", "'permissionMode' was unexpected"),
        (AGENT, "description: .*", "description: Chair: concludes", "cannot be read"),
        (AGENT, "name: chair", "name: clerk", "its name must be chair"),
        (SKILL, "Convenes", "long " * 300, "is too long"),
        (SKILL, "argument-hint: .*", "argument-hint: [question]", "is not of type 'string'"),
        (SKILL, r"\(log\.md\)", "(lost.md)", "lost.md is not inside the plugin"),
        (SKILL, r"\(log\.md\)", f"(../../../{MARKETPLACE})", "marketplace.json is not inside the plugin"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_broken_file_is_refused(copy, path, pattern, change, fault):
    (copy / path).write_text(re.sub(pattern, change, (copy / path).read_text("utf-8"), count=1), "utf-8")
    (found,) = faults(copy)
    assert fault in found


@pytest.mark.parametrize(
    ("path", "moved_to", "fault"),
    [
        ("plugin/agents", "plugin/.claude-plugin/agents", "belongs at the plugin's root"),
        (SKILL, "plugin/skills/council/README.md", "SKILL.md: cannot be read"),
    ],
)
def test_a_misplaced_component_is_refused(copy, path, moved_to, fault):
    (copy / path).rename(copy / moved_to)
    (found,) = faults(copy)
    assert fault in found


def test_a_symbolic_link_out_of_the_plugin_is_refused(copy):
    (copy / "plugin/shared.json").symlink_to(copy / MARKETPLACE)
    assert faults(copy) == ["shared.json: shared.json is not inside the plugin"]
