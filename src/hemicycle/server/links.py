"""The routes that make and revoke read-only links, and the one page that a link opens."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Header, Response
from fastapi.responses import HTMLResponse

from hemicycle.core import wire
from hemicycle.core.access import LINKS_PATH, LinkRequest, NewLink
from hemicycle.core.concurrency import heavy_work
from hemicycle.core.errors import NotFoundError
from hemicycle.core.locale import Locale
from hemicycle.engine.links import Links
from hemicycle.reports.html import page_of, templates
from hemicycle.server.debates import as_a_file
from hemicycle.server.requests import AWriter, TheCaller, TheService

_HEADERS = {
    # It runs nothing, loads nothing, and has no share in the origin that holds the console's token.
    "Content-Security-Policy": (
        "sandbox allow-downloads; default-src 'none'; style-src 'unsafe-inline'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Robots-Tag": "noindex, nofollow",
}
_OTHER_LANGUAGE = {"en": ("Français", "fr"), "fr": ("English", "en")}

router = APIRouter(tags=["links"])
public = APIRouter(include_in_schema=False)


class LinkBody(LinkRequest, wire.Body):
    pass


@router.post("/debates/{debate_id}/links", status_code=201)
async def create_link(debate_id: str, service: TheService, caller: AWriter, body: LinkBody | None = None) -> NewLink:
    """Make a read-only link, which needs no token. This is the only reply that ever holds its `path`."""
    return await Links(service).create(caller, debate_id, body or LinkRequest())


@router.get("/debates/{debate_id}/links")
async def links_of_a_debate(debate_id: str, service: TheService, caller: TheCaller) -> wire.LinkList:
    """Those that still work, newest first."""
    return wire.LinkList(links=await Links(service).listed(caller, debate_id))


@router.get("/links")
async def list_links(service: TheService, caller: TheCaller) -> wire.LinkList:
    """The same for all the debates that the caller can see: the latest 1,000."""
    return wire.LinkList(links=await Links(service).listed(caller, None))


@router.delete("/links/{link_id}")
async def revoke_link(link_id: str, service: TheService, caller: AWriter) -> wire.Ok:
    """It stops working at once."""
    await Links(service).revoke(caller, link_id)
    return wire.Ok()


@public.get(LINKS_PATH + "{secret}")
async def shared(
    secret: str,
    service: TheService,
    accept_language: Annotated[str, Header()] = "",
    language: Literal["en", "fr"] | None = None,
    format: Literal["html", "docx"] = "html",
) -> Response:
    liked = (entry.strip().lower()[:2] for entry in accept_language.split(","))
    wanted: str | None = language or next((code for code in liked if code in _OTHER_LANGUAGE), None)
    try:
        link, debate = await Links(service).opened(secret)
    except NotFoundError:
        return HTMLResponse(templates().get_template("gone.html").render(say=Locale(wanted).say), 404, _HEADERS)
    say = Locale(wanted or debate.language).say
    name, other = _OTHER_LANGUAGE[say("language")]
    about = {
        "note": say("shared_until", date=f"{link.expires_at:%Y-%m-%d}") if link.expires_at else say("shared_read_only"),
        "links": {say("shared_download"): f"?format=docx&language={say('language')}", name: f"?language={other}"},
    }
    async with heavy_work():
        if format == "docx":
            return await as_a_file(debate, format, not link.transcript, wanted)
        page = await asyncio.to_thread(page_of, debate, not link.transcript, wanted, shared=about)
    return HTMLResponse(page, headers=_HEADERS)
