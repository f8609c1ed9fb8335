"""Keeps successful searches on disk, or in Redis. A cache that cannot be read or written only costs a request."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hemicycle.core.data import Data
from hemicycle.core.source import Document
from hemicycle.evidence.background import in_background
from hemicycle.store.owner_only import make_folder

if TYPE_CHECKING:
    from hemicycle.store.shared.link import Link

MAX_ENTRIES = 5000
_SECONDS_BETWEEN_PURGES = 600


class _Entry(Data):
    documents: list[Document]


class SharedCache:
    def __init__(self, link: "Link", hours: float) -> None:
        self._link = link
        self._seconds = hours * 3600

    async def find(self, key: str) -> list[Document]:
        with suppress(ValueError):
            if self._seconds and (stored := await self._link.get(f"search:{key}")):
                return _Entry.model_validate_json(stored).documents
        return []

    async def keep(self, key: str, documents: list[Document]) -> None:
        if self._seconds:
            await self._link.put(f"search:{key}", _Entry(documents=documents).model_dump_json(), self._seconds)


class SearchCache:
    """One file for each search, put in place by a rename, so that processes need no lock."""

    def __init__(self, folder: Path, hours: float) -> None:
        self._folder = folder
        self._seconds = hours * 3600
        self._next_purge = 0.0

    async def find(self, key: str) -> list[Document]:
        return await in_background(lambda: self.get(key))

    async def keep(self, key: str, documents: list[Document]) -> None:
        await in_background(lambda: self.put(key, documents))

    def get(self, key: str) -> list[Document]:
        if time.time() >= self._next_purge:
            self._next_purge = time.time() + _SECONDS_BETWEEN_PURGES
            self._purge()
        path = self._folder / f"{key}.json"
        with suppress(OSError, ValueError):
            if self._is_fresh(path.stat().st_mtime):
                return _Entry.model_validate_json(path.read_bytes()).documents
        return []

    def put(self, key: str, documents: list[Document]) -> None:
        if not self._seconds:
            return
        with suppress(OSError):
            make_folder(self._folder)
            handle, draft = tempfile.mkstemp(dir=self._folder, suffix=".part")
            with os.fdopen(handle, "wb") as file:
                file.write(_Entry(documents=documents).model_dump_json().encode())
            os.replace(draft, self._folder / f"{key}.json")

    def _is_fresh(self, written: float) -> bool:
        return abs(time.time() - written) < self._seconds

    def _purge(self) -> None:
        written: dict[Path, float] = {}
        with suppress(OSError):
            for path in self._folder.iterdir():
                # Another process may be purging too.
                with suppress(OSError):
                    written[path] = path.stat().st_mtime
        for rank, path in enumerate(sorted(written, key=written.__getitem__, reverse=True)):
            if rank >= MAX_ENTRIES or not self._is_fresh(written[path]):
                with suppress(OSError):
                    path.unlink()
