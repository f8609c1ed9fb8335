"""The tools. Each translates one call to the service, or to a server through its Client."""

import asyncio
import platform
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Unpack

from mcp_types import Tool as Definition
from mcp_types import ToolAnnotations

from hemicycle import __version__
from hemicycle.client.client import Client
from hemicycle.client.replies import ServedModel, ServedPanel
from hemicycle.core.access import Caller
from hemicycle.core.concurrency import heavy_work
from hemicycle.core.debate import Debate, DebateList, Estimate
from hemicycle.core.errors import InputError, ServerError, StorageError
from hemicycle.engine.options import Options
from hemicycle.engine.service import Service
from hemicycle.reports.markdown import to_markdown
from hemicycle.reports.saving import to_json
from hemicycle.server.mcp import arguments, replies
from hemicycle.server.mcp.replies import Reply, pages

_CATEGORIES = {"llmaas": "snc"}
_NO_MODEL = (
    "No model is ready. Where Hemicycle is installed, the user must set a provider's key, or run "
    "`hemicycle models pull` for the embedded models."
)

SERVICE = "hemicycle"
_PROGRESS_SECONDS = 3.0
_GRACE_SECONDS = 2.0

_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_SPENDS = ToolAnnotations(read_only_hint=False, destructive_hint=False)
_STOPS = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=False)


class LocalBackend:
    """It has the methods of the Client that the tools use."""

    def __init__(self, service: Service, caller: Caller) -> None:
        self.service, self.caller = service, caller

    async def estimate(self, question: str, **options: Unpack[Options]) -> Estimate:
        return await self.service.estimate(self.caller, question, options)

    async def create(self, question: str, **options: Unpack[Options]) -> Debate:
        return await self.service.create(self.caller, question, options)

    async def get(self, debate_id: str) -> Debate:
        return await self.service.get(self.caller, debate_id)

    async def wait(self, debate_id: str, *, timeout: float | None = None) -> Debate:  # noqa: ASYNC109
        return await self.service.wait(self.caller, debate_id, timeout)

    async def answer(self, debate_id: str, answer: str | None) -> Debate:
        return await self.service.answer(self.caller, debate_id, answer)

    async def cancel(self, debate_id: str) -> Debate:
        return await self.service.cancel(self.caller, debate_id)

    async def resume(self, debate_id: str, *, budget: float | None = None, deadline: float | None = None) -> Debate:
        return await self.service.resume(self.caller, debate_id, budget, deadline)

    async def rejudge(self, debate_id: str, judge: str, *, budget: float | None = None) -> Debate:
        return await self.service.rejudge(self.caller, debate_id, judge, budget)

    async def models(self) -> list[ServedModel]:
        # It brings FastAPI with it, which a start over stdio should not wait for.
        from hemicycle.server.models import rows_of

        rows = await asyncio.to_thread(rows_of, self.service.resources.catalogue)
        return [ServedModel.model_validate(row.model_dump()) for row in rows]

    async def panels(self) -> dict[str, ServedPanel]:
        named = self.service.resources.catalogue.settings.panels
        return {name: ServedPanel(**dict(panel)) for name, panel in named.items()}

    async def list(self, **selection: Any) -> DebateList:
        return await self.service.page(self.caller, **selection)


Backend = LocalBackend | Client


def is_served_over_http(backend: Backend) -> bool:
    return isinstance(backend, Client) or backend.caller.auth_type != "local"


def providers(models: list[ServedModel]) -> Reply:
    """Only models that are ready are offered. The others are grouped by what they lack."""
    categories: dict[str, Reply] = {}
    lacking: dict[str, list[str]] = {}
    for model in models:
        if model.ready:
            name = _CATEGORIES.get(model.provider, model.provider)
            category = categories.setdefault(name, {"display_name": model.provider, "models": []})
            category["models"].append(_offered(model))
        else:
            need = "hemicycle models pull" if model.needs == "download" else model.needs
            lacking.setdefault(need or "set-up", []).append(model.id)
    return {
        "status": "ok",
        "default_category": next(iter(categories), None),
        "categories": categories,
        "not_ready": lacking,
        "next": "Give debate_create ids of different makers as `models`, or none." if categories else _NO_MODEL,
    }


