"""Holds the rows of batches. A row is a debate whose id follows from its owner, its batch and its key.

So the store is the only record of a batch, and whoever runs it again finds what was paid for.
"""

import asyncio
import hashlib
import json
import uuid
from collections.abc import Iterable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress

from hemicycle.core.access import Caller
from hemicycle.core.batches import AMPLE_BUDGET, ID_CHARACTERS, OpenedBatch, RowAnswer, RowOrder, batch_named
from hemicycle.core.concurrency import in_background
from hemicycle.core.debate import Estimate
from hemicycle.core.errors import InputError, NotFoundError, StateError
from hemicycle.core.fold import fold
from hemicycle.core.plan import PLAN_KEY, Plan
from hemicycle.core.request import NewLimits
from hemicycle.documents.attachments import Attached, read_attachments, refuse_pages
from hemicycle.engine.follow_ups import Past
from hemicycle.engine.options import File, Options
from hemicycle.engine.row_answers import row_answer
from hemicycle.engine.runners.run import limits_in_force, with_current_models
from hemicycle.engine.service import NoPlaceError, Service
from hemicycle.floor.journal import Journal, last_failures, spent
from hemicycle.protocols.shared.calibration import identity_of
from hemicycle.protocols.shared.estimate import Estimator
from hemicycle.store.debates import Selection
from hemicycle.store.records import Epoch, FencedError, Replay, StoredState

_ROW_IDS = uuid.UUID("3e0b6c51-8f27-4a9d-b1c4-52d7a6e09f18")
_AMPLE_SECONDS = 365 * 86_400.0
_PLACE_SECONDS = 0.5
_TERMS = {"request", "mode", "rounds", "decide", "length", "calibration", "private"}
_NO_TERMS = {
    "request": {"models", "panel", "judge", "file", "budget", "deadline"},
    "calibration": {"created_at", "figures"},
}


