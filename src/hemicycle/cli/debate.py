"""`hemicycle debate`: everything about stored debates."""

import io
import sys
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hemicycle.cli import flags, streams
from hemicycle.cli.ask import ask
from hemicycle.cli.streams import message_of, note, print_document, print_json, printing, text_from
from hemicycle.core import limits
from hemicycle.core.errors import InputError, StateError
from hemicycle.core.text import inert_line, one_line

if TYPE_CHECKING:
    from hemicycle.archives.json_files import Entry
    from hemicycle.core.debate import Debate

    Keep = Callable[[Debate], Awaitable[Debate]]
    from hemicycle.cli.opening import AnyChamber
    from hemicycle.core.debate import Debate

_SUFFIXES = (".json", ".jsonl", ".ndjson")
# AdviceRoom saves each debate's stream beside it.
_STREAM = "_events.ndjson"
_S3 = "s3://"
_MOST_BYTES = 200 * 1024 * 1024

_STATUSES = ["created", "running", "paused", "completed", "error", "cancelled", "interrupted"]


@click.command("import")
@click.argument("names", nargs=-1, required=True, metavar="FILE...")
@flags.as_json
def import_debates(names: tuple[str, ...], as_json: bool) -> int:
    """Store debates from JSON files: Hemicycle's exports, or AdviceRoom's archives.

    A FILE may be a folder, "-" for standard input, or s3://BUCKET/PREFIX. From a bucket into the store of this machine,
    debates keep their owners.
    """
    from hemicycle.cli.opening import is_remote, with_chamber

    done: list[dict[str, object]] = []
    refused: list[dict[str, object]] = []

    async def store(keep: "Keep") -> None:
        for file, entry in (found for name in names for found in _entries(name)):
            where = ", ".join(filter(None, [file, entry.place]))
            try:
                debate = await keep(_checked(entry))
            except InputError as error:
                note(f"Error: {where}: {message_of(error)}")
                refused.append({"file": where, "message": message_of(error)})
                continue
            known = "already_stored" in debate.metadata
            done.append({"file": where, "id": debate.id, "status": debate.status, "already_stored": known})
            if not as_json:
                print_document(_line(debate, known))

    if all(name.startswith(_S3) for name in names) and not is_remote():
        _restore(store)
    else:
        with_chamber(lambda chamber: store(chamber.import_debate))
    if as_json:
        print_json({"debates": done, "errors": refused})
    return streams.BAD_INPUT if refused else streams.DONE


def _restore(work: "Callable[[Keep], Awaitable[None]]") -> None:
    import asyncio

    from hemicycle.archives import importer
    from hemicycle.core.access import HOME_USER
    from hemicycle.engine.resources import Resources
    from hemicycle.engine.service import Service
    from hemicycle.models.home import open_home

    async def main() -> None:
        service = Service(Resources(open_home()))
        try:
            await work(partial(importer.import_debate, service, HOME_USER, restoring=True))
        finally:
            await service.resources.close()

    asyncio.run(main())


def _line(debate: "Debate", known: bool) -> str:
    outcome = "is already here, and was left as it is" if known else "imported"
    state = "" if known or debate.status == "completed" else f" ({debate.status}; it cannot be resumed)"
    return f"{debate.id[:8]} {outcome}{state}: {one_line(inert_line(debate.question), 80)}\n"


def _entries(name: str) -> Iterator[tuple[str, "Entry"]]:
    from hemicycle.archives.json_files import Entry, entries

    read: Callable[[str], bytes] = _read
    try:
        if name.startswith(_S3):
            files, read = _in_bucket(name)
        else:
            files = _files_in(Path(name)) if name != "-" and Path(name).is_dir() else [name]
    except OSError as error:
        yield name, Entry("", _unreadable(error))
        return
    if not files:
        yield name, Entry("", InputError(f"The folder holds no file whose name ends in {', '.join(_SUFFIXES)}."))
    for file in files:
        try:
            found = entries(_within_limit(read(file)))
        except InputError as error:
            found = iter([Entry("", error)])
        yield from (("standard input" if file == "-" else inert_line(file), entry) for entry in found)


def _in_bucket(address: str) -> tuple[list[str], Callable[[str], bytes]]:
    from hemicycle.models.home import open_home
    from hemicycle.store.archivist import Bucket

    home = open_home()
    name, _, prefix = address.removeprefix(_S3).partition("/")
    bucket, root = Bucket(home.services.s3, name, home.catalogue.settings.cluster.s3_signature), f"{_S3}{name}/"
    keys = (key for key in bucket.keys(prefix) if key.lower().endswith(_SUFFIXES) and not key.endswith(_STREAM))
    return [root + key for key in keys], lambda file: bucket.get(file.removeprefix(root), _MOST_BYTES + 1)


def _files_in(folder: Path) -> list[str]:
    return [
        str(path)
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in _SUFFIXES
        and not path.name.endswith(_STREAM)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
    ]


