"""One run of a debate: from the top of its protocol to a verdict, a pause or a failure. Every runner calls this."""

import asyncio
from contextlib import suppress

from hemicycle.core.debate import Status
from hemicycle.core.errors import DebateFailedError, HemicycleError, InputError, StorageError
from hemicycle.core.events import DebateEnd, ErrorRaised, StoredEvent
from hemicycle.core.plan import PLAN_KEY, Plan, RunLimits, Seat, UserReply, limits_key, reply_key
from hemicycle.core.text import one_line
from hemicycle.evidence.toolbox import Toolbox
from hemicycle.floor.entries import lost_calls
from hemicycle.floor.floor import Floor, Paused
from hemicycle.floor.journal import Journal
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.gateway import Gateway
from hemicycle.protocols.registry import definition_of
from hemicycle.rules.privacy import may_be_pasted
from hemicycle.store.debates import Store
from hemicycle.store.records import Batch, Epoch, FencedError


async def run(
    store: Store, gateway: Gateway, toolbox: Toolbox, catalogue: Catalogue, debate_id: str, epoch: Epoch
) -> None:
    """Whatever ends the run is recorded. Faults of the store or of this program are also raised."""
    try:
        await _play(store, gateway, toolbox, catalogue, debate_id, epoch)
    except (Paused, FencedError):
        pass
    except DebateFailedError as error:
        await end(store, debate_id, epoch, "error", str(error))
    except Exception as error:
        if isinstance(error, StorageError) and epoch.attempt:
            # A runner that counts attempts will make another.
            raise
        fault = f"A fault in Hemicycle stopped the debate ({one_line(repr(error))}). Please report it."
        with suppress(HemicycleError):
            await end(store, debate_id, epoch, "error", str(error) if isinstance(error, HemicycleError) else fault)
        raise


async def end(store: Store, debate_id: str, epoch: Epoch, status: Status, error: str | None = None) -> None:
    events: dict[str, StoredEvent] = {f"error/{epoch.run}": ErrorRaised(error=error)} if error else {}
    with suppress(FencedError):
        await store.write(debate_id, epoch, Batch(events=events | _end(debate_id, epoch, status)))


def _end(debate_id: str, epoch: Epoch, status: Status) -> dict[str, StoredEvent]:
    return {f"end/{epoch.run}": DebateEnd(debate_id=debate_id, status=status)}


async def _play(
    store: Store, gateway: Gateway, toolbox: Toolbox, catalogue: Catalogue, debate_id: str, epoch: Epoch
) -> None:
    replay = await store.replay(debate_id)
    plan = Plan.model_validate_json(replay.entries[PLAN_KEY])
    if epoch.run > 1:
        plan = with_current_models(plan, catalogue)
    plan = _closed_by_answers(plan, replay.entries)
    # Before the clock starts, so that importing SDKs eats into no deadline.
    await asyncio.gather(*map(gateway.prepare, plan.models))
    journal = Journal(store, debate_id, epoch, replay)
    limits = limits_in_force(plan, replay.entries, epoch)
    floor = Floor(plan, limits, journal, gateway, toolbox, catalogue.settings.defaults.spending_limit)
    if plan.owner is not None:
        floor.monthly_cap = (await store.allowance(plan.owner)).cap
    await journal.commit(events=lost_calls(journal, plan))
    try:
        verdict = await definition_of(plan).run(floor)
    except asyncio.CancelledError:
        # Time spent waiting for the calls that are now dropped counts against the deadline too.
        with suppress(HemicycleError):
            await store.write(debate_id, epoch, Batch(), journal.running_seconds)
            after = Journal(store, debate_id, epoch, await store.replay(debate_id))
            await after.commit(events=lost_calls(after, plan))
        raise
    await floor.conclude(verdict, _end(debate_id, epoch, "completed"))


def _closed_by_answers(plan: Plan, entries: dict[str, str]) -> Plan:
    """What the user pastes in answer to a seat is material like any other."""
    replies = (entries.get(reply_key(number)) for number in range(1, plan.rounds + 1))
    pasted = any(may_be_pasted(UserReply.model_validate_json(reply).answer or "") for reply in replies if reply)
    return plan.model_copy(update={"pasted": True}) if pasted else plan


def limits_in_force(plan: Plan, entries: dict[str, str], epoch: Epoch) -> RunLimits:
    stored = (entries[key] for run in range(epoch.run, 0, -1) if (key := limits_key(run)) in entries)
    latest = next(stored, None)
    return RunLimits.model_validate_json(latest) if latest else RunLimits(budget=plan.budget, deadline=plan.deadline)


def with_current_models(plan: Plan, catalogue: Catalogue) -> Plan:
    """The same panel under today's settings, so that a corrected address, name or window takes effect on resume."""

    def current(seat: Seat) -> Seat:
        if seat.model.provider == "scripted":
            return seat
        try:
            return seat.model_copy(
                update={"model": catalogue.with_effort(plan.request.effort).spec(seat.model.id, seat.model)}
            )
        except InputError as error:
            # Its old address may be one that the user no longer trusts. The other seats can still go on.
            withdrawn = f"{seat.model.id} can no longer be called under today's settings. {error}"
            return seat.model_copy(update={"model": seat.model.model_copy(update={"withdrawn": withdrawn})})

    defaults = catalogue.settings.defaults
    return plan.model_copy(
        update={
            "seats": [current(seat) for seat in plan.seats],
            "judges": [current(judge) for judge in plan.judges],
            "reviewers": [current(reviewer) for reviewer in plan.reviewers],
            "private": plan.private or defaults.private,
            "allow": [name for name in plan.allow if not defaults.private or name in defaults.allow],
        }
    )
