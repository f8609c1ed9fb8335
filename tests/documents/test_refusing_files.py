import gzip
import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemicycle.core.errors import InputError
from hemicycle.core.text import storable
from hemicycle.documents.reading import read_bytes
from tests.documents.samples import declaring, docx, docx_of_xml, pdf, picture, png, xlsx, xlsx_of_xml, zipped

MEGABYTE = 1024 * 1024
SAMPLES = {
    "a.pdf": pdf(["Hello"]),
    "a.docx": docx_of_xml("<w:p><w:r><w:t>Hello</w:t></w:r></w:p>"),
    "a.xlsx": xlsx({"Data": [["a", 1]]}),
    "a.csv": b'a,b\n"1",2\n',
    "a.html": b"<table><tr><td>a<td><ol><li>b</ol></table>",
    "a.eml": b"Subject: =?utf-8?q?a?=\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nHello\n--b--\n",
    "a.txt": "déjà vu".encode("utf-16-le"),
}


def compound(stream):
    return b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(1016) + stream.encode("utf-16-le")


def refusal(name, raw):
    with pytest.raises(InputError) as raised:
        read_bytes(name, raw)
    message = str(raised.value)
    assert name in message
    assert "\n" not in message
    return message


@pytest.mark.parametrize(
    ("name", "raw", "said"),
    [
        ("a.docx", compound("WordDocument"), "corrupt (its records are damaged)"),
        ("a.xls", compound("Workbook"), "corrupt (its records are damaged"),
        ("a.ppt", compound("PowerPoint Document"), "(.ppt). Save it as .pptx"),
        ("a.msg", compound("__substg1.0_"), "Outlook message (.msg). Save it as .eml"),
        ("a.xlsx", compound("EncryptedPackage"), "password-protected"),
        ("a.pptx", zipped({"ppt/presentation.xml": ""}), "is not valid XML"),
        ("a.odt", zipped({"mimetype": "application/vnd.oasis.opendocument.text"}), "'content.xml' is missing"),
        ("a.txt", png(), "an image of only 8 by 8 pixels"),
        ("cut.png", picture("Hello")[:200], "corrupt or incomplete image"),
        ("a.zip", zipped({"a.txt": "a"}), "zip archive. Unpack it"),
        ("a.csv.gz", gzip.compress(b"a"), "gzip archive"),
        ("a.bin", random.Random(1).randbytes(4000), "binary file"),
        ("zeros", bytes(4000), "binary file"),
        ("cut.docx", docx(["Hello"])[:5000], "corrupt"),
        ("broken.docx", docx_of_xml("<w:p>"), "corrupt"),
        ("deep.docx", docx_of_xml("<w:sdt>" * 5000 + "</w:sdt>" * 5000), "nested too deeply"),
        ("blank.docx", docx([""]), "no text"),
        ("blank.xlsx", xlsx({"Data": []}), "no text"),
        ("picture.html", b"<img src=a>", "no text (1 image was not read)"),
        ("blank.txt", b" \n", "no text"),
        ("empty.pdf", b"", "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(name, raw, said):
    assert said in refusal(name, raw)


def test_a_limit_is_given_with_the_value():
    assert "25.1 MB, and the limit is 25 MB" in refusal("a.txt", b"a" * (25 * MEGABYTE + 1))
    assert "5,000,001 characters of text, and the limit is 5,000,000" in refusal("a.txt", b"a" * 5_000_001)
    assert len(read_bytes("a.txt", b"a" * 5_000_000).text) == 5_000_000


def test_a_file_that_unpacks_to_gigabytes_is_refused_unopened():
    raw = declaring(docx(["Hello"]), "word/document.xml", 3072 * MEGABYTE)
    assert "unpacks to 3,072.8 MB, and the limit is 200 MB" in refusal("a.docx", raw)


def test_a_zip_that_understates_its_size_is_not_unpacked():
    raw = declaring(zipped({"word/document.xml": b" " * 100 * MEGABYTE}), "word/document.xml", 1000)
    refusal("warm.docx", docx([""]))
    tracemalloc.start()
    try:
        assert "does not unpack to the size" in refusal("a.docx", raw)
        assert tracemalloc.get_traced_memory()[1] < 20 * MEGABYTE
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_entities_are_not_expanded(encoding):
    entities = "".join(f'<!ENTITY e{depth + 1} "{f"&e{depth};" * 10}">' for depth in range(9))
    xml = f'<!DOCTYPE document [<!ENTITY e0 "ha">{entities}]><document><p><t>&e9;</t></p></document>'
    assert "declares entities" in refusal("a.docx", zipped({"word/document.xml": xml.encode(encoding)}))


def test_one_string_repeated_into_gigabytes_is_refused():
    row = "<row>" + '<c t="s"><v>0</v></c>' * 10_000 + "</row>"
    raw = xlsx_of_xml(f"<sheetData>{row}</sheetData>", f"<si><t>{'a' * 1_000_000}</t></si>")
    assert "the limit is 5,000,000" in refusal("a.xlsx", raw)


def test_millions_of_empty_elements_are_refused():
    assert "XML tags, and the limit is 3,000,000" in refusal("a.docx", docx_of_xml("<w:p/>" * 3_000_000))


@pytest.mark.parametrize("name", SAMPLES)
@given(place=st.integers(0, 10_000), noise=st.binary(min_size=1, max_size=8))
def test_a_damaged_file_is_read_or_refused(name, place, noise):
    place %= len(SAMPLES[name])
    raw = SAMPLES[name][:place] + noise + SAMPLES[name][place + len(noise) :]
    try:
        text = read_bytes(name, raw).text
    except InputError:
        assert refusal(name, raw).startswith("Cannot read")
    else:
        assert text == storable(text)
