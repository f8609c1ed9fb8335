"""Which points of some drafts a report carries, and which of its figures and links come from nowhere.

It compares words, so it cannot tell a claim from its denial.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise

from hemicycle.rules.citations import CITATION
from hemicycle.rules.library import EMPTY_WORDS, terms

_HELD = 0.5
"""The share of a point's words, weighted by rarity, that two neighbouring sentences must hold."""
_LEAST_WORDS = 2
_SENTENCE_END = re.compile(
    r"(?<=[.!?…])(?<!\b[A-Z]\.)(?<!\bp\.)(?<!\bpp\.)(?<!\bvs\.)(?<![ei]\.[ge]\.)(?<![Aa]rt\.)"
    r"\s+(?=[^\sa-zà-ÿ\[»])|(?<=。)"
)
_ITEM = re.compile(r"\s*(?:[-*+•>]|\d{1,3}[.)])\s+")
_ONLY_A_TITLE = re.compile(r"\s*(?:#.*|\*\*[^*.]{1,80}\*\*:?|[\s|:=*_-]*|.{1,60}:(?:\*\*)?)\s*")
_TABLE_RULE = re.compile(r"\s*\|?[\s|:-]*-{3}[\s|:-]*")
_ADDRESS = re.compile(r"https?://[^\s<>\"'`\])|]+|\b10\.\d{4,9}/[^\s<>\"'`\])|]+")
_FIGURE = re.compile(r"(?<![\w.,])(\d{1,3}(?:[ \u00a0\u202f,.']\d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,]\d+)*)(\s?[%€$£])?")
_NUMBERING = re.compile(r"^[\s#*>|]*\d{1,3}(?:\.\d{1,2})*[.)]?\**\s(?=\s*[*\[A-ZÀ-Ý|])|^\s*\d{1,3}[.)]\s", re.MULTILINE)
_COUNTED_BY_HAND = 10


def points_in(text: str) -> list[str]:
    """Its sentences, list items, table rows and blocks of code. Headings are no points."""
    said = (point for point in sentences_of(text, titles=False) if not _ONLY_A_TITLE.fullmatch(point) or "\n" in point)
    return [point for point in said if len(_words(point)) >= _LEAST_WORDS]


def sentences_of(text: str, *, titles: bool) -> Iterator[str]:
    for rank, part in enumerate(re.split(r"(?ms)^ *```[^\n]*\n(.*?)(?:^ *```|\Z)", text)):
        if rank % 2:
            yield part.strip()
            continue
        # A paragraph that is wrapped goes on in lower case.
        lines = re.sub(r"(?<=[\w,])\n(?=[a-zà-ÿ])", " ", part).split("\n")
        for line, following in pairwise([*lines, ""]):
            if titles or not (_ONLY_A_TITLE.fullmatch(line) or ("|" in line and _TABLE_RULE.fullmatch(following))):
                item = _ITEM.match(line)
                line = line[item.end() if item else 0 :].strip()
                yield from filter(None, [line] if line.startswith("|") else _SENTENCE_END.split(line))


@lru_cache(maxsize=50_000)
def _stems(word: str) -> tuple[str, ...]:
    return () if word in EMPTY_WORDS else tuple(terms(word))


def _words(text: str) -> frozenset[str]:
    bare = CITATION.sub(" ", _ADDRESS.sub(" ", text))
    figures = [f"#{_canonical(found[1])}" for found in _FIGURE.finditer(bare)]
    return frozenset(
        [*figures, *(stem for word in re.findall(r"[^\W_]+", _FIGURE.sub(" ", bare).lower()) for stem in _stems(word))]
    )


def _canonical(figure: str) -> str:
    """1,200.50 and 1 200,5 are the same."""
    digits = re.sub(r"(?<!^0)[ \u00a0\u202f,.'](?=\d{3}(?!\d))", "", figure).replace(",", ".")
    return digits.rstrip("0").rstrip(".") if digits.count(".") == 1 else digits


