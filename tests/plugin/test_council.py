"""The agents, the skill and the rest of Hemicycle agree with each other."""

import json
import re
import shutil

import hemicycle
from hemicycle.core.verdict import Verdict
from tests.plugin import agents
from tests.plugin.published_format import front_matter

PLUGIN = agents.ROOT / "plugin"
SKILL = (PLUGIN / "skills/council/SKILL.md").read_text("utf-8")
SEVERAL_MAKERS = (PLUGIN / "skills/council/several-makers.md").read_text("utf-8")
FRONTS = {name.removesuffix(".md"): front_matter(text) for name, text in agents.written().items()}


def test_the_agents_are_current():
    assert agents.written() == agents.agents(), "run scripts/plugin"


def test_a_changed_or_removed_role_reaches_the_agents(tmp_path):
    roles, folder = shutil.copytree(agents.ROLES, tmp_path / "roles"), shutil.copytree(agents.AGENTS, tmp_path / "out")
    (roles / "clerk.md").unlink()
    chair = (roles / "chair.md").read_text("utf-8")
    (roles / "chair.md").write_text(chair.replace('"strong"', '"fast"') + "\nBe brief.\n", "utf-8")
    assert agents.written(folder) != agents.agents(roles)

    agents.write(folder, roles)
    written = agents.written(folder)
    assert "clerk.md" not in written
    assert (front_matter(written["chair.md"])["model"], "Be brief." in written["chair.md"]) == ("haiku", True)


def test_each_of_the_nine_roles_has_the_model_of_its_tier():
    assert {name: front["model"] for name, front in FRONTS.items()} == {
        **dict.fromkeys(["router", "editor"], "haiku"),
        **dict.fromkeys(["empiricist", "pragmatist", "divergent", "systematist", "clerk"], "sonnet"),
        **dict.fromkeys(["adversary", "chair"], "opus"),
    }


def test_no_agent_can_write_and_the_one_with_the_web_has_no_files():
    tools = {name: front["tools"] for name, front in FRONTS.items()}
    assert tools.pop("empiricist") == "WebSearch, WebFetch"
    assert set(tools.values()) == {"Read"}


def test_the_skill_answers_to_both_phrases():
    description = front_matter(SKILL)["description"]
    assert "convene the council" in description
    assert "réunis le conseil" in description


def test_the_skill_takes_the_eight_steps_and_calls_every_agent_by_its_name():
    steps = ["Router", "Empiricist", "Opinions", "Clerk", "Cross-review", "Focused debate", "Chair", "Editor"]
    assert re.findall(r"(?m)^## \d\. (.*)", SKILL) == steps
    assert set(re.findall(r"`hemicycle:(\w+)`", SKILL)) == set(FRONTS)


def test_each_task_and_label_that_the_skill_names_is_known_to_an_agent():
    def capitals(text):
        return set(re.findall(r"\b[A-Z]{4,}\b", text))

    assert {"OPINION", "OBJECTION"} <= capitals(SKILL) <= capitals("".join(agents.written().values()))


def test_the_verdicts_fields_that_the_skill_reads_exist():
    named = set(re.findall(r"`(\w+)`", SEVERAL_MAKERS.split("## Report")[1]))
    assert {"dissent"} <= named <= set(Verdict.model_fields)


def test_the_options_that_the_skill_passes_exist(bench):
    def options(text):
        return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))

    usage = bench.run("ask", "--help").out
    assert options(SEVERAL_MAKERS.replace("command -v", "")) - options(usage) == set()
    assert "council" in usage


def test_the_plugin_has_the_packages_version():
    manifest = json.loads((PLUGIN / ".claude-plugin/plugin.json").read_text("utf-8"))
    assert manifest["version"] == hemicycle.__version__
