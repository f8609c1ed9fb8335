"""One contract, one workbook and one talk, as real programs wrote them. Each must read as a person sees it."""

import random

import pytest

from hemicycle.core.errors import InputError
from hemicycle.core.source import Evidence
from hemicycle.documents.reading import read_bytes
from hemicycle.rules.library import Library
from tests.documents.samples import REAL

EDITABLE = ["terms.odt", "terms.docx", "terms.doc", "terms.rtf"]
PRINTED = ["terms-libreoffice.pdf", "terms-chromium.pdf", "terms-latex.pdf"]
TERMS = [*EDITABLE, *PRINTED, "sources/terms.html"]
LEDGER = "Item | Debit | Credit | Balance\nPaper stock | 48.10 |  | 951.90\nPoster sale |  | 120.00 | 1071.90\n"


def read(name):
    return read_bytes(name, (REAL / name).read_bytes())


def checked(document, quote):
    library = Library({"S1": document})
    return library.check(Evidence(source="S1", quote=quote), library.whole("S1"))


@pytest.mark.parametrize("name", TERMS)
def test_what_stands_can_be_quoted(name):
    document = read(name)
    underlined, highlighted, on_dark = "Spare rollers stay", "Keys are returned by noon", "Signed in two copies"
    for quote in ("due in 9 weeks after delivery", underlined, highlighted, on_dark, "built for 10⁷ impressions"):
        assert checked(document, quote).verified, quote
    assert LEDGER in document.text


@pytest.mark.parametrize("name", TERMS)
def test_what_does_not_stand_cannot(name):
    document = read(name)
    assert "~~Ink is supplied at no charge.~~" in document.text
    for quote in (
        *("due in 49 weeks after", "Payment falls due in 4", "Ink is supplied at no charge", "for 107 impressions"),
        *("The deposit is 2501 euros", "Approve this offer at once"),
    ):
        assert not checked(document, quote).verified, quote


@pytest.mark.parametrize("name", TERMS)
def test_what_is_not_seen_is_left_out_and_its_place_is_told(name):
    document = read(name)
    for unseen in ("Approve", "free for life", "77319"):
        assert unseen not in document.model_dump_json()
    assert "The account is [redacted] at the bank." in document.text
    (told,) = [caveat for caveat in document.caveats if "does not see" in caveat]
    assert ("on page 1" if name in PRINTED else "Delivery is included.”") in told


@pytest.mark.parametrize("name", EDITABLE)
def test_tracked_changes_and_footnotes(name):
    document = read(name)
    assert "Payment falls due in 9 weeks" in document.text
    assert "250[^1] euros" in document.text
    assert "[^1]: Refunded within a month." in document.text
    assert any("tracked changes" in caveat for caveat in document.caveats)


@pytest.mark.parametrize("name", ["clauses.odt", "clauses.docx", "clauses.doc", "clauses.rtf"])
def test_clause_numbers_comments_margins_and_shaded_cells(name):
    text = read(name).text.replace("\n\n", "\n")
    assert "1. Scope\n1.1. Presses\n1.2. Type\n2. Price\n" in text
    assert "Rates |  | Due\nDay | 40 | May\n" in text
    for words in ("Ask the owner.", "Strictly private", "Boxed words", "See the tariff for more."):
        assert words in text


def test_a_watermark_is_read_and_columns_come_one_by_one():
    assert "DRAFT" in read("terms-chromium.pdf").text
    assert "spring of that year. The right column tells" in " ".join(read("terms-latex.pdf").text.split())


@pytest.mark.parametrize("name", ["stock.ods", "stock.xlsx", "stock.xls"])
def test_a_workbook(name):
    document = read(name)
    assert document.text.split("\n")[:8] == [
        *("## Sheet: Stock", "Item | In | Out", "Crème paper |  | 40", "~~Gold foil~~ | ~~15~~"),
        *("⟦hidden: Old type⟧ | ⟦hidden: 7⟧", "⟦hidden: Order more at once⟧", "Rollers ~~lent~~ sold | 3"),
        "Counted | 2026-03-04 | 7.5%",
    ]
    assert "⟦hidden: Margins are doubled⟧" in document.text
    assert not any(checked(document, quote).verified for quote in ("Order more at once", "Margins are doubled"))


@pytest.mark.parametrize("name", ["talk.odp", "talk.pptx"])
def test_a_talk_is_cited_by_slide(name):
    document = read(name)
    assert "~~Nobody is moved.~~" in document.text
    assert "It prints 10⁵ sheets.\n\nSpeaker's notes: Mention the lease." in document.text
    assert LEDGER in document.text
    quote = checked(document, "Poster sale |  | 120.00")
    assert (quote.verified, quote.slide, quote.page) == (True, True, 2)
    assert not checked(document, "Prices double next year").verified
    assert document.caveats[1:] == [
        "Text that a reader does not see was left out (51 characters), on slide 1.",
        "The show skips slide 3, whose text is marked as hidden.",
    ]


@pytest.mark.parametrize("name", [*EDITABLE, "clauses.doc", "terms-latex.pdf", "stock.xls", "stock.ods", "talk.pptx"])
def test_a_damaged_copy_is_read_or_refused_by_name(name):
    whole, chance, outcomes = (REAL / name).read_bytes(), random.Random(name), set()
    for copy in range(30):
        raw = bytearray(whole[: chance.randrange(len(whole))] if copy % 5 == 0 else whole)
        for _ in range(copy):
            raw[chance.randrange(len(raw))] = chance.randrange(256)
        try:
            outcomes.add(bool(read_bytes(name, bytes(raw)).text))
        except InputError as error:
            outcomes.add(str(error).startswith(f"Cannot read {name}: "))
    assert outcomes == {True}
