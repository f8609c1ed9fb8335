"""Takes up debates whose process is gone, and those whose question to the user has expired."""

import logging
from datetime import UTC, datetime

from hemicycle.core.access import HOME_USER, LOCAL_CALLER
from hemicycle.core.data import now
from hemicycle.core.errors import HemicycleError, NotFoundError, ServerError, StateError, StorageError
from hemicycle.engine.runners.run import end
from hemicycle.engine.service import UNFINISHED, Service
from hemicycle.store.debates import Selection
from hemicycle.store.records import StoredState

_NEVER = datetime.max.replace(tzinfo=UTC)

log = logging.getLogger("hemicycle")


class Recovery:
    """A local server takes up only the debates that it started."""

    def __init__(self, service: Service) -> None:
        self._service, self._resources = service, service.resources
        self._unfinished = Selection(LOCAL_CALLER.owner if service.resources.local else None, UNFINISHED, batch=None)
        self._not_before: dict[tuple[str, int], datetime] = {}
        """By debate and run: when its pause expires. One that cannot be taken up here is never due."""

    async def sweep(self) -> None:
        found = await self._resources.store.runs(self._unfinished)
        self._not_before = {run: self._not_before[run] for run in found if run in self._not_before}
        for run, status in found.items():
            due = self._not_before.get(run)
            if (due and due > now()) or not (status == "paused" or await self._resources.runner.is_abandoned(*run)):
                continue
            try:
                standing = await self._resources.store.standing(run[0])
                if standing.epoch.run == run[1]:
                    await self._take_up(standing)
            except (NotFoundError, StateError):
                # Deleted, answered or taken by another process in the meantime.
                continue

    async def _take_up(self, standing: StoredState) -> None:
        debate_id, run = standing.summary.id, (standing.summary.id, standing.epoch.run)
        if standing.summary.status not in self._unfinished.statuses:
            return
        if standing.summary.status == "paused" and standing.summary.owner is None:
            # It was asked at the command line, whose user decides when to pay for the rest.
            self._not_before[run] = _NEVER
            return
        try:
            plan = await self._service.stored_plan(debate_id)
            if plan.functions or any(
                model.in_process and not self._resources.catalogue.own_model(model) for model in plan.models
            ):
                self._not_before[run] = _NEVER
                return
            debate = await self._service.take_up(HOME_USER, standing)
        except (NotFoundError, ServerError, StateError, StorageError):
            raise
        except Exception as error:
            # Its viewers would otherwise wait for ever, and the debates after it never be taken up.
            unreadable = f"This release cannot read the debate's plan ({type(error).__name__}). Upgrade, and resume."
            cause = str(error) if isinstance(error, HemicycleError) else unreadable
            log.warning("Debate %s cannot go on. %s", debate_id[:8], cause)
            self._not_before[run] = _NEVER
            await end(self._resources.store, debate_id, standing.epoch, "error", cause)
            return
        if expiries := [asked.expires_at for asked in debate.pending_questions if asked.expires_at]:
            self._not_before[run] = max(expiries)
