"""A home folder of format 1 opens whole in every later release.

home-1 was written by Hemicycle 0.1.0 against the loopback servers; hemicycle.sql is a dump of its database. It stands
for the folders that users have, so it must never be regenerated or edited. If a test here fails, mend the product, with
a default or a migration. A new format gets a new folder beside this one.
"""

import hashlib
import json
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from hemicycle import Chamber
from hemicycle.core import data
from hemicycle.store.calibrations import Calibrations
from tests.protocols.cast import QUOTE
from tests.server.harness import serving
from tests.workbench import QUESTION, codes

STORED = Path(__file__).with_name("home-1")
OLDEST_FIRST = ["debate", "council", "hypothesis", "research", "poll", "paused", "interrupted"]
EXPORTS = {name: json.loads((STORED / f"exports/{name}.json").read_text("utf-8")) for name in OLDEST_FIRST}


@pytest.fixture(autouse=True)
def home(bench, server):
    shutil.copytree(STORED / "calibrations", bench.home / "calibrations")
    restore(STORED, bench, server)


def digest_of(folder):
    files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
    return hashlib.sha256("".join(path.read_text("utf-8") for path in files).encode()).hexdigest()[:16]


def restore(folder, bench, server):
    """A copy of the folder, in whose settings only the servers' port is changed."""
    settings = (folder / "hemicycle.toml").read_text("utf-8")
    (bench.home / "hemicycle.toml").write_text(re.sub(r"127\.0\.0\.1:\d+", server.url.partition("//")[2], settings))
    with closing(sqlite3.connect(bench.home / "hemicycle.db")) as database:
        database.executescript((folder / "hemicycle.sql").read_text("utf-8"))
        database.execute("PRAGMA journal_mode = WAL")


@pytest.fixture(params=[2001, 2101])
def year(request, monkeypatch):
    """Sets the product's clock long before the folder was written, or long after."""
    shift = datetime(request.param, 6, 1) - datetime.now()

    class Shifted(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + shift

    monkeypatch.setattr(data, "datetime", Shifted)
    return request.param


def known_part(today, stored):
    """`today` without the fields that were added since `stored` was written."""
    if isinstance(today, dict) and isinstance(stored, dict):
        return {name: known_part(value, stored[name]) for name, value in today.items() if name in stored}
    if isinstance(today, list) and isinstance(stored, list) and len(today) == len(stored):
        return list(map(known_part, today, stored))
    return today


def assert_went_on(debate, stored, server, calls):
    """It has a verdict, still holds what was said, and made only the `calls` that it lacked."""
    assert (debate.status, debate.verdict.answer, debate.verdict.synthesizer_model) == ("completed", "Paris", "j")
    assert sorted((asked.model, asked.round) for asked in server.requests) == calls
    assert debate.usage.calls == stored["usage"]["calls"] + len(calls)
    said = [*stored["opening_turns"], *stored["rounds"][0]["turns"]]
    today = debate.model_dump(mode="json")
    assert known_part([*today["opening_turns"], *today["rounds"][0]["turns"]][: len(said)], said) == said
    assert "What a held in round 1." in server.to("j")[0].text


def test_the_folder_is_as_it_was_first_written():
    assert digest_of(STORED) == "30bb0aa59232e690", "home-1 must never be regenerated"


@pytest.mark.parametrize("name", EXPORTS)
def test_a_debate_equals_its_export_and_its_reports_render(bench, name):
    stored = EXPORTS[name]
    assert known_part(bench.run("debate", "export", stored["id"], "--format", "json").json, stored) == stored
    said = stored["verdict"]["answer"] if stored["verdict"] else "What a held in round 1"
    for command in (["show", "--transcript"], ["export", "--format", "markdown"], ["export", "--format", "html"]):
        ran = bench.run("debate", *command, stored["id"])
        assert (ran.status, said in ran.out, stored["question"][:12] in ran.out) == (0, True, True), ran


def test_the_list_holds_every_debate_and_can_be_searched(bench):
    def listed(*flags):
        return [(row["id"], row["status"]) for row in bench.run("debate", "list", "--json", *flags).json["debates"]]

    rows = {name: (stored["id"], stored["status"]) for name, stored in EXPORTS.items()}
    assert listed() == [rows[name] for name in reversed(OLDEST_FIRST)]
    assert (listed("-q", "nimes"), listed("-p", "research")) == ([rows["council"]], [rows["research"]])
    table = bench.run("debate", "list").out
    assert all(stored["id"][:8] in table for stored in EXPORTS.values())


def test_the_token_opens_its_owners_debate_and_no_other(year):
    token = (STORED / "made-up-token.txt").read_text("utf-8").strip()
    with serving() as served:
        caller = served.get("/admin/api/whoami", token).json()
        listed = served.get("/api/v1/debates", token).json()["debates"]
    assert (caller["client_name"], caller["permissions"]) == ("alice", ["read", "write"])
    assert (caller["monthly_budget_usd"], [row["id"] for row in listed]) == (50, [EXPORTS["poll"]["id"]])


async def test_the_calibration_gives_the_probability_that_it_gave(bench):
    stored = json.loads((STORED / "calibrations/capitals.json").read_text("utf-8"))
    assert known_part(Calibrations(bench.home).get("capitals").model_dump(mode="json"), stored) == stored
    trust = (await bench.debate(QUESTION, protocol="poll", calibration="capitals")).verdict.trust
    assert trust.calibrated
    assert trust.probability == pytest.approx(EXPORTS["poll"]["verdict"]["trust"]["probability"])


async def test_the_paused_debate_takes_its_answer(server, year):
    stored = EXPORTS["paused"]
    async with Chamber() as chamber:
        await chamber.answer(stored["id"], "In 1789")
        debate = await chamber.wait(stored["id"])
    assert_went_on(debate, stored, server, [("a", 2), ("b", 2), ("j", None)])
    assert (debate.user_answers[0].question, debate.completed_at.year) == ("In which year?", year)


@pytest.mark.parametrize("year", [2101], indirect=True)
async def test_the_paused_debate_goes_on_unanswered_once_its_question_has_expired(server, year):
    stored = EXPORTS["paused"]
    async with Chamber() as chamber:
        await chamber.resume(stored["id"])
        debate = await chamber.wait(stored["id"])
    assert_went_on(debate, stored, server, [("j", None)])
    assert "question_expired" in codes(debate)


async def test_the_interrupted_debate_resumes_with_its_attachment(server, year):
    stored = EXPORTS["interrupted"]
    async with Chamber() as chamber:
        await chamber.resume(stored["id"])
        debate = await chamber.wait(stored["id"])
    assert_went_on(debate, stored, server, [("b", 1), ("j", None)])
    assert (QUOTE in server.to("b")[0].text, debate.completed_at.year) == (True, year)
