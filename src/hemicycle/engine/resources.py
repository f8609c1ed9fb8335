"""What a home folder opens: its store, its catalogue, its tools, and whatever runs its debates."""

import hashlib
import logging
import socket
from collections.abc import Iterable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from hemicycle.core.errors import InputError, SettingsError, StorageError
from hemicycle.core.plan import Plan
from hemicycle.core.settings import TEMPORAL_ADDRESS, Services, Settings
from hemicycle.engine.runners.in_process import InProcessRunner, Runner
from hemicycle.floor import spans
from hemicycle.models.gateway import Gateway
from hemicycle.models.home import Home, require_downloads
from hemicycle.models.own import OwnModel
from hemicycle.store.archivist import Archivist, Bucket
from hemicycle.store.debates import Store
from hemicycle.store.files import shut_home
from hemicycle.store.live import Live
from hemicycle.store.locks import Locks
from hemicycle.store.postgres import Crew
from hemicycle.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from hemicycle.store.redis import Link


class Resources:
    def __init__(
        self,
        home: Home,
        scripted: Iterable[OwnModel] = (),
        *,
        hosted: bool = False,
        local: bool = False,
        folder: Path | None = None,
        gateway: Gateway | None = None,
    ) -> None:
        """It is `hosted` by a server or a worker, which is `local` if it serves only the user who started it.

        With a `folder`, debates are kept there, and no service is used.
        """
        shut_home(home.folder)
        self.home = home
        self.catalogue = (home.catalogue.for_a_server(local=local) if hosted else home.catalogue).with_own(scripted)
        self.services = services = Services() if folder else home.services
        self.hosted, self.local = hosted, local
        settings, folder = self.catalogue.settings, folder or home.folder
        self.link, live = _shared(services)
        crew = Crew(_crew(services, folder), hosted)
        self.store = Store(folder, services.database_url, live, crew)
        self.locks = Locks(folder)
        self.toolbox = Toolbox(settings, home.folder, self.catalogue.keys.key, self.link)
        self.archivist: Archivist | None = None
        if services.s3.bucket:
            self.archivist = Archivist(
                self.store, Bucket(services.s3, services.s3.bucket, settings.cluster.s3_signature)
            )
        self.runner: Runner
        if services.temporal_address:
            from hemicycle.engine.runners.temporal import TemporalRunner

            self.runner = TemporalRunner(self.store, services, settings.cluster, hosted=hosted)
        elif hosted and not local and _uses_helpers(settings, services):
            from hemicycle.engine.runners.helpers import HelpedRunner, Setup

            setup = Setup(folder, settings, self.catalogue.keys, services.database_url, crew)
            self.runner = HelpedRunner(self.store, self.locks, self.catalogue, self.toolbox, setup)
        else:
            gateway, capacity = (
                gateway or Gateway(self.catalogue, self.link),
                settings.server.capacity if hosted else None,
            )
            self.runner = InProcessRunner(self.store, self.locks, self.catalogue, gateway, self.toolbox, capacity)

    async def check_can_run(self, plan: Plan) -> None:
        require_downloads(plan.models)
        if self.services.temporal_address and (plan.functions or any(model.in_process for model in plan.models)):
            own = "tools, or its pydantic-ai or scripted models"
            raise InputError(f"Workers cannot run this program's {own}. Unset {TEMPORAL_ADDRESS} here.")
        await self.toolbox.functions.find(plan.functions_key, plan.functions)
        if self.services.database_url and not self.hosted:
            # A cluster would take this debate for abandoned, and pay for it again.
            await self.store.database.verify(thorough=False)

    async def close(self, *, interrupt: bool = True) -> None:
        """Without `interrupt`, running debates stay marked as running, and the next server takes them up."""
        async with AsyncExitStack() as last_first:
            last_first.push_async_callback(self.store.database.close)
            if self.link:
                last_first.push_async_callback(self.link.close)
            last_first.push_async_callback(self.store.live.close)
            await self.runner.close(interrupt=interrupt)
            await self.toolbox.close()
            await self._archive()

    async def _archive(self) -> None:
        """A command may have no server to do it later."""
        if self.archivist and self.store.has_ended_one and not self.hosted:
            try:
                await self.archivist.catch_up()
            except StorageError as error:
                logging.getLogger("hemicycle").warning("%s The debate is kept, and will be archived later.", error)


def _uses_helpers(settings: Settings, services: Services) -> bool:
    if settings.server.processes > 1 and (services.redis_url or spans.are_collected()):
        raise SettingsError(
            "`processes` under [server] cannot be used with Redis or with tracing. Remove it, and start more servers."
        )
    return settings.server.processes > 1


def _shared(services: Services) -> "tuple[Link | None, Live]":
    if not services.redis_url:
        return None, Live()
    from hemicycle.store.redis import Link, SharedLive

    link = Link(services.redis_url)
    return link, SharedLive(link)


def _crew(services: Services, folder: Path) -> str:
    """Without Temporal, only the processes that share a folder of locks can tell that a debate is being run."""
    here = f"{socket.gethostname()} {folder.resolve()}".encode(errors="replace")
    return "on Temporal" if services.temporal_address else f"alone {hashlib.sha256(here).hexdigest()[:12]}"
