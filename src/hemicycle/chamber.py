"""The public face of the service, for one user of one home folder."""

import builtins
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, Self, Unpack

from hemicycle.archives.importer import import_debate
from hemicycle.batches.methods import RunsBatches
from hemicycle.core.access import HOME_USER, LINK_DAYS, BudgetRequest, Link, LinkRequest, NewLink, Owner
from hemicycle.core.debate import Debate, DebateList, Estimate, Status
from hemicycle.core.events import Event
from hemicycle.core.oversight import CostLine, Spending
from hemicycle.core.request import ProtocolName
from hemicycle.engine.links import Links
from hemicycle.engine.options import Judges, Options, as_own_model
from hemicycle.engine.output_types import OutputTypes
from hemicycle.engine.oversight import Oversight
from hemicycle.engine.resources import Resources
from hemicycle.engine.service import Service
from hemicycle.models.home import AnyPath, open_home
from hemicycle.models.scripted import ScriptedModel

if TYPE_CHECKING:
    from hemicycle.engine.row_processes import SpreadRows


class Chamber(RunsBatches):
    """Creates, runs and keeps debates in one home folder. A `debate_id` may be any unique prefix.

    Debates run as tasks of the event loop. Leaving `async with` interrupts those still running, and `resume` picks
    them up later.

        async with Chamber() as chamber:
            debate = await chamber.create("Is Pluto a planet?")
            debate = await chamber.wait(debate.id)
    """

    def __init__(
        self,
        *,
        home: AnyPath | None = None,
        config: AnyPath | None = None,
        scripted: Iterable[ScriptedModel] = (),
        models: Iterable[Any] = (),
        tools: Iterable[Callable[..., Any]] = (),
    ) -> None:
        """`home` and `config` replace HEMICYCLE_HOME and HEMICYCLE_CONFIG.

        `scripted` and pydantic-ai `models` can then be named. They, and the functions in `tools`, also serve the
        debates that an earlier process began with them, and that are resumed here.
        """
        self._service = Service(Resources(open_home(home, config), [*scripted, *map(as_own_model, models)]))
        self._service.resources.toolbox.functions.standing_by = list(tools)
        self._types = OutputTypes()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._service.resources.close()

    async def estimate(self, question: str, **options: Unpack[Options]) -> Estimate:
        """The calls, tokens and price that `create` would take. Nothing is sent to a model, or stored."""
        return await self._service.estimate(HOME_USER, question, options)

    async def create(self, question: str, **options: Unpack[Options]) -> Debate:
        """Store a debate, start it, and return at once. It never downloads a model."""
        return self._types.remember(
            await self._service.create(HOME_USER, question, options), options.get("output_type")
        )

    async def import_debate(self, debate: Debate) -> Debate:
        """Store a debate that was held elsewhere. An unfinished one comes in as interrupted, and cannot be resumed.

        One that is already here is returned as it stands, with `already_stored` in its metadata.
        """
        return await import_debate(self._service, HOME_USER, debate)

    async def watch(self, debate_id: str, *, after: int = 0, tokens: bool = False) -> AsyncGenerator[Event, None]:
        """Every event with a `seq` over `after`, through pauses and up to the end. `tokens` adds text as it is written.

        Raises StateError if the process that ran the debate has died.
        """
        async with aclosing(self._service.watch(HOME_USER, debate_id, after=after, tokens=tokens)) as events:
            async for event in events:
                yield event

    async def wait(self, debate_id: str, *, timeout: float | None = None) -> Debate:  # noqa: ASYNC109
        """The debate once it has ended or paused; or as it stands after `timeout` seconds, while it goes on."""
        return self._types.applied(await self._service.wait(HOME_USER, debate_id, timeout))

    async def answer(self, debate_id: str, answer: str | None) -> Debate:
        """Answer a paused debate's questions, and start it again. None lets it go on without an answer."""
        return await self._service.answer(HOME_USER, debate_id, answer)

    async def resume(self, debate_id: str, *, budget: float | None = None, deadline: float | None = None) -> Debate:
        """Go on with a debate that failed, was stopped or lost its process. No stored reply is paid for again.

        `budget` replaces the cap on the whole debate; `deadline` counts from now. A completed debate is returned as it
        is, unless it has the warning `steps_owed`; and so is a paused one until its question expires.
        """
        return self._types.applied(await self._service.resume(HOME_USER, debate_id, budget, deadline))

    async def rejudge(self, debate_id: str, judge: Judges, *, budget: float | None = None) -> Debate:
        """Start a new debate in which another judge reads this one's transcript. Only that judge is paid."""
        return self._types.inherit(await self._service.rejudge(HOME_USER, debate_id, judge, budget))

    async def cancel(self, debate_id: str) -> Debate:
        """Stop a running or paused debate, whichever process runs it. What was paid for is kept."""
        return await self._service.cancel(HOME_USER, debate_id)

    async def list(
        self,
        *,
        limit: int = 20,
        status: Status | None = None,
        protocol: ProtocolName | None = None,
        q: str | None = None,
        cursor: str | None = None,
        batch: str | None = None,
        parent: str | None = None,
        owner: str | None = None,
    ) -> DebateList:
        """Newest first. `q` is words of the question or the verdict; `cursor` is the page before's `next_cursor`.

        Rows of batches are left out, unless `batch` is a batch's id or "all". `parent` gives a debate's follow-ups.
        """
        return await self._service.page(
            HOME_USER,
            limit=limit,
            status=status,
            protocol=protocol,
            q=q,
            cursor=cursor,
            batch=batch,
            parent=parent,
            owner=owner,
        )

    async def delete(self, debate_id: str) -> None:
        """Stop a debate, and remove all that is stored of it."""
        await self._service.delete(HOME_USER, debate_id)

    async def delete_batch(self, batch_id: str) -> int:
        """Remove the debates of a batch's rows, or with "all" those of every batch. Returns how many."""
        return await self._rows().delete(batch_id)

    async def create_link(
        self, debate_id: str, *, expires_in_days: int = LINK_DAYS, transcript: bool = False
    ) -> NewLink:
        """A read-only link that a server opens to anyone who has it. An `expires_in_days` of 0 is never."""
        request = LinkRequest.checked(expires_in_days=expires_in_days, transcript=transcript)
        return await Links(self._service).create(HOME_USER, debate_id, request)

    async def list_links(self, debate_id: str | None = None) -> builtins.list[Link]:
        """Those that still work, newest first: of one debate, or of all."""
        return await Links(self._service).listed(HOME_USER, debate_id)

    async def revoke_link(self, link_id: str) -> None:
        await Links(self._service).revoke(HOME_USER, link_id)

    async def list_owners(self) -> builtins.list[Owner]:
        """For admins."""
        return await self._oversight().owners()

    async def set_budget(self, name: str, monthly_budget_usd: float | None) -> Owner:
        """For admins. None removes the owner's monthly budget."""
        return await self._oversight().set_budget(
            BudgetRequest.checked(name=name, monthly_budget_usd=monthly_budget_usd)
        )

    async def spending(self, month: str | None = None) -> Spending:
        """In all, and by owner, model and day. `month` is as in "2027-01", and by default this one."""
        return await self._oversight().spending(month)

    async def cost_lines(self, month: str | None = None) -> builtins.list[CostLine]:
        """The same spending, as one line for each day, owner and model."""
        return await self._oversight().cost_lines(month)

    def _oversight(self) -> Oversight:
        return Oversight(self._service.resources.store.database, HOME_USER)

    def _rows(self) -> "SpreadRows":
        from hemicycle.engine.row_processes import SpreadRows

        return SpreadRows(self._service)

    async def get(self, debate_id: str) -> Debate:
        return self._types.applied(await self._service.get(HOME_USER, debate_id))
