import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.pdfgen.canvas import Canvas

from hemicycle.core.errors import InputError
from hemicycle.documents.reading import read_bytes
from tests.documents.samples import pdf


def test_each_passage_is_on_its_page():
    pages = ["" if number in (1, 150, 300) else f"Clause {number}.\nDéjà payé." for number in range(1, 301)]
    document = read_bytes("a.pdf", pdf(pages))
    assert (len(document.page_starts), document.pages_without_text) == (300, [1, 150, 300])
    assert [document.page_at(document.text.index(f"Clause {number}.\nDéjà")) for number in (2, 151, 299)] == [
        2,
        151,
        299,
    ]


def test_a_word_cut_at_the_end_of_a_line_keeps_its_hyphen():
    assert read_bytes("a.pdf", pdf(["an inter-\nnational sale"])).text.strip() == "an inter-\nnational sale"


def test_a_pdf_is_known_by_its_content():
    assert read_bytes("download.txt", pdf(["Hello"])).page_starts == [0]
    assert read_bytes("a.pdf", b"Warning: junk\n" + pdf(["Hello"])).text.strip() == "Hello"
    assert read_bytes("a.md", b"A PDF begins with %PDF-1.7").has_lines


def test_form_fields_and_comments_are_read():
    file = io.BytesIO()
    canvas = Canvas(file)
    canvas.drawString(50, 700, "Lease")
    canvas.acroForm.textfield(name="rent", tooltip="Monthly rent", value="950 euros")
    canvas.acroForm.textfield(name="unfilled", y=50)
    canvas.acroForm.checkbox(name="pets", checked=True, y=100)
    canvas.acroForm.checkbox(name="smoking", checked=False, y=150)
    canvas.textAnnotation("Trop élevé")
    canvas.save()
    assert read_bytes("a.pdf", file.getvalue()).text.strip().split("\n") == [
        "Lease",
        "[Field Monthly rent: 950 euros]",
        "[Field pets: checked]",
        "[Field smoking: not checked]",
        "[Comment: Trop élevé]",
    ]


def test_a_pdf_that_only_restricts_printing_opens():
    raw = pdf(["Hello"], encrypt=StandardEncryption("", "owner", canPrint=0, canCopy=0))
    assert read_bytes("a.pdf", raw).text.strip() == "Hello"


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (pdf([""]), "no page .* has text"),
        (pdf(["Hello"], encrypt="secret"), "encrypted.*password"),
        (pdf(["Hello"])[:300], "corrupt"),
        (b"Access denied", "corrupt, or is not really a PDF"),
    ],
    ids=["blank", "encrypted", "cut short", "misnamed"],
)
def test_a_pdf_without_text_is_refused_by_cause(raw, cause):
    with pytest.raises(InputError, match=rf"a\.pdf: .*{cause}"):
        read_bytes("a.pdf", raw)


def test_threads_can_read_at_once():
    files = [pdf([f"File {number}"] * 20) for number in range(8)] * 5
    with ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(lambda raw: read_bytes("a.pdf", raw).text, files))
    assert texts == [f"File {number}\n\n" * 20 for number in range(8)] * 5
