"""Serves the built console, and what it needs besides a Debate: its report, its quotes in place, and the protocols."""

import asyncio
import gzip
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response

from hemicycle.core.blocks import Report
from hemicycle.core.debate import Phase
from hemicycle.core.request import Request as AskedRequest
from hemicycle.core.source import Passage
from hemicycle.core.wire import Ok, Reply
from hemicycle.protocols.registry import DeclaredOption, by_job, declared_options, display_of
from hemicycle.reports.report import report_of
from hemicycle.server.requests import TheCaller, TheService

_FOLDER = Path(__file__).parent / "console_files"
_ROOT = "/admin"
_PAGES = ("", "/", "/new", "/debates", "/debates/", "/batches", "/activity", "/tokens")
_PAGES_OF_ONE = ("/debates", "/batches")
# Not `mimetypes`, which on Windows asks the registry, where .js is often text/plain.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

router = APIRouter(prefix=_ROOT, include_in_schema=False)

api = APIRouter(tags=["debates"])


@dataclass(frozen=True)
class _File:
    plain: bytes
    packed: bytes
    media_type: str


@cache
def _files() -> dict[str, _File]:
    """By address. No part of a request ever becomes a path on disk."""
    found = {path: path.read_bytes() for path in _FOLDER.rglob("*") if path.suffix in _TYPES}
    return {
        f"{_ROOT}/{path.relative_to(_FOLDER).as_posix()}": _File(content, gzip.compress(content), _TYPES[path.suffix])
        for path, content in found.items()
    }


def is_console(path: str) -> bool:
    return path in _files() or _is_page(path)


def _is_page(path: str) -> bool:
    of_one = any(path.rpartition("/")[0] == _ROOT + page for page in _PAGES_OF_ONE)
    return of_one or any(path == _ROOT + page for page in _PAGES)


async def _serve(request: Request) -> Response:
    path = request.scope["path"]
    file = _files()[path if path in _files() else f"{_ROOT}/index.html"]
    # An asset's name holds a hash of its content.
    caching = "public, max-age=31536000, immutable" if path.startswith(f"{_ROOT}/assets/") else "no-cache"
    headers = {"Content-Security-Policy": POLICY, "Cache-Control": caching, "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(file.packed, media_type=file.media_type, headers=headers | {"Content-Encoding": "gzip"})
    return Response(file.plain, media_type=file.media_type, headers=headers)


for _path in (
    *_PAGES,
    "/batches/",
    *(page + "/{shown}" for page in _PAGES_OF_ONE),
    *(address.removeprefix(_ROOT) for address in _files()),
):
    router.add_api_route(_path, _serve, methods=["GET"])


class Passages(Ok):
    passages: list[Passage]


class ReportReply(Ok):
    report: Report
    stages: list[Phase]


class OfferedProtocol(Reply):
    name: str
    job: str
    summary: str
    seated: bool
    hears_every_judge: bool
    judged: bool
    """Whether it has a judge unless an option says otherwise."""
    needs_question: bool
    can_be_rejudged: bool
    own_options: list[str]


class Protocols(Ok):
    protocols: list[OfferedProtocol]
    options: list[DeclaredOption]


@api.get("/debates/{debate_id}/passages")
async def passages(debate_id: str, service: TheService, caller: TheCaller) -> Passages:
    """Each checked quote, with the words around it in its source."""
    return Passages(passages=await service.passages(caller, debate_id))


@api.get("/debates/{debate_id}/report")
async def report(debate_id: str, service: TheService, caller: TheCaller, language: str | None = None) -> ReportReply:
    """Provisional. The blocks that every display shows, without the transcript. `language` is for the fixed text."""
    debate = await service.get(caller, debate_id)
    built = await asyncio.to_thread(report_of, debate, "verdict", language)
    return ReportReply(report=built, stages=display_of(debate.protocol).stages(debate.details))


@api.get("/protocols")
async def protocols() -> Protocols:
    """Provisional. The protocols that are installed, and the options that each takes."""
    offered = [
        OfferedProtocol(
            name=one.name,
            job=one.job,
            summary=one.summary,
            seated=one.seated,
            hears_every_judge=one.hears_every_judge,
            judged=one.has_judge(AskedRequest(question="")),
            needs_question=one.needs_question,
            can_be_rejudged=bool(one.judges_places),
            own_options=[name for name in one.Options.model_fields if not declared_options()[name].local],
        )
        for own in by_job().values()
        for one in own
    ]
    return Protocols(protocols=offered, options=list(declared_options().values()))
