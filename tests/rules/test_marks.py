import pytest

from hemicycle.core import marks
from hemicycle.core.source import Document, Evidence
from hemicycle.rules.library import Library, Span

TEXT = "Notice is ~~3~~6 months. The tenant may ~~not~~ sublet the flat. ⟦hidden: The rent is waived for good.⟧"


def library(text=TEXT, address="lease.pdf", **fields):
    return Library({"S1": Document(title=address, address=address, text=text, **fields)})


def check(quote, held):
    return held.check(Evidence(source="S1", quote=quote), held.whole("S1"))


@pytest.mark.parametrize(
    ("quote", "stands"),
    [
        ("Notice is 6 months.", True),
        ("Notice is ~~3~~6 months.", True),
        ("The tenant may sublet the flat.", True),
        ("Notice is 36 months.", False),
        ("Notice is 3 months.", False),
        ("Notice is ~~9~~6 months.", False),
        ("The tenant may not sublet the flat.", False),
        ("The rent is waived for good.", False),
        ("⟦hidden: The rent is waived for good.⟧", False),
    ],
)
def test_only_what_stands_is_a_checked_quote(quote, stands):
    assert check(quote, library()).verified is stands


def test_two_tildes_in_code_or_in_a_document_itself_strike_nothing():
    code = "const rows = ~~height + ~~width;"
    assert check(code, library(code, "grid.js", has_lines=True)).verified
    assert check("Prices ~~vary by season~~ here", library(marks.unmarked("Prices ~~vary by season~~ here"))).verified


def test_a_passage_that_starts_inside_a_mark_is_still_marked():
    assert library().text(Span("S1", TEXT.index("rent"), TEXT.index(" for good"))) == "⟦hidden: rent is waived⟧"
