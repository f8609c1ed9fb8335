"""A home folder of format 3 opens whole in every later release. Like home-1, home-3 is never regenerated or edited.

It holds an owner whose budget was edited, a follow-up with a link, the cost of its deleted parent, a failure, and an
uploaded table whose server was killed during one call of its last row.
"""

import json
from pathlib import Path

import pytest

from tests.batches.conftest import label, number_in
from tests.compatibility.test_stored_home import digest_of, known_part, restore
from tests.server.harness import serving, until

STORED = Path(__file__).with_name("home-3")


def stored(name):
    return json.loads((STORED / f"{name}.json").read_text("utf-8"))


@pytest.fixture(autouse=True)
def home(bench, server):
    restore(STORED, bench, server)


def test_the_folder_is_as_it_was_first_written():
    assert digest_of(STORED) == "82bb0a5669bc7d40", "home-3 must never be regenerated"


def test_its_debates_owner_and_spending_are_as_they_were(bench):
    for export in map(stored, ("exports/follow-up", "exports/failed")):
        assert known_part(bench.run("debate", "export", export["id"], "--json").json, export) == export
    (ann,) = bench.run("owner", "list", "--json").json["owners"]
    assert (ann["name"], ann["monthly_budget_usd"], ann["tokens"]) == ("ann", 80, 1)
    spending = stored("spending")
    assert known_part(bench.run("spending", "--month", spending["month"], "--json").json, spending) == spending


def test_a_server_opens_its_link_lists_its_failure_and_finishes_its_upload(server):
    secrets, server.usually = stored("made-up-secrets"), label
    with serving() as served:
        assert "And of Italy?" in served.get(secrets["link"], "").text
        assert served.get("/admin/api/failures?q=incorrect", secrets["token"]).json()["failures"][-1]["model"] == "c"
        (upload,) = served.get("/api/v1/uploads", secrets["token"]).json()["uploads"]
        path = f"/api/v1/uploads/{upload['id']}"
        until(lambda: served.get(path).json()["answered"] == 3)
        assert served.get(f"{path}/export").text.startswith((STORED / "first-rows.csv").read_text("utf-8"))
    assert [(asked.model, number_in(asked)) for asked in server.requests] == [("b", 3)]
