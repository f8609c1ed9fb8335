"""A batch whose table the server holds."""

import base64
import csv
import io
import json
from collections import Counter
from datetime import date
from pathlib import Path
from threading import Event

import openpyxl
import pytest

from hemicycle.store import uploads
from tests.batches.conftest import ASKING, QUESTION, asked_about, label, number_in, write_tickets
from tests.loopback.exchange import Act, error
from tests.server.harness import refused, serving, serving_in_child, until

UPLOADS = "/api/v1/uploads"


def body(name="tickets.csv", limit=None, **options):
    table = {"name": name, "data": base64.b64encode(Path(name).read_bytes()).decode()}
    return {"table": table, "debate": {"question": QUESTION, "choices": ["yes", "no"], **options}, "limit": limit}


def start(served, token=None, **more):
    reply = served.post(UPLOADS, body(**more), token)
    assert reply.status_code == 200, reply.text
    return f"{UPLOADS}/{reply.json()['id']}"


def ended(served, path):
    until(lambda: served.get(path).json()["status"] in ("finished", "stopped"))
    return served.get(path).json()


def asked_twice(server):
    return [
        call for call, times in Counter((one.model, number_in(one)) for one in server.requests).items() if times > 1
    ]


def test_it_gives_the_doubtful_rows_first_and_the_commands_own_file(either_database, bench, server, monkeypatch):
    write_tickets(21)
    Path("tickets.csv").write_text(Path("tickets.csv").read_text() + "22,\n23,ticket 10\n")
    with serving() as served:
        ann = served.token("ann")
        trial = start(served, ann, limit=5)
        assert ended(served, trial)["answered"] == 5
        assert served.post(f"{UPLOADS}/estimate", body(), ann).json()["to_ask"] == 16
        assert served.get(f"{trial}/estimate").json()["to_ask"] == 16
        path = start(served, ann)
        assert path == trial
        upload = ended(served, path)
        assert [upload[name] for name in ("status", "answered", "failed", "needs_review")] == ["finished", 22, 1, 4]
        assert upload["cost_usd"] == pytest.approx(served.get("/admin/api/spending").json()["total"]["cost_usd"])
        rows = served.get(f"{path}/rows", params={"limit": 6}).json()["rows"]
        assert [row["number"] for row in rows] == [10, 20, 23, 22, 1, 2]
        assert (rows[0]["cells"], rows[0]["answer"], rows[0]["doubts"]) == (
            ["ticket 10"],
            {"answer": "yes"},
            ["seats_differ"],
        )
        assert (start(served, ann), ended(served, path)["answered"], asked_twice(server)) == (path, 22, [])

        monkeypatch.setenv("HEMICYCLE_URL", served.url)
        monkeypatch.setenv("HEMICYCLE_TOKEN", ann)
        assert (served.get(f"{path}/export").text, asked_twice(server)) == (bench.run(*ASKING).out, [])

        assert rows[0]["votes"] == {"answer": {"a": "yes", "b": "no", "c": "yes"}}
        write_tickets(5)
        shorter = start(served, ann)
        assert (ended(served, shorter)["answered"], asked_twice(server)) == (5, [])
        assert served.request("DELETE", path, ann).status_code == 200
        assert (served.get(path).status_code, len(bench.sql("SELECT id FROM debates"))) == (404, 5)
        assert [one["id"] for one in served.get(UPLOADS).json()["uploads"]] == [shorter.rpartition("/")[2]]


def test_a_killed_server_takes_it_up_and_pays_again_only_for_calls_in_flight(bench, server):
    write_tickets(40)
    server.usually = lambda asked: Act(delay=60) if number_in(asked) == 25 else label(asked)
    with serving_in_child() as served:
        path = start(served)
        until(lambda: served.get(path).json()["answered"] == 39)
        served.kill()
        server.usually = label
        bench.sql("UPDATE uploads SET held_until = held_until - ?", uploads.LEASE_SECONDS)
        served.start()
        assert ended(served, path)["answered"] == 40
    assert sorted(asked_twice(server)) == [("a", 25), ("b", 25)]


def test_two_servers_run_it_once_and_either_stops_it(either_database, bench, server):
    write_tickets(40)
    go = Event()
    server.usually = lambda asked: Act(label(asked).fields, held_until=go)
    with serving() as one, serving() as other:
        path = start(one)
        server.wait_for(32)
        assert refused(other.request("DELETE", path), 409, "state", "Stop it first")
        assert refused(other.post(f"{path}/resume", {"budget": 5}), 409, "state", "a different budget")
        assert other.post(f"{path}/stop").json()["status"] == "stopping"
        ((lease,),) = bench.sql("SELECT held_until FROM uploads")
        until(lambda: bench.sql("SELECT held_until FROM uploads")[0][0] > lease + 1)
        go.set()
        assert (ended(one, path)["status"], asked_about(server)) == ("stopped", list(range(1, 17)))
        assert list(csv.DictReader(io.StringIO(one.get(f"{path}/export").text)))[-1]["error"].startswith("Not asked")
        other.post(f"{path}/resume")
        assert (ended(one, path)["answered"], asked_twice(server)) == (40, [])


