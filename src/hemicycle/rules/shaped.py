"""Reads any typed reply by its shape. Lenient about form, strict about the fields that decide something."""

import re
from contextlib import suppress
from typing import Any

from hemicycle.core.shape import Flag, Group, Items, Maybe, OneOf, Percent, Score, Shape
from hemicycle.rules.lenient_json import unpacked
from hemicycle.rules.reading import UnreadableError, as_list, as_text, fields_of, read_confidence


def read_shaped(text: str, shape: Group, required: str) -> dict[str, Any]:
    """The reply's fields, each of its shape's type. Text and lists that are missing are empty."""
    fields: dict[str, Any] = _value(fields_of(text, required), shape, "")
    return fields


def _value(given: object, shape: Shape, name: str) -> Any:
    match shape:
        case Group(fields):
            known = inner if isinstance(inner := unpacked(given), dict) else {next(iter(fields)): given}
            return {field: _value(known.get(field), kind, field) for field, kind in fields.items()}
        case Items(item, most):
            return _items(given, item, name)[:most]
        case Maybe():
            with suppress(UnreadableError):
                return _value(given, shape.shape, name) or None
            return None
        case OneOf(values):
            return _choice(as_text(given), values, name)
        case Flag():
            return as_text(given).lower() in ("true", "yes", "oui", "vrai", "1")
        case Score():
            return _score(as_text(given), name)
        case Percent():
            return 50 if (confidence := read_confidence(given)) is None else confidence
    return as_text(given)


def _items(given: object, item: Shape, name: str) -> list[Any]:
    """An item that cannot be read is left out, since the others were paid for."""
    found = []
    for each in as_list(given, of_text=not isinstance(item, Group)):
        with suppress(UnreadableError):
            if each is not None and (value := _value(each, item, name)):
                found.append(value)
    return found


def _choice(said: str, values: tuple[str, ...], name: str) -> str:
    """Only the whole value counts: "NOT APPROVED" holds the word APPROVED."""
    bare = said.strip(" .*`\"'").casefold()
    for value in values:
        if value.casefold() == bare:
            return value
    raise UnreadableError(f"`{name}` must be exactly one of: {' | '.join(values)}")


def _score(said: str, name: str) -> float:
    found = re.fullmatch(r"(\d{1,2}(?:[.,]\d{1,20})?)(?:\s*/\s*10)?", said)
    if found is None or (score := float(found[1].replace(",", "."))) > 10:
        raise UnreadableError(f"`{name}` must be a number from 0 to 10")
    return score
