"""What every reader shares: a file's format, the text that comes out, and the errors."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import PurePosixPath
from typing import Literal, TypedDict

from hemicycle.core.errors import InputError
from hemicycle.core.limits import ATTACHED_CHARACTERS
from hemicycle.core.text import decoded, normalised, one_line, storable

_STACKED_FIGURES = re.compile(r"(?<=\d) ?\n\s*+(?=\d)")
"""On one line, 2 above 150 would read as 2 150."""
_MEGABYTE = 1024 * 1024

_PADDING = re.compile("(?<!\0)\0++(?=[\t\r\n,;|]|\\Z)")
"""Database exports fill a field to its width."""
_NO_TEXT = re.compile("[\0-\x08\x0e-\x19\x1c-\x1f\ufffd]")

Format = Literal["pdf", "image", "zip", "doc", "xls", "rtf", "html", "csv", "tsv", "mail", "text"]
HEAD_BYTES = 8192
"""As much of a file as `recognise` needs to refuse it."""

AS_PDF = "Export it as a PDF"
UNPACK = "Unpack it, and attach its files or its folder"
_TRANSCRIPT = "Attach a transcript as text"
_AS_TEXT = "Save it as text, PDF, .docx, .xlsx, CSV or HTML"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"

_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP", re.DOTALL)
_BINARIES = (
    (rb"\0.{3}ftyp(?:hei|mif1|avif)", "a HEIC or AVIF image", "Save it as JPEG or PNG"),
    (rb"\0.{3}ftyp|RIFF.{4}(?:WAVE|AVI )|ID3[\2-\4]|OggS\0|fLaC[\0\x80]|\x1aE\xdf\xa3", "audio or video", _TRANSCRIPT),
    (rb"\x1f\x8b", "a gzip archive", UNPACK),
    (rb"BZh\d1AY&SY", "a bzip2 archive", UNPACK),
    (rb"\xfd7zXZ", "an xz archive", UNPACK),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard archive", UNPACK),
    (rb"7z\xbc\xaf", "a 7-Zip archive", UNPACK),
    (rb"Rar!\x1a", "a RAR archive", UNPACK),
    (rb".{257}ustar(?:\0|  \0)", "a tar archive", UNPACK),
    (rb"SQLite format 3\0", "an SQLite database", "Export its tables as CSV"),
    (rb"PAR1\x15", "a Parquet file", "Export it as CSV"),
    (rb"\x7fELF|MZ.{0,8}\0|\xcf\xfa\xed\xfe|\xca\xfe\xba\xbe|\0asm", "a compiled program", "Attach its source code"),
)
# By a stream that each holds, then by extension.
_COMPOUNDS: tuple[tuple[str, str, Format | tuple[str, str]], ...] = (
    ("EncryptedPackage", "", ("a password-protected Office file", "Save a copy without the password")),
    ("__substg1.0_", ".msg", ("an Outlook message (.msg)", "Save it as .eml, text or PDF")),
    ("PowerPoint Document", ".ppt", ("a legacy PowerPoint presentation (.ppt)", "Save it as .pptx or PDF")),
    ("WordDocument", ".doc", "doc"),
    ("Workbook", ".xls", "xls"),
)
_MEDIA_TYPES: dict[str, Format] = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/csv": "csv",
    "application/csv": "csv",
    "text/tab-separated-values": "tsv",
    "message/rfc822": "mail",
    "multipart/related": "mail",
    "application/x-mimearchive": "mail",
    "application/mbox": "mail",
}
_EXTENSIONS: dict[str, Format] = {
    ".html": "html",
    ".htm": "html",
    ".xhtml": "html",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".eml": "mail",
    ".mbox": "mail",
    ".mht": "mail",
    ".mhtml": "mail",
}
# Reporting tools give these extensions to web pages, since Office opens them all the same.
_MAY_BE_HTML = ("", ".doc", ".xls", ".docx", ".xlsx", ".pdf")
_HTML = re.compile(
    rb"(?is)[\xef\xbb\xbf\xff\xfe]*\s*(?:<\?xml[^>]*>\s*)?(?><!--.*?-->\s*)*+<(?:!doctype html|html|table)"
)
_PDF = re.compile(rb"(?:\xef\xbb\xbf)?\s*%PDF-\d")
# Nothing but headers, up to the one that every MIME message has.
_MAIL = re.compile(rb"(?i)(?:\xef\xbb\xbf)?(?:[\w-]+:.*\n(?>[ \t].*\n)*+)*?MIME-Version:[ \t]*1\.0")
_MAIL_HEAD_BYTES = 65_536


class Picture(TypedDict):
    page: int
    media_type: str
    data: str
    """In base64."""


@dataclass(frozen=True)
class Content:
    text: str
    caveats: list[str] = field(default_factory=list)
    has_lines: bool = False
    page_starts: list[int] = field(default_factory=list)
    pages_without_text: list[int] = field(default_factory=list)
    slides: bool = False
    ocr_pages: list[int] = field(default_factory=list)
    images: list[Picture] = field(default_factory=list)
    needs_ocr: bool = False
    """Some of it went unread because OCR is not installed."""
    title: str = ""


class UnreadableError(Exception):
    """A file cannot be read. The cause stands apart, since it is all that a folder reports of a file it leaves out."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def about(self, name: str) -> InputError:
        return InputError(f"Cannot read {one_line(name, 500)}: {self.cause}. {self.remedy}.")


