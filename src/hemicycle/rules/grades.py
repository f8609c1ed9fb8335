"""A hypothesis's rules: who may try it, from judgments to a grade, and from a grade to what may be done."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from hemicycle.core.locale import say
from hemicycle.core.models import ModelSpec
from hemicycle.core.verdict import SIDE_OF, Action, Flaw, Grade, JudgeVote, Judgment, Ruling

LEAST_CONFIDENCE = 0.5


def shared_maker(pair: Sequence[ModelSpec]) -> str | None:
    """Why they are not, with the remedy. Neither a gateway nor another `maker` in the settings hides a known family."""
    first, second = pair
    if shared := sorted(_marks(first) & _marks(second)):
        return (
            f"{first.id} and {second.id} are both from {shared[0]}, and a hypothesis needs two makers, since one "
            "maker's models share their mistakes. Name another model."
        )
    return None


def _marks(model: ModelSpec) -> set[str]:
    names = (model.maker, model.family or "", model.name.rpartition("/")[2])
    return {plain for name in names if (plain := re.sub(r"[\W_]", "", name.casefold()))}


@dataclass(frozen=True)
class Hearing:
    """One judge's repeats. None stands for a missing judgment."""

    judge: str
    judgments: Sequence[Judgment | None]
    temperature: float | None = None


@dataclass(frozen=True)
class Trial:
    """What the judges' grade rests on."""

    unread: bool
    rounds: int
    """Those in which both seats spoke."""
    last_sides: Sequence[str]
    judgments: Sequence[Judgment]
    quotes_found: Sequence[bool]


def after_trial(ruling: Ruling, trial: Trial) -> Ruling:
    """Only a whole trial makes a confirmed claim a candidate for action."""
    found: dict[Flaw, bool] = {
        "unread": trial.unread,
        "no_round": not trial.rounds,
        "seats_against": SIDE_OF["REJECTED"] in trial.last_sides and SIDE_OF["CONFIRMED"] not in trial.last_sides,
        "confidence": any(said.out_of_range for said in trial.judgments if said.grade == ruling.grade),
        "invented_quotes": bool(trial.quotes_found) and not any(trial.quotes_found),
    }
    flaws = [flaw for flaw, present in found.items() if present]
    if ruling.action != "candidate" or not flaws:
        return ruling
    return ruling.model_copy(update={"action": "needs_approval", "flaws": flaws})


def judges_grade(repeats: Sequence[Grade | None]) -> Grade | None:
    """The most frequent, a tie being PENDING. None if a judgment is missing."""
    given = [grade for grade in repeats if grade]
    if not given or len(given) < len(repeats):
        return None
    (grade, most), *others = Counter(given).most_common()
    return "PENDING" if others and others[0][1] == most else grade


def collective_grade(judges: Sequence[Grade | None]) -> Grade:
    """That of a strict majority of all the judges. With none, or with a judgment missing, PENDING."""
    if not judges or None in judges:
        return "PENDING"
    grade, most = Counter(judges).most_common(1)[0]
    return grade if grade and 2 * most > len(judges) else "PENDING"


def action_for(grade: Grade) -> Action:
    return "candidate" if grade == "CONFIRMED" else "needs_approval" if grade == "NUANCED" else "blocked"


def ruling_of(hearings: Sequence[Hearing], language: str | None) -> tuple[Ruling, str | None]:
    """The ruling, and the judge whose words it gives: the first who gave its grade, if the judges did decide."""
    votes = list(map(_vote, hearings))
    grade = collective_grade([vote.grade for vote in votes])
    given = [(hearing.judge, said) for hearing in hearings for said in hearing.judgments if said]
    complete = all(vote.grade for vote in votes)
    behind = {vote.judge for vote in votes if vote.grade == grade}
    alike = [(judge, said) for judge, said in given if judge in behind and said.grade == grade]
    shared = {"grade": grade, "votes": votes, "action": action_for(grade)}
    if not (complete and alike and 2 * len(behind) > len(votes)):
        why = say("judges_split" if complete else "judgment_absent", language)
        return Ruling.model_validate(shared | {"confidence": LEAST_CONFIDENCE, "reasoning": why}), None
    author, words = alike[0]
    confidence = round(fmean(said.confidence for _, said in alike), 2)
    return Ruling.model_validate(
        words.model_dump(exclude={"out_of_range"}) | shared | {"confidence": confidence}
    ), author


def self_agreement(repeats: Sequence[Grade | None]) -> float | None:
    """The share of a judge's repeats that give its most frequent grade. None if a judgment is missing."""
    return None if not repeats or None in repeats else max(Counter(repeats).values()) / len(repeats)


def _vote(hearing: Hearing) -> JudgeVote:
    grades = [said.grade if said else None for said in hearing.judgments]
    return JudgeVote(judge=hearing.judge, grade=judges_grade(grades), grades=grades, temperature=hearing.temperature)
