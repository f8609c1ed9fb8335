"""Reads what a user attaches: files, folders, pipes, URLs and content given from Python."""

import asyncio
import os
import posixpath
import stat
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field

from hemicycle.core.call import FETCH_PAGE
from hemicycle.core.errors import InputError, Option
from hemicycle.core.limits import ATTACHED_CHARACTERS, MAX_ATTACHMENTS
from hemicycle.core.source import AlreadyRead, Attachment, Document, Folder, Held
from hemicycle.core.text import one_line, storable
from hemicycle.documents import isolation, reading
from hemicycle.documents.content import UnreadableError, check_length, clean
from hemicycle.documents.reading import check_size, read_bytes, read_string


@dataclass(frozen=True)
class Part:
    """What one attachment adds to those before it."""

    documents: list[Document] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """A "path (reason)" for each file or sub-folder of a folder that was left out."""
    is_folder: bool = False


@dataclass(frozen=True)
class Attached:
    parts: list[Part]
    """One for each attachment, in the order given."""

    @property
    def documents(self) -> list[Document]:
        return [document for part in self.parts for document in part.documents]

    @property
    def skipped(self) -> list[str]:
        return [line for part in self.parts for line in part.skipped]


def is_url(given: object) -> bool:
    return isinstance(given, str) and given[:8].lower().startswith(("http://", "https://"))


async def read_attachments(
    given: Sequence[str | os.PathLike[str] | Held], fetch: Callable[[str], Awaitable[Document]]
) -> Attached:
    """Read everything in the order given, or raise InputError. Nothing is fetched until every file has been read."""
    if len(given) > MAX_ATTACHMENTS:
        raise InputError(
            f"There are {len(given):,} attachments, and the limit is {MAX_ATTACHMENTS}. "
            "Attach fewer, or put them in a folder, which counts as one."
        )
    named = list(map(_hashable, given))
    items = list(dict.fromkeys(named))
    urls = [item for item in items if isinstance(item, str) and is_url(item)]
    reader = _Reader()
    local = [item for item in items if item not in urls]
    read = await _in_thread(reader, local) if local else {}
    for url, document in zip(urls, await _fetch_all(urls, fetch), strict=True):
        read[url] = [reader.counted(document.model_copy(update={"kind": "attachment"}))]
    parts = {item: Part(read[item], reader.left_out_of(item), item in reader.folders) for item in items}
    return Attached([parts.pop(item, Part()) for item in named])


