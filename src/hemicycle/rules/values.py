"""Typed answers: reads a seat's value, and counts the panel's field by field."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from statistics import median
from typing import Any

from hemicycle.core import limits
from hemicycle.core.text import inert, normalised, storable
from hemicycle.core.verdict import FieldCount
from hemicycle.rules.answer_schema import (
    ROOT,
    Schema,
    below,
    exact,
    fault_in,
    fits,
    is_plain,
    labels_of,
    options_of,
    patterns_in_time,
    properties_of,
)
from hemicycle.rules.answers import position
from hemicycle.rules.reply_json import parse

Votes = Mapping[str, Any]
"""Each seat's value. The first seat has the last word in a tie."""

_LARGEST = 1e100
_NUMBER = re.compile(r"[-+]?[0-9]{1,100}(\.[0-9]{1,100})?")
_TRUTH = dict.fromkeys(("true", "yes", "oui", "vrai"), True) | dict.fromkeys(("false", "no", "non", "faux"), False)


def text_of(value: object) -> str:
    """A value as a card's `answer`. It is JSON, but a word that could be taken for nothing else has no quotes."""
    bare = isinstance(value, str) and value.isprintable() and value.strip() == value != "" and value_of(value) is value
    return value if bare and isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def value_of(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def read_value(given: object, schema: Schema) -> Any:
    """A value that fits. Only its form is mended, as in "12" for 12. Raises ValueError with what to correct."""
    with patterns_in_time():
        value = _mended(given, schema)
        if fault := fault_in(value, schema):
            raise ValueError(fault)
    if len(text_of(value)) > limits.VALUE_CHARACTERS:
        raise ValueError(f"`answer` must be under {limits.VALUE_CHARACTERS:,} characters")
    return value


def _mended(given: object, schema: Schema) -> Any:
    if isinstance(given, int | float) and not abs(given) < _LARGEST:
        raise ValueError("`answer` holds a number that is not finite, or too large")
    if isinstance(given, str):
        if given in labels_of(schema):
            return given
        given = inert(storable(given)).strip()
        if given.lower() in ("", "null") and fits(None, schema):
            return None
    if given is None:
        return None
    # A form that the value already has comes before one that it can be given.
    options = sorted(options_of(schema), key=lambda option: not fits(given, {"type": option["type"]}))
    if len(options) == 1:
        return _as(given, options[0])
    tries = []
    for option in options:
        with suppress(ValueError):
            tries.append(_as(given, option))
    if not tries:
        return _as(given, options[0])
    # Of several kinds of object, the one that drops the least of what was said.
    return max((value for value in tries if fits(value, schema)), key=_parts, default=tries[0])


def _parts(value: object) -> int:
    if isinstance(value, dict | list):
        return sum(map(_parts, value.values() if isinstance(value, dict) else value))
    return value is not None


def _as(given: object, option: Schema) -> Any:
    kind = option["type"]
    if isinstance(given, str) and kind in ("object", "array") and given.startswith(("{", "[")):
        given = parse(given)
    if kind == "object" and isinstance(given, dict):
        return _object(given, option)
    if kind == "array" and given is not None:
        return [_mended(item, option["items"]) for item in (given if isinstance(given, list) else [given])]
    if kind == "string" and (isinstance(given, str) or type(given) is int):
        alike = [label for label in labels_of(option) if label.casefold() == str(given).rstrip(".").casefold()]
        return alike[0] if len(alike) == 1 else str(given)
    if kind == "boolean" and isinstance(given, str):
        return _TRUTH.get(given.lower().rstrip("."), given)
    if kind in ("number", "integer") and isinstance(given, str) and _NUMBER.fullmatch(given):
        return _number(Fraction(given))
    return _number(exact(given)) if type(given) is float else given


def _object(given: dict[str, Any], option: Schema) -> dict[str, Any]:
    fields: dict[str, Schema] = option["properties"]
    spelt = {name.strip().casefold(): value for name, value in given.items() if name not in fields}
    known = {
        name: given.get(name, spelt.get(name.casefold()))
        for name in fields
        if name in given or name.casefold() in spelt
    }
    if (given and not known) or "properties" in spelt.keys() - known.keys():
        raise ValueError(f"`answer` must be a value with the fields {', '.join(fields)}, and not their schema")
    required = option.get("required", ())
    read = {name: _mended(known.get(name), fields[name]) for name in fields if name in known or name not in required}
    return _without_blanks(read, option)


def _without_blanks(value: dict[str, Any], option: Schema) -> dict[str, Any]:
    """Null stands for a field that is left out, unless the field may be null."""
    fields, required = option["properties"], option.get("required", ())
    return {name: one for name, one in value.items() if one is not None or name in required or fits(None, fields[name])}


def _number(number: Fraction) -> float:
    return int(number) if number.denominator == 1 else float(number)


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


@dataclass(frozen=True)
class Counted:
    value: Any
    fields: dict[str, FieldCount]


@dataclass(frozen=True)
class Counting:
    """How the values of one schema are compared and counted."""

    schema: Schema
    tolerance: float = 0.0

    def count(self, votes: Votes) -> Counted:
        """The votes fit the schema, and so does the value."""
        ties: set[str] = set()
        value = self._chosen(list(votes.values()), self.schema, "", ties)
        return Counted(value, self.fields(value, votes, ties))

    def fields(self, value: Any, votes: Votes, ties: Iterable[str] = ()) -> dict[str, FieldCount]:
        """How the votes stand to a value."""
        return self._fields(value, votes, self.schema, "", set(ties))

    def agree(self, first: Any, second: Any) -> bool:
        return all(field.agreement == 1 for field in self.fields(first, {"": second}).values())

    def camps(self, answers: Sequence[str]) -> dict[str, str]:
        """The name under which each answer is counted. All those under one name agree with each other."""
        camps: list[list[str]] = []
        for answer in answers:
            joined = (camp for camp in camps if all(self.agree(value_of(answer), value_of(one)) for one in set(camp)))
            if camp := next(joined, None):
                camp.append(answer)
            else:
                camps.append([answer])
        named = [(camp, self._chosen(list(map(value_of, camp)), self.schema, "", set())) for camp in camps]
        return {answer: text_of(value) for camp, value in named for answer in camp}

    def _chosen(self, values: list[Any], schema: Schema, path: str, ties: set[str]) -> Any:
        present = [value for value in values if value is not None]
        # What half of the seats found is kept.
        if 2 * len(present) < len(values):
            return None
        if 2 * len(present) == len(values):
            ties.add(path or ROOT)
        built: list[Any] = []
        if properties := properties_of(schema):
            whole = {
                name: self._chosen([value.get(name) for value in present], field, below(path, name), ties)
                for name, field in properties.items()
            }
            built = [_without_blanks(whole, options_of(schema)[0])]
        elif _counts_items(present, schema):
            built = [_kept_items(present, schema, path or ROOT, ties)]
        elif all(map(_is_number, present)) and 2 * max(Counter(present).values()) <= len(present):
            ordered, middle = sorted(present), (len(present) - 1) // 2
            nearest = ordered[middle : len(present) - middle]
            built = [_number(median(map(exact, present))), min(nearest, key=present.index)]
        # Parts that each won may break a rule of the whole, such as `maxItems`. One seat's value then stands.
        fitting = [value for value in built if fits(value, schema)]
        return fitting[0] if fitting else _most_given(present, schema, path or ROOT, ties)

    def _fields(self, value: Any, votes: Votes, schema: Schema, path: str, ties: set[str]) -> dict[str, FieldCount]:
        if properties := properties_of(schema):
            found: dict[str, FieldCount] = {}
            for name, field in properties.items():
                own, inner = {seat: _field(vote, name) for seat, vote in votes.items()}, below(path, name)
                found |= self._fields(
                    _field(value, name), own, field, inner, ties | {inner} if (path or ROOT) in ties else ties
                )
            return found
        given, path = list(votes.values()), path or ROOT
        numbers = [vote for vote in given if _is_number(vote)]
        if _is_number(value):
            agreeing = self._near(value, numbers)
        elif _counts_items([value], schema):
            agreeing = _on_the_most_disputed(value, given, schema)
        else:
            agreeing = sum(key_of(vote, schema) == key_of(value, schema) for vote in given)
        spread = (min(numbers), max(numbers)) if len(set(numbers)) > 1 else None
        share = agreeing / len(given)
        return {
            path: FieldCount(
                value=value, agreement=share, votes=dict(votes), range=spread, tied=path in ties and share < 1
            )
        }

    def _near(self, value: float, numbers: list[float]) -> int:
        """The most numbers that are within the tolerance of the value, and of each other."""
        at, width, points = exact(value), exact(self.tolerance), list(map(exact, numbers))
        starts = [start for start in (at, *points) if start <= at <= start + width]
        return max(sum(start <= point <= start + width for point in points) for start in starts)


def key_of(value: Any, schema: Schema) -> Hashable:
    """Equal for two values that say the same. Free text may differ in case, spacing and its last full stop."""
    if isinstance(value, dict):
        kinds = [option.get("properties", {}) for option in options_of(schema)]
        fields = {name: {"anyOf": [kind[name] for kind in kinds if name in kind]} for name in value}
        return frozenset((name, key_of(one, fields[name])) for name, one in value.items() if one is not None)
    if isinstance(value, list):
        return "list", frozenset(_items(value, schema))
    if isinstance(value, str) and value not in labels_of(schema):
        folded = " ".join(normalised("NFC", value).casefold().replace("’", "'").split()).rstrip(".")
        return position(value), folded
    return isinstance(value, bool), value


def _items(values: list[Any], schema: Schema) -> dict[Hashable, Any]:
    """By key. An item that comes twice has two."""
    inner = {"anyOf": [option["items"] for option in options_of(schema) if option["type"] == "array"]}
    seen: Counter[Hashable] = Counter()
    items: dict[Hashable, Any] = {}
    for item in values:
        seen[key := key_of(item, inner)] += 1
        items[key, seen[key]] = item
    return items


def _counts_items(values: list[Any], schema: Schema) -> bool:
    """Objects in a list have nothing to be matched by, so such a list is taken whole."""
    lists = [option for option in options_of(schema) if option["type"] == "array"]
    return all(isinstance(value, list) for value in values) and all(is_plain(option["items"]) for option in lists)


def _kept_items(lists: list[list[Any]], schema: Schema, path: str, ties: set[str]) -> list[Any]:
    held = [_items(values, schema) for values in lists]
    support = Counter(key for items in held for key in items)
    if len(lists) / 2 in support.values():
        ties.add(path)
    spelling = {key: item for items in reversed(held) for key, item in items.items()}
    return [spelling[key] for key, seats in support.items() if 2 * seats >= len(lists)]


def _on_the_most_disputed(value: list[Any], given: list[Any], schema: Schema) -> int:
    kept, held = _items(value, schema), [_items(vote, schema) for vote in given if isinstance(vote, list)]
    keys = {*kept, *(key for items in held for key in items)}
    return min((sum((key in items) == (key in kept) for items in held) for key in keys), default=len(held))


def _most_given(values: list[Any], schema: Schema, path: str, ties: set[str]) -> Any:
    keys = [key_of(value, schema) for value in values]
    (first, most), *others = Counter(keys).most_common()
    if others and others[0][1] == most:
        ties.add(path)
    return values[keys.index(first)]