class Rows:
    """One caller's."""

    def __init__(self, service: Service, caller: Caller) -> None:
        self._service, self._caller = service, caller
        self._store, self._settings = service.resources.store, service.resources.catalogue.settings
        self._opened: Plan

    async def read(self, files: Sequence[File], *, private: bool, allow: Sequence[str]) -> Attached:
        if private or self._settings.defaults.private:
            refuse_pages(files, allow)
        return await read_attachments(files, self._service.resources.toolbox.fetch)

    async def open(self, template: str, options: Options) -> OpenedBatch:
        """Check the options, and name the batch. Nothing is stored."""
        estimator = await self._service.plan(self._caller, template, options, Past(foreign=True))
        self._opened = plan = estimator.plan
        return OpenedBatch(
            id=_id_of(estimator),
            models=[model.id for model in plan.models],
            language_given=plan.language_given,
            calibrated=plan.calibration is not None,
            concurrency=min(seat.model.max_concurrency for seat in plan.seats),
            most_at_once=None if self._caller.may("admin") else self._settings.server.running_per_owner,
            spending_limit=self._settings.defaults.spending_limit,
            warnings=plan.warnings,
        )

    async def estimate(self, question: str, options: Options) -> Estimate:
        return await self._service.estimate(self._caller, question, options)

    async def stored(self, batch: str, keys: Sequence[str]) -> dict[str, RowAnswer]:
        ids = {self._debate_id(batch, key): key for key in keys}
        found = {}
        for debate_id, standing in (await self._store.standings(list(ids))).items():
            # It may have been deleted since.
            with suppress(NotFoundError):
                found[ids[debate_id]] = await self._answer(debate_id, standing.epoch.run)
        return found

    def running(self, rows: int, at_once: int) -> AbstractAsyncContextManager[int]:
        return nullcontext(at_once)

    async def hold(
        self, batch: str, key: str, question: str, options: Options, order: RowOrder, seconds: float | None = None
    ) -> RowAnswer:
        """Start the row, take it up or join it; and give it once it has stopped, or as it stands after `seconds`."""
        self._caller.require("write")
        debate_id = self._debate_id(batch, key)
        standing = (await self._store.standings([debate_id])).get(debate_id)
        run = standing.epoch.run if standing else 1
        try:
            if standing is None:
                refusal = await self._start(debate_id, batch, question, options, order)
            elif standing.summary.status != "completed" and run == order.after_run:
                refusal = await self._take_up(standing, question, options, order)
            else:
                refusal = None
        except NoPlaceError:
            await asyncio.sleep(_PLACE_SECONDS)
            return RowAnswer(status="under_way")
        except StateError:
            # Something else is running this very row.
            refusal = None
        return refusal or await self._once_stopped(debate_id, run, seconds)

    async def delete(self, batch: str) -> int:
        self._caller.require("write")
        rows = await self._store.runs(Selection(self._caller.sees_only, batch=batch_named(batch)))
        await self._delete(debate_id for debate_id, _ in rows)
        return len(rows)

    async def delete_rows(self, batch: str, keys: Iterable[str]) -> None:
        await self._delete(self._debate_id(batch, key) for key in keys)

    async def _delete(self, debate_ids: Iterable[str]) -> None:
        try:
            for debate_id in debate_ids:
                with suppress(NotFoundError):
                    await self._service.delete(self._caller, debate_id, scrub=False)
        finally:
            await self._store.database.scrub()

    def _debate_id(self, batch: str, key: str) -> str:
        if len(batch := batch_named(batch)) != ID_CHARACTERS:
            raise InputError("A row belongs to one batch. Give that batch's id.")
        return str(uuid.uuid5(_ROW_IDS, json.dumps([self._caller.owner, batch, key])))

    async def _plan(self, question: str, options: Options, order: RowOrder) -> Estimator:
        """Under a budget, it is first planned with all the money that it could want."""
        options = options | {"no_questions": True, "budget": None if order.room is None else AMPLE_BUDGET}
        past = Past(foreign=True, template=self._service.masking().text(order.template, "question"))
        return await self._service.plan(self._caller, question, options, past)

    async def _start(
        self, debate_id: str, batch: str, question: str, options: Options, order: RowOrder
    ) -> RowAnswer | None:
        estimator = await self._plan(question, options, order)
        changes: dict[str, object] = {"batch": batch_named(batch)}
        if order.room is not None:
            if (needs := await in_background(estimator.unhurried_budget)) > order.room:
                return RowAnswer(status="no_room", needs=needs)
            budget = min(order.room, self._settings.defaults.budget or AMPLE_BUDGET) or None
            changes |= {"budget": budget, "request": estimator.plan.request.model_copy(update={"budget": budget})}
        estimator.plan = estimator.plan.model_copy(update=changes)
        await self._service.start(self._caller, estimator, debate_id)
        return None

    async def _take_up(
        self, standing: StoredState, question: str, options: Options, order: RowOrder
    ) -> RowAnswer | None:
        debate_id = standing.summary.id
        if standing.summary.status in ("created", "running"):
            await self._service.resources.runner.check_free(standing)
        plan, replay = await self._service.stored_plan(debate_id), await self._store.replay(debate_id)
        await self._service.resources.toolbox.functions.find(plan.functions_key, plan.functions, options.get("tools"))
        # A resume can replace a limit, and cannot lift it.
        before, deadline = limits_in_force(plan, replay.entries, standing.epoch), options.get("deadline")
        new = NewLimits(deadline=deadline or self._settings.defaults.deadline or (before.deadline and _AMPLE_SECONDS))
        if order.room is not None or before.budget is not None:
            needs = await in_background((await self._plan(question, options, order)).unhurried_budget)
            if order.room is not None and needs > order.room:
                return RowAnswer(status="no_room", needs=needs)
            budget = self._charged(debate_id, replay) + (2 * needs if order.room is None else order.room)
            new = new.model_copy(update={"budget": budget or None})
        await self._service.take_up(self._caller, standing, new)
        return None

    async def _once_stopped(self, debate_id: str, run: int, seconds: float | None) -> RowAnswer:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._service.resources.runner.join(debate_id)
                if (answer := await self._answer(debate_id, run)).status != "under_way":
                    return answer
                await self._service.wait(self._caller, debate_id)
        return await self._answer(debate_id, run)

    async def _answer(self, debate_id: str, run: int) -> RowAnswer:
        debate = fold(await self._store.events(debate_id))
        answer = row_answer(debate, run, self._settings.poll.min_probability)
        is_plain = answer.status == "answered" and answer.cost_usd is not None and not debate.usage.approximate
        if is_plain and not any(turn.error for turn in debate.turns):
            return answer
        try:
            replay = await self._store.replay(debate_id)
        except FencedError:
            # It was deleted this very moment.
            return answer
        away = [one.message for one in last_failures(replay.entries) if one.passing or one.lasting]
        return answer.model_copy(
            update={"outage": next(iter(away), ""), "charged_usd": self._charged(debate_id, replay)}
        )

    def _charged(self, debate_id: str, replay: Replay) -> float:
        plan = with_current_models(
            Plan.model_validate_json(replay.entries[PLAN_KEY]), self._service.resources.catalogue
        )
        return spent(
            Journal(self._store, debate_id, Epoch(0), replay), {model.id: model.price for model in plan.models}
        )


def _id_of(estimator: Estimator) -> str:
    """A corrected price, address, key or budget leaves it as it is. Another model behind an id does not."""
    plan = estimator.plan
    # Without defaults, so that a field added in a later release changes no id.
    terms = plan.model_dump(
        mode="json", include={*_TERMS, plan.request.protocol}, exclude=_NO_TERMS, exclude_defaults=True
    )
    terms["language"] = plan.language if plan.language_given else None
    seats = [
        (
            seat.role,
            seat.model.id,
            seat.model.name if seat.model.provider == "scripted" else identity_of(seat.model).name,
            seat.model.provider,
            seat.model.effort,
            seat.persona.description,
        )
        for seat in (*plan.seats, *plan.judges[: None if estimator.protocol.hears_every_judge else 1])
    ]
    texts = [one.model_dump(include={"text", "images"}) for one in estimator.library.documents.values()]
    tools = [tool.model_dump() for tool in plan.functions]
    return hashlib.sha256(json.dumps([terms, seats, texts, tools]).encode()).hexdigest()[:ID_CHARACTERS]
