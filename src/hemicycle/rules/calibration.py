"""Applies a calibration, decides when a poll stops, and tells which kinds of answer were measured."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from hemicycle.core import limits
from hemicycle.core.calibration import AnswerKind, Calibration, Stage
from hemicycle.core.details import PollEnd
from hemicycle.core.verdict import Trust

_ENOUGH, _ENOUGH_SHARE = 50, 0.2
"""A kind was measured if it has that many questions, or that share of them."""
_PHRASE_WORDS = 5
_LONGEST = 400
"""Only so much of an answer is looked at."""

_YES_NO = re.compile(
    r"(?i)yes|no|true|false|oui|non|vrai|faux|ja|nein|nee|wahr|falsch|s[íìi]|sim|não|verdadero|vero|falso|tak|nie"
    r"|да|нет|はい|いいえ|是|否|不是|예|아니요|نعم|لا"
)
_LETTER = re.compile(r"\(?[A-Z]\)?|\([a-z]\)")
_NUMBER = re.compile(
    r"[-+−~≈]?(?:[A-Z]{0,3}[$€£¥₹] ?)?[-−]?\.?\d(?>[\d.,'/^]|\s(?=\d)|[eE][-+]?(?=\d))*+"
    r"(?: ?[%‰€$£¥°])?(?: ?[^\W\d_][\w/]*+(?: [^\W\d_]++)?)?"
)
_CODE = re.compile(r"[\[{(].*[\]})]|b?'.*'|\".*\"|[\w.]+\(.*\)|None|null|nil", re.DOTALL)
_SHOWS_CODE = re.compile(r"`|\w\((?!e?s\))|\w\[|[{}]|==|\bSELECT\b")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_PARTICLE = re.compile(r"of|the|and|d[aeiou]|de[lrns]|dos|l[ae]s?|v[ao]n|e[lt]|al|y|upon|sur|[dl]['’]\w+")
_ADVICE = re.compile(
    r"(?i)\b(?:should|ought|advi[sc]\w*|recommend\w*|why|how (?:do|can) (?:i|we)|what (?:do|can|must) \w+ do|what to do"
    r"|is it (?:safe|wise|ok|okay|better|worth)|(?:can|may|must|shall) (?:i|we|my)"
    r"|devr(?:ais|ait|ions|iez|aient)|(?:dois|puis)-je|doit-(?:il|elle|on)|faut-il|que faire|pourquoi|conseill\w+"
    r"|recommand\w+|soll(?:te|ten|en)?|warum|empf[ei]e?hl\w*|deber[íi]a\w*|debo|qué debe|por qu[éeê]|recomi?end\w+"
    r"|dovre(?:i|bbe|mmo)|dev(?:o|eria)|perché|consigli\w*|moet (?:ik|hij|zij)|waarom"
    r"|почему|следует|стоит ли|что \w* ?делать)\b|应该|應該|怎么办|为什么|建议|べき|なぜ|どうすれば"
)

Answers = Sequence[str | None]
"""In the voters' order, as keys that are equal for the same answer. None is no answer."""


@dataclass(frozen=True)
class Labelled:
    answer: str
    question: str = ""
    choices: Sequence[str] = ()


def kind_of(answer: str, choices: Sequence[str] = ()) -> AnswerKind:
    if choices:
        return "yes_no" if all(kind_of(choice) == "yes_no" for choice in choices) else "choice"
    text = answer.strip().lstrip("*`").rstrip("*`.。").strip()
    if _CODE.fullmatch(text) and not (text[0] in "'\"" and _words(text) > 2 * _PHRASE_WORDS):
        return "choice" if _LETTER.fullmatch(text) else "code"
    if len(text) > _LONGEST:
        return "open"
    if _YES_NO.fullmatch(text):
        return "yes_no"
    if _LETTER.fullmatch(text):
        return "choice"
    if _NUMBER.fullmatch(text):
        return "number"
    if (words := _words(text)) > _PHRASE_WORDS:
        return "open"
    capitals = all(word[0].isupper() or _PARTICLE.fullmatch(word) for word in text.split())
    return "name" if words <= 1 or capitals else "phrase"


def is_among(given: Labelled, kinds: Sequence[AnswerKind]) -> bool:
    kind = kind_of(given.answer, given.choices)
    if "code" in kinds and kind != "open" and not given.choices and _SHOWS_CODE.search(given.question):
        return True
    return kind in kinds or (kind == "name" and "phrase" in kinds)


def asks_advice(question: str) -> bool:
    """Whether it asks what to do, or why. Such a question is open, however short its answer."""
    return bool(_ADVICE.search(question))


