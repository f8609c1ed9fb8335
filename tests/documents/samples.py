"""Builds the files that tests attach."""

import io
import zipfile
from pathlib import Path

import reportlab
from docx import Document
from openpyxl import Workbook
from PIL import Image, ImageDraw, ImageFont
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

REAL = Path(__file__).parent / "real"
"""Written by LibreOffice, Chromium and LaTeX. scripts/sample-documents writes them again."""
_SCHEMAS = "http://schemas.openxmlformats.org"
_R = f"{_SCHEMAS}/officeDocument/2006/relationships"
_WORD = (
    f'xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main" xmlns:r="{_R}" '
    f'xmlns:mc="{_SCHEMAS}/markup-compatibility/2006" xmlns:m="{_SCHEMAS}/officeDocument/2006/math"'
)
_EXCEL = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{_R}"'


def pdf(pages: list[str], **options) -> bytes:
    """An empty string gives a page with no text, and newlines are line breaks. A long page grows to hold its text."""
    file = io.BytesIO()
    canvas = Canvas(file, invariant=True, **options)
    for page in pages:
        lines = page.split("\n") if page else []
        width = max([595, *(canvas.stringWidth(line, "Helvetica", 10) + 100 for line in lines)])
        height = max(842, 12 * len(lines) + 100)
        canvas.setPageSize((width, height))
        canvas.setFont("Helvetica", 10)
        for number, line in enumerate(lines):
            canvas.drawString(50, height - 50 - 12 * number, line)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def scanned_pdf(pages: list[str]) -> bytes:
    """Each page is one image, with these words stamped on it as text."""
    file = io.BytesIO()
    canvas = Canvas(file, invariant=True)
    for stamp in pages:
        canvas.drawImage(ImageReader(io.BytesIO(png())), 0, 0, 595, 842)
        canvas.drawString(50, 20, stamp)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def picture(*lines: str, size=(700, 200), kind="PNG", **options) -> bytes:
    image = Image.new("RGB", size, "white")
    font = ImageFont.truetype(str(Path(reportlab.__file__).parent / "fonts" / "Vera.ttf"), 28)
    for number, line in enumerate(lines):
        ImageDraw.Draw(image).text((20, 20 + 50 * number), line, "black", font)
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def drawn_pdf(*pages, **options) -> bytes:
    """Each page is a function that draws on reportlab's canvas."""
    canvas = Canvas(file := io.BytesIO(), invariant=True, **options)
    for draw in pages:
        draw(canvas)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def showing(image: bytes):
    """A scanned page, for `drawn_pdf`."""
    return lambda canvas: canvas.drawImage(ImageReader(io.BytesIO(image)), 0, 0, 595, 842, preserveAspectRatio=True)


def png() -> bytes:
    file = io.BytesIO()
    Image.new("RGB", (8, 8), "grey").save(file, "PNG")
    return file.getvalue()


def saved(document) -> bytes:
    """The bytes of a python-docx document or an openpyxl workbook."""
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def docx(paragraphs: list[str]) -> bytes:
    document = Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    return saved(document)


def xlsx(sheets: dict[str, list[list]]) -> bytes:
    workbook = Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(workbook)


def zipped(parts: dict[str, str | bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def docx_of_xml(body: str, **parts: str) -> bytes:
    """For what python-docx cannot write. Each keyword is a related part, such as `numbering`, with its inner XML."""
    files = {f"word/{kind}.xml": f"<w:{kind} {_WORD}>{xml}</w:{kind}>" for kind, xml in parts.items()}
    files["word/document.xml"] = f"<w:document {_WORD}><w:body>{body}</w:body></w:document>"
    files["word/_rels/document.xml.rels"] = _relations({kind: f"{kind}.xml" for kind in parts})
    return zipped(files | _root("word/document.xml", "wordprocessingml.document", parts))


def xlsx_of_xml(sheet: str, strings: str = "") -> bytes:
    """One sheet named Data, from the inner XML of its part and of the shared strings."""
    files = {
        "xl/workbook.xml": f'<workbook {_EXCEL}><sheets><sheet name="Data" r:id="worksheet"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": _relations({"worksheet": "/xl/data.xml", "sharedStrings": "strings.xml"}),
        "xl/data.xml": f"<worksheet {_EXCEL}>{sheet}</worksheet>",
        "xl/strings.xml": f"<sst {_EXCEL}>{strings}</sst>",
    }
    return zipped(files | _root("xl/workbook.xml", "spreadsheetml.sheet", {}))


def declaring(raw: bytes, part: str, size: int) -> bytes:
    """The same zip, whose directory gives another unpacked size for one part."""
    entry = raw.rindex(part.encode()) - 46
    assert raw[entry : entry + 4] == b"PK\x01\x02"
    return raw[: entry + 24] + size.to_bytes(4, "little") + raw[entry + 28 :]


def _relations(targets: dict[str, str]) -> str:
    entries = "".join(f'<Relationship Id="{kind}" Type="{_R}/{kind}" Target="{to}"/>' for kind, to in targets.items())
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{entries}</Relationships>'


def _root(part: str, kind: str, related: dict[str, str]) -> dict[str, str]:
    office = "application/vnd.openxmlformats-officedocument"
    types = {part: f"{kind}.main"} | {f"word/{name}.xml": f"wordprocessingml.{name}" for name in related}
    overrides = "".join(f'<Override PartName="/{at}" ContentType="{office}.{of}+xml"/>' for at, of in types.items())
    default = '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    return {
        "_rels/.rels": _relations({"officeDocument": part}),
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">{default}{overrides}</Types>',
    }
