"""Turns a download into a Document."""

import hashlib
import re
import warnings
from contextlib import suppress
from html import unescape
from urllib.parse import unquote, urlsplit

from hemicycle.core.source import Document
from hemicycle.core.text import decode, one_line, storable
from hemicycle.evidence.documents.reading import read_bytes
from hemicycle.evidence.fetcher import Download

# trafilatura's downloader, which is never used, prints this when it is imported.
warnings.filterwarnings("ignore", message="SOCKS support in urllib3")

from trafilatura import extract  # noqa: E402

MAIN_TEXT_ONLY = "Only the page's main text was read, without its menus, side panels, comments or images."
_HEAD = 100_000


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
    # Given bytes, trafilatura would unpack any that are compressed, past our limit.
    html = _decoded(download)
    try:
        text = extract(html, include_comments=False)
    except (ValueError, RecursionError):
        return None
    if not text or not text.strip():
        return None
    title = re.search(r"<title[^<>]{0,200}>([^<]{1,1000})", html[:_HEAD], re.IGNORECASE)
    return Document(
        kind="page",
        title=one_line(unescape(title[1]) if title else "", 200) or name,
        address=download.url,
        text=storable(text),
        sha256=hashlib.sha256(download.raw).hexdigest(),
        caveats=[MAIN_TEXT_ONLY],
    )


def _decoded(download: Download) -> str:
    # Servers often announce Latin-1 for UTF-8, while other text is hardly ever valid UTF-8 by chance.
    with suppress(UnicodeDecodeError):
        if not download.raw.isascii():
            return download.raw.decode("utf-8-sig")
    meta = re.search(rb"""<meta[^<>]{0,200}charset=["' ]{0,2}([\w-]{1,30})""", download.raw[:_HEAD], re.IGNORECASE)
    for charset in filter(None, (download.charset, meta[1].decode() if meta else None)):
        # As browsers do, which keeps the euro sign and curly quotes.
        codec = "cp1252" if charset.lower() in ("iso-8859-1", "latin1", "us-ascii") else charset
        with suppress(LookupError, ValueError):
            return download.raw.decode(codec, errors="replace")
    return decode(download.raw)
