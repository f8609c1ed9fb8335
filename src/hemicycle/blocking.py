"""`hemicycle.ask` and `hemicycle.batch`: one call from a question to its answers, for code that is not async."""

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from hemicycle.batches.methods import prepared
from hemicycle.batches.result import BatchProgress, BatchResult
from hemicycle.client.address import configured_url
from hemicycle.core.concurrency import passing_loops
from hemicycle.core.debate import Debate, PendingQuestion
from hemicycle.core.errors import (
    Action,
    DebateFailedError,
    HemicycleError,
    MissingModelsError,
    Option,
    Part,
    StateError,
)
from hemicycle.engine.options import Options
from hemicycle.models.home import AnyPath, open_home

if TYPE_CHECKING:
    from hemicycle.chamber import Chamber
    from hemicycle.client.client import Client

T = TypeVar("T")


def ask(
    question: str,
    *,
    on_question: Callable[[list[PendingQuestion]], str | None] | None = None,
    home: AnyPath | None = None,
    config: AnyPath | None = None,
    **options: Unpack[Options],
) -> Debate:
    """Hold a debate and return it with its verdict. It also works inside a running event loop, such as a notebook's.

    Seats may put questions to the user only if `on_question` is given: it returns the answer, or None to skip. Missing
    embedded models are downloaded, after a line on standard error. A debate that ends without a verdict raises
    DebateFailedError; it is stored, and can be resumed.

    With HEMICYCLE_URL set, the debate is held on that server, unless `home` or `config` is given.
    """
    options.setdefault("no_questions", on_question is None)
    remote = home is None and config is None and configured_url() is not None
    chamber = _open(remote, home, config)
    with _own_loop(chamber) as loop:

        def call(step: Coroutine[Any, Any, T]) -> T:
            return asyncio.run_coroutine_threadsafe(step, loop).result()

        try:
            debate = call(chamber.create(question, **options))
        except MissingModelsError as error:
            _download(error.models, home, config)
            debate = call(chamber.create(question, **options))
        try:
            while (debate := call(chamber.wait(debate.id))).status == "paused" and on_question:
                answer = on_question(debate.pending_questions)
                call(_answer(chamber, debate.id, None if answer is None else str(answer).strip() or None))
        except BaseException as error:
            error.add_note(_what_is_left(debate, remote))
            raise
    if debate.status not in ("completed", "paused"):
        cause = debate.error or f"The debate was {debate.status}."
        raise DebateFailedError(cause, debate.id, remedy=_how_to_go_on(debate), resumable=debate.resumable)
    return debate


def batch(
    rows: Any,
    question: str,
    *,
    limit: int | None = None,
    concurrency: int | None = None,
    on_progress: Callable[[BatchProgress], None] | None = None,
    home: AnyPath | None = None,
    config: AnyPath | None = None,
    **options: Unpack[Options],
) -> BatchResult:
    """Ask `question` about each row, with {name} standing for a cell. The protocol is `poll` unless another is given.

    `rows` is any iterable of mappings, a pandas or Polars frame, or the path of a table or a folder. They come back in
    order, with their answers, as a list that a frame takes as it is. A row that fails has an `error`, and stops no
    other. `budget` covers them all. The same call again pays only for rows that are new, changed or unfinished.

    `on_progress` is called on another thread.
    """
    from hemicycle.batches.running import Run

    chamber = _open(home is None and config is None and configured_url() is not None, home, config)
    with _own_loop(chamber) as loop:
        ready = asyncio.run_coroutine_threadsafe(prepared(chamber, rows, question, limit, options), loop).result()
        try:
            return asyncio.run_coroutine_threadsafe(Run(ready).to_its_end(concurrency, on_progress), loop).result()
        except MissingModelsError as error:
            _download(error.models, home, config)
            return asyncio.run_coroutine_threadsafe(Run(ready).to_its_end(concurrency, on_progress), loop).result()


def _open(remote: bool, home: AnyPath | None, config: AnyPath | None) -> "Chamber | Client":
    if remote:
        from hemicycle.client.client import Client

        return Client()
    from hemicycle.chamber import Chamber

    return Chamber(home=home, config=config)


async def _answer(chamber: "Chamber | Client", debate_id: str, answer: str | None) -> None:
    try:
        await chamber.answer(debate_id, answer)
    except StateError:
        # A server goes on by itself once a question has expired.
        if (await chamber.get(debate_id)).status == "paused":
            raise


def _how_to_go_on(debate: Debate) -> list[Part]:
    if debate.remedy and not debate.remedy.resumable:
        return []
    scripted = any(warning.code == "scripted" for warning in debate.warnings)
    lead = " Its models are scripted. In a Chamber(scripted=[...]), go on with " if scripted else " Go on with "
    if any(seat.provider == "python" for seat in debate.participants):
        lead = " In a Chamber(models=[...]) with the same models, go on with "
    larger: list[Part] = (
        [" and a larger ", Option(debate.remedy.option)] if debate.remedy and debate.remedy.option else []
    )
    return [lead, Action("resume", debate.id), *larger, "."]


def _what_is_left(debate: Debate, remote: bool) -> str:
    if remote:
        watch, cancel = (f"`Client.{method}({debate.id[:8]!r})`" for method in ("watch", "cancel"))
        return (
            f"The debate goes on at the server, and may cost money. Follow it with {watch}, or stop it with {cancel}."
        )
    return str(HemicycleError("The debate is kept.", *_how_to_go_on(debate)))


@contextmanager
def _own_loop(chamber: "Chamber | Client") -> Iterator[asyncio.AbstractEventLoop]:
    """A loop on another thread, since the caller's thread may be running one already."""
    passing_loops.add(loop := asyncio.new_event_loop())
    thread = threading.Thread(target=loop.run_forever, name="hemicycle", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        asyncio.run_coroutine_threadsafe(_wind_down(chamber), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _wind_down(chamber: "Chamber | Client") -> None:
    await chamber.close()
    if left := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)
        # A step that was cut short by Ctrl-C may have opened the store again.
        await chamber.close()
    await asyncio.get_running_loop().shutdown_asyncgens()


def _download(model_ids: tuple[str, ...], home: AnyPath | None, config: AnyPath | None) -> None:
    from hemicycle.models.embedded.download import pull
    from hemicycle.models.home import download_notice, missing_downloads

    models = [open_home(home, config).catalogue.spec(model_id) for model_id in model_ids]
    print(download_notice(missing_downloads(models)), file=sys.stderr)
    for model in models:
        pull(model.name)
