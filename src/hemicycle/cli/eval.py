"""`hemicycle eval`: the flags. `eval_work` does the rest, and is imported only when the command runs."""

from pathlib import Path
from typing import Any

import click

from hemicycle.cli import flags
from hemicycle.cli.ask import ask, tidy_options
from hemicycle.cli.headings import HeadedCommand, OwnOption

_NOT_FROM_ASK = {"question", "follow_up", "detach", "gate", "budget", "out", "no_tools", "web", "seed"}
_COLUMNS = ("question", "answer", "id", "choices", "context")


@click.command("eval", cls=HeadedCommand, short_help="Measure whether debate helps on your own questions.")
@click.argument("path", required=False, type=click.Path(path_type=Path), metavar="FILE")
@click.option(
    "--example", is_flag=True, help="In place of FILE, use 12 model-labelled questions that ship with Hemicycle."
)
@click.option(
    "--arms", multiple=True, metavar="A,B", help="Among member, vote, self-consistency and protocol. Default: all."
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Take only the first N questions.")
@click.option(
    "--match",
    type=click.Choice(["exact", "numeric", "contains", "judge"]),
    help="How answers are graded. Default: what suits the labels.",
)
@click.option("--grader", metavar="MODEL", help="With --match judge. Default: the judge.")
@click.option("--budget", type=float, metavar="USD", help="A hard cap on the whole eval, over all its runs.")
@flags.concurrency
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write the JSON, a CSV and the HTML report into this folder.",
)
@click.option("--web", is_flag=True, help="Turn on search and the other tools, which an eval leaves off.")
@click.option("--no-tools", is_flag=True, hidden=True)
@click.option("--seed", type=int, metavar="N", help="Another seed asks everything afresh. Default: 0.")
def evaluate(path: Path | None, example: bool, **options: Any) -> int:
    """Run the labelled questions of FILE through each member alone, their vote, self-consistency and the protocol.

    FILE is CSV, JSON, JSON Lines or a spreadsheet, with `question` and `answer`. Give the same command again to go on
    after a stop, or with a higher --limit: no stored reply is paid for twice.

    \b
    hemicycle eval --example --limit 4
    hemicycle eval questions.csv -m gpt-54,claude-opus-46,gemini-31-pro --budget 5
    """
    if example == (path is not None):
        raise click.UsageError("Give either a FILE of labelled questions, or --example.")
    named = {field: column for field in _COLUMNS if (column := options.pop(f"{field}_column"))}

    from hemicycle.cli.eval_work import run_eval

    return run_eval(path, named, **tidy_options(options))


evaluate.params += [parameter for parameter in ask.params if parameter.name not in _NOT_FROM_ASK]
evaluate.params += [
    OwnOption([f"--{field}-column"], heading="Columns of FILE", metavar="NAME", help=f"The one that holds the {field}.")
    for field in _COLUMNS
]
