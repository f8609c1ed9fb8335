"""Merges the council's cross-reviews."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from statistics import fmean

from hemicycle.core.details import NeutralCard, Rank
from hemicycle.rules.meaning import plainly_differ
from hemicycle.rules.tally import camps_of


def merge_ranks(cards: Sequence[NeutralCard], rankings: Mapping[str, Sequence[str]]) -> list[Rank]:
    """Mean ranks, best first, from each reviewer's letters in order. Cards that a reviewer left out tie for last."""
    given: dict[str, list[float]] = {card.label: [] for card in cards}
    for reviewer, ranking in rankings.items():
        others = [label for label in given if label != reviewer]
        ranked = [label for label in dict.fromkeys(ranking) if label in others]
        for label in others if ranked else []:
            given[label].append(ranked.index(label) + 1 if label in ranked else (len(ranked) + 1 + len(others)) / 2)
    ranks = [
        Rank(label=card.label, participant_id=card.participant_id, mean_rank=round(fmean(own), 2), reviews=len(own))
        for card in cards
        if (own := given[card.label])
    ]
    return sorted(ranks, key=lambda rank: (rank.mean_rank, rank.label))


def most_diverging(
    cards: Sequence[NeutralCard], named: Iterable[Sequence[Sequence[str]]], ranks: Sequence[Rank], language: str | None
) -> list[str]:
    """A pair that differs, plainly if possible; then the one that most reviewers named; then the best ranked."""
    votes = Counter(pair for pairs in named for pair in {frozenset(pair) for pair in pairs})
    camps = camps_of([card.answer for card in cards], "", language)
    rank_of = {rank.label: rank.mean_rank for rank in ranks}

    def interest(pair: tuple[NeutralCard, NeutralCard]) -> tuple[bool, bool, int, float]:
        first, second = (card.answer for card in pair)
        differ = camps.name(first) != camps.name(second)
        standing = sum(rank_of.get(card.label, len(cards)) for card in pair)
        named_by = votes[frozenset(card.label for card in pair)]
        return differ, differ and plainly_differ(first, second, language), named_by, -standing

    return [card.label for card in max(combinations(cards, 2), key=interest)]
