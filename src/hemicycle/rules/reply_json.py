"""Finds the JSON object in a model's reply, however it is wrapped, and reads it as models write it."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from hemicycle.core.text import storable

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

_TAGS = "(?:seed:)?think|thinking|reasoning|thought"
_OPENING = (
    rf"<(?:{_TAGS})>|\[THINK\]|◁think▷|<\|(?:start_thinking|begin_of_thought)\|>|<\|channel>thought"
    r"|(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary)"
)
_CLOSING = (
    rf"</(?:{_TAGS})>|\[/THINK\]|◁/think▷|<\|(?:end_thinking|end_of_thought)\|>|<channel\|>"
    r"|<\|channel\|>final|assistantfinal"
)
# The bare word is gpt-oss's, on a server that drops its special tokens.
_OPENS = re.compile(rf"\s*(?:{_OPENING}|(?-i:analysis(?=[A-Z])))", re.IGNORECASE)
_CLOSES = re.compile(_CLOSING, re.IGNORECASE)
# The look-ahead spares trying every mark at every letter of a reply.
_MARKS = re.compile(rf"(?=[<\[◁]|assistantfinal)(?:(?P<opens>{_OPENING})|{_CLOSING})", re.IGNORECASE)
_WRAPPING = re.compile(r"(?>\s|`|json|<[^<>]{1,30}>)*+", re.IGNORECASE)
_SCHEMA_WORDS = {"type", "anyof", "oneof", "enum", "$ref", "description", "title", "nullable", "items", "format"}
_JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_BLANK = re.compile(r"\.\.\.|…|<(?:[\w,'-]{1,20} ){0,9}(?:answer|réponse|conclusion|string|text)[\w ,'-]{0,40}>", re.I)
# At the end of what has arrived: the first half of a surrogate pair, or an escape that is not whole yet.
_UNFINISHED = r"(?:\\u[dD][89abAB][0-9a-fA-F]{2})?(?:\\(?:u[0-9a-fA-F]{0,3})?)?\Z"
_LAYOUT = re.compile(r"\\[nrt]|\W")
_MAX_CANDIDATES = 200
# Each broken object may be read to the end of the reply, and a model that is stuck writes thousands.
_MAX_PASSES = 3
_SPARE_CHARACTERS = 200_000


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


def without_reasoning(text: str) -> str:
    """What follows the reasoning that opens a reply. Reasoning that never closes leaves nothing."""
    at = 0
    while opened := _OPENS.match(text, at):
        closed = _CLOSES.search(text, opened.end())
        if closed is None:
            return ""
        at = closed.end()
    return text[at:]


def find_object(text: str, required: str, *, typed: bool = False) -> dict[str, Any] | None:
    """The last object that has the field `required`. Drafts come before the real one.

    If that field is `typed`, it may well hold an object with a `type` or a `title`.
    """
    visible, found = _unquoted(_after_reasoning(text)), None
    for start, end, candidate in _objects(visible):
        if candidate is None:
            # An object that is never closed, or that is broken, may be the real reply. No draft stands in for it.
            never_closed = not visible[start:end].endswith("}")
            found = None if never_closed or required in visible[start:end].lower() else found
        elif fields := _holder(candidate, required, typed=typed):
            found = _later(found, fields, required)
    return found


def stands_alone(text: str) -> bool:
    """Whether it is one whole object and nothing else. In a reply that was cut, any other may be a draft."""
    visible = _after_reasoning(text)
    start, end, value = next(_objects(visible), (0, 0, None))
    return value is not None and all(map(_WRAPPING.fullmatch, (visible[:start], visible[end:])))


def _later(earlier: dict[str, Any] | None, fields: dict[str, Any], required: str) -> dict[str, Any] | None:
    """A scrap after a fuller object is a correction or an example. If they differ, only the model knows which."""
    if earlier and 2 * len(fields) < len(earlier):
        return earlier if earlier[required] == fields[required] else None
    return fields


def _unquoted(text: str) -> str:
    """Some servers encode the whole reply once more, as a string."""
    inner = parse(text) if text.lstrip().startswith('"{') else None
    return inner if isinstance(inner, str) else text


def values_of(text: str, field: str) -> list[Any]:
    """What each of the reply's objects gives for this field."""
    visible = _after_reasoning(text)
    return [fields[field] for _, _, one in _objects(visible) if one and (fields := _holder(one, field))]


