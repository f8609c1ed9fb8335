"""Sees a run of `eval` or of the lab through: its progress, its downloads, its files and its result."""

import asyncio
import math
import os
import shlex
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, cast

from hemicycle.archives.json_files import entries
from hemicycle.cli import streams
from hemicycle.cli.opening import is_remote, with_chamber
from hemicycle.cli.streams import confirm_spending, interactive, note, print_json, printing, text_from
from hemicycle.cli.terminal import layout
from hemicycle.cli.terminal.progress import ProgressBar
from hemicycle.cli.terminal.verdict import print_paper
from hemicycle.core import limits
from hemicycle.core.blocks import Block, Table
from hemicycle.core.data import Data, now
from hemicycle.core.debate import Debate
from hemicycle.core.errors import HemicycleError, InputError, MissingModelsError
from hemicycle.core.locale import Locale
from hemicycle.core.request import split_names
from hemicycle.documents.content import UnreadableError
from hemicycle.documents.reading import bytes_of
from hemicycle.engine.options import Options
from hemicycle.engine.planner import over_limit
from hemicycle.lab.evals import fusions, reviews
from hemicycle.lab.evals.report import conclusion, eval_report, save
from hemicycle.lab.evals.result import Result
from hemicycle.lab.evals.running import EXAMPLE, EvalRun, design_of, foresee
from hemicycle.lab.evals.scoring import result_of
from hemicycle.lab.job_runner import JobRunner, JobsEstimate, estimate_jobs
from hemicycle.lab.judges import conclusions, hearings, studies
from hemicycle.lab.judges.conclusions import Conclusions, findings, standing
from hemicycle.lab.judges.folder import Lab
from hemicycle.lab.judges.hearings import Court, HearingJob, terms_with
from hemicycle.lab.judges.records import SHIPPED, Frozen, LoggedRun, read_cases
from hemicycle.lab.judges.report import lab_report, outdated, publish
from hemicycle.lab.labelled import read_labelled
from hemicycle.lab.wording import LabLocale, as_markdown
from hemicycle.models.home import open_home
from hemicycle.reports.saving import check_folder, to_json, write_file
from hemicycle.rules.matching import Match
from hemicycle.store.files import make_folder

T = TypeVar("T")
_MARGIN = 3


@dataclass(frozen=True)
class LongRun:
    budget: float | None = None
    concurrency: int | None = None
    dry_run: bool = False
    yes: bool = False

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Self:
        return cls(**{field.name: options.pop(field.name) for field in fields(cls) if field.name in options})

    def hold(self, work: Callable[[JobRunner], Awaitable[T]]) -> T:
        if is_remote():
            raise InputError(
                "This command calls models from this machine, with its own keys, so it cannot use a server. Unset "
                "HEMICYCLE_URL (or ADVICEROOM_URL) to run it."
            )
        try:
            try:
                return asyncio.run(self._attend(work))
            except MissingModelsError as error:
                from hemicycle.cli.terminal.progress import pull_models

                pull_models(error.models, ask_first=not self.yes)
                return asyncio.run(self._attend(work))
        except KeyboardInterrupt:
            note("Interrupted. Run the same command to continue. You do not pay again for stored replies.")
            raise

    def goes_ahead(self, runner: JobRunner, estimate: JobsEstimate) -> bool:
        """A dry run does not. Any other shows its price; over the spending limit, it asks first or is refused."""
        if self.dry_run:
            return False
        if estimate.expected.calls:
            note(Locale("en").expected_cost(estimate.expected))
        expected = estimate.expected.cost_usd or 0
        if self.budget is None and expected > runner.spending_limit:
            budget = math.ceil(_MARGIN * expected)
            if not interactive():
                raise over_limit(expected, runner.spending_limit, budget)
            confirm_spending(expected, budget)
            runner.allow(budget)
        return True

    async def _attend(self, work: Callable[[JobRunner], Awaitable[T]]) -> T:
        home = open_home()
        with ProgressBar() as meter:
            async with JobRunner(home, budget=self.budget, concurrency=self.concurrency, show=meter.show) as runner:
                return await work(runner)


