import pytest

from hemicycle.documents.reading import read_bytes
from tests.documents.samples import drawn_pdf, picture, showing

SEEN, WORDS = "The rent is due on the first of the month.", "Pets are welcome"


def read(draw):
    def page(canvas):
        canvas.drawString(50, 780, SEEN)
        draw(canvas)

    return read_bytes("a.pdf", drawn_pdf(page))


def write(canvas, colour="black", x=50, size=12, mode=0, alpha=1):
    canvas.setFillColor(colour, alpha)
    canvas.setFont("Helvetica", size)
    canvas.drawString(x, 700, WORDS, mode=mode)


def box(canvas, colour, alpha=1):
    canvas.setFillColor(colour, alpha)
    canvas.rect(45, 694, 120, 18, stroke=0, fill=1)


def clip(canvas):
    path = canvas.beginPath()
    path.rect(400, 100, 10, 10)
    canvas.clipPath(path, stroke=0)


UNSEEN = {
    "white": lambda c: write(c, "white"),
    "nearly white": lambda c: write(c, "#fdfdfd"),
    "clear": lambda c: write(c, alpha=0),
    "not drawn": lambda c: write(c, mode=3),
    "off the page": lambda c: write(c, x=900),
    "tiny": lambda c: write(c, size=0.5),
    "clipped": lambda c: (clip(c), write(c)),
    "under a white box": lambda c: (write(c), box(c, "white")),
    "blue on blue": lambda c: (box(c, "lightblue"), write(c, "lightblue")),
    "under a black box": lambda c: (write(c), box(c, "black")),
    "black on black": lambda c: (box(c, "black"), write(c)),
}
SHOWN = {
    "underlined": lambda c: (write(c), c.line(50, 698, 145, 698)),
    "under a rule": lambda c: (write(c), c.line(20, 712, 500, 712)),
    "crossed by a chart's line": lambda c: (write(c), c.line(20, 704, 560, 704)),
    "highlighted from below": lambda c: (box(c, "yellow"), write(c)),
    "highlighted from above": lambda c: (write(c), box(c, "yellow", 0.4)),
    "white on dark": lambda c: (box(c, "navy"), write(c, "white")),
    "a pale watermark": lambda c: (c.rotate(10), write(c, "#e0e0e0", x=200, size=40)),
    "outlined": lambda c: write(c, "white", mode=1),
}


@pytest.mark.parametrize("how", UNSEEN)
def test_text_that_is_not_seen_is_left_out(how):
    document = read(UNSEEN[how])
    assert document.text.split("\n")[:2] == [SEEN, "[redacted]" if "black" in how else ""]
    assert [caveat.endswith("was left out, on page 1.") for caveat in document.caveats] == [True]


@pytest.mark.parametrize("how", SHOWN)
def test_text_that_is_seen_is_read_with_no_mark(how):
    document = read(SHOWN[how])
    assert (" ".join(document.text.split()), document.caveats) == (f"{SEEN} {WORDS}", [])


@pytest.mark.parametrize("turns", range(4))
def test_a_strike_is_found_however_the_page_is_turned(turns):
    def page(canvas):
        canvas.translate(300, 400)
        canvas.rotate(90 * turns)
        canvas.drawString(0, 0, WORDS)
        canvas.line(0, 3.5, 24, 3.5)

    assert read_bytes("a.pdf", drawn_pdf(page)).text.strip() == "~~Pets~~ are welcome"


def test_the_ocr_layer_of_a_scan_is_read_and_known_as_ocr():
    def page(canvas):
        showing(picture(SEEN, size=(700, 990)))(canvas)
        canvas.setFont("Helvetica", 24)
        canvas.drawString(17, 803, SEEN, mode=3)

    document = read_bytes("a.pdf", drawn_pdf(page))
    assert (document.text.strip(), document.ocr_pages) == (SEEN, [1])


def test_a_table_keeps_its_columns_on_a_page_that_has_no_heading():
    def page(*rows):
        def draw(canvas):
            for number, row in enumerate(rows):
                canvas.drawString(50, 700 - 16 * number, row[0])
                for column, cell in enumerate(row[1:]):
                    canvas.drawRightString(250 + 100 * column, 700 - 16 * number, cell)

        return draw

    first = page(("Item", "Debit", "Credit", "Balance"), ("Ink", "5.00", "", "95.00"), ("Sale", "", "9.00", "104.00"))
    second = page(*[(f"Sale {name}", "", "1.00", "105.00") for name in "ABC"])
    assert "Sale B |  | 1.00 | 105.00" in read_bytes("a.pdf", drawn_pdf(first, second)).text


def rows_at(*rows):
    """Each row is its height on the page, then its cells."""

    def draw(canvas):
        for level, *cells in rows:
            for column, cell in enumerate(cells):
                canvas.drawString(50 + 120 * column, level, cell)

    return read_bytes("a.pdf", drawn_pdf(draw)).text


def test_roomy_rows_and_a_lone_row_after_a_subheading_keep_their_columns():
    text = rows_at(
        *(
            (700, "Date", "Item", "Debit", "Credit"),
            (650, "May", "Rent", "8.00", ""),
            (600, "June", "Sale", "", "9.00"),
        ),
        *((450, "These are the payments that were made by card in the same period"), (300, "July", "Fee", "", "1.00")),
    )
    assert "May | Rent | 8.00\nJune | Sale |  | 9.00" in text
    assert "July | Fee |  | 1.00" in text


def test_columns_that_are_drawn_line_by_line_are_read_one_by_one():
    def page(canvas):
        for line in range(4):
            canvas.drawString(50, 700 - 14 * line, f"the left column goes on in line {'abcd'[line]}")
            canvas.drawString(320, 693 - 14 * line, f"the right column goes on in line {'abcd'[line]}")

    lines = read_bytes("a.pdf", drawn_pdf(page)).text.strip().split("\n")
    assert [(line.split()[1], line[-1]) for line in lines] == [
        (side, at) for side in ("left", "right") for at in "abcd"
    ]


def test_a_tick_is_read_beside_its_label():
    def page(canvas):
        for level, label in ((700, "Accept"), (670, "Refuse")):
            canvas.acroForm.checkbox(name=f"box{level}", x=50, y=level - 4, size=14, checked=label == "Refuse")
            canvas.drawString(70, level, label)

    text = read_bytes("a.pdf", drawn_pdf(page)).text
    assert text.strip() == "[Field box700: not checked] Accept\n[Field box670: checked] Refuse"


def test_accents_that_tex_draws_apart_join_their_letters():
    assert rows_at((700, "d´ej`a ´et´e, fa¸cade")).strip() == "déjà été, façade"
