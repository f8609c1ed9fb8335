"""A unified diff as files of numbered lines."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from unidiff.patch import PatchedFile

_NO_FILE = "/dev/null"
_BEGINS = re.compile(r"^diff --(?:git|cc|combined) |^--- .*\n\+\+\+ .*\n@@ ", re.MULTILINE)
_ABOUT_A_FILE = (
    r"(?:(?:(?:dis)?similarity )?index|(?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)) .*\n"
)
_HEADERS = re.compile(
    rf"^diff --git .*\n(?:{_ABOUT_A_FILE})*|^(?:diff -.*\n|Index: .*\n=+\n)?--- .*\n\+\+\+ .*"
    r"|^(?:@@ -\d.*|\\ No newline.*|Binary files? .* differ)$",
    re.MULTILINE,
)
_GIT_HEADERS = re.compile(r"^diff --git .*\n((?:[a-z]+ (?!--git ).*\n){0,8})--- (.*)\n\+\+\+ (.*)\n", re.MULTILINE)
_BINARY_PATCH = re.compile(r"GIT binary patch|(?:literal|delta) \d+|[A-Za-z][!-~]{5,65}|")


class MalformedDiffError(ValueError):
    pass


class Line(NamedTuple):
    sign: str
    """+, - or a space."""
    text: str
    old: int | None
    new: int | None
    hunk: int | None
    """None for a line of the file that the diff does not show."""

    @property
    def number(self) -> int:
        return self.new or self.old or 0


@dataclass(frozen=True)
class ChangedFile:
    path: str
    lines: Sequence[Line]
    change: Literal["added", "deleted", "renamed", "changed"] = "changed"
    old_path: str = ""
    binary: bool = False
    modes: str = ""
    """If they changed, as in "100644 to 100755"."""


@dataclass(frozen=True)
class Diff:
    files: list[ChangedFile]
    other_lines: list[int]
    """The numbers of those that are neither in a hunk nor headers, such as a commit's message."""


def parse(text: str) -> Diff | None:
    """None for a text that is no diff. Raises MalformedDiffError."""
    if not _BEGINS.search(text):
        return None
    from unidiff.errors import UnidiffParseError
    from unidiff.patch import PatchSet

    names: dict[str, tuple[str, str]] = {}

    def numbered(headers: re.Match[str]) -> str:
        """Two paths with spaces cannot be told apart on one line, so the parser is given numbers for them."""
        number = f"\0{len(names)}"
        names[f"b/{number}"] = names[f"a/{number}"] = headers[2].partition("\t")[0], headers[3].partition("\t")[0]
        new = _NO_FILE if "deleted file mode" in headers[1] else f"b/{number}"
        return f"diff --git a/{number} b/{number}\n{headers[1]}--- a/{number}\n+++ {new}\n"

    try:
        # Pasting trims the blank lines that may end the last hunk.
        patches = PatchSet(_GIT_HEADERS.sub(numbered, text) + "\n\n\n\n")
    except UnidiffParseError as error:
        raise MalformedDiffError(str(error).partition(":")[0].lower()) from None
    in_hunks = {line.diff_line_no for patch in patches for hunk in patch for line in hunk}
    return Diff([_file(patch, names) for patch in patches], list(_other_lines(text, in_hunks)))


def _file(patch: "PatchedFile", names: Mapping[str, tuple[str, str]]) -> ChangedFile:
    given = patch.source_file, patch.target_file
    old, new = map(unquoted, names.get(given[0]) or names.get(given[1]) or given)
    if old != new and all(path == _NO_FILE or re.match(r"[abciow12]/", path) for path in (old, new)):
        old, new = (path if path == _NO_FILE else path[2:] for path in (old, new))
    lines = [
        Line(line.line_type, line.value.removesuffix("\n"), line.source_line_no, line.target_line_no, rank)
        for rank, hunk in enumerate(patch)
        for line in hunk
        if line.line_type in ("+", "-", " ")
    ]
    modes = [patch.source_mode, patch.target_mode]
    changed_modes = f"{modes[0]} to {modes[1]}" if all(modes) and modes[0] != modes[1] else ""
    file = ChangedFile(new.removeprefix("./"), lines, binary=patch.is_binary_file, modes=changed_modes)
    if new == _NO_FILE:
        return replace(file, path=old.removeprefix("./"), change="deleted")
    if old == _NO_FILE:
        return replace(file, change="added")
    renamed = any(line.startswith("rename from ") for line in patch.patch_info or ())
    return replace(file, change="renamed", old_path=old) if renamed else file


def unquoted(path: str) -> str:
    """Git writes a name with accents or quotes as C would."""
    if not (len(path) > 1 and path[0] == path[-1] == '"'):
        return path
    try:
        return codecs.decode(path[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")
    except UnicodeError:
        return path[1:-1]


def _other_lines(text: str, in_hunks: set[int | None]) -> Iterator[int]:
    in_binary = False
    for number, line in enumerate(_HEADERS.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n"), 1):
        in_binary = (in_binary or line == "GIT binary patch") and bool(_BINARY_PATCH.fullmatch(line))
        if line.strip() and not (number in in_hunks or in_binary):
            yield number


def within_file(file: ChangedFile, text: str) -> ChangedFile:
    """The hunks among the other lines of the new file; or alone, if `text` is not the file that they made."""
    whole = text.removesuffix("\n").split("\n")
    if not all(line.new is None or whole[line.new - 1 : line.new] == [line.text] for line in file.lines):
        return file
    lines: list[Line] = []
    old = new = 0

    def unchanged(count: int) -> list[Line]:
        return [
            Line(" ", whole[new + at], old + at + 1, new + at + 1, None) for at in range(min(count, len(whole) - new))
        ]

    for line in file.lines:
        skipped = unchanged(line.new - new - 1 if line.new else line.number - old - 1)
        lines += [*skipped, line]
        old, new = line.old or old + len(skipped), line.new or new + len(skipped)
    lines += unchanged(len(whole))
    return replace(file, lines=lines)
