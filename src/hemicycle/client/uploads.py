"""Reads `file=` on the caller's side, since a server opens no path or URL."""

import asyncio
import base64
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass

from hemicycle.client.connection import encoded
from hemicycle.core import limits
from hemicycle.core.attachment import Attachment
from hemicycle.core.debate import Notice
from hemicycle.core.errors import InputError
from hemicycle.core.phrases import say
from hemicycle.core.request import Request
from hemicycle.core.settings import home_folder, load_settings, settings_path
from hemicycle.core.source import Document
from hemicycle.core.text import one_line, storable
from hemicycle.core.tool_settings import Pages
from hemicycle.core.tools import FETCH_PAGE
from hemicycle.evidence.addresses import shown
from hemicycle.evidence.arguments import ToolError
from hemicycle.evidence.attachments import is_url, read_attachments
from hemicycle.evidence.background import in_background
from hemicycle.evidence.documents import files
from hemicycle.evidence.documents.content import UnreadableError, megabytes
from hemicycle.planning.options import File

_BODY_BYTES = 40 * 1024 * 1024
_ROOM = _BODY_BYTES - 512 * 1024
"""What the question and the other options leave at worst."""
_FILES_NAMED = 20


@dataclass(frozen=True)
class Upload:
    attachments: list[dict[str, str]]
    notices: list[Notice]
    """What the server cannot know, such as the files that a folder left out."""


@dataclass(frozen=True)
class _Part:
    document: Document
    raw: bytes | None = None
    """The file itself, in which the server finds the same pages and caveats."""


async def prepare(given: Sequence[File], request: Request, *, private: bool) -> Upload:
    """Every file is read as it would be locally, so the same limits refuse it before anything is sent."""
    settings = load_settings(settings_path(home_folder()), required=False)
    private = private or settings.defaults.private
    if private and FETCH_PAGE not in request.allow and (url := next(filter(is_url, given), None)):
        raise InputError(
            f"A private debate fetches no page, and -f names {one_line(str(url), 80)}. Attach a saved copy, or add "
            f"--allow {FETCH_PAGE}."
        )
    items = await in_background(lambda: [_drained(item) for item in given])
    originals = _Originals(items, settings.pages)
    attached = await read_attachments(items, originals.fetch)
    notices = [_skipped(attached.skipped, request.language)] if attached.skipped else []
    parts = await in_background(lambda: [originals.part(document) for document in attached.documents])
    if len(parts) > limits.MAX_ATTACHMENTS:
        parts, joined = _fewer(parts)
        notices.append(joined)
    return Upload(await in_background(lambda: _fitted(parts)), notices)


class _Originals:
    """Finds the bytes that a Document was read from."""

    def __init__(self, items: Sequence[File], pages: Pages) -> None:
        self._pages = pages
        self._held = {storable(item.name): item for item in items if isinstance(item, Attachment)}
        self._names = [storable(item.name) for item in items if isinstance(item, Attachment)]

    async def fetch(self, url: str) -> Document:
        from hemicycle.evidence.fetcher import Fetcher
        from hemicycle.evidence.page_text import read_page

        try:
            async with asyncio.timeout(self._pages.timeout):
                download = await Fetcher(self._pages).download(url.strip(), limits.ATTACHMENT_BYTES)
            page = await in_background(lambda: read_page(download))
        except TimeoutError:
            raise InputError(
                f"Could not fetch {shown(url)}: it did not arrive within {self._pages.timeout:g} seconds. "
                "Try again, or raise `timeout` under [pages]."
            ) from None
        except (ToolError, InputError) as error:
            raise InputError(f"Could not fetch {shown(url)}: {error}") from None
        # Of a web page only the main text is wanted, and the server would read all of it.
        self._held[page.address] = Attachment(page.address, download.raw if page.page_starts else page.text)
        return page

    def part(self, document: Document) -> _Part:
        address = document.address
        if address in self._held:
            content = self._held[address].content
            certain = self._names.count(address) <= 1
            return _Part(document, bytes(content) if certain and not isinstance(content, str) else None)
        try:
            return _Part(document, files.bytes_of(address if os.path.lexists(address) else os.path.expanduser(address)))
        except UnreadableError:
            # Its name on disk is not valid Unicode, or it has just gone. The text is still good.
            return _Part(document)


def _drained(item: File) -> File:
    """A pipe can be read only once."""
    if isinstance(item, Attachment) or is_url(item):
        return item
    path = os.fspath(item)
    try:
        if not os.path.exists(path) or not (stat.S_ISFIFO(files.inspect(path).st_mode) or path == "/dev/stdin"):
            return item
        return Attachment("piped input" if os.path.basename(path).isdigit() else path, files.bytes_of(path))
    except UnreadableError as error:
        raise error.about(path) from None


def _skipped(lines: list[str], language: str | None) -> Notice:
    named = [one_line(line, 160) for line in lines[:_FILES_NAMED]] + ["…"] * (len(lines) > _FILES_NAMED)
    return Notice(
        code="files_skipped", message=say("files_skipped", language, count=len(lines), files="; ".join(named))
    )


def _fewer(parts: list[_Part]) -> tuple[list[_Part], Notice]:
    """A folder is one attachment here and many to a server, so its shortest files without pages travel as one."""
    most = limits.MAX_ATTACHMENTS
    plain = sorted((part for part in parts if not part.document.page_starts), key=lambda part: len(part.document.text))
    count = len(parts) - most + 1
    if len(plain) < count:
        raise InputError(
            f"There are {len(parts):,} files, of which {len(parts) - len(plain):,} are PDFs, and a server takes {most} "
            "attachments. Attach fewer, or merge some of the PDFs."
        )
    chosen = {id(part) for part in plain[:count]}
    texts = (f"# {part.document.address}\n\n{part.document.text}" for part in parts if id(part) in chosen)
    name = f"{count} files.txt"
    message = f"A server takes {most} attachments, so {count} files were sent as the one source “{name}”."
    joined = _Part(Document(title=name, address=name, text="\n\n".join(texts)))
    return [*(part for part in parts if id(part) not in chosen), joined], Notice(code="files_joined", message=message)


def _fitted(parts: list[_Part]) -> list[dict[str, str]]:
    """Files go as they are. If that is too much, those without pages to cite go as their text."""
    for only_paged in (False, True):
        bodies = [_body(part, as_text=only_paged and not part.document.page_starts) for part in parts]
        if (size := len(encoded(bodies))) <= _ROOM:
            return bodies
    raise InputError(
        f"The attachments take {megabytes(size)} to send, and a server's limit is {megabytes(_BODY_BYTES)} for the "
        "whole request. Attach fewer or smaller files."
    )


def _body(part: _Part, *, as_text: bool) -> dict[str, str]:
    if as_text or part.raw is None:
        return {"name": part.document.address, "text": part.document.text}
    return {"name": part.document.address, "data": base64.b64encode(part.raw).decode()}