def without_quoted(text: str, material: Sequence[str]) -> str:
    """The reply without the objects that it copies from the material, which are not the model's own word."""
    material = [one for one in material if "{" in one]
    objects = list(_objects(text)) if material else []
    for start, end, candidate in reversed(objects):
        # Code may well hold {"findings": []}, which is also all that a model has to say when it finds nothing.
        only_an_empty_list = len(objects) == 1 and candidate and list(candidate.values()) == [[]]
        if candidate and not only_an_empty_list and any(_holds(one, candidate) for one in material):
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
    """Without the reasoning that stands anywhere outside the reply's objects."""
    visible = without_reasoning(text)
    if not _MARKS.search(visible):
        return visible
    spans = [range(start, end) for start, end, value in _objects(visible) if value]
    kept: list[str] = []
    at, thinking = 0, False
    for mark in _MARKS.finditer(visible):
        if any(mark.start() in span for span in spans):
            continue
        if mark["opens"] and not thinking:
            kept.append(visible[at : mark.start()])
        elif not thinking:
            # Some chat templates write the opening tag themselves, so the reply has only the closing one.
            alone = len(spans) == 1 and not (visible[: spans[0].start] + visible[spans[0].stop : mark.start()]).strip()
            kept = [visible[: mark.start()]] if alone and not visible[mark.end() :].strip() else []
        at, thinking = mark.end(), bool(mark["opens"])
    return "".join(kept) + ("" if thinking else visible[at:])


def _holder(candidate: dict[str, Any], required: str, *, typed: bool = False) -> dict[str, Any] | None:
    """The object itself, or the one it wraps, as in {"card": {...}}."""
    wrapped = map(unpacked, candidate.values()) if len(candidate) <= 2 else candidate.values()
    for value in (candidate, *wrapped):
        if isinstance(value, dict):
            fields = {str(name).strip().lower(): field for name, field in value.items()}
            if required in fields:
                is_a_value = typed and isinstance(fields[required], dict)
                return fields if is_a_value or not _is_a_form(fields, required) else None
    return None


def _is_a_form(fields: dict[str, Any], required: str) -> bool:
    """Whether it is the schema sent back, or a model of the reply with its blanks still in it."""
    value = fields[required]
    if isinstance(value, dict):
        named = {str(name).lower(): str(inner).lower() for name, inner in value.items()}
        return bool(named) and (named.keys() <= _SCHEMA_WORDS or named.get("type") in _JSON_TYPES)
    texts = [field.lower() for field in fields.values() if isinstance(field, str) and field]
    # "string" is also the right answer to some questions.
    only_types = set(texts) == {"string"} and (len(texts) > 1 or fields.get("confidence") == 0)
    return isinstance(value, str) and (only_types or bool(_BLANK.fullmatch(value)))


def _objects(text: str) -> Iterator[tuple[int, int, dict[str, Any] | None]]:
    """Where each object starts and ends, and its value; None for one that is broken or never closed."""
    at, allowance = 0, _MAX_PASSES * len(text) + _SPARE_CHARACTERS
    for _ in range(_MAX_CANDIDATES):
        start = OBJECT_START.search(text, at)
        if start is None or allowance < 0:
            return
        end = closing_brace(text, start.start())
        allowance -= (end or len(text)) - start.start()
        value = parse(text[start.start() : end]) if end else None
        yield start.start(), end or start.end(), value
        at = end if end and value is not None else start.end()


def field_so_far(text: str, name: str) -> str:
    """The text of a string field in a reply that is still arriving. It only ever grows."""
    begun = re.search(rf'"{name}"\s*:\s*"((?>[^"\\]++|(?!{_UNFINISHED})\\.)*+)', without_reasoning(text), re.DOTALL)
    return storable(json.loads(with_valid_escapes(f'"{begun[1]}"'), strict=False)) if begun else ""
