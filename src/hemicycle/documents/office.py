"""Tells what a zip holds, and reads it if it is a document, a spreadsheet or a presentation."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

from hemicycle.documents.content import AS_PDF, UNPACK, Content, UnsupportedError, unsupported
from hemicycle.documents.opendocument import OpenDocument
from hemicycle.documents.package import Package, corrupt
from hemicycle.documents.sheets import Sheet, read_sheets
from hemicycle.documents.slides import read_powerpoint
from hemicycle.documents.word import read_word
from hemicycle.documents.workbook import Workbook

_BY_PART = {
    "xl/workbook.bin": ("a binary Excel workbook (.xlsb)", "Save it as .xlsx or CSV"),
    "visio/document.xml": ("a Visio drawing", AS_PDF),
    "Index/Document.iwa": ("a Pages, Numbers or Keynote file", "Export it as PDF, .docx, .xlsx or .pptx"),
    "META-INF/container.xml": ("an EPUB book", "Convert it to PDF or text"),
    "encrypted-package": ("password-protected", "Save a copy without the password"),
}
_MAIN_PARTS = ("word/document.xml", "xl/workbook.xml", "ppt/presentation.xml")


def read_office(name: str, raw: bytes) -> Content:
    book: OpenDocument | Workbook
    match _opened(name, raw):
        case OpenDocument(kind="spreadsheet") as book:
            pass
        case OpenDocument() as document:
            return document.text() if document.kind == "text" else document.slides()
        case package, part, root if root.tag == "workbook":
            book = Workbook(package, part, root)
        case package, part, root:
            return (read_word if root.tag == "document" else read_powerpoint)(package, part, root)
    content = read_sheets(book.sheets())
    return replace(content, caveats=content.caveats + book.caveats())


def office_sheets(name: str, raw: bytes) -> Iterator[Sheet]:
    match _opened(name, raw):
        case OpenDocument(kind="spreadsheet") as book:
            return book.sheets()
        case package, part, root if root.tag == "workbook":
            return Workbook(package, part, root).sheets()
    raise UnsupportedError("it is a document or a presentation, not a table", "Attach a spreadsheet")


def _opened(name: str, raw: bytes) -> OpenDocument | tuple[Package, str, Element]:
    """For Microsoft's formats: the package, its main part, and that part's root."""
    package = Package(raw)
    for part, (kind, remedy) in _BY_PART.items():
        if part in package:
            raise unsupported(kind, remedy)
    usual = [part for part in _MAIN_PARTS if part in package]
    if "mimetype" in package and b"opendocument" in package.head("mimetype", 100):
        package.check_size()
        return OpenDocument(package)
    if usual or "_rels/.rels" in package:
        package.check_size()
        for part in package.related(package.relations(""), "officeDocument") or usual:
            if (root := package.tree(part)).tag in ("document", "workbook", "presentation"):
                return package, part, root
    if PurePosixPath(name).suffix.lower() in (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp"):
        raise corrupt("it is a zip with no document or workbook in it")
    raise unsupported("a zip archive", UNPACK)
