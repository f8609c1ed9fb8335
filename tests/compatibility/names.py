"""The product's public names as they are today, each with its traits.

Fields go by their path from a public name, so that a class which no program can import may be renamed.
"""

import inspect
import re
import tempfile
from collections import defaultdict
from itertools import product
from types import NoneType, UnionType
from typing import Literal, Self, Union, get_args, get_origin, get_type_hints, is_typeddict

import click
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel, TypeAdapter

import hemicycle
from hemicycle.cli.main import hemicycle as root_command
from hemicycle.core.settings import Settings
from hemicycle.core.wire import Ping
from hemicycle.server.app import build_app
from hemicycle.server.host import Host
from hemicycle.server.mcp.service import definitions

REQUIRED = "required"
_SPECIAL_METHODS = ("__init__", "__aenter__", "__aexit__")
_PINNED_IN_PYTHON = ("Debate", "Verdict", "Estimate", "PendingQuestion", "Event")


def current():
    names = defaultdict(set)
    for part in (_python, _commands, _settings, _routes, _events, _mcp):
        for name, *traits in part():
            names[name].update(traits)
    return dict(names)


def _python():
    for public in hemicycle.__all__:
        name, value = f"python {public}", getattr(hemicycle, public)
        if inspect.isfunction(value):
            yield from _function(name, value)
        elif is_typeddict(value):
            yield name, "keywords"
            for key, hint in get_type_hints(value).items():
                yield f"{name}.{key}", *_types(hint), *[REQUIRED] * (key in value.__required_keys__)
        elif inspect.isclass(value):
            yield from _class(name, value)
        else:
            yield (name,)


def _class(name, kind):
    yield name, "class", *(f"is a {base.__name__}" for base in kind.__mro__[1:] if base.__name__ in hemicycle.__all__)
    if issubclass(kind, BaseModel):
        schema = kind.model_json_schema(mode="serialization")
        yield from _fields(name, schema, schema.get("$defs", {}))
    else:
        for field, hint in get_type_hints(kind).items():
            if not field.startswith("_"):
                yield f"{name}.{field}", *_types(hint)
    for owner in kind.__mro__:
        for member in vars(owner) if owner.__module__.startswith("hemicycle") else ():
            if member in _SPECIAL_METHODS or (not member.startswith(("_", "model_")) and hasattr(kind, member)):
                value = getattr(kind, member)
                yield from _function(f"{name}.{member}", value) if callable(value) else [(f"{name}.{member}",)]


def _function(name, function):
    hints = get_type_hints(function)
    is_async = inspect.iscoroutinefunction(function)
    returned = _types(hints["return"]) if "return" in hints else []
    yield name, "async def" if is_async else "def", *(f"returns {kind}" for kind in returned)
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for rank, one in enumerate(parameters, 1):
        traits = _types(hints[one.name]) if one.name in hints else []
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            yield f"{name} {'*' if one.kind is one.VAR_POSITIONAL else '**'}", *traits
            continue
        traits += [f"position {rank}"] * (one.kind is not one.KEYWORD_ONLY)
        traits += ["keyword"] * (one.kind is not one.POSITIONAL_ONLY)
        yield f"{name} {one.name}", *traits, REQUIRED if one.default is one.empty else f"default {one.default!r}"


