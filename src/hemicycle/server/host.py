"""Keeps debates going for a server or a Temporal worker, tells callers apart, and checks the shared services."""

import asyncio
import hmac
import logging
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn, Self, cast

from hemicycle.core.access import ADMIN_NAME, Caller, NewToken, TokenRequest
from hemicycle.core.concurrency import in_background
from hemicycle.core.errors import AuthenticationError, HemicycleError, ServerError, SettingsError
from hemicycle.core.settings import DATABASE_URL, TEMPORAL_ADDRESS, Settings
from hemicycle.engine.doctor import Check, Diagnosis, diagnose
from hemicycle.engine.recovery import Recovery
from hemicycle.engine.resources import Resources
from hemicycle.engine.runners.helpers import HelpedRunner
from hemicycle.engine.service import Service
from hemicycle.models.home import AnyPath, open_home
from hemicycle.models.scripted import ScriptedModel
from hemicycle.store.tokens import TokenStore, digest

if TYPE_CHECKING:
    from hemicycle.engine.runners.temporal import TemporalRunner

_CHECK_SECONDS = 0.5

_PATIENCE_SECONDS = 6

BOOTSTRAP_KEY = "HEMICYCLE_BOOTSTRAP_KEY"
_SHORTEST_KEY = 16
_SWEEP_SECONDS = 2.0

log = logging.getLogger("hemicycle")

_CONNECT_AGAIN_SECONDS = 1.0


@dataclass
class _Watch:
    task: asyncio.Task[NoReturn]
    replies: int = 0


class TokenWatch:
    def __init__(self, authenticate: Callable[[str | None], Awaitable[object]]) -> None:
        self._authenticate = authenticate
        self._watches: dict[str | None, _Watch] = {}

    async def until_refused(self, token: str | None) -> NoReturn:
        """Raises what a new request with this token would meet."""
        watch = self._watches.get(token)
        if watch is None or watch.task.done():
            watch = self._watches[token] = _Watch(asyncio.create_task(self._check(token)))
        watch.replies += 1
        try:
            await asyncio.wait([watch.task])
            watch.task.result()
        finally:
            watch.replies -= 1
            if not watch.replies:
                watch.task.cancel()
                if self._watches.get(token) is watch:
                    del self._watches[token]

    async def _check(self, token: str | None) -> NoReturn:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            await self._authenticate(token)


async def diagnose_all(*, live: bool, names: Sequence[str]) -> Diagnosis:
    checks = (await diagnose(live=live, names=names)).checks
    if all(check.ok for check in checks if check.name in ("settings", "store")):
        resources = Resources(open_home())
        try:
            checks = [*checks, *await check_services(resources)]
        finally:
            await resources.close()
    return Diagnosis(ok=all(check.ok for check in checks), checks=checks)


async def check_services(resources: Resources) -> list[Check]:
    """Of those that are set."""
    probes: dict[str, Awaitable[str | None]] = {}
    if resources.services.temporal_address:
        probes["temporal"] = _workers(cast("TemporalRunner", resources.runner))
    if resources.link:
        probes["redis"] = resources.link.check()
    if resources.archivist:
        probes["s3"] = in_background(resources.archivist.bucket.check)
    return await asyncio.gather(*(_checked(name, probe) for name, probe in probes.items()))


async def _workers(runner: "TemporalRunner") -> str:
    if not (count := await runner.workers()):
        raise ServerError("Temporal answers, but no worker has asked it for work. Start one with `hemicycle worker`.")
    return f"workers seen in the last few minutes: {count}"


async def _checked(name: str, probe: Awaitable[str | None]) -> Check:
    try:
        return Check(name=name, ok=True, detail=await asyncio.wait_for(probe, _PATIENCE_SECONDS) or "answers")
    except (HemicycleError, TimeoutError) as error:
        return Check(name=name, ok=False, detail=str(error) or f"No reply in {_PATIENCE_SECONDS} s. Check its address.")


