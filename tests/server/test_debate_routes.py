import base64

import pytest

from hemicycle.client.connection import _error_kind
from hemicycle.core import errors, wire
from hemicycle.core.debate import Debate, DebateSummary
from hemicycle.engine.options import Options
from hemicycle.server.debates import NewDebate
from tests.loopback.exchange import Act, card, error
from tests.protocols.cast import LEASE, Cast
from tests.server.harness import refused, serving
from tests.workbench import QUESTION


@pytest.mark.parametrize("prefix", ["/admin/api", "/api/v1"])
def test_an_adviceroom_client_creates_a_debate_and_follows_it(served, server, prefix):
    body = {
        "question": QUESTION,
        "participants": [{"provider": "llmaas", "model": "c"}, {"provider": "openai", "model": "d"}],
        "mode": "standard",
        "persona_overrides": {"c": "innovator"},
        "config": {"max_rounds": 2, "tools_enabled": False, "synthesizer_model": "e", "unknown": 1},
    }
    created = served.post(f"{prefix}/debates", body).json()
    debate_id = created["debate_id"]
    stream_url = f"{prefix}/debates/{debate_id}/stream"
    assert created.pop("expected")["cost_usd"] > 0
    assert created == {
        "warnings": [],
        "status": "ok",
        "debate_id": debate_id,
        "question": QUESTION,
        "participants": 2,
        "stream_url": stream_url,
    }
    assert '"debate_end"' in served.get(stream_url).text.splitlines()[-1]
    assert not any(asked.tools for asked in server.requests)

    progress = served.get(f"{prefix}/debates/{debate_id[:8]}/status").json()["debate"]
    assert (progress["status"], progress["current_round"], progress["max_rounds"]) == ("completed", 1, 2)
    assert (progress["verdict"]["type"], progress["verdict"]["synthesizer_model"]) == ("consensus", "e")
    seat = progress["participants"][0]
    assert (seat["id"], seat["persona"], seat["turns_ok"], seat["last_confidence"]) == ("c", "Innovator", 2, 70)


def test_each_prefix_has_its_own_shape(served):
    debate_id = served.finished()
    bare = served.get(f"/api/v1/debates/{debate_id}").json()
    assert Debate.model_validate(bare).verdict.answer == "Paris"
    assert served.get(f"/admin/api/debates/{debate_id}").json() == {"status": "ok", "source": "store", "debate": bare}
    [full], [counted] = (served.get(f"{prefix}/debates").json()["debates"] for prefix in ("/admin/api", "/api/v1"))
    assert set(full) == {*DebateSummary.model_fields, "source"}
    assert [seat["model_id"] for seat in full["participants"]] == ["a", "b"]
    assert counted == full | {"participants": 2, "rounds": 1}


@pytest.mark.parametrize(("protocol", "rounds"), [("council", 1), ("research", 2)])
def test_other_protocols_run_on_attachments(bench, server, protocol, rounds):
    Cast(server)
    bench.configure('[search]\nbackend = "none"')
    files = [
        {"name": "lease.txt", "text": LEASE},
        {"name": "rent.csv", "data": base64.encodebytes(b"a,b\n" * 30).decode()},
    ]
    with serving() as served:
        debate_id = served.finished("May I sublet?", protocol=protocol, attachments=files)
        debate = served.get(f"/api/v1/debates/{debate_id}").json()
        assert (debate["status"], debate["details"]["protocol"]) == ("completed", protocol)
        assert [source["title"] for source in debate["sources"]] == ["lease.txt", "rent.csv"]
        assert served.get(f"/api/v1/debates/{debate_id}/status").json()["debate"]["max_rounds"] == rounds
        assert {act["type"] for act in served.get("/admin/api/llm-activity").json()["logs"]} == {"turn", "verdict"}


def test_the_body_has_every_option():
    renamed = {"file": "attachments", "no_questions": "ask_user"}
    missing = {renamed.get(name, name) for name in Options.__annotations__} - set(NewDebate.model_fields)
    # A server opens no repository, and takes no Python object.
    assert missing == {"diff", "staged", "output_type", "tools"}


def test_an_estimate_calls_and_stores_nothing(served, server):
    estimate = served.post("/api/v1/debates/estimate", {"question": QUESTION, "rounds": 4}).json()
    assert (estimate["max_rounds"], estimate["judge"], estimate["expected"]["calls"] > 0) == (4, "j", True)
    assert (server.requests, served.get("/api/v1/debates").json()["total"]) == ([], 0)


def test_an_idempotency_key_starts_one_debate(served):
    def post(question):
        return served.post("/api/v1/debates", {"question": question}, headers={"Idempotency-Key": "once"})

    assert post(QUESTION).json() == post(QUESTION).json()
    assert refused(post("Another question?"), 409, "state", "idempotency key")
    assert served.get("/api/v1/debates").json()["total"] == 1


