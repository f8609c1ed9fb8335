"""Whether one text is true to another: the guards on the clerk, the editor and the writer.

They compare words, so they can only refuse. A text that they refuse is replaced by the original, never by a guess.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

from hemicycle.core.models import ModelSpec
from hemicycle.rules.citations import CITATION
from hemicycle.rules.library import terms
from hemicycle.rules.quotes import NEGATION, stops

_SHORTEST_NAME = 4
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
_DENIAL = re.compile(r"\b(?:false|untrue|wrong(?:ly)?|refut\w+|myth|faux|fausse|réfut\w+|erroné\w*|tort)\b", re.I)
_CONTRAST = re.compile(r"\b(?:but|however|whereas|rather|instead|not|mais|alors que|plutôt|non|pas)\b", re.I)
_LINE_MARKS = re.compile(r"[ \t]*(?:(?:[-*+•>]|#{1,6}|\d{1,3}[.)])[ \t]+)*")
_ASIDE = re.compile(r"\[[^\[\]\n]{0,200}\](?:\([^()\s]*\))?|\([^()\n]{0,200}\)")
_CITED_AFTER = re.compile(rf"(?:[ ,;]*{CITATION.pattern})*\.?[ \t]*")
_DOUBTFUL_STOP = re.compile(
    r"(?<!\b[DM]r)(?<!\bMrs)(?<!\bM[ms]e)(?<!\b(?:Ms|St|cf|vs))(?<![ei]\.[ge])\.(?= [A-ZÀ-Ý])"
    r"|(?:(?<=\w{5})|(?<=\d))[.!?](?= )"
)
_FEWEST_WORDS = 3
_PAIRED = ("**", "__", "~~")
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


def _doubtful_stops(sentence: str) -> Iterator[int]:
    """Such as that of "vitamin C. It", which may as well be an initial's."""
    start = 0
    for found in _DOUBTFUL_STOP.finditer(sentence):
        if len(sentence[start : found.start()].split()) >= _FEWEST_WORDS:
            yield (start := found.end())


def _sentences_in(line: str, ends: Callable[[str], Iterable[int]] = stops) -> list[str]:
    """Joined, they give the line. Each keeps the citations that follow it, and none ends inside brackets."""
    asides = [aside.span() for aside in _ASIDE.finditer(line)]
    cuts = [0]
    for stop in ends(line):
        if stop > cuts[-1] and not any(start < stop < end for start, end in asides):
            cuts.append(after.end() if (after := _CITED_AFTER.match(line, stop)) else stop)
    return list(filter(None, (line[start:end] for start, end in pairwise([*cuts, len(line)]))))


def _sentences(text: str) -> list[str]:
    """One that may be two is given whole, and as each of them."""
    sure = (sentence for line in text.split("\n") for sentence in _sentences_in(line))
    return [one for whole in sure for one in dict.fromkeys([whole, *_sentences_in(whole, _doubtful_stops)])]


def negated(text: str) -> bool:
    return bool(NEGATION.search(text))


def rewrites(rewritten: str, original: str) -> bool:
    """Whether it has the same figures in the same order, and neither gains nor loses its negation."""
    same_figures = numbers(rewritten) == numbers(original) and not _swaps_figures(rewritten, original)
    return bool(rewritten) and same_figures and negated(rewritten) == negated(original)


def _swaps_figures(text: str, original: str) -> bool:
    """Whether the figures that both have come in another order, as in "from 40 to 80" for "from 80 to 40"."""
    shared = numbers(text) & numbers(original)

    def in_order(words: str) -> list[str]:
        each = (figure for found in _NUMBER.finditer(CITATION.sub("", words)) for figure in numbers(found[0]))
        return [figure for figure in dict.fromkeys(each) if figure in shared]

    ours, theirs = in_order(text), in_order(original)
    return set(ours) == set(theirs) and ours != theirs


def adds_words(rewritten: str, original: str, share: float = 0.0) -> bool:
    """Whether more than this share of its key words are not the original's."""
    words = _key_words(rewritten)
    return len(words - _key_words(original)) > share * len(words)


def bears_on(text: str, claim: str) -> bool:
    """Whether it has half of the claim's key words."""
    return not adds_words(claim, text, 0.5)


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
    return follows(short, objection)


def follows(short: str, original: str) -> bool:
    """Whether each sentence has the sense of one that it most resembles, and figures from those on the same matter."""
    known = [(_key_words(part), part) for sentence in _sentences(original) for part in {sentence, *_clauses(sentence)}]
    for sentence in _sentences(short):
        words = _key_words(sentence)
        related = [(len(words & theirs), part) for theirs, part in known if words & theirs]
        if not numbers(sentence) <= numbers("\n".join(part for _, part in related) if related else original):
            return False
        if any(_swaps_figures(sentence, part) for _, part in related):
            return False
        most = max((shared for shared, _ in related), default=0)
        if most and not any(negated(part) == negated(sentence) for shared, part in related if shared == most):
            return False
    return True


def asserts(text: str, claim: str) -> bool:
    """Whether one sentence of the text holds every key word and figure of the claim, and does not deny it."""
    wanted = _marks(claim)
    return bool(_key_words(claim)) and any(
        wanted <= _marks(sentence) and not _denies(sentence, claim) for sentence in _sentences(text)
    )


