"""Turns a model's reply into a card or an opinion. Lenient about form; only typed fields are ever read."""

import math
import re
from collections.abc import Sequence
from typing import Any

from hemicycle.core.card import Card, Challenge, Opinion
from hemicycle.core.source import Evidence
from hemicycle.core.text import one_line, storable
from hemicycle.rules.answers import find
from hemicycle.rules.lenient_json import unpacked
from hemicycle.rules.matching import chosen
from hemicycle.rules.reply_json import find_object

MAX_ARGUMENTS = 5
NO_CONFIDENCE = "no_confidence"
_MAX_POINTS = 12
_ANSWER_CHARACTERS = 300
_QUESTION_CHARACTERS = 1000
_LOST_BACKSLASH = re.compile(r"[\t\n][a-z]")
"""What JSON makes of src\\new or \\tan when the backslash is left single. Only the model knows what it meant."""
_NOTHING = ("", "null", "none", "n/a", "aucune", "aucun")


class UnreadableError(ValueError):
    """The reply cannot be used. The message tells the model what to correct."""


def read_card(
    text: str,
    *,
    choices: Sequence[str] = (),
    peers: Sequence[str] = (),
    language: str | None = None,
    answer_in: str = "answer",
) -> Card:
    """Read a seat's reply. A challenge is kept only if it names one of `peers`."""
    fields = fields_of(text, answer_in)
    confidence = read_confidence(fields.get("confidence"))
    question = one_line(as_text(fields.get("question_for_user")), _QUESTION_CHARACTERS)
    return Card(
        analysis=as_text(fields.get("analysis")),
        answer=_answer(fields[answer_in], choices, language),
        thesis=as_text(fields.get("thesis")),
        confidence=50 if confidence is None else confidence,
        arguments=_texts(fields.get("arguments"), MAX_ARGUMENTS),
        evidence=_quotes(fields),
        flags=[one_line(flag) for flag in _texts(fields.get("flags"), MAX_ARGUMENTS)]
        + [NO_CONFIDENCE] * (confidence is None),
        challenge=_challenge(fields.get("challenge"), peers),
        question_for_user=None if question.lower().rstrip(".") in _NOTHING else question,
    )


def read_opinion(text: str, *, answers: Sequence[str], language: str | None = None) -> Opinion:
    """Read a judge's reply, whose answer is one of `answers` or none. With no `answers` it was not asked for one."""
    fields = fields_of(text, "summary")
    if not as_text(fields["summary"]):
        raise UnreadableError("`summary` is empty")
    if answers and "answer" not in fields:
        raise UnreadableError("`answer` is missing")
    said = as_text(fields["answer"]) if answers else ""
    answer = find(said, answers, language) if said else None
    if answer is None and said.lower() not in _NOTHING:
        raise UnreadableError("`answer` must be null or exactly one of: " + " | ".join(answers))
    confidence = read_confidence(fields.get("confidence"))
    groups = unpacked(fields.get("same_answers"))
    return Opinion(
        same_answers=[_texts(group, 200) for group in groups if isinstance(group, list)]
        if isinstance(groups, list)
        else [],
        answer=answer,
        confidence=50 if confidence is None else confidence,
        summary=as_text(fields["summary"]),
        recommendation=as_text(fields.get("recommendation")),
        agreement_points=_texts(fields.get("agreement_points"), _MAX_POINTS),
        divergence_points=_texts(fields.get("divergence_points"), _MAX_POINTS),
        unresolved_questions=_texts(fields.get("unresolved_questions"), _MAX_POINTS),
        key_insights=_texts(fields.get("key_insights"), _MAX_POINTS),
        dissent=as_text(fields.get("dissent")),
        would_change_if=as_text(fields.get("would_change_if")),
        report=as_text(fields.get("report")),
        evidence=_quotes(fields),
    )


def read_confidence(value: object) -> int | None:
    stated = stated_confidence(value)
    return None if stated is None else max(0, min(100, stated))


def stated_confidence(value: object) -> int | None:
    """85, "85", "85%", "85/100", 0.85 and "0,85" are all 85. The integer 1 is 1; the fraction 1.0 is 100."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    match = re.match(r"\s*~?(-?\d{0,9}[.,]?\d{1,20})\s*(%|/\s*([1-9]\d{0,3}))?", str(value))
    if match is None:
        return None
    number = float(match[1].replace(",", "."))
    if match[3]:
        number *= 100 / int(match[3])
    elif not match[2] and not match[1].isdigit() and number <= 1:
        number *= 100
    return math.floor(number + 0.5)


def fields_of(text: str, required: str) -> dict[str, Any]:
    fields = find_object(text, required)
    if fields is None:
        raise UnreadableError(f"it holds no complete JSON object with the field `{required}`")
    return fields


def _answer(value: object, choices: Sequence[str], language: str | None) -> str:
    if isinstance(value, str) and _LOST_BACKSLASH.search(value):
        raise UnreadableError("`answer` holds a tab or a line break. Write it on one line, with each backslash doubled")
    answer = one_line(as_text(value), _ANSWER_CHARACTERS)
    if not answer:
        raise UnreadableError("`answer` is empty")
    if not choices:
        return answer
    choice = find(answer, choices, language)
    if choice is None and all(re.match(r"\(?\w\)|\w$|[A-Za-z][.:] ", one) for one in choices):
        # "(B)" names "(B) Paris", and "B) Paris" names "B". Among choices with no letters, it could be a seat.
        choice = chosen(answer, choices, language)
    if choice is None:
        raise UnreadableError("`answer` must be exactly one of: " + " | ".join(choices))
    return choice


def _challenge(value: object, peers: Sequence[str]) -> Challenge | None:
    value = next(iter(as_list(value)), None)
    if not isinstance(value, dict):
        return None
    named = as_text(value.get("target"))
    # Capitals first, or "a claim by C" would name seat A.
    letters = re.findall(r"\b[A-Z]\b", named) or re.findall(r"\b[A-Z]\b", named.upper())
    target = next((letter for letter in letters if letter in peers), None)
    if target is None:
        return None
    return Challenge(target=target, point=as_text(value.get("point")), reason=as_text(value.get("reason")))


def _quotes(fields: dict[str, Any]) -> list[Evidence]:
    """Never as verified, whatever the reply claims. A small model gives one `quote`, with no source."""
    items = [item for item in as_list(fields.get("evidence")) if isinstance(item, dict)] or [fields]
    quotes = [Evidence(source=as_text(item.get("source")), quote=as_text(item.get("quote"))) for item in items]
    return [quote for quote in quotes if quote.quote][:_MAX_POINTS]


def as_text(value: object, depth: int = 0) -> str:
    """Any JSON value as text. Models sometimes write a number, a list or an object where a string was asked for."""
    if value is None or depth > 4:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, dict | list):
        parts = [as_text(part, depth + 1) for part in (value.values() if isinstance(value, dict) else value)]
        return "\n".join(part for part in parts if part)
    return storable(str(value)).strip()


def _texts(value: object, most: int) -> list[str]:
    return [text for item in as_list(value, of_text=True) if (text := as_text(item))][:most]


def as_list(value: object, *, of_text: bool = False) -> list[object]:
    """Models sometimes give one item for a list, or write the list or its objects inside a string."""
    inner = unpacked(value)
    items = inner if isinstance(inner, list) else [value]
    return items if of_text else list(map(unpacked, items))
