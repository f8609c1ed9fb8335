"""The Chamber as one caller of a server has it. Every interface gets its permissions and its isolation from here."""

import asyncio
import copy
import hashlib
import json
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self, Unpack
from weakref import WeakValueDictionary

from hemicycle.chamber import Chamber
from hemicycle.core.access import Caller, Permission
from hemicycle.core.attachment import AlreadyRead, Attachment, Folder, Held
from hemicycle.core.data import Data
from hemicycle.core.debate import Debate, DebateList
from hemicycle.core.errors import InputError, LimitError, NotFoundError, StateError
from hemicycle.core.plan import EarlierDebate
from hemicycle.core.problems import did_you_mean
from hemicycle.core.request import NewLimits, Request, check_length
from hemicycle.core.source import Passage
from hemicycle.core.text import one_line
from hemicycle.engine import Engine
from hemicycle.planning.follow_ups import Past
from hemicycle.planning.options import Options, read_options
from hemicycle.protocols.forecast import Forecast
from hemicycle.rules.in_place import passages_of
from hemicycle.store import spending
from hemicycle.store.listing import Selection
from hemicycle.store.records import Allowance, Standing

_KEY_CHARACTERS = 255
_KEYED_IDS = uuid.UUID("7c1f4d0e-5a0b-4c57-9f55-3b2e8a6d91c4")
_FINGERPRINT_KEY = "fingerprint"
_MOST_ACTIVE = 1000


