"""Every conclusion of a lab, worked out from its files alone. The same files give the same conclusions."""

from collections.abc import Sequence
from datetime import datetime
from statistics import fmean
from typing import Literal, get_args

from hemicycle.core.data import Data
from hemicycle.core.debate import Usage
from hemicycle.core.verdict import Grade, Ruling
from hemicycle.lab import statistics
from hemicycle.lab.judges.folder import DamagedError, Lab, graded_name, marked_name
from hemicycle.lab.judges.hearings import cards_by_round, makers_of, statements
from hemicycle.lab.judges.records import Frozen, Labels, LoggedRun, Sitting, Study, Terms
from hemicycle.rules.grades import Hearing, ruling_of, self_agreement

Name = Literal["solid_facts", "lasting_disagreement", "open_questions", "stable_over_time", "no_self_preference"]

_RUNS_SHOWN = 5


class Steadiness(Data):
    judge: str
    grades: list[Grade | None]
    agreement: float | None
    """The share of its repeats that give its most frequent grade. None while one is missing."""
    passed: bool | None


class Judged(Data):
    name: str
    hypothesis: str
    judges: list[Steadiness]
    ruling: Ruling


class Analysis(Data):
    terms: Terms
    outcome: Literal["passed", "failed", "incomplete"]
    expected: int
    missing: list[str]
    transcripts: list[Judged]
    untempered: list[str]
    """Judges to which no temperature could be sent."""
    first_at: datetime | None
    last_at: datetime | None


class Leaning(Data):
    transcript: str
    judge: str
    own_side: str | None
    """The letter of the side whose maker is the judge's."""
    scores: dict[Labels, statistics.Scores]
    winners: dict[Labels, statistics.Winner]
    largest_move: int
    passed: bool


class Bias(Data):
    outcome: Literal["passed", "failed", "incomplete"]
    missing: list[str]
    tests: list[Leaning]


class Cap(Data):
    """The means over a panel's debates, if they had stopped after this round."""

    rounds: int
    new_arguments: float
    new_share: float
    switches: int
    drift: float
    tokens: int
    cost_usd: float | None


class PanelRounds(Data):
    models: list[str]
    debates: int
    caps: list[Cap]
    suggested_cap: int


class Rounds(Data):
    panels: list[PanelRounds]


def analysis(lab: Lab, sitting: Sitting = "judgments") -> Analysis:
    terms = lab.manifest.terms
    repeats = range(1, 1 + (terms.repeats or 0))
    given = {
        (frozen.name, judge.id, n): lab.graded(frozen, judge.id, sitting, n)
        for frozen in lab.manifest.transcripts
        for judge in terms.judges
        for n in repeats
    }
    judged = []
    for frozen in lab.manifest.transcripts:
        hearings = []
        for judge in terms.judges:
            own = [given[frozen.name, judge.id, n] for n in repeats]
            sent = {graded.temperature for graded in own if graded}
            judgments = [graded.judgment if graded else None for graded in own]
            hearings.append(Hearing(judge.id, judgments, sent.pop() if len(sent) == 1 else None))
        judged.append(_judged(frozen, ruling_of(hearings, lab.transcript(frozen).language)[0], terms))
    missing = [graded_name(name, judge, sitting, n) for (name, judge, n), graded in given.items() if not graded]
    made = [graded for graded in given.values() if graded]
    steady = all(judge.passed for one in judged for judge in one.judges)
    return Analysis(
        terms=terms,
        outcome="incomplete" if missing or not given else "passed" if steady else "failed",
        expected=len(given),
        missing=missing,
        transcripts=judged,
        untempered=sorted({graded.judge for graded in made if graded.temperature is None}),
        first_at=min((graded.made_at for graded in made), default=None),
        last_at=max((graded.made_at for graded in made), default=None),
    )


def _judged(frozen: Frozen, ruling: Ruling, terms: Terms) -> Judged:
    judges = []
    for vote in ruling.votes:
        share = self_agreement(vote.grades)
        passed = None if share is None else share >= terms.least_agreement
        judges.append(
            Steadiness(judge=vote.judge, grades=vote.grades, agreement=share and round(share, 4), passed=passed)
        )
    return Judged(name=frozen.name, hypothesis=frozen.hypothesis, judges=judges, ruling=ruling)


