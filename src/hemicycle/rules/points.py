"""Which points of some drafts a report carries, and which of its figures and links come from nowhere.

It compares words, so it cannot tell a claim from its denial.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cache, lru_cache
from itertools import pairwise

from hemicycle.rules.citations import CITATION
from hemicycle.rules.library import EMPTY_WORDS, terms

_HELD = 0.5
"""The share of a point's words, weighted by rarity, that two neighbouring sentences must hold."""
_LEAST_WORDS = 2
_SENTENCE_END = re.compile(
    r"(?<=[.!?…])(?<!\b[A-Z]\.)(?<!\bp\.)(?<!\bpp\.)(?<!\bvs\.)(?<![ei]\.[ge]\.)(?<![Aa]rt\.)"
    r"(?<!\b[DMP]r\.)(?<!\bMs\.)(?<!\bMrs\.)(?<!\bcf\.)"
    r"\s+(?=[^\sa-zà-ÿ\[»])|(?<=。)"
)
_ITEM = re.compile(r"\s*(?:[-*+•>]|\d{1,3}[.)])\s+")
_IN_BOLD = re.compile(r"\*\*[^*.]+\*\*:?")
_ANNOUNCES = re.compile(r"(?i)\b(?:follow(?:ing|s)|points|steps|here|suivante?s?|étapes|voici)\b")
_WORDS_IN_A_TITLE = 5
_ADDRESS = re.compile(r"(?:https?://|\bwww\.|\b10\.\d{4,9}/)[^\s<>\"'`\])|«»“”]+")
_FIGURE = re.compile(r"(?<![\w.,])(\d{1,3}(?:[ \u00a0\u202f,.']\d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,]\d+)*)(\s?[%€$£])?")
_NUMBERING = re.compile(
    r"^(?:#{1,6} \**\d{1,3}(?:\.\d{1,2})*[.)]?|[ \t*>]{0,12}\d{1,3}(?:\.\d{1,2})*[.)])\**\s", re.MULTILINE
)
_ROW_NUMBER = re.compile(r"^\| ?(\d{1,3}) ?(?=\|)", re.MULTILINE)
_SCALE = re.compile(r"\s?(?:(thousand|mille|[kK])|([Mm]illions?|M|mn)|([Bb]illions?|milliards?|B|bn|Mds?))\b")
_DATE = re.compile(r"\d{1,2}\.\d{1,2}\.\d{2,4}")
_COUNTED_BY_HAND = 10


def points_in(text: str) -> list[str]:
    """Its sentences, list items, table rows and blocks of code. Headings are no points."""
    said = (point for point in sentences_of(text, titles=False) if "\n" in point or not _is_a_title(point))
    return [point for point in said if len(_words(point)) >= _LEAST_WORDS]


def _is_a_title(line: str) -> bool:
    """Or a rule, or the few words that announce a list."""
    if line.startswith("#") or not line.strip(" |:=*_-"):
        return True
    leads_in = line.rstrip("*").endswith(":")
    if len(line.split()) <= _WORDS_IN_A_TITLE:
        return leads_in or bool(_IN_BOLD.fullmatch(line))
    return leads_in and len(line.split()) <= 2 * _WORDS_IN_A_TITLE and bool(_ANNOUNCES.search(line))


def _is_a_rule(line: str) -> bool:
    return "---" in line and not line.strip(" |:-")


def sentences_of(text: str, *, titles: bool) -> Iterator[str]:
    for rank, part in enumerate(re.split(r"(?ms)^ *```[^\n]*\n(.*?)(?:^ *```|\Z)", text)):
        if rank % 2:
            yield part.strip()
            continue
        # A paragraph that is wrapped goes on in lower case.
        unwrapped = re.sub(r"(?<=[\w,])\n(?=[a-zà-ÿ])", " ", part)
        lines = [re.sub(r"\s\s+", " ", line).strip() for line in unwrapped.split("\n")]
        for line, following in pairwise([*lines, ""]):
            if titles or not (_is_a_title(line) or ("|" in line and _is_a_rule(following))):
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
    known = {value for text in grounds for value in _values_in(_NUMBERING.sub("", text))}
    addresses = {_site_and_path(address) for text in grounds for address in _addresses_in(text)}
    found: dict[str, str] = {}
    for sentence in sentences_of(_unnumbered(report), titles=True):
        for address in _addresses_in(sentence):
            if _site_and_path(address) not in addresses:
                found.setdefault(address, sentence)
        for figure in _FIGURE.finditer(CITATION.sub(" ", _ADDRESS.sub(" ", sentence))):
            # A table may give "40" under a header that says "in millions".
            if known.isdisjoint((_value(figure), _canonical(figure[1]))) and not _is_a_count(figure):
                found.setdefault(figure[0], sentence)
    return found


def _addresses_in(text: str) -> list[str]:
    return [address.rstrip(".,;:*!?…") for address in _ADDRESS.findall(text)]


def _site_and_path(address: str) -> str:
    return re.sub(r"^(?:https?://)?(?:www\.|(?:dx\.)?doi\.org/)?", "", address).partition("#")[0].removesuffix("/")


def _values_in(text: str) -> Iterator[str]:
    for figure in _FIGURE.finditer(text):
        yield _value(figure)
        if not _scale_of(figure):
            # The parts of a date, or numbers that only a space divides.
            parts = figure[1].split(".") if _DATE.fullmatch(figure[1]) else figure[1].split()
            yield from (form for part in parts for form in (part, part.lstrip("0")))
    yield from re.findall(r"(?<=[^\W\d])\d+(?!\d|[.,]\d)", text)


def _scale_of(figure: re.Match[str]) -> int:
    """The power of ten of the word that follows it."""
    scale = _SCALE.match(figure.string, figure.end(1))
    return 3 * (scale.lastindex or 0) if scale else 0


def _value(figure: re.Match[str]) -> str:
    """1.5 million and 1,500,000 are the same."""
    digits, power = _canonical(figure[1]), _scale_of(figure)
    return f"{Decimal(digits).scaleb(power):f}" if power and re.fullmatch(r"\d{1,20}(?:\.\d{1,9})?", digits) else digits


def _is_a_count(figure: re.Match[str]) -> bool:
    is_an_amount = figure[2] or _scale_of(figure) or figure.string[: figure.start()].endswith(("$", "€", "£"))
    return not is_an_amount and figure[1].isdecimal() and len(figure[1]) < 3 and int(figure[1]) <= _COUNTED_BY_HAND


def _unnumbered(report: str) -> str:
    """Without the numbers of its headings and items, and of rows that count up."""
    rows = set(map(int, _ROW_NUMBER.findall(report)))
    return _ROW_NUMBER.sub(lambda row: "|" if int(row[1]) - 1 in rows else row[0], _NUMBERING.sub("", report))
