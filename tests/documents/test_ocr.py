import base64
import io
import logging
import os
import subprocess
import sys

import pytest
from PIL import Image

from hemicycle.core.errors import InputError
from hemicycle.documents import ocr
from hemicycle.documents.content import OcrMissingError
from hemicycle.documents.readers import content_of
from hemicycle.documents.reading import read_bytes
from tests.documents.samples import REAL, drawn_pdf, picture, showing
from tests.workbench import COMMAND

FRENCH = "Le loyer est dû dès la rentrée."


def typed(canvas):
    canvas.drawString(50, 700, "A typed page.")


def test_a_screenshot_keeps_its_table_and_its_struck_clause():
    document = read_bytes("a.png", (REAL / "terms-chromium.png").read_bytes())
    assert (
        "Item | Debit | Credit | Balance\nPaper stock | 48.10 |  | 951.90\nPoster sale |  | 120.00 |" in document.text
    )
    assert "is supplied at no charge.~~" in document.text
    assert document.text.count("~~") == 2


@pytest.mark.parametrize("turns", [0, 1, 2])
def test_french_is_read_whichever_way_up(turns):
    turned = Image.open(io.BytesIO(picture(FRENCH, "The keys are at the desk."))).rotate(90 * turns, expand=True)
    turned.save(file := io.BytesIO(), "JPEG", quality=90)
    assert read_bytes("a.jpg", file.getvalue()).text == f"{FRENCH}\nThe keys are at the desk."


def test_only_the_pages_without_text_are_read_by_ocr_with_progress(caplog):
    caplog.set_level(logging.INFO, "hemicycle.documents")
    document = read_bytes("a.pdf", drawn_pdf(typed, showing(picture("Second page")), showing(picture("Third page"))))
    assert document.text.split("\n\n")[:3] == ["A typed page.", "Second page", "Third page"]
    assert (document.ocr_pages, [image.page for image in document.images]) == ([2, 3], [2, 3])
    assert caplog.messages == ["Reading a.pdf by OCR: page 1 of 2.", "Reading a.pdf by OCR: page 2 of 2."]


def test_the_copy_for_models_is_small_and_has_no_metadata():
    exif = Image.Exif()
    exif[0x010E] = "taken at home"
    (copy,) = read_bytes("a.jpg", picture("Hello there", size=(4000, 1000), kind="JPEG", exif=exif)).images
    raw = base64.b64decode(copy.data)
    assert (Image.open(io.BytesIO(raw)).size, b"taken at home" in raw) == ((1568, 392), False)


def test_an_image_of_too_many_pixels_is_refused_unopened():
    Image.new("1", (10_000, 9_000)).save(file := io.BytesIO(), "PNG")
    with pytest.raises(InputError, match="90,000,000 pixels, and the limit is 80,000,000"):
        read_bytes("a.png", file.getvalue())


def test_without_ocr_the_command_is_given_and_typed_pages_are_still_read(monkeypatch):
    def read(name, raw):
        return content_of(name, raw, None, None, print)

    monkeypatch.setattr(ocr, "is_installed", lambda: False)
    for name, raw in (("a.png", picture("Hello")), ("a.pdf", drawn_pdf(showing(picture("Hello"))))):
        with pytest.raises(OcrMissingError) as raised:
            read(name, raw)
        assert "pip install 'hemicycle[ocr]'" in raised.value.remedy
    mixed = read("a.pdf", drawn_pdf(typed, showing(picture("Hello"))))
    assert (mixed.text.strip(), mixed.pages_without_text, mixed.needs_ocr) == ("A typed page.", [2], True)
    assert "hemicycle[ocr]" in " ".join(mixed.caveats)


def test_the_installer_runs_when_a_file_needs_it_and_only_then(bench, server, tmp_path):
    (site := tmp_path / "site").mkdir()
    (hiding := site / "sitecustomize.py").write_text("import sys\nsys.modules['rapidocr'] = None\n")
    (installer := tmp_path / "install").write_text(f"#!{sys.executable}\nimport os\nos.remove({str(hiding)!r})\n")
    installer.chmod(0o700)
    (tmp_path / "a.png").write_bytes(picture("The lift is broken."))

    def ask(file, **env):
        env = os.environ | {"PYTHONPATH": str(site)} | env
        return subprocess.run([*COMMAND, "ask", "Why?", "-f", file], env=env, capture_output=True, text=True)

    refused = ask(tmp_path / "a.png")
    assert (refused.returncode, "pip install 'hemicycle[ocr]'" in refused.stderr) == (2, True)
    assert (ask(REAL / "terms.odt", HEMICYCLE_INSTALLER=str(installer)).returncode, hiding.exists()) == (0, True)
    ran = ask(tmp_path / "a.png", HEMICYCLE_INSTALLER=str(installer))
    assert (ran.returncode, "Reading a.png by OCR." in ran.stderr) == (0, True)
    assert "The lift is broken." in server.requests[-1].text
