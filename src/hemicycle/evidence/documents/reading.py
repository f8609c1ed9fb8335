"""A file's bytes as a Document."""

import hashlib
import re
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from hemicycle.core.limits import ATTACHMENT_BYTES
from hemicycle.core.source import Document
from hemicycle.core.text import storable
from hemicycle.evidence.documents.content import Content, UnreadableError, check_length, clean, megabytes
from hemicycle.evidence.documents.encoding import read_text
from hemicycle.evidence.documents.formats import recognise


def read_bytes(name: str, raw: bytes, *, media_type: str | None = None, charset: str | None = None) -> Document:
    """Read a file of any supported format, or raise InputError. `name` is a path or a URL. Safe from any thread."""
    try:
        return document_of(name, raw, media_type=media_type, charset=charset)
    except UnreadableError as error:
        raise error.about(name) from None


def read_string(name: str, text: str) -> Document:
    """Take text as it is, whatever the extension of `name`."""
    try:
        return _document(name, Content(text.replace("\r\n", "\n").replace("\r", "\n"), has_lines=True), "")
    except UnreadableError as error:
        raise error.about(name) from None


def document_of(name: str, raw: bytes, *, media_type: str | None = None, charset: str | None = None) -> Document:
    """As `read_bytes`, but raises UnreadableError, whose cause a caller can report in its own way."""
    check_size(len(raw))
    if not raw:
        raise UnreadableError("it is empty", "Attach a file that holds text")
    return _document(name, _content(_base_name(name), raw, media_type, charset), hashlib.sha256(raw).hexdigest())


def check_size(size: int) -> None:
    if size > ATTACHMENT_BYTES:
        raise UnreadableError(
            f"it is {megabytes(size)}, and the limit is {megabytes(ATTACHMENT_BYTES)}",
            "Split it, or attach only the part that matters",
        )


def _content(name: str, raw: bytes, media_type: str | None, charset: str | None) -> Content:
    # Each reader is imported on first use, so that a question with no attachment pays for none.
    match kind := recognise(name, raw, media_type):
        case "pdf":
            from hemicycle.evidence.documents.pdf import read_pdf

            return read_pdf(raw)
        case "zip":
            from hemicycle.evidence.documents.office import read_office

            return read_office(name, raw)
        case "html":
            from hemicycle.evidence.documents.html import read_html

            return read_html(raw, charset)
        case "mail":
            from hemicycle.evidence.documents.mail import read_mail

            return read_mail(raw)
        case "csv" | "tsv":
            from hemicycle.evidence.documents.delimited import read_delimited

            text, caveats = read_text(raw, charset)
            return Content(read_delimited(text, tabs=kind == "tsv"), caveats)
        case "text":
            return Content(*read_text(raw, charset), has_lines=True)


def _document(name: str, content: Content, sha256: str) -> Document:
    # Pages are cleaned one by one, before their starts are counted.
    if not content.page_starts:
        content = replace(content, text=clean(content.text))
    check_length(len(content.text))
    if not content.text.strip():
        unread = " ".join(content.caveats).rstrip(".")
        raise UnreadableError(f"it holds no text{f' ({unread})' if unread else ''}", "Attach a file that holds text")
    return Document(
        title=clean(_base_name(name)),
        address=storable(name),
        text=content.text,
        sha256=sha256,
        page_starts=content.page_starts,
        pages_without_text=content.pages_without_text,
        has_lines=content.has_lines,
        caveats=[clean(caveat) for caveat in content.caveats],
    )


def _base_name(name: str) -> str:
    path = unquote(urlsplit(name).path) if re.match(r"(?i)https?://[^\[\]]*$", name) else name
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1] or name
