"""`hemicycle eval` and `calibrate`. `lab_runs` does an eval's work, and is imported only when the command runs."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hemicycle.cli import flags
from hemicycle.cli.flags import AskingCommand, OwnOption, given_options
from hemicycle.cli.streams import note, print_json, printing
from hemicycle.core.errors import InputError

if TYPE_CHECKING:
    from hemicycle.core.calibration import Calibration, Identity
    from hemicycle.models.home import Home

_COLUMNS = ("question", "answer", "id", "choices", "context")


def _column_flags(command: Callable[..., int]) -> Callable[..., int]:
    for name in reversed(_COLUMNS):
        said = f"The column that holds the {name}."
        command = click.option(f"--{name}-column", cls=OwnOption, heading="Columns of FILE", metavar="NAME", help=said)(
            command
        )
    return command


@click.command(
    "eval",
    cls=AskingCommand,
    without=["follow_up", "diff", "staged", "schema", "tolerance"],
    short_help="Measure whether debate helps on your own questions.",
)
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
@click.option("--grader", metavar="MODEL", help="The model that grades answers, with --match judge or -p fuse.")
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
@click.option(
    "--seed",
    type=int,
    metavar="N",
    help="Change it to ask every question again, without reusing stored replies. Default: 0.",
)
@flags.dry_run
@flags.as_json
@flags.yes
@_column_flags
def evaluate(path: Path | None, example: bool, **options: Any) -> int:
    """Run the labelled questions of FILE through each member alone, their vote, self-consistency and the protocol.

    FILE is CSV, JSON, JSON Lines or a spreadsheet, with `question` and `answer`. Give the same command again to go on
    after a stop, or with a higher --limit: no stored reply is paid for twice. For -p review, FILE has `material`
    and `faults`; for -p fuse, `question` and `rubric`.

    \b
    hemicycle eval --example --limit 4
    hemicycle eval questions.csv -m gpt-54,claude-opus-46,gemini-31-pro --budget 5
    """
    if example == (path is not None):
        raise click.UsageError("Give either a FILE of labelled questions, or --example.")
    named = {field: column for field in _COLUMNS if (column := options.pop(f"{field}_column"))}

    from hemicycle.cli.lab_runs import run_eval

    return run_eval(path, named, **given_options(options))


@click.command(short_help="Measure how far a panel can be trusted.")
@click.argument("source", required=False, metavar="FILE_OR_EVAL_ID")
@click.option(
    "-m",
    "--models",
    multiple=True,
    metavar="A,B,C",
    help="The panel. Write id=name for a model recorded under another name. Default: all of them.",
)
@click.option("--name", metavar="NAME", help="The name to give to --calibration later.")
@click.option(
    "-p",
    "--protocol",
    type=flags.PROTOCOLS,
    help="Use poll to calibrate only the answers that each model gave alone in an eval.",
)
@click.option("--replace", is_flag=True, help="Overwrite a calibration of that name.")
@click.option("--list", "listing", is_flag=True, help="List the stored calibrations.")
@flags.as_json
def calibrate(
    source: str | None,
    models: tuple[str, ...],
    name: str | None,
    protocol: Any,
    replace: bool,
    listing: bool,
    as_json: bool,
) -> None:
    """Fit and store a calibration, from an eval or from recorded answers. It calls no model.

    \b
    hemicycle calibrate answers.jsonl -m a,b,c --name sums
    hemicycle ask "What is 17 x 23?" -p poll --calibration sums
    """
    if listing and (source or models or name or protocol or replace):
        raise click.UsageError("--list takes only --json. Leave the rest out.")
    if listing:
        return _list(as_json)
    if not source or name is None:
        raise click.UsageError("Give a file of recorded answers or an eval's id, and a --name.")

    from hemicycle.core.request import split_names
    from hemicycle.lab import calibrating
    from hemicycle.lab.recorded import open_record
    from hemicycle.models.home import open_home
    from hemicycle.store.calibrations import Calibrations

    home, panel = open_home(), split_names(",".join(models))
    assert isinstance(panel, list)
    stored = Calibrations(home.folder)
    (stored.path if replace else stored.check_free)(name)
    record = open_record(source, home.folder, panel, protocol)
    today = _identities(record.models, home)
    calibration = calibrating.calibrate(record, name, home.catalogue.settings.poll.min_probability, today=today)
    path = stored.save(calibration, replace=replace)
    _show(calibration, as_json)
    note(f"Stored in {path}. Use it with: hemicycle ask QUESTION -p {calibration.protocol} --calibration {name}")
    _note_scope(calibration)
    _note_if_remote()
    return None


def _show(calibration: "Calibration", as_json: bool) -> None:
    if as_json:
        print_json(calibration)
        return
    from hemicycle.cli.terminal import layout, tables

    with printing():
        tables.print_calibration(layout.out(), calibration)


def _list(as_json: bool) -> None:
    from hemicycle.cli.terminal import layout, tables
    from hemicycle.core.settings import home_folder
    from hemicycle.store.calibrations import Calibrations

    found, problems = Calibrations(home_folder()).readable()
    if as_json:
        print_json({"calibrations": [one.model_dump(mode="json") for one in found], "total": len(found)})
    elif found:
        with printing():
            tables.print_calibrations(layout.out(), found)
    elif not problems:
        note("No calibration is stored. `hemicycle calibrate --help` shows how to make one.")
    if unrecorded := ", ".join(one.name for one in found if one.scope is None):
        note(
            f"These calibrations do not record what they measured, so they apply only to short answers: {unrecorded}. "
            "Fit each again, with --replace."
        )
    for problem in problems:
        note(problem)
    _note_if_remote()


def _note_if_remote() -> None:
    from hemicycle.cli.opening import is_remote

    if is_remote():
        note(
            "This command uses this machine's home folder, not that of the server at HEMICYCLE_URL. For the server, "
            "run the command there, or copy the file into the calibrations folder of its home."
        )


def _identities(models: list[str], home: "Home") -> dict[str, "Identity"]:
    from hemicycle.protocols.shared.calibration import identity_of

    found = {}
    for model in models:
        with suppress(InputError):
            found[model] = identity_of(home.catalogue.spec(model))
    return found


def _note_scope(calibration: "Calibration") -> None:
    scope = calibration.scope
    assert scope is not None
    if unknown := [model for model in calibration.models if model not in scope.models]:
        note(
            "The calibration gives no probability yet, because these model ids are unknown here: "
            f"{', '.join(unknown)}. Add them to the settings or write -m id=recorded-name, and calibrate again with "
            "--replace."
        )
        return
    models = ", ".join(f"{model} = {one.provider}:{one.name}" for model, one in scope.models.items())
    note(f"It applies only to {models}, and to these kinds of answer: {', '.join(scope.kinds).replace('_', '/')}.")