class OcrMissingError(UnreadableError):
    pass


class OverSizeError(UnreadableError):
    pass


class UnsupportedError(UnreadableError):
    """It is of a format that is not read."""


class LineWriter:
    """Text that is refused as soon as it passes the limit, so that a small file cannot grow to fill the memory."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._characters = 0

    def add(self, line: str) -> None:
        self._characters += len(line) + bool(self._lines)
        check_length(self._characters)
        self._lines.append(line)

    def extend(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.add(line)

    def gap(self) -> None:
        """One blank line, however many are asked for."""
        if self._lines and self._lines[-1]:
            self.add("")

    def __str__(self) -> str:
        return "\n".join(self._lines).strip("\n")


def check_length(characters: int) -> None:
    if characters > ATTACHED_CHARACTERS:
        raise OverSizeError(
            f"it holds at least {characters:,} characters of text, and the limit is {ATTACHED_CHARACTERS:,}",
            "Attach only the part that matters",
        )


def clean(text: str) -> str:
    return normalised("NFC", storable(text))


def paged(pages: Sequence[str], caveats: list[str]) -> Content:
    """Pages are cleaned one by one, before their starts are counted."""
    texts = [f"{clean(page)}\n\n" if page else "" for page in pages]
    return Content(
        "".join(texts),
        caveats,
        page_starts=list(accumulate(map(len, texts[:-1]), initial=0)),
        pages_without_text=[number for number, page in enumerate(pages, 1) if not page],
    )


def table_row(cells: Sequence[str]) -> str:
    """A row on one line, which is empty if every cell is. A bar in a cell is escaped, or it would shift the columns."""
    check_length(sum(map(len, cells)))
    shown = [" ".join(_STACKED_FIGURES.sub("; ", cell).split()).replace("|", "\\|") for cell in cells]
    while shown and not shown[-1]:
        shown.pop()
    return " | ".join(shown)


def inner_table(text: str) -> str:
    """A cell that holds a table, whose rows would otherwise run together on the line of the outer row."""
    return "; ".join(line.replace(" | ", ", ") for line in text.split("\n") if line)


def megabytes(size: int) -> str:
    """Rounded up, so that a size just over a limit does not read as equal to it."""
    return f"{-(-size * 10 // _MEGABYTE) / 10:,.1f}".removesuffix(".0") + " MB"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int) -> str:
    every = list(dict.fromkeys(names))
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" if len(every) > most else "")


def not_read(number: int, noun: str) -> list[str]:
    """The caveat for things that were left out, if there were any."""
    return [f"{counted(number, noun)} {'was' if number == 1 else 'were'} not read."] if number else []


def column_spans(edges: Sequence[int], fullest: Sequence[int]) -> list[int]:
    """Where a merged cell is only a wider one: how many columns of the table's fullest row each cell covers."""
    middles = [(left + right) / 2 for left, right in pairwise(fullest)] if len(edges) < len(fullest) else []
    return [max(1, sum(left <= middle < right for middle in middles)) for left, right in pairwise(edges)]