def test_it_keeps_to_its_budget_and_goes_on_with_more(bench, server):
    write_tickets(60)
    bench.configure('[defaults]\nmodels = ["a", "b", "c"]\nspending_limit = 0.01')
    with serving() as served:
        assert refused(served.post(UPLOADS, body()), 400, "over_limit", "budget")
        assert (served.get(UPLOADS).json()["uploads"], server.requests) == ([], [])
        path = start(served, budget=0.06)
        short = ended(served, path)
        assert (short["status"], 0 < short["cost_usd"] <= 0.06, "budget" in short["stopped"]) == ("stopped", True, True)
        served.post(f"{path}/resume", {"budget": served.get(f"{path}/estimate").json()["suggested_budget_usd"]})
        assert (ended(served, path)["answered"], asked_twice(server)) == (60, [])


def test_its_answers_outlive_a_change_of_models_and_are_not_mixed_with_others(bench, server):
    write_tickets(4)
    server.usually = lambda asked: error(400, "Bad row") if number_in(asked) == 4 else label(asked)
    with serving() as served:
        path = start(served)
        assert ended(served, path)["failed"] == 1
    bench.configure('[defaults]\nmodels = ["d", "e"]')
    with serving() as served:
        assert refused(served.post(f"{path}/resume"), 409, "state", "models or settings have changed")
        lines = served.get(f"{path}/export", params={"format": "jsonl"}).text.splitlines()
    assert [json.loads(line)["answer"] for line in lines] == ["no", "yes", "no", None]


def test_a_workbook_keeps_its_types_and_no_secret_is_stored(bench, server):
    key, book = "ghp_" + "a1B2c3D4e5" * 3 + "a1B2c3", openpyxl.Workbook()
    for row in (["Tickets"], ["id", "body", "day", "note"], [7, "ticket 7", date(2026, 3, 1), f"=key {key}"]):
        book.active.append(row)
    book.active["D3"].data_type = "s"
    book.save("t.xlsx")
    with serving() as served:
        preview = served.post(f"{UPLOADS}/preview", {"table": body("t.xlsx")["table"]}).json()
        assert (preview["columns"], preview["rows"]) == (["id", "body", "day", "note"], 1)
        path = start(served, name="t.xlsx", instructions=f"Our key is {key}.")
        assert "secrets_masked" in [warning["code"] for warning in ended(served, path)["warnings"]]
        saved = openpyxl.load_workbook(io.BytesIO(served.get(f"{path}/export", params={"format": "xlsx"}).content))
    number, _, day, note, answer, *_ = saved.active[2]
    assert (number.value, day.value.date(), note.data_type, answer.value) == (7, date(2026, 3, 1), "s", "no")
    assert key not in str([bench.sql(f"SELECT * FROM {table}") for table in ("uploads", "upload_rows", "journal")])


def test_a_row_with_a_secret_is_the_commands_own_row(bench, server, monkeypatch):
    Path("tickets.csv").write_text(f"body,password\nticket 1 ghp_{'a1B2c3' * 6},Tr0ub4dor-x9Qz7\n")
    with serving() as served:
        path = start(served)
        ended(served, path)
        monkeypatch.setenv("HEMICYCLE_URL", served.url)
        monkeypatch.setenv("HEMICYCLE_TOKEN", served.admin)
        assert (bench.run(*ASKING).status, len(server.requests)) == (0, 2)
        assert "Tr0ub4dor" not in served.get(f"{path}/export").text + str(bench.sql("SELECT * FROM upload_rows"))


def test_one_that_is_being_deleted_does_not_go_on(bench):
    write_tickets(2)
    with serving() as served:
        ended(served, path := start(served))
        bench.sql("UPDATE uploads SET status = 'deleting'")
        assert refused(served.post(f"{path}/resume"), 409, "state", "being deleted")
        assert served.request("DELETE", path).status_code == 200


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"question": "Is {text} spam?"}, 'The columns are "id", "body"'),
        ({"schema": "schema.json", "choices": None}, "schema"),
        ({"attachments": [{"name": "a.txt", "text": "A guide."}]}, "instructions"),
    ],
)
def test_what_cannot_be_run_is_refused_and_no_path_is_opened(server, options, words):
    write_tickets(2)
    Path("schema.json").write_text('{"type": "boolean"}')
    with serving() as served:
        assert refused(served.post(UPLOADS, body(**options)), 400, "input", words)
        assert (served.get(UPLOADS).json()["uploads"], server.requests) == ([], [])
