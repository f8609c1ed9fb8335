"""What replicas share through Redis: limits, and events for their viewers. It holds only what can be lost.

Each replica says which debates it is watching, and only those are sent.
"""

import asyncio
import json
import logging
import random
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, TypeVar

from redis import asyncio as redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from hemicycle.core.errors import SettingsError, StorageError
from hemicycle.core.events import Chunk, Event, read_event
from hemicycle.core.settings import REDIS_URL
from hemicycle.core.text import one_line
from hemicycle.store.live import Live, Viewer

T = TypeVar("T")
FAULTS = (redis.RedisError, OSError)

_TIMEOUT_SECONDS = 3
_REST_SECONDS = 1.0
_LONG_REST_SECONDS = 30.0
_CONNECTIONS = 32

log = logging.getLogger("hemicycle")

_LEASE_SECONDS = 15
_PAUSE_SECONDS = 0.2
_NOW = "local clock = redis.call('TIME'); local now = clock[1] + clock[2] / 1e6\n"
_RATE = f"""{_NOW}
local oldest = redis.call('LINDEX', KEYS[1], ARGV[1] - 1)
local wait = oldest and math.max(0, math.ceil(oldest + 60 - now)) or 0
if wait == 0 and ARGV[2] == '1' then
    redis.call('LPUSH', KEYS[1], now)
    redis.call('LTRIM', KEYS[1], 0, ARGV[1] - 1)
    redis.call('EXPIRE', KEYS[1], 60)
end
return wait"""
_LEASE = f"""{_NOW}
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
if ARGV[2] ~= 'renew' and not redis.call('ZSCORE', KEYS[1], ARGV[1])
    and redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[2]) then return 0 end
redis.call('ZADD', KEYS[1], now + ARGV[3], ARGV[1])
redis.call('EXPIRE', KEYS[1], ARGV[3])
return 1"""
_RELEASE = "return redis.call('ZREM', KEYS[1], ARGV[1])"

_releasing: set[asyncio.Task[object]] = set()

_AUDIENCE = "hemicycle:audience"
_DEBATE = "hemicycle:debate:"
_REMIND_SECONDS = 3.0
_REMEMBER_SECONDS = 10.0
_BACKLOG = 10_000
_BATCH = 200

_Watching = tuple[str, str, bool]
"""A debate, a viewer, and whether they want tokens."""


class Link:
    def __init__(self, url: str) -> None:
        try:
            pool = redis.BlockingConnectionPool.from_url(
                url,
                max_connections=_CONNECTIONS,
                timeout=_TIMEOUT_SECONDS,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                health_check_interval=15,
                # One more try, since a pooled connection may have outlived a restart.
                retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)),
            )
            pool.make_connection()  # type: ignore[no-untyped-call]
        except TypeError:
            raise SettingsError(f"{REDIS_URL} has an unknown option. For TLS, start it with rediss://.") from None
        except ValueError:
            raise SettingsError(f"{REDIS_URL} is not a valid URL. Percent-encode any odd character in it.") from None
        self.client = redis.Redis.from_pool(pool)
        self._resting_until = 0.0

    async def attempt(self, work: Callable[[redis.Redis], Awaitable[T]]) -> T | None:
        """None if Redis fails, or has just failed: nobody then waits for it."""
        began = time.monotonic()
        if began < self._resting_until:
            return None
        try:
            result = await work(self.client)
        except FAULTS as error:
            if not self._resting_until:
                log.warning("Redis is not answering (%s). Each process goes on by itself.", one_line(str(error), 200))
            # One that hangs costs a time-out at each try, so it is tried far less often than one that refuses.
            hangs = time.monotonic() - began >= _TIMEOUT_SECONDS
            self._resting_until = time.monotonic() + (_LONG_REST_SECONDS if hangs else _REST_SECONDS)
            return None
        self._resting_until = 0.0
        return result

    async def script(self, source: str, key: str, *values: str | float) -> int | None:
        def run(client: Any) -> Awaitable[int]:
            return client.eval(source, 1, f"hemicycle:{key}", *values)  # type: ignore[no-any-return]

        return await self.attempt(run)

    async def get(self, key: str) -> bytes | str | None:
        return await self.attempt(lambda client: client.get(f"hemicycle:{key}"))

    async def put(self, key: str, value: str, seconds: float) -> None:
        await self.attempt(lambda client: client.set(f"hemicycle:{key}", value, px=max(1, round(1000 * seconds))))

    async def seconds_to_wait(self, key: str, per_minute: int, *, counting: bool) -> int | None:
        """0 if `key` is under its limit, and then `counting` counts one more. None if Redis is away."""
        return await self.script(_RATE, f"rate:{key}", per_minute, int(counting))

    @asynccontextmanager
    async def slot(self, name: str, most: int) -> AsyncIterator[None]:
        """One of `most` places. That of a process which dies lapses by itself. With Redis away, there is no wait."""
        key, holder = f"slots:{name}", uuid.uuid4().hex

        async def renew() -> None:
            while True:
                await asyncio.sleep(_LEASE_SECONDS / 5)
                await self.script(_LEASE, key, holder, "renew", _LEASE_SECONDS)

        while await self.script(_LEASE, key, holder, most, _LEASE_SECONDS) == 0:  # noqa: ASYNC110
            await asyncio.sleep(random.uniform(0, _PAUSE_SECONDS))
        renewing = asyncio.create_task(renew())
        try:
            yield
        finally:
            renewing.cancel()
            # Not awaited: nothing may come between a paid reply and its commit.
            release = asyncio.create_task(self.script(_RELEASE, key, holder))
            _releasing.add(release)
            release.add_done_callback(_releasing.discard)

    async def check(self) -> None:
        try:
            await self.client.exists("hemicycle:")
        except FAULTS as error:
            raise StorageError(f"Cannot use Redis ({one_line(str(error), 200)}). Check it, and {REDIS_URL}.") from None

    async def close(self) -> None:
        await self.client.aclose()


