"""Keeps an S3 bucket in step with the store: a copy of each debate that has ended."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from hemicycle.core import extras
from hemicycle.core.concurrency import in_background
from hemicycle.core.debate import Debate
from hemicycle.core.errors import NotFoundError, SettingsError, StorageError
from hemicycle.core.fold import fold
from hemicycle.core.settings import S3, allowed, check_allowed, on_this_machine
from hemicycle.core.text import one_line
from hemicycle.store import appending
from hemicycle.store.debates import Store

_AWS = "https://s3.amazonaws.com"

_AT_ONCE = 8
_AGAIN_SECONDS = 5.0
_DELETE_SECONDS = 5.0


class Bucket:
    def __init__(self, s3: S3, name: str, signature: str) -> None:
        extras.require("cluster", "boto3", "Archiving to S3")
        check_allowed("HEMICYCLE_S3_ENDPOINT", s3.endpoint or _AWS)
        # With no key, boto3 asks the machine's metadata service for one.
        if not s3.access_key and not allowed(_AWS):
            raise SettingsError("Under HEMICYCLE_LOOPBACK_ONLY, S3 needs HEMICYCLE_S3_ACCESS_KEY. Set it.")
        self.name = name
        self._s3 = s3
        self._signature = signature
        self._client: Any = None
        self._building = threading.Lock()

    def put(self, key: str, body: bytes, writer: str = "") -> None:
        with self._asking() as client:
            client.put_object(
                Bucket=self.name,
                Key=key,
                Body=body,
                ContentType="application/json",
                Metadata={"writer": writer} if writer else {},
            )

    def has(self, key: str) -> bool:
        return key in self.keys(key)

    def writer_of(self, key: str) -> str | None:
        """As `put` was told. None if there is no such object."""
        if not self.has(key):
            return None
        with self._asking() as client:
            metadata = client.head_object(Bucket=self.name, Key=key)["Metadata"]
        return next((str(value) for name, value in metadata.items() if name.lower() == "writer"), "")

    def get(self, key: str, most: int) -> bytes:
        with self._asking() as client, client.get_object(Bucket=self.name, Key=key)["Body"] as body:
            return bytes(body.read(most))

    def delete(self, key: str) -> None:
        with self._asking() as client:
            client.delete_object(Bucket=self.name, Key=key)

    def keys(self, prefix: str) -> Iterator[str]:
        with self._asking() as client:
            # Stores that need the older signature lack the newer listing too.
            listing = client.get_paginator("list_objects" if self._signature == "v2" else "list_objects_v2")
            for page in listing.paginate(Bucket=self.name, Prefix=prefix):
                yield from (entry["Key"] for entry in page.get("Contents", ()))

    def check(self) -> None:
        with self._asking() as client:
            client.head_bucket(Bucket=self.name)

    @contextmanager
    def _asking(self) -> Iterator[Any]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            with self._building:
                self._client = self._client or self._build()
            yield self._client
        except (BotoCoreError, ClientError) as error:
            raise StorageError(
                f"Cannot use the bucket {one_line(self.name, 80)} ({one_line(str(error), 200)}). "
                "Check that it exists, and the HEMICYCLE_S3_ variables."
            ) from None

    def _build(self) -> Any:
        import boto3
        from botocore.config import Config

        s3 = self._s3
        # Other stores than AWS have no host for each bucket, and refuse the checksums that boto3 adds.
        elsewhere = {
            "s3": {"addressing_style": "path"},
            "request_checksum_calculation": "when_required",
            "response_checksum_validation": "when_required",
        }
        config = Config(
            signature_version="s3" if self._signature == "v2" else "s3v4",
            connect_timeout=3,
            read_timeout=15,
            retries={"total_max_attempts": 2, "mode": "standard"},
            proxies={} if on_this_machine(s3.endpoint or _AWS) else None,
            **(elsewhere if s3.endpoint else {}),
        )
        session = boto3.Session(s3.access_key, s3.secret_key, region_name=s3.region or "us-east-1")
        client = session.client("s3", endpoint_url=s3.endpoint, config=config)
        if s3.endpoint:
            # Under the older signature, boto3 signs `/bucket/` and sends `/bucket`, which only AWS takes for the same.
            client.meta.events.register("before-sign.s3", lambda request, **_: setattr(request, "auth_path", None))
        return client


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
            gone = await self._database.read(lambda connection: appending.deletions_due(connection, _AT_ONCE))
            copies = []
            if await self._database.read(appending.any_copy_due):
                copies = await self._database.write(lambda connection: appending.lease_copies(connection, _AT_ONCE))
            if not gone and not copies:
                return
            steps = (*map(self._remove, gone), *(self._copy(*copy) for copy in copies))
            for outcome in await asyncio.gather(*steps, return_exceptions=True):
                if outcome:
                    raise outcome

    async def remove_now(self, debate_id: str) -> bool:
        """Whether the bucket now holds no copy. If it holds ours, `catch_up` removes it later."""
        with suppress(StorageError, TimeoutError):
            if not await self._database.read(lambda connection: appending.is_deletion_noted(connection, debate_id)):
                looking = in_background(lambda: self.bucket.has(key_of(debate_id)))
                return not await asyncio.wait_for(looking, _DELETE_SECONDS)
            await asyncio.wait_for(self._remove(debate_id), _DELETE_SECONDS)
            return True
        return False

    async def _remove(self, debate_id: str) -> None:
        began = time.time()
        await in_background(lambda: self.bucket.delete(key_of(debate_id)))
        await self._database.write(
            lambda connection: appending.settle_deletion(connection, debate_id, began), debate_id
        )

    async def disown_if_foreign(self, debate_id: str) -> None:
        """Before a deletion. An imported debate may be marked as archived because its original is in the bucket."""
        with suppress(StorageError, TimeoutError):
            debate = fold(await self._store.events(debate_id))
            if debate.imported and not await asyncio.wait_for(self._writer(debate), _DELETE_SECONDS):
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
                appending.settle_copy, debate_id=debate_id, last_seq=last_seq, again_in=again_in, wrote=bool(writer)
            )
            await self._database.write(settle, debate_id)

    async def _put(self, debate: Debate, writer: str) -> None:
        await in_background(lambda: self.bucket.put(key_of(debate.id), debate.model_dump_json().encode(), writer))

    async def _writer(self, debate: Debate) -> str | None:
        """The mark that this store's copy carries. None if the bucket holds another store's copy."""
        ours = "import" if debate.imported else f"{debate.created_at.timestamp():f}"
        found = await in_background(lambda: self.bucket.writer_of(key_of(debate.id)))
        if found is None or (not debate.imported and found in ("", ours)):
            return ours
        # Two stores can import the same debate, and only the one that wrote the copy has noted so.
        return (
            ours
            if found == ours and await self._database.read(partial(appending.owns_copy, debate_id=debate.id))
            else None
        )

    async def _own(self, debate_id: str, owned: bool) -> None:
        await self._database.write(lambda connection: appending.own_copy(connection, debate_id, owned), debate_id)