class Points:
    """Rarity is counted among the points alone, so that padding a report changes no weight."""

    def __init__(self, points: Sequence[str]) -> None:
        self._points = points
        self._words = list(map(_words, points))
        holders = Counter(word for words in self._words for word in words)
        self._weights = {word: math.log(1 + len(points) / count) for word, count in holders.items()}

    def carried_by(self, paragraphs: Sequence[str]) -> list[int | None]:
        """For each point, the rank of the paragraph that best carries it, if any does."""
        sentences = [
            (rank, _words(one)) for rank, text in enumerate(paragraphs) for one in sentences_of(text, titles=True)
        ]
        holders: defaultdict[str, list[int]] = defaultdict(list)
        for at, (_, words) in enumerate(sentences):
            for word in words:
                holders[word].append(at)
        cited = set(_sources_in(" ".join(paragraphs)))

        @cache
        def pairs_with(word: str) -> set[int]:
            return {pair for at in holders.get(word, ()) for pair in (at - 1, at)}

        def place_of(point: str, words: frozenset[str]) -> int | None:
            figures = [word for word in words if word[0] == "#"]
            sources = _sources_in(point)
            if (figures and not any(map(holders.get, figures))) or (sources and cited.isdisjoint(sources)):
                return None
            scores: defaultdict[int, float] = defaultdict(float)
            for word in words:
                weight = self._weights[word]
                for pair in pairs_with(word):
                    scores[pair] += weight
            best = max(scores, key=lambda pair: (round(scores[pair], 6), -pair), default=None)
            if best is None or scores[best] < _HELD * self._weight(words) - 1e-9:
                return None
            own = max(
                (at for at in (best, best + 1) if 0 <= at < len(sentences)),
                key=lambda at: self._weight(words & sentences[at][1]),
            )
            return sentences[own][0]

        return list(map(place_of, self._points, self._words))

    def repeats(self, ranks: Iterable[int]) -> dict[int, list[int]]:
        """Among these points, each first one with those that say much the same."""
        groups: dict[int, list[int]] = {}
        by_word: defaultdict[str, list[int]] = defaultdict(list)
        for rank in ranks:
            words = self._words[rank]
            rarest = sorted(words, key=lambda word: (-self._weights[word], word))[:6]
            near = sorted({first for word in rarest for first in by_word[word][-20:]})
            same = (
                one
                for one in near
                if self._weight(words & self._words[one]) >= 0.85 * self._weight(words | self._words[one])
            )
            if (first := next(same, rank)) == rank:
                for word in rarest:
                    by_word[word].append(rank)
            groups.setdefault(first, []).append(rank)
        return groups

    def rarity(self, rank: int) -> float:
        """How much a point says that the others do not."""
        return max(self._weights[word] for word in self._words[rank]) * math.log(1 + len(self._words[rank]))

    def _weight(self, words: Iterable[str]) -> float:
        return math.fsum(self._weights[word] for word in words)


def _sources_in(text: str) -> list[str]:
    return [name for citation in CITATION.findall(text) for name in re.findall(r"S\d+", citation)]


def unsupported(report: str, grounds: Sequence[str]) -> dict[str, str]:
    """The figures and addresses of a report that none of the grounds has, each with its sentence."""
    known = {_canonical(found[1]) for text in grounds for found in _FIGURE.finditer(text)}
    known |= {digits for text in grounds for digits in re.findall(r"(?<![\d.,])\d+(?![\d]|[.,]\d)", text)}
    found: dict[str, str] = {}
    for sentence in sentences_of(_NUMBERING.sub("", report), titles=True):
        for address in (one.rstrip(".,;:*") for one in _ADDRESS.findall(sentence)):
            if not any(address.removesuffix("/") in text for text in grounds):
                found.setdefault(address, sentence)
        for figure in _FIGURE.finditer(CITATION.sub(" ", _ADDRESS.sub(" ", sentence))):
            value = _canonical(figure[1])
            is_a_count = value.isdecimal() and len(value) < 3 and int(value) <= _COUNTED_BY_HAND and not figure[2]
            if value not in known and not is_a_count:
                found.setdefault(figure[0], sentence)
    return found
