"""Whether one text is true to another: the guards on the clerk, the editor and the writer.

They compare words, so they can only refuse. A text that they refuse is replaced by the original, never by a guess.
"""

import re
from collections.abc import Iterable

from hemicycle.rules.citations import CITATION
from hemicycle.rules.passages import terms

_NUMBER = re.compile(r"(?<![\w.,])(-?)(\d{1,3}(?:[, \u00a0\u202f]\d{3})+(?!\d)|\d+)(?:[.,](\d+))?")
_SPELLED = {
    word: str(value)
    for words in (
        "two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty sixty",
        "deux trois quatre cinq six sept huit neuf dix onze douze quinze vingt trente quarante cinquante soixante",
    )
    for word, value in zip(words.split(), [*range(2, 13), 15, 20, 30, 40, 50, 60], strict=True)
} | {word: word[:3] for word in ("hundred", "thousand", "million", "millions", "billion", "billions")}
_SPELLED |= {"mille": "tho", "milliard": "bil", "milliards": "bil"}
_NEGATION = re.compile(
    r"\b(?:not|no|never|none|nobody|nothing|cannot|without|pas|non|jamais|aucune?|rien|sans)\b|n['’]t\b|[不没未]", re.I
)
_DENIAL = re.compile(r"\b(?:false|untrue|wrong(?:ly)?|refut\w+|myth|faux|fausse|réfut\w+|erroné\w*|tort)\b", re.I)
_SENTENCE = re.compile(r"[^\n]+?(?:[.!?](?= |$)|。|$) ?", re.M)
_KEPT_OF_THE_OBJECTION = 0.25
_DRAWN_FROM_THE_OBJECTION = 0.5


def numbers(text: str) -> set[str]:
    """1,000 is 1 000, 3,5 is 3.5, and five is 5. A citation's page is no figure."""
    text = CITATION.sub("", text)
    found = {
        sign + re.sub(r"\D", "", whole) + f".{fraction}".rstrip("0").rstrip(".")
        for sign, whole, fraction in _NUMBER.findall(text)
    }
    return found | {_SPELLED[word] for word in re.findall(r"[^\W\d]+", text.lower()) if word in _SPELLED}


def negated(text: str) -> bool:
    return bool(_NEGATION.search(text))


def rewrites(rewritten: str, original: str) -> bool:
    """Whether it has the same figures, and neither gains nor loses its negation."""
    return bool(rewritten) and numbers(rewritten) == numbers(original) and negated(rewritten) == negated(original)


def keeps_objection(short: str, objection: str) -> bool:
    """Whether a shorter text has the objection's own words and figures, and turns none of its sentences round."""
    ours, theirs = _key_words(short), _key_words(objection)
    shared = len(ours & theirs)
    if (
        not ours
        or shared < _DRAWN_FROM_THE_OBJECTION * len(ours)
        or shared < min(6, _KEPT_OF_THE_OBJECTION * len(theirs))
    ):
        return False
    originals = _SENTENCE.findall(objection)
    return numbers(short) <= numbers(objection) and all(
        negated(sentence) == negated(max(originals, key=lambda known: len(_key_words(known) & _key_words(sentence))))
        for sentence in _SENTENCE.findall(short)
    )


def asserts(text: str, claim: str) -> bool:
    """Whether one sentence of the text holds every key word and figure of the claim, and does not deny it."""
    wanted = _key_words(claim)
    return bool(wanted) and any(
        wanted <= _key_words(sentence)
        and numbers(claim) <= numbers(sentence)
        and negated(sentence) == negated(claim)
        and bool(_DENIAL.search(sentence)) == bool(_DENIAL.search(claim))
        for sentence in _SENTENCE.findall(text)
    )


def without_claims(text: str, claims: Iterable[str]) -> str:
    """The text less each sentence that asserts one of the claims."""
    listed = list(claims)
    kept = _SENTENCE.sub(lambda found: "" if any(asserts(found[0], claim) for claim in listed) else found[0], text)
    return kept.strip()


def rests_on(answer: str, claim: str, others: Iterable[str]) -> bool:
    """Whether a short answer has words or figures that come from the claim, and from none of the other texts."""

    def marks(text: str) -> set[str]:
        return _key_words(text) | numbers(text)

    return not negated(answer) and bool((marks(answer) & marks(claim)).difference(*map(marks, others)))


def without_names(text: str, names: Iterable[str]) -> str:
    for name in sorted(names, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "[model]", text, flags=re.I)
    return text


def _key_words(text: str) -> set[str]:
    words = re.findall(r"[^\W\d_]{4,}|\b[A-Z]{2,3}\b|[\u2e80-\u9fff]+", CITATION.sub("", text))
    return set(terms(" ".join(word for word in words if word.lower() not in _SPELLED)))
