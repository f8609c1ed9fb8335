"""Builds the files that tests attach."""

import io

from reportlab.pdfgen.canvas import Canvas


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
