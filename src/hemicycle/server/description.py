"""The OpenAPI document: FastAPI's own, with the tokens, errors and events that it cannot see."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from hemicycle.core import wire
from hemicycle.core.events import Event
from hemicycle.server.guard import PUBLIC
from hemicycle.server.streaming import EventStream

_SCHEMAS = "#/components/schemas/"


def describe(app: FastAPI) -> None:
    generate = app.openapi

    def document() -> dict[str, Any]:
        return app.openapi_schema or _completed(generate())

    app.openapi = document  # type: ignore[method-assign]


def _completed(document: dict[str, Any]) -> dict[str, Any]:
    components = document["components"]
    schemas = components["schemas"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    unseen: dict[str, Any] = {"Event": Event | wire.Ping, "ErrorReply": wire.ErrorReply}
    for name, shape in unseen.items():
        schema = TypeAdapter(shape).json_schema(ref_template=_SCHEMAS + "{model}", mode="serialization")
        for inner, definition in schema.pop("$defs", {}).items():
            schemas.setdefault(inner, definition)
        schemas[name] = schema
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    for path, operations in document["paths"].items():
        for operation in operations.values():
            _complete(operation, public=path in PUBLIC)
    return document


def _complete(operation: dict[str, Any], *, public: bool) -> None:
    responses = operation["responses"]
    responses.pop("422", None)
    if public:
        operation["security"] = []
    else:
        error = {"application/json": {"schema": {"$ref": _SCHEMAS + "ErrorReply"}}}
        responses.setdefault("default", {"description": "An error", "content": error})
    if EventStream.media_type in (content := responses.get("200", {}).get("content", {})):
        content[EventStream.media_type] = {"schema": {"$ref": _SCHEMAS + "Event"}}