def is_text(head: bytes) -> bool:
    """Judged from the start of a file. A stray control character does not make a log binary."""
    text = _PADDING.sub("", decoded(head)[0])
    return bool(text) and len(_NO_TEXT.findall(text)) * (50 if "\0" in text else 5) < len(text)


def read_text(raw: bytes, charset: str | None = None) -> tuple[str, list[str]]:
    """The text, with "\\n" ending its lines, and its caveats."""
    text, encoding = decoded(raw, charset)
    text = _PADDING.sub("", text) if "\0" in text else text
    caveats = [] if encoding.lower().startswith("utf") or raw.isascii() else [f"Its encoding was taken for {encoding}."]
    if "\ufffd" in text or "\0" in text:
        caveats.append("Some characters are damaged, and are shown as \ufffd.")
    return text, caveats


def recognise(name: str, raw: bytes, media_type: str | None = None) -> Format:
    """Raises for a format that is not read. What a zip is, only its parts can tell."""
    extension = PurePosixPath(name).suffix.lower()
    media_type = (media_type or "").partition(";")[0].strip().lower()
    head = raw[:HEAD_BYTES]
    if raw.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    if raw.startswith(_COMPOUND_FILE):
        return _compound_file(raw, extension)
    if _IMAGE.match(head):
        return "image"
    if re.match(rb"(?:\xef\xbb\xbf)?\s*\{\\rtf", head):
        return "rtf"
    for signature, kind, remedy in _BINARIES:
        if re.match(signature, head, re.DOTALL):
            raise unsupported(kind, remedy)
    if _MAIL.match(raw, 0, _MAIL_HEAD_BYTES):
        return "mail"
    said_pdf = extension == ".pdf" or media_type == "application/pdf"
    # Readers allow some bytes before a PDF's header, but a text that merely mentions the header is no PDF.
    if _PDF.match(head) or (b"%PDF-" in head[:1024] and (said_pdf or not is_text(head))):
        return "pdf"
    if extension in _MAY_BE_HTML and _HTML.match(head.replace(b"\0", b"")):
        return "html"
    if said_pdf or extension in (".docx", ".xlsx", ".pptx", ".odt", ".ods"):
        kind = "PDF" if said_pdf else f"{extension} file"
        raise UnreadableError(f"it is corrupt, or is not really a {kind}", "Export or download it again, or rename it")
    if not is_text(head):
        raise unsupported("a binary file", _AS_TEXT)
    return _MEDIA_TYPES.get(media_type) or _EXTENSIONS.get(extension, "text")


def unsupported(kind: str, remedy: str) -> UnreadableError:
    return UnsupportedError(f"it is {kind}", remedy)


def _compound_file(raw: bytes, extension: str) -> Format:
    held = [entry for entry in _COMPOUNDS if entry[0].encode("utf-16-le") in raw]
    named = [entry for entry in _COMPOUNDS if extension and entry[1] == extension]
    # A workbook may embed a Word document and the reverse, so the extension settles between them.
    for _, _, kind in [entry for entry in held if not entry[1] or entry in named] + held + named:
        if isinstance(kind, tuple):
            raise unsupported(*kind)
        return kind
    raise unsupported("a legacy or password-protected Office file", "Save it as .docx or .xlsx, without a password")
