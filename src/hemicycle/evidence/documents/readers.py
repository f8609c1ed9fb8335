"""Hands a file to the reader of its format. Each is imported on first use, so that a file pays only for its own."""

from collections.abc import Callable, Iterator
from functools import partial

from hemicycle.core import marks
from hemicycle.evidence.documents.content import Content, UnreadableError
from hemicycle.evidence.documents.formats import recognise
from hemicycle.evidence.documents.plain import read_text
from hemicycle.evidence.documents.sheets import Sheet, read_sheets

_DEEPEST_MAIL = 5


def content_of(
    name: str,
    raw: bytes,
    media_type: str | None,
    charset: str | None,
    progress: Callable[[int, int], None],
    depth: int = 0,
) -> Content:
    """`progress` is told before each page that is read by OCR: how many are done, and of how many."""
    match kind := recognise(name, raw, media_type):
        case "pdf":
            from hemicycle.evidence.documents.pdf.document import read_pdf

            return read_pdf(raw, progress)
        case "image":
            from hemicycle.evidence.documents.images import read_image

            return read_image(raw, progress)
        case "zip":
            from hemicycle.evidence.documents.office import read_office

            return read_office(name, raw)
        case "doc":
            from hemicycle.evidence.documents.word97 import read_doc

            return read_doc(raw)
        case "xls":
            return read_sheets(sheets_of(name, raw))
        case "rtf":
            from hemicycle.evidence.documents.rtf import read_rtf

            return read_rtf(raw)
        case "html":
            from hemicycle.evidence.documents.html import read_html

            return read_html(raw, charset)
        case "mail":
            from hemicycle.evidence.documents.mail import read_mail

            if depth > _DEEPEST_MAIL:
                raise UnreadableError("its messages are nested too deeply", "Attach the inner message itself")
            return read_mail(raw, partial(content_of, progress=progress, depth=depth + 1))
        case "csv" | "tsv":
            from hemicycle.evidence.documents.delimited import read_delimited

            text, caveats = read_text(raw, charset)
            return Content(read_delimited(marks.unmarked(text), tabs=kind == "tsv"), caveats)
        case "text":
            return Content(*read_text(raw, charset), has_lines=True)


def sheets_of(name: str, raw: bytes) -> Iterator[Sheet]:
    if recognise(name, raw) == "xls":
        from hemicycle.evidence.documents.excel97 import xls_sheets

        return xls_sheets(raw)
    from hemicycle.evidence.documents.office import office_sheets

    return office_sheets(name, raw)
