"""A new verdict on a stored transcript: the plan with its new judges, and what is copied from the first debate."""

import json
import re
from collections.abc import Mapping, Sequence

from pydantic import ConfigDict

from hemicycle.core import events as e
from hemicycle.core import limits
from hemicycle.core.data import Data
from hemicycle.core.debate import Debate, Notice
from hemicycle.core.errors import Action, InputError, Option, StateError
from hemicycle.core.locale import say
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import JUDGES_PHASES, Plan, Rejudging, RunLimits
from hemicycle.core.text import one_line
from hemicycle.protocols.registry import in_a_list, installed, protocol_named
from hemicycle.store.records import Batch

_REPLAYED = re.compile(r"/(outcome|decision|result|user|retry/\d+)$")
"""No request is among them, so the new debate starts with nothing spent."""
_OF_THE_FIRST_RUN = {"lost_calls", "steps_owed", "rejudged", "provider_busy"}
_TRANSCRIPT = (
    *(e.TurnStart, e.TurnEnd, e.SourceAdded, e.SourceRead, e.ToolCalled),
    *(e.StabilityMeasured, e.UserQuestion, e.UserAnswered),
)


class _Entry(Data):
    model_config = ConfigDict(extra="allow")


def check_can_be_rejudged(parent: Debate, names: Sequence[str]) -> None:
    if not 1 <= len(names) <= limits.MAX_JUDGES:
        raise InputError(
            Option("judge"), f" takes 1 to {limits.MAX_JUDGES} models and got {len(names)}. Name the new judge."
        )
    name, again = f"Debate {parent.id[:8]}", "Ask its question again, with that judge."
    if parent.imported:
        raise StateError(f"{name} was imported, and an export lacks some of what a judge needs to read. {again}")
    if parent.status != "completed" or parent.verdict is None:
        raise StateError(f"{name} has no verdict yet. Finish it with ", Action("resume", parent.id), ".")
    protocol = protocol_named(parent.protocol)
    if not protocol.judges_places:
        able = in_a_list([one.name for one in installed().values() if one.judges_places])
        raise InputError(f"{name} is of the protocol {parent.protocol}. Only {able} can be judged again. {again}")
    if not protocol.display.is_judged(parent.details) or (
        parent.verdict.type == "unopposed" and parent.protocol == "council"
    ):
        raise InputError(f"{name} had no judge, so there is none to replace. Ask its question again, as a debate.")


def rejudged_plan(parent: Debate, plan: Plan, judges: Sequence[ModelSpec], in_force: RunLimits) -> Plan:
    """It keeps the first debate's limits, which now serve the judge alone."""
    assert parent.verdict is not None
    seats = [plan.judges[0].model_copy(update={"model": model}) for model in {one.id: one for one in judges}.values()]
    first = {"judge": parent.verdict.synthesizer_model or "-", "answer": one_line(parent.verdict.answer or "-", 200)}
    notice = Notice(code="rejudged", message=say("rejudged", plan.language, debate=parent.id[:8], **first))
    changes = {
        "request": plan.request.model_copy(update={"judge": [model.id for model in judges], "budget": in_force.budget}),
        "asked": None,
        "seats": [seats[0] if seat.role == seats[0].role else seat for seat in plan.seats],
        "judges": seats,
        "rejudging": plan.rejudging or Rejudging(first_judges=plan.judges),
        "budget": in_force.budget,
        "deadline": in_force.deadline,
        "parent_id": parent.id,
        "batch": None,
        "functions": [],
        "warnings": [notice],
    }
    return plan.model_copy(update=changes)


def copied(plan: Plan, entries: Mapping[str, str], events: Mapping[str, e.StoredEvent]) -> Batch:
    """Under their own keys, so that the replay tells nothing twice."""
    places = protocol_named(plan.request.protocol).judges_places
    replayed = {
        key: _Entry.model_validate(json.loads(body))
        for key, body in entries.items()
        if _REPLAYED.search(key) and not key.startswith(places)
    }
    told: dict[str, e.StoredEvent] = {}
    judging = False
    for key, event in events.items():
        judging |= isinstance(event, e.PhaseStart) and event.phase in JUDGES_PHASES
        if isinstance(event, _TRANSCRIPT) and not key.startswith(places):
            told[key] = event
        elif isinstance(event, e.DebateResumed) and not judging:
            # It ends the seats' questions. Its own key is one that this debate's runs will need.
            told[f"first/{key}"] = e.DebateResumed(timestamp=event.timestamp)
        elif not judging and (
            isinstance(event, e.PhaseStart)
            or (isinstance(event, e.WarningRaised) and event.code not in _OF_THE_FIRST_RUN)
        ):
            told[key] = event
    return Batch(replayed, told)
