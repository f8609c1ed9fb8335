"""Opens the local Chamber, or a Client when a server is named. Only the one that is used gets imported."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from hemicycle.cli.streams import note
from hemicycle.client.address import configured_url

if TYPE_CHECKING:
    from hemicycle.chamber import Chamber
    from hemicycle.client.client import Client

T = TypeVar("T")
AnyChamber: TypeAlias = "Chamber | Client"


def is_remote() -> bool:
    return configured_url() is not None


def with_chamber(work: Callable[[AnyChamber], Awaitable[T]]) -> T:
    if is_remote():
        return with_client(work)
    from hemicycle.chamber import Chamber

    async def main() -> T:
        async with Chamber() as chamber:
            return await work(chamber)

    with progress_notes(note):
        return asyncio.run(main())


def with_client(work: "Callable[[Client], Awaitable[T]]") -> T:
    from hemicycle.client.client import Client

    async def main() -> T:
        async with Client() as client:
            return await work(client)

    with progress_notes(note):
        return asyncio.run(main())


@contextmanager
def progress_notes(tell: Callable[[str], None]) -> Iterator[None]:
    """Pass on what is said of lost connections, pauses and slow files. The innermost listener alone hears it."""
    with _notes_from("hemicycle.client", tell), _notes_from("hemicycle.documents", tell):
        yield


@contextmanager
def _notes_from(name: str, tell: Callable[[str], None]) -> Iterator[None]:
    log = logging.getLogger(name)
    handlers, level, propagate = log.handlers, log.level, log.propagate
    log.handlers, log.propagate = [_Teller(tell)], False
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.handlers, log.propagate = handlers, propagate
        log.setLevel(level)


class _Teller(logging.Handler):
    def __init__(self, tell: Callable[[str], None]) -> None:
        super().__init__()
        self._tell = tell

    def emit(self, record: logging.LogRecord) -> None:
        self._tell(record.getMessage())