def without_claims(text: str, claims: Iterable[str], facts: Iterable[str] = ()) -> str:
    """The text less each sentence that asserts a claim, or gives a figure that the claim has and the `facts` do not.

    A sentence that sets a figure of the facts against the claim's is a correction, and stays.
    """
    listed, true_figures = list(claims), numbers("\n".join(facts))

    def repeats(sentence: str, claim: str) -> bool:
        figures, false_figures = numbers(sentence), numbers(claim) - true_figures
        if figures & false_figures and figures & (true_figures - numbers(claim)) and _CONTRAST.search(sentence):
            return False
        on_the_matter = figures & false_figures and _key_words(sentence) & _key_words(claim)
        return asserts(sentence, claim) or (bool(on_the_matter) and not _denies(sentence, claim))

    def parts_of(sentence: str) -> list[str]:
        """A doubtful stop that lies inside a claim is no stop."""
        parts = _sentences_in(sentence, _doubtful_stops)
        spanned = (asserts(sentence, one) and not any(asserts(part, one) for part in parts) for one in listed)
        return [sentence] if any(spanned) else parts

    lines = [
        _without(line, parts_of, lambda said: any(repeats(said, one) for one in listed)) for line in text.split("\n")
    ]
    if lines == text.split("\n"):
        return text.strip()
    return re.sub(r"\n{3,}", "\n\n", "\n".join(_still_needed(lines))).strip()


def _without(line: str, parts_of: Callable[[str], list[str]], is_refuted: Callable[[str], bool]) -> str | None:
    """None if nothing is left of it. A row of a table goes whole."""
    marks = _LINE_MARKS.match(line)
    start = marks.end() if marks else 0
    sentences = [part for sentence in _sentences_in(line[start:]) for part in parts_of(sentence)]
    refuted = list(map(is_refuted, sentences))
    if not any(refuted):
        return line
    if line[start:].startswith("|"):
        return None
    # An emphasis that began or ended in what goes would be left open.
    rest = "".join(sentence for sentence, goes in zip(sentences, refuted, strict=True) if not goes).rstrip()
    for mark in (*_PAIRED, "*"):
        if rest.count(mark) % 2 > line[start:].count(mark) % 2:
            rest = rest.replace(mark, "")
    return line[:start] + rest if re.search(r"\w", CITATION.sub("", rest)) else None


def _still_needed(lines: Sequence[str | None]) -> Iterator[str]:
    """Less the headings, the lead-ins and the heads of tables under which nothing is left."""
    kept: list[str] = []
    lost = lost_rule = False
    for line in reversed(lines):
        if line is None or not line.strip():
            lost |= line is None
            kept += [] if line is None else [line]
            continue
        following = next((one.lstrip() for one in reversed(kept) if one.strip()), None)
        depth = len(line) - len(line.lstrip("#"))
        if depth:
            bare = following is None or 0 < len(following) - len(following.lstrip("#")) <= depth
        elif line.lstrip().startswith("|"):
            is_bare_rule = not line.strip(" |:-") and not (kept and kept[-1].lstrip().startswith("|"))
            bare, lost_rule = is_bare_rule or lost_rule, lost and is_bare_rule
        else:
            introduces = following is not None and re.match(r"[-*+•>|] |\d{1,3}[.)] ", following)
            bare = line.rstrip("* ").endswith(":") and not introduces
            if lost and bare and (before := "".join(_sentences_in(line)[:-1]).rstrip()):
                line, bare = before, False
        if not (lost and bare):
            kept.append(line)
            lost = False
    return reversed(kept)


def rests_on(answer: str, claim: str, others: Iterable[str]) -> bool:
    """Whether a short answer has figures, or else words, that come from the claim and from none of the other texts."""
    marks = numbers if numbers(answer) else _key_words
    return not negated(answer) and bool((marks(answer) & marks(claim)).difference(*map(marks, others)))


def _denies(sentence: str, claim: str) -> bool:
    """Only a negation beside the claim's own words counts: "it opened in 1932 and never closed" still asserts."""
    wanted = _marks(claim)
    about = " ".join(clause for clause in _clauses(sentence) if _marks(clause) & wanted)
    return negated(about) != negated(claim) or bool(_DENIAL.search(sentence)) != bool(_DENIAL.search(claim))


def _clauses(sentence: str) -> list[str]:
    return re.split(r"[,;:](?!\d)|\b(?:and|but|so|while|although|because|et|mais|car|donc)\b", sentence)


def _marks(text: str) -> set[str]:
    return _key_words(text) | numbers(text)


def telling_names(models: Sequence[ModelSpec], question: str) -> set[str]:
    """What would give an author away. A name that the question uses is its subject, and stays."""
    names = {name for model in models for name in (model.id, model.name, model.display_name)}
    names |= {model.display_name.split()[0] for model in models if " " in model.display_name.strip()}
    return {name for name in names if len(name) >= _SHORTEST_NAME and name.casefold() not in question.casefold()}


def without_names(text: str, names: Iterable[str]) -> str:
    for name in sorted(names, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "[model]", text, flags=re.I)
    return text


def _key_words(text: str) -> set[str]:
    words = re.findall(r"[^\W\d_]{4,}|\b[A-Z]{2,3}\b|[\u2e80-\u9fff]+", CITATION.sub("", text))
    return set(terms(" ".join(word for word in words if word.lower() not in _SPELLED)))
