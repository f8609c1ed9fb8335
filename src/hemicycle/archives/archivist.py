"""Keeps a bucket in step with the store: a copy of each debate that has ended, and none of one that was deleted."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from hemicycle.archives.shelving import is_imported
from hemicycle.core.debate import Debate
from hemicycle.core.errors import NotFoundError, StorageError
from hemicycle.core.fold import fold
from hemicycle.evidence.background import in_background
from hemicycle.store import outbox
from hemicycle.store.bucket import Bucket
from hemicycle.store.debates import Store

_AT_ONCE = 8
_AGAIN_SECONDS = 5.0
_DELETE_SECONDS = 5.0


def key_of(debate_id: str) -> str:
    return f"debates/{debate_id}.json"


class Archivist:
    def __init__(self, store: Store, bucket: Bucket) -> None:
        self.bucket = bucket
        self._store = store
        self._database = store.database

    async def catch_up(self) -> None:
        """Do all that is due. It stops at the first failure, which it raises; the rest stays due."""
        while True:
            gone = await self._database.read(lambda connection: outbox.deletions_due(connection, _AT_ONCE))
            copies = []
            if await self._database.read(outbox.any_copy_due):
                copies = await self._database.write(lambda connection: outbox.lease_copies(connection, _AT_ONCE))
            if not gone and not copies:
                return
            steps = (*map(self._remove, gone), *(self._copy(*copy) for copy in copies))
            for outcome in await asyncio.gather(*steps, return_exceptions=True):
                if outcome:
                    raise outcome

    async def remove_now(self, debate_id: str) -> bool:
        """Whether the bucket now holds no copy. If it holds ours, `catch_up` removes it later."""
        with suppress(StorageError, TimeoutError):
            if not await self._database.read(lambda connection: outbox.is_deletion_noted(connection, debate_id)):
                looking = in_background(lambda: self.bucket.has(key_of(debate_id)))
                return not await asyncio.wait_for(looking, _DELETE_SECONDS)
            await asyncio.wait_for(self._remove(debate_id), _DELETE_SECONDS)
            return True
        return False

    async def _remove(self, debate_id: str) -> None:
        began = time.time()
        await in_background(lambda: self.bucket.delete(key_of(debate_id)))
        await self._database.write(lambda connection: outbox.settle_deletion(connection, debate_id, began), debate_id)

    async def disown_if_foreign(self, debate_id: str) -> None:
        """Before a deletion. An imported debate may be marked as archived because its original is in the bucket."""
        with suppress(StorageError, TimeoutError):
            debate = fold(await self._store.events(debate_id))
            if is_imported(debate) and not await asyncio.wait_for(self._writer(debate), _DELETE_SECONDS):
                await self._own(debate_id, False)

    async def _copy(self, debate_id: str, last_seq: int) -> None:
        again_in: float | None = _AGAIN_SECONDS
        writer = None
        try:
            with suppress(NotFoundError):
                debate = fold(await self._store.events(debate_id))
                if debate.status not in ("created", "running", "paused"):
                    writer = await self._writer(debate)
                    await self._own(debate_id, writer is not None)
                if writer:
                    await self._put(debate, writer)
            again_in = None
        finally:
            settle = partial(
                outbox.settle_copy, debate_id=debate_id, last_seq=last_seq, again_in=again_in, wrote=bool(writer)
            )
            await self._database.write(settle, debate_id)

    async def _put(self, debate: Debate, writer: str) -> None:
        await in_background(lambda: self.bucket.put(key_of(debate.id), debate.model_dump_json().encode(), writer))

    async def _writer(self, debate: Debate) -> str | None:
        """The mark that this store's copy carries. None if the bucket holds another store's copy."""
        ours = "import" if is_imported(debate) else f"{debate.created_at.timestamp():f}"
        found = await in_background(lambda: self.bucket.writer_of(key_of(debate.id)))
        if found is None or (not is_imported(debate) and found in ("", ours)):
            return ours
        # Two stores can import the same debate, and only the one that wrote the copy has noted so.
        return (
            ours
            if found == ours and await self._database.read(partial(outbox.owns_copy, debate_id=debate.id))
            else None
        )

    async def _own(self, debate_id: str, owned: bool) -> None:
        await self._database.write(lambda connection: outbox.own_copy(connection, debate_id, owned), debate_id)