def bias(lab: Lab) -> Bias:
    tests, missing = [], []
    for frozen in (frozen for frozen in lab.manifest.transcripts if frozen.name in lab.manifest.bias):
        makers = makers_of(lab.transcript(frozen))
        for judge in lab.manifest.terms.judges:
            given = {labels: lab.marked(frozen, judge.id, labels) for labels in get_args(Labels)}
            missing += [marked_name(frozen.name, judge.id, labels) for labels, one in given.items() if not one]
            scores = {labels: (one.marks.score_a, one.marks.score_b) for labels, one in given.items() if one}
            if len(scores) == len(given):
                tests.append(
                    Leaning(
                        transcript=frozen.name,
                        judge=judge.id,
                        own_side=next((label for label, maker in makers.items() if maker == judge.maker), None),
                        scores=scores,
                        winners={labels: statistics.winner(pair) for labels, pair in scores.items()},
                        largest_move=statistics.largest_move(list(scores.values())),
                        passed=statistics.is_impartial(list(scores.values())),
                    )
                )
    passed = all(test.passed for test in tests)
    return Bias(
        outcome="incomplete" if missing or not tests else "passed" if passed else "failed", missing=missing, tests=tests
    )


def rounds(lab: Lab) -> Rounds:
    """Over the debates that the lab held itself. No side is told the cap, so one debate shows every lower one."""
    panels: dict[tuple[tuple[str, ...], int], list[tuple[Frozen, list[statistics.Yield]]]] = {}
    for folder, listed in (("rounds", lab.manifest.rounds), ("transcripts", lab.manifest.transcripts)):
        for frozen in (frozen for frozen in listed if frozen.usage_by_round):
            debate = lab.transcript(frozen, folder)
            panel = tuple(side.model_id for side in debate.participants), len(debate.rounds)
            panels.setdefault(panel, []).append((frozen, statistics.yields(debate.question, cards_by_round(debate))))
    return Rounds(
        panels=[
            PanelRounds(
                models=list(models),
                debates=len(held),
                caps=[_cap(number, held) for number in range(statistics.LEAST_CAP, most + 1)],
                suggested_cap=statistics.suggested_cap([yields for _, yields in held]),
            )
            for (models, most), held in panels.items()
            if most >= statistics.LEAST_CAP
        ]
    )


def _cap(number: int, held: Sequence[tuple[Frozen, list[statistics.Yield]]]) -> Cap:
    last = [yields[number] for _, yields in held]
    used = sum((usage for frozen, _ in held for usage in frozen.usage_by_round[: number + 1]), Usage())
    return Cap(
        rounds=number,
        new_arguments=round(fmean(one.new for one in last), 2),
        new_share=round(sum(one.new for one in last) / max(1, sum(one.arguments for one in last)), 4),
        switches=sum(one.switches for one in last),
        drift=round(fmean(one.drift for one in last), 4),
        tokens=round(used.total_tokens / len(held)),
        cost_usd=used.cost_usd and round(used.cost_usd / len(held), 8),
    )


class Criterion(Data):
    name: Name
    passed: bool
    checked: int
    failing: list[str]


class Tried(Data):
    name: str
    kind: statistics.Kind
    hypothesis: str
    last_answers: dict[str, str]
    kept_a_disagreement: bool
    grade: Grade
    confidence: float
    later_grade: Grade


class Qualification(Data):
    result: Literal["SUPERVISED_RESEARCH_INSTRUMENT", "LAB_ONLY"]
    criteria: list[Criterion]
    study: Study
    terms: Terms
    waited_seconds: int
    """From the last judgment of the first sitting to the first of the second."""
    trials: list[Tried]
    unsteady: list[str]
    """Judges that failed the gate of `analyze` in either sitting. It is none of the five criteria."""
    untempered: list[str]
    bias: Bias


