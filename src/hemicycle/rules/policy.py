"""From judgments to a grade, and from a grade to what may be done."""

from collections import Counter
from collections.abc import Sequence

from hemicycle.core.ruling import Action, Grade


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
