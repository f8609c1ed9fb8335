import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.archives.made_up import ID, archive, saved


def imported(served, value, token=None, prefix="/api/v1"):
    reply = served.post(f"{prefix}/debates/import", value, token)
    assert reply.status_code == 200, reply.text
    return reply.json()


@pytest.mark.parametrize("prefix", ["/api/v1", "/admin/api"])
def test_the_importer_becomes_the_owner(served, prefix):
    ada, bob = served.token("ada"), served.token("bob")
    reply = imported(served, archive(), ada, prefix)
    path = f"/api/v1/debates/{reply['debate_id']}"
    assert (reply["status"], reply["debate"]["owner"]) == ("ok", "ada")
    assert served.get(path, ada).json() == reply["debate"]
    assert served.get(f"{path}/status", ada).json()["debate"]["status"] == "completed"
    assert served.get("/admin/api/llm-activity", ada).status_code == 200
    assert served.get(path, bob).status_code == 404
    assert served.post(f"{prefix}/debates/import", archive(), served.token("eve", "read")).status_code == 403


def test_the_reply_is_the_same_whether_or_not_another_owner_holds_the_id(served):
    ada = served.token("ada")
    when_free = imported(served, archive(), ada)
    served.request("DELETE", f"/api/v1/debates/{when_free['debate_id']}", ada)
    assert imported(served, archive(question="A secret?"))["debate_id"] == ID
    assert imported(served, archive(), ada) == when_free


def test_the_same_import_many_times_at_once_stores_one_debate(served):
    ada = served.token("ada")
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: imported(served, archive(), ada), range(4)))
    replies.append(imported(served, replies[0]["debate"], ada))
    assert sum("already_stored" not in reply["debate"]["metadata"] for reply in replies) == 1
    assert served.get("/api/v1/debates").json()["total"] == 1


def test_a_follow_up_keeps_its_parent_and_no_cost_is_charged(served, bench):
    first = served.create()
    served.events(first)
    exported = served.get(f"/api/v1/debates/{first}").json() | {"usage": {"cost_usd": 500}}
    ada = served.token("ada", monthly_budget_usd=5)
    child = imported(served, exported | {"id": str(uuid.uuid4()), "parent_id": first}, ada)
    assert child["debate"]["parent_id"] == imported(served, exported, ada)["debate_id"]
    assert bench.sql("SELECT * FROM spending WHERE owner = 'ada'") == []
    assert served.events(served.create(token=ada, follow_up=child["debate_id"]), ada)[-1]["status"] == "completed"


def test_an_unfinished_debate_is_never_taken_up(served, server):
    imported(served, archive(status="running", phase="debate", verdict=None))
    assert served.events(ID)[-1]["status"] == "interrupted"
    assert served.get("/api/v1/debates/active").json()["total"] == 0
    refused = served.post(f"/api/v1/debates/{ID}/resume")
    assert (refused.status_code, "imported unfinished" in refused.text, server.requests) == (409, True, [])


@pytest.mark.parametrize("body", ["", "[]", "{", json.dumps([archive()] * 2), json.dumps(archive(format_version=9))])
def test_a_body_that_is_not_one_debate_is_refused(served, body):
    assert served.request("POST", "/api/v1/debates/import", content=body).status_code == 400


def test_the_command_imports_into_a_server(served, bench, monkeypatch):
    monkeypatch.setenv("HEMICYCLE_URL", served.url)
    monkeypatch.setenv("HEMICYCLE_TOKEN", served.token("ada"))
    found = bench.run("debate", "import", saved(archive()), saved(archive()), "--json").json["debates"]
    assert [entry["already_stored"] for entry in found] == [False, True]
    assert served.get(f"/api/v1/debates/{found[0]['id']}").json()["metadata"]["imported"]["from"] == "adviceroom"
