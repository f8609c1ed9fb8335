"""What the user can do to a debate, as the entries and events that each act commits."""

from collections.abc import Mapping

from hemicycle.core.data import Data
from hemicycle.core.debate import Debate, DebateSummary, Phase
from hemicycle.core.errors import StateError
from hemicycle.core.events import DebateEnd, DebateResumed, StoredEvent, UserAnswered, WarningRaised
from hemicycle.core.phrases import say
from hemicycle.core.plan import RunLimits, UserReply, limits_key, reply_key
from hemicycle.core.request import NewLimits
from hemicycle.floor.entries import Owed, Retry, owed_key, reopened_key, retry_key
from hemicycle.store.records import Batch, Epoch, Standing


def cancelling(standing: Standing, lost: Mapping[str, StoredEvent]) -> Batch:
    """`lost` accounts for the calls in flight."""
    summary = standing.summary
    if summary.status not in ("created", "running", "paused"):
        raise wrong_state(summary, "there is nothing to cancel")
    return Batch(events={**lost, f"end/{standing.epoch.run + 1}": DebateEnd(debate_id=summary.id, status="cancelled")})


def interrupting(standing: Standing) -> Batch:
    summary = standing.summary
    if summary.status not in ("created", "running"):
        raise wrong_state(summary, "there is nothing to interrupt")
    return Batch(events={f"end/{standing.epoch.run + 1}": DebateEnd(debate_id=summary.id, status="interrupted")})


def taking_over(standing: Standing, epoch: Epoch) -> Batch:
    """A worker's attempt at a run, which may have ended or been replaced while it waited."""
    if standing.summary.status not in ("created", "running") or standing.epoch.run != epoch.run:
        raise wrong_state(standing.summary, "this run is over")
    return Batch()


def answering(standing: Standing, debate: Debate, answer: str | None, *, expired: bool = False) -> Batch:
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


def resuming(standing: Standing, debate: Debate, before: RunLimits, new: NewLimits) -> Batch:
    """Start a stopped debate again; or go on from a pause whose time is up."""
    if standing.summary.status == "completed":
        raise wrong_state(standing.summary, "there is nothing to resume")
    paused = standing.summary.status == "paused"
    ended = answering(standing, debate, None, expired=True) if paused else Batch()
    resumed = DebateResumed(phase=_phase_reached(debate), budget=new.budget, deadline=new.deadline)
    return Batch(
        {**ended.entries, **new_limits(standing, before, new)},
        {**ended.events, f"resumed/{standing.epoch.run + 1}": resumed},
    )


def reopening(standing: Standing, entries: Mapping[str, str], before: RunLimits, new: NewLimits) -> Batch:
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


def new_limits(standing: Standing, before: RunLimits, new: NewLimits) -> dict[str, Data]:
    """A new budget covers the whole debate. A new deadline counts from now."""
    changes = new.model_dump(exclude_none=True)
    if new.deadline:
        changes["deadline_from"] = standing.running_seconds
    return {limits_key(standing.epoch.run + 1): before.model_copy(update=changes)} if changes else {}


def wrong_state(summary: DebateSummary | Debate, consequence: str) -> StateError:
    status = "has failed" if summary.status == "error" else f"is {summary.status}"
    return StateError(
        f"Debate {summary.id[:8]} {status}, so {consequence}. See `hemicycle debate show {summary.id[:8]}`."
    )


def _phase_reached(debate: Debate) -> Phase:
    if debate.stop_reason:
        return "verdict"
    turns = [*debate.opening_turns, *(turn for held in debate.rounds for turn in held.turns)]
    return turns[-1].phase if turns else "opening"
