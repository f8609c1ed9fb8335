"""A file, or its bytes, as a Document."""

import hashlib
import os
import re
import stat
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

from hemicycle.core import extras
from hemicycle.core.limits import ATTACHMENT_BYTES
from hemicycle.core.marks import StandingText
from hemicycle.core.source import Document, Image
from hemicycle.core.text import storable, uncoloured
from hemicycle.documents.content import (
    Content,
    OcrMissingError,
    OverSizeError,
    UnreadableError,
    check_length,
    clean,
    megabytes,
    recognise,
)
from hemicycle.documents.isolation import dismiss, in_a_child
from hemicycle.documents.looks import STRUCK_CAVEAT
from hemicycle.documents.readers import content_of
from hemicycle.documents.sheets import Row, Sheet

_KEPT_SCANS = 4
_scanned: dict[str, Content] = {}
"""By digest. A question is planned again after an estimate or a consent, and OCR takes seconds a page."""


def inspect(path: str) -> os.stat_result:
    """Refuse what can be refused without opening it."""
    try:
        status = os.stat(path)
    except OSError as error:
        raise refusal(error) from None
    except ValueError:
        raise UnreadableError("it is not a valid path", "Check the path") from None
    if stat.S_ISREG(status.st_mode):
        check_size(status.st_size)
    elif not stat.S_ISDIR(status.st_mode) and not stat.S_ISFIFO(status.st_mode):
        raise UnreadableError("it is a device or a socket, not a file", "Attach a file, a folder or a pipe")
    return status


def identity(path: str) -> object:
    """The same for every name of one file. Some network drives give every file the inode 0."""
    status = inspect(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def head_of(path: str, size: int) -> bytes:
    chunks = []
    try:
        # Unbuffered, since a buffer's lock held by a thread that waits on a pipe can abort the interpreter's exit.
        with open(path, "rb", buffering=0) as file:
            while size and (chunk := file.read(min(size, 1 << 20))):
                chunks.append(chunk)
                size -= len(chunk)
    except OSError as error:
        raise refusal(error) from None
    return b"".join(chunks)


def bytes_of(path: str) -> bytes:
    """A pipe has no size to check beforehand, and may never end."""
    raw = head_of(path, ATTACHMENT_BYTES + 1)
    if len(raw) > ATTACHMENT_BYTES:
        raise UnreadableError(
            f"it gave more than the limit of {megabytes(ATTACHMENT_BYTES)}", "Attach only the part that matters"
        )
    return raw


def refusal(error: OSError) -> UnreadableError:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return UnreadableError("no such file or folder", "Check the path")
    if isinstance(error, PermissionError):
        return UnreadableError("permission denied", "Give yourself the right to read it, or attach a copy")
    return UnreadableError((error.strerror or "the system refused").lower(), "Check the path and the disk")


def read_bytes(name: str, raw: bytes, *, media_type: str | None = None, charset: str | None = None) -> Document:
    """Read a file of any supported format, or raise InputError. `name` is a path or a URL. Safe from any thread."""
    try:
        return document_of(name, raw, media_type=media_type, charset=charset)
    except UnreadableError as error:
        raise error.about(name) from None


def read_string(name: str, text: str) -> Document:
    """Take text as it is, whatever the extension of `name`."""
    try:
        return _document(name, Content(uncoloured(text).replace("\r\n", "\n").replace("\r", "\n"), has_lines=True), "")
    except UnreadableError as error:
        raise error.about(name) from None


def document_of(name: str, raw: bytes, *, media_type: str | None = None, charset: str | None = None) -> Document:
    """As `read_bytes`, but raises UnreadableError, whose cause a caller can report in its own way."""
    check_size(len(raw))
    if not raw:
        raise UnreadableError("it is empty", "Attach a file that holds text")
    sha256 = hashlib.sha256(raw).hexdigest()
    return _document(name, _content(_base_name(name), raw, media_type, charset, sha256), sha256)


def check_size(size: int) -> None:
    if size > ATTACHMENT_BYTES:
        raise OverSizeError(
            f"it is {megabytes(size)}, and the limit is {megabytes(ATTACHMENT_BYTES)}",
            "Split it, or attach only the part that matters",
        )


def sheets_in(name: str, raw: bytes) -> list[Sheet]:
    return [
        Sheet(
            title,
            hidden,
            [Row(number, _by_column(cells), shut, _by_column(stored)) for number, cells, shut, stored in rows],
        )
        for title, hidden, rows, *_ in in_a_child(name, raw, want="sheets")
    ]


def _by_column(cells: dict[str, Any]) -> dict[int, Any]:
    return {int(at): cell for at, cell in cells.items()}


def _content(name: str, raw: bytes, media_type: str | None, charset: str | None, sha256: str) -> Content:
    kind = recognise(name, raw, media_type)
    if kind in ("text", "csv", "tsv"):
        return content_of(name, raw, media_type, charset, lambda done, total: None)
    if known := _scanned.get(sha256):
        return known
    read = partial(in_a_child, name, raw, want="content", media_type=media_type, charset=charset)
    try:
        content = Content(**read())
    except OcrMissingError:
        if not _install_ocr():
            raise
        content = Content(**read())
    if content.needs_ocr and _install_ocr():
        content = Content(**read())
    if content.ocr_pages and content.images:
        _scanned[sha256] = content
        for old in list(_scanned)[:-_KEPT_SCANS]:
            _scanned.pop(old, None)
    return content


def _install_ocr() -> bool:
    if not extras.can_install("ocr"):
        return False
    dismiss()
    return extras.install("ocr")


def _document(name: str, content: Content, sha256: str) -> Document:
    # Pages are cleaned one by one, before their starts are counted.
    if not content.page_starts:
        content = replace(content, text=clean(content.text))
    check_length(len(content.text))
    if not content.text.strip():
        unread = " ".join(content.caveats).rstrip(".")
        raise UnreadableError(f"it holds no text{f' ({unread})' if unread else ''}", "Attach a file that holds text")
    strikes = not content.has_lines and any(content.text[at] == "~" for at, _ in StandingText(content.text).marks)
    return Document(
        title=clean(_base_name(name)),
        address=storable(name),
        text=content.text,
        sha256=sha256,
        page_starts=content.page_starts,
        pages_without_text=content.pages_without_text,
        has_lines=content.has_lines,
        caveats=[clean(caveat) for caveat in (*[STRUCK_CAVEAT] * strikes, *content.caveats)],
        slides=content.slides,
        ocr_pages=content.ocr_pages,
        images=[Image.model_validate(image) for image in content.images],
    )


def _base_name(name: str) -> str:
    path = unquote(urlsplit(name).path) if re.match(r"(?i)https?://[^\[\]]*$", name) else name
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1] or name
