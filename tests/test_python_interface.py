import asyncio
import re
import threading

import pytest

import hemicycle
from hemicycle import Chamber, ScriptedModel
from hemicycle.engine.options import Options
from hemicycle.protocols.registry import declared_options
from tests.loopback.exchange import Act, card, error
from tests.workbench import QUESTION, codes


def test_the_public_names_are_these():
    assert " ".join(hemicycle.__all__) == (
        "AccessError Attachment BatchEstimate BatchProgress BatchResult Chamber Client CustomModel "
        "Debate DebateFailedError DebateList Estimate Event HemicycleError "
        "InputError LimitError LocalModelError NotFoundError Options OverLimitError PendingQuestion ScriptedModel "
        "SearchClosedError ServerError SettingsError StateError StorageError Verdict __version__ ask batch to_docx "
        "to_github "
        "to_html to_markdown to_sarif"
    )
    assert all(getattr(hemicycle, name) for name in hemicycle.__all__)


def test_python_options_are_named_as_the_flags():
    from hemicycle.cli.ask import ask

    flags = {parameter.name for parameter in ask.params} - {
        "dry_run",
        "detach",
        "gate",
        "fail_on",
        "as_json",
        "out",
        "yes",
    }
    assert (
        flags == {"question", *declared_options()} == {"question", *Options.__annotations__} - {"output_type", "tools"}
    )


def test_scripted_models_need_no_settings_and_are_never_passed_off_as_real():
    wavering = ScriptedModel("a", [{"answer": "Lyon"}, {"answer": "Paris", "confidence": 90}])
    steady = ScriptedModel("b", lambda prompt: {"answer": "Paris"})
    broken = ScriptedModel("c", [TimeoutError("too slow")])
    debate = hemicycle.ask(QUESTION, models=[wavering, steady, broken], judge=ScriptedModel("j", [{"answer": "Paris"}]))

    assert (debate.verdict.answer, len(debate.verdict.tally.switches), debate.usage.cost_usd) == ("Paris", 1, 0)
    assert {"scripted", "seat_failed"} <= set(codes(debate))
    assert QUESTION in wavering.prompts[0]


def test_a_seated_scripted_model_can_also_judge():
    debate = hemicycle.ask(QUESTION, models=[ScriptedModel(name, [{"answer": "Paris"}]) for name in "ab"])
    assert (debate.verdict.answer, debate.verdict.synthesizer_model) == ("Paris", "a")


async def test_ask_works_inside_a_running_loop_and_puts_questions_to_its_callback(bench, server):
    server.by_round("a", Act(), card("Paris", question_for_user="When?"), Act())
    debate = hemicycle.ask(QUESTION, on_question=lambda asked: f"{asked[0].question} Now.")
    assert debate.user_answers[0].answer == "When? Now."


def test_ask_raises_when_there_is_no_verdict_and_names_the_stored_debate(bench, server):
    server.script("a", error(402, "No credit"))
    with pytest.raises(hemicycle.DebateFailedError, match="No credit") as raised:
        hemicycle.ask(QUESTION)
    assert raised.value.debate_id == bench.latest_id()
    assert str(raised.value).endswith(f"Go on with `Chamber.resume('{bench.latest_id()[:8]}')`.")
    assert raised.value.resumable


def test_a_scripted_debate_is_not_sent_to_a_command_that_cannot_resume_it(bench):
    with pytest.raises(hemicycle.DebateFailedError) as raised:
        hemicycle.ask(QUESTION, models=[hemicycle.ScriptedModel(name, ["No card."]) for name in "xy"])
    name = raised.value.debate_id[:8]
    shown = bench.run("debate", "show", name)
    for advice in (str(raised.value), shown.out + shown.err):
        assert re.search(rf"Chamber\(scripted=\[...\]\), .*resume\(.{name}", advice)
        assert "debate resume" not in advice


@pytest.mark.parametrize(
    "options", [{"model": "a"}, {"models": [1, 2]}, {"rounds": "x"}, {"persona": "a"}, {"mode": "fast"}]
)
def test_a_wrong_option_is_an_input_error(bench, options):
    with pytest.raises(hemicycle.InputError, match=next(iter(options))):
        hemicycle.ask(QUESTION, **options)


async def test_two_viewers_both_get_every_event_and_a_late_one_too(bench):
    async with Chamber() as chamber, Chamber() as elsewhere:
        debate = await chamber.create(QUESTION)

        async def view(viewer, **options):
            return [event.model_dump(mode="json") async for event in viewer.watch(debate.id, **options)]

        views = await asyncio.gather(view(chamber), view(chamber), view(elsewhere))
        stored = bench.events(debate.id)
        assert views == [stored] * 3
        assert await view(chamber, after=5) == stored[5:]
        assert await view(chamber, after=len(stored)) == []
    assert [event["type"] for event in stored[-2:]] == ["verdict", "debate_end"]
    assert (stored[-1]["rounds"], stored[-1]["total_tokens"] > 0) == (1, True)


async def test_an_end_that_a_resume_superseded_is_left_out(bench, server):
    server.script("a", error(400, "Once"), Act())
    debate = await bench.resume(await bench.debate())
    async with Chamber() as chamber:
        ends = [event.status async for event in chamber.watch(debate.id) if event.type == "debate_end"]
    assert ends == ["completed"]


async def test_a_debate_goes_on_when_its_waiter_gives_up(bench, server):
    given_up = threading.Event()
    server.script("j", Act(held_until=given_up))
    async with Chamber() as chamber:
        debate = await chamber.create(QUESTION)
        assert (await chamber.wait(debate.id, timeout=0.01)).status in ("created", "running")
        given_up.set()
        assert (await chamber.wait(debate.id)).status == "completed"


async def test_a_cancelled_debate_keeps_what_was_paid_for(bench, server):
    server.script("j", Act(delay=60), Act())
    async with Chamber() as chamber:
        debate = await chamber.create(QUESTION)
        await asyncio.to_thread(server.wait_for, 5)
        assert (await chamber.cancel(debate.id)).status == "cancelled"
        assert [summary.id for summary in (await chamber.list(status="cancelled")).debates] == [debate.id]
    assert ((await bench.resume(debate)).status, len(server.requests)) == ("completed", 6)


async def test_scripted_models_belong_to_their_own_debate(bench, server):
    async with Chamber() as chamber:
        panels = [[ScriptedModel(name, [{"answer": word}]) for name in "ab"] for word in ("one", "two")]
        started = await asyncio.gather(
            *(chamber.create(QUESTION, models=panel) for panel in panels), chamber.create(QUESTION)
        )
        assert [(await chamber.wait(debate.id)).verdict.answer for debate in started] == ["one", "two", "Paris"]
        followed = await chamber.create("And then?", follow_up=started[0].id)
        assert (await chamber.wait(followed.id)).verdict.answer == "one"


@pytest.mark.parametrize("steps", [0, 1, 5, 50])
async def test_no_debate_outlives_its_chamber_or_is_left_running_by_a_cancelled_caller(bench, server, steps):
    server.usually = lambda asked: Act(delay=60)
    async with Chamber() as chamber:
        creating, dropped = (asyncio.create_task(chamber.create(QUESTION)) for _ in range(2))
        for _ in range(steps):
            await asyncio.sleep(0)
        dropped.cancel()
    await asyncio.gather(creating, dropped, return_exceptions=True)
    async with Chamber() as chamber:
        assert {summary.status for summary in (await chamber.list()).debates} <= {"interrupted"}
