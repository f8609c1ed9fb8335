"""How much a round moved the panel, and whether that ends the debate."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from hemicycle.core.card import Card
from hemicycle.core.debate import StopReason
from hemicycle.core.settings import StabilityWeights
from hemicycle.rules.answers import position

Cards = Mapping[str, Card]
"""The cards of one round, by seat."""


@dataclass(frozen=True)
class Stability:
    score: float
    positions_kept: float
    confidence_kept: float
    arguments_known: float
    unanimous: bool


def measure(
    rounds: Sequence[Cards], weights: StabilityWeights, language: str | None = None, dropped: Container[str] = ()
) -> Stability:
    """Compare the last round with each seat's card before it. A seat that only missed the round still dissents."""
    *earlier, latest = rounds
    before = {seat: card for cards in earlier for seat, card in cards.items()}
    pairs = [(before[seat], card) for seat, card in latest.items() if seat in before]
    kept = confidence = 0.0
    if pairs:
        kept = fmean(position(old.answer, language) == position(new.answer, language) for old, new in pairs)
        change = fmean(abs(old.confidence - new.confidence) for old, new in pairs)
        confidence = max(0.0, 1 - change / weights.confidence_span)
    heard = {position(argument) for cards in earlier for card in cards.values() for argument in card.arguments}
    made = [position(argument) in heard for card in latest.values() for argument in card.arguments]
    known = fmean(made) if made else 1.0
    score = weights.position * kept + weights.confidence * confidence + weights.arguments * known
    held = {position(card.answer, language) for seat, card in {**before, **latest}.items() if seat not in dropped}
    unanimous = len(held) == 1
    return Stability(round(score, 4), round(kept, 4), round(confidence, 4), round(known, 4), unanimous)


def settled(stability: Stability, round_number: int, threshold: float) -> StopReason | None:
    """Why another round is not needed. A split panel always gets a second, so that challenges are answered."""
    if stability.unanimous:
        return "unanimous"
    return "stable" if round_number >= 2 and stability.score >= threshold else None
