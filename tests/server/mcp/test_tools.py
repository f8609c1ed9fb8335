"""Each tool, as an agent uses it."""

import asyncio
import json
import re
import threading

import pytest
from mcp.shared.exceptions import MCPError

from hemicycle import Debate
from hemicycle.server.mcp import arguments, tools
from hemicycle.server.mcp.replies import MOST_BYTES
from tests.loopback.exchange import Act, card, error
from tests.protocols.cast import LEASE, OBJECTION, QUOTE, Cast
from tests.server.mcp.clients import in_process
from tests.workbench import QUESTION

pytestmark = pytest.mark.usefixtures("bench")

HELD = Act(delay=600)


async def test_a_verdict_is_compact_and_keeps_the_vote_the_dissent_and_the_cost(server):
    server.by_round("b", card("Lyon"))
    async with in_process() as agent:
        ended = await agent.debate(max_rounds=1, choices=["Paris", "Lyon"])
        assert await agent.call("debate_status", debate_id=ended["debate_id"][:8]) == ended
    verdict = ended["verdict"]
    assert (ended["status"], verdict["dissent"].split("\n\n")[0]) == ("completed", "It may not scale.")
    assert verdict["answer"] in verdict["tally"]["final"] == {"Paris": 1, "Lyon": 1}
    assert ended["usage"]["calls"] == len(server.requests)
    assert ended["usage"]["cost_usd"] > 0
    assert "debate_report" in ended["next"]
    assert len(json.dumps(ended)) < 2000


async def test_advicerooms_clients_find_their_arguments_and_fields():
    seats = [{"provider": "llmaas", "model": "c"}, {"provider": "openai", "model": "d"}]
    async with in_process() as agent:
        given = {"participants": seats, "persona_overrides": {"d": "innovator"}, "mode": None, "max_rounds": 0}
        created = await agent.call("debate_create", question=QUESTION, **given)
        await agent.call("debate_wait", debate_id=created["debate_id"])
        status = await agent.call("debate_status", debate_id=created["debate_id"])
        listed, models, health, about = [
            await agent.call(tool) for tool in ("debate_list", "provider_list", "system_health", "system_about")
        ]
    assert {reply["status"] for reply in (created, listed, models, health, about)} == {"ok"}
    assert [seat["model"] for seat in created["participants"]] == ["c", "d"]
    assert created["participants"][1]["persona"] == "Innovator"
    assert (status["id"], status["phase"], len(status["rounds"])) == (created["debate_id"], "completed", 1)
    assert {"type", "confidence", "summary", "agreement_points", "recommendation"} <= set(status["verdict"])
    line = {"debate_id": status["id"], "question": QUESTION, "status": "completed", "participants": 2, "rounds": 1}
    assert line.items() <= listed["debates"][0].items()
    assert [model["id"] for model in models["categories"][models["default_category"]]["models"]] == [*"abcdej"]
    assert "gpt-54" in models["not_ready"]["OPENAI_API_KEY"]
    assert health["services"]["llm_router"] == {"status": "ok", "models_count": 6}
    assert about["tools_count"] == len(about["tools"]) == len(tools.toolset(files=True))


async def test_context_is_a_source_whose_quotes_are_checked(server):
    quotes = [{"source": "S1", "quote": QUOTE}, {"source": "S1", "quote": "The tenant may keep a horse."}]
    server.script("j", Act({"evidence": quotes}))
    async with in_process() as agent:
        ended = await agent.debate("May I sublet?", context=LEASE)
    assert ended["question"] == "May I sublet?"
    assert [quote["verified"] for quote in ended["verdict"]["evidence"]] == [True, False]
    assert [(source["id"], source["title"]) for source in ended["sources"]] == [("S1", "context")]
    assert "unverified_quotes" in [warning["code"] for warning in ended["warnings"]]


async def test_a_council_reads_files(server, tmp_path):
    Cast(server)
    (tmp_path / "lease, signed.txt").write_text(LEASE)
    async with in_process() as agent:
        ended = await agent.debate("May I sublet?", protocol="council", files=str(tmp_path / "lease, signed.txt"))
    assert (ended["verdict"]["dissent"], ended["sources"][0]["coverage"]) == (OBJECTION, "whole")


async def test_research_that_was_never_approved_opens_with_its_caveat(server):
    Cast(server).on("criticise", {"score": 2, "instructions": ["Look again."]})
    async with in_process() as agent:
        ended = await agent.debate("May I sublet?", protocol="research", context=LEASE, passes=1)
    assert list(ended["verdict"])[:2] == ["caveat", "answer"]


