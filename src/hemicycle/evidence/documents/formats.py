"""Tells a file's format: by its content first, then by its media type and extension."""

import re
from pathlib import PurePosixPath
from typing import Literal

from hemicycle.evidence.documents.content import UnreadableError
from hemicycle.evidence.documents.plain import is_text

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
    return UnreadableError(f"it is {kind}", remedy)


def _compound_file(raw: bytes, extension: str) -> Format:
    held = [entry for entry in _COMPOUNDS if entry[0].encode("utf-16-le") in raw]
    named = [entry for entry in _COMPOUNDS if extension and entry[1] == extension]
    # A workbook may embed a Word document and the reverse, so the extension settles between them.
    for _, _, kind in [entry for entry in held if not entry[1] or entry in named] + held + named:
        if isinstance(kind, tuple):
            raise unsupported(*kind)
        return kind
    raise unsupported("a legacy or password-protected Office file", "Save it as .docx or .xlsx, without a password")
