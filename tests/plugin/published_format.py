"""Claude Code's rules for a marketplace and its plugins, as far as this plugin uses the format.

They follow SchemaStore's two schemas and Claude Code's reference, and are stricter in one way: a field that is not
listed here is a fault, since Claude Code ignores a misspelt one in silence.
"""

import json
import re

import yaml
from jsonschema import Draft202012Validator

_TEXT = {"type": "string", "minLength": 1}
_TEXTS = {"type": "array", "items": _TEXT}
_NAME = {"type": "string", "pattern": r"^[a-z0-9]+(-[a-z0-9]+)*$", "maxLength": 64}
_RESERVED = r"anthropic|claude|^(agent-skills|knowledge-work-plugins|life-sciences|inline|builtin)$"
_TOOL = "(Read|Grep|Glob|WebSearch|WebFetch|Write|Edit|NotebookEdit|Bash|Agent|Skill)"


def _fields(required, optional=None):
    known = required | (optional or {})
    return {"type": "object", "properties": known, "required": list(required), "additionalProperties": False}


_PERSON = _fields({"name": _TEXT}, {"email": _TEXT, "url": _TEXT})
_ABOUT = {
    "version": {"type": "string", "pattern": r"^\d+\.\d+\.\d+(-[\w.-]+)?(\+[\w.-]+)?$"},
    "author": _PERSON,
    "keywords": _TEXTS,
    **dict.fromkeys(["$schema", "description", "homepage", "repository", "license"], _TEXT),
}
_MANIFEST = _fields({"name": _NAME}, _ABOUT)
_ENTRY = _fields(
    {"name": _NAME, "source": {"type": "string", "pattern": r"^\./", "not": {"pattern": r"\.\."}}},
    _ABOUT | {"category": _TEXT, "tags": _TEXTS},
)
_MARKETPLACE = _fields(
    {"name": _NAME | {"not": {"pattern": _RESERVED}}, "owner": _PERSON, "plugins": {"type": "array", "items": _ENTRY}},
    dict.fromkeys(["$schema", "description", "version"], _TEXT),
)
# `tools` is optional in the format, but an agent without it gets every tool. A plugin's agent may not set `hooks`,
# `mcpServers` or `permissionMode`.
_AGENT = _fields(
    {"name": _NAME, "description": _TEXT, "tools": {"type": "string", "pattern": f"^{_TOOL}(, {_TOOL})*$"}},
    {"model": {"enum": ["haiku", "sonnet", "opus", "inherit"]}},
)
_SKILL = _fields({"name": _NAME, "description": _TEXT | {"maxLength": 1536}}, {"argument-hint": _TEXT})


def front_matter(text):
    found = re.match(r"---\n(.*?)\n---\n\s*\S", text, re.DOTALL)
    if not found:
        raise ValueError("it must open with front matter, followed by a text")
    return yaml.safe_load(found[1])


def faults(root):
    """Each way in which the marketplace at `root`, or a plugin in it, breaks the format."""
    found = []
    marketplace = _read(root / ".claude-plugin/marketplace.json", _MARKETPLACE, found)
    for entry in marketplace["plugins"] if marketplace else []:
        plugin = (root / entry["source"]).resolve()
        _check_named(plugin / ".claude-plugin/plugin.json", _MANIFEST, entry["name"], found)
        for path in plugin.glob("agents/*.md"):
            _check_named(path, _AGENT, path.stem, found)
        for folder in plugin.glob("skills/*"):
            _check_named(folder / "SKILL.md", _SKILL, folder.name, found)
        found += _misplaced(plugin)
    return found


def _read(path, schema, found):
    try:
        text = path.read_text("utf-8")
        value = json.loads(text) if path.suffix == ".json" else front_matter(text)
    except (OSError, ValueError, yaml.YAMLError) as error:
        found.append(f"{path.name}: cannot be read: {error}")
        return None
    errors = list(Draft202012Validator(schema).iter_errors(value))
    found += [f"{path.name}: {error.json_path}: {error.message}" for error in errors]
    return None if errors else value


def _check_named(path, schema, name, found):
    value = _read(path, schema, found)
    if value and value["name"] != name:
        found.append(f"{path.name}: its name must be {name}")


def _misplaced(plugin):
    """Installing copies the plugin's folder alone, and looks for components only at its root."""
    for path in plugin.glob(".claude-plugin/*"):
        if path.name != "plugin.json":
            yield f"{path.name}: it belongs at the plugin's root"
    for path in plugin.rglob("*"):
        links = re.findall(r"\]\((?!\w+:|#)([^)#]+)", path.read_text("utf-8")) if path.suffix == ".md" else []
        for target in [path, *(path.parent / link for link in links)]:
            if not target.exists() or not target.resolve().is_relative_to(plugin):
                yield f"{path.name}: {target.name} is not inside the plugin"
