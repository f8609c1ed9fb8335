"""What is under review: diffs as files of lines, other documents as they are, and the repository behind them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from weakref import WeakKeyDictionary

from hemicycle.core.findings import LeftOut
from hemicycle.documents.folder import why_not_reviewed
from hemicycle.rules import diffs, repository
from hemicycle.rules.diffs import ChangedFile, Line
from hemicycle.rules.library import Library, Span

_LONGEST_LINE = 600
_PART_OF_A_LINE = re.compile(rf".{{1,{_LONGEST_LINE}}}(?:\s|$)|.{{{_LONGEST_LINE}}}", re.DOTALL)
_GENERATED = re.compile(r"^\s*(?:#|//|/?\*|<!--|--|;).*(?:@generated\b|\b[Gg]enerated\b.*\bDO NOT EDIT\b)")
_OTHER_HEADER = re.compile(r"^(?:diff -.* |\*\*\* (?=.*\t))(\S+).*$", re.MULTILINE)
_ONLY_IN = re.compile(r"^Only in (.+): (.+)$", re.MULTILINE)
_COMMIT = re.compile(r"\s*(?:From|commit) [\da-f]{7,}")

_read: WeakKeyDictionary[Library, "Material"] = WeakKeyDictionary()


@dataclass
class Material:
    files: list[tuple[str, ChangedFile]] = field(default_factory=list)
    """Each with the id of its diff."""
    texts: list[Span] = field(default_factory=list)
    """The documents, and whatever a diff holds besides its hunks."""
    messages: set[str] = field(default_factory=set)
    """The diffs in which that is only the commits' messages."""
    repository: dict[str, str] = field(default_factory=dict)
    repository_id: str = ""
    left_out: list[LeftOut] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    """The files that `diff -r` names as being on one side only, and does not show."""
    unparsed: dict[str, str] = field(default_factory=dict)
    """The diffs that are read as plain text, with the cause."""


def material_of(library: Library) -> Material:
    if library not in _read:
        material = Material()
        for name, document in library.documents.items():
            if document.kind == "repository":
                material.repository, material.repository_id = repository.files_of(document), name
        for name, document in library.documents.items():
            if document.kind == "attachment":
                _add(material, name, document.text, document.has_lines)
        _read[library] = material
    return _read[library]


def _add(material: Material, name: str, text: str, has_lines: bool) -> None:
    diff = None
    try:
        diff = diffs.parse(text) if has_lines else None
    except diffs.MalformedDiffError as error:
        material.unparsed[name] = str(error)
    if not (diff and diff.files):
        material.texts += _without_secret_files(material, Span(name, 0, len(text)), text)
        if diff:
            material.unparsed[name] = "it is the combined diff of a merge"
        return
    others = list(_spans_of(name, text, diff.other_lines))
    material.texts += [kept for span in others for kept in _without_secret_files(material, span, text)]
    material.absent += ["/".join(found) for _, start, end in others for found in _ONLY_IN.findall(text[start:end])]
    if _COMMIT.match(text) and not any(re.search(r"(?m)^(?:\+|@@)", text[start:end]) for _, start, end in others):
        material.messages.add(name)
    for file in diff.files:
        if file.lines and file.path in material.repository and file.change != "deleted":
            file = diffs.within_file(file, material.repository[file.path])
        was_secret = why_not_reviewed(file.old_path) == "secret" and "secret"
        if reason := was_secret or why_not_reviewed(file.path) or "binary" * file.binary or _said_generated(file):
            material.left_out.append(LeftOut.model_validate({"path": file.path, "reason": reason}))
        else:
            material.files.append((name, replace(file, lines=[part for line in file.lines for part in _folded(line)])))


def _without_secret_files(material: Material, span: Span, text: str) -> Iterator[Span]:
    """In a diff of a form that is not parsed."""
    start: int | None = span.start
    for header in _OTHER_HEADER.finditer(text, span.start, span.end):
        if why_not_reviewed(header[1]) != "secret":
            start = header.start() if start is None else start
            continue
        material.left_out.append(LeftOut(path=header[1].removeprefix("b/"), reason="secret"))
        if start is not None:
            yield Span(span.source, start, header.start())
        start = None
    if start is not None:
        yield Span(span.source, start, span.end)


def _said_generated(file: ChangedFile) -> str:
    """Only if it said so before, or a change could keep itself from being read."""
    head = (line for line in file.lines[:10] if line.sign == " " and line.number <= 5)
    return "generated" if any(_GENERATED.search(line.text) for line in head) else ""


def _folded(line: Line) -> list[Line]:
    """A very long line goes in several, under one number, so that any window can take it."""
    if len(line.text) <= _LONGEST_LINE:
        return [line]
    return [line._replace(text=part) for part in _PART_OF_A_LINE.findall(line.text)]


def _spans_of(name: str, text: str, numbers: list[int]) -> Iterator[Span]:
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    span = None
    for number in numbers:
        start, end = starts[number - 1], min(starts[number], len(text))
        if span and not text[span.end : start].strip():
            span = span._replace(end=end)
            continue
        if span:
            yield span
        span = Span(name, start, end)
    if span:
        yield span