class SharedLive(Live):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link
        self._name = uuid.uuid4().hex
        self._afar: dict[str, dict[tuple[str, bool], float]] = {}
        """For each debate, other replicas' viewers, and when each is forgotten."""
        self._outgoing: asyncio.Queue[tuple[str, str]] = asyncio.Queue(_BACKLOG)
        self._viewers_changed = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        self._tasks = self._tasks or [
            asyncio.create_task(job) for job in (self._listen(), self._speak(), self._forget())
        ]

    async def close(self) -> None:
        tasks, self._tasks = self._tasks, []
        while tasks := [task for task in tasks if not task.done()]:
            for task in tasks:
                task.cancel()
            # The client can take a cancellation for its own time-out, and go on.
            await asyncio.wait(tasks, timeout=0.2)

    @contextmanager
    def viewing(self, debate_id: str, *, tokens: bool) -> Iterator[Viewer]:
        self.start()
        with super().viewing(debate_id, tokens=tokens) as viewer:
            self._viewers_changed.set()
            yield viewer

    def expect_viewer(self, debate_id: str) -> None:
        super().expect_viewer(debate_id)
        self._send(_AUDIENCE, json.dumps([(debate_id, "expected", True)]))

    def audience(self, debate_id: str) -> frozenset[object]:
        return super().audience(debate_id) | {name for name, tokens in self._afar.get(debate_id, ()) if tokens}

    def wants_tokens(self, debate_id: str) -> bool:
        return super().wants_tokens(debate_id) or any(tokens for _, tokens in self._afar.get(debate_id, ()))

    def publish(self, debate_id: str, events: Iterable[Event]) -> None:
        self.start()
        events = list(events)
        super().publish(debate_id, events)
        for event in events if debate_id in self._afar else ():
            self._send(_DEBATE + debate_id, ("c" if isinstance(event, Chunk) else "e") + event.model_dump_json())

    def _send(self, channel: str, text: str) -> None:
        with suppress(asyncio.QueueFull):
            self._outgoing.put_nowait((channel, self._name + text))

    async def _speak(self) -> None:
        while True:
            batch = [await self._outgoing.get()]
            while len(batch) < _BATCH and not self._outgoing.empty():
                batch.append(self._outgoing.get_nowait())
            pipeline = self._link.client.pipeline(transaction=False)
            for channel, message in batch:
                pipeline.publish(channel, message)
            await self._link.attempt(lambda _: pipeline.execute())  # noqa: B023

    async def _listen(self) -> None:
        while True:
            try:
                async with self._link.client.pubsub() as subscriber, asyncio.TaskGroup() as both:
                    await subscriber.subscribe(_AUDIENCE)
                    both.create_task(self._announce(subscriber))
                    while True:
                        if message := await subscriber.get_message(ignore_subscribe_messages=True, timeout=2):
                            # A newer release may send what this one cannot read.
                            with suppress(ValueError, TypeError):
                                self._hear(message["channel"].decode(), message["data"].decode())
            except* FAULTS:
                await asyncio.sleep(0.5)

    async def _announce(self, subscriber: Any) -> None:
        """New viewers at once, and all of them now and then."""
        told: set[_Watching] = set()
        subscribed: set[str] = set()
        remind_at = 0.0
        while True:
            self._viewers_changed.clear()
            watching = {
                (debate, f"{self._name}{id(one)}", one.tokens) for debate, some in self._viewers.items() for one in some
            }
            channels = {_DEBATE + debate_id for debate_id in self._viewers}
            for change, names in (
                (subscriber.subscribe, channels - subscribed),
                (subscriber.unsubscribe, subscribed - channels),
            ):
                if names:
                    await change(*names)
            if time.monotonic() >= remind_at:
                told, remind_at = set(), time.monotonic() + _REMIND_SECONDS
            if unannounced := watching - told:
                self._send(_AUDIENCE, json.dumps(list(unannounced)))
            told, subscribed = watching, channels
            with suppress(TimeoutError):
                async with asyncio.timeout(remind_at - time.monotonic()):
                    await self._viewers_changed.wait()

    def _hear(self, channel: str, message: str) -> None:
        sender, text = message[: len(self._name)], message[len(self._name) :]
        if sender == self._name:
            return
        if channel == _AUDIENCE:
            for debate_id, viewer, tokens in json.loads(text):
                self._afar.setdefault(debate_id, {})[viewer, tokens] = time.monotonic() + _REMEMBER_SECONDS
        else:
            event = Chunk.model_validate_json(text[1:]) if text.startswith("c") else read_event(text[1:])
            self._deliver(channel.removeprefix(_DEBATE), event)

    async def _forget(self) -> None:
        while True:
            await asyncio.sleep(_REMIND_SECONDS)
            now = time.monotonic()
            kept = {name: {who: end for who, end in some.items() if end > now} for name, some in self._afar.items()}
            self._afar = {debate_id: viewers for debate_id, viewers in kept.items() if viewers}
