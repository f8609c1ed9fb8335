"""The one reader of replies: any typed reply by its shape, cards and opinions among them. Lenient only about form."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from hemicycle.core.call import Flag, Group, ListOf, Maybe, OneOf, Percent, Prose, Score, Shape
from hemicycle.core.source import Evidence
from hemicycle.core.text import one_line, storable
from hemicycle.core.verdict import Card, Challenge, Opinion
from hemicycle.rules.answer_schema import Schema
from hemicycle.rules.answers import find
from hemicycle.rules.matching import chosen
from hemicycle.rules.reply_json import find_object, unpacked
from hemicycle.rules.values import read_value, text_of

MAX_ARGUMENTS = 5
NO_CONFIDENCE = "no_confidence"
_MAX_POINTS = 12
_ANSWER_CHARACTERS = 300
_QUESTION_CHARACTERS = 1000
_LOST_BACKSLASH = re.compile(r"[\t\n][a-z]")
"""What JSON makes of src\\new or \\tan when the backslash is left single. Only the model knows what it meant."""
_CARD = Group(
    {
        **dict.fromkeys(("analysis", "thesis", "question_for_user"), Prose()),
        **dict.fromkeys(("arguments", "flags"), ListOf(Prose(), MAX_ARGUMENTS)),
    }
)
_OPINION = Group(
    {
        **dict.fromkeys(("summary", "recommendation", "dissent", "would_change_if", "report"), Prose()),
        **dict.fromkeys(("agreement_points", "divergence_points"), ListOf(Prose(), _MAX_POINTS)),
        **dict.fromkeys(("unresolved_questions", "key_insights"), ListOf(Prose(), _MAX_POINTS)),
        "confidence": Percent(),
        "same_answers": ListOf(ListOf(Prose(), 200), 200),
    }
)
_NOTHING = ("", "null", "none", "n/a", "aucune", "aucun")


class UnreadableReplyError(ValueError):
    """The reply cannot be used. The message tells the model what to correct."""


def read_card(
    text: str,
    *,
    choices: Sequence[str] = (),
    peers: Sequence[str] = (),
    language: str | None = None,
    answer_in: str = "answer",
    schema: Schema | None = None,
) -> Card:
    """Read a seat's reply. A challenge is kept only if it names one of `peers`."""
    fields = fields_of(text, answer_in, typed=schema is not None)
    confidence = read_confidence(fields.get("confidence"))
    read = _value(fields, _CARD, "")
    question = one_line(read["question_for_user"], _QUESTION_CHARACTERS)
    return Card(
        analysis=read["analysis"],
        answer=_typed(fields[answer_in], schema) if schema else _answer(fields[answer_in], choices, language),
        thesis=read["thesis"],
        confidence=50 if confidence is None else confidence,
        arguments=read["arguments"],
        evidence=_quotes(fields),
        flags=[one_line(flag) for flag in read["flags"]] + [NO_CONFIDENCE] * (confidence is None),
        challenge=_challenge(fields.get("challenge"), peers),
        question_for_user=None if question.lower().rstrip(".") in _NOTHING else question,
    )


def read_opinion(text: str, *, answers: Sequence[str], language: str | None = None) -> Opinion:
    """Read a judge's reply, whose answer is one of `answers` or none. With no `answers` it was not asked for one."""
    fields = fields_of(text, "summary")
    if not as_text(fields["summary"]):
        raise UnreadableReplyError("`summary` is empty")
    if answers and "answer" not in fields:
        raise UnreadableReplyError("`answer` is missing")
    said = as_text(fields["answer"]) if answers else ""
    answer = find(said, answers, language) if said else None
    if answer is None and said.lower() not in _NOTHING:
        raise UnreadableReplyError("`answer` must be null or exactly one of: " + " | ".join(answers))
    read = _value(fields, _OPINION, "")
    read["same_answers"] = [group for group in read["same_answers"] if len(group) > 1]
    return Opinion(**read, answer=answer, evidence=_quotes(fields))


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


def fields_of(text: str, required: str, *, typed: bool = False) -> dict[str, Any]:
    fields = find_object(text, required, typed=typed)
    if fields is None:
        raise UnreadableReplyError(f"it holds no complete JSON object with the field `{required}`")
    return fields


def _typed(given: object, schema: Schema) -> str:
    try:
        return text_of(read_value(given, schema))
    except (ValueError, RecursionError) as error:
        raise UnreadableReplyError(str(error)) from None


def _answer(value: object, choices: Sequence[str], language: str | None) -> str:
    if isinstance(value, str) and _LOST_BACKSLASH.search(value):
        raise UnreadableReplyError(
            "`answer` holds a tab or a line break. Write it on one line, with each backslash doubled"
        )
    answer = one_line(as_text(value), _ANSWER_CHARACTERS)
    if not answer:
        raise UnreadableReplyError("`answer` is empty")
    if not choices:
        return answer
    choice = find(answer, choices, language)
    if choice is None and all(re.match(r"\(?\w\)|\w$|[A-Za-z][.:] ", one) for one in choices):
        # "(B)" names "(B) Paris", and "B) Paris" names "B". Among choices with no letters, it could be a seat.
        choice = chosen(answer, choices, language)
    if choice is None:
        raise UnreadableReplyError("`answer` must be exactly one of: " + " | ".join(choices))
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


def as_list(value: object, *, of_text: bool = False) -> list[object]:
    """Models sometimes give one item for a list, or write the list or its objects inside a string."""
    inner = unpacked(value)
    items = inner if isinstance(inner, list) else [value]
    return items if of_text else list(map(unpacked, items))


def read_shaped(text: str, shape: Group, required: str) -> dict[str, Any]:
    """The reply's fields, each of its shape's type. Text and lists that are missing are empty."""
    fields: dict[str, Any] = _value(fields_of(text, required), shape, "")
    return fields


def _value(given: object, shape: Shape, name: str) -> Any:
    match shape:
        case Group(fields):
            known = inner if isinstance(inner := unpacked(given), dict) else {next(iter(fields)): given}
            return {field: _value(known.get(field), kind, field) for field, kind in fields.items()}
        case ListOf(item, most):
            return _items(given, item, name)[:most]
        case Maybe():
            with suppress(UnreadableReplyError):
                return _value(given, shape.shape, name) or None
            return None
        case OneOf(values):
            return _choice(as_text(given), values, name)
        case Flag():
            return as_text(given).lower() in ("true", "yes", "oui", "vrai", "1")
        case Score():
            return _score(as_text(given), name)
        case Percent():
            return 50 if (confidence := read_confidence(given)) is None else confidence
    return as_text(given)


def _items(given: object, item: Shape, name: str) -> list[Any]:
    """An item that cannot be read is left out, since the others were paid for."""
    found = []
    for each in as_list(given, of_text=not isinstance(item, Group)):
        with suppress(UnreadableReplyError):
            if each is not None and (value := _value(each, item, name)):
                found.append(value)
    return found


def _choice(said: str, values: tuple[str, ...], name: str) -> str:
    """Only the whole value counts: "NOT APPROVED" holds the word APPROVED."""
    bare = said.strip(" .*`\"'").casefold()
    for value in values:
        if value.casefold() == bare:
            return value
    raise UnreadableReplyError(f"`{name}` must be exactly one of: {' | '.join(values)}")


def _score(said: str, name: str) -> float:
    found = re.fullmatch(r"(\d{1,2}(?:[.,]\d{1,20})?)(?:\s*/\s*10)?", said)
    if found is None or (score := float(found[1].replace(",", "."))) > 10:
        raise UnreadableReplyError(f"`{name}` must be a number from 0 to 10")
    return score
