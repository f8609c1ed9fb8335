"""`hemicycle lab`: the flags. `lab_work` does the rest, and is imported only when a command runs."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from hemicycle.cli import flags
from hemicycle.core import limits

F = TypeVar("F", bound=Callable[..., Any])


class _Seconds(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds = float(super().convert(value, param, ctx))
        # It is inside every range, since it compares false with both bounds.
        if math.isnan(seconds):
            self.fail("nan is not a number of seconds.", param, ctx)
        return seconds


_SECONDS = _Seconds(0, 365 * 86400)
_judge = click.option(
    "--judge",
    multiple=True,
    metavar="A,B,C",
    help="The judges. Default: those already set for this lab, or else the default judge.",
)
_repeats = click.option(
    "--repeats",
    type=click.IntRange(2, 99),
    metavar="N",
    help="How many times each judge grades each transcript. Default: 3.",
)
_interval = click.option(
    "--interval",
    type=_SECONDS,
    default=10,
    metavar="SECONDS",
    help="The least time between two repeats. Default: 10.",
)
_models = click.option("-m", "--models", multiple=True, metavar="A,B", help="The empiricist, then the rationalist.")
_rounds = click.option(
    "-r", "--rounds", type=click.IntRange(1, limits.MAX_ROUNDS), metavar="N", help="Rounds of each debate. Default: 6."
)
_hypotheses = click.option(
    "--hypotheses",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="CSV, JSON or a spreadsheet, with `hypothesis` and `kind`. Default: the shipped set.",
)
_seed = click.option("--seed", type=int, metavar="N", help="Another seed gives other debates. Default: 0.")
_private = click.option("--private", is_flag=True, help="Use only local or SecNumCloud models.")


def _all(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _usual(command: F) -> F:
    return _all(
        click.option(
            "-d",
            "--dir",
            "folder",
            type=click.Path(path_type=Path),
            default="lab",
            metavar="DIR",
            help="The lab. Default: ./lab.",
        ),
        click.option("--language", type=click.Choice(["en", "fr"]), help="The language of the reports."),
        flags.as_json,
    )(command)


def _paying(command: F) -> F:
    return _all(
        click.option(
            "--budget", type=float, metavar="USD", help="A hard cap on all that this command spends in this lab."
        ),
        flags.concurrency,
        flags.dry_run,
        flags.yes,
        _usual,
    )(command)


def _work(name: str, options: dict[str, Any]) -> int:
    from hemicycle.cli.lab_runs import Visit

    visit = Visit.of(name, options)
    return int(getattr(visit, name)(**options))


@click.group()
def lab() -> None:
    """Find out whether a judge is fit to rule on hypotheses.

    A lab is a folder of JSON and Markdown files, from which every conclusion follows with no model call.
    A run that was stopped goes on when its command is given again.
    """


@lab.command()
@click.argument("sources", nargs=-1, required=True, metavar="ID_OR_FILE...")
@_all(_judge, _repeats, _usual)
def prepare(**options: Any) -> int:
    """Copy hypothesis debates, stored or exported as JSON, into the lab. No model is called."""
    return _work("prepare", options)


@lab.command()
@_all(_judge, _repeats, _interval, _paying)
def judge(**options: Any) -> int:
    """Have each judge grade each frozen transcript several times, at temperature 0."""
    return _work("judge", options)


@lab.command()
@_usual
def analyze(**options: Any) -> int:
    """Work out every conclusion from the files. No model is called.

    It exits 2 while judgments are missing or if a file has changed, and 1 if a judge agrees with itself under 80% of
    the time on some transcript.
    """
    return _work("analyze", options)


@lab.command()
@click.argument("transcripts", nargs=-1, metavar="[TRANSCRIPT]...")
@_all(_judge, _paying)
def bias(**options: Any) -> int:
    """Test whether makers' names sway the judges, by showing, hiding and swapping them.

    It takes the first transcript unless others are named, and exits 1 if the names sway a judge.
    """
    return _work("bias", options)


@lab.command()
@click.argument("hypothesis", nargs=-1, metavar="[HYPOTHESIS]")
@_all(_hypotheses, _models, _rounds, _seed, _private, _paying)
def rounds(**options: Any) -> int:
    """Report new arguments, drift and cost after 2 to 6 rounds, to choose a cap.

    With no HYPOTHESIS and no file, it debates those of the lab's transcripts, or else the shipped set.
    """
    return _work("rounds", options)


@lab.command()
@_all(_hypotheses, _models, _judge, _rounds)
@click.option("--runs", type=click.IntRange(1, 99), metavar="N", help="Debates of each contested claim. Default: 5.")
@_all(_repeats, _interval)
@click.option(
    "--later",
    type=_SECONDS,
    metavar="SECONDS",
    help="How long to wait before judging everything a second time. Default: 600.",
)
@_all(_seed, _private, _paying)
def qualify(**options: Any) -> int:
    """Try a panel and its judges on a set of hypotheses, against five criteria.

    It exits 0 for SUPERVISED_RESEARCH_INSTRUMENT, and 1 for LAB_ONLY.
    """
    return _work("qualify", options)


@lab.command()
@click.option("--report", is_flag=True, help="Also write it as status.md in the lab.")
@_usual
def status(**options: Any) -> int:
    """Show where the lab stands, and its latest runs. It exits 1 if a file is damaged."""
    return _work("status", options)
