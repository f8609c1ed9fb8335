"""Reads `file=` on the caller's side, since a server opens no path or URL."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

from hemicycle.client.connection import encoded
from hemicycle.core import limits
from hemicycle.core.concurrency import in_background
from hemicycle.core.errors import InputError
from hemicycle.core.request import Request
from hemicycle.core.settings import Pages, home_folder, load_settings, settings_path
from hemicycle.core.source import Document
from hemicycle.core.text import storable
from hemicycle.core.wire import DocumentBody
from hemicycle.documents.attachments import Attached, Part, read_attachments, refuse_pages
from hemicycle.documents.content import megabytes
from hemicycle.engine.options import File
from hemicycle.tools import pages
from hemicycle.tools.specs import ToolError

_BODY_BYTES = 40 * 1024 * 1024
_ROOM = _BODY_BYTES - 512 * 1024
"""What the question and the other options leave at worst."""


async def prepare(given: Sequence[File], request: Request, *, private: bool) -> list[dict[str, Any]]:
    """The body's `attachments`. All is read as it would be locally, so the same limits refuse it before it is sent."""
    attached = await read_here(given, private=private, allow=request.allow)
    return await in_background(lambda: _entries(given, attached.parts))


async def read_here(given: Sequence[File], *, private: bool, allow: Sequence[str]) -> Attached:
    settings = load_settings(settings_path(home_folder()), required=False)
    if private or settings.defaults.private:
        refuse_pages(given, allow)
    return await read_attachments(given, partial(_fetch, settings.pages))


async def _fetch(settings: Pages, url: str) -> Document:
    try:
        return await pages.fetch(url.strip(), settings, limits.ATTACHMENT_BYTES)
    except ToolError as error:
        raise InputError(str(error)) from None


def _entries(given: Sequence[File], parts: Sequence[Part]) -> list[dict[str, Any]]:
    entries = [_entry(item, part) for item, part in zip(given, parts, strict=True)]
    if (size := len(encoded(entries))) > _ROOM:
        raise InputError(
            f"The attachments take {megabytes(size)} to send, and a server's limit is {megabytes(_BODY_BYTES)} for the "
            "whole request. Attach fewer or smaller files."
        )
    return entries


def _entry(item: File, part: Part) -> dict[str, Any]:
    if part.documents and not part.is_folder:
        return _file(part.documents[0].address, part.documents[0])
    # What was given twice goes the second time as a folder with no files, so that the request still names it.
    name = storable(os.fspath(item) if isinstance(item, str | os.PathLike) else item.name)
    files = [_file(document.address.removeprefix(os.path.join(name, "")), document) for document in part.documents]
    return {"name": name, "files": files, "skipped": part.skipped}


def _file(name: str, document: Document) -> dict[str, Any]:
    return {"name": name, "document": DocumentBody.of(document).model_dump(exclude_defaults=True)}
