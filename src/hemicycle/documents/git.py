"""The changes of a git repository, with a copy of its files. Nothing that the repository names is ever run."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hemicycle.core import limits
from hemicycle.core.errors import InputError, Option
from hemicycle.core.source import AlreadyRead, Document
from hemicycle.core.text import decode, one_line
from hemicycle.documents.content import HEAD_BYTES, clean, is_text, megabytes
from hemicycle.documents.folder import holds_a_private_key, why_not_reviewed
from hemicycle.rules import repository
from hemicycle.rules.diffs import unquoted

_HARMLESS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "diff.suppressBlankEmpty": "false",
    "protocol.allow": "never",
}
_DIFF = (
    *("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--find-renames", "--unified=3"),
    *("--src-prefix=a/", "--dst-prefix=b/", "--submodule=short", "--ignore-submodules=dirty", "--inter-hunk-context=0"),
)
_MAIN_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_INDEX, _WORKING_TREE = "(index)", "(working tree)"
_LARGEST_FILE = 300_000
_NAMED = 5
_BINARY = re.compile(rb"^Binary files .* differ$", re.MULTILINE)


@dataclass(frozen=True)
class _Change:
    title: str
    arguments: Sequence[str]
    revision: str
    """That of the new side."""


def changes(span: str | None, *, staged: bool, whole_repository: bool) -> list[AlreadyRead]:
    """The diff, then the files. With neither `span` nor `staged`: what is uncommitted, or else the branch's commits."""
    git = _Git()
    if span is not None:
        candidates = [git.change_in(span)]
    elif staged:
        candidates = [_Change("the staged changes", ["--cached"], _INDEX)]
    else:
        candidates = [_Change("the uncommitted changes", [git.head()], _WORKING_TREE), *git.branch()]
    for change in candidates:
        text, caveats = git.diff(change)
        if text:
            diff = Document(title=change.title, address=change.title, text=text, has_lines=True, caveats=caveats)
            copy = git.copy(
                change,
                whole_repository,
                min(limits.REPOSITORY_CHARACTERS, (limits.ATTACHED_CHARACTERS - len(text)) // 2),
            )
            return [AlreadyRead(one.address, one) for one in (diff, *([copy] if copy.text else []))]
    raise InputError(
        f"There is nothing to review: the diff of {' and of '.join(change.title for change in candidates)} is empty. "
        "Add any new file with `git add`, or give a range with ",
        *(Option("diff"), ", or a file with ", Option("file"), "."),
    )


class _Git:
    def __init__(self) -> None:
        found = shutil.which("git")
        # Windows looks in the current folder first, which is the one under review.
        self._program = found if found and os.path.isabs(found) else None
        self._settings = dict(_HARMLESS)
        self._folder = Path()
        if not (top := self._program and self._tried("rev-parse", "--show-toplevel")):
            cause = self._refusal() if self._program else "git is not installed"
            raise InputError(
                f"There is no diff to review here: {cause}. Run it in a repository, or give a file with ",
                *(Option("file"), "."),
            )
        self._folder = Path(top)
        if self._tried("config", "core.hooksPath") != os.devnull:
            raise InputError("This version of git is too old to read a repository safely. Install git 2.31 or later.")
        # To compare a working file, git runs the filter that the file's attributes name.
        for key in self._tried("config", "--name-only", "--get-regexp", r"^filter\.").split("\n"):
            if name := key.rpartition(".")[0]:
                self._settings |= {f"{name}.{part}": "" for part in ("clean", "smudge", "process", "required")}

    def head(self) -> str:
        return self._tried("rev-parse", "--verify", "--quiet", "HEAD") or self._empty_tree()

    def branch(self) -> list[_Change]:
        for main in _MAIN_BRANCHES:
            if base := self._tried("merge-base", main, "HEAD"):
                name, against = (self._tried("rev-parse", "--abbrev-ref", one) for one in ("HEAD", main))
                return [_Change(f"{name} against {against}", [base, "HEAD"], "HEAD")]
        return []

    def change_in(self, span: str) -> _Change:
        shown = one_line(span, 80)
        if span.startswith("-") or not span.strip() or not span.isprintable():
            cause = f" takes a range of commits, and got {shown!r}. Give one such as main...HEAD or HEAD~1."
            raise InputError(Option("diff"), cause)
        ends = [end for end in self._tried("rev-parse", "--revs-only", span, "--").split("\n") if end]
        if not ends or not all(self._tried("rev-parse", "--verify", f"{end.lstrip('^')}^{{tree}}") for end in ends):
            raise InputError(
                f"Git does not know the range {shown!r}. Check it with `git log`, and fetch it if the clone is shallow."
            )
        if span.endswith("^!"):
            if not ends[1:] and "\nparent " in self._tried("cat-file", "commit", ends[0]).partition("\n\n")[0]:
                raise InputError(
                    f"The parent of {shown} is not in this shallow clone. Fetch it with `git fetch --deepen 1`."
                )
            # Against its first parent: git would give a merge as a combined diff, and a root against the working tree.
            return _Change(shown, [ends[1].lstrip("^") if ends[1:] else self._empty_tree(), ends[0]], ends[0])
        return _Change(shown, [span], ends[0] if len(ends) > 1 else _WORKING_TREE)

    def diff(self, change: _Change) -> tuple[str, list[str]]:
        """Its text, and its caveats."""
        if change.revision == _INDEX and self._tried("ls-files", "--unmerged"):
            raise InputError("Some files have conflicts. Resolve them and `git add` them, then review again.")
        blobs = dict(self._blobs(change.revision))
        files = _by_file(self._run(*_DIFF, *change.arguments, "--"))
        filtered = self._filtered(list(files), change.revision)
        # An attribute, which the change itself may set, makes git call any file binary.
        hidden = [path for path, part in files.items() if _BINARY.search(part) and path in blobs.keys() - filtered]
        sizes = self._sizes(hidden, blobs, change.revision)
        hidden = [path for path, size in zip(hidden, sizes, strict=True) if 0 < size <= _LARGEST_FILE]
        for path, content in zip(hidden, self._contents(hidden, blobs, change.revision), strict=True):
            if _is_plain_text(content):
                files[path] = self._run("--literal-pathspecs", *_DIFF, "--text", *change.arguments, "--", path)
        parts = [_kept_of(path, part) for path, part in files.items() if path not in filtered]
        if (size := sum(len(header) + len(hunks) for header, hunks in parts)) > limits.ATTACHED_CHARACTERS:
            most = megabytes(limits.ATTACHED_CHARACTERS)
            raise InputError(f"The diff is {megabytes(size)}, and the limit is {most}. Review it in smaller ranges.")
        # Each file may have an encoding of its own.
        text = "".join(_text_of(piece) for part in parts for piece in part if piece)
        caveats = [f"Files under a git filter were not read: {_listed(sorted(filtered))}."] if filtered else []
        return text, caveats + (self._untracked() if change.revision == _WORKING_TREE else [])

    def _untracked(self) -> list[str]:
        names = self._names("ls-files", "--others", "--exclude-standard", "--directory", "--no-empty-directory", "-z")
        return [f"Untracked files are no part of it: {_listed(names)}. Add them with `git add`."] if names else []

    def _filtered(self, paths: Sequence[str], revision: str) -> set[str]:
        """The working files that git stores through a filter, such as one that encrypts them."""
        if revision != _WORKING_TREE:
            return set()
        told = self._run("check-attr", "--stdin", "-z", "filter", given=b"\0".join(map(os.fsencode, paths))).split(
            b"\0"
        )
        pairs = zip(told[::3], told[2::3], strict=False)
        return {os.fsdecode(path) for path, name in pairs if f"filter.{os.fsdecode(name)}.clean" in self._settings}

    def copy(self, change: _Change, whole: bool, room: int) -> Document:
        """The changed files first, then those nearest to them, as far as the limit goes."""
        changed = set(self._names(*_DIFF, "--name-only", "-z", *change.arguments, "--"))
        folders = {folder for path in changed for folder in Path(path).parents}
        blobs = dict(self._blobs(change.revision))
        paths = [path for path in blobs if path in changed or (whole and "/." not in f"/{path}")]
        filtered = self._filtered(paths, change.revision)
        paths = [path for path in paths if path.isprintable() and path not in filtered and not why_not_reviewed(path)]
        paths.sort(key=lambda path: (path not in changed, sum(one not in folders for one in Path(path).parents)))
        kept, beyond = [], 0
        for path, size in zip(paths, self._sizes(paths, blobs, change.revision), strict=True):
            if 0 < size <= min(room, _LARGEST_FILE):
                kept.append(path)
                room -= size
            else:
                beyond += size > 0
        read = zip(kept, self._contents(kept, blobs, change.revision), strict=True)
        texts = {clean(path): _text_of(raw) for path, raw in read if b"\0" not in raw}
        files = {path: text for path, text in texts.items() if not holds_a_private_key(text)}
        caveats = [f"Files beyond the size of this copy: {beyond:,}."] if beyond else []
        return repository.as_document(clean(self._folder.name), files).model_copy(update={"caveats": caveats})

    def _blobs(self, revision: str) -> Iterator[tuple[str, str]]:
        """The regular files, each with its object's id."""
        in_index = revision in (_INDEX, _WORKING_TREE)
        listing = ("ls-files", "--stage", "-z") if in_index else ("ls-tree", "-r", "-z", revision)
        for entry in self._names(*listing):
            about, _, path = entry.partition("\t")
            if about.startswith("100"):
                yield path, about.split()[1 if in_index else 2]

    def _sizes(self, paths: Sequence[str], blobs: dict[str, str], revision: str) -> list[int]:
        if revision == _WORKING_TREE:
            files = (self._folder / path for path in paths)
            # A link may have taken the place of the file, or of its folder.
            return [file.stat().st_size if _is_readable(file) else 0 for file in files]
        listed = self._run("cat-file", "--batch-check=%(objectsize)", given=_lines(blobs[path] for path in paths))
        return [int(size) if size.isdigit() else 0 for size in listed.splitlines()]

    def _contents(self, paths: Sequence[str], blobs: dict[str, str], revision: str) -> Iterator[bytes]:
        if revision == _WORKING_TREE:
            yield from ((self._folder / path).read_bytes() for path in paths)
            return
        batch, at = self._run("cat-file", "--batch=%(objectsize)", given=_lines(blobs[path] for path in paths)), 0
        for _ in paths:
            start = batch.index(b"\n", at) + 1
            at = start + int(batch[at:start]) + 1
            yield batch[start : at - 1]

    def _empty_tree(self) -> str:
        return self._tried("hash-object", "-t", "tree", "--stdin")

    def _names(self, *arguments: str) -> list[str]:
        return [os.fsdecode(name) for name in self._run(*arguments).split(b"\0") if name]

    def _refusal(self) -> str:
        said = one_line(self._call("rev-parse", "--show-toplevel").stderr.decode(errors="replace"))
        return "this folder is not in a git repository" if "not a git repository" in said else f"git says “{said}”"

    def _tried(self, *arguments: str) -> str:
        done = self._call(*arguments)
        return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def _run(self, *arguments: str, given: bytes = b"") -> bytes:
        done = self._call(*arguments, given=given)
        if done.returncode:
            said = one_line(done.stderr.decode(errors="replace"))
            raise InputError(
                f"Git could not give the diff ({said}). If the clone is shallow or partial, fetch the rest."
            )
        return done.stdout

    def _call(self, *arguments: str, given: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(first + len(self._settings)), "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        for rank, (key, value) in enumerate(self._settings.items(), first):
            variables |= {f"GIT_CONFIG_KEY_{rank}": key, f"GIT_CONFIG_VALUE_{rank}": value}
        environment = os.environ | variables | {"GIT_ALLOW_PROTOCOL": "none"}
        command = [str(self._program), "--no-pager", *arguments]
        return subprocess.run(command, cwd=self._folder, env=environment, input=given, capture_output=True, check=False)


def _by_file(diff: bytes) -> dict[str, bytes]:
    parts: dict[str, bytes] = {}
    for part in filter(None, re.split(rb"(?m)^(?=diff --git )", diff)):
        header = os.fsdecode(part.partition(b"\n@@ ")[0])
        both = header.partition("\n")[0].removeprefix("diff --git ")
        moved = re.search(r"(?m)^(?:rename|copy) to (.*)", header)
        # Unless the file moved, the line names it twice.
        path = unquoted(moved[1]) if moved else unquoted(both[len(both) // 2 + 1 :]).removeprefix("b/")
        parts[path] = parts.get(path, b"") + part
    return parts


def _kept_of(path: str, part: bytes) -> tuple[bytes, bytes]:
    """Its header and its hunks. Those that no seat is to read are not stored or sent either."""
    header, *hunks = re.split(rb"(?m)^(?=@@ )", part, maxsplit=1)
    moved = re.search(rb"(?m)^rename from (.*)", header)
    is_left_out = why_not_reviewed(path) or (moved and why_not_reviewed(unquoted(os.fsdecode(moved[1]))) == "secret")
    return header, b"" if is_left_out else b"".join(hunks)


def _is_plain_text(content: bytes) -> bool:
    return content.count(b"\0") <= 1 + len(content) // 1000 and is_text(content[:HEAD_BYTES])


def _listed(names: Sequence[str]) -> str:
    return clean(", ".join([*names[:_NAMED], *["…"] * (len(names) > _NAMED)]))


def _is_readable(file: Path) -> bool:
    return os.path.isfile(file) and os.path.realpath(file) == str(file) and os.access(file, os.R_OK)


def _lines(names: Iterator[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()


def _text_of(raw: bytes) -> str:
    """Only a line feed ends a line for git. A lone carriage return ends one for Python, so it is shown."""
    return clean(decode(re.sub(rb"\r(?!\n)", b"<CR>", raw)))
