"""The one application service. Every interface is a translation of these methods."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Self, Unpack, get_args

from hemicycle.archives import sequel, shelving
from hemicycle.core import limits
from hemicycle.core.access import Permission
from hemicycle.core.data import Data, now
from hemicycle.core.debate import Debate, DebateList, Status
from hemicycle.core.errors import InputError
from hemicycle.core.estimate import Estimate
from hemicycle.core.events import DebateEnd, DebatePaused, Event, StoredEvent
from hemicycle.core.fold import fold
from hemicycle.core.plan import PLAN_KEY, Plan
from hemicycle.core.request import NewLimits, Protocol, check_length
from hemicycle.core.source import Document, source_key
from hemicycle.core.text import storable
from hemicycle.engine import Engine
from hemicycle.evidence.background import in_background
from hemicycle.floor.entries import lost_calls
from hemicycle.floor.journal import Journal
from hemicycle.models.home import AnyPath, open_home
from hemicycle.models.scripted import ScriptedModel
from hemicycle.planning.calibrating import candidate_of
from hemicycle.planning.choosing import check_allowed
from hemicycle.planning.follow_ups import Past, as_earlier, restricted_like
from hemicycle.planning.masking import Masking
from hemicycle.planning.options import Options, read_options
from hemicycle.planning.outlook import admitted_cost, estimate_of, start_of
from hemicycle.planning.planner import make_plan
from hemicycle.planning.sources import take_stock
from hemicycle.protocols.forecast import Forecast
from hemicycle.runners import transitions
from hemicycle.runners.run import limits_in_force, with_current_models
from hemicycle.store.calibrations import Calibrations
from hemicycle.store.following import follow
from hemicycle.store.listing import Selection
from hemicycle.store.records import Batch, Epoch, Standing

_MAX_PAGE = 10_000
_SEARCH_CHARACTERS = 500


class Chamber:
    """Creates, runs and keeps debates in one home folder. A `debate_id` may be any unique prefix.

    Debates run as tasks of the event loop. Leaving `async with` interrupts those still running, and `resume` picks
    them up later.

        async with Chamber() as chamber:
            debate = await chamber.create("Is Pluto a planet?")
            debate = await chamber.wait(debate.id)
    """

    _owner: str | None = None
    """Of the debates that it creates."""
    _only: str | None = None
    """The one owner whose debates it sees, if it does not see all."""
    _past = Past()
    _poll_seconds = 0.25

    def __init__(
        self, *, home: AnyPath | None = None, config: AnyPath | None = None, scripted: Iterable[ScriptedModel] = ()
    ) -> None:
        """`home` and `config` replace HEMICYCLE_HOME and HEMICYCLE_CONFIG. `scripted` models can then be named."""
        self._engine = Engine(open_home(home, config), scripted)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._engine.close()

    async def estimate(self, question: str, **options: Unpack[Options]) -> Estimate:
        """The calls, tokens and price that `create` would take. Nothing is sent to a model, or stored."""
        self._require("write")
        forecast = await self._plan(question, options)
        return await in_background(lambda: estimate_of(forecast, self._spending_limit))

    async def create(self, question: str, **options: Unpack[Options]) -> Debate:
        """Store a debate, start it, and return at once. It never downloads a model."""
        return await self._start(await self._plan(question, options), str(uuid.uuid4()), {})

    async def import_debate(self, debate: Debate) -> Debate:
        """Store a debate that was held elsewhere. An unfinished one comes in as interrupted, and cannot be resumed.

        One that is already here is returned as it stands, with `already_stored` in its metadata.
        """
        self._require("write")
        return await shelving.shelve(self._engine.store, debate, self._owner, self._only)

    async def watch(self, debate_id: str, *, after: int = 0, tokens: bool = False) -> AsyncGenerator[Event, None]:
        """Every event with a `seq` over `after`, through pauses and up to the end. `tokens` adds text as it is written.

        Raises StateError if the process that ran the debate has died.
        """
        debate_id = await self._resolve(debate_id)
        events = follow(
            self._engine.store,
            debate_id,
            after=after,
            tokens=tokens,
            when_quiet=self._check_alive,
            poll_seconds=self._poll_seconds,
            runs_here=lambda: debate_id in self._engine.runner,
        )
        async with aclosing(events):
            async for event in events:
                yield event

    async def wait(self, debate_id: str, *, timeout: float | None = None) -> Debate:  # noqa: ASYNC109
        """The debate once it has ended or paused; or as it stands after `timeout` seconds, while it goes on."""
        debate_id = await self._resolve(debate_id)
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._engine.runner.join(debate_id)
                await self._until_stopped(debate_id)
        return await self.get(debate_id)

    async def answer(self, debate_id: str, answer: str | None) -> Debate:
        """Answer a paused debate's questions, and start it again. None lets it go on without an answer."""
        self._require("write")
        if answer is not None:
            answer = storable(answer).strip()
            if not answer:
                raise InputError("The answer is empty. Give one, or skip the question with --skip.")
            check_length("The answer", answer, limits.ANSWER_CHARACTERS)
            answer = self._masking().text(answer, "answer")
        standing, debate = await self._look(debate_id)
        transitions.answering(standing, debate, answer)
        await self._plan_to_go_on(debate.id)
        return await self._restart(standing, lambda current: transitions.answering(current, debate, answer))

    async def resume(self, debate_id: str, *, budget: float | None = None, deadline: float | None = None) -> Debate:
        """Go on with a debate that failed, was stopped or lost its process. No stored reply is paid for again.

        `budget` replaces the cap on the whole debate; `deadline` counts from now. A completed debate is returned as it
        is, unless it has the warning `steps_owed`; and so is a paused one until its question expires.
        """
        self._require("write")
        new = NewLimits.checked(budget, deadline)
        return await self._resume(await self._engine.store.standing(await self._resolve(debate_id)), new)

    async def cancel(self, debate_id: str) -> Debate:
        """Stop a running or paused debate, whichever process runs it. What was paid for is kept."""
        self._require("write")
        standing = await self._engine.store.standing(await self._resolve(debate_id))
        lost = await self._in_flight(standing)
        await self._engine.store.claim(
            standing.summary.id,
            Epoch(standing.epoch.run + 1),
            # A call that has come back since would be counted twice. A resume accounts for the others.
            lambda current: transitions.cancelling(current, lost if current.last_seq == standing.last_seq else {}),
        )
        await self._engine.runner.stop(standing.summary.id)
        return await self.get(standing.summary.id)

    async def get(self, debate_id: str) -> Debate:
        return fold(await self._engine.store.events(await self._resolve(debate_id)))

    async def list(
        self,
        *,
        limit: int = 20,
        status: Status | None = None,
        protocol: Protocol | None = None,
        q: str | None = None,
        cursor: str | None = None,
    ) -> DebateList:
        """Newest first. `q` is words that the question must hold; `cursor` is the page before's `next_cursor`."""
        if not 1 <= limit <= _MAX_PAGE:
            raise InputError(f"The limit is {limit}. Give one from 1 to {_MAX_PAGE:,}.")
        if status is not None and status not in get_args(Status):
            raise InputError(f"There is no status {status!r}. Use one of: {', '.join(get_args(Status))}.")
        if protocol is not None and protocol not in get_args(Protocol):
            raise InputError(f"There is no protocol {protocol!r}. Use one of: {', '.join(get_args(Protocol))}.")
        check_length("The search", q or "", _SEARCH_CHARACTERS)
        return await self._engine.store.page(
            Selection(self._only, (status,) if status else (), q or "", protocol), limit, cursor
        )

    async def delete(self, debate_id: str) -> None:
        """Stop a debate, and remove all that is stored of it."""
        await self._delete(debate_id)

    async def _delete(self, prefix: str) -> bool:
        """Whether a copy in the archive is known to be gone too."""
        self._require("write")
        debate_id, archivist = await self._resolve(prefix), self._engine.archivist
        if archivist:
            await archivist.disown_if_foreign(debate_id)
        await self._engine.store.delete(debate_id)
        await self._engine.runner.stop(debate_id)
        self._engine.locks.discard(debate_id)
        return archivist is not None and await archivist.remove_now(debate_id)

    def _require(self, permission: Permission) -> None:
        """Whoever can open the home folder may do anything in it."""

    async def _check_alive(self, standing: Standing) -> None:
        await self._engine.runner.check_alive(standing)

    async def _resolve(self, prefix: str) -> str:
        # Without a wait, a viewer who comes straight from `create` is in place before the first call is made.
        if self._only is None and prefix in self._engine.runner:
            return prefix
        return await self._engine.store.resolve(prefix, self._only)

    async def _in_flight(self, standing: Standing) -> dict[str, StoredEvent]:
        if standing.summary.status != "running":
            return {}
        store, debate_id = self._engine.store, standing.summary.id
        journal = Journal(store, debate_id, standing.epoch, await store.replay(debate_id))
        return lost_calls(journal, await self._stored_plan(debate_id))

    @property
    def _spending_limit(self) -> float:
        return self._engine.catalogue.settings.defaults.spending_limit

    async def _start(self, forecast: Forecast, debate_id: str, entries: Mapping[str, Data]) -> Debate:
        expected = await in_background(lambda: admitted_cost(forecast, self._spending_limit))
        await self._engine.check_can_run(forecast.plan.models)
        plan = forecast.plan.model_copy(update={"owner": self._owner})
        start, batch = start_of(plan, forecast.library, debate_id, expected)
        whole = Batch({**batch.entries, **entries}, batch.events)
        await self._engine.runner.start(debate_id, lambda: self._engine.store.create(start, whole))
        return fold([start, *batch.events.values()])

    async def _resume(self, standing: Standing, new: NewLimits | None = None) -> Debate:
        """`new` is given when the user asks for it. Only then is a completed debate taken up again."""
        debate = await self.get(standing.summary.id)
        if debate.status == "completed" and not (new and debate.can_be_made_good):
            return debate
        store, new = self._engine.store, new or NewLimits()
        if shelving.is_imported(debate):
            raise sequel.cannot_go_on(debate)
        if debate.status in ("created", "running"):
            await self._engine.runner.check_free(standing)
        plan = await self._plan_to_go_on(debate.id)
        check_allowed(plan.models, private=False, budgeted=new.budget is not None)
        entries = (await store.replay(debate.id)).entries
        before = limits_in_force(plan, entries, standing.epoch)
        if debate.status == "completed":
            return await self._restart(standing, lambda current: transitions.reopening(current, entries, before, new))
        if any(asked.expires_at and asked.expires_at > now() for asked in debate.pending_questions):
            if changed := transitions.new_limits(standing, before, new):
                await store.claim(debate.id, Epoch(standing.epoch.run + 1), lambda _: Batch(changed))
            return debate
        return await self._restart(standing, lambda current: transitions.resuming(current, debate, before, new))

    async def _plan(self, question: str, options: Options) -> Forecast:
        request, scripted, files = read_options(question, options)
        masking = self._masking()
        request = masking.request(request)
        catalogue, toolbox, past, inherited = self._engine.catalogue, self._engine.toolbox, self._past, {}
        candidate = candidate_of(request, catalogue.settings.defaults, Calibrations(self._engine.home.folder))
        if request.follow_up is not None:
            parent = await self.get(request.follow_up)
            request = restricted_like(parent, request, catalogue.settings.defaults)
            if shelving.is_imported(parent):
                past, stock = await sequel.following(
                    parent, request, files, catalogue.settings.defaults, toolbox, masking
                )
                return await make_plan(request, catalogue.with_scripted(scripted), past, stock, candidate)
            plan = await self._stored_plan(parent.id)
            past = Past([*plan.earlier, as_earlier(parent)], parent, plan)
            acted = (catalogue.scripted(model) for model in plan.models if model.provider == "scripted")
            scripted = [*filter(None, acted), *scripted]
            inherited = await self._documents(parent.id)
        past = replace(past, earlier=list(map(masking.earlier, past.earlier)))
        stock = await take_stock(request, files, catalogue.settings.defaults, toolbox, past.plan, inherited, masking)
        return await make_plan(request, catalogue.with_scripted(scripted), past, stock, candidate)

    def _masking(self) -> Masking:
        catalogue = self._engine.catalogue
        return Masking(
            catalogue.keys.secrets(name for entry in catalogue.settings.models.values() for name in entry.variables)
        )

    async def _documents(self, debate_id: str) -> dict[str, Document]:
        stored = await self._engine.store.entries(debate_id, source_key(""))
        return {name: Document.model_validate_json(body) for name, body in stored.items()}

    async def _stored_plan(self, debate_id: str) -> Plan:
        return Plan.model_validate_json(await self._engine.store.entry(debate_id, PLAN_KEY))

    async def _plan_to_go_on(self, debate_id: str) -> Plan:
        plan = with_current_models(await self._stored_plan(debate_id), self._engine.catalogue)
        await self._engine.check_can_run(plan.models)
        return plan

    async def _look(self, prefix: str) -> tuple[Standing, Debate]:
        standing = await self._engine.store.standing(await self._resolve(prefix))
        return standing, await self.get(standing.summary.id)

    async def _restart(self, seen: Standing, decide: Callable[[Standing], Batch]) -> Debate:
        """Start the run after the one `seen`. If another process got there first, the claim is refused."""
        debate_id, epoch = seen.summary.id, Epoch(seen.epoch.run + 1, born=seen.epoch.born)
        restarted: Debate | None = None

        async def claim() -> Epoch:
            nonlocal restarted
            await self._engine.store.claim(debate_id, epoch, decide)
            restarted = await self.get(debate_id)
            return epoch

        await self._engine.runner.start(debate_id, claim)
        assert restarted is not None
        return restarted

    async def _until_stopped(self, debate_id: str) -> None:
        standing = await self._engine.store.standing(debate_id)
        if standing.summary.status in ("created", "running"):
            async with aclosing(self.watch(debate_id, after=standing.last_seq)) as events:
                async for event in events:
                    if isinstance(event, DebatePaused | DebateEnd):
                        return
