"""Writes the plugin's agents: each role of the council, followed by the reply format that the skill reads."""

import json
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
ROLES = ROOT / "src/hemicycle/protocols/council/roles"
AGENTS = ROOT / "plugin/agents"
_REPLIES = Path(__file__).with_name("replies")
_MODELS = {"fast": "haiku", "standard": "sonnet", "strong": "opus"}
_MEMBERS = ("adversary", "pragmatist", "divergent", "systematist")


def agent(role):
    name = role.stem
    _, header, text = role.read_text("utf-8").split("+++\n", 2)
    about = tomllib.loads(header)
    # The agent that can reach the web cannot open a file, so no page can talk it into sending one out. The others need
    # no tool, but some releases of Claude Code take an empty list for all tools, or refuse to start the agent.
    tools, closed = ("WebSearch, WebFetch", []) if name == "empiricist" else ("Read", ["closed"])
    description = f"{about['en']} ({about['fr']}). {about['summary']} Only for tasks from Hemicycle's council skill."
    front = [
        "# Written by scripts/plugin from the council's roles. Edit those, not this file.",
        f"name: {name}",
        f"description: {json.dumps(description, ensure_ascii=False)}",
        f"model: {_MODELS[about['tier']]}",
        f"tools: {tools}",
    ]
    endings = ["every", *closed, "member" if name in _MEMBERS else name]
    body = [text, *((_REPLIES / f"{ending}.md").read_text("utf-8") for ending in endings)]
    return "\n\n".join(["\n".join(["---", *front, "---"]), *(part.strip() for part in body)]) + "\n"


def agents(roles=ROLES):
    return {role.name: agent(role) for role in sorted(roles.glob("*.md"))}


def written(folder=AGENTS):
    return {path.name: path.read_text("utf-8") for path in folder.glob("*.md")}


def write(folder=AGENTS, roles=ROLES):
    wanted = agents(roles)
    for name in written(folder).keys() - wanted.keys():
        (folder / name).unlink()
    for name, text in wanted.items():
        (folder / name).write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    write()
