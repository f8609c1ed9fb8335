"""Holds a debate from outside to what the store and the displays count on in Hemicycle's own."""

import math
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import ValidationError

from hemicycle.archives.retelling import retell
from hemicycle.core import limits
from hemicycle.core.data import now
from hemicycle.core.debate import FORMAT_VERSION, Debate
from hemicycle.core.errors import InputError
from hemicycle.core.problems import first_problem
from hemicycle.core.request import check_length
from hemicycle.core.text import one_line, storable

# The reader of stored events gives up at 200 levels.
_DEEPEST = 50
_LARGEST = 2**53
_YEARS = range(1971, 3000)
_FREE_FORM = ("data", "arguments", "metadata")
# Far above what a debate reaches. The time to render grows with the product of some of these.
_MOST = {
    "participants": 50,
    "rounds": 100,
    "turns": 2_000,
    "sources": 5_000,
    "pages": 1_000_000,
    "warnings": 5_000,
    "answers": 2_000,
    "tool calls": 20_000,
}
_PARTICIPANT_CHARACTERS = 20_000
# Events repeat a turn's speaker and its tools' results. The spare is for the longest persona in each of the most turns.
_RETOLD_TIMES, _RETOLD_SPARE = 3, 10_000_000
# A time without a zone is read as UTC, and another machine's clock may be fast.
_AHEAD = timedelta(days=1)


def check_version(version: object) -> None:
    if not isinstance(version, int | float) or not version >= 1:
        raise InputError(f"Its format_version is {one_line(repr(version), 40)}, which no release has written.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"Its format_version is {one_line(str(version), 40)}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade Hemicycle."
        )


def validated(values: object) -> Debate:
    try:
        return Debate.model_validate(tidied(values))
    except ValidationError as error:
        raise InputError(f"It is not a valid debate: {first_problem(error)}.") from None


def sound(given: Debate) -> Debate:
    """The same debate with storable text and zoned times, or InputError."""
    check_version(given.format_version)
    debate = validated(given.model_dump())
    if not debate.question.strip():
        raise InputError("Its question is empty.")
    check_length("Its question", debate.question, limits.QUESTION_CHARACTERS)
    check_length("Its id", debate.id, 200)
    if debate.details.protocol != debate.protocol:
        raise InputError(f"Its protocol is {debate.protocol}, but its details are those of {debate.details.protocol}.")
    numbers = [held.number for held in debate.rounds]
    if numbers != sorted(set(numbers)) or not all(1 <= number <= _MOST["rounds"] for number in numbers):
        raise InputError(f"Its rounds must be numbered upwards, from 1 to at most {_MOST['rounds']}.")
    _check_dates(debate)
    _check_sizes(debate)
    _check_retold_size(debate)
    return debate


def tidied(value: Any, name: str = "", depth: int = 0, free: bool = False) -> Any:
    if depth > _DEEPEST:
        raise InputError(f"It is nested more than {_DEEPEST} levels deep.")
    match value:
        case str():
            return storable(value)
        case dict():
            return {
                storable(str(key)): tidied(item, str(key), depth + 1, free or key in _FREE_FORM)
                for key, item in value.items()
            }
        case list() | tuple():
            return [tidied(item, name, depth + 1, free) for item in value]
        case datetime() if value.year not in _YEARS:
            raise InputError(f"Its `{one_line(name, 40)}` is in the year {value.year}, when no debate was held.")
        case datetime():
            return value if value.tzinfo else value.replace(tzinfo=UTC)
        case float() if free and not math.isfinite(value):
            return None
        case int() | float() if not free and not abs(value) <= _LARGEST:
            raise InputError(f"Its `{one_line(name, 40)}` is a number out of range.")
    return value


def _check_dates(debate: Debate) -> None:
    for name, moment in (("created_at", debate.created_at), ("completed_at", debate.completed_at)):
        if moment and moment > now() + _AHEAD:
            raise InputError(f"Its `{name}` is {moment:%Y-%m-%d}, which is in the future. Check the clocks.")


def _check_retold_size(debate: Debate) -> None:
    left = most = _RETOLD_TIMES * len(debate.model_dump_json()) + _RETOLD_SPARE
    start, rest = retell(debate)
    for event in (start, *rest):
        left -= len(event.model_dump_json())
        if left < 0:
            raise InputError(f"It would take over {most:,} characters to store, since each turn repeats its speaker.")


def _check_sizes(debate: Debate) -> None:
    for member in debate.participants:
        check_length("One of its participants", member.model_dump_json(), _PARTICIPANT_CHARACTERS)
    turns = [*debate.opening_turns, *(turn for held in debate.rounds for turn in held.turns)]
    sizes = {
        "participants": len(debate.participants),
        "turns": len(turns),
        "tool calls": sum(max(len(turn.tool_calls), len(turn.tool_results)) for turn in turns),
        "warnings": len(debate.warnings),
        "answers": len(debate.user_answers),
        "sources": len(debate.sources),
        "pages": sum(abs(source.pages or 0) for source in debate.sources),
    }
    for name, size in sizes.items():
        if size > _MOST[name]:
            raise InputError(f"It has {size:,} {name} and the limit is {_MOST[name]:,}.")
