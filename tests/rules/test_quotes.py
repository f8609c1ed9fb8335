import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemicycle.core.source import Document, Evidence
from hemicycle.rules.citations import mark_unknown
from hemicycle.rules.library import Library, cut
from hemicycle.rules.money import tokens_in

TEXT = (
    "The Supplier shall not be liable for indirect loss. Notice is 15 days, and the cap is 1.5 million.\n"
    "The indemni-\nfication is conﬁdential and “well-known”. The balance was -5 euros. We are unable to pay.\n"
    "Le loyer n’est pas dû : il s’élève à 100\u202f000 € pour l’œuvre. It is not able. They can't stay.\n"
    "Not all claims are covered. Rooms 10-20 are free. 供应商不承担\n间接损失。"
)


def check(quote, source="S1", text=TEXT):
    return Library({"S1": Document(title="t", address="t", text=text)}).check(Evidence(source=source, quote=quote))


@pytest.mark.parametrize(
    "quote",
    [
        "The Supplier shall not be liable for indirect loss.",
        "the supplier  SHALL not\nbe liable",
        '"Notice is 15 days."',
        "the cap is 1.5 million. The indemnification is confidential",
        'confidential and "well known"',
        "The balance was −5 euros",
        "Le loyer n'est pas dû: il s'élève à 100 000 € pour l'oeuvre",
        "il s’e\u0301le\u0300ve à 100000 €",
        "…Rooms 10–20 are free",
        "供应商不承担间接损失",
    ],
)
def test_a_true_quote_is_verified_however_it_is_typeset(quote):
    assert check(quote).verified


@pytest.mark.parametrize(
    "quote",
    [
        "The Supplier pays for everything.",
        "Notice is 16 days",
        "5 days, and the cap",
        "5 million",
        "the cap is 15 million",
        "the cap is 1",
        "The balance was 5 euros",
        "5 euros",
        "il s'élève à 100",
        "Rooms 1020 are free",
        "The Supplier shall be liable for indirect loss.",
        "The Supplier shall … be liable",
        "be liable for indirect loss",
        "liable for indirect loss",
        "The Supplier shall",
        "all claims are covered",
        "able to pay",
        "It is notable",
        "They can",
        "Le loyer est dû",
        "il s'eleve a 100 000",
        "承担间接损失",
        "...",
        "",
    ],
)
def test_an_invented_quote_a_changed_number_and_a_dropped_negation_are_not(quote):
    assert not check(quote).verified


@pytest.mark.parametrize(("source", "verified"), [("[s1]", True), ("S1, p. 3", True), ("S2", False), ("web", False)])
def test_a_quote_must_name_its_own_source(source, verified):
    assert check("Notice is 15 days", source).verified is verified


def test_a_later_true_place_is_found_after_a_negated_one():
    assert check("liable for theft", text="We are not liable for theft. You are liable for theft.").verified


def test_a_quote_gives_its_page_or_its_line():
    text = "x " * 3000 + "\nThe needle is here."
    paged = Document(title="p", address="p", text=text, page_starts=[0, 100, 100, 6001], pages_without_text=[2])
    library = Library({"S1": paged, "S2": Document(title="l", address="l", text=text, has_lines=True)})
    found = [library.check(Evidence(source=name, quote="The needle is here")) for name in ("S1", "S2")]
    assert [(quote.page, quote.line) for quote in found] == [(4, None), (None, 2)]


def test_repeated_words_are_cited_where_they_were_read():
    page = "The fee is due. " + "y " * 2000
    document = Document(title="p", address="p", text=page * 3, page_starts=[0, len(page), 2 * len(page)])
    library = Library({"S1": document})
    shown = [span for span in library.whole("S1") if document.page_at(span.start) == 2]
    assert library.check(Evidence(source="S1", quote="The fee is due."), shown).page == 2


@given(st.text("ab .\n界é", max_size=400), st.integers(2, 30), st.lists(st.integers(0, 400), max_size=4))
def test_cutting_loses_no_text_and_keeps_to_the_size(text, tokens, breaks):
    starts = sorted([0, *(min(at, len(text)) for at in breaks)])
    spans = cut("S1", Document(title="t", address="t", text=text, page_starts=starts), tokens)
    pieces = [text[span.start : span.end] for span in spans]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(tokens_in(piece) <= tokens for piece in pieces)
    assert not any(span.start < at < span.end for span in spans for at in starts)


def test_a_citation_of_no_source_or_no_page_does_not_pass_for_one():
    text = "A [S1 p. 2], B [S1 p. 9], C [S2; S7], D [S3](https://example.org), E S4."
    assert mark_unknown(text, {"S1": 3, "S2": None}) == (
        "A [S1 p. 2], B [S1], C [S2; S7?], D [S3](https://example.org), E S4.",
        {"S7"},
    )


@pytest.mark.parametrize(
    ("text", "quote", "verified"),
    [
        ("It was -$500 million.", "was $500 million", False),
        ("It was -$500 million.", "$500 million", False),
        ("It was -$500 million.", "500 million", False),
        ("It was $500 million.", "was -$500 million", False),
        ("It was 5 euros.", "-5 euros", False),
        ("Un recul de –0,5 %.", "de 0,5 %", False),
        ("Un recul de - 0,5 %.", "de 0,5 %", False),
        ("Un recul de –0,5 %.", "-0,5 %", True),
        ("Take .5 mg daily.", "5 mg daily", False),
        ("Rooms 1, 5 and 9.", "Rooms 1,5 and 9", False),
        ("Columns 12 34 here.", "Columns 1234 here", False),
        ("    return -x", "return x", False),
        ("balance -= amount", "balance = amount", False),
        ("balance -= amount", "balance -= amount", True),
        ("Risks:\n- fire\n- flood", "Risks: fire flood", True),
        ("Risks:\n- fire\n- flood", "- fire - flood", True),
        ("It is late — very late.", "late—very late", True),
        ("You may **not** sublet the flat.", "sublet the flat", False),
        ("You may _not_ sublet the flat.", "sublet the flat", False),
        ("You may **not** sublet the flat.", "You may not sublet the flat", True),
        ("You may **not** sublet the flat.", "You may **not** sublet", True),
        ("It is un-\nlawful to sublet.", "lawful to sublet", False),
        ("It bears no\nliability for theft.", "liability for theft", False),
        ("The firm is not\nliable for theft.", "liable for theft", False),
        ("Pets | No\nSmoking | Yes", "Smoking | Yes", True),
        ("Alice,no\nBob,yes", "Bob,yes", True),
        ("Sous-location : non\n\nLe loyer est de 900 euros.", "Le loyer est de 900 euros.", True),
        ("Parking is included\nNot included: meals", "Parking is included", True),
        ("See the note. The notice is short.", "notice is short", True),
        ("Il coûte 45\n000 euros.", "45 000 euros", True),
        ("Il coûte 45\n000 euros.", "Il coûte 45", False),
        ("Article 12\n300 employees", "Article 12 300 employees", True),
        ("Article 12\n300 employees", "300 employees", True),
    ],
)
def test_signs_figures_and_negations_in_texts_as_they_come(text, quote, verified):
    assert check(quote, text=text).verified is verified


def test_code_is_no_citation_and_any_locator_may_follow_one():
    text = "`a[S9]` table[S9]\n```\n[S9]\n```\n[S8, art. 3]"
    assert mark_unknown(text, {}) == (text.replace("S8", "S8?"), {"S8"})
