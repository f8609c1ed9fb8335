"""One run of a debate, which every runner calls, and what the user can do to a debate between runs."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress

from hemicycle.core.data import Data
from hemicycle.core.debate import Debate, DebateSummary, Remedy, Status
from hemicycle.core.errors import Action, HemicycleError, InputError, StateError, StorageError
from hemicycle.core.events import (
    DebateEnd,
    DebateResumed,
    ErrorRaised,
    PhaseStart,
    StoredEvent,
    UserAnswered,
    WarningRaised,
)
from hemicycle.core.fold import fold
from hemicycle.core.locale import say
from hemicycle.core.plan import PLAN_KEY, Plan, RunLimits, Seat, UserReply, limits_key, reply_key
from hemicycle.core.request import BUILT_IN_PROTOCOLS, NewLimits
from hemicycle.core.text import one_line
from hemicycle.floor import spans
from hemicycle.floor.floor import Failed, Floor, Paused
from hemicycle.floor.journal import Journal, Owed, Retry, lost_calls, owed_key, reopened_key, retry_key
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.gateway import Gateway
from hemicycle.protocols.registry import protocol_of_plan
from hemicycle.rules.privacy import may_be_pasted
from hemicycle.store.debates import Store
from hemicycle.store.records import Batch, Epoch, FencedError, StoredState
from hemicycle.tools.toolbox import Toolbox


async def run(
    store: Store, gateway: Gateway, toolbox: Toolbox, catalogue: Catalogue, debate_id: str, epoch: Epoch
) -> None:
    """Whatever ends the run is recorded. Faults of the store or of this program are also raised."""
    try:
        await _play(store, gateway, toolbox, catalogue, debate_id, epoch)
    except (Paused, FencedError):
        pass
    except Failed as error:
        await end(store, debate_id, epoch, "error", str(error), error.remedy)
    except Exception as error:
        if isinstance(error, StorageError) and epoch.attempt:
            # A runner that counts attempts will make another.
            raise
        with suppress(HemicycleError):
            protocol = (await store.standing(debate_id)).summary.protocol
            where = "Hemicycle" if protocol in BUILT_IN_PROTOCOLS else f"the protocol {protocol}, or in Hemicycle,"
            fault = f"A fault in {where} stopped the debate ({one_line(repr(error))}). Please report it."
            await end(store, debate_id, epoch, "error", str(error) if isinstance(error, HemicycleError) else fault)
        raise


async def end(
    store: Store, debate_id: str, epoch: Epoch, status: Status, error: str | None = None, remedy: Remedy | None = None
) -> None:
    events: dict[str, StoredEvent] = {f"error/{epoch.run}": ErrorRaised(error=error, remedy=remedy)} if error else {}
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
    journal = Journal(store, debate_id, epoch, replay, unwatched=plan.batch is not None)
    limits = limits_in_force(plan, replay.entries, epoch)
    floor = Floor(plan, limits, journal, gateway, toolbox, catalogue.settings.defaults.spending_limit)
    if plan.owner is not None:
        floor.monthly_cap = (await store.allowance(plan.owner)).cap
    await journal.commit(events=lost_calls(journal, plan))
    try:
        with spans.workflow(plan, journal, unremarkable=(Paused,)) as trace:
            await journal.commit(trace)
            verdict = await protocol_of_plan(plan).run(floor)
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
        if seat.model.in_process:
            # Another object of the same name may have another residency, or price.
            found = catalogue.own_model(seat.model)
            return seat.model_copy(update={"model": found._spec}) if found else seat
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


def cancelling(standing: StoredState, lost: Mapping[str, StoredEvent]) -> Batch:
    """`lost` accounts for the calls in flight."""
    summary = standing.summary
    if summary.status not in ("created", "running", "paused"):
        raise wrong_state(summary, "there is nothing to cancel")
    return Batch(events={**lost, f"end/{standing.epoch.run + 1}": DebateEnd(debate_id=summary.id, status="cancelled")})


def interrupting(standing: StoredState) -> Batch:
    summary = standing.summary
    if summary.status not in ("created", "running"):
        raise wrong_state(summary, "there is nothing to interrupt")
    return Batch(events={f"end/{standing.epoch.run + 1}": DebateEnd(debate_id=summary.id, status="interrupted")})


def taking_over(standing: StoredState, epoch: Epoch) -> Batch:
    """A worker's attempt at a run, which may have ended or been replaced while it waited."""
    if standing.summary.status not in ("created", "running") or standing.epoch.run != epoch.run:
        raise wrong_state(standing.summary, "this run is over")
    return Batch()


def answering(standing: StoredState, debate: Debate, answer: str | None, *, expired: bool = False) -> Batch:
    """End a pause, with the user's answer or without one."""
    if standing.summary.status != "paused" or not debate.pending_questions:
        raise wrong_state(standing.summary, "it is not waiting for an answer")
    number = debate.pending_questions[0].round_number
    key, code = reply_key(number), "question_expired" if expired else "question_skipped"
    said: StoredEvent = (
        WarningRaised(code=code, message=say(code, debate.language, round=number))
        if answer is None
        else UserAnswered(answer=answer, round=number)
    )
    return Batch({key: UserReply(answer=answer)}, {key: said, f"resumed/{standing.epoch.run + 1}": DebateResumed()})


def resuming(standing: StoredState, events: Sequence[StoredEvent], before: RunLimits, new: NewLimits) -> Batch:
    """Start a stopped debate again; or go on from a pause whose time is up."""
    if standing.summary.status == "completed":
        raise wrong_state(standing.summary, "there is nothing to resume")
    paused = standing.summary.status == "paused"
    ended = answering(standing, fold(events), None, expired=True) if paused else Batch()
    reached = next((event.phase for event in reversed(events) if isinstance(event, PhaseStart)), "opening")
    resumed = DebateResumed(phase=reached, budget=new.budget, deadline=new.deadline)
    return Batch(
        {**ended.entries, **new_limits(standing, before, new)},
        {**ended.events, f"resumed/{standing.epoch.run + 1}": resumed},
    )


def reopening(standing: StoredState, entries: Mapping[str, str], before: RunLimits, new: NewLimits) -> Batch:
    """Start a completed debate again, to make the speeches that it is owed."""
    run = standing.epoch.run
    if standing.summary.status != "completed" or owed_key(run) not in entries:
        raise wrong_state(standing.summary, "there is nothing to resume")
    owed = Owed.model_validate_json(entries[owed_key(run)])
    again = {retry_key(entries, place): Retry() for place in owed.places}
    resumed = DebateResumed(phase="verdict", budget=new.budget, deadline=new.deadline, reopened=True)
    return Batch(
        {**again, reopened_key(run + 1): owed, **new_limits(standing, before, new)}, {f"resumed/{run + 1}": resumed}
    )


def new_limits(standing: StoredState, before: RunLimits, new: NewLimits) -> dict[str, Data]:
    """A new budget covers the whole debate. A new deadline counts from now."""
    changes = new.model_dump(exclude_none=True)
    if new.deadline:
        changes["deadline_from"] = standing.running_seconds
    return {limits_key(standing.epoch.run + 1): before.model_copy(update=changes)} if changes else {}


def wrong_state(summary: DebateSummary | Debate, consequence: str) -> StateError:
    status = "has failed" if summary.status == "error" else f"is {summary.status}"
    return StateError(f"Debate {summary.id[:8]} {status}, so {consequence}. See ", Action("show", summary.id), ".")