def test_a_list_is_paged_and_searched(served):
    ids = [served.finished(f"Is {name} a planet?") for name in ("Pluto", "Cérès", "Mars")]

    def page(**query):
        found = served.get("/api/v1/debates", params=query).json()
        return [debate["id"] for debate in found["debates"]], found["total"], found["next_cursor"]

    first, total, cursor = page(limit=2)
    assert (first, total, page(limit=2, cursor=cursor)) == ([ids[2], ids[1]], 3, ([ids[0]], 3, None))
    assert (page(q="ceres"), page(status="paused")) == (([ids[1]], 1, None), ([], 0, None))
    assert refused(served.get("/api/v1/debates?cursor=x"), 400, "input", "cursor")


@pytest.mark.parametrize(("answer", "kept"), [("In 1789", ["In 1789"]), (None, [])])
def test_a_question_is_answered_or_skipped(served, asking, answer, kept):
    debate_id = served.paused()
    [waiting] = served.get("/api/v1/debates/active").json()["active_debates"]
    assert waiting["pending_questions"][0]["question"] == "In which year?"
    path = f"/api/v1/debates/{debate_id}"
    assert refused(served.post(f"{path}/answer", {}), 400, "input", "`answer` is missing")
    assert served.post(f"{path}/answer", {"answer": answer}).json()["debate"]["pending_questions"] == []
    assert served.events(debate_id)[-1]["status"] == "completed"
    assert [given["answer"] for given in served.get(path).json()["user_answers"]] == kept
    assert refused(served.post(f"{path}/answer", {"answer": answer}), 409, "state")


def test_a_debate_is_cancelled_resumed_and_deleted(served, server):
    server.script("j", Act(delay=600), Act())
    debate_id = served.create()
    path = f"/api/v1/debates/{debate_id[:8]}"
    server.wait_for(5)
    assert refused(served.post(f"{path}/resume"), 409, "state")
    assert served.post(f"{path}/cancel").json()["debate"]["status"] == "cancelled"
    assert refused(served.post(f"{path}/cancel"), 409, "state")
    assert served.post(f"{path}/resume", {"budget": 5}).json()["debate_id"] == debate_id
    events = served.events(debate_id)
    assert [event["budget"] for event in events if event["type"] == "debate_resumed"] == [5]
    assert [event["status"] for event in events if event["type"] == "debate_end"] == ["completed"]
    assert served.request("DELETE", path).json() == {"status": "ok", "debate_id": debate_id, "deleted_from": ["store"]}
    assert refused(served.get(path), 404, "not_found")


@pytest.mark.parametrize(("form", "extension"), [("markdown", "md"), ("html", "html"), ("json", "json")])
def test_an_export_is_a_file_that_can_run_nothing(served, form, extension):
    debate_id = served.finished("Is <script>alert(1)</script> safe in '; DROP TABLE debates; --?")
    reply = served.get(f"/api/v1/debates/{debate_id}/export", params={"format": form})
    assert reply.headers["content-disposition"] == f'attachment; filename="debate-{debate_id[:8]}.{extension}"'
    assert reply.headers["content-security-policy"].startswith("sandbox; default-src 'none'")
    assert form in reply.headers["content-type"]
    assert "DROP TABLE" in reply.text
    assert form != "html" or "<script>" not in reply.text


def test_activity_shows_turns_and_failures_newest_first(served, server):
    server.script("b", error(401, "Wrong key"))
    debate_id = served.finished()
    last, *turns = served.get("/admin/api/llm-activity").json()["logs"]
    assert (last["type"], last["debate_id"], last["status"]) == ("error", debate_id, "error")
    shown = {turn["participant"]: (turn["status"], turn["confidence"], bool(turn["error"])) for turn in turns}
    assert shown == {"a": ("ok", 70, False), "b": ("error", 0, True)}
    assert served.get("/admin/api/llm-activity?limit=1").json()["logs"] == [last]


@pytest.mark.parametrize("code", wire.ERRORS)
def test_an_error_keeps_its_kind_on_the_way_to_a_client(code):
    kind, status = wire.ERRORS[code]
    reply = wire.ErrorReply.of(kind("Why."))
    assert (reply.code, reply.http_status, _error_kind(reply.code, reply.http_status)) == (code, status, kind)


def test_an_error_of_a_later_release_is_a_server_error():
    assert _error_kind("new", 418) is errors.ServerError


def test_a_remedy_names_fields_and_comes_as_data_too(served):
    reply = served.post("/api/v1/debates", {"question": "Why?", "protocol": "poll", "rounds": 2})
    assert refused(reply, 400, "input", "`rounds`", "`escalate`")
    assert (reply.json()["option"], reply.json()["resumable"]) == ("rounds", False)
    assert [part["option"] for part in reply.json()["parts"] if part["option"]] == ["rounds", "escalate"]


def test_a_list_tells_a_verdict_that_went_against_the_vote(served, server):
    server.by_round("c", card("Lyon"))
    server.script("j", card("Lyon"))
    served.finished(models=["a", "b", "c"], rounds=1)
    verdict = served.get("/api/v1/debates").json()["debates"][0]["verdict"]
    assert (verdict["answer"], verdict["overruled_vote"]) == ("Lyon", True)