class Turnstile:
    """Lets each owner start one debate at a time, so that a cap and an idempotency key hold against a burst."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def of(self, owner: str) -> asyncio.Lock:
        return self._locks.setdefault(owner, asyncio.Lock())


class _Fingerprint(Data):
    sha256: str


class CallersChamber(Chamber):
    # A server has many viewers, and runs nearly all their debates itself.
    _poll_seconds = 2.0

    def __init__(self, engine: Engine, caller: Caller, turnstile: Turnstile, kept: str | None) -> None:
        """`kept` is the one owner whose debates the Host takes up, if it does not take up all."""
        self.caller = caller
        self._engine = engine
        self._turnstile = turnstile
        self._kept = kept
        self._owner = caller.client_name
        self._only = None if caller.may("admin") else caller.client_name

    async def close(self) -> None:
        """The engine is the Host's."""

    async def create(self, question: str, **options: Unpack[Options]) -> Debate:
        return await self.create_once(None, question, options)

    async def create_once(self, key: str | None, question: str, options: Options) -> Debate:
        """With the `key` of an earlier request, give that request's debate and start none."""
        self._require("write")
        if not key:
            return await self._admitted(await self._plan(question, options), str(uuid.uuid4()), {})
        check_length("The idempotency key", key, _KEY_CHARACTERS)
        # The id follows from the key, so the debate's own row is the record that the key was used.
        debate_id = str(uuid.uuid5(_KEYED_IDS, json.dumps([self._owner, key])))
        fingerprint = _fingerprint(question, options)
        async with self._turnstile.of(debate_id):
            try:
                stored = await self._engine.store.entry(debate_id, _FINGERPRINT_KEY)
            except NotFoundError:
                forecast = await self._plan(question, options)
                # Another replica may have had the same request.
                with suppress(StateError):
                    return await self._admitted(forecast, debate_id, {_FINGERPRINT_KEY: fingerprint})
                stored = await self._engine.store.entry(debate_id, _FINGERPRINT_KEY)
        if _Fingerprint.model_validate_json(stored) != fingerprint:
            raise StateError("This idempotency key was used for another request. Give each request its own key.")
        return await self.get(debate_id)

    def after(self, past: Past) -> Self:
        """The same Chamber, whose new debates are first told what came before their question."""
        told = copy.copy(self)
        told._past = past
        return told

    async def active(self) -> DebateList:
        """Those that are waiting their turn, running or paused."""
        return await self._engine.store.page(Selection(self._only, ("created", "running", "paused")), _MOST_ACTIVE)

    async def delete_everywhere(self, debate_id: str) -> list[str]:
        """Where it is gone from. A bucket that is away loses its copy when it is back."""
        return ["store", "s3"] if await self._delete(debate_id) else ["store"]

    async def passages(self, debate_id: str) -> list[Passage]:
        debate = await self.get(debate_id)
        documents = await self._documents(debate.id)
        return await asyncio.to_thread(passages_of, debate, documents)

    async def allowance(self) -> Allowance:
        return await self._engine.store.allowance(self.caller.client_name)

    async def check_alive(self, debate_id: str) -> None:
        """Raise StateError if the debate has lost its process, and will not be taken up."""
        await self._check_alive(await self._engine.store.standing(await self._resolve(debate_id)))

    def as_stored(self, question: str, options: Options) -> tuple[Request, list[EarlierDebate]]:
        """The request and the history that a plan would hold, with their secrets masked."""
        masking = self._masking()
        return masking.request(Request.checked(question, options)), list(map(masking.earlier, self._past.earlier))

    def _require(self, permission: Permission) -> None:
        self.caller.require(permission)

    async def _check_alive(self, standing: Standing) -> None:
        """The viewers of a debate that has lost its process wait, if the Host is about to take it up."""
        if self._kept not in (None, standing.summary.owner):
            await super()._check_alive(standing)

    async def _admitted(self, forecast: Forecast, debate_id: str, entries: Mapping[str, Data]) -> Debate:
        allowed = await self.allowance()
        if allowed.cap is not None:
            spending.check(allowed, await asyncio.to_thread(forecast.minimum_budget))
        if self.caller.may("admin"):
            return await self._start(forecast, debate_id, entries)
        async with self._turnstile.of(self.caller.client_name):
            await self._check_running()
            return await self._start(forecast, debate_id, entries)

    async def _resume(self, standing: Standing, new: NewLimits | None = None) -> Debate:
        stopped = standing.summary.status in ("error", "cancelled", "interrupted") or (
            standing.summary.status == "completed" and (await self.get(standing.summary.id)).can_be_made_good
        )
        if self.caller.may("admin") or not stopped:
            return await super()._resume(standing, new)
        async with self._turnstile.of(self.caller.client_name):
            await self._check_running()
            return await super()._resume(standing, new)

    async def _check_running(self) -> None:
        most = self._engine.catalogue.settings.server.running_per_owner
        running = await self._engine.store.count(Selection(self._owner, ("created", "running", "paused")))
        if running >= most:
            raise LimitError(
                f"You have {running} debates running or paused and the limit is {most}. Wait for one, or cancel it."
            )

    async def _plan(self, question: str, options: Options) -> Forecast:
        if self.caller.auth_type == "local":
            return await super()._plan(question, options)
        self._check_names(question, options)
        try:
            if not options.get("file"):
                return await super()._plan(question, options)
            # A small spreadsheet can take hundreds of megabytes to read, so owners take turns, a few at a time.
            async with self._turnstile.of(f"reading/{self._owner}"), self._engine.readers:
                return await super()._plan(question, options)
        except InputError as error:
            # Where the server keeps its keys is no business of a caller's.
            home = str(self._engine.home.folder)
            said = re.sub(rf"in the environment, or in {re.escape(home)}\W\.env", "on the server", str(error))
            raise type(error)(said.replace(home, "(the server's home)")) from None

    def _check_names(self, question: str, options: Options) -> None:
        """A remote caller gets the catalogue only, and can name no path or address for the server to open."""
        request, _, files = read_options(question, options)
        known = self._engine.catalogue.ids()
        for name in (*request.models, *request.judge):
            if name not in known and not self._engine.catalogue.is_scripted(name):
                raise InputError(
                    f"This server has no model {one_line(name, 80)!r}.{did_you_mean(name, known)} "
                    "`hemicycle models` lists those that it has."
                )
        if not all(isinstance(file, Held) for file in files):
            raise InputError("A server opens no path or URL. Send the file's content as an attachment.")


def _fingerprint(question: str, options: Options) -> _Fingerprint:
    def plain(value: Any) -> object:
        if isinstance(value, Folder):
            return {"name": value.name, "files": value.files, "skipped": value.skipped}
        if isinstance(value, AlreadyRead):
            return {"name": value.name, "document": value.document.model_dump(exclude={"retrieved_at"})}
        if isinstance(value, Attachment):
            content = value.content if isinstance(value.content, bytes) else value.content.encode(errors="replace")
            return value.name + hashlib.sha256(content).hexdigest()
        return str(value)

    written = json.dumps([question, options], sort_keys=True, default=plain)
    return _Fingerprint(sha256=hashlib.sha256(written.encode()).hexdigest())