def kinds_measured(labelled: Sequence[Labelled]) -> list[AnswerKind]:
    kinds = [kind_of(one.answer, one.choices) for one in labelled]
    if kinds and mode(kinds) == "code":
        # There, 7 and True are what a program printed, and say nothing of sums or of questions that take a yes or a no.
        kinds = [kind if kind == "open" else "code" for kind in kinds]
    found = {kind for kind, count in Counter(kinds).items() if is_enough(count, len(kinds))}
    # A few words that label every question are options, though the data does not list them.
    labels = {one.answer for one in labelled}
    if found & {"name", "phrase"} and 2 <= len(labels) <= min(limits.MAX_CHOICES, len(kinds) / 10):
        found.add("choice")
    return sorted(found)


def is_enough(count: int, total: int) -> bool:
    return count >= min(_ENOUGH, _ENOUGH_SHARE * total)


def _words(text: str) -> int:
    """In a script without spaces, two characters count as a word."""
    return max(len(text.split()), len(_UNSPACED.findall(text)) // 2)


@dataclass(frozen=True)
class PollDecision:
    answer: str | None = None
    """The one that leads; None in an uncalibrated tie, and with fewer than two answers."""
    probability: float | None = None
    more: int = 0
    """How many seats to ask next."""
    end: PollEnd | None = None
    """Why to ask none."""

    @property
    def on_target(self) -> bool:
        return self.end in ("min_probability", "unanimous")


def decide(
    answers: Answers, seats: int, stages: Sequence[Stage], min_probability: float, *, escalating: bool = False
) -> PollDecision:
    """What a poll of `seats` does after these answers. It has no `stages` if no calibration applies.

    A poll that is `escalating` does not stop at a safe lead, since its debate would ask the other seats anyway.
    """
    left = seats - len(answers)
    if (missing := limits.MIN_SEATS - sum(answer is not None for answer in answers)) > 0:
        return PollDecision(more=min(missing, left), end=None if left else "all_asked")
    if not stages:
        return _by_count(answers, left)
    chances = probabilities(stages[len(answers) - limits.MIN_SEATS], answers)
    leader = max(chances, key=chances.__getitem__)
    if chances[leader] >= min_probability:
        return PollDecision(leader, chances[leader], end="min_probability")
    if not left:
        return PollDecision(leader, chances[leader], end="all_asked")
    if not escalating and _is_safe(leader, answers, stages[-1].weights):
        return PollDecision(leader, chances[leader], end="safe_lead")
    return PollDecision(leader, chances[leader], more=1)


def probabilities(stage: Stage, answers: Answers) -> dict[str, float]:
    """Each answer's chance of being right. The rest is the chance that none is."""
    scores = _scores(answers, stage.weights)
    none = stage.none + stage.split * max(0, len(scores) - 1)
    top = max([none, *scores.values()])
    total = sum(math.exp(score - top) for score in (none, *scores.values()))
    return {answer: math.exp(score - top) / total for answer, score in scores.items()}


def trust_of(calibration: Calibration, probability: float) -> Trust:
    return Trust(
        calibrated=True,
        probability=probability,
        calibration=calibration.name,
        dataset=calibration.dataset,
        sample_size=calibration.sample_size,
        effective_voters=calibration.figures.effective_voters,
    )


def most_given(answers: Answers) -> list[str]:
    votes = _scores(answers, [1.0] * len(answers))
    return [answer for answer, count in votes.items() if count == max(votes.values())]


def _by_count(answers: Answers, left: int) -> PollDecision:
    leaders = most_given(answers)
    if len(set(answers) - {None}) == 1:
        return PollDecision(leaders[0], end="unanimous")
    return PollDecision(leaders[0] if len(leaders) == 1 else None, more=left, end=None if left else "all_asked")


def _is_safe(leader: str, answers: Answers, weights: Sequence[float]) -> bool:
    """Whether the whole panel would choose the leader too, whatever the other seats said."""
    scores = _scores(answers, weights)
    lead = scores.pop(leader) - max([0.0, *scores.values()])
    # Rounded, so that a possible tie is not taken for a lead.
    return round(lead - sum(abs(weight) for weight in weights[len(answers) :]), 9) > 0


def _scores(answers: Answers, weights: Sequence[float]) -> dict[str, float]:
    scores: dict[str, float] = {}
    for answer, weight in zip(answers, weights, strict=False):
        if answer is not None:
            scores[answer] = scores.get(answer, 0.0) + weight
    return scores
