"""What the tools call: a Host in this process on behalf of one caller, or a server through its Client."""

import asyncio
from abc import ABC, abstractmethod

from hemicycle.chamber import Chamber
from hemicycle.client.client import Client
from hemicycle.client.replies import ServedModel
from hemicycle.core.access import Caller
from hemicycle.core.debate import Debate
from hemicycle.hosting.host import Host


class Desk(ABC):
    debates: Chamber | Client
    has_server = True
    """Whether a debate can also be followed over HTTP."""

    @abstractmethod
    async def models(self) -> list[ServedModel]: ...

    async def wait(self, debate_id: str, seconds: float) -> Debate:
        return await self.debates.wait(debate_id, timeout=seconds)

    async def check_alive(self, debate_id: str) -> None:  # noqa: B027
        """Raise StateError if nothing runs the debate, and nothing will. A server takes up all of its own."""


class HostDesk(Desk):
    def __init__(self, host: Host, caller: Caller) -> None:
        self.debates = self._chamber = host.chamber_for(caller)
        self.has_server = caller.auth_type != "local"
        self._host = host

    async def check_alive(self, debate_id: str) -> None:
        await self._chamber.check_alive(debate_id)

    async def models(self) -> list[ServedModel]:
        # It brings FastAPI with it, which a start over stdio should not wait for.
        from hemicycle.server.models import rows_of

        rows = await asyncio.to_thread(rows_of, self._host.engine.catalogue)
        return [ServedModel.model_validate(row.model_dump()) for row in rows]


class RemoteDesk(Desk):
    def __init__(self, client: Client) -> None:
        self.debates = self._client = client

    async def models(self) -> list[ServedModel]:
        return await self._client.models()
