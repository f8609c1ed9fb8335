"""A home folder of format 2 opens whole in every later release. Like home-1, home-2 is never regenerated or edited.

It holds a typed debate, a new verdict on it, and a batch that was killed during one call of its last row.
"""

import json
from pathlib import Path

import pytest

from tests.compatibility.test_stored_home import digest_of, known_part, restore
from tests.loopback.exchange import card

STORED = Path(__file__).with_name("home-2")
EXPORTS = {name: json.loads((STORED / f"exports/{name}.json").read_text("utf-8")) for name in ("rejudged", "typed")}


@pytest.fixture(autouse=True)
def home(bench, server):
    restore(STORED, bench, server)


def test_the_folder_is_as_it_was_first_written():
    assert digest_of(STORED) == "9c08ca2d16aa8988", "home-2 must never be regenerated"


@pytest.mark.parametrize("name", EXPORTS)
def test_a_debate_equals_its_export_and_can_be_judged_again(bench, server, name):
    stored = EXPORTS[name]
    assert known_part(bench.run("debate", "export", stored["id"], "--json").json, stored) == stored
    assert "12.75" in bench.run("debate", "rejudge", stored["id"], "--judge", "d").out
    assert [asked.model for asked in server.requests] == ["d"]


def test_the_batch_is_found_again_and_pays_only_for_the_call_that_it_lost(bench, server):
    assert [row["id"] for row in bench.run("debate", "list", "--json").json["debates"]] == [
        one["id"] for one in EXPORTS.values()
    ]
    server.usually = lambda asked: card({"billing": True, "amount": 12.5})
    ran = bench.run(
        "batch", STORED / "tickets.csv", "Is this about billing? {body}", "--schema", STORED / "schema.json"
    )
    assert (ran.status, ran.out.startswith((STORED / "first-rows.csv").read_text("utf-8"))) == (0, True)
    assert [(asked.model, "ticket 3" in asked.last) for asked in server.requests] == [("b", True)]
