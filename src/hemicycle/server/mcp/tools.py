"""The tools. Each translates one call to the Chamber, which holds the permissions and the rules."""

import asyncio
import platform
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from mcp_types import Tool as Definition
from mcp_types import ToolAnnotations

from hemicycle import __version__
from hemicycle.core.errors import InputError, ServerError
from hemicycle.reports.as_json import to_json
from hemicycle.reports.markdown import to_markdown
from hemicycle.server.heavy_work import heavy_work
from hemicycle.server.mcp import arguments, inventory, replies
from hemicycle.server.mcp.desk import Desk
from hemicycle.server.mcp.sizes import Reply, pages

SERVICE = "hemicycle"
_PROGRESS_SECONDS = 3.0
_GRACE_SECONDS = 2.0

_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_SPENDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=True)
_STOPS = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=False)


@dataclass(frozen=True)
class Call:
    desk: Desk
    report_progress: Callable[[float, float, str], Awaitable[None]]


@dataclass(frozen=True)
class Tool:
    run: Callable[[Call, Any], Awaitable[Reply | list[str]]]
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


async def debate_create(call: Call, given: arguments.Create) -> Reply:
    if given.dry_run:
        return replies.estimated(await call.desk.debates.estimate(given.question, **given.options()))
    debate = await call.desk.debates.create(given.question, **given.options())
    stream = {"stream_url": f"/api/v1/debates/{debate.id}/stream"} if call.desk.has_server else {}
    return replies.created(debate) | stream


async def debate_wait(call: Call, given: arguments.Wait) -> Reply:
    seconds, began = min(max(given.seconds, 0), arguments.LONGEST_WAIT), time.monotonic()
    try:
        # A server that hangs must not hold the call past the client's patience.
        async with asyncio.timeout(arguments.LONGEST_WAIT + _GRACE_SECONDS):
            debate = await call.desk.debates.get(given.debate_id)
            await call.desk.check_alive(debate.id)
            while debate.status in replies.UNDER_WAY and (waited := time.monotonic() - began) < seconds:
                await call.report_progress(waited, seconds, replies.progress(debate))
                debate = await call.desk.wait(debate.id, min(seconds - waited, _PROGRESS_SECONDS))
    except TimeoutError:
        raise ServerError("The server did not answer in time. The debate is kept: call debate_wait again.") from None
    return replies.under_way(debate) if debate.status in replies.UNDER_WAY else replies.standing(debate)


async def debate_status(call: Call, given: arguments.OneDebate) -> Reply:
    return replies.standing(await call.desk.debates.get(given.debate_id))


async def debate_report(call: Call, given: arguments.Report) -> list[str]:
    debate = await call.desk.debates.get(given.debate_id)
    write = to_markdown if given.format == "markdown" else to_json
    # A long debate takes long enough to write out that other callers would feel it.
    async with heavy_work():
        found = pages(await asyncio.to_thread(write, debate))
    if not 1 <= given.page <= len(found):
        raise InputError(f"There is no page {given.page}. Give one from 1 to {len(found)}.")
    more = f" For more, call debate_report with page {given.page + 1}." if given.page < len(found) else ""
    moving = " The debate is not over, so the pages may change." if debate.status in replies.UNDER_WAY else ""
    return [found[given.page - 1], f"Page {given.page} of {len(found)}.{more}{moving}"]


async def debate_answer(call: Call, given: arguments.Answer) -> Reply:
    if given.skip == (given.answer is not None):
        raise InputError("Give either `answer`, or `skip` to go on without one.")
    return replies.standing(await call.desk.debates.answer(given.debate_id, given.answer))


async def debate_cancel(call: Call, given: arguments.OneDebate) -> Reply:
    return replies.standing(await call.desk.debates.cancel(given.debate_id))


async def debate_resume(call: Call, given: arguments.Resume) -> Reply:
    debate = await call.desk.debates.resume(given.debate_id, budget=given.budget, deadline=given.deadline)
    return replies.standing(debate)


async def debate_list(call: Call, given: arguments.Listing) -> Reply:
    limit = min(max(given.limit, 1), arguments.LONGEST_LIST)
    return replies.listed(
        await call.desk.debates.list(limit=limit, status=given.status, q=given.q, cursor=given.cursor)
    )


async def provider_list(call: Call, given: arguments.Arguments) -> Reply:
    return inventory.providers(await call.desk.models())


async def system_health(call: Call, given: arguments.Arguments) -> Reply:
    return {"service": SERVICE} | await inventory.health(call.desk)


async def system_about(call: Call, given: arguments.Arguments) -> Reply:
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
    "Have several language models debate a question and give a verdict with its dissent. Use for a hard decision, a "
    "review or a second opinion that the user wants, not for routine questions. COSTS MONEY, takes minutes, and sends "
    "the text to the models' providers. Returns debate_id at once; then call debate_wait."
)
_WAIT = (
    "Wait for a debate to end or ask a question, and get its verdict. If it is still running, call again. The debate "
    "goes on if you leave."
)
_REPORT = "Read a debate's full report and transcript, by pages. Long: use when the verdict is not enough."
_RESUME = "Go on with a failed, cancelled or interrupted debate. Costs only the calls still to make."
_OTHERS = (
    Tool(debate_wait, arguments.Wait, _READS, _WAIT),
    Tool(debate_status, arguments.OneDebate, _READS, "Get a debate's state, verdict and cost now, without waiting."),
    Tool(debate_report, arguments.Report, _READS, _REPORT),
    Tool(debate_answer, arguments.Answer, _SPENDS, "Give the user's answer to a paused debate. Its spending goes on."),
    Tool(debate_cancel, arguments.OneDebate, _STOPS, "Stop a debate and its spending. It can be resumed."),
    Tool(debate_resume, arguments.Resume, _SPENDS, _RESUME),
    Tool(debate_list, arguments.Listing, _READS, "List debates, newest first. Use to find a lost debate_id."),
    Tool(provider_list, arguments.Arguments, _READS, "List the models that can debate, with their prices."),
    Tool(system_health, arguments.Arguments, _READS, "Check that the store works and models are set up."),
    Tool(system_about, arguments.Arguments, _READS, "Get the version and the list of tools."),
)


def toolset(*, files: bool) -> dict[str, Tool]:
    """By name. `files` is for a client on the same machine, whose paths mean something here."""
    create = Tool(debate_create, arguments.CreateWithFiles if files else arguments.Create, _SPENDS, _CREATE)
    return {tool.name: tool for tool in (create, *_OTHERS)}
