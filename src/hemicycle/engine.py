"""The parts that all the Chambers of one home folder share."""

from collections.abc import Iterable

from hemicycle.evidence.toolbox import Toolbox
from hemicycle.models.home import Home
from hemicycle.models.scripted import ScriptedModel
from hemicycle.runners.in_process import InProcessRunner
from hemicycle.store.debates import Store
from hemicycle.store.locks import Locks


class Engine:
    def __init__(self, home: Home, scripted: Iterable[ScriptedModel] = (), *, capacity: int | None = None) -> None:
        self.catalogue = home.catalogue.with_scripted(scripted)
        self.store = Store(home.folder)
        self.locks = Locks(home.folder)
        self.toolbox = Toolbox(self.catalogue.settings, home.folder, self.catalogue.keys.key)
        self.runner = InProcessRunner(self.store, self.locks, self.catalogue, self.toolbox, capacity)

    async def close(self, *, interrupt: bool = True) -> None:
        """Without `interrupt`, running debates stay marked as running, and the next server takes them up."""
        try:
            await self.runner.close(interrupt=interrupt)
            await self.toolbox.close()
        finally:
            await self.store.database.close()
