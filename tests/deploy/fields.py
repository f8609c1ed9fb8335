"""Every field in which the API takes a string of the caller's choice, and what the firewall must do with it.

A field is (place, path). The place is a route or "mcp", and the path leads into the JSON body or names a query
parameter. In a path, 0 stands for any item of a list and "*" for any key of a map.
"""

import json

from hemicycle.server.mcp.tools import toolset
from tests.server.document import FILE

PREFIXES = ("/api/v1", "/admin/api")
_FILE = [("name",), ("text",), ("data",)] + [
    ("document", *path)
    for path in [("title",), ("text",), ("pages", 0), ("caveats", 0), ("sha256",), ("images", 0, "data")]
]
_START_FREE = [
    *[("question",), ("instructions",), ("choices", 0), ("persona", "*"), ("persona_overrides", "*")],
    *[("schema",), ("schema", "*")],
    *[("attachments", 0, *path) for path in [*_FILE, ("skipped", 0)]],
    *[("attachments", 0, "files", 0, *path) for path in _FILE],
]
_START_INSPECTED = [
    *[("models", 0), ("judge",), ("judge", 0), ("follow_up",), ("language",), ("allow", 0), ("calibration",)],
    *[("participants", 0, "provider"), ("participants", 0, "model"), ("config", "synthesizer_model")],
    ("panel",),
]
_ROW = "POST /api/v1/batches/{batch_id}/rows"
_TABLE = [("table", "name"), ("table", "data")]
_PART = ("messages", 0, "content", 0)


def _of_debates(route, paths):
    method, _, rest = route.partition(" ")
    return {(f"{method} {prefix}{rest}", path) for prefix in PREFIXES for path in paths}


def _at(place, *paths):
    return {(place, path) for path in paths}


def _of_batches(paths):
    return _at("POST /api/v1/batches", *paths) | _at(_ROW, *(("debate", *path) for path in paths))


def _of_uploads(paths):
    inside = [("debate", *path) for path in paths]
    return _of_debates("POST /uploads", inside) | _of_debates("POST /uploads/estimate", inside)


FREE = (
    _of_debates("POST /debates", _START_FREE)
    | _of_debates("POST /debates/estimate", _START_FREE)
    | _of_debates("POST /debates/{debate_id}/answer", [("answer",)])
    | _of_debates("GET /debates", [("q",)])
    | _at("POST /v1/chat/completions", _PART[:-1], (*_PART, "type"), (*_PART, "text"), (*_PART, "refusal"))
    | _at("mcp", ("question",), ("context",), ("instructions",), ("answer",), ("q",))
    | _at("mcp", ("choices", 0), ("persona_overrides", "*"), ("schema",))
    | _of_batches(_START_FREE)
    | _at(_ROW, ("order", "template"))
    | _of_uploads(_START_FREE)
    | _of_debates("POST /uploads/preview", _TABLE)
    | _of_debates("POST /uploads/estimate", _TABLE)
    | _of_debates("POST /uploads", _TABLE)
    | _at("GET /admin/api/failures", ("q",))
    | _at("POST /v1/chat/completions", ("response_format", "json_schema", "schema", "*"))
)
INSPECTED = (
    _of_debates("POST /debates", _START_INSPECTED)
    | _of_debates("POST /debates/estimate", _START_INSPECTED)
    | _of_debates("GET /debates", [("cursor",), ("protocol",), ("batch",), ("parent",), ("owner",)])
    | _of_uploads(_START_INSPECTED)
    | _at("GET /admin/api/spending", ("month",))
    | _at("GET /admin/api/spending/lines", ("month",))
    | _at("POST /admin/api/owners/budget", ("name",))
    | _of_debates("POST /debates/{debate_id}/rejudge", [("judge",), ("judge", 0)])
    | _of_batches(_START_INSPECTED)
    | _at(_ROW, ("key",))
    | _at("POST /api/v1/batches/{batch_id}/stored", ("keys", 0))
    | _at("POST /v1/chat/completions", ("panel",))
    | _of_debates("GET /debates/{debate_id}/report", [("language",)])
    | _at("POST /admin/api/tokens", ("client_name",), ("email",), ("allowed_resources", 0))
    | _at("POST /v1/chat/completions", ("model",), ("response_format", "type"), ("tool_choice",), ("tool_choice", "*"))
    | _at("mcp", ("models", 0), ("participants", 0, "provider"), ("participants", 0, "model"), ("judge",))
    | _at("mcp", ("language",), ("follow_up",), ("calibration",), ("debate_id",), ("cursor",), ("panel",))
)
UNREAD = {f"POST {prefix}/debates/import" for prefix in PREFIXES}
"""Routes whose whole body is exempt."""


def declared():
    """The fields that the OpenAPI document and the MCP tools have today, but for those of UNREAD."""
    document = json.loads(FILE.read_text("utf-8"))
    named, found = document["components"]["schemas"], set()
    for route, operations in document["paths"].items():
        for method, operation in operations.items():
            query = {
                given["name"]: given["schema"] for given in operation.get("parameters", []) if given["in"] == "query"
            }
            bodies = [body["schema"] for body in operation.get("requestBody", {}).get("content", {}).values()]
            if (place := f"{method.upper()} {route}") not in UNREAD:
                found |= _at(place, *_strings({"anyOf": [{"type": "object", "properties": query}, *bodies]}, named))
    for tool in toolset(files=False).values():
        found |= _at("mcp", *_strings(tool.takes.input_schema(), {}))
    return found


def _strings(schema, named, path=()):
    if schema is True or schema == {}:
        yield path
    elif "$ref" in schema:
        yield from _strings(named[schema["$ref"].rpartition("/")[2]], named, path)
    elif options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        for option in options:
            yield from _strings(option, named, path)
    elif schema.get("type") == "array":
        yield from _strings(schema.get("items", True), named, (*path, 0))
    elif schema.get("type") == "object":
        for name, field in schema.get("properties", {}).items():
            yield from _strings(field, named, (*path, name))
        if others := schema.get("additionalProperties"):
            yield from _strings(others, named, (*path, "*"))
    elif schema.get("type", "string") == "string" and not schema.keys() & {"enum", "const"}:
        yield path


def request_with(field, text):
    """The method, path and options of a request that holds `text` in that field, and nothing else."""
    place, path = field
    value = text
    for step in reversed(path):
        # Not the first item, so that an exclusion for that one alone fails.
        value = [None] * 11 + [value] if step == 0 else {step.replace("*", "gpt-54"): value}
    if place == "mcp":
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "any", "arguments": value}}
        return "POST", "/mcp", {"json": call}
    method, route = place.format(debate_id="0123abcd", batch_id="0123abcd").split()
    return method, route, {"params" if method == "GET" else "json": value}
