"""An e-mail, a mailbox, or a web page saved as one MIME file (.mht)."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from email.message import Message

from hemicycle.core import marks
from hemicycle.core.limits import MAX_IMAGES
from hemicycle.core.text import one_line
from hemicycle.documents.content import (
    Content,
    LineWriter,
    OcrMissingError,
    Picture,
    UnreadableError,
    counted,
    listed,
    read_text,
)
from hemicycle.documents.html import read_html
from hemicycle.documents.ocr import INSTALL

_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
_NOTHING_TO_READ = re.compile(r"text/css|font/.*|application/(x-)?(pgp|pkcs7)-signature")
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_NEXT_MESSAGE = re.compile(rb"(?m)^From \S+ .*\d\d:\d\d.*\n(?=[\w-]+:)")
_MOST_NAMES = 20
_LOGO_BYTES = 10_000
_LONGEST_HEADER = 20_000


class _Lenient(policy.Compat32):
    """Headers as plain strings. The modern policy raises on some malformed addresses and dates."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return " ".join(read_text(value[:_LONGEST_HEADER].encode(errors="surrogateescape"))[0].split())


ReadFile = Callable[[str, bytes, str | None, str | None], Content]
"""From a name, the bytes, and any media type and charset."""


@dataclass
class _Reading:
    blocks: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    files: list[Message] = field(default_factory=list)

    @property
    def length(self) -> int:
        return sum(len(block.strip()) for block in self.blocks)

    def add(self, other: "_Reading") -> None:
        self.blocks += other.blocks
        self.caveats += other.caveats
        self.files += other.files


def read_mail(raw: bytes, read_file: ReadFile) -> Content:
    whole, lines = _Reading(), LineWriter()
    raw = raw.removeprefix(b"\xef\xbb\xbf").lstrip()
    try:
        for one in filter(None, _NEXT_MESSAGE.split(raw)) if raw.startswith(b"From ") else [raw]:
            whole.add(_message(message_from_bytes(one, policy=_Lenient())))
    except (RecursionError, ValueError, LookupError, TypeError):
        raise UnreadableError("its MIME structure is corrupt", "Save the message again, or as a PDF") from None
    for block in whole.blocks:
        lines.gap()
        lines.add(block.strip("\n"))
    unread, images, needs_ocr = [], [], False
    for part in whole.files:
        name = _name_of(part)
        try:
            content = _attachment(part, name, read_file)
        except UnreadableError as error:
            unread.append(f"{name} ({error.cause})")
            needs_ocr |= isinstance(error, OcrMissingError)
            continue
        lines.gap()
        lines.add(f"## Attachment: {name}{marks.READ_BY_OCR * bool(content.ocr_pages)}")
        lines.add(content.text.strip("\n"))
        whole.caveats += [f"{name}: {caveat}" for caveat in content.caveats]
        images += [Picture(page=1, media_type=one["media_type"], data=one["data"]) for one in content.images]
        needs_ocr |= content.needs_ocr
    caveats = [*dict.fromkeys(whole.caveats), *_unread(unread), *[f"{INSTALL}."] * (needs_ocr and bool(unread))]
    return Content(str(lines), caveats, images=images[:MAX_IMAGES], needs_ocr=needs_ocr)


def _attachment(part: Message, name: str, read_file: ReadFile) -> Content:
    raw = part.get_payload(decode=True)
    if not isinstance(raw, bytes) or not raw:
        raise UnreadableError("it is empty", "")
    # The images of a saved page, and a signature's logos, are part of the layout.
    shown_inside = part.get_content_disposition() != "attachment" and part.get_content_maintype() == "image"
    if shown_inside and (len(raw) < _LOGO_BYTES or part.get("Content-Location")):
        raise UnreadableError("an image in the layout", "")
    content = read_file(name, raw, part.get_content_type(), part.get_content_charset())
    if not content.text.strip():
        raise UnreadableError("it holds no text", "")
    return content


def _message(message: Message) -> _Reading:
    head = [f"{name}: {_decoded(value)}" for name in _HEADERS for value in message.get_all(name, []) if value]
    reading = _part(message)
    if head:
        reading.blocks.insert(0, "\n".join(head))
    return reading


def _part(part: Message) -> _Reading:
    kind = part.get_content_type()
    if kind in _ENCRYPTED:
        return _Reading(caveats=["An encrypted or S/MIME-wrapped body was not read."])
    if part.is_multipart():
        return _container(part)
    attached = part.get_content_disposition() == "attachment"
    # A multipart whose boundary is missing is left as one text.
    if attached or not (kind in ("text/plain", "text/html") or kind.startswith("multipart/")):
        return _Reading() if _NOTHING_TO_READ.fullmatch(kind) else _Reading(files=[part])
    raw, charset = part.get_payload(decode=True), part.get_content_charset()
    if not isinstance(raw, bytes) or not raw.strip():
        return _Reading()
    body = read_html(raw, charset) if kind == "text/html" else Content(*read_text(raw, charset))
    damage = ["Part of the message is damaged, and may be missing or undecoded."] if part.defects else []
    return _Reading([body.text], [*body.caveats, *damage])


def _container(part: Message) -> _Reading:
    children = [child for child in part.get_payload() if isinstance(child, Message)]
    if part.get_content_type() == "multipart/alternative" and children:
        return _best_version([_part(child) for child in children])
    reading = _Reading(caveats=["The message is cut short or damaged."] if part.defects else [])
    for child in children:
        if part.get_content_maintype() == "message":
            reading.add(_Reading(["[Enclosed message]"]))
            reading.add(_message(child))
        else:
            reading.add(_part(child))
    return reading


def _best_version(versions: list[_Reading]) -> _Reading:
    """The richest comes last, and is the one that people see, with its strikes. Either may be a stub."""
    longest = max(version.length for version in versions)
    best = next(version for version in reversed(versions) if 2 * version.length >= longest)
    # Some mailers hang the attachments on the HTML version alone.
    return _Reading(best.blocks, best.caveats, [part for version in versions for part in version.files])


def _name_of(part: Message) -> str:
    name = part.get_filename() or part.get("Content-Location", "").partition("?")[0].rpartition("/")[2]
    return one_line(_decoded(name), 100) or f"an unnamed {one_line(part.get_content_type(), 100)}"


def _decoded(value: str) -> str:
    return str(policy.default.header_factory("Comments", value))


def _unread(names: list[str]) -> list[str]:
    if not names:
        return []
    verb = "was" if len(names) == 1 else "were"
    return [f"{counted(len(names), 'attachment')} {verb} not read: {listed(names, _MOST_NAMES)}."]
