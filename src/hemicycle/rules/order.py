"""The orders in which seats speak and read, drawn from the debate's seed."""

import hashlib
from collections.abc import Sequence


def draw(seed: int, *place: object) -> int:
    """A number below 2**31 that depends only on the seed and a place, on every platform and Python version."""
    digest = hashlib.sha256("/".join(map(str, (seed, *place))).encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1


def reading_order(labels: Sequence[str], reader: str, seed: int, round_number: int) -> list[str]:
    """The order in which `reader` is shown the others' cards.

    One shuffle, started after the reader's own place. Unlike separate shuffles, no two readers can share an order, and
    each card is read first by exactly one of them.
    """
    shuffled = sorted(labels, key=lambda label: draw(seed, "order", round_number, label))
    if reader not in shuffled:
        return shuffled
    own = shuffled.index(reader)
    return shuffled[own + 1 :] + shuffled[:own]


def speaking_order(labels: Sequence[str], round_number: int) -> list[str]:
    """Seats in turn, the first speaker moving on by one each round."""
    first = (round_number - 1) % len(labels)
    return [*labels[first:], *labels[:first]]
