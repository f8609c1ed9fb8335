"""An S3 bucket. Its methods block."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hemicycle.core.errors import SettingsError, StorageError
from hemicycle.core.network import allowed, on_this_machine
from hemicycle.core.services import S3, check_allowed, require_package
from hemicycle.core.text import one_line

_AWS = "https://s3.amazonaws.com"


class Bucket:
    def __init__(self, s3: S3, name: str, signature: str) -> None:
        require_package("boto3")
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
