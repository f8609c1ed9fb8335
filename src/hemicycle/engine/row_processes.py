"""Spreads a large batch's rows over several processes, since one core makes only about a hundred calls a second.

They share the store, as any processes of one home folder may.
"""

import asyncio
import itertools
import os
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from typing import Any

from hemicycle.core.access import HOME_USER
from hemicycle.core.batches import RowAnswer, RowOrder
from hemicycle.core.children import Child, Parent, child_running
from hemicycle.core.errors import HemicycleError, StorageError
from hemicycle.core.plan import Plan
from hemicycle.core.text import one_line
from hemicycle.engine.batches import Rows
from hemicycle.engine.options import Options
from hemicycle.engine.resources import Resources
from hemicycle.engine.service import Service
from hemicycle.floor import spans
from hemicycle.models.gateway import Gateway
from hemicycle.models.home import Home, open_home

_LEAST_ROWS = 500
"""A process takes seconds to start."""
_ROWS_A_PROCESS = 32
_MOST_PROCESSES = 6
_ROWS_A_CALL = 2
"""Rows that are being planned or stored leave their place at the models to others."""
_GONE = "A process that was running some of the rows has ended. Check whether the machine ran out of memory."


def processes_for(plan: Plan, rows: int, at_once: int) -> int:
    """Only hosted models gain by it. A program's own objects, and the collector of its spans, are in its process."""
    hosted = not plan.functions and all(model.is_hosted for model in plan.models)
    if rows < _LEAST_ROWS or not hosted or spans.are_collected():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, at_once // _ROWS_A_PROCESS, _MOST_PROCESSES))


class SpreadRows(Rows):
    """The rows of one batch of the home folder's own user."""

    def __init__(self, service: Service) -> None:
        super().__init__(service, HOME_USER)
        self._others: list[_Other] = []

    @asynccontextmanager
    async def running(self, rows: int, at_once: int) -> AsyncIterator[int]:
        resources, services = self._service.resources, self._service.resources.services
        calls = min(at_once, *(model.max_concurrency for model in self._opened.models))
        count = 1 if services.temporal_address or services.redis_url else processes_for(self._opened, rows, calls)
        if count == 1:
            yield at_once
            return
        async with AsyncExitStack() as stack:
            stack.callback(self._others.clear)
            for _ in range(count):
                self._others.append(await stack.enter_async_context(_another(resources.home, calls // count)))
            yield calls * _ROWS_A_CALL

    async def hold(
        self, batch: str, key: str, question: str, options: Options, order: RowOrder, seconds: float | None = None
    ) -> RowAnswer:
        if not self._others:
            return await super().hold(batch, key, question, options, order, seconds)
        # Its type may be a class that no other process can import. The schema says the same.
        plain = options | {"output_type": None, "schema": self._opened.request.schema}
        return await min(self._others, key=lambda one: len(one.waiting)).hold(batch, key, question, plain, order)


class _Other:
    def __init__(self, child: Child) -> None:
        self._is_gone = False
        self.waiting: dict[int, asyncio.Future[RowAnswer]] = {}
        self._child = child
        self._numbers = itertools.count()

    async def hold(self, *arguments: object) -> RowAnswer:
        if self._is_gone:
            raise StorageError(_GONE)
        number = next(self._numbers)
        self.waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self._child.send((number, arguments))
            return await self.waiting[number]
        finally:
            del self.waiting[number]

    async def listen(self) -> None:
        async for number, result in self._child.messages():
            if (future := self.waiting.get(number)) and not future.done():
                future.set_exception(result) if isinstance(result, Exception) else future.set_result(result)
        self._is_gone = True
        for future in (future for future in self.waiting.values() if not future.done()):
            future.set_exception(StorageError(_GONE))


@asynccontextmanager
async def _another(home: Home, calls: int) -> AsyncIterator[_Other]:
    """Each model has at most so many `calls` of it at once."""
    paths = [home.folder, home.settings_file] if home.settings_file.exists() else [home.folder]
    async with child_running(__name__, str(calls), *map(str, paths)) as child:
        other = _Other(child)
        listening = asyncio.create_task(other.listen())
        try:
            yield other
        finally:
            child.ask_to_end()
            await listening


async def _serve(parent: Parent, home: Home, calls: int) -> None:
    gateway = Gateway(home.catalogue, places=lambda model: min(model.max_concurrency, calls))
    service, tasks = Service(Resources(home, gateway=gateway)), set[asyncio.Task[None]]()
    rows = Rows(service, HOME_USER)

    async def hold(number: int, arguments: Any) -> None:
        try:
            parent.send((number, await rows.hold(*arguments)))
        except HemicycleError as error:
            parent.send((number, error))
        except Exception as error:
            fault = f"A fault in Hemicycle stopped a row ({one_line(repr(error))}). Please report it."
            parent.send((number, HemicycleError(fault)))

    def begin(order: tuple[int, Any]) -> None:
        tasks.add(task := asyncio.create_task(hold(*order)))
        task.add_done_callback(tasks.discard)

    try:
        await parent.listen(begin)
    finally:
        for task in tasks:
            task.cancel()
        await service.resources.close()


if __name__ == "__main__":
    with closing(Parent()) as parent:
        asyncio.run(_serve(parent, open_home(*sys.argv[2:4]), int(sys.argv[1])))