def _offered(model: ServedModel) -> Reply:
    named = {"id", "display_name", "provider", "maker", "tier", "residency", "context_window"}
    price = model.price and {"input": round(model.price.input, 4), "output": round(model.price.output, 4)}
    return model.model_dump(include=named) | {"usd_per_million_tokens": price}


async def health(backend: Backend) -> Reply:
    """No provider is called, so it costs nothing."""
    try:
        await backend.list(limit=1)
    except (StorageError, ServerError) as error:
        return {"status": "degraded", "services": {"store": {"status": "error", "message": str(error)}}}
    ready = sum(model.ready for model in await backend.models())
    router = {"status": "ok", "models_count": ready} | ({} if ready else {"status": "error", "message": _NO_MODEL})
    return {"status": "ok" if ready else "degraded", "services": {"store": {"status": "ok"}, "llm_router": router}}


@dataclass(frozen=True)
class ToolContext:
    backend: Backend
    report_progress: Callable[[float, float, str], Awaitable[None]]


@dataclass(frozen=True)
class Tool:
    run: Callable[[ToolContext, Any], Awaitable[Reply | list[str]]]
    """Gives data, or texts that are shown as they are."""
    takes: type[arguments.Arguments]
    annotations: ToolAnnotations
    description: str

    @property
    def name(self) -> str:
        return self.run.__name__

    def definition(self) -> Definition:
        schema = self.takes.input_schema()
        return Definition(
            name=self.name, description=self.description, input_schema=schema, annotations=self.annotations
        )


async def debate_create(call: ToolContext, given: arguments.Create) -> Reply:
    if given.dry_run:
        return replies.estimated(await call.backend.estimate(given.question, **given.options()))
    debate = await call.backend.create(given.question, **given.options())
    stream = {"stream_url": f"/api/v1/debates/{debate.id}/stream"} if is_served_over_http(call.backend) else {}
    return replies.created(debate) | stream


async def debate_wait(call: ToolContext, given: arguments.WaitArguments) -> Reply:
    seconds, began = min(max(given.seconds, 0), arguments.LONGEST_WAIT), time.monotonic()
    try:
        # A server that hangs must not hold the call past the client's patience.
        async with asyncio.timeout(arguments.LONGEST_WAIT + _GRACE_SECONDS):
            debate = await call.backend.get(given.debate_id)
            if isinstance(call.backend, LocalBackend):
                # A server takes up all of its own debates. Here, one may have been left by a command.
                await call.backend.service.check_alive(call.backend.caller, debate.id)
            while debate.status in replies.UNDER_WAY and (waited := time.monotonic() - began) < seconds:
                await call.report_progress(waited, seconds, replies.progress(debate))
                debate = await call.backend.wait(debate.id, timeout=min(seconds - waited, _PROGRESS_SECONDS))
    except TimeoutError:
        raise ServerError("The server did not answer in time. The debate is kept: call debate_wait again.") from None
    return replies.under_way(debate) if debate.status in replies.UNDER_WAY else replies.standing(debate)


async def debate_status(call: ToolContext, given: arguments.OneDebate) -> Reply:
    return replies.standing(await call.backend.get(given.debate_id))


async def debate_report(call: ToolContext, given: arguments.ReportArguments) -> list[str]:
    debate = await call.backend.get(given.debate_id)
    write = to_markdown if given.format == "markdown" else to_json
    # A long debate takes long enough to write out that other callers would feel it.
    async with heavy_work():
        found = pages(await asyncio.to_thread(write, debate))
    if not 1 <= given.page <= len(found):
        raise InputError(f"There is no page {given.page}. Give one from 1 to {len(found)}.")
    more = f" For more, call debate_report with page {given.page + 1}." if given.page < len(found) else ""
    moving = " The debate is not over, so the pages may change." if debate.status in replies.UNDER_WAY else ""
    return [found[given.page - 1], f"Page {given.page} of {len(found)}.{more}{moving}"]