def print_result(result: Data, blocks: Iterable[Block | str], as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        with printing():
            print_paper(layout.out(), blocks)


def print_outlook(estimate: JobsEstimate, as_json: bool) -> None:
    locale = Locale("en")
    rows = [
        [title, locale.number(usage.calls), locale.number(usage.total_tokens), locale.price(usage)]
        for title, usage in (("Expected", estimate.expected), ("At worst", estimate.worst))
    ]
    panel = f" Models: {', '.join(estimate.models)}." if estimate.models else ""
    print_result(
        estimate,
        [
            f"Estimate for the calls not yet made. Nothing was sent.{panel}",
            Table(["", "Calls", "Tokens", "Cost"], rows),
        ],
        as_json,
    )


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
    if options["protocol"] == "review":
        if path is None or named or arms or match or grader:
            raise InputError(
                "The eval of a review takes a FILE, and no --example, --arms, --match, --grader or column."
            )
        return _eval_review(long_run, reviews.read_cases(path)[:limit], cast(Options, options), out, as_json)
    if options["protocol"] == "fuse":
        if path is None or named or arms or match:
            raise InputError("The eval of a fusion takes a FILE, and no --example, --arms, --match or column.")
        return _eval_fusion(long_run, fusions.read_tasks(path)[:limit], cast(Options, options), grader, out, as_json)
    source = path or EXAMPLE
    items = read_labelled(source, named)[:limit]
    if out and not long_run.dry_run:
        check_folder(out)

    async def work(runner: JobRunner) -> JobsEstimate | tuple[Result, EvalRun, Path]:
        kinds = cast(list[str], split_names(",".join(arms)))
        design = await design_of(runner, source, items, cast(Options, options), arms=kinds, match=match, grader=grader)
        estimate = await foresee(runner, design)
        if not long_run.goes_ahead(runner, estimate):
            return estimate
        run = EvalRun(runner, design)
        await run.go()
        if not run.done:
            raise run.stopped or runner.failure()
        locale = LabLocale(design.language)
        result = result_of(run, locale)
        result = result.model_copy(update={"conclusion": conclusion(result, locale)})
        make_folder(runner.home.folder / "evals")
        stems = [
            runner.home.folder / "evals" / result.id / "result",
            *([out / f"eval-{result.id[:8]}"] if out else []),
        ]
        await save(runner, result, locale, stems)
        return result, run, stems[-1].with_suffix(".html")

    found = long_run.hold(work)
    if isinstance(found, JobsEstimate):
        print_outlook(found, as_json)
        return streams.DONE
    result, run, report = found
    print_result(result, eval_report(result, LabLocale(result.language)), as_json)
    note(f"Eval {result.id[:8]}. Report: {report}")
    if run.stopped or run.runner.failures:
        raise run.stopped or run.runner.failure()
    return streams.DONE


def _eval_review(
    long_run: LongRun, cases: list[reviews.Case], options: Options, out: Path | None, as_json: bool
) -> int:
    if out and not long_run.dry_run:
        check_folder(out)

    async def work(runner: JobRunner) -> None:
        jobs = await reviews.jobs_of(runner, cases, options)
        estimate = estimate_jobs([job for job in jobs if not await runner.finished(job)])
        if not long_run.goes_ahead(runner, estimate):
            print_outlook(estimate, as_json)
            return
        runner.admit(jobs[0].plan.models, private=jobs[0].plan.private)
        await runner.claim(f"reviews/{jobs[0].id}")
        if result := await reviews.measured(runner, cases, jobs):
            print_result(result, reviews.review_report(result), as_json)
            if out:
                write_file(out / "eval-review.json", to_json(result))
        runner.stop_if_failed()

    long_run.hold(work)
    return streams.DONE


def _eval_fusion(
    long_run: LongRun,
    tasks: list[fusions.RubricTask],
    options: Options,
    grader: str | None,
    out: Path | None,
    as_json: bool,
) -> int:
    if out and not long_run.dry_run:
        check_folder(out)

    async def work(runner: JobRunner) -> None:
        run = fusions.FusionEval(runner, tasks, options)
        estimate = await run.prepare(grader)
        if not long_run.goes_ahead(runner, estimate):
            print_outlook(estimate, as_json)
            return
        result = await run.run()
        print_result(result, fusions.fusion_report(result), as_json)
        if out:
            write_file(out / "eval-fuse.json", to_json(result))

    long_run.hold(work)
    return streams.DONE


@dataclass
class Visit:
    command: str
    lab: Lab
    locale: LabLocale
    as_json: bool
    run: LongRun

    @classmethod
    def of(cls, command: str, options: dict[str, Any]) -> Self:
        """Takes out of `options` those that the commands share."""
        for name in {"judge", "models"} & set(options):
            options[name] = split_names(",".join(options[name]))
        run = LongRun.taken_from(options)
        lab = Lab(options.pop("folder"), create=command in ("prepare", "rounds", "qualify"))
        return cls(command, lab, LabLocale(options.pop("language")), options.pop("as_json"), run)

    def prepare(self, sources: Sequence[str], judge: list[str], repeats: int | None) -> int:
        lab = self.lab
        debates = [debate for source in sources for debate in _debates(source)]

        async def freeze() -> list[Frozen]:
            async with JobRunner(open_home()) as runner:
                await self._claim(runner)
                terms = terms_with(lab, [runner.catalogue.spec(name) for name in judge], repeats)
                lab.manifest = lab.manifest.model_copy(update={"terms": terms})
                return hearings.prepare(lab, debates)

        added = asyncio.run(freeze())
        frozen = f"Transcripts frozen in {lab.path}: {len(lab.manifest.transcripts)}, of which {len(added)} new."
        print_result(lab.manifest, [frozen], self.as_json)
        return streams.DONE

    def judge(self, judge: list[str], repeats: int | None, interval: float) -> int:
        async def work(runner: JobRunner) -> JobsEstimate | None:
            court = Court(runner, self.lab, interval)
            await court.settle(judge, repeats)
            return await self._hear(court, "Judgments", court.judgments_due("judgments"))

        if found := self._pay(work):
            self._print(found.analysis)
        return streams.DONE

    def analyze(self) -> int:
        found = findings(self.lab)
        publish(self.lab, found, self.locale)
        analysis = found.analysis or conclusions.analysis(self.lab)
        self._print(analysis)
        if analysis.outcome == "incomplete":
            step = "qualify" if self.lab.manifest.study else "judge" if self.lab.manifest.transcripts else "prepare"
            note(f"Judgments are missing. Go on with: hemicycle lab {step} --dir {shlex.quote(str(self.lab.path))}")
        return {"passed": streams.DONE, "failed": streams.FAILED, "incomplete": streams.BAD_INPUT}[analysis.outcome]

    def bias(self, transcripts: Sequence[str], judge: list[str]) -> int:
        async def work(runner: JobRunner) -> JobsEstimate | None:
            court = Court(runner, self.lab)
            await court.settle(judge, None)
            court.put_to_the_bias_test(transcripts)
            return await self._hear(court, "Bias", court.marks_due())

        if found := self._pay(work):
            self._print(found.bias)
        return streams.FAILED if found and found.bias and found.bias.outcome != "passed" else streams.DONE

    def rounds(self, hypothesis: tuple[str, ...], hypotheses: Path | None, **options: Any) -> int:
        lab = self.lab
        if hypothesis and hypotheses:
            raise InputError("Both a hypothesis and --hypotheses were given. Leave one out.")
        if options["rounds"] == 1:
            raise InputError("-r is 1, but at least 2 rounds are needed to compare them. Give 2 or more.")
        claims: dict[str, Options] = {}
        for debate in sorted(map(lab.transcript, lab.manifest.transcripts), key=lambda debate: debate.private):
            claims[debate.question] = Options(
                language=debate.request.language, private=debate.private or options["private"]
            )
        if hypothesis:
            claims = {text_from(hypothesis, "The hypothesis", limits.QUESTION_CHARACTERS): Options()}
        elif hypotheses or not claims:
            claims = {case.hypothesis: Options(language=case.language) for case in read_cases(hypotheses or SHIPPED)}
        shared = Options(models=options["models"], private=options["private"], seed=options["seed"] or 0)

        async def work(runner: JobRunner) -> JobsEstimate | None:
            due = await studies.rounds_due(runner, lab, claims, shared, options["rounds"])
            estimate = estimate_jobs(due.values())
            if not self.run.goes_ahead(runner, estimate):
                return estimate
            await studies.hold_debates(runner, lab, "rounds", due)
            return None

        if found := self._pay(work):
            self._print(found.rounds)
        return streams.DONE

    def qualify(self, interval: float, **wishes: Any) -> int:
        async def work(runner: JobRunner) -> JobsEstimate | None:
            study = await studies.settle_study(runner, self.lab, studies.Wishes(**wishes))
            court = Court(runner, self.lab, interval)
            estimate = await studies.foresee(court, study)
            if not self.run.goes_ahead(runner, estimate):
                return estimate
            await studies.qualify(court, study)
            return None

        if not (found := self._pay(work)):
            return streams.DONE
        self._print(found.qualification)
        return streams.FAILED if not found.qualification or found.qualification.result == "LAB_ONLY" else streams.DONE

    def status(self, report: bool) -> int:
        found = standing(self.lab)
        found = found.model_copy(update={"outdated": outdated(self.lab, found) if found.intact else []})
        self._print(found)
        if report:
            self.lab.write("status.md", as_markdown(lab_report(found, self.locale)))
            note(f"Wrote {self.lab.path / 'status.md'}")
        return streams.DONE if found.intact else streams.FAILED

    async def _claim(self, runner: JobRunner) -> None:
        await runner.claim(
            await asyncio.to_thread(os.path.realpath, self.lab.path), f"{self.lab.manifest.id}/{self.command}"
        )
        self.lab.reload()
        self.lab.check()

    async def _hear(self, court: Court, title: str, due: Sequence[HearingJob]) -> JobsEstimate | None:
        estimate = estimate_jobs(hearing.job for hearing in due)
        if not self.run.goes_ahead(court.runner, estimate):
            return estimate
        await court.hear(title, due)
        court.runner.stop_if_failed()
        return None

    def _pay(self, work: Callable[[JobRunner], Awaitable[JobsEstimate | None]]) -> Conclusions | None:
        """Do paid work, and write what it shows. None after a dry run."""

        async def logged(runner: JobRunner) -> JobsEstimate | None:
            await self._claim(runner)
            started = now()
            outcome: Literal["done", "stopped", "interrupted"] = "interrupted"
            try:
                estimate = await work(runner)
                outcome = "done"
                return estimate
            except HemicycleError:
                outcome = "stopped"
                raise
            finally:
                if (used := runner.usage).calls:
                    self.lab.log(
                        LoggedRun(
                            command=self.command,
                            started_at=started,
                            ended_at=now(),
                            outcome=outcome,
                            calls=used.calls,
                            cost_usd=used.cost_usd,
                        )
                    )

        if estimate := self.run.hold(logged):
            print_outlook(estimate, self.as_json)
            return None
        found = findings(self.lab)
        publish(self.lab, found, self.locale)
        return found

    def _print(self, found: Data | None) -> None:
        assert found is not None
        print_result(found, lab_report(found, self.locale), self.as_json)


def _debates(source: str) -> list[Debate]:
    if not os.path.exists(source) and not {".", "/", "\\"} & set(source):
        return [with_chamber(lambda chamber: chamber.get(source))]
    try:
        return [entry.debate() for entry in entries(bytes_of(source))]
    except UnreadableError as error:
        raise InputError(
            f"{source} cannot be read: {error.cause}. Name a file that `debate export --json` wrote."
        ) from None
    except InputError as error:
        raise InputError(f"{source} cannot be read. {error}") from None
