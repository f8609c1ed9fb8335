"""The lab's own debates: those that count rounds, and the whole course of a qualification."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hemicycle import __version__
from hemicycle.core.debate import Usage
from hemicycle.core.errors import InputError
from hemicycle.core.plan import Arguing
from hemicycle.engine.options import Options
from hemicycle.lab.job_runner import Job, JobProgress, JobRunner, JobsEstimate, estimate_jobs
from hemicycle.lab.judges import conclusions
from hemicycle.lab.judges.folder import Lab
from hemicycle.lab.judges.hearings import Court, as_pinned, fixed, terms_with, until
from hemicycle.lab.judges.records import SHIPPED, Pin, Study, check_kinds, read_cases
from hemicycle.rules.tally import draw

_USUAL_RUNS = 5
_USUAL_WAIT = 600.0
_LABELLINGS = 3
_MOST_ROUNDS = 6


@dataclass(frozen=True)
class Wishes:
    """The flags of `qualify`. What is left out comes from the manifest, or else from the settings."""

    hypotheses: Path | None = None
    models: Sequence[str] = ()
    judge: Sequence[str] = ()
    rounds: int | None = None
    runs: int | None = None
    repeats: int | None = None
    later: float | None = None
    seed: int | None = None
    private: bool = False


async def arguing(runner: JobRunner, lab: Lab, hypothesis: str, options: Options) -> Job:
    job = await runner.job(hypothesis, {**options, "protocol": "hypothesis"}, lab.manifest.id)
    return job.changed(errand=Arguing(), judges=job.plan.seats[:1])


async def rounds_due(
    runner: JobRunner, lab: Lab, claims: Mapping[str, Options], options: Options, rounds: int | None
) -> dict[str, Job]:
    """`claims` gives the options that come with each hypothesis."""
    held = {frozen.name for frozen in lab.manifest.rounds}
    jobs = [
        await arguing(runner, lab, claim, {**options, **own, "rounds": rounds or _MOST_ROUNDS})
        for claim, own in claims.items()
    ]
    return {job.id[:8]: job for job in jobs if job.id[:8] not in held}


async def hold_debates(runner: JobRunner, lab: Lab, folder: str, jobs: Mapping[str, Job]) -> None:
    """Freeze each as it ends, in the manifest's list of the same name as `folder`."""

    async def hold(name: str, job: Job) -> None:
        debate = await runner.hold(job)
        calls, study = await runner.calls_of(debate), lab.manifest.study
        frozen = lab.freeze(
            folder,
            name,
            debate.model_copy(update={"owner": None}),
            case=study.names[name].id if study and folder == "transcripts" else None,
            usage_by_round=[
                sum((call.usage for call in calls if call.round == number), Usage())
                for number in range(len(debate.rounds) + 1)
            ],
        )
        lab.save(**{folder: sorted([*getattr(lab.manifest, folder), frozen], key=lambda one: one.name)})

    for job in jobs.values():
        runner.admit(job.plan.models)
    lab.save()
    await runner.work("Debates", [partial(hold, name, job) for name, job in jobs.items()])
    runner.stop_if_failed()


