"""The text of a PDF, page by page, with its form fields and comments. Pages that have no text are read by OCR."""

import ctypes
import math
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pypdfium2.raw as pdfium

from hemicycle.core.limits import MAX_IMAGES, MAX_PAGES
from hemicycle.documents import ocr
from hemicycle.documents.content import (
    Content,
    OcrMissingError,
    Picture,
    UnreadableError,
    check_length,
    clean,
    counted,
    not_read,
    paged,
)
from hemicycle.documents.layout import Layout
from hemicycle.documents.looks import on_pages
from hemicycle.documents.pdf_drawing import area, drawing_of
from hemicycle.documents.pdf_text import PageText, Remark, drawn, read_page

_UNMAPPED = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_STAMP_CHARACTERS = 100
"""No more than a page number, a date or a scanner's watermark."""
_SCANNED_SHARE = 0.4
_OUTLINED_LETTERS = 10
_SCAN_PIXELS = 4_000_000
"""About 200 dots an inch on A4."""

Handle = Any


@dataclass(frozen=True)
class _Page:
    body: PageText = field(default_factory=PageText)
    remarks: str = ""
    """Its fields and comments."""
    images: int = 0
    needs_ocr: bool = False
    files: int = 0
    damaged: bool = False
    garbled: bool = False
    picture: Picture | None = None

    @property
    def text(self) -> str:
        return clean("\n".join(filter(None, (self.body.text, self.remarks))))


def read_pdf(raw: bytes, progress: Callable[[int, int], None]) -> Content:
    with _opened(raw) as (document, form):
        pages = list(_pages(document, form))
        files = pdfium.FPDFDoc_GetAttachmentCount(document)
        xfa = pdfium.FPDF_GetFormType(document) in (pdfium.FORMTYPE_XFA_FULL, pdfium.FORMTYPE_XFA_FOREGROUND)
        scans = [index for index, page in enumerate(pages) if page.needs_ocr]
        _check_readable(pages, len(scans))
        for done, index in enumerate(scans if ocr.is_installed() and len(scans) <= ocr.MOST_PAGES else []):
            progress(done, len(scans))
            pages[index] = _by_ocr(document, index, pages[index], with_picture=done < MAX_IMAGES)
    caveats = _caveats(pages) + not_read(files + sum(page.files for page in pages), "embedded file")
    caveats += ["It holds an XFA form, whose fields may not have been read."] * xfa
    return replace(
        paged([page.text for page in pages], caveats),
        ocr_pages=[number for number, page in enumerate(pages, 1) if page.body.scanned],
        images=[page.picture for page in pages if page.picture],
        needs_ocr=bool(scans) and not ocr.is_installed(),
    )


def _by_ocr(document: Handle, index: int, page: _Page, *, with_picture: bool) -> _Page:
    from PIL import Image

    from hemicycle.documents.images import NO_WORDS, picture

    handle = pdfium.FPDF_LoadPage(document, index)
    try:
        turns = pdfium.FPDFPage_GetRotation(handle)
        pdfium.FPDFPage_SetRotation(handle, 0)
        pdfium.FPDF_GetPageBoundingBox(handle, whole := pdfium.FS_RECTF())
        box = (whole.left, whole.bottom, whole.right, whole.top)
        scale = min(4, math.sqrt(_SCAN_PIXELS / max(1, area(box))))
        pixels = drawn(handle, box, scale).copy()
        # A redaction that was marked and never applied shows only its outline.
        for left, bottom, right, top in drawing_of(handle).redacted:
            rows = slice(max(0, int((box[3] - top) * scale)), max(0, math.ceil((box[3] - bottom) * scale)))
            pixels[rows, max(0, int((left - box[0]) * scale)) : max(0, math.ceil((right - box[0]) * scale))] = 0
    finally:
        pdfium.FPDF_ClosePage(handle)
    image = Image.fromarray(pixels).rotate(-90 * turns, expand=True)
    blank = int(pixels.max()) - int(pixels.min()) < 24
    text = "" if blank else ocr.text_in(image)
    kept = with_picture and not blank
    body = (
        replace(page.body, text=text, scanned=True)
        if text
        else replace(page.body, text=page.body.text or NO_WORDS * kept)
    )
    own = picture(image, index + 1) if kept else None
    return replace(
        page,
        body=body,
        needs_ocr=False,
        garbled=page.garbled and not text,
        images=0 if text or kept else page.images,
        picture=own,
    )


@contextmanager
def _opened(raw: bytes) -> Iterator[tuple[Handle, Handle]]:
    document = pdfium.FPDF_LoadMemDocument64(raw, len(raw), None)
    if not document:
        if pdfium.FPDF_GetLastError() in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise UnreadableError("it is an encrypted PDF that needs a password", "Save a copy without the password")
        raise _corrupt()
    with ExitStack() as stack:
        stack.callback(pdfium.FPDF_CloseDocument, document)
        settings, form = pdfium.FPDF_FORMFILLINFO(version=2), None
        if pdfium.FPDF_GetFormType(document) != pdfium.FORMTYPE_NONE:
            form = pdfium.FPDFDOC_InitFormFillEnvironment(document, settings)
            stack.callback(pdfium.FPDFDOC_ExitFormFillEnvironment, form)
        yield document, form


def _corrupt() -> UnreadableError:
    return UnreadableError("it is a corrupt or incomplete PDF", "Export or download it again")