def _types(hint):
    """The alternatives of an annotation, spelled alike in every version of Python."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint == hemicycle.Event:
        return ["Event"]
    if isinstance(hint, list):
        return [f"[{', '.join(each)}]" for each in product(*map(_types, hint))]
    if origin in (Union, UnionType):
        return [kind for argument in arguments for kind in _types(argument)]
    if origin is Literal:
        return [f'"{value}"' for value in arguments]
    if origin:
        return [f"{origin.__name__}[{', '.join(each)}]" for each in product(*map(_types, arguments))]
    if hint in (None, NoneType, Self, ...):
        return [{Self: "Self", ...: "..."}.get(hint, "None")]
    private = hint.__module__.startswith("hemicycle") and hint.__name__ not in hemicycle.__all__
    return [] if private else [hint.__name__]


def _commands(name="command hemicycle", command=root_command):
    yield (name,)
    arguments = [one for one in command.params if isinstance(one, click.Argument)]
    for one in command.params:
        traits = [f'"{choice}"' for choice in getattr(one.type, "choices", ())] or [one.type.name.split()[0]]
        traits = ["flag"] if getattr(one, "is_flag", False) else traits
        traits += ["repeatable"] * (one.multiple or one.nargs < 0) + [REQUIRED] * one.required
        spellings = [f"argument-{arguments.index(one) + 1}"] if one in arguments else [*one.opts, *one.secondary_opts]
        longest = max(one.opts, key=len)
        for spelling in spellings:
            short = spelling in one.opts and spelling.startswith("-") and spelling != longest
            yield f"{name} {spelling}", *([f"same as {longest}"] if short else traits)
    for word, inner in getattr(command, "commands", {}).items():
        if inner is root_command.commands["ask"] and command is not root_command:
            yield f"{name} {word}", "same as hemicycle ask"
        else:
            yield from _commands(f"{name} {word}", inner)


def _settings():
    schema = Settings.model_json_schema()
    yield from _fields("settings file", schema, schema["$defs"], given=True)


def _routes():
    with tempfile.TemporaryDirectory() as home:
        app = build_app(Host(home=home))
    document = app.openapi()
    schemas = document["components"]["schemas"]
    for route in iter_route_contexts(app.routes):
        # The console's files are named anew by each build.
        if not re.fullmatch(r"/admin/.*\.\w+", route.path):
            yield from ((f"http {method} {route.path}",) for method in route.methods or ["ANY"])
    yield from _fields("http error", schemas["ErrorReply"], schemas)
    for path, operations in document["paths"].items():
        if operations.get("get", {}).get("description", "").startswith("Provisional."):
            continue
        for method, operation in operations.items():
            name = f"http {method.upper()} {path}"
            for one in operation.get("parameters", ()):
                if one["in"] != "path":
                    parameter = f"{name} {one['in']}:{one['name']}"
                    yield from _fields(parameter, one["schema"], schemas, given=True)
                    yield parameter, *[REQUIRED] * one["required"]
            if body := operation.get("requestBody"):
                yield f"{name} body", *[REQUIRED] * body.get("required", False)
                for content in body["content"].values():
                    yield from _fields(f"{name} body", content["schema"], schemas, given=True)
            for status, reply in operation["responses"].items():
                for content in reply.get("content", {}).values() if status != "default" else ():
                    yield from _fields(f"{name} {status}", content.get("schema", {}), schemas)


def _events():
    for kind in (*get_args(hemicycle.Event), Ping):
        schema = TypeAdapter(kind).json_schema(mode="serialization")
        yield from _fields(f"event {kind.model_fields['type'].default}", schema, schema.get("$defs", {}))


def _mcp():
    for transport, files in (("stdio", True), ("http", False)):
        for tool in definitions(files=files):
            for name, *traits in _fields(f"mcp {tool.name}", tool.input_schema, {}, given=True):
                yield name, *traits, f"over {transport}"


def _fields(name, schema, schemas, *, given=False):
    """Walks a JSON Schema. `given` says that a program writes this value, and does not read it."""
    if reference := schema.get("$ref", "").rpartition("/")[2]:
        if reference in _PINNED_IN_PYTHON:
            yield name, reference
        else:
            yield from _fields(name, schemas[reference], schemas, given=given)
        return
    for one in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _fields(name, one, schemas, given=given)
    values = schema.get("enum", [schema["const"]] if "const" in schema else [])
    kinds = schema.get("type", [])
    yield name, *([f'"{value}"' for value in values] or ([kinds] if isinstance(kinds, str) else kinds))
    for field, inner in schema.get("properties", {}).items():
        yield f"{name}.{field}", *[REQUIRED] * (given and field in schema.get("required", ()))
        yield from _fields(f"{name}.{field}", inner, schemas, given=given)
    for key, mark, container in (("items", "[]", "array"), ("additionalProperties", "{}", "map")):
        if isinstance(inner := schema.get(key), dict):
            for path, *traits in _fields(name + mark, inner, schemas, given=given):
                yield (name, *(f"{container} of {one}" for one in traits)) if path == name + mark else (path, *traits)