async def test_a_hypothesis_gives_its_ruling_from_every_repeat(server):
    Cast(server).on("grade", {"grade": "NUANCED"})
    async with in_process() as agent:
        ended = await agent.debate("Sharding helps.", protocol="hypothesis", judge="c,d", repeats=3, max_rounds=1)
    assert (ended["verdict"]["answer"], ended["verdict"]["action"]) == ("NUANCED", "needs_approval")
    assert ended["verdict"]["grades"] == {"c": ["NUANCED"] * 3, "d": ["NUANCED"] * 3}
    assert sorted(asked.model for asked in server.requests if asked.model in "cd") == [*"cccddd"]


async def test_a_dry_run_gives_the_price_and_starts_nothing(server):
    async with in_process() as agent:
        estimate = await agent.call("debate_create", question=QUESTION, dry_run=True, models='["c", "d"]')
        assert (await agent.call("debate_list"))["total"] == len(server.requests) == 0
    assert [seat["model"] for seat in estimate["participants"]] == ["c", "d"]
    assert 0 < estimate["expected"]["cost_usd"] < estimate["worst"]["cost_usd"]


async def test_a_wait_reports_progress_and_is_cut_to_the_longest(server, monkeypatch):
    monkeypatch.setattr(arguments, "LONGEST_WAIT", 0.5)
    monkeypatch.setattr(tools, "_PROGRESS_SECONDS", 0.02)
    server.script("a", HELD)
    seen = []

    async def note(progress, total, message):
        seen.append((progress, total, message))

    async with in_process() as agent:
        asked = {"debate_id": await agent.start(), "seconds": 3600}
        result = await agent.client.call_tool("debate_wait", asked, progress_callback=note)
    assert (result.is_error, result.structured_content["status"]) == (False, "running")
    assert "debate_wait" in result.structured_content["next"]
    assert seen == sorted(set(seen))
    assert (seen[-1][1], seen[-1][2].partition(":")[0]) == (0.5, "opening")


async def test_a_debate_outlives_a_wait_that_the_client_gave_up(server):
    given_up = threading.Event()
    server.script("j", Act(held_until=given_up))
    async with in_process() as agent:
        debate_id = await agent.start()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(agent.call("debate_wait", debate_id=debate_id), 0.05)
        given_up.set()
        assert (await agent.call("debate_wait", debate_id=debate_id))["status"] == "completed"


async def test_a_failed_debate_names_its_cause_and_resumes_without_paying_twice(server):
    server.script("b", error(401, "Incorrect API key provided"))
    async with in_process() as agent:
        failed = await agent.debate()
        assert (failed["status"], failed["verdict"]) == ("error", None)
        assert "LOOPBACK_KEY" in failed["error"]
        assert "debate_resume" in failed["next"]
        server.script("b", Act())
        await agent.call("debate_resume", debate_id=failed["debate_id"])
        assert (await agent.call("debate_wait", debate_id=failed["debate_id"]))["verdict"]["answer"] == "Paris"
    assert [asked.round for asked in server.to("a")].count(0) == 1


async def test_a_cancelled_debate_cannot_be_cancelled_or_answered(server):
    server.script("a", HELD)
    async with in_process() as agent:
        debate_id = await agent.start()
        assert (await agent.call("debate_cancel", debate_id=debate_id))["status"] == "cancelled"
        assert "See debate_status" in await agent.refusal("debate_cancel", debate_id=debate_id)
        assert "not waiting" in await agent.refusal("debate_answer", debate_id=debate_id, answer="Now")


async def test_a_question_pauses_only_when_allowed_and_can_be_skipped(server):
    server.by_round("a", Act(), card("Paris", question_for_user="In which year?"), Act())
    async with in_process() as agent:
        assert (await agent.debate())["status"] == "completed"
        debate_id = (await agent.debate(ask_user=True))["debate_id"]
        assert "`skip`" in await agent.refusal("debate_answer", debate_id=debate_id)
        await agent.call("debate_answer", debate_id=debate_id, skip=True)
        ended = await agent.call("debate_wait", debate_id=debate_id)
    assert "question_skipped" in [warning["code"] for warning in ended["warnings"]]


