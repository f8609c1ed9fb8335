"""Starts a chat's debate, unless the same chat's is still running, or the request says that it is a retry."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta

from hemicycle.core.data import now
from hemicycle.core.debate import Debate, DebateSummary
from hemicycle.core.errors import NotFoundError
from hemicycle.core.plan import PLAN_KEY, Plan
from hemicycle.hosting.callers_chamber import CallersChamber, Turnstile
from hemicycle.server.openai.chat import Chat
from hemicycle.store.debates import Store
from hemicycle.store.listing import Selection

# The official client waits ten minutes, three times. An older debate was started by some other request.
_RETRIED_WITHIN = timedelta(hours=2)
# A failure is told at once to the attempt that waits on it, and the client pauses for a minute at most.
_FAILED_WITHIN = timedelta(minutes=2)
_MOST_COMPARED = 200

_turnstile = Turnstile()


async def start_or_join(chamber: CallersChamber, store: Store, chat: Chat, headers: Mapping[str, str]) -> Debate:
    chamber = chamber.after(chat.past)
    if key := headers.get("idempotency-key"):
        return await chamber.create_once(_digest(chat, key), chat.question, chat.options)
    # A retry may come while the first attempt's debate is still being planned.
    async with _turnstile.of(_digest(chat, chamber.caller.client_name)):
        retried = headers.get("x-stainless-retry-count", "0") not in ("", "0")
        if debate_id := await _begun(store, chamber, chat, retried=retried):
            return await chamber.get(debate_id)
        return await chamber.create(chat.question, **chat.options)


def _digest(chat: Chat, salt: str) -> str:
    history = [past.model_dump() for past in chat.past.earlier]
    return hashlib.sha256(json.dumps([salt, chat.question, chat.options, history]).encode()).hexdigest()


async def _begun(store: Store, chamber: CallersChamber, chat: Chat, *, retried: bool) -> str | None:
    """The stored plans are the only record, so that a retry also finds its debate after the server has restarted."""
    recent = await store.page(
        Selection(chamber.caller.client_name, () if retried else ("created", "running")), _MOST_COMPARED
    )
    if not recent.debates:
        return None
    request, earlier = chamber.as_stored(chat.question, chat.options)
    for summary in recent.debates:
        if summary.question == request.question and summary.created_at > now() - _RETRIED_WITHIN:
            # An imported debate has no plan.
            with suppress(NotFoundError):
                plan = Plan.model_validate_json(await store.entry(summary.id, PLAN_KEY))
                if plan.request == request and plan.earlier == earlier:
                    return None if _failed_long_ago(summary) else summary.id
    return None


def _failed_long_ago(summary: DebateSummary) -> bool:
    stopped = summary.status in ("error", "cancelled", "interrupted")
    return stopped and (summary.completed_at or summary.created_at) < now() - _FAILED_WITHIN
