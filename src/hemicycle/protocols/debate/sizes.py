"""How long turns and reports are."""

from dataclasses import dataclass

from hemicycle.core.plan import Plan
from hemicycle.core.request import Length, Mode

ROUNDS: dict[Mode, int] = {"standard": 5, "parallel": 3, "blitz": 1}


@dataclass(frozen=True)
class Size:
    words: int
    """What the prompt asks of the analysis or the report."""
    max_tokens: int
    """The limit on the whole reply, with room for the other fields and for languages that take more tokens."""
    sentences: tuple[int, int]
    """The least and most that a small model writes."""


_TURNS: dict[Length, Size] = {
    "short": Size(80, 900, (1, 2)),
    "normal": Size(200, 1500, (2, 3)),
    "long": Size(500, 3000, (4, 7)),
}
_REPORTS: dict[Length, Size] = {
    "short": Size(120, 1500, (1, 2)),
    "normal": Size(400, 3000, (2, 3)),
    "long": Size(1200, 6000, (4, 7)),
}
_BLITZ_TURN = Size(60, 700, (1, 2))
_OTHER_FIELDS_TOKENS = 400


def turn_size(plan: Plan, round_number: int) -> Size:
    if plan.request.protocol == "council" and round_number:
        return Size(plan.council.focused_tokens // 4, plan.council.focused_tokens + _OTHER_FIELDS_TOKENS, (1, 2))
    return _BLITZ_TURN if plan.mode == "blitz" else _TURNS[plan.length]


def report_size(plan: Plan) -> Size:
    return _REPORTS[plan.length]
