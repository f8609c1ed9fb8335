"""Everything that can be done with debates. Each interface translates its requests into these methods.

Every one takes the caller, and checks what that caller may see and do.
"""

import asyncio
import hashlib
import json
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any, get_args
from weakref import WeakValueDictionary

from hemicycle.core import limits
from hemicycle.core.access import LOCAL_CALLER, Caller
from hemicycle.core.batches import ALL_BATCHES, batch_named
from hemicycle.core.concurrency import in_background
from hemicycle.core.data import Data, did_you_mean, now
from hemicycle.core.debate import Debate, DebateList, Estimate, Status
from hemicycle.core.errors import Action, InputError, LimitError, NotFoundError, StateError
from hemicycle.core.events import DebateEnd, DebatePaused, Event, StoredEvent
from hemicycle.core.fold import fold
from hemicycle.core.plan import PLAN_KEY, Plan
from hemicycle.core.request import NewLimits, Request, check_length
from hemicycle.core.source import AlreadyRead, Attachment, Document, Folder, Held, Passage, source_key
from hemicycle.core.text import one_line, storable
from hemicycle.engine import follow_ups, rejudging
from hemicycle.engine.follow_ups import Past, as_earlier, restricted_like
from hemicycle.engine.options import File, Judges, Options, read_options, with_local_material, with_schema_read
from hemicycle.engine.panel import candidate_of, check_allowed, ready_judges
from hemicycle.engine.planner import admitted_cost, checked_again, estimate_of, make_plan, start_of
from hemicycle.engine.resources import Resources
from hemicycle.engine.runners import run
from hemicycle.engine.runners.run import limits_in_force, with_current_models
from hemicycle.engine.sources import Masking, starting_sources
from hemicycle.floor import spans
from hemicycle.floor.journal import Journal, lost_calls
from hemicycle.models.own import OwnModel
from hemicycle.protocols.registry import protocol_named, protocol_of_plan
from hemicycle.protocols.shared.estimate import Estimator
from hemicycle.rules.library import Library, passages_of
from hemicycle.store import owners
from hemicycle.store.calibrations import Calibrations
from hemicycle.store.debates import Selection
from hemicycle.store.following import follow
from hemicycle.store.records import Allowance, Batch, Epoch, StoredState
from hemicycle.tools.functions import Functions

_MAX_PAGE = 10_000
_MOST_ACTIVE = 1000
_SEARCH_CHARACTERS = 500
_KEY_CHARACTERS = 255
_READERS = 2
_KEYED_IDS = uuid.UUID("7c1f4d0e-5a0b-4c57-9f55-3b2e8a6d91c4")
_FINGERPRINT_KEY = "fingerprint"
UNFINISHED: tuple[Status, ...] = ("created", "running", "paused")


