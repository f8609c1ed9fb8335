"""The text of a PDF, page by page, with its form fields and comments.

PDFium's own functions are used, not pypdfium2's objects: those close themselves when they are collected, which may be
on any thread and outside the lock.
"""

import atexit
import ctypes
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import pypdfium2.raw as pdfium

from hemicycle.core.limits import MAX_PAGES
from hemicycle.evidence.documents.content import Content, UnreadableError, check_length, clean, counted, not_read

_LOCK = threading.Lock()
"""PDFium is not thread-safe, even across documents."""
_EXITING = threading.Event()
_HYPHEN_MARK = re.compile("[\ufffe\x02]\n?")
_UNMAPPED = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_STAMP_CHARACTERS = 100
"""No more than a page number, a date or a scanner's watermark."""
_OCR = "Run OCR on it, for instance with ocrmypdf, and attach the result"

Handle = Any


@dataclass(frozen=True)
class _Page:
    text: str = ""
    images: int = 0
    pictured: bool = False
    """An image covers most of it."""
    files: int = 0
    damaged: bool = False
    garbled: bool = False


@atexit.register
def _wait_for_pdfium() -> None:
    """After Ctrl-C a thread may still be reading, and would crash when pypdfium2's exit hook frees the library."""
    _EXITING.set()
    _LOCK.acquire(timeout=2)


def read_pdf(raw: bytes) -> Content:
    with _LOCK, _opened(raw) as (document, form):
        pages = list(_pages(document, form))
        files = pdfium.FPDFDoc_GetAttachmentCount(document)
        xfa = pdfium.FPDF_GetFormType(document) in (pdfium.FORMTYPE_XFA_FULL, pdfium.FORMTYPE_XFA_FOREGROUND)
    _check_for_text(pages)
    texts = [f"{page.text}\n\n" if page.text else "" for page in pages]
    caveats = _caveats(pages) + not_read(files + sum(page.files for page in pages), "embedded file")
    return Content(
        "".join(texts),
        caveats + (["It holds an XFA form, whose fields may not have been read."] if xfa else []),
        page_starts=list(accumulate(map(len, texts[:-1]), initial=0)),
        pages_without_text=[number for number, page in enumerate(pages, 1) if not page.text],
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
    characters = 0
    for index in range(count):
        if _EXITING.is_set():
            raise UnreadableError("reading was interrupted", "Try again")
        handle = pdfium.FPDF_LoadPage(document, index)
        if not handle:
            yield _Page(damaged=True)
            continue
        try:
            page = _page(handle, form)
        finally:
            pdfium.FPDF_ClosePage(handle)
        characters += len(page.text)
        check_length(characters)
        yield page


def _page(page: Handle, form: Handle) -> _Page:
    text = _text(page)
    # A font with no map to Unicode yields the numbers of its glyphs.
    garbled = len(_UNMAPPED.findall(text)) * 4 > len("".join(text.split()))
    lines, files = ["" if garbled else text], 0
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        files += pdfium.FPDFAnnot_GetSubtype(annotation) == pdfium.FPDF_ANNOT_FILEATTACHMENT
        lines.append(" ".join(_annotation(annotation, form).split()))
        pdfium.FPDFPage_CloseAnnot(annotation)
    objects = [pdfium.FPDFPage_GetObject(page, index) for index in range(pdfium.FPDFPage_CountObjects(page))]
    images = [(item, count) for item in objects if (count := _images(item))]
    area = pdfium.FPDF_GetPageWidthF(page) * pdfium.FPDF_GetPageHeightF(page)
    return _Page(
        text=clean("\n".join(filter(None, dict.fromkeys(lines)))),
        images=sum(count for _, count in images),
        pictured=sum(_area(item) for item, _ in images) > 0.7 * area,
        files=files,
        garbled=garbled,
    )


def _text(page: Handle) -> str:
    layer = pdfium.FPDFText_LoadPage(page)
    try:
        count = max(0, pdfium.FPDFText_CountChars(layer))
        check_length(count)
        # A character beyond the basic plane takes two units.
        buffer = (ctypes.c_ushort * (2 * count + 1))()
        written = pdfium.FPDFText_GetText(layer, 0, count, buffer)
    finally:
        pdfium.FPDFText_ClosePage(layer)
    text = bytes(buffer)[: 2 * max(0, written - 1)].decode("utf-16-le", errors="replace")
    # Word draws its bullets with the Symbol font, at a private code.
    text = text.replace("\uf0b7", "•")
    return _HYPHEN_MARK.sub("-\n", text.replace("\r\n", "\n").replace("\r", "\n")).strip()


def _annotation(annotation: Handle, form: Handle) -> str:
    kind = pdfium.FPDFAnnot_GetSubtype(annotation)
    if kind == pdfium.FPDF_ANNOT_WIDGET:
        return _field(annotation, form) if form else ""
    if kind in (pdfium.FPDF_ANNOT_LINK, pdfium.FPDF_ANNOT_POPUP):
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


def _images(item: Handle) -> int:
    kind = pdfium.FPDFPageObj_GetType(item)
    if kind != pdfium.FPDF_PAGEOBJ_FORM:
        return int(kind == pdfium.FPDF_PAGEOBJ_IMAGE)
    parts = range(pdfium.FPDFFormObj_CountObjects(item))
    return sum(_images(pdfium.FPDFFormObj_GetObject(item, index)) for index in parts)


def _area(item: Handle) -> float:
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    pdfium.FPDFPageObj_GetBounds(item, left, bottom, right, top)
    return (right.value - left.value) * (top.value - bottom.value)


def _is_stamped_scan(page: _Page) -> bool:
    return page.pictured and 0 < len(page.text) <= _STAMP_CHARACTERS


def _check_for_text(pages: list[_Page]) -> None:
    if all(page.damaged for page in pages):
        raise _corrupt()
    with_text = [page for page in pages if page.text]
    # The same watermark on each scanned page, give or take its number, is not the document's text.
    stamps = {re.sub(r"\d+", "", page.text) for page in with_text}
    if with_text and not (len(with_text) > 1 and len(stamps) == 1 and all(map(_is_stamped_scan, with_text))):
        return
    if any(page.garbled for page in pages):
        raise UnreadableError("its fonts do not say which letters they draw, so it has no usable text", _OCR)
    if any(page.images for page in pages):
        raise UnreadableError(f"it is a scanned PDF, with images and no text on {counted(len(pages), 'page')}", _OCR)
    raise UnreadableError("no page of this PDF has text: it is blank, scanned or drawn", _OCR)


def _caveats(pages: list[_Page]) -> list[str]:
    troubles: dict[str, Callable[[_Page], bool]] = {
        "Damage prevented reading {}.": lambda page: page.damaged,
        "The fonts on {} give no usable text.": lambda page: page.garbled,
        "Only a few words were read on {}, which may be scanned.": _is_stamped_scan,
    }
    caveats = []
    for sentence, applies in troubles.items():
        if numbers := [str(number) for number, page in enumerate(pages, 1) if applies(page)]:
            more = f" and {len(numbers) - 20:,} more" if len(numbers) > 20 else ""
            caveats.append(sentence.format(f"page{'s' if numbers[1:] else ''} {', '.join(numbers[:20])}{more}"))
    return caveats + not_read(sum(page.images for page in pages), "image")
