"""Finds the JSON object in a model's reply, however it is wrapped, and reads one field while it is being written."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from hemicycle.core.text import storable

_TAGS = "think|thinking|reasoning|thought"
_OPENS = re.compile(rf"\s*(?:<(?P<tag>{_TAGS})>|\[THINK\])", re.IGNORECASE)
_CLOSES = re.compile(rf"</(?:{_TAGS})>|\[/THINK\]", re.IGNORECASE)
# A string that never closes runs to the end, or it would be read again from each escaped quotation mark in it.
_STRING = r'"(?>[^"\\]++|\\.)*+(?P<closed>")?'
_BRACE = re.compile("[{}]")
_TOKEN = re.compile(rf"{_STRING}|[{{}}]", re.DOTALL)
_REPAIRABLE = re.compile(rf"{_STRING}|,(?=\s*[}}\]])|\b(?:None|True|False)\b", re.DOTALL)
_OBJECT_START = re.compile(r'\{\s*"')
# A doubled backslash, which stays as it is; or a LaTeX command that JSON would read as a control character.
_LATEX = re.compile(
    r"\\\\|\\(?=[bf][a-z]{2}|times\b|text\w{0,2}\{|theta\b|right(?:arrow|[)\]|\\])|rho\b|neq\b|nabla\b)"
)
# At the end of what has arrived: the first half of a surrogate pair, or an escape that is not whole yet.
_UNFINISHED = r"(?:\\u[dD][89abAB][0-9a-fA-F]{2})?(?:\\(?:u[0-9a-fA-F]{0,3})?)?\Z"
_LAYOUT = re.compile(r"\\[nrt]|\W")
_MAX_CANDIDATES = 200
# Each broken object may be read to the end of the reply, and a model that is stuck writes thousands.
_MAX_PASSES = 3
_SPARE_CHARACTERS = 200_000


def without_reasoning(text: str) -> str:
    """What follows the reasoning that opens a reply. Reasoning that never closes leaves nothing."""
    at = 0
    while opened := _OPENS.match(text, at):
        closed = _CLOSES.search(text, opened.end())
        if closed is None:
            return ""
        at = closed.end()
    return text[at:]


def find_object(text: str, required: str) -> dict[str, Any] | None:
    """The last object that has the field `required`. Drafts come before the real one."""
    found = None
    for _, _, candidate in _objects(_after_reasoning(text)):
        # An object that is begun and never closed is the real reply, cut short.
        found = None if candidate is None else _holder(candidate, required) or found
    return found


def values_of(text: str, field: str) -> list[Any]:
    """What each of the reply's objects gives for this field."""
    visible = _after_reasoning(text)
    return [fields[field] for _, _, one in _objects(visible) if one and (fields := _holder(one, field))]


def without_quoted(text: str, material: Sequence[str]) -> str:
    """The reply without the objects that it copies from the material, which are not the model's own word."""
    material = [one for one in material if "{" in one]
    for start, end, candidate in reversed(list(_objects(text))) if material else ():
        if candidate and any(_holds(one, candidate) for one in material):
            text = text[:start] + "(quoted)" + text[end:]
    return text


def _holds(material: str, candidate: dict[str, Any]) -> bool:
    """In any order and layout, such as behind the marks of a diff."""
    if not all(name in material for name in candidate):
        return False
    squeezed = _LAYOUT.sub("", material)
    return all(
        any(_LAYOUT.sub("", f"{name}:{json.dumps(value, ensure_ascii=plain)}") in squeezed for plain in (False, True))
        for name, value in candidate.items()
    )


def _after_reasoning(text: str) -> str:
    visible = without_reasoning(text)
    # Some chat templates write the opening tag themselves, so the reply has only the closing one.
    closed = _CLOSES.search(visible)
    if closed and not any(start < closed.start() < end for start, end, _ in _objects(visible)):
        return visible[closed.end() :]
    return visible


def _holder(candidate: dict[str, Any], required: str) -> dict[str, Any] | None:
    """The object itself, or the one it wraps, as in {"card": {...}}."""
    for value in (candidate, *candidate.values()):
        if isinstance(value, dict):
            fields = {str(name).strip().lower(): field for name, field in value.items()}
            if required in fields:
                return fields
    return None


def _objects(text: str) -> Iterator[tuple[int, int, dict[str, Any] | None]]:
    """Where each object starts and ends, and its value; None for one that is never closed."""
    at, allowance = 0, _MAX_PASSES * len(text) + _SPARE_CHARACTERS
    for _ in range(_MAX_CANDIDATES):
        start = _OBJECT_START.search(text, at)
        if start is None or allowance < 0:
            return
        end = _closing_brace(text, start.start())
        allowance -= (end or len(text)) - start.start()
        value = _parse(text[start.start() : end]) if end else None
        if end is None or value is not None:
            yield start.start(), end or start.end(), value
        at = end if end and value is not None else start.end()


def _closing_brace(text: str, start: int) -> int | None:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        # A quotation mark that is never closed begins no string, so the braces after it count.
        for brace in () if token["closed"] else _BRACE.finditer(text, *token.span()):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                return brace.end()
    return None


def _parse(source: str) -> dict[str, Any] | None:
    source = _LATEX.sub(lambda _: "\\\\", source)
    with suppress(ValueError, RecursionError):
        return dict(json.loads(source, strict=False))
    with suppress(ValueError, RecursionError):
        return dict(json.loads(_REPAIRABLE.sub(_repair, source), strict=False))
    return None


def _repair(match: re.Match[str]) -> str:
    if match[0].startswith('"'):
        return _with_valid_escapes(match[0])
    return {",": "", "None": "null", "True": "true", "False": "false"}[match[0]]


def _with_valid_escapes(literal: str) -> str:
    """Double each backslash that starts no JSON escape, as in LaTeX or a Windows path."""
    return re.sub(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?', lambda escape: escape[0] if escape[1] else "\\\\", literal)


def field_so_far(text: str, name: str) -> str:
    """The text of a string field in a reply that is still arriving. It only ever grows."""
    begun = re.search(rf'"{name}"\s*:\s*"((?>[^"\\]++|(?!{_UNFINISHED})\\.)*+)', without_reasoning(text), re.DOTALL)
    return storable(json.loads(_with_valid_escapes(f'"{begun[1]}"'), strict=False)) if begun else ""
