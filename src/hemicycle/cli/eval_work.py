"""Runs `hemicycle eval`, and says how it ended."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from hemicycle.cli import status
from hemicycle.cli.long_runs import LongRun, print_outlook, print_result
from hemicycle.cli.streams import note
from hemicycle.core.request import split_names
from hemicycle.lab.evals import files, papers
from hemicycle.lab.evals.design import EXAMPLE, design_of, foresee
from hemicycle.lab.evals.result import Result
from hemicycle.lab.evals.running import Run
from hemicycle.lab.evals.scoring import result_of
from hemicycle.lab.jobs import Outlook
from hemicycle.lab.labelled import read_labelled
from hemicycle.lab.paper import Pen
from hemicycle.lab.workshop import Workshop
from hemicycle.planning.options import Options
from hemicycle.reports.saving import check_folder
from hemicycle.rules.matching import Match
from hemicycle.store.owner_only import make_folder


def run_eval(
    path: Path | None,
    named: Mapping[str, str],
    *,
    arms: Sequence[str],
    limit: int | None,
    match: Match | None,
    grader: str | None,
    out: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    long_run = LongRun.taken_from(options)
    source = path or EXAMPLE
    items = read_labelled(source, named)[:limit]
    if out and not long_run.dry_run:
        check_folder(out)

    async def work(workshop: Workshop) -> Outlook | tuple[Result, Run, Path]:
        kinds = cast(list[str], split_names(",".join(arms)))
        design = await design_of(
            workshop, source, items, cast(Options, options), arms=kinds, match=match, grader=grader
        )
        outlook = await foresee(workshop, design)
        if not long_run.goes_ahead(workshop, outlook):
            return outlook
        run = Run(workshop, design)
        await run.go()
        if not run.done:
            raise run.stopped or workshop.failure()
        pen = Pen(design.language)
        result = result_of(run, pen)
        result = result.model_copy(update={"conclusion": papers.conclusion(result, pen)})
        make_folder(workshop.home.folder / "evals")
        stems = [
            workshop.home.folder / "evals" / result.id / "result",
            *([out / f"eval-{result.id[:8]}"] if out else []),
        ]
        await files.save(workshop, result, pen, stems)
        return result, run, stems[-1].with_suffix(".html")

    found = long_run.hold(work)
    if isinstance(found, Outlook):
        print_outlook(found, as_json)
        return status.DONE
    result, run, report = found
    print_result(result, papers.paper(result, Pen(result.language)), as_json)
    note(f"Eval {result.id[:8]}. Report: {report}")
    if run.stopped or run.workshop.failures:
        raise run.stopped or run.workshop.failure()
    return status.DONE