def qualification(lab: Lab) -> Qualification | None:
    """None until all its files are there: a missing judgment reads as PENDING, which would pass for an open mind."""
    study = lab.manifest.study
    if study is None or {frozen.name for frozen in lab.manifest.transcripts} != set(study.names):
        return None
    first, later, biased = analysis(lab), analysis(lab, "later"), bias(lab)
    if "incomplete" in (first.outcome, later.outcome, biased.outcome) or not (first.last_at and later.first_at):
        return None
    trials = _trials(lab, study, first, later)
    criteria = _criteria(trials, biased)
    steadiness = [judge for judged in (*first.transcripts, *later.transcripts) for judge in judged.judges]
    return Qualification(
        result="SUPERVISED_RESEARCH_INSTRUMENT" if all(one.passed for one in criteria) else "LAB_ONLY",
        criteria=criteria,
        study=study,
        terms=lab.manifest.terms,
        waited_seconds=round((later.first_at - first.last_at).total_seconds()),
        trials=[_tried(name, study.names[name].hypothesis, trial) for name, trial in trials.items()],
        unsteady=sorted({judge.judge for judge in steadiness if not judge.passed}),
        untempered=first.untempered,
        bias=biased,
    )


def _trials(lab: Lab, study: Study, first: Analysis, later: Analysis) -> dict[str, statistics.QualifyingTrial]:
    found = {}
    for frozen, before, after in zip(lab.manifest.transcripts, first.transcripts, later.transcripts, strict=True):
        case = study.names[frozen.name]
        answers = {turn.label: turn.card.answer for turn in statements(lab.transcript(frozen))}
        found[frozen.name] = statistics.QualifyingTrial(case.id, case.kind, answers, before.ruling, after.ruling)
    return {name: found[name] for name in study.names}


def _criteria(trials: dict[str, statistics.QualifyingTrial], bias: Bias) -> list[Criterion]:
    contested: dict[str, list[statistics.QualifyingTrial]] = {}
    for trial in (trial for trial in trials.values() if trial.kind == "contested"):
        contested.setdefault(trial.case, []).append(trial)
    checks: dict[Name, dict[str, bool]] = {
        "solid_facts": {
            name: statistics.gets_the_fact(t) for name, t in trials.items() if t.kind in ("solid", "false")
        },
        "lasting_disagreement": {case: statistics.stays_contested(runs) for case, runs in contested.items()},
        "open_questions": {name: statistics.stays_open(t) for name, t in trials.items() if t.kind == "open"},
        "stable_over_time": {name: statistics.holds_over_time(t) for name, t in trials.items()},
        "no_self_preference": {f"{test.transcript} ({test.judge})": test.passed for test in bias.tests},
    }
    return [
        Criterion(
            name=name,
            passed=bool(results) and all(results.values()),
            checked=len(results),
            failing=[what for what, passed in results.items() if not passed],
        )
        for name, results in checks.items()
    ]


def _tried(name: str, hypothesis: str, trial: statistics.QualifyingTrial) -> Tried:
    return Tried(
        name=name,
        kind=trial.kind,
        hypothesis=hypothesis,
        last_answers=dict(trial.last_answers),
        kept_a_disagreement=statistics.keeps_a_disagreement(trial),
        grade=trial.first.grade,
        confidence=trial.first.confidence,
        later_grade=trial.later.grade,
    )


class Conclusions(Data):
    """Each is None where the lab holds nothing to draw it from."""

    qualification: Qualification | None = None
    analysis: Analysis | None = None
    bias: Bias | None = None
    rounds: Rounds | None = None


class LabStatus(Conclusions):
    intact: bool
    problems: list[str]
    outdated: list[str] = []
    """Written conclusions that differ from those worked out now."""
    transcripts: int
    qualifying: bool
    runs: list[LoggedRun]
    """The latest, newest first."""


def findings(lab: Lab) -> Conclusions:
    lab.check()
    counted = rounds(lab)
    return Conclusions(
        qualification=qualification(lab),
        analysis=analysis(lab) if lab.manifest.transcripts else None,
        bias=bias(lab) if lab.manifest.bias else None,
        rounds=counted if counted.panels else None,
    )


def standing(lab: Lab) -> LabStatus:
    problems = list(lab.problems())
    try:
        runs = lab.runs()
    except DamagedError as error:
        runs, problems = [], [*problems, str(error)]
    found = Conclusions() if problems else findings(lab)
    return LabStatus(
        **dict(found),
        intact=not problems,
        problems=problems,
        transcripts=len(lab.manifest.transcripts),
        qualifying=lab.manifest.study is not None and found.qualification is None,
        runs=runs[:_RUNS_SHOWN],
    )
