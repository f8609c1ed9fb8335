"""One OS file lock for each running debate. The system frees it when its process dies."""

import asyncio
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from hemicycle.core.errors import Action, StateError
from hemicycle.store.files import make_folder
from hemicycle.store.sqlite import storage_errors

_TRIES = 20
_PAUSE_SECONDS = 0.05


class Locks:
    def __init__(self, home: Path) -> None:
        self._folder = home / "locks"

    async def take(self, debate_id: str) -> BaseFileLock:
        """Lock a debate. A run that has just paused or been cancelled gets a second to let go."""
        for _ in range(_TRIES):
            if lock := self._try(debate_id):
                return lock
            await asyncio.sleep(_PAUSE_SECONDS)
        raise StateError(
            f"Debate {debate_id[:8]} is already running in another process. Follow it with ",
            Action("watch", debate_id),
            ", or cancel it.",
        )

    def held(self, debate_id: str) -> bool:
        lock = self._try(debate_id)
        if lock:
            lock.release()
        return lock is None

    def discard(self, debate_id: str) -> None:
        """Remove the file of a debate that can never run again."""
        with suppress(OSError):
            self._path(debate_id).unlink()

    def _try(self, debate_id: str) -> BaseFileLock | None:
        with storage_errors(self._folder):
            make_folder(self._folder)
            lock = FileLock(self._path(debate_id), mode=0o600, blocking=False, thread_local=False)
            try:
                lock.acquire()
            except Timeout:
                return None
        return lock

    def _path(self, debate_id: str) -> Path:
        return self._folder / f"{debate_id}.lock"
