"""A checked quote comes with the words that it must be read with."""

from itertools import accumulate

import pytest

from hemicycle.core.source import Document, Evidence
from hemicycle.rules.library import Library
from hemicycle.rules.quotes import LONGEST


def check(text, name="rules.txt", **fields):
    """The quote is what the text has between braces."""
    document = Document(title=name, address=name, text=text.replace("{", "").replace("}", ""), **fields)
    return Library({"S1": document}).check(Evidence(source="S1", quote=text.partition("{")[2].partition("}")[0]))


def shown(quote):
    assert quote.verified
    return f"{quote.before}{{{quote.quote}}}{quote.after}"


@pytest.mark.parametrize(
    "sentence",
    [
        "Members may not at any time {bring a guest}.",
        "{Members may bring a guest} only if the board agrees.",
        "Under art. 4.2, and as Dr. Lee of the U.S. Navy ruled, members may not, e.g. On Call, {bring a guest}.",
        "Nul ne peut, selon l’art. L. 12 et M. Dupont, {amener un invité}, sauf accord écrit.",
        "Rule No. 5 forbids members, whoever they are, to {bring a guest}.",
        "{Members may bring a guest.} However, none may come on Sundays.",
        "{Un invité est admis.} Toutefois, il paie 5 €.",
        "The balance was {-5 euros} in May.",
    ],
)
def test_a_quote_comes_in_its_whole_sentence_and_no_other(sentence):
    assert shown(check(f"Fees are due. {sentence} Dogs are welcome.")) == sentence


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        (
            "Fees are due. Members may not\nat any time\n{bring a\nguest}.",
            "Members may not at any time {bring a\nguest}.",
        ),
        ("Members may never, at\n\nany time, {bring a guest}.", "Members may never, at any time, {bring a guest}."),
        ("# Guests\nOwners may {bring a guest}.", "Owners may {bring a guest}."),
        ("RULES\n\n1. Fees are due.\n2. Owners may {bring a guest}.\n3. Be kind.", "2. Owners may {bring a guest}."),
        ("Be kind. Members may not:\n- smoke;\n- {bring a guest};\n- run.", "Members may not: […] - {bring a guest};"),
        ("Members may not:\n\n1. {Bring a guest}.\n\n2. Run.", "Members may not: 1. {Bring a guest}."),
        ("Members shall not\n(a) smoke\n(b) {bring a guest}", "Members shall not […] (b) {bring a guest}"),
        ("Il est interdit :\n1° De fumer ;\n2° {D’inviter}.", "Il est interdit : […] 2° {D’inviter}."),
        ("## Forbidden\n\n* Smoking\n* {Guests}\n", "## Forbidden […] * {Guests}"),
        ("Members may not:\nSmoke.\n{Bring a guest}.\nRun.", "Members may not: […] {Bring a guest}."),
        ("Members may not:\n\n{Bring a guest}.", "Members may not: {Bring a guest}."),
        ("May:\n- swim.\nMay not:\n- run\n- {bring a guest}", "May not: […] - {bring a guest}"),
        (
            "4.1 Members may:\n(a) swim.\n4.2 Members may not:\n(a) use:\n(i) the bar;\n(b) on Sundays:\n(i) {row}.",
            "4.2 Members may not: […] (b) on Sundays: (i) {row}.",
        ),
        (
            "Members may:\n(a) {bring a guest};\n(b) swim,\nunless they owe fees. Be kind.",
            "Members may: (a) {bring a guest}; […] unless they owe fees.",
        ),
        (
            "{Members may swim} when:\n- it is light\n- a guard is in",
            "{Members may swim} when: - it is light - a guard is in",
        ),
        ("Item | Allowed\n{Guests} | never\nDogs | yes", "{Guests} | never"),
        ("会费每月缴纳。会员在任何时候都不得擅自{携带访客}。欢迎宠物。", "会员在任何时候都不得擅自{携带访客}。"),
    ],
)
def test_lines_lists_and_tables_are_read_as_a_person_would(text, sentence):
    assert shown(check(text)) == sentence


def test_code_gives_its_line():
    code = "x = 1\nif not admin and {user.can_delete}:\n    remove()\n"
    assert shown(check(code, "app.py", has_lines=True)) == "if not admin and {user.can_delete}:"


def test_a_whole_sentence_needs_nothing_more():
    assert shown(check("Fees are due. {Dogs are welcome}. Be kind.")) == "{Dogs are welcome}"


def test_a_full_stop_of_the_quoters_own_does_not_close_the_sentence():
    library = Library({"S1": Document(title="t", address="t", text="Guests are welcome on Mondays only.")})
    assert shown(library.check(Evidence(source="S1", quote="“Guests are welcome.”"))) == (
        "{Guests are welcome} on Mondays only."
    )


def test_an_endless_sentence_keeps_its_ends_and_its_negation():
    filler = "and so on " * 200
    quote = check(f"Members {filler}shall never {filler}{{bring a guest}} {filler}unless asked.")
    assert max(len(quote.before), len(quote.after)) <= LONGEST
    assert quote.before.startswith("Members")
    assert "shall never" in quote.before
    assert quote.after.endswith("asked.")


def paged(*bodies, edges="Club rules\n{body}\nPage {number} of 3\n\n"):
    pages = [edges.format(body=body, number=number) for number, body in enumerate(bodies, 1)]
    starts = list(accumulate(map(len, pages[:-1]), initial=0))
    library = Library({"S1": Document(title="t", address="t.pdf", text="".join(pages), page_starts=starts)})
    return lambda quote: library.check(Evidence(source="S1", quote=quote))


def test_a_sentence_runs_across_a_footer_and_a_header():
    check = paged("Be kind.\nMembers may not at any", "time bring a guest.\nDogs are welcome.", "Fees are due.")
    assert (check("may not at any time bring a guest").page, check("Page 2 of 3").page) == (1, 2)
    assert shown(check("bring a guest")) == "Members may not at any time {bring a guest}."


def test_a_line_of_the_text_is_never_skipped_as_a_footer():
    check = paged("Fees are\n120 euros", "due in May.\nFines are\n300 euros", "at most.", edges="{body}\n")
    assert not check("Fees are due in May").verified
