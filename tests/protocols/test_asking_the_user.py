import asyncio

import pytest

from hemicycle import Chamber, InputError, StateError
from tests.loopback.exchange import Act, card
from tests.workbench import QUESTION, codes

ASKING = card("Paris", question_for_user="In which year?")


@pytest.fixture
async def paused(bench, server):
    server.by_round("a", Act(), ASKING, Act())
    return await bench.debate(no_questions=False)


async def test_a_question_pauses_the_debate_and_its_answer_brings_another_round(server, paused):
    assert (paused.status, len(server.requests)) == ("paused", 4)
    assert [(asked.question, asked.asked_by) for asked in paused.pending_questions] == [("In which year?", "a")]

    async with Chamber() as chamber:
        await chamber.answer(paused.id, "In 1789")
        debate = await chamber.wait(paused.id)
    assert (len(debate.rounds), debate.pending_questions, debate.usage.calls) == (2, [], 7)
    assert [(reply.question, reply.answer) for reply in debate.user_answers] == [("In which year?", "In 1789")]
    assert all("In 1789" in asked.last for asked in server.requests[4:])


async def test_a_skipped_question_adds_no_round(paused):
    async with Chamber() as chamber:
        await chamber.answer(paused.id, None)
        debate = await chamber.wait(paused.id)
    assert (debate.status, len(debate.rounds), "question_skipped" in codes(debate)) == ("completed", 1, True)


async def test_resume_leaves_a_pause_alone_until_it_expires(bench, server, paused):
    assert (await bench.resume(paused)).status == "paused"

    bench.configure("[debate]\nquestion_timeout = 0.001")
    debate = await bench.resume(await bench.debate(no_questions=False))
    assert (debate.status, "question_expired" in codes(debate)) == ("completed", True)


async def test_an_answer_goes_one_round_past_the_cap_and_no_further(bench, server):
    server.by_round("a", ASKING)
    debate = await bench.debate(no_questions=False, rounds=1)
    async with Chamber() as chamber:
        await chamber.answer(debate.id, "Now")
        debate = await chamber.wait(debate.id)
    assert (debate.status, len(debate.rounds)) == ("completed", 2)


async def test_by_default_python_never_pauses(bench, server):
    server.by_round("a", ASKING)
    assert (await bench.debate()).status == "completed"
    assert not any("question_for_user" in str(asked.body) for asked in server.requests)


@pytest.mark.parametrize(
    ("answer", "message"), [(" ", "empty"), ("x" * 10_001, "10,001 characters and the limit is 10,000")]
)
async def test_a_bad_answer_leaves_the_debate_waiting(paused, answer, message):
    async with Chamber() as chamber:
        with pytest.raises(InputError, match=message):
            await chamber.answer(paused.id, answer)
        assert (await chamber.get(paused.id)).pending_questions == paused.pending_questions


async def test_of_two_answers_at_once_one_is_taken(paused):
    async with Chamber() as one, Chamber() as other:
        results = await asyncio.gather(one.answer(paused.id, "x"), other.answer(paused.id, "y"), return_exceptions=True)
        debate = await one.wait(paused.id)
    assert sum(isinstance(result, StateError) for result in results) == 1
    assert (len(debate.user_answers), debate.usage.calls) == (1, 7)


async def test_a_debate_cancelled_while_paused_asks_again_when_resumed(bench, paused):
    async with Chamber() as chamber:
        assert (await chamber.cancel(paused.id)).pending_questions == []
    assert [asked.question for asked in (await bench.resume(paused)).pending_questions] == ["In which year?"]


async def test_a_pause_counts_neither_against_the_deadline_nor_as_running_time(bench, server):
    server.by_round("a", Act(), ASKING, Act())
    async with Chamber() as chamber:
        debate = await chamber.wait((await chamber.create(QUESTION, no_questions=False, deadline=3)).id)
        await asyncio.sleep(3)
        await chamber.answer(debate.id, "Now")
        debate = await chamber.wait(debate.id)
    assert (len(debate.rounds), debate.verdict.synthesizer_model) == (2, "j")
    assert debate.stats.total_duration_ms <= (debate.completed_at - debate.created_at).total_seconds() * 1000 - 2900
