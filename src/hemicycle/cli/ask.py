"""`hemicycle ask`, which is also `hemicycle debate start`."""

import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hemicycle.cli import flags, streams
from hemicycle.cli.flags import AskingCommand, OwnOption, given_options
from hemicycle.cli.streams import (
    PIPED_NAME,
    confirm,
    confirm_spending,
    interactive,
    note,
    piped_attachment,
    print_json,
    printing,
    text_from,
    text_is_piped,
)
from hemicycle.core import limits
from hemicycle.core.errors import InputError, OverLimitError, SearchClosedError

if TYPE_CHECKING:
    from collections.abc import Callable

    from hemicycle.core.debate import Debate
    from hemicycle.core.findings import Severity
    from hemicycle.core.source import Attachment


@click.command(cls=AskingCommand, short_help="Put a question to a panel of models.")
@click.argument("question", nargs=-1, metavar="QUESTION")
@flags.dry_run
@flags.detach
@flags.as_json
@flags.out
@flags.yes
@click.option("--gate", cls=OwnOption, heading="Options of hypothesis", is_flag=True, help=flags.GATE_HELP)
@click.option("--fail-on", cls=OwnOption, heading="Options of review", **flags.FAIL_ON)
def ask(
    question: tuple[str, ...],
    dry_run: bool,
    detach: bool,
    as_json: bool,
    out: Path | None,
    yes: bool,
    gate: bool,
    fail_on: Any,
    **options: Any,
) -> int:
    """Put QUESTION to a panel of models and print the verdict. A final "-" attaches standard input.

    A "-" alone reads the question itself from standard input. In a list, write \\, for a comma inside an item.

    \b
    cat error.log | hemicycle ask "What is the likeliest cause?" -
    hemicycle ask "What are the risks for us?" -p council -f contract.pdf
    """
    asking = Asking(dry_run, detach, as_json, yes, out=out, gate=gate, fail_on=fail_on)
    return asking.put(question, given_options(options))


@dataclass(frozen=True)
class Asking:
    """What a command does with a question, beside the options that go to the panel."""

    dry_run: bool
    detach: bool
    as_json: bool
    yes: bool
    out: Path | None = None
    gate: bool = False
    fail_on: "Severity | None" = None
    form: str | None = None
    output: Path | None = None
    report_only: bool = False

    def put(
        self, words: tuple[str, ...], options: dict[str, Any], then: "Callable[[Debate], None] | None" = None
    ) -> int:
        text, options = self._read(words, options)
        if self.dry_run:
            return _estimate(text, options, self.as_json)

        from hemicycle.cli.run import TerminalRun

        run = TerminalRun(
            self.as_json, self.out, self.yes, self.gate, self.fail_on, self.form, self.output, then, self.report_only
        )
        if self.detach and not run.remote:
            raise click.UsageError(
                "--detach needs a server to hold the debate. Run `hemicycle serve`, and set HEMICYCLE_URL."
            )
        if self.detach and (self.out or self.form):
            raise click.UsageError(
                "--detach does not wait for the verdict, so it writes no file. Use `hemicycle debate export` later."
            )
        start = run.detach if self.detach else run.hold
        while True:
            try:
                return start(methodcaller("create", text, **options))
            except (SearchClosedError, OverLimitError) as refusal:
                options |= _consent(refusal, text, options)

    def _read(self, words: tuple[str, ...], options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The question, and the options with whatever is piped in."""
        from hemicycle.protocols.registry import checked_request, protocol_named

        words, files = _files_apart(words, list(options["file"]))
        only_material = not protocol_named(options["protocol"]).needs_question
        attaches_input = words[-1:] == ("-",) and (len(words) > 1 or only_material)
        if attaches_input:
            text = " ".join(words[:-1])
        elif only_material and not (files or options.get("diff") or options.get("staged")) and text_is_piped():
            text, attaches_input = " ".join(words), True
        else:
            text = text_from(words, "The question", limits.QUESTION_CHARACTERS)
        # Before the engine is imported, so that a slip is refused at once.
        checked_request(text, options | {"file": files})
        if self.gate and (self.detach or self.dry_run or options["protocol"] != "hypothesis"):
            raise click.UsageError(
                "--gate waits for the grade of a hypothesis. Use -p hypothesis, with no --detach or --dry-run."
            )
        if self.fail_on and (self.detach or self.dry_run or options["protocol"] != "review"):
            raise click.UsageError(
                "--fail-on waits for the findings of a review. Use `review`, with no --detach or --dry-run."
            )
        return text, options | {
            "file": [*map(_read_if_a_pipe, files), *([piped_attachment()] if attaches_input else [])]
        }


def _consent(refusal: InputError, text: str, options: dict[str, Any]) -> dict[str, Any]:
    """The option that lifts a refusal, if there is somebody to ask and they agree."""
    if not interactive():
        raise refusal
    if isinstance(refusal, SearchClosedError):
        note("The question may hold pasted text, so search is off, and there would be nothing to read.")
        confirm("Search the web? Any of that text may go into a query.")
        return {"web": True}

    from hemicycle.cli.opening import with_chamber

    estimate = with_chamber(lambda chamber: chamber.estimate(text, **options))
    if estimate.suggested_budget_usd is None:
        raise refusal
    confirm_spending(estimate.expected.cost_usd or 0, estimate.suggested_budget_usd)
    return {"budget": estimate.suggested_budget_usd}


def _read_if_a_pipe(path: str) -> "str | Attachment":
    """A pipe can be read only once, and a debate is planned again after a download or a question to the user."""
    from hemicycle.core.source import Attachment

    with suppress(OSError, ValueError):
        if stat.S_ISFIFO(os.stat(path).st_mode):
            with open(path, "rb") as pipe:
                # The shell names a process substitution after its descriptor, as in /dev/fd/63.
                name = PIPED_NAME if path.startswith(("/dev/", "/proc/")) else path
                return Attachment(name, pipe.read(limits.ATTACHMENT_BYTES + 1))
    return path


def _estimate(text: str, options: dict[str, Any], as_json: bool) -> int:
    from hemicycle.cli.opening import with_chamber

    estimate = with_chamber(lambda chamber: chamber.estimate(text, **options))
    if as_json:
        print_json(estimate)
    else:
        from hemicycle.cli.terminal import layout, tables

        with printing():
            tables.print_estimate(layout.out(), estimate)
    return streams.DONE


def _files_apart(words: tuple[str, ...], files: list[str]) -> tuple[tuple[str, ...], list[str]]:
    """`-f *.pdf` leaves all but the first file among the words of the question, as does forgetting -f."""
    if "-" in files:
        raise click.UsageError('-f takes a path. To attach standard input, end the command with "-".')
    paths = [word for word in words if re.search(r"[/\\]|.\.\w+$", word) and os.path.exists(word)]
    rest = tuple(word for word in words if word not in paths)
    if not paths or (len(rest) > 1 and not any(" " in word for word in rest)):
        return words, files
    if not files:
        raise click.UsageError(f"{paths[0][:80]} is a file. To attach it, put -f before it.")
    return rest, [*files, *paths]
