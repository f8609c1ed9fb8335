"""`hemicycle ask`, which is also `hemicycle debate start`."""

import os
import re
import stat
from contextlib import suppress
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hemicycle.cli import flags, status
from hemicycle.cli.headings import HeadedCommand, OwnOption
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
)
from hemicycle.core import limits
from hemicycle.core.errors import InputError, OverLimitError, SearchClosedError

if TYPE_CHECKING:
    from hemicycle.core.attachment import Attachment


@click.command(cls=HeadedCommand, short_help="Put a question to a panel of models.")
@click.argument("question", nargs=-1, metavar="QUESTION")
@click.option(
    "-p",
    "--protocol",
    type=flags.PROTOCOLS,
    default="debate",
    help="Seats that argue (the default), nine roles, a graded trial of a claim, a team that looks things up, "
    "or a cheap vote on a short answer.",
)
@click.option(
    "-m",
    "--models",
    multiple=True,
    metavar="A,B,C",
    help="Ids from `hemicycle models`, or provider:model. A debate seats two to five.",
)
@click.option(
    "--judge",
    multiple=True,
    metavar="A[,B]",
    help="The judge, chair or writer, then its stand-ins. For a hypothesis, all of them judge.",
)
@click.option(
    "--persona",
    cls=OwnOption,
    heading="Options of debate",
    multiple=True,
    metavar="MODEL=PERSONA",
    help="pragmatist, devils-advocate, risk-analyst, technical-expert, innovator, or your own words. Repeatable.",
)
@click.option(
    "--mode",
    cls=OwnOption,
    heading="Options of debate",
    type=click.Choice(["standard", "parallel", "blitz"]),
    help="Seats speak in turn (5 rounds at most), at once (3, the default), or at once and briefly (1).",
)
@click.option(
    "-r",
    "--rounds",
    cls=OwnOption,
    heading="Options of debate and hypothesis",
    type=int,
    metavar="1..20",
    help="The most rounds after the opening.",
)
@click.option(
    "--choices", multiple=True, metavar="A,B", help="The only answers allowed. Write \\, for a comma inside one."
)
@click.option(
    "--decide", type=click.Choice(["judge", "vote"]), help="Who picks the answer. Small models default to vote."
)
@click.option("-f", "--file", multiple=True, metavar="PATH", help="Attach a file, a folder or a URL. Repeatable.")
@click.option(
    "--follow-up", metavar="ID", help="Build on an earlier debate, with its panel, sources, language and restrictions."
)
@click.option("--language", metavar="CODE", help="The language of the replies, such as fr. Default: the question's.")
@click.option("--length", type=click.Choice(["short", "normal", "long"]), help="The length of turns and of the report.")
@click.option(
    "--effort",
    type=click.Choice(["none", "minimal", "low", "medium", "high", "xhigh", "max"], case_sensitive=False),
    help="How hard the models that can reason should think. By default, each as its maker chose.",
)
@click.option("--instructions", metavar="TEXT", help="What the seats and the judge should focus on or produce.")
@click.option("--no-tools", is_flag=True, help="Use no tool, and search nothing.")
@click.option("--no-questions", is_flag=True, help="Never pause to ask you something.")
@click.option(
    "--web", is_flag=True, help="Keep search and other outside tools on, although files are attached or text is pasted."
)
@click.option("--private", is_flag=True, help="Admit only local or SecNumCloud models, and no outside tool.")
@click.option(
    "--allow",
    multiple=True,
    metavar="TOOL",
    help="Admit only this outside tool, even with -f or --private: "
    "web_search, fetch_page, legifrance, or an MCP server. Repeatable.",
)
@flags.budget
@flags.deadline
@click.option("--dry-run", is_flag=True, help="Print the calls, tokens and price, and call nothing.")
@click.option("--detach", is_flag=True, help="With a server: start the debate, print its id, and leave.")
@click.option(
    "--calibration", metavar="NAME", help="Give the verdict a measured probability. Without -m, its models sit."
)
@click.option("--seed", type=int, metavar="N", help="Fixes reading orders, and sampling on local models.")
@flags.as_json
@flags.out
@flags.yes
@click.option(
    "--level",
    cls=OwnOption,
    heading="Options of council",
    type=click.Choice(["trivial", "standard", "complex"]),
    help="Skip the router.",
)
@click.option(
    "--repeats",
    cls=OwnOption,
    heading="Options of hypothesis",
    type=int,
    metavar="1..9",
    help="How often each judge grades. Default: 1.",
)
@click.option("--gate", cls=OwnOption, heading="Options of hypothesis", is_flag=True, help=flags.GATE_HELP)
@click.option(
    "--critic",
    cls=OwnOption,
    heading="Options of research",
    type=click.Choice(["score", "binary"]),
    help="A score that passes at 7 of 10 (the default), or APPROVED and RETRY.",
)
@click.option(
    "--passes",
    cls=OwnOption,
    heading="Options of research",
    type=int,
    metavar="1..10",
    help="The most passes. Default: 2.",
)
@click.option(
    "--no-fact-check", cls=OwnOption, heading="Options of research", is_flag=True, help="Leave out the fact-checker."
)
@click.option(
    "--require-sources/--no-require-sources",
    cls=OwnOption,
    heading="Options of council and research",
    default=None,
    help="Fail if no source can be had. Default: only for legal questions.",
)
@click.option(
    "--min-probability",
    cls=OwnOption,
    heading="Options of poll",
    type=float,
    metavar="0..1",
    help="With a calibration, ask more seats until the answer is this likely. Default: 0.9.",
)
@click.option(
    "--escalate",
    cls=OwnOption,
    heading="Options of poll",
    is_flag=True,
    help="Debate if the poll ends short of that, or split when uncalibrated. Takes --judge, --rounds and --decide.",
)
def ask(
    question: tuple[str, ...],
    dry_run: bool,
    detach: bool,
    as_json: bool,
    out: Path | None,
    yes: bool,
    gate: bool,
    **options: Any,
) -> int:
    """Put QUESTION to a panel of models and print the verdict. A final "-" attaches standard input.

    A "-" alone reads the question itself from standard input.

    \b
    git diff | hemicycle ask "Is this change safe to merge?" -
    hemicycle ask "What are the risks for us?" -p council -f contract.pdf
    """
    options = tidy_options(options)
    question, options["file"] = _files_apart(question, list(options["file"]))
    attaches_input = len(question) > 1 and question[-1] == "-"
    text = (
        " ".join(question[:-1]) if attaches_input else text_from(question, "The question", limits.QUESTION_CHARACTERS)
    )

    from hemicycle.core.request import Request

    # Before the engine is imported, so that a slip is refused at once.
    Request.checked(text, options)

    if gate and (detach or dry_run or options["protocol"] != "hypothesis"):
        raise click.UsageError(
            "--gate waits for the grade of a hypothesis. Use -p hypothesis, with no --detach or --dry-run."
        )
    options["file"] = [*map(_read_if_a_pipe, options["file"]), *([piped_attachment()] if attaches_input else [])]
    if dry_run:
        return _estimate(text, options, as_json)

    from hemicycle.cli.sitting import Sitting

    sitting = Sitting(as_json, out, yes, gate)
    if detach and not sitting.remote:
        raise click.UsageError(
            "--detach needs a server to hold the debate. Run `hemicycle serve`, and set HEMICYCLE_URL."
        )
    if detach and out:
        raise click.UsageError("--detach does not wait for what --out writes. Use `hemicycle debate export` later.")
    start = sitting.detach if detach else sitting.hold
    while True:
        try:
            return start(methodcaller("create", text, **options))
        except (SearchClosedError, OverLimitError) as refusal:
            options |= _consent(refusal, text, options)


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
    from hemicycle.core.attachment import Attachment

    with suppress(OSError, ValueError):
        if stat.S_ISFIFO(os.stat(path).st_mode):
            with open(path, "rb") as pipe:
                # The shell names a process substitution after its descriptor, as in /dev/fd/63.
                name = PIPED_NAME if path.startswith(("/dev/", "/proc/")) else path
                return Attachment(name, pipe.read(limits.ATTACHMENT_BYTES + 1))
    return path


def tidy_options(options: dict[str, Any]) -> dict[str, Any]:
    """Repeated flags as the Chamber takes them."""
    for name in ("models", "judge", "choices", "allow"):
        given = ",".join(options[name])
        if options[name] and not given.strip(", "):
            raise click.UsageError(f"--{name} is empty. Give names separated by commas, or leave it out.")
        options[name] = given
    options["persona"] = dict(map(_assignment, options["persona"]))
    return options


def _estimate(text: str, options: dict[str, Any], as_json: bool) -> int:
    from hemicycle.cli.opening import with_chamber

    estimate = with_chamber(lambda chamber: chamber.estimate(text, **options))
    if as_json:
        print_json(estimate)
    else:
        from hemicycle.cli.terminal import consoles, tables

        with printing():
            tables.print_estimate(consoles.out(), estimate)
    return status.DONE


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


def _assignment(text: str) -> tuple[str, str]:
    model, equals, persona = text.partition("=")
    if not equals:
        raise click.UsageError(f"--persona takes MODEL=PERSONA, as in gpt-54=risk-analyst, and got {text[:60]!r}.")
    return model, persona
