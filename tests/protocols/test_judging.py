import pytest

from tests.loopback.exchange import Act, card, error
from tests.workbench import codes, warning


@pytest.fixture
def two_to_one(server):
    for model, answer in zip("abc", ["Paris", "Paris", "Lyon"], strict=True):
        server.by_round(model, card(answer))


@pytest.mark.parametrize(("pick", "overruled"), [("Paris", False), ("Lyon", True), (None, True)])
async def test_a_judge_who_goes_against_the_vote_is_said_to(bench, server, two_to_one, pick, overruled):
    server.script("j", Act({"answer": pick, "summary": "Lyon is not approved; Paris cannot be rejected."}))
    verdict = (await bench.debate(models="a,b,c")).verdict
    assert (verdict.answer, verdict.overruled_vote, verdict.type) == (pick, overruled, "consensus_partiel")


async def test_under_decide_vote_the_judge_only_writes_it_up(bench, server, two_to_one):
    server.script("j", Act({"answer": "Lyon"}))
    verdict = (await bench.debate(models="a,b,c", decide="vote")).verdict
    assert (verdict.answer, verdict.overruled_vote) == ("Paris", False)
    assert [asked.table for asked in server.to("j")] == [["Paris"]]


async def test_under_decide_vote_the_judge_breaks_a_tie(bench, server, two_to_one):
    server.script("j", Act({"answer": "Paris"}))
    assert (await bench.debate(models="b,c", decide="vote")).verdict.answer == "Paris"


async def test_when_grouping_changes_the_winner_it_is_written_up_again(bench, server):
    for model, answer in zip("abcde", ["Lyon", "Lyon", "Paris", "Paname", "Lutetia"], strict=True):
        server.by_round(model, card(answer))
    server.script("j", lambda asked: Act({"same_answers": [["Paris", "Paname", "Lutetia"]], "summary": asked.table[0]}))
    verdict = (await bench.debate(models="a,b,c,d,e", decide="vote")).verdict
    assert (verdict.answer, verdict.summary, verdict.tally.final) == ("Paris", "Paris", {"Paris": 3, "Lyon": 2})


async def test_an_answer_that_is_not_on_the_table_is_asked_again(bench, server):
    server.script("j", Act({"answer": "Rome"}), Act())
    assert (await bench.debate()).verdict.answer == "Paris"
    assert "exactly one of: Paris" in server.to("j")[1].last


async def test_a_judge_who_is_down_is_replaced_and_no_round_is_paid_again(bench, server):
    server.script("j", error(503, "Down for upkeep"))
    debate = await bench.debate()

    assert debate.verdict.synthesizer_model == "a"
    assert "Down for upkeep" in warning(debate, "fallback_judge")
    assert "judge_sat" in codes(debate)
    assert [asked.round for asked in server.to("a")] == [0, 1, None]


async def test_named_stand_ins_come_before_the_seats(bench, server):
    server.script("j", error(401, "No"))
    debate = await bench.debate(judge="j,e")
    assert (debate.verdict.synthesizer_model, "judge_sat" in codes(debate)) == ("e", False)


async def test_with_every_judge_down_there_is_no_verdict_until_a_resume(bench, server):
    server.usually = lambda asked: error(500, "Down") if asked.judging else Act()
    debate = await bench.debate()
    assert (debate.status, debate.verdict) == ("error", None)

    server.usually = lambda asked: Act()
    server.requests.clear()
    debate = await bench.resume(debate)
    assert (debate.status, debate.error, debate.verdict.synthesizer_model) == ("completed", None, "j")
    assert len(server.requests) == 1
    assert "fallback_judge" not in codes(debate)


async def test_weak_points_are_warned_of_once(bench, server):
    bench.configure(a={"maker": "acme"}, b={"maker": "Acme"})
    server.script("a", card("Paris", evidence=[{"source": "S1", "quote": "Paris is the capital."}]))
    debate = await bench.debate(judge="a")
    assert sorted(codes(debate)) == ["judge_sat", "no_sources", "one_maker", "unverified_quotes"]
    assert debate.opening_turns[0].position.evidence[0].verified is False


async def test_a_dissent_that_the_judge_leaves_out_is_given_in_a_seats_own_words(bench, server, two_to_one):
    server.script("j", Act({"answer": "Paris", "dissent": ""}))
    dissent = (await bench.debate(models="a,b,c")).verdict.dissent
    assert dissent == "c argued for “Lyon” in the opening: A thesis in round 0."
