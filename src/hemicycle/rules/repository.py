"""The copy of a repository that goes with a diff: one source, in which each page is a path and then that file."""

from collections.abc import Mapping
from itertools import accumulate, islice, pairwise

from hemicycle.core.source import Document
from hemicycle.core.text import one_line

_MOST_MATCHES = 40
_MOST_LINES = 150


def as_document(title: str, files: Mapping[str, str]) -> Document:
    pages = [f"{path}\n{text.removesuffix(chr(10))}\n" for path, text in files.items()]
    starts = list(accumulate(map(len, pages), initial=0))[:-1]
    return Document(kind="repository", title=title, address=title, text="".join(pages), page_starts=starts)


def files_of(document: Document) -> dict[str, str]:
    pages = (document.text[start:end] for start, end in pairwise([*document.page_starts, len(document.text)]))
    return {path: text for path, _, text in (page.partition("\n") for page in pages)}


def search(files: Mapping[str, str], query: str, under: str = "") -> str:
    """The lines that hold these very characters, in any letter case."""
    wanted = query.casefold()
    matches = (
        f"{path}:{number}: {one_line(line, 200)}"
        for path, text in files.items()
        if path.startswith(under) and wanted in text.casefold()
        for number, line in enumerate(text.split("\n"), 1)
        if wanted in line.casefold()
    )
    found = list(islice(matches, _MOST_MATCHES + 1))
    more = ["There are more. Narrow the query, or give a `path`."] if len(found) > _MOST_MATCHES else []
    return "\n".join([*found[:_MOST_MATCHES], *more]) or "No line holds this text."


def read(files: Mapping[str, str], path: str, first: int = 1) -> str:
    """Some lines of a file, or what a folder holds."""
    if path not in files:
        folder = path.rstrip("/") + "/" if path else ""
        inside = (name.removeprefix(folder).partition("/") for name in files if name.startswith(folder))
        names = dict.fromkeys(folder + name + slash for name, slash, _ in inside)
        return "\n".join(sorted(names)) or "There is no such file or folder in this copy of the repository."
    lines = files[path].removesuffix("\n").split("\n")
    first = min(max(1, first), len(lines))
    shown = lines[first - 1 : first - 1 + _MOST_LINES]
    return "\n".join([f"{path}, lines {first} to {first + len(shown) - 1} of {len(lines)}:", *shown])
