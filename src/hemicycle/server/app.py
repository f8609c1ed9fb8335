"""Puts the server together, with its OpenAPI document."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from hemicycle import __version__
from hemicycle.batches.uploads import Uploads
from hemicycle.core import wire
from hemicycle.core.events import Event
from hemicycle.server import (
    activity,
    admin,
    batches,
    chat_routes,
    console,
    debates,
    health,
    links,
    metrics,
    models,
    uploads,
)
from hemicycle.server.chat_routes import OpenAIErrors
from hemicycle.server.debates import EventStream
from hemicycle.server.guard import PUBLIC, Guard, RequestLog
from hemicycle.server.host import Host
from hemicycle.server.mcp.endpoint import mcp_routes
from hemicycle.server.requests import handle_errors

_SCHEMAS = "#/components/schemas/"

PREFIXES = {"/admin/api": debates.admin_shapes, "/api/v1": debates.v1_shapes}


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


def build_app(host: Host) -> FastAPI:
    """The host is entered and left with the application's lifespan."""
    app = FastAPI(
        title="Hemicycle",
        version=__version__,
        lifespan=_lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        strict_content_type=False,
    )
    app.state.host = host
    app.state.metrics = metrics.Metrics(host.resources)
    app.state.uploads = Uploads(host.service)
    app.state.requests = RequestLog()
    app.state.open_streams = Counter()
    app.state.checker = health.Checker(host.resources.catalogue)
    # Set when the server begins to stop. A reply that waits on a debate ends with it, or would hold the exit up.
    app.state.closing = asyncio.Event()
    app.add_middleware(Guard, host=host, requests=app.state.requests)
    app.add_middleware(OpenAIErrors)
    app.add_middleware(metrics.Meter, metrics=app.state.metrics)
    handle_errors(app)
    describe(app)
    for prefix, own_shapes in PREFIXES.items():
        for router in (debates.router, links.router, uploads.router, console.api, admin.calibration_routes, own_shapes):
            app.include_router(router, prefix=prefix)
    for router in (admin.public, links.public, console.router, admin.router, admin.token_routes, admin.owner_routes):
        app.include_router(router)
    for router in (models.router, health.router, activity.router):
        app.include_router(router)
    app.include_router(batches.router)
    app.include_router(chat_routes.router)
    app.include_router(metrics.router)
    app.router.routes.extend(mcp_routes(host))
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(app.state.host)
        await stack.enter_async_context(app.state.uploads)
        yield
