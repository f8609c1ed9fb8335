"""Reads what a user attaches: files, folders, pipes, URLs and content given from Python."""

import asyncio
import os
import stat
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass

from hemicycle.core.attachment import Attachment
from hemicycle.core.errors import InputError
from hemicycle.core.limits import ATTACHED_CHARACTERS, MAX_ATTACHMENTS
from hemicycle.core.source import Document
from hemicycle.core.text import one_line
from hemicycle.evidence.documents import files
from hemicycle.evidence.documents.content import UnreadableError
from hemicycle.evidence.documents.reading import check_size, read_bytes, read_string


@dataclass(frozen=True)
class Attached:
    documents: list[Document]
    skipped: list[str]
    """A "path (reason)" for each file or sub-folder of a folder that was left out."""


def is_url(given: object) -> bool:
    return isinstance(given, str) and given[:8].lower().startswith(("http://", "https://"))


async def read_attachments(
    given: Sequence[str | os.PathLike[str] | Attachment], fetch: Callable[[str], Awaitable[Document]]
) -> Attached:
    """Read everything in the order given, or raise InputError. Nothing is fetched until every file has been read."""
    if len(given) > MAX_ATTACHMENTS:
        raise InputError(
            f"There are {len(given):,} attachments, and the limit is {MAX_ATTACHMENTS}. "
            "Attach fewer, or put them in a folder, which counts as one."
        )
    items = list(dict.fromkeys(map(_hashable, given)))
    urls = [item for item in items if isinstance(item, str) and is_url(item)]
    reader = _Reader()
    local = [item for item in items if item not in urls]
    read = await _in_thread(reader, local) if local else {}
    for url, document in zip(urls, await _fetch_all(urls, fetch), strict=True):
        read[url] = [reader.counted(document.model_copy(update={"kind": "attachment"}))]
    skipped = [line for path, line in reader.skipped.items() if path not in reader.paths]
    return Attached([document for item in items for document in read[item]], skipped)


class _Reader:
    """Reads each local file once, and keeps the count of characters."""

    def __init__(self) -> None:
        self.abandoned = threading.Event()
        self.skipped: dict[str, str] = {}
        self.paths: set[str] = set()
        """Of the files that were read: one that a folder left out may also have been given by name."""
        self._seen: set[object] = set()
        self._characters = 0

    def read(self, items: list[str | Attachment]) -> dict[str | Attachment, list[Document]]:
        # A mistyped last path should not wait for a long first file.
        for item in items:
            _check(item)
        return {item: [self.counted(document) for document in self._documents(item)] for item in items}

    def counted(self, document: Document) -> Document:
        self._characters += len(document.text)
        if self._characters > ATTACHED_CHARACTERS:
            raise InputError(
                f"The attachments reach {self._characters:,} characters of text with {one_line(document.address)}, "
                f"and the limit is {ATTACHED_CHARACTERS:,} in all. Attach fewer or shorter files."
            )
        return document

    def _documents(self, item: str | Attachment) -> Iterator[Document]:
        if self.abandoned.is_set():
            return
        if isinstance(item, Attachment):
            name, content = item.name, item.content
            yield read_string(name, content) if isinstance(content, str) else read_bytes(name, content)
            return
        path = _expanded(item)
        with _naming(item):
            status = files.inspect(path)
            if (identity := files.identity(path)) in self._seen:
                return
            self._seen.add(identity)
            if stat.S_ISDIR(status.st_mode):
                yield from self._folder(item, path)
                return
            self.paths.add(os.path.realpath(path))
            document = read_bytes(item, files.bytes_of(path))
        # The shell names a process substitution after its descriptor, as in /dev/fd/63.
        unnamed = stat.S_ISFIFO(status.st_mode) and document.title.isdigit()
        yield document.model_copy(update={"title": "piped input"}) if unnamed else document

    def _folder(self, name: str, path: str) -> Iterator[Document]:
        from hemicycle.evidence.documents.folder import list_folder, read_entry

        entries, left_out = list_folder(path), []
        for entry in entries:
            if self.abandoned.is_set():
                return
            address, reason = os.path.join(name, entry.relative), entry.reason
            try:
                if not reason and (identity := files.identity(str(entry.path))) not in self._seen:
                    yield read_entry(entry, address)
                    self._seen.add(identity)
                    self.paths.add(str(entry.path))
            except UnreadableError as error:
                reason = error.cause
            if reason:
                left_out.append(one_line(f"{address} ({reason})", 1000))
                self.skipped.setdefault(str(entry.path), left_out[-1])
        if len(left_out) == len(entries):
            raise _nothing_to_read(left_out)


def _hashable(item: str | os.PathLike[str] | Attachment) -> str | Attachment:
    if not isinstance(item, Attachment):
        return os.fspath(item)
    return item if isinstance(item.content, str) else Attachment(item.name, bytes(item.content))


def _check(item: str | Attachment) -> None:
    if isinstance(item, Attachment):
        with _naming(item.name):
            check_size(len(item.content) if isinstance(item.content, bytes) else 0)
    elif not item:
        raise InputError("The path of an attachment is empty. Give a file, a folder or a URL.")
    elif "://" in item and not os.path.lexists(item):
        raise UnreadableError("only http and https addresses are fetched", "Give the file's path").about(item)
    else:
        with _naming(item):
            files.inspect(_expanded(item))


def _expanded(path: str) -> str:
    """The shell leaves the tilde of `--file=~/notes.md` alone, and Python has no shell."""
    return path if os.path.lexists(path) or "\0" in path else os.path.expanduser(path)


def _nothing_to_read(left_out: list[str]) -> UnreadableError:
    if not left_out:
        return UnreadableError("the folder is empty", "Attach a folder that holds documents")
    more = f" and {len(left_out) - 3:,} more" if len(left_out) > 3 else ""
    return UnreadableError(
        f"every file in the folder was left out: {', '.join(left_out[:3])}{more}",
        "Attach another folder, or name the files themselves",
    )


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        raise error.about(name) from None


async def _in_thread(reader: _Reader, items: list[str | Attachment]) -> dict[str | Attachment, list[Document]]:
    """A daemon thread, since Python waits at exit for those of `asyncio.to_thread`, and a pipe may never end."""
    outcome: Future[dict[str | Attachment, list[Document]]] = Future()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(reader.read(items))
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=work, name="hemicycle-attachments", daemon=True).start()
    try:
        return await asyncio.wrap_future(outcome)
    finally:
        reader.abandoned.set()


async def _fetch_all(urls: list[str], fetch: Callable[[str], Awaitable[Document]]) -> list[Document]:
    tasks = [asyncio.ensure_future(fetch(url)) for url in urls]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
