"""Which findings are the same: by place, and by wording, with TF-IDF and average linkage."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

from hemicycle.rules.library import EMPTY_WORDS, terms

_ALIKE = 0.17
_ALIKE_IN_ONE_REPLY = 0.35
_PLAINLY_ALIKE = 0.6
_SAME_WORDS = 0.9
_SAME_PLACE_BONUS = 0.06
_NEAR_LINES = 8
_UNSEEN = 5
"""Findings that are assumed beside these, so that among two or three a shared word is not taken for a common one."""
_QUOTED_WEIGHT = 0.3
"""Two faults on one line share the names that are on it."""


@dataclass(frozen=True)
class Claim:
    text: str
    reply: str
    """Those that were made in one reply were meant to differ."""
    quote: str = ""
    path: str = ""
    extent: tuple[float, float] | None = None
    """Its first and last line."""
    gravity: int = 0
    """The rank of its severity."""


class Likeness:
    def __init__(self, claims: Sequence[Claim]) -> None:
        self._claims = claims
        counts = [Counter(_words(claim.text)) for claim in claims]
        holders = Counter(word for some in counts for word in some)
        rarity = {word: 1 + math.log((1 + len(claims) + _UNSEEN) / (1 + held)) for word, held in holders.items()}
        self._vectors = []
        for claim, some in zip(claims, counts, strict=True):
            quoted = set(_words(claim.quote))
            weights = {
                word: (1 + math.log(count)) * rarity[word] * (_QUOTED_WEIGHT if word in quoted else 1)
                for word, count in some.items()
            }
            length = math.hypot(*weights.values())
            self._vectors.append({word: weight / length for word, weight in weights.items()})
        self.of = cache(self._of)

    def of_words(self, first: int, second: int) -> float:
        vector = self._vectors[second]
        return sum(weight * vector.get(word, 0) for word, weight in self._vectors[first].items())

    def _of(self, first: int, second: int) -> float:
        """Minus infinity for two that cannot be the same."""
        one, other = self._claims[first], self._claims[second]
        if _are_apart(one, other):
            return -math.inf
        score = self.of_words(first, second)
        if not (one.extent and other.extent):
            return score if one.reply != other.reply or score >= _ALIKE_IN_ONE_REPLY else -math.inf
        gap = _gap(one, other)
        if one.reply == other.reply and (gap > 0 or score < _SAME_WORDS):
            return -math.inf
        if gap > 0 and _names_its_own(one, other) and _names_its_own(other, one):
            return -math.inf
        return score + _SAME_PLACE_BONUS if gap <= 0 else score - _SAME_PLACE_BONUS

    def close_pairs(self) -> Iterator[tuple[int, int]]:
        by_path: dict[str, list[int]] = {}
        for rank, claim in enumerate(self._claims):
            by_path.setdefault(claim.path, []).append(rank)
        anywhere = by_path.pop("", [])
        pairs: list[Iterator[tuple[int, int]]] = [combinations(ranks, 2) for ranks in (anywhere, *by_path.values())]
        pairs += [product(anywhere, ranks) for ranks in by_path.values()]
        return (pair for some in pairs for pair in some if self._of(*pair) >= _ALIKE)


def groups_of(claims: Sequence[Claim]) -> list[list[int]]:
    """Their ranks, each in one group."""
    likeness, groups = Likeness(claims), {rank: [rank] for rank in range(len(claims))}
    neighbours: dict[int, set[int]] = {rank: set() for rank in groups}
    queue: list[tuple[float, int, int]] = []

    def offer(first: int, second: int) -> None:
        neighbours[first].add(second)
        neighbours[second].add(first)
        scores = [likeness.of(*pair) for pair in product(groups[first], groups[second])]
        # A seat's own two findings are joined only by another's, unless they are the very same.
        alone = len({claims[rank].reply for rank in (*groups[first], *groups[second])}) == 1
        if (score := sum(scores) / len(scores)) >= (_SAME_WORDS if alone else _ALIKE):
            heapq.heappush(queue, (-score, first, second))

    for pair in likeness.close_pairs():
        offer(*pair)
    while queue:
        _, first, second = heapq.heappop(queue)
        if first in groups and second in groups:
            joined = len(neighbours)
            groups[joined], neighbours[joined] = sorted(groups.pop(first) + groups.pop(second)), set()
            for other in sorted((neighbours[first] | neighbours[second]) & groups.keys()):
                offer(other, joined)
    return sorted(groups.values())


def pairs_between(earlier: Sequence[Claim], later: Sequence[Claim]) -> dict[int, int]:
    """For each later claim that repeats an earlier one, that one's rank. The likeliest pairs are made first."""
    likeness, count = Likeness([*earlier, *later]), len(earlier)
    across = [sorted(pair) for pair in likeness.close_pairs() if min(pair) < count <= max(pair)]
    # A remark on style must not pass for the grave fault on the same line.
    across = [
        [first, second]
        for first, second in across
        if abs(earlier[first].gravity - later[second - count].gravity) < 2
        or likeness.of_words(first, second) >= _PLAINLY_ALIKE
    ]
    found: dict[int, int] = {}
    for first, second in sorted(across, key=lambda pair: -likeness.of(*pair)):
        if second - count not in found and first not in found.values():
            found[second - count] = first
    return found


def corrected(groups: list[list[int]], proposed: list[list[int]], claims: Sequence[Claim]) -> list[list[int]] | None:
    """A model's groups, if they hold each finding once.

    They may not join two that one seat told apart, nor two that share neither a place nor their words.
    """
    if sorted(rank for group in proposed for rank in group) != list(range(len(claims))):
        return None
    own = {rank: number for number, group in enumerate(groups) for rank in group}
    likeness = Likeness(claims)
    for one, other in (pair for group in proposed for pair in combinations(group, 2) if own[pair[0]] != own[pair[1]]):
        unrelated = _are_apart(claims[one], claims[other]) and likeness.of_words(one, other) < _ALIKE
        if unrelated or claims[one].reply == claims[other].reply:
            return None
    return sorted(sorted(group) for group in proposed if group)


def _gap(one: Claim, other: Claim) -> float:
    return (
        max(one.extent[0], other.extent[0]) - min(one.extent[1], other.extent[1]) if one.extent and other.extent else 0
    )


def _are_apart(one: Claim, other: Claim) -> bool:
    return bool(one.path and other.path and one.path != other.path) or _gap(one, other) > _NEAR_LINES


def _names_its_own(one: Claim, other: Claim) -> bool:
    """Whether it speaks of something on its line that the other neither quotes nor mentions."""
    return bool(set(_words(one.text)) & set(_words(one.quote)) - set(_words(f"{other.text} {other.quote}")))


def _words(text: str) -> list[str]:
    """An identifier counts whole, and by its parts."""
    names = [word.casefold() for word in re.findall(r"\w+", text) if re.search(r"[a-z][A-Z]|\w_\w", word)]
    spaced = re.findall(r"\w+", re.sub(r"([a-z])([A-Z])", r"\1 \2", text))
    return terms(" ".join(word for word in spaced if word.casefold() not in EMPTY_WORDS)) + names
