"""The shape of a typed reply. One description gives both a JSON Schema and, for small models, a grammar."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Prose:
    """Free text. Only a grammar enforces the count of sentences."""

    least: int = 1
    most: int = 1


@dataclass(frozen=True)
class Words:
    """A short phrase. Only a grammar enforces the count of words."""

    most: int = 16


@dataclass(frozen=True)
class OneOf:
    values: tuple[str, ...]


@dataclass(frozen=True)
class Percent:
    pass


@dataclass(frozen=True)
class Score:
    """From 0 to 10."""


@dataclass(frozen=True)
class Flag:
    pass


@dataclass(frozen=True)
class Excerpt:
    """Words copied from a source. A grammar makes them one of `options`, since small models cannot copy exactly."""

    options: tuple[str, ...] = ()


@dataclass(frozen=True)
class Items:
    """Only a grammar enforces the counts."""

    item: "Shape"
    most: int = 5
    least: int = 0


@dataclass(frozen=True)
class Maybe:
    shape: "Shape"


@dataclass(frozen=True)
class Group:
    """An object whose fields are all required, and written in this order."""

    fields: dict[str, "Shape"]


Shape = Prose | Words | OneOf | Percent | Score | Flag | Excerpt | Items | Maybe | Group


def json_schema(shape: Shape) -> dict[str, Any]:
    """A schema in the subset that every provider's strict mode accepts: no bounds, no optional field."""
    match shape:
        case Group(fields):
            properties = {name: json_schema(field) for name, field in fields.items()}
            return {"type": "object", "properties": properties, "required": list(fields), "additionalProperties": False}
        case Items(item):
            return {"type": "array", "items": json_schema(item)}
        case Maybe(inner):
            return {"anyOf": [json_schema(inner), {"type": "null"}]}
        case Percent():
            return {"type": "integer", "description": "0 to 100"}
        case Score():
            return {"type": "number", "description": "0 to 10"}
        case Flag():
            return {"type": "boolean"}
        # OpenAI answers 400 to a strict enum whose value holds a quotation mark, a backslash or a line break.
        case OneOf(values) if not set("".join(values)) & set('"\\\n'):
            return {"type": "string", "enum": list(values)}
    return {"type": "string"}
