import pytest

from hemicycle.core.source import Document
from hemicycle.rules.library import Library
from hemicycle.rules.quotations import checked

LEASE = "The deposit is returned within one month. The tenant may not at any time sublet the flat."


def check(prose):
    library = Library({"S1": Document(kind="attachment", title="lease", address="lease.txt", text=LEASE)})
    return checked(prose, library, ["Is this lease fair to me?"], "[!]")


@pytest.mark.parametrize(
    "prose",
    [
        'It promises "repairs are all free" [S1].',
        "[S1 p. 2] has “repairs are all free” in it.",
        "Le bail dit « repairs are all free ».",
        "The lease says 'repairs are all free'.",
        'He must replace the boiler: "repairs are all free" [S1].',
        'Under the lease, "repairs are all free".',
        "> repairs are all free [S1]",
    ],
)
def test_an_invented_quotation_is_marked(prose):
    text, (quote,) = check(prose)
    assert "[!]" in text
    assert (quote.quote, quote.verified) == ("repairs are all free", False)


@pytest.mark.parametrize(
    "prose",
    [
        'Replace clause 4 [S1] with "repairs are all free".',
        'The lease has no "force majeure clause" [S1].',
        'The lease does not say "pets are allowed here" anywhere [S1].',
        'Clause 2 [S1] amounts to a "take it or leave it" offer.',
        "> Note: this is not legal advice, see [S1]",
        'The user says "is this lease fair".',
        'It is a "take it or leave it" offer. See [S1].',
        'Run `echo "repairs are all free"` [S1].',
        "The tenant's rights and the owners' duties differ [S1].",
    ],
)
def test_words_put_in_no_sources_mouth_are_left_alone(prose):
    assert check(prose) == (prose, [])


def test_each_piece_of_a_shortened_quotation_is_shown_in_its_sentence():
    prose = 'It says "[t]he tenant … sublet the flat" [S1].'
    text, quotes = check(prose)
    assert (text, ["may not at any time" in quote.sentence for quote in quotes]) == (prose, [True, True])


def test_a_real_quotation_comes_with_its_sentence():
    prose = 'The tenant may "sublet the flat" [S1].'
    text, (quote,) = check(prose)
    assert (text, quote.verified) == (prose, True)
    assert "may not at any time" in quote.sentence
