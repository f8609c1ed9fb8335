"""What a route may ask for, such as its caller; and every failure as one JSON shape."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from hemicycle.core.access import Caller
from hemicycle.core.errors import HemicycleError, InputError, NotFoundError
from hemicycle.core.text import one_line
from hemicycle.core.wire import ErrorReply
from hemicycle.engine.oversight import Oversight
from hemicycle.engine.service import Service
from hemicycle.server.host import Host

# A token pasted in the place of an id would otherwise come back in the message.
_TOKEN = re.compile(r"hmc_[\w-]{16,}")


# These are async only because FastAPI would send a plain function to a thread.
async def _host(request: Request) -> Host:
    host: Host = request.app.state.host
    return host


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


TheHost = Annotated[Host, Depends(_host)]
TheCaller = Annotated[Caller, Depends(_caller)]


async def _service(host: TheHost) -> Service:
    return host.service


async def _writer(caller: TheCaller) -> Caller:
    caller.require("write")
    return caller


async def _oversight(host: TheHost, caller: TheCaller) -> Oversight:
    return Oversight(host.resources.store.database, caller)


TheOversight = Annotated[Oversight, Depends(_oversight)]
TheService = Annotated[Service, Depends(_service)]
AWriter = Annotated[Caller, Depends(_writer)]
"""Refuses a reader before the body's faults are listed."""


async def only_admins(caller: TheCaller) -> None:
    caller.require("admin")


def refusal(error: HemicycleError, status: int | None = None, headers: Mapping[str, str] | None = None) -> JSONResponse:
    reply = ErrorReply.of(error)
    body = _TOKEN.sub("hmc_…", reply.model_dump_json())
    challenge = {"WWW-Authenticate": "Bearer"} if reply.code == "unauthorized" else {}
    return JSONResponse(json.loads(body), status or reply.http_status, {**challenge, **(headers or {})})


def no_such_path() -> NotFoundError:
    return NotFoundError("Nothing is served at this path. /openapi.json lists the routes.")


def handle_errors(app: FastAPI) -> None:
    app.exception_handler(HemicycleError)(_reported)
    app.exception_handler(HTTPException)(_unrouted)
    app.exception_handler(RequestValidationError)(_invalid)


async def _reported(request: Request, error: HemicycleError) -> JSONResponse:
    return refusal(error)


async def _unrouted(request: Request, error: HTTPException) -> JSONResponse:
    if error.status_code == 404:
        return refusal(no_such_path())
    messages = {
        400: "The body cannot be read. Send JSON in UTF-8, without extreme nesting or numbers.",
        405: f"This path does not take {one_line(request.method, 20)}. /openapi.json lists the routes.",
    }
    return refusal(InputError(messages.get(error.status_code, error.detail)), error.status_code, error.headers)


async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    return refusal(InputError(_in_words(error.errors()[0])))


def _in_words(problem: Mapping[str, Any]) -> str:
    place, *path = problem["loc"]
    if problem["type"] == "json_invalid":
        return f"The body is not valid JSON, near character {path[0]}. Correct it."
    if place == "body" and not path:
        return "The body should be a JSON object, sent with `Content-Type: application/json`."
    # Pydantic adds the branch of a union, such as list[str], to the path.
    name = one_line(".".join(str(part) for part in path if "[" not in str(part)), 120)
    if problem["type"] == "extra_forbidden":
        hint = "Send a file's content in `attachments`." if name == "file" else "/openapi.json lists the fields."
        return f"`{name}` is not known. {hint}"
    if problem["type"] == "missing":
        return f"`{name}` is missing."
    message, given = problem["msg"].removeprefix("Input ").removeprefix("Value error, "), problem.get("input")
    value = f", not {one_line(repr(given), 60)}" if isinstance(given, str | int | float) else ""
    return f"`{name}`{'' if message.startswith('should') else ':'} {message[0].lower()}{message[1:]}{value}."
