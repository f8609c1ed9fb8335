"""Turns a download into a Document."""

import hashlib
from urllib.parse import unquote, urlsplit

from hemicycle.core.marks import Standing
from hemicycle.core.source import Document
from hemicycle.core.text import one_line, storable
from hemicycle.evidence.documents.content import Content, UnreadableError
from hemicycle.evidence.documents.isolation import in_a_child
from hemicycle.evidence.documents.looks import STRUCK_CAVEAT
from hemicycle.evidence.documents.reading import read_bytes
from hemicycle.evidence.fetcher import Download

MAIN_TEXT_ONLY = "Only the page's main text was read, without its menus, side panels, comments or images."


def read_page(download: Download) -> Document:
    """Raises InputError for a file that cannot be read."""
    parts = urlsplit(download.url)
    name = one_line(unquote(parts.path).rstrip("/").rpartition("/")[2] or parts.netloc, 200)
    if _is_html(download) and (document := _main_text(download, name)):
        return document
    document = read_bytes(name, download.raw, media_type=download.media_type, charset=download.charset)
    return document.model_copy(update={"kind": "page", "address": download.url})


def _is_html(download: Download) -> bool:
    start = download.raw[:1000].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if download.media_type in ("text/html", "application/xhtml+xml"):
        return not start.startswith((b"%pdf-", b"pk\x03\x04", b"\x1f\x8b"))
    return download.media_type is None and start.startswith((b"<!doctype html", b"<html"))


def _main_text(download: Download, name: str) -> Document | None:
    try:
        content = Content(**in_a_child(name, download.raw, want="main_text", charset=download.charset))
    except UnreadableError as error:
        raise error.about(name) from None
    if not content.text.strip():
        return None
    return Document(
        kind="page",
        title=content.title or name,
        address=download.url,
        text=storable(content.text),
        sha256=hashlib.sha256(download.raw).hexdigest(),
        caveats=[
            MAIN_TEXT_ONLY,
            *[STRUCK_CAVEAT] * bool(Standing(content.text).marks),
            *map(storable, content.caveats),
        ],
    )
