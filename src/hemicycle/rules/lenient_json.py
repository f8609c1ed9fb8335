"""Reads JSON as models write it: with comments, other quotation marks, bare names and backslashes left single."""

import json
import re
from contextlib import suppress
from typing import Any

# A string that never closes runs to the end, or it would be read again from each escaped quotation mark in it.
_STRING = r'"(?>[^"\\]++|\\.)*+(?P<closed>")?'
# Only where a name or a value ends, since elsewhere these marks are apostrophes.
_OTHER_STRING = r"""(?<![\w\\])(?:'(?>[^'\\\n]++|\\.|(?<=\w)'(?=\w))*+'|“[^“”\n]*+”)(?=\s*+[,:}\]])"""
_COMMENT = r"(?<!:)//[^\n]*+|/\*[^*]*+\*/|(?<=\s)#\s[^\n]*+"
_BRACE = re.compile("[{}]")
_TOKEN = re.compile(rf"{_STRING}|(?P<skipped>{_OTHER_STRING}|{_COMMENT})|[{{}}]", re.DOTALL)
_STRINGS = re.compile(_STRING, re.DOTALL)
_LOOSE = re.compile(
    rf"{_STRING}|(?P<other>{_OTHER_STRING})|(?P<comment>{_COMMENT})|(?P<name>(?<!\w)[^\W\d]\w*+(?=\s*+:))"
    r"|(?<!\w)(?:None|True|False)\b|(?P<share>(?<![\w.-])-?\d[\d.]*+%)",
    re.DOTALL,
)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])", re.DOTALL)
_CONSTANTS = {"None": "null", "True": "true", "False": "false"}

OBJECT_START = re.compile(r"""\{\s*+(?://[^\n{]*+\s++)?(?:"|['“]?\w++['”]?\s*+:\s*+["'“\[\d])""")

_ESCAPE = re.compile(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?')
# Nobody means a backspace, a form feed or a lone carriage return; nor a tab or a new line in these LaTeX commands.
_NO_CONTROL = re.compile(r"\\\\|\\(?=[bf]|r(?!\\n)\w|times\b|text\w{0,2}\{|theta(?![a-z])|tfrac\{|neq\b|nabla\b)")
_TAB_IN_A_WORD = re.compile(r"\\\\|\\(?=t[a-z])")
_NAME = r'[^\\"\s.,;]++(?: [A-Z(][^\\"\s.,;]*+){0,3}'
_PATH = re.compile(
    rf'(?<![\w\\])(?P<root>[A-Z]:|%\w++%|\.\.?|~|HK[A-Z_]++|\\\\[\w.-]++(?=\\[^\\"ntu]\w))(?P<rest>(?>\\\.?{_NAME})++)'
    r"(?P<ending>\.\w)?"
)


def closing_brace(text: str, start: int) -> int | None:
    """Where the object that begins at `start` ends; None if it never does."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        # A quotation mark that is never closed begins no string, so the braces after it count.
        for brace in () if token["closed"] or token["skipped"] else _BRACE.finditer(text, *token.span()):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                return brace.end()
    return None


def parse(source: str) -> Any:
    """Its value, or None. Nothing that is missing is ever made up."""
    with suppress(ValueError, RecursionError):
        return json.loads(
            _STRINGS.sub(lambda found: as_meant(found[0]), source) if "\\" in source else source, strict=False
        )
    with suppress(ValueError, RecursionError):
        plain = _LAST_COMMA.sub(lambda found: "" if found[0] == "," else found[0], _LOOSE.sub(_plain, source))
        return json.loads(plain, strict=False)
    return None


def unpacked(value: object) -> object:
    """The list or object that a string holds, where one was asked for; else the value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        inner = parse(value)
        # "[1]" is a citation.
        if isinstance(inner, dict) or (isinstance(inner, list) and not any(type(item) is int for item in inner)):
            return inner
    return value


def as_meant(literal: str) -> str:
    """A JSON string in which each backslash that was meant as one is doubled."""
    literal = _PATH.sub(_whole_path, literal)
    if has_stray_backslash(literal):
        literal = _TAB_IN_A_WORD.sub(lambda _: "\\\\", literal)
    return with_valid_escapes(_NO_CONTROL.sub(lambda _: "\\\\", literal))


def has_stray_backslash(literal: str) -> bool:
    return any(not escape[1] for escape in _ESCAPE.finditer(literal))


def with_valid_escapes(literal: str) -> str:
    """Double each backslash that starts no JSON escape."""
    return _ESCAPE.sub(lambda escape: escape[0] if escape[1] else "\\\\", literal)


def _whole_path(found: re.Match[str]) -> str:
    """In `C:\\new\\table.txt` nothing is an escape. In `Seat C:\\nThe rest`, there is a new line."""
    root, rest = found["root"], found["rest"]
    drive = re.fullmatch("[C-Z]:", root) and re.match(r"\\(?!u[0-9a-fA-F]{4})[a-z]{2}", rest)
    named = drive and (found["ending"] or rest.count("\\") > 1) and rest.count("\\") > rest.count("\\n")
    stray = has_stray_backslash(rest) and not re.match(r"\\n[^a-z]", rest)
    shared = root.startswith("\\") and rest.startswith("\\r")
    return found[0].replace("\\", "\\\\") if stray or named or shared else found[0]


def _plain(found: re.Match[str]) -> str:
    if found["comment"]:
        return " "
    if found["name"] or found["share"]:
        return f'"{found[0]}"'
    if found["other"]:
        inner = re.sub(r"""\\.|\"""", lambda mark: {"\\'": "'", '"': '\\"'}.get(mark[0], mark[0]), found[0][1:-1])
        return as_meant(f'"{inner}"')
    return as_meant(found[0]) if found[0].startswith('"') else _CONSTANTS[found[0]]
