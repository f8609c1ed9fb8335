"""A review through a server, MCP, Python, an archive and an eval."""

import asyncio
import json

import hemicycle
from tests.protocols.review.panel import (
    INJECTION,
    QUERY,
    UNCHECKED,
    finding,
    places,
    review,
    seat,
    usual_panel,
)
from tests.server.harness import refused, serving
from tests.server.mcp.clients import in_process, over_http

PLACES = [("app/db.py", "new", 5), ("app/db.py", "old", 9), None]


def test_the_command_reads_the_repository_here_and_the_server_never_reads_its_own(
    bench, server, repository, monkeypatch
):
    usual_panel(server)
    with serving() as served:
        refused(
            served.post("/api/v1/debates", {"question": "", "protocol": "review"}), 400, "input", "nothing to review"
        )
        refused(
            served.post("/api/v1/debates", {"question": "", "protocol": "review", "diff": "HEAD"}),
            400,
            "input",
            "`diff`",
        )
        monkeypatch.setenv("HEMICYCLE_URL", served.url)
        monkeypatch.setenv("HEMICYCLE_TOKEN", served.token("ann"))
        ran = bench.run("review", "--diff", "HEAD", "-m", "a,b,c", "--json", "--fail-on", "high")
        assert (ran.status, places(hemicycle.Debate.model_validate(ran.json))) == (11, PLACES)
        assert ("def far_from_the_change" in server.requests[0].text, server.requests[0].tools) == (
            True,
            ["read_repository"],
        )
        exported = served.get(f"/api/v1/debates/{ran.json['id']}/export", params={"format": "github"})
        assert len(exported.json()["comments"]) == 2


def test_python_and_an_archive_keep_the_findings(bench, server, repository, tmp_path, monkeypatch):
    usual_panel(server)
    debate = hemicycle.ask("", protocol="review", diff="HEAD", models=["a", "b", "c"])
    assert (places(debate), len(json.loads(hemicycle.to_sarif(debate))["runs"][0]["results"])) == (PLACES, 3)
    (tmp_path / "review.json").write_text(debate.model_dump_json())
    bench.run("debate", "delete", debate.id)
    assert bench.run("debate", "import", tmp_path / "review.json").status == 0
    imported = hemicycle.Debate.model_validate(bench.run("debate", "show", debate.id, "--json").json)
    assert imported.verdict.findings == debate.verdict.findings
    again = hemicycle.ask("", protocol="review", follow_up=debate.id)
    assert [one.since for one in again.verdict.findings] == ["open"] * 3


async def test_an_agent_gets_whole_findings_from_the_most_important_within_its_limit(bench, server, repository):
    many = [finding(f"Missing {n}", severity="low", source="", detail=f"é{n} " * 150) for n in range(60)]
    seat(server, "a", [*many, INJECTION])
    seat(server, "b")
    async with in_process() as agent:
        ended = await agent.debate("", protocol="review", diff="HEAD", no_cross_check=True)
    first, *others = ended["verdict"]["findings"]
    assert (first["location"]["line"], first["fix"], "shortened" in ended) == (5, INJECTION["fix"], False)
    assert ended["verdict"]["more_findings"].startswith(f"{60 - len(others)} more")
    assert 20_000 < len(json.dumps(ended, ensure_ascii=False, separators=(",", ":")).encode()) <= 24_000


async def test_an_agent_over_http_sends_the_diff_and_gets_the_report_of_a_debate(bench, server, repository):
    usual_panel(server)
    with serving() as served:
        async with over_http(served.url, served.admin) as agent:
            assert "`context`" in await agent.refusal("debate_create", question="", protocol="review", diff="HEAD")
            ended = await agent.debate("", protocol="review", context=repository.git("diff").decode())
            debated = await agent.debate(models=["d", "e"])
    assert ended["verdict"]["findings"][0]["location"]["path"] == "app/db.py"
    assert debated["verdict"]["report"] == (await bench.debate(models="d,e")).verdict.report != ""


async def test_the_terminal_shows_the_place_the_code_the_authors_and_the_fix(bench, server, repository):
    usual_panel(server)
    shown = " ".join((await bench.shown(await review(bench))).split())
    assert "F1 SQL injection critical · corroborated · app/db.py:5" in shown
    assert f"> 5 + return {QUERY}" in shown
    assert "Fix: Mend: SQL injection Raised by a, b." in shown
    assert "app/db.py:9 (removed)" in shown


async def test_an_eval_scores_each_member_the_union_and_what_is_backed(bench, server, repository, tmp_path):
    usual_panel(server)
    seat(server, "a", lambda prompt: [INJECTION, UNCHECKED] if "db.run" in prompt else [finding("Noise", "y = 2")])
    seat(server, "b", lambda prompt: [INJECTION] * ("db.run" in prompt))
    seat(server, "c", lambda prompt: [finding("No tests cover the change", source="")] * ("db.run" in prompt))
    (tmp_path / "change.diff").write_bytes(repository.git("diff"))
    (tmp_path / "clean.diff").write_text("--- a/y.py\n+++ b/y.py\n@@ -1 +1 @@\n-y = 1\n+y = 2\n")
    rows = [
        "Our faults",
        "",
        "File;Fault;Quote;Line",
        "change.diff;Injection;;5",
        "change.diff;No check;user.is_admin;",
    ]
    rows += ["change.diff;The change has no tests;;", "change.diff;A race on the cache;;", "clean.diff;;;"]
    (tmp_path / "faults.csv").write_text("\r\n".join(rows))
    command = ["eval", tmp_path / "faults.csv", "-p", "review", "-m", "a,b,c"]
    assert (await asyncio.to_thread(bench.run, *command, "--dry-run", "--json")).json["expected"]["calls"] == 14
    result = (await asyncio.to_thread(bench.run, *command, "--json")).json
    scores = [
        (one["recall"], one["precision"], one["false_alarms"])
        for one in (*result["members"], result["union"], result["backed"])
    ]
    assert scores == [(0.5, 2 / 3, 1), (0.25, 1, 0), (0.25, 1, 0), (0.75, 0.75, 1), (0.25, 1, 0)]
    paid = len(server.requests)
    assert "75% (3 of 4)" in (await asyncio.to_thread(bench.run, *command)).out
    assert len(server.requests) == paid


def test_a_diff_pasted_into_a_chat_is_the_material(bench, server, repository):
    usual_panel(server)
    message = {"role": "user", "content": f"Mind security.\n\n```diff\n{repository.git('diff').decode()}```"}
    with serving() as served:
        reply = served.post("/v1/chat/completions", {"model": "hemicycle/review", "messages": [message]})
        retry = {"x-stainless-retry-count": "1"}
        again = served.post("/v1/chat/completions", {"model": "hemicycle/review", "messages": [message]}, headers=retry)
    assert again.json()["id"] == reply.json()["id"]
    assert "**critical · corroborated** app/db.py:5" in reply.json()["choices"][0]["message"]["content"]
    assert "<question>\nMind security.\n</question>" in server.requests[0].text
