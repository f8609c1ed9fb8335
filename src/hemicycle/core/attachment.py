"""Attachments that are given by their content."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hemicycle.core.source import Document


@dataclass(frozen=True)
class Attachment:
    """A file that is already in memory. The extension of `name` says how to read bytes; a string is taken as it is.

    hemicycle.ask("What are the risks?", file=Attachment("contract.pdf", data))
    """

    name: str
    content: bytes | str = field(repr=False)


@dataclass(frozen=True, eq=False)
class AlreadyRead:
    """A file or a web page that a server's caller read on their own side."""

    name: str
    document: Document = field(repr=False)


@dataclass(frozen=True, eq=False)
class Folder:
    """A folder as a server's caller sent it. Its files are named by their paths within it."""

    name: str
    files: Sequence[Attachment | AlreadyRead] = field(repr=False)
    skipped: Sequence[str] = field(default=(), repr=False)


Held = Attachment | AlreadyRead | Folder
"""Whatever can be read without opening a path or a URL."""
