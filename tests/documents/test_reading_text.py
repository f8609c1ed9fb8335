import hashlib
import unicodedata

import pytest

from hemicycle.documents.reading import read_bytes

FRENCH = "L’été à Orléans coûte 12 € : « très cher ».\n\n\tUn œuf, déjà payé.  \nÀ bientôt\n"
TABLE = 'nom | prix | note\nZoé | 1,50 | dit "non", puis oui\nNoël | 007 | deux lignes'


def text_of(name, raw, **options):
    return read_bytes(name, raw, **options).text


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding",
    [
        "utf-8",
        "utf-8-sig",
        "utf-16",
        "utf-16-le",
        "utf-16-be",
        "utf-32",
        "utf-32-le",
        "utf-32-be",
        "cp1252",
    ],
)
def test_french_reads_the_same_however_it_was_saved(encoding, newline):
    assert text_of("a.md", FRENCH.replace("\n", newline).encode(encoding)) == FRENCH


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("café", "cp1252"),
        ("Le délai est dépassé, à côté du château.", "macroman"),
        ("Le délai est dépassé, à côté du château.", "cp850"),
        ("Un cœur à 12 € pièce", "iso8859_15"),
        ("It’s “fine” – £5, 20°C, 3 m², 5 µg", "cp1252"),
        ("It’s “fine” – really…", "macroman"),
        ("José Müller, Søren Kierkegård, François Núñez", "cp1252"),
        ("¿Cuándo llegará el niño? ¡Mañana!", "cp1252"),
        ("Größe und Maße für Äpfel", "cp1252"),
        ("Zażółć gęślą jaźń, proszę pana. Umowa została podpisana.", "cp1250"),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy.", "cp1250"),
        ("Sözleşme yarın İstanbul'da imzalanacağı için hazırız.", "cp1254"),
        ("Договор вступает в силу с момента его подписания и действует один год.", "cp1251"),
        ("Договор вступает в силу с момента его подписания и действует один год.", "koi8_r"),
        ("Договор вступает в силу.\n", "utf-16-le"),
        ("Η σύμβαση τίθεται σε ισχύ από την ημέρα της υπογραφής της και διαρκεί ένα έτος.", "cp1253"),
        ("この契約は、署名の日から一年間有効とします。よろしくお願いします。", "shift_jis"),
        ("この契約は、署名の日から一年間有効とします。", "iso2022_jp"),
        ("本合同自双方签字之日起生效，有效期为一年。我们在这个问题上没有不同的意见。", "gbk"),
        ("本合同自双方签字之日起生效。\n有效期为一年。\n", "utf-16-be"),
    ],
)
def test_an_encoding_that_is_not_stated_is_recognised(text, encoding):
    assert text_of("a.txt", text.encode(encoding)) == text


def test_a_guessed_encoding_is_a_caveat():
    assert read_bytes("a.txt", FRENCH.encode("cp1252")).caveats == ["Its encoding was taken for Windows-1252."]
    assert read_bytes("a.txt", FRENCH.encode("utf-16")).caveats == []


def test_a_stated_encoding_is_used_unless_the_bytes_are_utf8():
    assert text_of("a", "да".encode("koi8_r"), charset="koi8-r") == "да"
    assert text_of("a.py", "# coding: koi8-r\nда".encode("koi8_r")).endswith("да")
    assert text_of("a", "déjà".encode(), charset="iso-8859-1") == "déjà"
    assert text_of("a", "déjà".encode("cp1252"), charset="no such thing") == "déjà"


def test_the_whole_file_decides_its_encoding():
    text = "plain words\n" * 50_000 + FRENCH
    assert text_of("a.txt", text.encode("cp1252")) == text


def test_a_file_that_mixes_encodings_is_never_passed_off_as_utf8():
    assert read_bytes("a.txt", FRENCH.encode() + b"caf\xe9 noir").caveats[0].startswith("Its encoding was taken for")


def test_a_document_knows_its_file_and_its_lines():
    raw = unicodedata.normalize("NFD", "\n\nun\x0c\ndéjà\n").encode()
    document = read_bytes("notes/a.md", raw)
    assert (document.title, document.address, document.sha256) == (
        "a.md",
        "notes/a.md",
        hashlib.sha256(raw).hexdigest(),
    )
    assert document.line_at(document.text.index("déjà")) == 4


def test_a_download_is_titled_by_its_file():
    assert read_bytes("https://example.org/a/bail%20sign%C3%A9.txt?from=/b", b"x").title == "bail signé.txt"


def test_stray_control_characters_do_not_make_text_binary():
    assert text_of("a.tsv", b"a\tb\nAnn\0\0\t1\0\n") == "a | b\nAnn | 1"
    assert text_of("a.log", b"\x1b[31mred\x1b[0m") == "\x1b[31mred\x1b[0m"
    document = read_bytes("a.log", b"a line of the log\n" * 10 + b"a\0b")
    assert document.text.endswith("a\ufffdb")
    assert "damaged" in document.caveats[0]


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("delimiter", ",;\t|")
def test_a_table_reads_the_same_with_any_delimiter(delimiter, declared):
    rows = [["nom", "prix", "note"], ["Zoé", '"1,50"', '"dit ""non"", puis oui"'], ["Noël", "007", '"deux\r\nlignes"']]
    text = f"sep={delimiter}\r\n" * declared + "".join(delimiter.join(row) + "\r\n" for row in rows)
    assert text_of("a.csv", text.encode("cp1252")) == TABLE


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("1,5;2,5\n3,5;4,5\n", "1,5 | 2,5\n3,5 | 4,5"),
        ("prix\n1,5\n2,5\n", "prix\n1,5\n2,5"),
        ("Sales, by town\n\ntown;sum\nLyon;1,5\nNice;2\n", "Sales, by town\ntown | sum\nLyon | 1,5\nNice | 2"),
        ("a,b\n1,x;y;z\n2,w\n", "a | b\n1 | x;y;z\n2 | w"),
        ("a,b,c,,\n,,,,\n,,3,,\n4,,,,", "a | b | c\n |  | 3\n4"),
        ('a, b\n1, "x, y"\n', "a | b\n1 | x, y"),
        ('a,b\n"open,1\n5" nail,2\nlast,3\n', 'a | b\n"open | 1\n5" nail | 2\nlast | 3'),
        ('a,b\n"say \\"no\\", twice",1\n', 'a | b\nsay "no", twice | 1'),
        ("a,b\nx|y,=1+1\n", "a | b\nx\\|y | =1+1"),
        ("a,b\n1," + "x" * 200_000, "a | b\n1 | " + "x" * 200_000),
    ],
    ids=lambda text: repr(text[:20]),
)
def test_awkward_tables_keep_their_values(written, read):
    assert text_of("a.csv", written.encode()) == read


def test_the_media_type_comes_before_the_extension():
    assert text_of("export.php", b"a,b\n1,2", media_type="text/csv; charset=utf-8") == "a | b\n1 | 2"
    assert text_of("notes.txt", b"a,b\n1,2") == "a,b\n1,2"
