"""The zip of XML parts that holds an Office or an OpenDocument file, opened within limits."""

import io
import posixpath
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, iterparse

from hemicycle.documents.content import UnreadableError, megabytes

UNPACKED_BYTES = 200 * 1024 * 1024
MAX_TAGS = 12_000_000
"""Of all the parts that are read. It bounds the time, since an empty element takes only six bytes."""
MAX_TREE_TAGS = 3_000_000
"""Of the parts that are held whole. It bounds the memory."""

_SMALLER = "Save a copy with only the part that matters"


@dataclass(frozen=True)
class Relation:
    kind: str
    """The last word of its type, such as "styles" or "worksheet"."""
    target: str
    """A part, or an address outside the file."""


def corrupt(detail: str) -> UnreadableError:
    return UnreadableError(f"it is corrupt ({detail})", "Open it and save it again, or get a new copy")


class Package:
    """Tags and attributes lose their namespace, so that the strict and the transitional schemas read alike."""

    def __init__(self, raw: bytes) -> None:
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(raw))
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError):
            raise corrupt("its zip container is damaged or incomplete") from None
        self._parts = {_key(entry.filename): entry for entry in self._archive.infolist()}
        self._bytes = self._tags = self._tree_tags = 0

    def __contains__(self, part: str) -> bool:
        return _key(part) in self._parts

    def check_size(self) -> None:
        _check_unpacked(sum(entry.file_size for entry in self._archive.infolist()))

    def head(self, part: str, size: int) -> bytes:
        return next(self._chunks(part, size), b"")

    def relations(self, part: str) -> dict[str, Relation]:
        """What a part refers to, by id. The empty name stands for the package itself."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        relations = {}
        for entry in self.tree(listing) if listing in self else ():
            target = entry.get("Target", "")
            if entry.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join(folder, target.replace("\\", "/"))).lstrip("/")
            relations[entry.get("Id", "")] = Relation(entry.get("Type", "").rpartition("/")[2], target)
        return relations

    def related(self, relations: dict[str, Relation], kind: str) -> list[str]:
        return list(dict.fromkeys(one.target for one in relations.values() if one.kind == kind and one.target in self))

    def related_tree(self, relations: dict[str, Relation], kind: str) -> Element:
        """An empty element where the part is absent."""
        parts = self.related(relations, kind)
        return self.tree(parts[0]) if parts else Element(kind)

    def tree(self, part: str) -> Element:
        data = self._xml(part)
        self._tree_tags += data.count(b"<")
        _check_tags(self._tree_tags, MAX_TREE_TAGS)
        # The root is the last to end.
        return deque(_elements(data, part), maxlen=1).pop()

    def stream(self, part: str, *tags: str) -> Iterator[Element]:
        """Each element with one of these tags, which is emptied once it has been used."""
        held = emptied = 0
        for element in _elements(self._xml(part), part):
            if (held := held + 1) > MAX_TREE_TAGS:
                _check_tags(held, MAX_TREE_TAGS)
            if element.tag in tags:
                yield element
                element.clear()
                held = emptied = emptied + 1

    def _xml(self, part: str) -> bytes:
        data = b"".join(self._chunks(part, 1 << 20))
        # Counted as they are read too, since many sheets may name one part.
        self._bytes += len(data)
        _check_unpacked(self._bytes)
        self._tags += data.count(b"<")
        _check_tags(self._tags, MAX_TAGS)
        if b"<!DOCTYPE" in (data.replace(b"\0", b"") if b"\0" in data[:4] else data):
            raise UnreadableError(
                "its XML declares entities, which can expand without limit and which Office never writes",
                "Open it in Word or Excel and save it again",
            )
        return data

    def _chunks(self, part: str, size: int) -> Iterator[bytes]:
        """zipfile stops at the declared size, but bounds its work only for deflate, and only when given a size."""
        entry = self._parts.get(_key(part))
        if entry is None:
            raise corrupt(f"the part {part[:80]!r} is missing")
        if entry.flag_bits & 1:
            raise UnreadableError("it is password-protected", "Save a copy without the password")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise corrupt("it is compressed in a way that Office does not use")
        try:
            with self._archive.open(entry) as file:
                while chunk := file.read(size):
                    yield chunk
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError):
            raise corrupt(f"the part {part[:80]!r} does not unpack to the size and checksum it declares") from None


def value_of(parent: Element | None, *path: str) -> str | None:
    """The `val` of a descendant, which is how most properties are written. It is empty for a bare element."""
    for tag in path:
        parent = None if parent is None else parent.find(tag)
    return None if parent is None else parent.get("val", "")


def is_on(value: str | None) -> bool:
    return value is not None and value not in ("0", "false", "off")


def integer(value: str | None, default: int = 0) -> int:
    return int(value) if value and re.fullmatch(r"-?[0-9]{1,9}", value) else default


def _check_unpacked(size: int) -> None:
    if size > UNPACKED_BYTES:
        raise UnreadableError(
            f"it unpacks to {megabytes(size)}, and the limit is {megabytes(UNPACKED_BYTES)}", _SMALLER
        )


def _check_tags(tags: int, limit: int) -> None:
    if tags > limit:
        raise UnreadableError(f"it unpacks to {tags:,} XML tags, and the limit is {limit:,}", _SMALLER)


def _key(part: str) -> str:
    return unquote(part).replace("\\", "/").lstrip("/").lower()


def _elements(data: bytes, part: str) -> Iterator[Element]:
    try:
        for _, element in iterparse(io.BytesIO(data)):
            element.tag = _local(element.tag)
            if "{" in "".join(element.keys()):
                element.attrib = {_local(name): value for name, value in element.items()}
            yield element
    except (ParseError, LookupError, ValueError):
        raise corrupt(f"the part {part[:80]!r} is not valid XML") from None


@lru_cache(maxsize=2048)
def _local(name: str) -> str:
    """The id of a relation keeps its usual prefix, since an element may also have an id of its own."""
    namespace, _, local = name.rpartition("}")
    return "r:id" if local == "id" and namespace.endswith("/relationships") else local
