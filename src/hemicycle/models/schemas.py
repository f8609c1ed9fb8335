"""Schemas as each server takes them: a reply's as a grammar, and a tool's in the part of JSON Schema that all know.

Small models given a bare JSON Schema write valid but garbled replies, and `maxLength` cuts them in mid-sentence. A
grammar that counts sentences keeps them short and lets each end.

The result only guides the model, and may admit more than the original: the tool still checks its own arguments.
"""

import json
from typing import Any
from urllib.parse import unquote

from hemicycle.core.call import (
    Either,
    Excerpt,
    Flag,
    Group,
    ListOf,
    Maybe,
    Number,
    OneOf,
    Percent,
    Prose,
    Score,
    Shape,
    String,
    Words,
    json_schema,
)

# Each restriction closes a way in which small models were seen to go wrong:
# - A full stop stays inside a sentence only in a number. Otherwise one out of sentences runs on "like this.and this".
# - A sentence has three words and no colon. Otherwise a numbered list uses up the sentences on "1." and "2.".
# - The upper bounds only end loops. A tight one makes words run together. Chinese and Japanese have no spaces.
# - A short phrase has no comma, which ends it at its first clause. Only a bare number may hold one, or the model gets
#   round the rule with "SHA-256,2". Refused a final full stop, it keeps writing.
_RULES = r"""
sentence ::= (word (" " word){2,69} | word? [\u3040-\u9fff] (letter | " "){1,150}) [.!?。！？]
word ::= letter{1,30}
letter ::= [^"\\\x00-\x20.:!?。！？{}] | [0-9] [.:] [0-9] | "e.g." | "i.e."
term ::= (plain | [0-9] [.:] [0-9]){1,30} | [$€£-]? [0-9]{1,3} ("," [0-9]{1,3}){1,4} ("." [0-9]{1,4})? [%€]?
plain ::= [^"\\\x00-\x20.,;:!?。，！？(){}]
percent ::= [1-9] [0-9]? | "0" | "100"
digits ::= "0" | [1-9] [0-9]{0,17}
text ::= "\"" ([^"\\\x00-\x1f] | "\\" ["\\n]){0,400} "\""
date ::= "\"" [0-9]{4} "-" ("0" [1-9] | "1" [0-2]) "-" ("0" [1-9] | [12] [0-9] | "3" [01]) "\""
"""
# Ollama writes a pattern into the JSON as it stands, and expands its repeats, so only words are counted.
_WORD = r'([^"\\\x00-\x20.:!?{}]|[0-9][.:][0-9])+'
_SENTENCE = f"{_WORD}( {_WORD}){{0,49}}[.!?。]"
_TERM = r'([^"\\\x00-\x20.,;:!?(){}]|[0-9][.:,][0-9])+'

Schema = dict[str, Any]

_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength")
_DEEPEST = 8
_MOST_NODES = 500


def grammar(shape: Group) -> str:
    return f"root ::= {_rule(shape)}{_RULES}"


def bounded_schema(shape: Shape) -> dict[str, Any]:
    match shape:
        case Group(fields):
            return json_schema(shape) | {"properties": {name: bounded_schema(field) for name, field in fields.items()}}
        case ListOf(item, most, least):
            return {"type": "array", "items": bounded_schema(item), "minItems": least, "maxItems": most}
        case Maybe(inner):
            return {"anyOf": [bounded_schema(inner), {"type": "null"}]}
        case Either(shapes):
            return {"anyOf": list(map(bounded_schema, shapes))}
        case Number(among=among) if among:
            return {"enum": list(among)}
        case OneOf(values) | Excerpt(values):
            return {"enum": list(values or ("",))}
        case Score() | Percent():
            return {"type": "integer", "minimum": 0, "maximum": 10 if isinstance(shape, Score) else 100}
        case Words(most):
            return {"type": "string", "pattern": f"^{_TERM}( {_TERM}){{0,{most - 1}}}[.]?$"}
        case Prose(least, most):
            return {"type": "string", "pattern": f"^{_SENTENCE}( {_SENTENCE}){{{least - 1},{most - 1}}}$"}
    return json_schema(shape)


def _rule(shape: Shape) -> str:
    match shape:
        case Group(fields):
            members = [f"{_literal(json.dumps(name) + ': ')} {_rule(field)}" for name, field in fields.items()]
            return '"{" ' + ' ", " '.join(members) + ' "}"'
        case ListOf(item, most, least):
            more = f' (", " {_rule(item)}){{{max(0, least - 1)},{most - 1}}}' if most > 1 else ""
            return f'"[" ({_rule(item)}{more}){"" if least else "?"} "]"'
        case Maybe(inner):
            return f'({_rule(inner)} | "null")'
        case OneOf(values):
            return "(" + " | ".join(_literal(json.dumps(value, ensure_ascii=False)) for value in values) + ")"
        case Excerpt(options):
            return _rule(OneOf(options or ("",)))
        case Either(shapes):
            return f"({' | '.join(map(_rule, shapes))})"
        case Number():
            return _number(shape)
        case String(date):
            return "date" if date else "text"
        case Flag():
            return '("true" | "false")'
        case Score():
            return '([0-9] | "10")'
        case Percent():
            return "percent"
        case Words(most):
            return rf'"\"" term (" " term){{0,{most - 1}}} "."? "\""'
        case Prose(least, most):
            more = f'(" " sentence){{{least - 1},{most - 1}}} ' if most > 1 else ""
            return rf'"\"" sentence {more}"\""'


def _number(shape: Number) -> str:
    if shape.among:
        return f"({' | '.join(_literal(json.dumps(value)) for value in shape.among)})"
    if shape.share and not shape.whole:
        return '("0" ("." [0-9]{1,6})? | "1" ".0"?)'
    return "(" + '"-"? ' * shape.signed + "digits" + ' ("." [0-9]{1,12})?' * (not shape.whole) + ")"


def _literal(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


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