class KeyedLocks:
    """One lock for each key, for as long as someone holds it or waits for it."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def of(self, key: str) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())


class NoPlaceError(LimitError):
    """The owner has as many rows running as they may."""


class _Fingerprint(Data):
    sha256: str


class Service:
    """A `debate_id` may be any unique prefix."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self._store, self._runner, self._catalogue = resources.store, resources.runner, resources.catalogue
        self._turns = KeyedLocks()
        self._readers = asyncio.Semaphore(_READERS)

    async def estimate(self, caller: Caller, question: str, options: Options) -> Estimate:
        estimator = await self.plan(caller, question, options)
        return await in_background(lambda: estimate_of(estimator, self._spending_limit))

    async def create(
        self, caller: Caller, question: str, options: Options, *, key: str | None = None, past: Past | None = None
    ) -> Debate:
        """With the `key` of an earlier request, give that request's debate and start none."""
        caller.require("write")
        if not key:
            return await self.start(caller, await self.plan(caller, question, options, past), str(uuid.uuid4()))
        check_length("The idempotency key", key, _KEY_CHARACTERS)
        # The id follows from the key, so the debate's own row is the record that the key was used.
        debate_id = str(uuid.uuid5(_KEYED_IDS, json.dumps([caller.owner, key])))
        fingerprint = _fingerprint(question, options)
        async with self._turns.of(debate_id):
            try:
                stored = await self._store.entry(debate_id, _FINGERPRINT_KEY)
            except NotFoundError:
                estimator = await self.plan(caller, question, options, past)
                # Another replica may have had the same request.
                with suppress(StateError):
                    return await self.start(caller, estimator, debate_id, Batch({_FINGERPRINT_KEY: fingerprint}))
                stored = await self._store.entry(debate_id, _FINGERPRINT_KEY)
        if _Fingerprint.model_validate_json(stored) != fingerprint:
            raise StateError("This idempotency key was used for another request. Give each request its own key.")
        return await self.get(caller, debate_id)

    async def plan(self, caller: Caller, question: str, options: Options, past: Past | None = None) -> Estimator:
        """`past` is what came before the question in a conversation."""
        caller.require("write")
        options = with_schema_read(options) if caller.auth_type == "local" else options
        request, acted, files = read_options(question, options)
        functions = await self.resources.toolbox.functions.kept(options.get("tools") or ())
        if caller.auth_type != "local":
            self._check_remote(request, files)
        else:
            request, files = await with_local_material(request, files)
        async with AsyncExitStack() as held:
            if files and caller.auth_type != "local":
                # A small spreadsheet can take hundreds of megabytes to read, so owners take turns, a few at a time.
                await held.enter_async_context(self._turns.of(f"reading/{caller.owner}"))
                await held.enter_async_context(self._readers)
            return await self._plan(caller, request, acted, files, past or Past(), functions)

    async def start(self, caller: Caller, estimator: Estimator, debate_id: str, more: Batch | None = None) -> Debate:
        """Store a planned debate, with `more` in its journal and among its events, and run it."""
        caller.require("write")
        if caller.owner and (allowed := await self.allowance(caller)).cap is not None:
            owners.check(allowed, await asyncio.to_thread(estimator.minimum_budget))
        async with self._one_more_running(caller, estimator.plan.batch):
            expected = await in_background(lambda: admitted_cost(estimator, self._spending_limit))
            await self.resources.check_can_run(estimator.plan)
            plan = estimator.plan.model_copy(update={"owner": caller.owner})
            start, batch = start_of(plan, estimator.library, debate_id, expected)
            more = more or Batch()
            whole = Batch({**batch.entries, **more.entries, **spans.callers_trace()}, {**batch.events, **more.events})
            await self._runner.start(debate_id, lambda: self._store.create(start, whole))
        return fold([start, *whole.events.values()])

    async def watch(
        self, caller: Caller, debate_id: str, *, after: int = 0, tokens: bool = False
    ) -> AsyncGenerator[Event, None]:
        debate_id = await self._resolve(caller, debate_id)
        events = follow(
            self._store,
            debate_id,
            after=after,
            tokens=tokens,
            when_quiet=self._check_alive,
            # A server has many viewers, and runs nearly all their debates itself.
            poll_seconds=2.0 if self.resources.hosted else 0.25,
            runs_here=lambda: debate_id in self._runner,
        )
        async with aclosing(events):
            async for event in events:
                yield event

    async def wait(self, caller: Caller, debate_id: str, seconds: float | None = None) -> Debate:
        debate_id = await self._resolve(caller, debate_id)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._runner.join(debate_id)
                await self._until_stopped(caller, debate_id)
        return await self.get(caller, debate_id)

    async def answer(self, caller: Caller, debate_id: str, answer: str | None) -> Debate:
        caller.require("write")
        if answer is not None:
            answer = storable(answer).strip()
            if not answer:
                raise InputError("The answer is empty. Give one, or skip the question.")
            check_length("The answer", answer, limits.ANSWER_CHARACTERS)
            answer = self.masking().text(answer, "answer")
        standing = await self.standing(caller, debate_id)
        debate = await self.get(caller, standing.summary.id)
        run.answering(standing, debate, answer)
        await self._plan_to_go_on(debate.id)
        return await self._restart(caller, standing, lambda current: run.answering(current, debate, answer))

    async def resume(self, caller: Caller, debate_id: str, budget: float | None, deadline: float | None) -> Debate:
        caller.require("write")
        new = NewLimits.checked(budget, deadline)
        return await self.take_up(caller, await self.standing(caller, debate_id), new)

    async def take_up(self, caller: Caller, standing: StoredState, new: NewLimits | None = None) -> Debate:
        """Resume. `new` is given when the user asks for it, and only then is a completed debate taken up."""
        caller.require("write")
        debate = await self.get(caller, standing.summary.id)
        if debate.status == "completed" and not (new and debate.can_be_made_good):
            return debate
        async with nullcontext() if debate.status in UNFINISHED else self._one_more_running(caller, debate.batch):
            return await self._go_on(caller, standing, debate, new or NewLimits())

    async def rejudge(self, caller: Caller, debate_id: str, judge: Judges, budget: float | None) -> Debate:
        """Start a debate that replays this one's transcript to other judges."""
        caller.require("write")
        parent, new = await self.get(caller, debate_id), NewLimits.checked(budget, None)
        request, own, _ = read_options(parent.question, {"judge": judge})
        rejudging.check_can_be_rejudged(parent, request.judge)
        if caller.auth_type != "local":
            self._check_remote(request, [])
        plan, replay = await self.stored_plan(parent.id), await self._store.replay(parent.id)
        in_force = limits_in_force(plan, replay.entries, (await self._store.standing(parent.id)).epoch)
        in_force = in_force.model_copy(update={"budget": new.budget or in_force.budget})
        private = plan.private or self._catalogue.settings.defaults.private
        catalogue = self._catalogue.with_own(own).with_effort(plan.request.effort)
        judges = await ready_judges(catalogue, request.judge, private=private, budgeted=in_force.budget is not None)
        plan = rejudging.rejudged_plan(parent, plan.model_copy(update={"private": private}), judges, in_force)
        estimator = await checked_again(plan, Library(await self._documents(parent.id)))
        more = rejudging.copied(plan, replay.entries, await self._store.keyed_events(parent.id))
        return await self.start(caller, estimator, str(uuid.uuid4()), more)

    async def cancel(self, caller: Caller, debate_id: str) -> Debate:
        caller.require("write")
        standing = await self.standing(caller, debate_id)
        lost = await self._in_flight(standing)
        await self._store.claim(
            standing.summary.id,
            Epoch(standing.epoch.run + 1),
            # A call that has come back since would be counted twice. A resume accounts for the others.
            lambda current: run.cancelling(current, lost if current.last_seq == standing.last_seq else {}),
        )
        await self._runner.stop(standing.summary.id)
        return await self.get(caller, standing.summary.id)

    async def delete(self, caller: Caller, debate_id: str, *, scrub: bool = True) -> list[str]:
        """Returns where it is gone from. A bucket that is away loses its copy when it is back."""
        caller.require("write")
        standing, archivist = await self.standing(caller, debate_id), self.resources.archivist
        debate_id = standing.summary.id
        if archivist:
            await archivist.disown_if_foreign(debate_id)
        await self._store.delete(debate_id, (await self._in_flight(standing)).values(), scrub=scrub)
        await self._runner.stop(debate_id)
        self.resources.locks.discard(debate_id)
        return ["store", "s3"] if archivist and await archivist.remove_now(debate_id) else ["store"]

    async def get(self, caller: Caller, debate_id: str) -> Debate:
        return fold(await self._store.events(await self._resolve(caller, debate_id)))

    async def standing(self, caller: Caller, debate_id: str) -> StoredState:
        return await self._store.standing(await self._resolve(caller, debate_id))

    async def page(
        self,
        caller: Caller,
        *,
        limit: int = 20,
        status: Status | None = None,
        protocol: str | None = None,
        q: str | None = None,
        cursor: str | None = None,
        batch: str | None = None,
        parent: str | None = None,
        owner: str | None = None,
    ) -> DebateList:
        if not 1 <= limit <= _MAX_PAGE:
            raise InputError(f"The limit is {limit}. Give one from 1 to {_MAX_PAGE:,}.")
        if status is not None and status not in get_args(Status):
            raise InputError(f"There is no status {status!r}. Use one of: {', '.join(get_args(Status))}.")
        if protocol is not None:
            protocol_named(protocol)
        check_length("The search", q or "", _SEARCH_CHARACTERS)
        selection = Selection(
            caller.sees_only, (status,) if status else (), q or "", protocol, batch_named(batch) if batch else ""
        )
        if owner:
            if caller.sees_only not in (None, owner):
                return DebateList(debates=[], total=0)
            selection = replace(selection, owner=storable(owner))
        if parent:
            selection = replace(selection, parent=await self._resolve(caller, parent))
        return await self._store.page(selection, limit, cursor)

    async def active(self, caller: Caller) -> DebateList:
        """Those that are waiting their turn, running or paused."""
        return await self._store.page(Selection(caller.sees_only, UNFINISHED), _MOST_ACTIVE)

    async def passages(self, caller: Caller, debate_id: str) -> list[Passage]:
        debate = await self.get(caller, debate_id)
        return await asyncio.to_thread(passages_of, debate, await self._documents(debate.id))

    async def allowance(self, caller: Caller) -> Allowance:
        return await self._store.allowance(caller.client_name)

    async def check_alive(self, caller: Caller, debate_id: str) -> None:
        """Raise StateError if the debate has lost its process, and will not be taken up."""
        await self._check_alive(await self.standing(caller, debate_id))

    async def stored_plan(self, debate_id: str) -> Plan:
        return Plan.model_validate_json(await self._store.entry(debate_id, PLAN_KEY))

    def masking(self) -> Masking:
        entries = self._catalogue.settings.models.values()
        return Masking(self._catalogue.keys.secrets(name for entry in entries for name in entry.variables))

    @property
    def _spending_limit(self) -> float:
        return self._catalogue.settings.defaults.spending_limit

    async def _resolve(self, caller: Caller, prefix: str) -> str:
        # Without a wait, a viewer who comes straight from `create` is in place before the first call is made.
        if caller.sees_only is None and prefix in self._runner:
            return prefix
        return await self._store.resolve(prefix, caller.sees_only)

    async def _check_alive(self, standing: StoredState) -> None:
        """The viewers of a debate that has lost its process wait, if this server is about to take it up."""
        is_ours = not self.resources.local or standing.summary.owner == LOCAL_CALLER.owner
        if not (self.resources.hosted and is_ours):
            await self._runner.check_alive(standing)

    @asynccontextmanager
    async def _one_more_running(self, caller: Caller, batch: str | None) -> AsyncIterator[None]:
        """Each owner starts one debate at a time, so that the limit on running debates holds against a burst.

        Rows are counted apart, so that a batch does not keep its owner from asking.
        """
        if caller.may("admin"):
            yield
            return
        async with self._turns.of(caller.client_name):
            most = self._catalogue.settings.server.running_per_owner
            running = await self._store.count(Selection(caller.owner, UNFINISHED, batch=ALL_BATCHES if batch else ""))
            if running >= most:
                raise (NoPlaceError if batch else LimitError)(
                    f"You have {running} debates running or paused and the limit is {most}. Wait for one, or cancel it."
                )
            yield

    def _check_remote(self, request: Request, files: Sequence[File]) -> None:
        """A remote caller gets the catalogue only, and can name no path or address for the server to open."""
        known = self._catalogue.ids()
        for name in (*request.models, *request.judge):
            if name not in known and not self._catalogue.is_in_process(name):
                cause = f"This server has no model {one_line(name, 80)!r}.{did_you_mean(name, known)} "
                raise InputError(cause, Action("models"), " lists those that it has.")
        if not all(isinstance(file, Held) for file in files):
            raise InputError("A server opens no path or URL. Send the file's content as an attachment.")

    async def _plan(
        self,
        caller: Caller,
        request: Request,
        acted: list[OwnModel],
        files: Sequence[File],
        past: Past,
        functions: Functions,
    ) -> Estimator:
        masking, catalogue, toolbox = self.masking(), self._catalogue, self.resources.toolbox
        request, defaults, inherited = masking.request(request), catalogue.settings.defaults, {}
        candidate = candidate_of(request, defaults, Calibrations(self.resources.home.folder))
        if request.follow_up is not None:
            parent = await self.get(caller, request.follow_up)
            request = restricted_like(parent, request, defaults)
            if parent.imported:
                past, starting = await follow_ups.following(parent, request, files, defaults, toolbox, masking)
                return await make_plan(request, catalogue.with_own(acted), past, starting, candidate, functions)
            plan = await self.stored_plan(parent.id)
            past = Past([*plan.earlier, as_earlier(parent)], parent, plan)
            before = (catalogue.own_model(model) for model in plan.speakers if model.in_process)
            acted = [*filter(None, before), *acted]
            if protocol_named(request.protocol).adds_to_earlier_sources or not files:
                inherited = await self._documents(parent.id)
        past = replace(past, earlier=list(map(masking.earlier, past.earlier)))
        starting = await starting_sources(request, files, defaults, toolbox, past.plan, inherited, masking)
        return await make_plan(request, catalogue.with_own(acted), past, starting, candidate, functions)

    async def _go_on(self, caller: Caller, standing: StoredState, debate: Debate, new: NewLimits) -> Debate:
        if debate.imported:
            raise follow_ups.cannot_go_on(debate)
        if debate.status in ("created", "running"):
            await self._runner.check_free(standing)
        plan = await self._plan_to_go_on(debate.id)
        check_allowed(plan.models, private=False, budgeted=new.budget is not None)
        entries = (await self._store.replay(debate.id)).entries
        before = limits_in_force(plan, entries, standing.epoch)
        if debate.status == "completed":
            return await self._restart(caller, standing, lambda current: run.reopening(current, entries, before, new))
        if any(asked.expires_at and asked.expires_at > now() for asked in debate.pending_questions):
            if changed := run.new_limits(standing, before, new):
                await self._store.claim(debate.id, Epoch(standing.epoch.run + 1), lambda _: Batch(changed))
            return debate
        events = await self._store.events(debate.id)
        return await self._restart(caller, standing, lambda current: run.resuming(current, events, before, new))

    async def _restart(self, caller: Caller, seen: StoredState, decide: Callable[[StoredState], Batch]) -> Debate:
        """Start the run after the one `seen`. If another process got there first, the claim is refused."""
        debate_id, epoch = seen.summary.id, Epoch(seen.epoch.run + 1, born=seen.epoch.born)
        restarted: Debate | None = None

        async def claim() -> Epoch:
            nonlocal restarted
            await self._store.claim(debate_id, epoch, decide)
            restarted = await self.get(caller, debate_id)
            return epoch

        await self._runner.start(debate_id, claim)
        assert restarted is not None
        return restarted

    async def _until_stopped(self, caller: Caller, debate_id: str) -> None:
        standing = await self._store.standing(debate_id)
        if standing.summary.status in ("created", "running"):
            async with aclosing(self.watch(caller, debate_id, after=standing.last_seq)) as events:
                async for event in events:
                    if isinstance(event, DebatePaused | DebateEnd):
                        return

    async def _in_flight(self, standing: StoredState) -> dict[str, StoredEvent]:
        if standing.summary.status != "running":
            return {}
        debate_id = standing.summary.id
        journal = Journal(self._store, debate_id, standing.epoch, await self._store.replay(debate_id))
        return lost_calls(journal, await self.stored_plan(debate_id))

    async def _documents(self, debate_id: str) -> dict[str, Document]:
        stored = await self._store.entries(debate_id, source_key(""))
        return {
            name: Document.model_validate_json(stored[name]) for name in sorted(stored, key=lambda name: int(name[1:]))
        }

    async def _plan_to_go_on(self, debate_id: str) -> Plan:
        plan = with_current_models(await self.stored_plan(debate_id), self._catalogue)
        protocol_of_plan(plan)
        await self.resources.check_can_run(plan)
        return plan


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