def _pages(document: Handle, form: Handle) -> Iterator[_Page]:
    count = pdfium.FPDF_GetPageCount(document)
    if count > MAX_PAGES:
        raise UnreadableError(f"it has {count:,} pages, and the limit is {MAX_PAGES:,}", "Attach only some of them")
    characters, layout = 0, Layout()
    for index in range(count):
        handle = pdfium.FPDF_LoadPage(document, index)
        if not handle:
            yield _Page(damaged=True)
            continue
        try:
            page = _page(handle, form, layout)
        finally:
            pdfium.FPDF_ClosePage(handle)
        characters += len(page.body.text) + len(page.remarks)
        check_length(characters)
        yield page


def _page(page: Handle, form: Handle, layout: Layout) -> _Page:
    drawing = drawing_of(page)
    remarks, files = [], 0
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        files += pdfium.FPDFAnnot_GetSubtype(annotation) == pdfium.FPDF_ANNOT_FILEATTACHMENT
        if said := " ".join(_annotation(annotation, form).split()):
            pdfium.FPDFAnnot_GetRect(annotation, rect := pdfium.FS_RECTF())
            is_field = pdfium.FPDFAnnot_GetSubtype(annotation) == pdfium.FPDF_ANNOT_WIDGET
            remarks.append(Remark(said, (rect.left, rect.bottom, rect.right, rect.top) if is_field else None))
        pdfium.FPDFPage_CloseAnnot(annotation)
    body = read_page(page, drawing, layout, remarks)
    # A font with no map to Unicode yields the numbers of its glyphs.
    unmapped = len(_UNMAPPED.findall(body.text))
    garbled = bool(unmapped) and unmapped * 4 > len("".join(body.text.split()))
    images = drawing.images
    pictured = sum(map(area, images)) > _SCANNED_SHARE * pdfium.FPDF_GetPageWidthF(page) * pdfium.FPDF_GetPageHeightF(
        page
    )
    stamped = pictured and len(body.text) <= _STAMP_CHARACTERS and not body.scanned
    drawn_only = not body.text and (bool(images) or drawing.curves > _OUTLINED_LETTERS)
    return _Page(
        body=replace(body, text="") if garbled else body,
        remarks="\n".join(
            dict.fromkeys(one.text for one in remarks if garbled or stamped or one.text not in body.text)
        ),
        images=0 if body.scanned else len(images),
        needs_ocr=garbled or stamped or drawn_only,
        files=files,
        garbled=garbled,
    )


def _annotation(annotation: Handle, form: Handle) -> str:
    kind = pdfium.FPDFAnnot_GetSubtype(annotation)
    if pdfium.FPDFAnnot_GetFlags(annotation) & (pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW):
        return ""
    if kind == pdfium.FPDF_ANNOT_WIDGET:
        return _field(annotation, form) if form else ""
    # What a strike or a redaction says is often the very text that it marks.
    if kind in (pdfium.FPDF_ANNOT_LINK, pdfium.FPDF_ANNOT_POPUP, pdfium.FPDF_ANNOT_STRIKEOUT, pdfium.FPDF_ANNOT_REDACT):
        return ""
    said = _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")
    author = _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"T")
    return f"[Comment{f' by {author}' if author else ''}: {said}]" if said.strip() else ""


def _field(annotation: Handle, form: Handle) -> str:
    value = _string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)
    if pdfium.FPDFAnnot_GetFormFieldType(form, annotation) == pdfium.FPDF_FORMFIELD_CHECKBOX:
        # The state that is drawn. FPDFAnnot_IsChecked says no of some boxes that are ticked.
        state = _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"AS") or value
        value = "not checked" if state in ("", "Off") else "checked"
    label = _string(pdfium.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
    name = label or _string(pdfium.FPDFAnnot_GetFormFieldName, form, annotation)
    return f"[Field {name}: {value}]" if value.strip() else ""


def _string(function: Callable[..., int], *arguments: object) -> str:
    """PDFium gives the size in bytes when it is called without a buffer."""
    size = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    function(*arguments, buffer, size)
    return bytes(buffer).decode("utf-16-le", errors="replace").rstrip("\0")


def _check_readable(pages: list[_Page], scans: int) -> None:
    """A PDF that has some text of its own is read without the pages that OCR cannot take."""
    if all(page.damaged for page in pages):
        raise _corrupt()
    if any(page.text and not page.needs_ocr for page in pages):
        return
    if not scans:
        hides = any(page.body.hidden for page in pages)
        raise UnreadableError(f"no page of this PDF has text{' that can be seen' * hides}", "Attach one that has some")
    if scans > ocr.MOST_PAGES:
        cause = f"it has {scans:,} scanned pages, and the limit for OCR is {ocr.MOST_PAGES}"
        raise UnreadableError(cause, "Attach only some of them, or run ocrmypdf on it first")
    if not ocr.is_installed():
        raise OcrMissingError(
            f"it has {counted(scans, 'page')} that only OCR can read, and OCR is not installed", ocr.INSTALL
        )


def _caveats(pages: list[_Page]) -> list[str]:
    why_not = (
        f"OCR takes {ocr.MOST_PAGES} pages at most." if ocr.is_installed() else f"OCR is not installed. {ocr.INSTALL}"
    )
    troubles: dict[str, Callable[[_Page], object]] = {
        "Text that a reader does not see was left out, on {}.": lambda page: page.body.hidden,
        "Text that is blacked out was left out, on {}.": lambda page: page.body.redacted,
        ocr.CAVEAT: lambda page: page.body.scanned,
        "Damage prevented reading {}.": lambda page: page.damaged,
        "The fonts on {} give no usable text.": lambda page: page.garbled,
        f"What is scanned or drawn on {{}} was not read. {why_not}": lambda page: page.needs_ocr,
    }
    caveats = []
    for sentence, applies in troubles.items():
        if numbers := [number for number, page in enumerate(pages, 1) if applies(page)]:
            caveats.append(sentence.format(on_pages(numbers)))
    return caveats + not_read(sum(page.images for page in pages), "image")
