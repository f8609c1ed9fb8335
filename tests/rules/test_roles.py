"""The decisions of `council` and `research`."""

import pytest

from hemicycle.core.call import Flag, Group, ListOf, OneOf, Prose, Score
from hemicycle.core.details import Claim, NeutralCard
from hemicycle.core.source import Evidence
from hemicycle.protocols.council.tasks import merge_ranks, most_diverging
from hemicycle.protocols.research.claims import label_of
from hemicycle.rules import fidelity
from hemicycle.rules.fidelity import asserts, keeps_objection, numbers, rests_on, without_claims
from hemicycle.rules.replies import UnreadableReplyError, read_shaped

CARDS = [
    NeutralCard(label=label, participant_id=label, answer=answer) for label, answer in zip("ABC", "xxy", strict=True)
]


def test_ranks_are_merged_by_their_mean_and_nobody_ranks_their_own():
    ranks = merge_ranks(CARDS, {"A": ["A", "C", "B"], "B": ["C", "C"], "C": ["A", "B", "Z"]})
    assert [(rank.label, rank.mean_rank, rank.reviews) for rank in ranks] == [("C", 1, 2), ("A", 1.5, 2), ("B", 2, 2)]


def test_the_pair_that_debates_disagrees_whatever_reviewers_name():
    assert most_diverging(CARDS, [[["B", "A"]], [["A", "B"]], [["A", "C"]] * 3], [], "en") == ["A", "C"]
    assert most_diverging(CARDS, [], merge_ranks(CARDS, {"C": ["B", "A"], "A": ["B"]}), "en") == ["B", "C"]


def test_figures_are_the_same_however_they_are_written():
    assert numbers("1,000 or 3,50 or five [S1 p. 12]") == numbers("1 000, 3.5 et cinq") == {"1000", "3.5", "5"}
    assert numbers("-5") != numbers("5")
    assert numbers("2 million") != numbers("2 billion")


@pytest.mark.parametrize(
    ("short", "kept"),
    [
        ("The backups are not tested, so 14 days of orders could be lost.", True),
        ("Backups are not tested.", True),
        ("", False),
        ("Some members had other views.", False),
        ("The backups are tested, so orders could be lost.", False),
        ("The backups are not tested, so 40 days of orders could be lost.", False),
    ],
)
def test_an_objection_is_kept_only_in_its_own_words_and_sense(short, kept):
    assert keeps_objection(short, "The backups are not tested, and 14 days of orders could be lost.") is kept


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("As is known, the bridge opened in 1932 [S1].", True),
        ("In 1932 the bridge was opened.", True),
        ("The bridge opened in 1937.", False),
        ("The bridge opened in 1937, not 1932.", False),
        ("It is false that the bridge opened in 1932.", False),
    ],
)
def test_only_a_sentence_that_states_a_claim_is_taken_out(text, states):
    claim = "The bridge opened in 1932."
    assert asserts(text, claim) is states
    assert without_claims(f"It is red. {text}\nIt is 1.5 km long.", [claim]).count(text) == (not states)


SHAPE = Group(
    {"why": Prose(), "decision": OneOf(("APPROVED", "RETRY")), "score": Score(), "legal": Flag(), "to": ListOf(Prose())}
)


def test_a_typed_reply_is_read_leniently():
    text = 'Sure:\n```json\n{"why": "ok", "decision": "retry.", "score": "6,5/10", "legal": "false", "to": "one"}\n```'
    assert read_shaped(text, SHAPE, "why") == {
        "why": "ok",
        "decision": "RETRY",
        "score": 6.5,
        "legal": False,
        "to": ["one"],
    }


@pytest.mark.parametrize(("decision", "score"), [("NOT APPROVED", 5), ("", 5), ("RETRY", 85), ("RETRY", "high")])
def test_a_field_that_decides_is_never_guessed(decision, score):
    with pytest.raises(UnreadableReplyError):
        read_shaped(f'{{"why": "", "decision": "{decision}", "score": "{score}"}}', SHAPE, "why")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("The bridge opened in 1932 and has never closed.", False),
        ("It opened in 1932.", False),
        ("A blog says the bridge opened in 1932, but the archive shows 1937.", True),
        ("The architect died in 1932.", True),
    ],
)
def test_a_refuted_figure_stays_only_where_it_is_corrected_or_about_something_else(text, kept):
    assert bool(without_claims(text, ["The bridge opened in 1932."], ["It was opened in 1937."])) is kept