async def debate_answer(call: ToolContext, given: arguments.AnswerArguments) -> Reply:
    if given.skip == (given.answer is not None):
        raise InputError("Give either `answer`, or `skip` to go on without one.")
    return replies.standing(await call.backend.answer(given.debate_id, given.answer))


async def debate_cancel(call: ToolContext, given: arguments.OneDebate) -> Reply:
    return replies.standing(await call.backend.cancel(given.debate_id))


async def debate_resume(call: ToolContext, given: arguments.ResumeArguments) -> Reply:
    debate = await call.backend.resume(given.debate_id, budget=given.budget, deadline=given.deadline)
    return replies.standing(debate)


async def debate_rejudge(call: ToolContext, given: arguments.RejudgeArguments) -> Reply:
    return replies.created(await call.backend.rejudge(given.debate_id, given.judge, budget=given.budget))


async def debate_list(call: ToolContext, given: arguments.ListArguments) -> Reply:
    limit = min(max(given.limit, 1), arguments.LONGEST_LIST)
    return replies.listed(await call.backend.list(limit=limit, status=given.status, q=given.q, cursor=given.cursor))


async def provider_list(call: ToolContext, given: arguments.Arguments) -> Reply:
    panels = {name: panel.model_dump() for name, panel in (await call.backend.panels()).items()}
    return providers(await call.backend.models()) | ({"panels": panels} if panels else {})


async def system_health(call: ToolContext, given: arguments.Arguments) -> Reply:
    return {"service": SERVICE} | await health(call.backend)


async def system_about(call: ToolContext, given: arguments.Arguments) -> Reply:
    tools = toolset(files=False).values()
    return {
        "status": "ok",
        "service": SERVICE,
        "version": __version__,
        "python_version": platform.python_version(),
        "tools_count": len(tools),
        "tools": [{"name": tool.name, "description": tool.description.partition(". ")[0]} for tool in tools],
    }


_CREATE = (
    "Put a question to several models, for a verdict with its dissent. Use for a hard decision or a "
    "review that the user wants, not for routine questions. COSTS MONEY, takes minutes, and sends "
    "the text to the models' providers. Returns debate_id at once; then call debate_wait."
)
_WAIT = "Wait for a debate's verdict or question. If it is still running, call again."
_REPORT = "Read the report and transcript, by pages. Long: use only if the verdict is not enough."
_RESUME = "Go on with a failed, cancelled or interrupted debate. Costs only the calls still to make."
_OTHERS = (
    Tool(debate_wait, arguments.WaitArguments, _READS, _WAIT),
    Tool(debate_status, arguments.OneDebate, _READS, "Get a debate's state, verdict and cost."),
    Tool(debate_report, arguments.ReportArguments, _READS, _REPORT),
    Tool(
        debate_answer,
        arguments.AnswerArguments,
        _SPENDS,
        "Give the user's answer to a paused debate, which spends again.",
    ),
    Tool(debate_cancel, arguments.OneDebate, _STOPS, "Stop a debate and its spending. It can be resumed."),
    Tool(debate_resume, arguments.ResumeArguments, _SPENDS, _RESUME),
    Tool(debate_rejudge, arguments.RejudgeArguments, _SPENDS, "Pay another judge for a new verdict. Then debate_wait."),
    Tool(debate_list, arguments.ListArguments, _READS, "List debates, newest first. Use to find a lost debate_id."),
    Tool(provider_list, arguments.Arguments, _READS, "List the models and their prices."),
    Tool(system_health, arguments.Arguments, _READS, "Check the store and the models."),
    Tool(system_about, arguments.Arguments, _READS, "Get the version and the tools."),
)


def toolset(*, files: bool) -> dict[str, Tool]:
    """By name. `files` is for a client on the same machine, whose paths mean something here."""
    create = Tool(debate_create, arguments.CreateWithFiles if files else arguments.Create, _SPENDS, _CREATE)
    return {tool.name: tool for tool in (create, *_OTHERS)}