class Host:
    """`local` is for a program that one user starts, such as MCP over stdio. It takes up only its own debates."""

    def __init__(
        self,
        *,
        home: AnyPath | None = None,
        config: AnyPath | None = None,
        scripted: Iterable[ScriptedModel] = (),
        local: bool = False,
    ) -> None:
        self.home = open_home(home, config)
        self.resources = Resources(self.home, scripted, hosted=True, local=local)
        self.service = Service(self.resources)
        self.tokens = TokenStore(self.resources.store.database)
        # Never from ./.env: whoever wrote that folder would know the admin's key.
        self._bootstrap_key = None if local else self.home.catalogue.keys.address(BOOTSTRAP_KEY)
        if self._bootstrap_key and len(self._bootstrap_key) < _SHORTEST_KEY:
            log.warning("%s is under %d characters long, and easy to guess.", BOOTSTRAP_KEY, _SHORTEST_KEY)
        self.token_watch = TokenWatch(self.authenticate)
        self._recovery = Recovery(self.service)
        self._rounds: list[asyncio.Task[None]] = []

    @property
    def settings(self) -> Settings:
        return self.home.catalogue.settings

    async def __aenter__(self) -> Self:
        try:
            await self.resources.store.database.verify(thorough=False)
            if isinstance(self.resources.runner, HelpedRunner):
                await self.resources.runner.start_helpers()
        except BaseException:
            await self.close()
            raise
        self.resources.store.live.start()
        duties = {"Unfinished debates could not be looked for.": self._recovery.sweep}
        if self.resources.archivist:
            duties["The archive is behind, and will be tried again."] = self.resources.archivist.catch_up
        self._rounds = [asyncio.create_task(_forever(duty, trouble)) for trouble, duty in duties.items()]
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        for task in self._rounds:
            task.cancel()
        await asyncio.gather(*self._rounds, return_exceptions=True)
        await self.resources.close(interrupt=False)

    async def authenticate(self, raw_token: str | None) -> Caller:
        if not raw_token:
            raise AuthenticationError(
                "A token is needed. Send it as `Authorization: Bearer TOKEN`, or set HEMICYCLE_TOKEN."
            )
        if self._bootstrap_key and hmac.compare_digest(digest(raw_token), digest(self._bootstrap_key)):
            return Caller(auth_type="bootstrap", client_name=ADMIN_NAME, permissions=["read", "write", "admin"])
        token = await self.tokens.find(raw_token)
        if token is None or token.revoked or token.expired:
            state = "is not known here" if token is None else "was revoked" if token.revoked else "has expired"
            raise AuthenticationError(f"The token {state}. Ask an admin for a new one.")
        return Caller(auth_type="token", **token.model_dump(include=set(Caller.model_fields)))

    async def first_admin_token(self) -> NewToken | None:
        """Made once, if there has never been a way in. There is no default secret."""
        if self._bootstrap_key or any("admin" in token.permissions for token in await self.tokens.list()):
            return None
        return await self.tokens.create(TokenRequest(client_name=ADMIN_NAME, permissions=["admin"], expires_in_days=0))


async def _forever(duty: Callable[[], Awaitable[None]], trouble: str) -> None:
    failing = False
    while True:
        try:
            await duty()
            failing = False
        except HemicycleError as error:
            if not failing:
                log.warning("%s %s", trouble, error)
            failing = True
        except Exception:
            log.exception(trouble)
        await asyncio.sleep(_SWEEP_SECONDS)


class Worker:
    def __init__(self) -> None:
        if not open_home().services.temporal_address:
            raise SettingsError(
                f"A worker needs {TEMPORAL_ADDRESS} and {DATABASE_URL}. On one machine, `hemicycle serve` needs none."
            )
        from hemicycle.engine.runners.temporal import DrainingGateway, Work

        self.host = Host()
        resources = self.host.resources
        self.work = Work(
            resources.store,
            DrainingGateway(resources.catalogue, resources.link),
            resources.toolbox,
            resources.catalogue,
        )

    async def run(self, stopping: asyncio.Event, when_ready: Callable[[], None]) -> None:
        from hemicycle.engine.runners.temporal import TemporalRunner

        settings, runner = self.host.settings, self.host.resources.runner
        assert isinstance(runner, TemporalRunner)
        async with self.host:
            try:
                await self.work.gateway.prepare_defaults()
                while not stopping.is_set():
                    with suppress(ServerError):
                        # It also fails until the namespace exists.
                        await runner.workers()
                        async with self.work.worker(await runner.client(), settings.cluster, settings.server.capacity):
                            when_ready()
                            await stopping.wait()
                        return
                    await asyncio.sleep(_CONNECT_AGAIN_SECONDS)
            finally:
                await self.work.gateway.close()
