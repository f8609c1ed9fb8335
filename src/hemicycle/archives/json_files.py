"""Finds the debates in a JSON text, whichever program wrote it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from hemicycle.archives import adviceroom
from hemicycle.archives.importer import check_version, parsed, tidied
from hemicycle.core.debate import Debate
from hemicycle.core.errors import InputError
from hemicycle.core.text import decode

_HOW = "Write one with `hemicycle debate export ID --json`."
# Files joined end to end each keep their byte order mark.
_BLANK = re.compile(r"[\s\ufeff\x1a]*")
_CUT_VALUE = re.compile(r"[\w.+\\-]{0,30}\s*")


@dataclass(frozen=True)
class Entry:
    place: str
    """Such as "line 3" or "item 2". Empty for a debate that is alone."""
    value: object
    """A debate's JSON, or the InputError that kept it from being parsed."""

    def debate(self) -> Debate:
        if isinstance(self.value, InputError):
            raise self.value
        return read_debate(self.value)


def entries(raw: bytes) -> Iterator[Entry]:
    """One value, several end to end, or JSON Lines, of which a broken line spoils no other."""
    text = decode(raw)
    values = _values(text)
    found = list(islice(values, 2))
    if not found:
        yield Entry("", InputError("It is empty."))
    for line, value in chain(found, values):
        place = f"line {line}" if len(found) > 1 else ""
        items = value.get("debates") if isinstance(value, dict) and "question" not in value else value
        if not isinstance(items, list):
            yield Entry(place, value)
        elif not items:
            yield Entry(place, InputError("It is an empty list."))
        else:
            yield from (Entry(f"{place} item {at}".strip(), item) for at, item in enumerate(items, 1))


def only_debate(raw: bytes) -> Debate:
    found = entries(raw)
    first = next(found)
    if next(found, None):
        raise InputError("It holds several values. Send one debate at a time.")
    return first.debate()


def read_debate(value: object) -> Debate:
    if isinstance(value, dict) and isinstance(value.get("debate"), dict):
        value = value["debate"]
    if not isinstance(value, dict):
        raise InputError(f"It is JSON, but not a debate. {_HOW}")
    if "format_version" in value:
        check_version(value["format_version"])
    if "type" in value and "id" not in value:
        raise InputError(f"It holds a debate's events, not the debate. {_HOW}")
    if "id" not in value or "question" not in value:
        raise InputError(f"It is JSON, but not a debate: it has no `id` or no `question`. {_HOW}")
    if "opening_turns" not in value:
        raise InputError(f"It is only a summary of a debate, without its turns. {_HOW}")
    ours = "format_version" in value or "details" in value
    return parsed(value if ours else adviceroom.translated(tidied(value, free=True)))


def _values(text: str) -> Iterator[tuple[int, object]]:
    by_line = _has_a_value_a_line(text)
    for line, piece in enumerate(text.split("\n") if by_line else [text], 1):
        start = end = 0
        while (blank := _BLANK.match(piece, end)) and blank.end() < len(piece):
            line, start = line + piece.count("\n", start, blank.end()), blank.end()
            try:
                value, end = json.JSONDecoder().raw_decode(piece, start)
            except (ValueError, RecursionError) as error:
                yield line, _unreadable(error, piece[start], by_line)
                break
            yield line, value


def _has_a_value_a_line(text: str) -> bool:
    """The first line may be broken, but it must not be the opening of a value that is laid out on several."""
    first, _, rest = text.strip().partition("\n")
    return not first.rstrip().endswith(("[", "{", ",")) and ('\n{"' in f"\n{rest}" or '\n\ufeff{"' in f"\n{rest}")


def _unreadable(error: Exception, opening: str, by_line: bool) -> InputError:
    if opening not in "{[":
        return InputError(f"It is not JSON. {_HOW}")
    if not isinstance(error, json.JSONDecodeError):
        return InputError("It is nested too deeply, or has a number too long, to be a debate.")
    rest = error.doc[error.pos :]
    if error.msg.startswith("Unterminated") or _CUT_VALUE.fullmatch(rest):
        return InputError("It is cut short: its JSON stops before the end. Copy or export it again.")
    where = f"column {error.colno}" if by_line else f"line {error.lineno}, column {error.colno}"
    return InputError(f"Its JSON is broken at {where} ({error.msg.removesuffix(' at')}).")