class _Reader:
    """Reads each local file once, and keeps the count of characters."""

    def __init__(self) -> None:
        self.abandoned = threading.Event()
        self.folders: set[str | Held] = set()
        self._skipped: dict[str, tuple[str, str]] = {}
        """By path: the first folder that left it out, and the line that says so."""
        self._paths: set[str] = set()
        """Of the files that were read: one that a folder left out may also have been given by name."""
        self._seen: set[object] = set()
        self._characters = 0

    def read(self, items: list[str | Held]) -> dict[str | Held, list[Document]]:
        # A mistyped last path should not wait for a long first file.
        for item in items:
            _check(item)
        return {item: [self.counted(document) for document in self._documents(item)] for item in items}

    def left_out_of(self, item: str | Held) -> list[str]:
        if isinstance(item, Folder):
            return [one_line(line, 1000) for line in item.skipped]
        return [line for path, (folder, line) in self._skipped.items() if folder == item and path not in self._paths]

    def counted(self, document: Document) -> Document:
        self._characters += len(document.text)
        if self._characters > ATTACHED_CHARACTERS:
            raise InputError(
                f"The attachments reach {self._characters:,} characters of text with {one_line(document.address)}, "
                f"and the limit is {ATTACHED_CHARACTERS:,} in all. Attach fewer or shorter files."
            )
        return document

    def _documents(self, item: str | Held) -> Iterator[Document]:
        if self.abandoned.is_set():
            return
        if isinstance(item, Folder):
            yield from self._sent_folder(item)
            return
        if not isinstance(item, str):
            yield _from_memory(item, item.name)
            return
        path = _expanded(item)
        with _naming(item):
            status = reading.inspect(path)
            if (identity := reading.identity(path)) in self._seen:
                return
            self._seen.add(identity)
            if stat.S_ISDIR(status.st_mode):
                yield from self._folder(item, path)
                return
            self._paths.add(os.path.realpath(path))
            document = read_bytes(item, reading.bytes_of(path))
        # The shell names a process substitution after its descriptor, as in /dev/fd/63.
        unnamed = stat.S_ISFIFO(status.st_mode) and document.title.isdigit()
        yield document.model_copy(update={"title": "piped input"}) if unnamed else document

    def _folder(self, name: str, path: str) -> Iterator[Document]:
        from hemicycle.documents.folder import list_folder, read_entry

        self.folders.add(name)
        entries, left_out = list_folder(path), []
        for entry in entries:
            if self.abandoned.is_set():
                return
            address, reason = os.path.join(name, entry.relative), entry.reason
            try:
                if not reason and (identity := reading.identity(str(entry.path))) not in self._seen:
                    yield read_entry(entry, address)
                    self._seen.add(identity)
                    self._paths.add(str(entry.path))
            except UnreadableError as error:
                reason = error.cause
            if reason:
                left_out.append(one_line(f"{address} ({reason})", 1000))
                self._skipped.setdefault(str(entry.path), (name, left_out[-1]))
        if len(left_out) == len(entries):
            raise _nothing_to_read(left_out)

    def _sent_folder(self, folder: Folder) -> Iterator[Document]:
        self.folders.add(folder)
        # After another attachment, its files may all have been sent already.
        if not folder.files and not self._characters:
            raise _nothing_to_read(self.left_out_of(folder)).about(folder.name)
        for file in folder.files:
            if self.abandoned.is_set():
                return
            document = _from_memory(file, posixpath.join(folder.name, file.name))
            yield document if isinstance(file, AlreadyRead) else document.model_copy(update={"title": clean(file.name)})


def _from_memory(file: Attachment | AlreadyRead, address: str) -> Document:
    if isinstance(file, Attachment):
        content = file.content
        return read_string(address, content) if isinstance(content, str) else read_bytes(address, content)
    with _naming(address):
        check_length(len(file.document.text))
        if not file.document.text.strip():
            raise UnreadableError("it holds no text", "Attach a file that holds text")
    return file.document.model_copy(update={"address": storable(address)})


def _hashable(item: str | os.PathLike[str] | Held) -> str | Held:
    if isinstance(item, AlreadyRead | Folder):
        return item
    if not isinstance(item, Attachment):
        return os.fspath(item)
    return item if isinstance(item.content, str) else Attachment(item.name, bytes(item.content))


def _check(item: str | Held) -> None:
    if isinstance(item, AlreadyRead | Folder):
        return
    if isinstance(item, Attachment):
        with _naming(item.name):
            check_size(len(item.content) if isinstance(item.content, bytes) else 0)
    elif not item:
        raise InputError("The path of an attachment is empty. Give a file, a folder or a URL.")
    elif "://" in item and not os.path.lexists(item):
        raise UnreadableError("only http and https addresses are fetched", "Give the file's path").about(item)
    else:
        with _naming(item):
            reading.inspect(_expanded(item))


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


async def _in_thread(reader: _Reader, items: list[str | Held]) -> dict[str | Held, list[Document]]:
    """A daemon thread, since Python waits at exit for those of `asyncio.to_thread`, and a pipe may never end."""
    outcome: Future[dict[str | Held, list[Document]]] = Future()

    def work() -> None:
        isolation.abandoned.set(reader.abandoned)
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


def refuse_pages(files: Iterable[object], allow: Sequence[str]) -> None:
    """For a private debate."""
    if FETCH_PAGE not in allow and (url := next(filter(is_url, files), None)):
        raise InputError(
            *("A private debate fetches no page, and ", Option("file"), f" names {one_line(str(url), 80)}. "),
            *("Attach a saved copy, or add ", Option("allow", FETCH_PAGE), "."),
        )
