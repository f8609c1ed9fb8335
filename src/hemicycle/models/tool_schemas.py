"""Rewrites any JSON Schema, such as an MCP server's, into the part of the language that every provider takes.

The result only guides the model, and may admit more than the original: the tool still checks its own arguments.
"""

from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength")
_DEEPEST = 8
_MOST_NODES = 500


def portable(schema: Schema) -> Schema:
    """OpenAI and Anthropic want a plain object at the top, so the fields of alternatives there are put together."""
    top = _Rewriting(schema).node(schema, ())
    properties: Schema = {}
    for option in [*top.get("anyOf", []), top]:
        properties |= option.get("properties", {})
    return {"type": "object", "properties": properties} | ({"required": top["required"]} if "required" in top else {})


class _Rewriting:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._nodes = 0

    def node(self, given: object, above: tuple[object, ...]) -> Schema:
        """`above` holds the reference, if any, by which each enclosing schema was reached."""
        if not isinstance(given, dict):
            return {}
        self._nodes += 1
        reference = given.get("$ref")
        # References can go round in a circle, or multiply a small schema into a huge one.
        if len(above) > _DEEPEST or self._nodes > _MOST_NODES or (reference and reference in above):
            return _complete(_own_keywords(given))
        above = (*above, reference)
        merged: Schema = {}
        for base in [self._target(reference), *_listed(given.get("allOf"))]:
            merged = _joined(merged, self.node(base, above))
        return _complete(_joined(merged, _own_keywords(given) | self._inner(given, above)))

    def _inner(self, given: Schema, above: tuple[object, ...]) -> Schema:
        inner: Schema = {}
        if isinstance(given.get("properties"), dict):
            inner["properties"] = {name: self.node(field, above) for name, field in given["properties"].items()}
        if required := [name for name in _listed(given.get("required")) if isinstance(name, str)]:
            inner["required"] = required
        for keyword in ("items", "additionalProperties"):
            if isinstance(given.get(keyword), dict):
                inner[keyword] = self.node(given[keyword], above)
        if options := _listed(given.get("anyOf")) or _listed(given.get("oneOf")):
            inner["anyOf"] = [self.node(option, above) for option in options]
        elif len(types := _types(given)) > 1:
            inner["anyOf"] = [_complete({"type": name}) for name in types]
        return inner

    def _target(self, reference: object) -> object:
        if not isinstance(reference, str) or not reference.startswith("#"):
            return None
        found: object = self._root
        for step in unquote(reference).split("/")[1:]:
            name = step.replace("~1", "/").replace("~0", "~")
            found = found.get(name) if isinstance(found, dict) else None
        return found


def _own_keywords(given: Schema) -> Schema:
    kept: Schema = {name: given[name] for name in _COUNTS if type(given.get(name)) is int and given[name] >= 0}
    kept |= {name: given[name] for name in ("minimum", "maximum") if type(given.get(name)) in (int, float)}
    if len(types := _types(given)) == 1:
        kept["type"] = types[0]
    notes = [given["description"]] if isinstance(given.get("description"), str) else []
    notes += [f"({name}: {given[name]})" for name in ("format", "pattern", "default") if given.get(name) is not None]
    values = [given["const"]] if "const" in given else _listed(given.get("enum"))
    if values and all(isinstance(value, str) and value for value in values):
        kept |= {"type": "string", "enum": values}
    elif values:
        # Gemini, behind a gateway, refuses an enum that holds anything but words.
        notes.append(f"(one of: {values})")
    return kept | ({"description": " ".join(notes)} if notes else {})


def _types(given: Schema) -> list[str]:
    """A type that may also be null is given as that type: a model leaves the field out instead."""
    named = [name for name in _TYPES if name in (_listed(given.get("type")) or [given.get("type")])]
    return [name for name in named if name != "null"] or named


def _joined(first: Schema, second: Schema) -> Schema:
    joined = first | second
    if "properties" in joined:
        joined["properties"] = first.get("properties", {}) | second.get("properties", {})
    if "required" in joined:
        joined["required"] = first.get("required", []) + second.get("required", [])
    return joined


def _complete(schema: Schema) -> Schema:
    """OpenAI refuses an array without `items`, and Gemini a required name that is no property."""
    whole = {name: value for name, value in schema.items() if name != "required"}
    if required := [name for name in dict.fromkeys(schema.get("required", [])) if name in whole.get("properties", {})]:
        whole["required"] = required
    return ({"items": {}} if whole.get("type") == "array" else {}) | whole


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
