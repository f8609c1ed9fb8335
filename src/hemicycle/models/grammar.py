"""Writes a reply's shape as a GBNF grammar; or, for Ollama, as a schema from which it makes one.

Small models given a bare JSON Schema write valid but garbled replies, and `maxLength` cuts them in mid-sentence. A
grammar that counts sentences keeps them short and lets each end.
"""

import json
from typing import Any

from hemicycle.core.shape import (
    Excerpt,
    Flag,
    Group,
    Items,
    Maybe,
    OneOf,
    Percent,
    Prose,
    Score,
    Shape,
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
"""
# Ollama writes a pattern into the JSON as it stands, and expands its repeats, so only words are counted.
_WORD = r'([^"\\\x00-\x20.:!?{}]|[0-9][.:][0-9])+'
_SENTENCE = f"{_WORD}( {_WORD}){{0,49}}[.!?。]"
_TERM = r'([^"\\\x00-\x20.,;:!?(){}]|[0-9][.:,][0-9])+'


def grammar(shape: Group) -> str:
    return f"root ::= {_rule(shape)}{_RULES}"


def bounded_schema(shape: Shape) -> dict[str, Any]:
    match shape:
        case Group(fields):
            return json_schema(shape) | {"properties": {name: bounded_schema(field) for name, field in fields.items()}}
        case Items(item, most, least):
            return {"type": "array", "items": bounded_schema(item), "minItems": least, "maxItems": most}
        case Maybe(inner):
            return {"anyOf": [bounded_schema(inner), {"type": "null"}]}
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
        case Items(item, most, least):
            more = f' (", " {_rule(item)}){{{max(0, least - 1)},{most - 1}}}' if most > 1 else ""
            return f'"[" ({_rule(item)}{more}){"" if least else "?"} "]"'
        case Maybe(inner):
            return f'({_rule(inner)} | "null")'
        case OneOf(values):
            return "(" + " | ".join(_literal(json.dumps(value, ensure_ascii=False)) for value in values) + ")"
        case Excerpt(options):
            return _rule(OneOf(options or ("",)))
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


def _literal(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
