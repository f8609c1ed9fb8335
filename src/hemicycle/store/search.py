"""The words by which a debate is found, and those of a search, spelt the same way."""

from collections.abc import Mapping
from typing import Any

from hemicycle.core.text import searchable

_PROSE = ("answer", "summary", "recommendation", "report", "dissent", "would_change_if")
_POINTS = ("agreement_points", "divergence_points", "unresolved_questions", "key_insights")
_AS_TYPED = str.maketrans(
    {"œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "đ": "d", "ı": "i"}
    | dict.fromkeys("’‘ʼ′", "'")
    | dict.fromkeys("‐‑‒–−", "-")
    | dict.fromkeys('"“”„«»', " ")
    | dict.fromkeys("\u00ad\u200b")
)


def words_of(text: str) -> list[str]:
    """Each once, as a plain keyboard would type it."""
    return list(dict.fromkeys(searchable(text.replace("´", "'")).translate(_AS_TYPED).split()))


def index_of(question: str, verdict: Mapping[str, Any] | None = None) -> str:
    said = verdict or {}
    texts = [
        question,
        *(said.get(name) or "" for name in _PROSE),
        *(point for name in _POINTS for point in said.get(name, ())),
        *(finding[part] for finding in said.get("findings", ()) for part in ("title", "detail", "fix")),
    ]
    return " ".join(words_of(" ".join(texts)))