def _read(file: str) -> bytes:
    try:
        if file == "-":
            raw = sys.stdin.buffer.read(_MOST_BYTES + 1) if sys.stdin else b""
        else:
            with open(file, "rb") as stream:
                raw = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        raise _unreadable(error) from None
    return raw


def _within_limit(raw: bytes) -> bytes:
    if len(raw) > _MOST_BYTES:
        raise InputError(f"It is over the limit of {_MOST_BYTES // 2**20} MB. Split it into several files.")
    return raw


def _unreadable(error: OSError) -> InputError:
    return InputError(f"It cannot be read ({error.strerror}).")


def _checked(entry: "Entry") -> "Debate":
    from hemicycle.reports.preview import check_displayable

    debate = entry.debate()
    check_displayable(debate, _show_to_nobody)
    return debate


def _show_to_nobody(debate: "Debate") -> None:
    from rich.console import Console

    from hemicycle.cli.terminal import verdict

    console = Console(file=io.StringIO(), markup=False, emoji=False, highlight=False)
    verdict.print_transcript(console, debate)
    verdict.print_verdict(console, debate)


@click.group(short_help="List, show, answer, resume or export debates.")
def debate() -> None:
    """Work with stored debates. An ID may be any unique prefix."""


debate.add_command(ask, "start")
debate.add_command(import_debates)


@debate.command("list")
@click.option("--limit", type=int, default=20, show_default=True, help="The most debates to show.")
@click.option("--status", "wanted", type=click.Choice(_STATUSES), help="Only debates in this state.")
@click.option("-p", "--protocol", type=flags.PROTOCOLS, help="Only debates of this protocol.")
@click.option("-q", "--search", metavar="WORDS", help="Only debates whose question or verdict holds these words.")
@click.option("--cursor", metavar="CURSOR", help="Show the next page, using the cursor that the previous page printed.")
@click.option("--batch", metavar="ID", help="List the rows of this batch instead. Use `all` for every batch.")
@click.option("--owner", metavar="NAME", help="Only the debates of this owner.")
@click.option("--parent", metavar="ID", help="Only the follow-ups of this debate, and its new verdicts.")
@flags.as_json
def list_debates(wanted: Any, search: str | None, as_json: bool, **selection: Any) -> None:
    """List debates, newest first."""
    from hemicycle.cli.opening import with_chamber
    from hemicycle.cli.terminal import layout, tables

    listed = with_chamber(lambda chamber: chamber.list(status=wanted, q=search, **selection))
    if as_json:
        print_json(listed.model_dump(mode="json", exclude=None if listed.next_cursor else {"next_cursor"}))
        return
    with printing():
        tables.print_list(layout.out(), listed)
    if listed.next_cursor:
        note(f"For the next page, add: --cursor {listed.next_cursor}")


@debate.command()
@flags.debate_id
@click.option("-t", "--transcript", is_flag=True, help="Also print every turn.")
@flags.as_json
def show(debate_id: str, transcript: bool, as_json: bool) -> None:
    """Print a debate's verdict, or where it stands."""
    from hemicycle.cli.opening import is_remote, with_chamber
    from hemicycle.cli.run import next_step
    from hemicycle.cli.terminal import layout, verdict

    async def look(chamber: "AnyChamber") -> "Debate":
        try:
            # Unlike `get`, this notices that a running debate has lost its process.
            return await chamber.wait(debate_id, timeout=0.2)
        except StateError as error:
            note(message_of(error))
            return await chamber.get(debate_id)

    found = with_chamber(lambda chamber: chamber.get(debate_id)) if is_remote() else with_chamber(look)
    if as_json:
        print_json(found)
        return
    with printing():
        if transcript:
            verdict.print_transcript(layout.out(), found)
            layout.out().print()
        verdict.print_verdict(layout.out(), found)
    if step := next_step(found):
        note(step)


@debate.command()
@flags.debate_id
@click.option(
    "--after", type=click.IntRange(0, 2**31), default=0, metavar="SEQ", help="With --json, skip events up to this one."
)
@click.option("--json", "as_json", is_flag=True, help="Print the events, one JSON object a line.")
def watch(debate_id: str, after: int, as_json: bool) -> int:
    """Follow a debate that runs in another process or on a server, through its pauses, to its end."""
    from hemicycle.cli.opening import is_remote, progress_notes, with_chamber
    from hemicycle.cli.run import exit_status, next_step, note_that_it_goes_on
    from hemicycle.cli.terminal import layout, live, verdict

    async def follow(chamber: "AnyChamber") -> "Debate":
        with live.LiveView(layout.err()) as view, progress_notes(view.remark):
            tokens = view.wants_tokens and not as_json
            async for event in chamber.watch(debate_id, after=after if as_json else 0, tokens=tokens):
                if as_json:
                    print_json(event, indent=None)
                    continue
                view.show(event)
                if event.type == "debate_paused" and (paused := await chamber.get(debate_id)).status == "paused":
                    for asked in paused.pending_questions:
                        note(f"{asked.asked_by}: {asked.question}")
                    note(next_step(paused) or "")
        return await chamber.get(debate_id)

    try:
        ended = with_chamber(follow)
    except KeyboardInterrupt:
        if is_remote():
            note_that_it_goes_on(debate_id, "Interrupted. ")
        raise
    if not as_json:
        with printing():
            verdict.print_verdict(layout.out(), ended)
    return exit_status(ended)