def test_a_right_answer_may_share_words_with_a_refuted_claim():
    claim, facts = "Le pont a ouvert en 1932.", ["It was opened in 1937."]
    assert [rests_on(answer, claim, facts) for answer in ("Ouvert en 1937", "1932")] == [False, True]


@pytest.mark.parametrize(
    ("quote", "small", "label"),
    [
        ("The deposit is returned within 6 months.", True, "REFUTED"),
        ("Pets are welcome.", True, "UNCERTAIN"),
        ("La caution est rendue sous 6 mois.", False, "REFUTED"),
        ("The deposit is returned within 2 months.", False, "UNCERTAIN"),
    ],
)
def test_a_claim_is_refuted_neither_by_itself_nor_by_a_small_models_stray_quote(quote, small, label):
    claim = Claim(id="C1", statement="The deposit is returned within 2 months.")
    assert label_of(claim, "REFUTED", Evidence(source="S1", quote=quote, verified=True), (), small=small) == label


@pytest.mark.parametrize(
    ("origin", "checked_in", "label"),
    [("S1", "S1", "STATED"), (None, "S1", "STATED"), ("S1", "S2", "CONFIRMED"), (None, "S2", "CONFIRMED")],
)
def test_a_memo_does_not_confirm_itself(origin, checked_in, label):
    quote = Evidence(source=checked_in, quote="Sales doubled.", verified=True)
    claim = Claim(id="C1", statement=quote.quote, evidence=origin and quote.model_copy(update={"source": origin}))
    assert label_of(claim, "CONFIRMED", quote, ["S1"], small=False) == label


def test_figures_that_change_places_are_not_faithful():
    original = "Latency fell from 80 ms to 40 ms."
    for guard in (fidelity.follows, fidelity.rewrites):
        assert guard("Latency went from 80 to 40 ms.", original)
        assert not guard("Latency went from 40 to 80 ms.", original)


FALSE = "The bridge opened in 1932"


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"It is red. {FALSE} [S1 p. 3]. It is long [S2 p. 4].", "It is red. It is long [S2 p. 4]."),
        (f"It is red. [S2] {FALSE}. [S1, pp. 3-4; S2] It is long.", "It is red. [S2] It is long."),
        (f"{FALSE} (see art. 5 and Fig. 2. Also p. 9). It is long.", "It is long."),
        (f"Dr. Strauss says, e.g. in vol. 2, that {FALSE.lower()}. It is long.", "It is long."),
        (f"**{FALSE}.** It is long.", "It is long."),
        (f"**It is red. {FALSE}.** It is long.", "It is red. It is long."),
        (f"1. It is red.\n2. {FALSE}.\n3. It is long.", "1. It is red.\n3. It is long."),
        (f"- {FALSE}. It is long.", "- It is long."),
        (f"It is red.\n\n{FALSE}.\n\nIt is long.", "It is red.\n\nIt is long."),
        (f"## Date\n\nWe found:\n\n- {FALSE}.\n\n## Size\n\nIt is long.", "## Size\n\nIt is long."),
        (f"# All\n\n## Date\n{FALSE}.\n## Size\nIt is long.", "# All\n\n## Size\nIt is long."),
        (
            f"| Fact | Page |\n|---|---|\n| {FALSE}. | 3 |\n| It is red. | 4 |",
            "| Fact | Page |\n|---|---|\n| It is red. | 4 |",
        ),
        (f"It is red.\n\n| Fact |\n|---|\n| {FALSE}. |", "It is red."),
        (f"It is red [S1]. One more point:\n- {FALSE}.", "It is red [S1]."),
        (f"{FALSE} in the U.S. Trains may not cross it.", "Trains may not cross it."),
        (f"It leads to gate B. {FALSE}.", "It leads to gate B."),
        (f"{FALSE}. trains may not cross it.", "trains may not cross it."),
        ("The bridge that the U.S. Army built opened in 1932. It is long.", "It is long."),
        ("Notes:\n\n\n\n## Empty", "Notes:\n\n\n\n## Empty"),
    ],
)
def test_a_refuted_claim_goes_with_all_that_belonged_to_it(text, left):
    assert without_claims(text, [f"{FALSE}."]) == left
