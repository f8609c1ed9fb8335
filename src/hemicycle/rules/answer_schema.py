"""The JSON Schema of a typed answer: which ones can be used, the shape that they ask for, and whether a value fits."""

import json
import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from functools import cache
from typing import Any, NoReturn
from urllib.parse import unquote

from hemicycle.core import limits
from hemicycle.core.call import Either, Flag, Group, ListOf, Maybe, Number, OneOf, Shape, String
from hemicycle.core.errors import InputError, Option
from hemicycle.core.text import one_line, storable, with_texts

Schema = dict[str, Any]

ROOT = "answer"
"""The path of a value that is no object."""

_NOTES = ("title", "description")
_KEPT = (
    *(*_NOTES, "type", "enum", "required", "format", "pattern", "minLength", "maxLength", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems", "uniqueItems"),
    *("minProperties", "maxProperties", "dependentRequired"),
)
_REFUSED = (
    *("not", "if", "prefixItems", "patternProperties", "propertyNames", "dependentSchemas", "dependencies"),
    *("contains", "$dynamicRef", "$recursiveRef"),
)
_UNIONS = ("anyOf", "oneOf")
_TYPE_OF = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
_EXAMPLE = '{"type": "object", "properties": {"amount": {"type": "number"}}}'
_MOST_NODES = 1000
_PATTERN_SECONDS = 0.25
"""For all the patterns of one reply. They are a caller's, and run on the loop that serves everyone."""
_MOST_REPEATS = 10_000
_REPEAT = re.compile(r"(?P<simple>[\w\].]|\\p\{\w+\})?\{(\d+)")
_LISTED_INTEGERS = 101
_ITEMS_IN_A_GRAMMAR = 20
_TOKENS = {"array": 8, "string": 60}
_MOST_TOKENS = 8000


def usable(schema: Schema) -> Schema:
    """The same schema with its references written out, and only the keywords that count. Nothing is ever fetched."""
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError

    try:
        size = len(json.dumps(schema, allow_nan=False, ensure_ascii=False))
        plain = _Inlining(with_texts(schema, storable)).whole() if size <= limits.SCHEMA_CHARACTERS else schema
        size = max(size, len(json.dumps(plain, ensure_ascii=False)))
        if size > limits.SCHEMA_CHARACTERS:
            _refuse("", f"has {size:,} characters and the limit is {limits.SCHEMA_CHARACTERS:,}. Shorten it")
        Draft202012Validator.check_schema(plain, format_checker=FormatChecker([]))
    except SchemaError as error:
        _refuse("", f"is not valid at {'/'.join(map(str, error.path))}: {one_line(error.message, 160)}. Correct it")
    except (TypeError, ValueError, RecursionError):
        _refuse("", f"is not a JSON Schema. Give one such as {_EXAMPLE}")
    if sum(map(_repeats, _patterns_in(plain))) > _MOST_REPEATS:
        _refuse("", "has a `pattern` that repeats too much, or is in verbose form. Use `minLength` instead")
    _check(plain, "")
    paths = [path for path, _ in fields_in(plain)]
    if len(paths) > limits.SCHEMA_FIELDS:
        _refuse("", f"has {len(paths)} fields and the limit is {limits.SCHEMA_FIELDS}. Ask for fewer")
    if twice := next((path for path in paths if paths.count(path) > 1), None):
        _refuse(twice, "is the path of two fields. Rename the one with a dot in its name")
    return plain


def _refuse(path: str, problem: str) -> NoReturn:
    where = f", `{one_line(path, 80)}`" if path else ""
    raise InputError("In " if path else "The ", Option("schema"), f"{where} {problem}.") from None


class _Inlining:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._nodes = 0

    def whole(self) -> Schema:
        return self._node(self._root, "", (), 0)

    def _node(self, given: object, path: str, above: tuple[str, ...], depth: int) -> Schema:
        self._nodes += 1
        if self._nodes > _MOST_NODES or depth > limits.SCHEMA_DEPTH:
            _refuse(path, f"is too large, or nested more than {limits.SCHEMA_DEPTH} deep. Simplify it")
        if not isinstance(given, dict):
            _refuse(path, 'needs a schema of its own, such as {"type": "string"}')
        if keyword := next((name for name in _REFUSED if name in given), None):
            _refuse(path, f"uses `{keyword}`, which Hemicycle cannot enforce. Leave it out")
        node = {name: value for name, value in given.items() if name in _KEPT}
        if given.get("additionalProperties") is False:
            node["additionalProperties"] = False
        if "const" in given:
            node["enum"] = [given["const"]]
        if "properties" in given:
            node["properties"] = {
                name: self._node(field, below(path, name), above, depth + 1)
                for name, field in dict(given["properties"]).items()
            }
        if "items" in given:
            node["items"] = self._node(given["items"], f"{path or ROOT}[]", above, depth + 1)
        for union in (name for name in _UNIONS if name in given):
            node[union] = [self._node(option, path, above, depth) for option in given[union]]
        bases = [self._node(base, path, above, depth) for base in given.get("allOf", ())]
        if (reference := given.get("$ref")) is not None:
            bases.append(self._node(self._target(reference, path, above), path, (*above, reference), depth))
        for base in bases:
            if clash := next(
                (name for name in base if name not in _NOTES and node.get(name, base[name]) != base[name]), ""
            ):
                _refuse(path, f"gets `{clash}` from two schemas. Write them as one")
            node = base | node
        return {"anyOf": [node, {"type": "null"}]} if given.get("nullable") is True else node

    def _target(self, reference: object, path: str, above: tuple[str, ...]) -> object:
        named = one_line(str(reference), 120)
        if not isinstance(reference, str) or not reference.startswith("#"):
            _refuse(path, f"refers to {named}, but outside schemas are never fetched. Copy that schema into `$defs`")
        if reference in above:
            _refuse(path, "contains itself. Write out the levels that you need")
        found: object = self._root if reference[1:2] in ("", "/") else None
        for step in unquote(reference).split("/")[1:]:
            name = step.replace("~1", "/").replace("~0", "~")
            inner = {str(at): item for at, item in enumerate(found)} if isinstance(found, list) else found
            found = inner.get(name) if isinstance(inner, dict) else None
        if found is None:
            _refuse(path, f"refers to {named}, which is not in the schema. Add it, or correct the name")
        return found


def _check(schema: Schema, path: str) -> None:
    import regex

    if not all(type(value) in _TYPE_OF for node in _nodes(schema) for value in node.get("enum", ())):
        _refuse(path, "lists objects or lists in `enum`. List plain values")
    if not (options := options_of(schema)):
        _refuse(path, f"names no type that a value could have. Give it a `type`, as in {_EXAMPLE}")
    for option in options:
        if option["type"] == "object" and not option.get("properties"):
            _refuse(path, "is an object with no `properties`. Name its fields")
        if option["type"] == "array" and "items" not in option:
            _refuse(path, "is a list with no `items`. Say what it holds")
        if unknown := [name for name in option.get("required", ()) if name not in option.get("properties", [name])]:
            _refuse(path, f"requires {one_line(unknown[0], 60)!r}, which is not among its `properties`. Add it")
        for least, most in (("minimum", "maximum"), ("minLength", "maxLength"), ("minItems", "maxItems")):
            if option.get(least, -math.inf) > option.get(most, math.inf):
                _refuse(path, f"has a `{least}` over its `{most}`, so no value fits. Correct one")
        try:
            regex.compile(option.get("pattern", ""))
        except regex.error as error:
            _refuse(path, f"has a `pattern` that is not a valid regular expression ({error}). Correct it")
        for name, field in option.get("properties", {}).items():
            _check(field, below(path, name))
        if "items" in option:
            _check(option["items"], f"{path or ROOT}[]")


def _patterns_in(schema: Schema) -> Iterator[str]:
    for node in _nodes(schema):
        yield node.get("pattern", "")
        for inner in (*node.get("properties", {}).values(), *filter(None, [node.get("items")])):
            yield from _patterns_in(inner)


def _repeats(pattern: str) -> float:
    """At most so many parts, once its counted repeats are written out, which is what compiling does."""
    if re.search(r"\(\?[\w-]*x", pattern):
        return math.inf
    found = [(bool(match["simple"]), max(1, int(match[2][:9]))) for match in _REPEAT.finditer(pattern)]
    groups = math.prod(times for simple, times in found if not simple)
    return groups * (len(pattern) + sum(times for simple, times in found if simple))


def _nodes(schema: Schema) -> Iterator[Schema]:
    yield schema
    for option in (option for union in _UNIONS for option in schema.get(union, ())):
        yield from _nodes(option)


def below(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def options_of(schema: Schema) -> list[Schema]:
    """The forms that a value may take, null apart. Each has one `type`."""
    own = {name: value for name, value in schema.items() if name not in _UNIONS}
    if union := schema.get("anyOf") or schema.get("oneOf"):
        return [option for one in union for option in options_of(own | one)]
    implied = ["object"] if "properties" in own else ["array"] if "items" in own else []
    types = own.get("type") or implied or [_TYPE_OF[type(value)] for value in own.get("enum", ())]
    named = dict.fromkeys([types] if isinstance(types, str) else types)
    options = [own | {"type": name} for name in named if name != "null"]
    return [option for option in options if "enum" not in option or _listed(option)]


def _listed(option: Schema) -> tuple[Any, ...]:
    kinds = ("integer", "number") if option["type"] == "number" else (option["type"],)
    return tuple(value for value in option.get("enum", ()) if _TYPE_OF[type(value)] in kinds)


def properties_of(schema: Schema) -> dict[str, Schema]:
    """Its fields, if it is one kind of object."""
    options = options_of(schema)
    return options[0]["properties"] if [option["type"] for option in options] == ["object"] else {}


def fields_in(schema: Schema, path: str = "") -> Iterator[tuple[str, Schema]]:
    """Each path that is counted on its own, such as `party.name`."""
    if not (properties := properties_of(schema)):
        yield path or ROOT, schema
    for name, field in properties.items():
        yield from fields_in(field, below(path, name))


def values_in(value: Any, schema: Schema, path: str = "") -> Iterator[tuple[str, Any]]:
    """What a value has at each of those paths."""
    if not (properties := properties_of(schema)):
        yield path or ROOT, value
    for name, field in properties.items():
        yield from values_in(value.get(name) if isinstance(value, dict) else None, field, below(path, name))


def is_plain(schema: Schema) -> bool:
    return all(option["type"] not in ("object", "array") for option in options_of(schema))


def labels_of(schema: Schema) -> list[str]:
    return [value for option in options_of(schema) if option["type"] == "string" for value in _listed(option)]


_patterns_end: ContextVar[float | None] = ContextVar("patterns_end", default=None)


@contextmanager
def patterns_in_time() -> Iterator[None]:
    """A text that is still being matched when the time is up does not fit."""
    # The first validator takes a while to import.
    _validator()
    token = _patterns_end.set(time.thread_time() + _PATTERN_SECONDS)
    try:
        yield
    finally:
        _patterns_end.reset(token)


def fault_in(value: object, schema: Schema) -> str | None:
    """Why the value does not fit, in words for the model that wrote it; None if it does."""
    from jsonschema.exceptions import best_match

    error = best_match(_validator().evolve(schema=schema).iter_errors(value))
    return error and f"`{'.'.join(map(str, [ROOT, *error.absolute_path]))}`: {one_line(error.message, 400)}"


def fits(value: object, schema: Schema) -> bool:
    return bool(_validator().evolve(schema=schema).is_valid(value))


def exact(number: float) -> Fraction:
    """As it is written: 0.65 - 0.6 is then 0.05."""
    return Fraction(repr(number))


@cache
def _validator() -> Any:
    import regex
    from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
    from pydantic import AwareDatetime, TypeAdapter
    from referencing import Registry

    def pattern(_: object, wanted: str, value: object, __: object) -> Iterator[ValidationError]:
        left = _PATTERN_SECONDS if (end := _patterns_end.get()) is None else end - time.thread_time()
        try:
            found = not isinstance(value, str) or (left > 0 and bool(regex.search(wanted, value, timeout=left)))
        except TimeoutError:
            found = False
        if not found:
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    def multiple(_: object, step: float, value: Any, __: object) -> Iterator[ValidationError]:
        """The library's own works in binary, where 19.99 is no multiple of 0.01."""
        if type(value) in (int, float) and exact(value) % exact(step):
            yield ValidationError(f"{value!r} is not a multiple of {step!r}")

    formats, moment = FormatChecker(["date", "email", "uuid", "ipv4", "ipv6"]), TypeAdapter(AwareDatetime)
    formats.checks("date-time", ValueError)(
        lambda value: not isinstance(value, str) or ("T" in value and bool(moment.validate_python(value)))
    )
    kind = validators.extend(Draft202012Validator, {"pattern": pattern, "multipleOf": multiple})  # type: ignore[no-untyped-call]
    return kind({}, registry=Registry(), format_checker=formats)


def shape_of(schema: Schema, *, optional: bool = False) -> Shape:
    """Strict modes want every field, so one that is optional may be null."""
    shapes = tuple(map(_shape, options_of(schema)))
    shape = shapes[0] if len(shapes) == 1 else Either(shapes)
    return Maybe(shape) if optional or fits(None, schema) else shape


def _shape(option: Schema) -> Shape:
    match option["type"]:
        case "object":
            required, fields = option.get("required", ()), option["properties"].items()
            return Group({name: shape_of(field, optional=name not in required) for name, field in fields})
        case "array":
            least = min(int(option.get("minItems", 0)), _ITEMS_IN_A_GRAMMAR)
            most = min(int(option.get("maxItems", _ITEMS_IN_A_GRAMMAR)), _ITEMS_IN_A_GRAMMAR)
            return ListOf(shape_of(option["items"]), max(most, 1), least)
        case "boolean":
            return Flag()
        case "string":
            return OneOf(_listed(option)) if "enum" in option else String(date=option.get("format") == "date")
    return _number(option)


def _number(option: Schema) -> Number:
    least: float = max(option.get("minimum", -math.inf), option.get("exclusiveMinimum", -math.inf))
    most: float = min(option.get("maximum", math.inf), option.get("exclusiveMaximum", math.inf))
    whole, among = option["type"] == "integer", _listed(option)
    if whole and not among and most < least + _LISTED_INTEGERS:
        among = tuple(one for one in range(math.floor(least), math.ceil(most) + 1) if fits(one, option))
    return Number(whole, among, signed=least < 0, share=least >= 0 and most == 1)


def tokens_for(schema: Schema) -> int:
    """The room that a reply needs for a value."""

    def room(option: Schema) -> int:
        if option["type"] == "array":
            return _TOKENS["array"] * tokens_for(option["items"])
        fields = option.get("properties", {}).values()
        return sum(10 + tokens_for(field) for field in fields) or (
            10 if "enum" in option else _TOKENS.get(option["type"], 10)
        )

    return min(_MOST_TOKENS, max(map(room, options_of(schema))))