@debate.command()
@flags.debate_id
@click.argument("words", nargs=-1, metavar="[ANSWER]")
@click.option("--skip", is_flag=True, help="Let the debate go on without an answer.")
@flags.as_json
@flags.out
@flags.yes
def answer(debate_id: str, words: tuple[str, ...], skip: bool, as_json: bool, out: Path | None, yes: bool) -> int:
    """Answer a paused debate's questions, and continue it. "-" reads the answer from standard input."""
    if skip and words:
        raise click.UsageError("Give an answer or --skip, not both.")
    text = None if skip else text_from(words, "The answer", limits.ANSWER_CHARACTERS)

    from hemicycle.cli.run import TerminalRun

    return TerminalRun(as_json, out, yes).hold(lambda chamber: chamber.answer(debate_id, text))


@debate.command()
@flags.debate_id
@flags.budget
@flags.deadline
@flags.gate
@flags.fail_on
@flags.as_json
@flags.out
@flags.yes
def resume(
    debate_id: str,
    budget: float | None,
    deadline: float | None,
    gate: bool,
    fail_on: Any,
    as_json: bool,
    out: Path | None,
    yes: bool,
) -> int:
    """Continue a debate that failed or was stopped. You do not pay again for stored replies."""
    from hemicycle.cli.run import TerminalRun

    return TerminalRun(as_json, out, yes, gate, fail_on).hold(
        lambda chamber: chamber.resume(debate_id, budget=budget, deadline=deadline)
    )


@debate.command()
@flags.debate_id
@click.option(
    "--judge",
    required=True,
    metavar="A[,B]",
    help="The new judge, chair or writer. Any further models are its backups.",
)
@flags.budget
@flags.gate
@flags.as_json
@flags.out
@flags.yes
def rejudge(
    debate_id: str, judge: str, budget: float | None, gate: bool, as_json: bool, out: Path | None, yes: bool
) -> int:
    """Have another model judge a stored transcript. You pay only for that judge. The first verdict is kept."""
    from hemicycle.cli.run import TerminalRun

    return TerminalRun(as_json, out, yes, gate).hold(lambda chamber: chamber.rejudge(debate_id, judge, budget=budget))


@debate.command()
@flags.debate_id
@flags.as_json
def cancel(debate_id: str, as_json: bool) -> None:
    """Stop a debate, whichever process runs it. It can be resumed later."""
    from hemicycle.cli.opening import with_chamber

    cancelled = with_chamber(lambda chamber: chamber.cancel(debate_id))
    if as_json:
        print_json(cancelled)
    note(f"Cancelled {cancelled.id[:8]}.")


@debate.command()
@flags.debate_id
@flags.export_format
@flags.report_only
@flags.output
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
def export(debate_id: str, form: str | None, report_only: bool, output: Path | None, as_json: bool) -> None:
    """Write a debate as Markdown, a self-contained web page, a Word file or JSON; or a review's findings."""
    from hemicycle.cli.opening import with_chamber
    from hemicycle.cli.run import write_export

    form = flags.format_of(form, output, as_json)
    write_export(with_chamber(lambda chamber: chamber.get(debate_id)), form, output, report_only=report_only)


@debate.command()
@click.argument("debate_ids", nargs=-1, metavar="ID...")
@click.option("--batch", metavar="ID", help="Delete the rows of this batch instead. Use `all` for every batch.")
@flags.as_json
def delete(debate_ids: tuple[str, ...], batch: str | None, as_json: bool) -> int:
    """Stop debates and remove all that is stored of them. This cannot be undone."""
    from hemicycle.cli.opening import with_chamber

    if bool(debate_ids) == bool(batch):
        raise click.UsageError("Give either the ids of debates, or --batch with the id of a batch.")
    if batch:
        rows = with_chamber(lambda chamber: chamber.delete_batch(batch))
        note(f"Rows deleted: {rows:,}.")
        if as_json:
            print_json({"deleted_rows": rows})
        return streams.DONE

    async def remove(chamber: "AnyChamber") -> list[str]:
        # All are looked up first, so that one mistyped id deletes nothing.
        found = list(dict.fromkeys([(await chamber.get(prefix)).id for prefix in debate_ids]))
        for debate_id in found:
            await chamber.delete(debate_id)
            note(f"Deleted {debate_id[:8]}.")
        return found

    deleted = with_chamber(remove)
    if as_json:
        print_json({"deleted": deleted})
    return streams.DONE