async def test_a_list_is_searched_and_paged():
    async with in_process() as agent:
        ids = [await agent.start(question) for question in ("Is Pluto a planet?", "Is Eris a planet?", QUESTION)]
        first = await agent.call("debate_list", q="planet", limit=1)
        second = await agent.call("debate_list", q="planet", limit=1, cursor=first["next_cursor"])
    assert [page["debates"][0]["debate_id"] for page in (first, second)] == [ids[1], ids[0]]
    assert (first["total"], "next_cursor" in second) == (2, False)


async def test_a_long_debate_is_read_whole_in_replies_that_no_client_cuts(server):
    long = "".join(f"第{number}点很重要。" for number in range(1500))
    server.script("j", Act({"report": long + "THE END", "dissent": long, "summary": "\x1b[31mRed"}, tokens=(9, 9)))
    async with in_process() as agent:
        ended = await agent.debate()

        async def read(form):
            texts, more = [], "page 1"
            while found := re.search(r"page (\d+)", more):
                asked = {"debate_id": ended["id"], "page": int(found[1]), "format": form}
                text, more = [part.text for part in (await agent.client.call_tool("debate_report", asked)).content]
                assert len((text + more).encode()) <= MOST_BYTES < 25_000
                texts.append(text)
            return "".join(texts)

        assert long + "THE END" in await read("markdown")
        assert Debate.model_validate_json(await read("json")).verdict.dissent == long
        assert "from 1 to" in await agent.refusal("debate_report", debate_id=ended["id"], page=99)
    assert len(json.dumps(ended, ensure_ascii=False, separators=",:").encode()) <= MOST_BYTES
    assert (ended["verdict"]["summary"], ended["verdict"]["dissent"][:1000]) == ("Red", long[:1000])
    assert "debate_report" in ended["shortened"]


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        ({"question": " "}, "The question is empty. Give one"),
        ({"question": None}, "`question` is missing"),
        ({"question": "?" * 50_001}, "the limit is 50,000"),
        ({"bugdet": 1}, "Did you mean budget?"),
        ({"budget": -1}, "`budget` should be greater than 0"),
        ({"max_rounds": 21}, "`max_rounds` should be less than or equal to 20"),
        ({"mode": "slow"}, "'standard', 'parallel' or 'blitz'"),
        ({"models": ["a", "nobody"]}, "provider_list lists them"),
        ({"models": ["a", "b"], "participants": [{"model": "c"}]}, "only one of them"),
        ({"protocol": "council", "max_rounds": 2}, "`max_rounds` is for debate, hypothesis and poll, not for"),
        ({"repeats": 3}, "`repeats` is for hypothesis, not for debate"),
        ({"level": "complex"}, 'use `protocol: "council"`'),
        ({"files": ["/no/such/file.txt"]}, "/no/such/file.txt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_bad_arguments_are_refused_in_the_tools_own_words(server, given, remedy):
    async with in_process() as agent:
        assert remedy in await agent.refusal("debate_create", **{"question": QUESTION} | given)
    assert server.requests == []


async def test_an_unknown_tool_or_debate_is_refused():
    async with in_process() as agent:
        assert "debate_list" in await agent.refusal("debate_wait", debate_id="0123")
        with pytest.raises(MCPError, match="Did you mean debate_create"):
            await agent.client.call_tool("debate_creat", {})


async def test_with_no_model_nothing_is_downloaded_and_each_tool_names_the_command(bench):
    (bench.home / "hemicycle.toml").unlink()
    async with in_process() as agent:
        said = [
            await agent.refusal("debate_create", question=QUESTION),
            (await agent.call("debate_create", question=QUESTION, dry_run=True))["next"],
            (await agent.call("provider_list"))["next"],
            (await agent.call("system_health"))["services"]["llm_router"]["message"],
        ]
    assert all("`hemicycle models pull" in words for words in said)
    assert list(bench.home.parent.rglob("*.gguf*")) == []


async def test_a_fault_is_logged_and_its_text_is_kept_from_the_caller(monkeypatch, caplog):
    monkeypatch.setattr(tools.replies, "listed", lambda page: {}["a secret"])
    async with in_process() as agent:
        assert "a secret" not in await agent.refusal("debate_list")
    assert "a secret" in caplog.text


async def test_a_dummy_argument_and_the_command_lines_names_are_taken(server):
    async with in_process() as agent:
        assert await agent.call("provider_list", random_string="x") == await agent.call("provider_list")
        assert (await agent.debate(rounds=1, effort="low"))["status"] == "completed"
    assert {asked.body["reasoning_effort"] for asked in server.requests} == {"low"}
    assert arguments.Create.checked({"question": "Why?", "rounds": 4}).options()["rounds"] == 4
