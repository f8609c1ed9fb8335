"""`hemicycle batch`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from hemicycle.cli import flags, streams
from hemicycle.cli.flags import AskingCommand, given_options
from hemicycle.cli.streams import confirm_spending, interactive, note, print_document, print_json
from hemicycle.core.errors import MissingModelsError, OverLimitError, ServerError, StorageError

if TYPE_CHECKING:
    from hemicycle.batches.result import BatchEstimate, BatchResult, BatchSummary
    from hemicycle.cli.opening import AnyChamber
    from hemicycle.engine.options import Options

_GO_ON = "The answers so far are kept. Run the same command again to continue."
_ANSWERS_SHOWN = 8
_DOUBTS = {
    "seats_differ": "the seats differ",
    "seat_failed": "a seat failed",
    "low_probability": "below the target probability",
    "not_all_read": "not all was read",
    "no_answer": "no answer",
}


@click.command(
    cls=AskingCommand,
    without=["follow_up", "diff", "staged", "no_questions"],
    short_help="Ask about each row of a table, or each file of a folder.",
)
@click.argument("rows", metavar="TABLE|FOLDER")
@click.argument("question")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="A .csv, .tsv, .xlsx, .json or .jsonl file. Default: CSV on standard output.",
)
@click.option(
    "--budget", type=float, metavar="USD", help="A hard cap on the cost of all the rows, earlier runs included."
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Try only the first N rows.")
@click.option(
    "--concurrency",
    type=click.IntRange(1, 200),
    metavar="N",
    help="How many rows to run at once. Default: as many as the models allow.",
)
@flags.dry_run
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON; without -o, the rows too.")
@flags.yes
def batch(
    rows: str,
    question: str,
    output: Path | None,
    limit: int | None,
    concurrency: int | None,
    dry_run: bool,
    as_json: bool,
    yes: bool,
    **given: Any,
) -> int:
    """Ask QUESTION about each row of TABLE, with {name} standing for a cell; or about each file of FOLDER.

    The protocol is poll unless -p is given. The same command again pays only for rows that are new, changed or
    unfinished. The exit status is 1 if some row failed or was not asked.

    \b
    hemicycle batch tickets.csv "Is this about billing? {body}" --choices yes,no -o labelled.csv
    hemicycle batch contracts/ "Extract the terms." --schema terms.json -o terms.xlsx
    """
    from hemicycle.batches.methods import prepared
    from hemicycle.batches.output import check_output
    from hemicycle.cli.opening import with_chamber
    from hemicycle.reports.saving import check_folder

    options = cast("Options", given_options(given | {"protocol": given["protocol"] or "poll"}))
    output = None if str(output) == "-" else output
    if output:
        check_output(output, [rows, given["schema"], *given["file"]])
    if dry_run:
        estimate = with_chamber(lambda chamber: prepared(chamber, rows, question, limit, options)).estimate
        print_json(estimate) if as_json else print_document("".join(f"{line}\n" for line in _price(estimate)))
        return streams.DONE
    if output:
        check_folder(output.parent, "-o")
    result = _Attempts(rows, question, limit, concurrency, options).to_its_end(download_unasked=yes)
    _deliver(result, output, as_json)
    return streams.DONE if result.summary.answered == result.summary.rows else streams.FAILED


class _Attempts:
    def __init__(
        self, rows: str, question: str, limit: int | None, concurrency: int | None, options: "Options"
    ) -> None:
        self._rows, self._question, self._limit, self._concurrency = rows, question, limit, concurrency
        self._options = options
        self._estimate: BatchEstimate | None = None

    def to_its_end(self, *, download_unasked: bool) -> "BatchResult":
        from hemicycle.cli.opening import with_chamber
        from hemicycle.cli.terminal.progress import pull_models

        while True:
            try:
                return with_chamber(self._once)
            except MissingModelsError as error:
                pull_models(error.models, ask_first=not download_unasked)
            except OverLimitError:
                if not (interactive() and self._estimate and (budget := self._estimate.suggested_budget_usd)):
                    raise
                confirm_spending(self._estimate.cost_usd or 0, budget)
                self._options = self._options | {"budget": budget}
            except KeyboardInterrupt:
                note(f"Interrupted. {_GO_ON}")
                raise
            except (ServerError, StorageError) as error:
                if self._estimate:
                    error.add_note(_GO_ON)
                raise

    async def _once(self, chamber: "AnyChamber") -> "BatchResult":
        from hemicycle.batches.methods import prepared
        from hemicycle.batches.running import Run
        from hemicycle.cli.terminal.progress import ProgressBar
        from hemicycle.lab.job_runner import JobProgress

        ready = await prepared(chamber, self._rows, self._question, self._limit, self._options)
        if self._estimate is None:
            for line in _price(ready.estimate):
                note(line)
            if (self._concurrency or 0) > (most := ready.estimate.concurrency):
                note(f"Warning: a model takes only {most} calls at once. Raise its `max_concurrency` in the settings.")
        self._estimate = ready.estimate
        with ProgressBar() as bar:
            return await Run(ready).to_its_end(
                self._concurrency, lambda at: bar.show(JobProgress("Rows", at.done, at.total, at.cost_usd))
            )


def _money(amount: float | None) -> str:
    from hemicycle.core.locale import Locale

    return Locale("en").money(amount)


def _price(estimate: "BatchEstimate") -> list[str]:
    from hemicycle.core.text import inert_line

    rows = f"Rows: {estimate.rows:,}" + f", of which {estimate.answered:,} already answered" * bool(estimate.answered)
    expected = f"Expected: about {estimate.calls:,} calls, cost {_money(estimate.cost_usd)}."
    lines = [
        f"{rows}. Still to ask: {estimate.to_ask:,}. Models: {', '.join(estimate.models)}.",
        *[expected] * bool(estimate.to_ask),
    ]
    return [inert_line(line) for line in (*lines, *(f"Warning: {warning.message}" for warning in estimate.warnings))]


def _deliver(result: "BatchResult", output: Path | None, as_json: bool) -> None:
    import json

    from hemicycle.batches.output import WRITERS, as_delimited
    from hemicycle.reports.saving import write_file

    if output:
        try:
            write_file(output, WRITERS[output.suffix.lower()](result))
        except StorageError as error:
            error.add_note(_GO_ON)
            raise
    if as_json:
        rows = {} if output else {"results": json.loads(WRITERS[".json"](result))}
        print_json(result.summary.model_dump(mode="json") | rows)
    elif not output:
        print_document(as_delimited(result))
    for line in _ending(result):
        note(line)
    if output:
        note(f"Wrote {output}")


def _ending(result: "BatchResult") -> list[str]:
    from hemicycle.core.text import one_line

    summary = result.summary
    counts = {"answered": summary.answered, "failed": summary.failed, "not asked": summary.not_asked}
    lines = [f"Rows: {', '.join(f'{count:,} {name}' for name, count in counts.items() if count)}."]
    if 0 < len(summary.answers) <= _ANSWERS_SHOWN:
        lines.append(
            f"Answers: {', '.join(f'{one_line(one, 40)} ({rows:,})' for one, rows in summary.answers.items())}."
        )
    why = "; ".join(f"{_DOUBTS[doubt]}: {rows:,}" for doubt, rows in summary.doubts.items())
    now = f", of which {_money(summary.cost_now_usd)} in this run" * (summary.cost_now_usd != summary.cost_usd)
    lines += [
        f"Agreement between models (Krippendorff's alpha; 1 is full, 0 is chance): {_alphas(summary)}.",
        f"Rows that a person should check: {summary.needs_review:,} of {summary.rows:,}{f' ({why})' * bool(why)}.",
        f"Cost: {_money(summary.cost_usd)}{now}. Batch: {summary.batch_id}",
        *(
            f"The table already has a column {name}, so the new one is named {given}."
            for name, given in summary.columns.items()
            if name != given
        ),
    ]
    errors = (row[summary.columns["error"]] for row in result if summary.failed)
    if first := next((error for error in errors if error and not error.startswith("Not ")), None):
        lines.append(f"First error: {first}")
    return [*lines, *[f"Stopped. {summary.stopped}"] * bool(summary.stopped)]


def _alphas(summary: "BatchSummary") -> str:
    shown = {
        path: "undefined, as no answers vary" if alpha is None else f"{alpha:.2f}"
        for path, alpha in summary.alpha.items()
    }
    return ", ".join(alpha if list(shown) == ["answer"] else f"{path} {alpha}" for path, alpha in shown.items())