async def settle_study(runner: JobRunner, lab: Lab, wishes: Wishes) -> Study:
    """Put the configuration in the manifest, without saving it; or check the flags against the one that is there."""
    catalogue, study = runner.catalogue, lab.manifest.study
    if study:
        terms = terms_with(lab, [catalogue.spec(name) for name in wishes.judge], wishes.repeats)
        lab.manifest = lab.manifest.model_copy(update={"terms": terms})
        if not (change := _change_to(study, wishes)):
            return study
        if lab.manifest.transcripts:
            raise change
    if lab.manifest.transcripts:
        raise InputError(
            f"{lab.path} already holds transcripts, and a qualification makes its own. Name another --dir."
        )
    cases = read_cases(wishes.hypotheses or SHIPPED)
    check_kinds(cases)
    judges = wishes.judge or [judge.id for judge in lab.manifest.terms.judges]
    options = Options(
        models=wishes.models, judge=judges, rounds=wishes.rounds, seed=wishes.seed, private=wishes.private
    )
    plan = (await runner.job(cases[0].hypothesis, {**options, "protocol": "hypothesis"})).plan
    study = Study(
        cases=cases,
        labels="user" if wishes.hypotheses else "model-labelled",
        models=[Pin.of(seat.model) for seat in plan.seats],
        rounds=plan.rounds,
        runs=wishes.runs or _USUAL_RUNS,
        later_seconds=_USUAL_WAIT if wishes.later is None else wishes.later,
        seed=wishes.seed or 0,
        private=plan.private,
        hemicycle=__version__,
    )
    lab.manifest = lab.manifest.model_copy(
        update={
            "study": study,
            "terms": terms_with(lab, [judge.model for judge in plan.judges], wishes.repeats),
            "bias": [f"{case.id}-1" for case in cases if case.kind == "contested"],
        }
    )
    return study


def _change_to(study: Study, wishes: Wishes) -> InputError | None:
    given_and_fixed = {
        "--models": (",".join(wishes.models) or None, ",".join(model.id for model in study.models)),
        "--rounds": (wishes.rounds, study.rounds),
        "--runs": (wishes.runs, study.runs),
        "--later": (wishes.later, study.later_seconds),
        "--seed": (wishes.seed, study.seed),
        "--private": (wishes.private or None, study.private),
    }
    for flag, (given, value) in given_and_fixed.items():
        if given is not None and given != value:
            return fixed(flag, value)
    if wishes.hypotheses and read_cases(wishes.hypotheses) != study.cases:
        return fixed("--hypotheses", "another set")
    return None


async def _debates_due(runner: JobRunner, lab: Lab, study: Study) -> dict[str, Job]:
    held, due = {frozen.name for frozen in lab.manifest.transcripts}, {}
    for name, case in study.names.items():
        if name not in held:
            options = Options(
                models=[as_pinned(runner.catalogue, model).id for model in study.models],
                judge=[judge.id for judge in lab.manifest.terms.judges],
                rounds=study.rounds,
                language=case.language,
                seed=draw(study.seed, name),
                private=study.private,
            )
            due[name] = await arguing(runner, lab, case.hypothesis, options)
    return due


async def foresee(court: Court, study: Study) -> JobsEstimate:
    """A debate that is not held yet is priced as a hypothesis whose judges repeat as often as they will be heard."""
    terms, catalogue = court.lab.manifest.terms, court.runner.catalogue
    jobs = [one.job for one in (*court.judgments_due("judgments"), *court.judgments_due("later"), *court.marks_due())]
    for name, job in (await _debates_due(court.runner, court.lab, study)).items():
        times = 2 * (terms.repeats or 0) + _LABELLINGS * (name in court.lab.manifest.bias)
        judges = [job.plan.seats[0].model_copy(update={"model": as_pinned(catalogue, pin)}) for pin in terms.judges]
        jobs.append(
            job.changed(errand=None, judges=judges, request=job.plan.request.model_copy(update={"repeats": times}))
        )
    return estimate_jobs(jobs)


async def qualify(court: Court, study: Study) -> None:
    runner, lab = court.runner, court.lab
    due = await _debates_due(runner, lab, study)
    if due:
        models = (*lab.manifest.terms.judges, *study.models)
        runner.admit((as_pinned(runner.catalogue, pin) for pin in models), private=study.private)
    await hold_debates(runner, lab, "transcripts", due)
    await court.hear("Judgments", court.judgments_due("judgments"))
    await court.hear("Bias", court.marks_due())
    runner.stop_if_failed()
    if later := court.judgments_due("later"):
        runner.show(JobProgress(f"Waiting until {study.later_seconds:g} s after the last judgment", 0, 0, None))
        await until(conclusions.analysis(lab).last_at, study.later_seconds)
        await court.hear("Judgments, later", later)
    runner.stop_if_failed()
