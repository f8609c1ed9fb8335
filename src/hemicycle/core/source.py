"""Sources: what a user attaches, the texts that a debate can quote, and what is shown of them."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pydantic import Field

from hemicycle.core.data import Data, now
from hemicycle.core.marks import READ_BY_OCR

SourceKind = Literal["attachment", "page", "search_result", "law", "tool", "repository"]
Coverage = Literal["whole", "notes", "passages"]


class Evidence(Data):
    """A quote. Only code sets `verified`: the words are in the source, whether or not they prove anything."""

    source: str
    quote: str
    verified: bool = False
    page: int | None = None
    """Where a verified quote begins, in a source that has pages."""
    line: int | None = None
    """The same, in a file of plain text."""
    slide: bool = False
    """`page` is a slide's number."""
    ocr: bool = False
    """The words were found in what OCR read, which may differ from the image."""
    before: str = ""
    """The source's own words from the start of a verified quote's sentence up to the quote, spaces included."""
    after: str = ""
    """Those from the quote to the end of its sentence."""

    @property
    def sentence(self) -> str:
        """The quote among the words around it."""
        return self.before + self.quote + self.after


class Passage(Data):
    """A checked quote as its source has it, between the words that come before and after."""

    source: str
    quote: str
    before: str
    text: str
    after: str


class Fact(Data):
    """A statement, with the quote that is offered for it."""

    statement: str
    evidence: Evidence | None = None

    @property
    def checked(self) -> bool:
        return self.evidence is not None and self.evidence.verified

    @property
    def in_full(self) -> str:
        """The statement. One that is only its quote, as a small model's is, comes inside its sentence."""
        quote = self.evidence
        return quote.sentence if quote and quote.quote.rstrip(".") == self.statement.rstrip(".") else self.statement


_TELLS_OF_A_LOSS = re.compile(
    r"not (?:have been )?read|[Dd]amage|cut short|no usable text|^Only |no text(?!⟧)|was left out"
)


class Source(Data):
    """What a Debate shows of a source: never its text."""

    id: str
    kind: SourceKind
    title: str
    address: str
    retrieved_at: datetime
    sha256: str
    characters: int
    pages: int | None = None
    slides: bool = False
    """Its pages are slides."""
    pages_without_text: list[int] = []
    caveats: list[str] = []
    coverage: Coverage | None = None
    """How an attachment reached the models: whole, through notes on each section, or only in chosen passages.

    It is `whole` only if it fitted every model that was to read it. None until it is known, and for other sources.
    """
    pages_read: list[int] = []
    """The pages that some model read in full."""
    characters_read: int = 0
    notes: list[Fact] = []
    """The notes taken on its sections, if it did not fit whole."""

    @property
    def partly_unread(self) -> bool:
        """Whether some of it could not be turned into text. Other caveats only say how it was read."""
        return bool(self.pages_without_text) or any(map(_TELLS_OF_A_LOSS.search, self.caveats))


class Image(Data):
    """A copy for models that take images: an attached image, or a scanned page."""

    page: int
    media_type: str
    data: str = Field(repr=False)
    """In base64."""


class Document(Data):
    """A source's text. It is kept in the journal, and never exported."""

    kind: SourceKind = "attachment"
    title: str
    address: str
    """A URL, a path as the user gave it, or a tool's name."""
    text: str
    retrieved_at: datetime = Field(default_factory=now)
    sha256: str = ""
    """Of the file's bytes. Where there was no file it is left empty, and the text's own is used."""
    page_starts: list[int] = []
    """For each page from the first, where it begins in `text`. A page without text begins where the next one does."""
    pages_without_text: list[int] = []
    slides: bool = False
    """Its pages are slides."""
    ocr_pages: list[int] = []
    """Those whose text comes from OCR. A lone image is page 1."""
    images: list[Image] = []
    has_lines: bool = False
    """The lines of `text` are those of the file, so a citation can give one."""
    caveats: list[str] = []
    """What a reader should know, such as that an article is repealed, or that images were not read."""

    @property
    def digest(self) -> str:
        return self.sha256 or hashlib.sha256(self.text.encode()).hexdigest()

    def page_at(self, offset: int) -> int | None:
        return max(1, bisect_right(self.page_starts, offset)) if self.page_starts else None

    def line_at(self, offset: int) -> int | None:
        return self.text.count("\n", 0, offset) + 1 if self.has_lines else None

    def is_ocr_at(self, offset: int) -> bool:
        if self.ocr_pages:
            return (self.page_at(offset) or 1) in self.ocr_pages
        heading = self.text.rfind("\n## Attachment: ", 0, offset)
        return heading >= 0 and self.text[heading + 1 : heading + 200].partition("\n")[0].endswith(READ_BY_OCR)

    def as_source(self, source_id: str) -> Source:
        return Source(
            **self.model_dump(
                include={"kind", "title", "address", "retrieved_at", "pages_without_text", "caveats", "slides"}
            ),
            id=source_id,
            sha256=self.digest,
            characters=len(self.text),
            pages=len(self.page_starts) or None,
        )


def source_key(source_id: str) -> str:
    """Where the journal keeps a source's Document."""
    return f"source/{source_id}"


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
