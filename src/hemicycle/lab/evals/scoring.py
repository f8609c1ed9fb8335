"""From the answers to the figures. Nothing here calls a model."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hemicycle.core.data import now
from hemicycle.core.debate import Notice, Usage
from hemicycle.lab import statistics
from hemicycle.lab.evals.result import (
    MEMBER,
    PROTOCOL,
    SELF_CONSISTENCY,
    VOTE,
    Answer,
    Arm,
    Comparison,
    FailedAnswer,
    Question,
    Result,
)
from hemicycle.lab.evals.running import AnswerSheet, Design, EvalRun, MemberAnswer
from hemicycle.lab.wording import LabLocale
from hemicycle.rules import matching

_FEW_QUESTIONS = 30
_DIGITS = 6


def result_of(run: EvalRun, locale: LabLocale) -> Result:
    design, sheets = run.design, run.done
    voices = [_voices(run, sheet) for sheet in sheets]
    items = [
        Question(
            **sheet.task.item.model_dump(include={"id", "question", "gold"}),
            choices=list(sheet.task.choices),
            arms={name: _answer(design, sheet, said) for name, said in own.items()},
            debate_id=sheet.debate_id,
        )
        for sheet, own in zip(sheets, voices, strict=True)
    ]
    models = {SELF_CONSISTENCY: run.sampled.id if run.sampled else None} | {MEMBER + m.id: m.id for m in design.members}
    arms = {
        name: _arm(
            [item.arms[name] for item in items], [said for own in voices for said in own[name]], models.get(name)
        )
        for name in voices[0]
    }
    paid = {job: usage for sheet in run.sheets for job, usage in sheet.paid.items()}
    return Result(
        id=design.id,
        created_at=now(),
        dataset=design.dataset,
        protocol=design.plan.request.protocol,
        models=[model.id for model in design.members],
        match=design.match,
        calibration=design.plan.calibration.name if design.plan.calibration else None,
        language=locale.language,
        questions=len(items),
        asked=len(design.tasks),
        arms=arms,
        comparisons=[compare(items, arm, against) for arm, against in _pairs(arms)],
        usage=sum(paid.values(), Usage()),
        warnings=[Notice(code=code, message=locale.phrase(code, **values)) for code, values in _weaknesses(run)],
        failed=[FailedAnswer(id=s.task.item.id, place=s.task.item.place, error=s.error) for s in run.sheets if s.error],
        items=items,
    )


def _voices(run: EvalRun, sheet: AnswerSheet) -> dict[str, list[MemberAnswer]]:
    """For each arm, what it counts: one answer, or the ballots of a vote."""
    design = run.design
    voices: dict[str, list[MemberAnswer]] = {}
    members = {model.id: sheet.members[model.id] for model in design.members if design.hears_members}
    if "member" in design.arms:
        voices |= {MEMBER + name: [said] for name, said in members.items()}
    if VOTE in design.arms:
        voices[VOTE] = list(members.values())
    if run.sampled:
        voices[SELF_CONSISTENCY] = sheet.samples
    return voices | ({PROTOCOL: [sheet.protocol]} if sheet.protocol else {})


def _answer(design: Design, sheet: AnswerSheet, ballots: Sequence[MemberAnswer]) -> Answer:
    task = sheet.task
    camps = {
        said.answer: matching.camp(said.answer, design.match, task.choices, task.job.plan.language)
        for said in ballots
        if said.answer is not None
    }
    votes = Counter(camps[said.answer] for said in ballots if said.answer is not None)
    most = max(votes.values(), default=0)
    leaders = [
        next(answer for answer in camps if camps[answer] == camp) for camp, count in votes.items() if count == most
    ]
    credit = sum(sheet.right[answer] for answer in leaders) / max(1, len(leaders))
    alone = ballots[0] if len(ballots) == 1 else MemberAnswer(None, Usage())
    return Answer(
        answer=" / ".join(leaders) or None,
        correct=bool(credit) if credit in (0, 1) else round(credit, _DIGITS),
        probability=alone.probability,
        confidence=alone.confidence,
        camp=camps[leaders[0]] if len(leaders) == 1 else None,
    )


def _arm(answers: Sequence[Answer], said: Sequence[MemberAnswer], model: str | None) -> Arm:
    used = sum((one.usage for one in said), Usage())
    accuracy, low, high = (round(x, _DIGITS) for x in statistics.accuracy([float(one.correct) for one in answers]))
    rated = {at: one.probability for at, one in enumerate(answers) if one.probability is not None}
    error = statistics.calibration_error(list(rated.values()), [float(answers[at].correct) for at in rated])
    return Arm(
        accuracy=accuracy,
        low=low,
        high=high,
        calls=used.calls,
        tokens=used.total_tokens,
        cost_usd=used.cost_usd,
        unanswered=sum(one.answer is None for one in answers),
        model=model,
        calibration_error=round(error, _DIGITS) if rated else None,
    )


def _pairs(arms: dict[str, Arm]) -> list[tuple[str, str]]:
    """The protocol against the vote comes first whatever the figures: to pick the best of several would flatter it."""
    members = sorted((name for name in arms if name.startswith(MEMBER)), key=lambda name: -arms[name].accuracy)
    pairs = [(PROTOCOL, other) for other in (VOTE, *members, SELF_CONSISTENCY)]
    pairs += [(VOTE, best) for best in members[:1]]
    return [pair for pair in pairs if set(pair) <= set(arms)] or [(members[0], other) for other in members[1:]]


def compare(items: Sequence[Question], arm: str, against: str) -> Comparison:
    credits = [(float(item.arms[arm].correct), float(item.arms[against].correct)) for item in items]
    interval = statistics.paired_difference([ours for ours, _ in credits], [theirs for _, theirs in credits])
    gaps = [ours - theirs for ours, theirs in credits]
    return Comparison(
        arm=arm,
        against=against,
        difference=round(interval.estimate, _DIGITS),
        low=round(interval.low, _DIGITS),
        high=round(interval.high, _DIGITS),
        measurable=statistics.differs(interval),
        repaired=gaps.count(1),
        broken=gaps.count(-1),
        ties_won=sum(0 < gap < 1 for gap in gaps),
        ties_lost=sum(-1 < gap < 0 for gap in gaps),
    )


def _weaknesses(run: EvalRun) -> Iterator[tuple[str, dict[str, object]]]:
    design, done, calibration = run.design, run.done, run.design.plan.calibration
    failed = len(run.sheets) - len(done) if not run.stopped else 0
    if run.stopped:
        yield "eval_unfinished", {"done": len(done), "asked": len(run.sheets)}
    if failed:
        yield "questions_failed", {"count": failed}
    if SELF_CONSISTENCY in design.arms and not run.sampled:
        yield "not_sampled", {}
    if len(done) < _FEW_QUESTIONS:
        yield "few_questions", {"count": len(done)}
    if repeated := len(done) - len({sheet.task.job.id for sheet in done}):
        yield "questions_repeated", {"count": repeated}
    if weakened := sum(sheet.weakened for sheet in done):
        yield "debates_weakened", {"count": weakened}
    if calibration and calibration.dataset == design.dataset:
        yield "same_data", {"name": calibration.name}
    if design.grader:
        yield "graded_by_a_model", {"model": design.grader.id}
