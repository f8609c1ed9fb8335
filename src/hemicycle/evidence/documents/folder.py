"""The files of a folder that are worth sending to a model, and why each of the others is not."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from hemicycle.core.limits import FOLDER_ENTRIES, FOLDER_FILES
from hemicycle.core.source import Document
from hemicycle.core.text import decode
from hemicycle.evidence.documents import clutter, files
from hemicycle.evidence.documents.content import UnreadableError, clean
from hemicycle.evidence.documents.formats import HEAD_BYTES, recognise
from hemicycle.evidence.documents.reading import document_of

_SMALLER = "Attach a smaller folder, or list what does not matter in its .gitignore"
_NOTHING = "it holds nothing"
_SECRET = "it may hold a secret"
_SECRET_NAME = re.compile(
    r"(?i)id_(rsa|dsa|ecdsa|ed25519)(_sk)?|_netrc|kubeconfig|credentials"
    r"|(credentials|secrets?|client_secret.*)\.(json|ya?ml|toml|ini|txt|csv)"
    r"|.*\.(env|key|p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfstate\.backup|tfvars)"
)
# With the start of the key itself, so that code which only names the header is still read.
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY( BLOCK)?-----(?s:.{0,200}?)[A-Za-z0-9+/]{40}")

_IMAGE = "an image among other files, which is read only if it is attached by name"

_Rules = list[tuple[Path, GitIgnoreSpec]]
"""Each .gitignore that applies, with its folder, from the outermost."""


@dataclass(frozen=True)
class Entry:
    path: Path
    relative: str
    reason: str = ""
    """Why it is left out, if it is."""


def list_folder(folder: str) -> list[Entry]:
    """What a folder holds, ordered by name, short of what is empty. A sub-folder that is left out is one entry."""
    root = Path(folder).resolve()
    entries = []
    for entry in _walk(root, root, _outer_rules(root)):
        entries.append(entry)
        if len(entries) > FOLDER_ENTRIES:
            raise UnreadableError(f"it holds over {FOLDER_ENTRIES:,} files, and the limit is {FOLDER_FILES}", _SMALLER)
    entries = [entry if entry.reason else Entry(entry.path, entry.relative, _screen(entry.path)) for entry in entries]
    # A project's icons and illustrations are not what it was attached for, and each takes seconds to read.
    images, others = (sum(entry.reason == reason for entry in entries) for reason in (_IMAGE, ""))
    if others <= images <= FOLDER_FILES:
        entries = [Entry(entry.path, entry.relative) if entry.reason == _IMAGE else entry for entry in entries]
    if (count := sum(not entry.reason for entry in entries)) > FOLDER_FILES:
        raise UnreadableError(f"it holds {count:,} files to read, and the limit is {FOLDER_FILES}", _SMALLER)
    kept = [entry for entry in entries if entry.reason != _NOTHING]
    if entries and not kept:
        raise UnreadableError("the folder holds only empty or housekeeping files", "Attach one that holds documents")
    return kept


def read_entry(entry: Entry, address: str) -> Document:
    document = document_of(address, files.bytes_of(str(entry.path)))
    if _PRIVATE_KEY.search(document.text):
        raise UnreadableError("it holds a private key", "Attach it by name if you mean to send it")
    return document.model_copy(update={"title": clean(entry.relative)})


def _walk(root: Path, folder: Path, rules: _Rules) -> Iterator[Entry]:
    rules = rules + _rules_in(folder, ".gitignore")
    try:
        # Composed, since macOS and Linux would otherwise order accented names differently.
        children = sorted(os.scandir(folder), key=lambda child: (clean(child.name), child.name))
    except OSError as error:
        if folder == root:
            raise files.refusal(error) from None
        yield Entry(folder, f"{folder.relative_to(root).as_posix()}/", files.refusal(error).cause)
        return
    for child in children:
        path, is_folder = Path(child.path), child.is_dir(follow_symlinks=False)
        reason = _reason(child, root, rules)
        if is_folder and not reason:
            yield from _walk(root, path, rules)
        else:
            yield Entry(path, path.relative_to(root).as_posix() + "/" * is_folder, reason)


def _reason(child: os.DirEntry[str], root: Path, rules: _Rules) -> str:
    is_folder = child.is_dir(follow_symlinks=False)
    if clutter.holds_nothing(child):
        return _NOTHING
    if child.name.startswith("."):
        return "hidden"
    if _is_ignored(Path(child.path), is_folder, rules):
        return "ignored by .gitignore"
    if child.is_symlink():
        # Not followed even inside the folder, where the target is read in its own right unless it should not be.
        target = Path(os.path.realpath(child.path))
        inside = target.is_relative_to(root)
        return f"a link to {target.relative_to(root).as_posix()}" if inside else "a link that leads outside the folder"
    if (kind := clutter.generated(Path(child.path), is_folder)) or is_folder:
        return kind
    if not child.is_file():
        return "not a regular file"
    return _SECRET if _SECRET_NAME.fullmatch(child.name) else ""


def _screen(path: Path) -> str:
    """Rules out images and other binaries from their first bytes, so that they do not count towards the limit."""
    try:
        size, head = files.inspect(str(path)).st_size, files.head_of(str(path), HEAD_BYTES)
        if size <= HEAD_BYTES and not head.strip():
            return _NOTHING
        if recognise(path.name, head) == "image":
            return _IMAGE
    except UnreadableError as error:
        return error.cause
    return ""


def _is_ignored(path: Path, is_folder: bool, rules: _Rules) -> bool:
    for base, spec in reversed(rules):
        ignored = spec.check_file(path.relative_to(base).as_posix() + "/" * is_folder).include
        if ignored is not None:
            return ignored
    return False


def _outer_rules(root: Path) -> _Rules:
    """What the enclosing repository ignores, unless that is the very folder which the user asked for."""
    top = next((folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), None)
    if top is None:
        return []
    rules = _rules_in(top, _global_ignore_file()) + _rules_in(top, ".git/info/exclude")
    for folder in reversed(root.parents):
        if folder.is_relative_to(top):
            rules += _rules_in(folder, ".gitignore")
    return [rule for rule in rules if rule[0] == root or not _is_ignored(root, True, [rule])]


def _global_ignore_file() -> str:
    """Only the user's own configuration is asked, since the repository's may be a stranger's."""
    usual = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")
    if not (git := shutil.which("git")):
        return usual
    asking = [git, "config", "--global", "--includes", "--path", "core.excludesFile"]
    found = subprocess.run(asking, capture_output=True, stdin=subprocess.DEVNULL, cwd=os.sep, check=False)
    return os.fsdecode(found.stdout).strip() or usual


def _rules_in(folder: Path, name: str) -> _Rules:
    if not os.path.isfile(folder / name):
        return []
    try:
        lines = decode(files.bytes_of(str(folder / name))).split("\n")
    except UnreadableError as error:
        # Going on without it would send the files that it keeps private.
        raise UnreadableError(f"its rules in {folder / name} cannot be read ({error.cause})", error.remedy) from None
    return [(folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines), backend="simple"))]


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed pattern, where pathspec raises."""
    try:
        GitIgnoreSpec.from_lines([line], backend="simple")
    except (ValueError, re.error):
        return False
    return True
