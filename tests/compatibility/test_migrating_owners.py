"""Tokens, budgets and spending come through the migration that made owners records, on both databases."""

import json
import os
import sqlite3
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from hemicycle.store import migrations
from tests.compatibility.test_stored_home import EXPORTS, STORED, known_part, restore
from tests.server.harness import serving

MONTH = "2026-12"


@pytest.fixture
def old_store(either_database, bench, server):
    """Gives home-1 in SQLite, to be changed. When that ends, PostgreSQL gets the same rows in the same schema."""

    @contextmanager
    def opened():
        restore(STORED, bench, server)
        with closing(sqlite3.connect(bench.home / "hemicycle.db")) as old:
            old.row_factory = sqlite3.Row
            with old:
                yield old
            if either_database == "postgres":
                copy_to_postgres(old)

    return opened


def copy_to_postgres(old):
    url = sa.make_url(os.environ["HEMICYCLE_DATABASE_URL"]).set(drivername="postgresql+psycopg")
    engine, config, schema = sa.create_engine(url), Config(), sa.MetaData()
    config.set_main_option("script_location", migrations.__path__[0])
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, old.execute("SELECT version_num FROM alembic_version").fetchone()[0])
        schema.reflect(connection)
        for name in ("debates", "events", "journal", "tokens", "spending"):
            rows = list(map(dict, old.execute(f"SELECT * FROM {name}")))
            for row in rows if name == "debates" else ():
                moment = datetime.fromisoformat(row["created_at"]).replace(tzinfo=UTC)
                row |= {"created_at": moment, "archived": bool(row["archived"])}
            connection.execute(sa.insert(schema.tables[name]), rows)
    engine.dispose()


def test_home_1_keeps_every_token_its_budget_and_its_spending(old_store, bench):
    with old_store() as old:
        tokens = [json.loads(row["body"]) for row in old.execute("SELECT body FROM tokens ORDER BY owner")]
    assert bench.run("token", "list", "--json").json["tokens"] == tokens
    owners = bench.run("owner", "list", "--json").json["owners"]
    assert [(one["name"], one["monthly_budget_usd"], one["tokens"]) for one in owners] == [
        ("admin", None, 0),
        ("alice", 50, 1),
    ]
    spending = bench.run("spending", "--month", MONTH, "--json").json
    assert spending["total"]["cost_usd"] == pytest.approx(sum(one["usage"]["cost_usd"] for one in EXPORTS.values()))
    assert {one["name"]: one["cost_usd"] for one in spending["by_owner"]}["alice"] == 0.001376
    assert bench.sql("SELECT owner, month, usd FROM spending") == [("alice", MONTH, pytest.approx(0.001376))]
    for stored in EXPORTS.values():
        assert known_part(bench.run("debate", "export", stored["id"], "--json").json, stored) == stored
    assert [row["id"] for row in bench.run("debate", "list", "-q", "waiver landlord", "--json").json["debates"]] == [
        EXPORTS["council"]["id"]
    ]
    with serving() as served:
        token = (STORED / "made-up-token.txt").read_text("utf-8").strip()
        assert served.get("/admin/api/whoami", token).json()["monthly_budget_usd"] == 50
        assert served.get("/admin/api/counts", token).json() == {"debates": 1, "under_way": 0, "voted": 1, "split": 0}


def test_each_owner_keeps_the_budget_that_their_tokens_gave_and_what_deleted_debates_cost(old_store, bench):
    histories = {
        "raised": ([(1, False), (50, False), (None, False)], 50),
        "revoked higher": ([(1, False), (50, True)], 1),
        "revoked lower": ([(50, False), (1, True)], 1),
        "freed": ([(5, False), ("unlimited", False)], None),
        "freed and revoked": ([(5, False), ("unlimited", True)], 5),
    }
    with old_store() as old:
        model = json.loads(old.execute("SELECT body FROM tokens WHERE owner = 'alice'").fetchone()[0])
        for name, (history, _) in histories.items():
            for day, (budget, revoked) in enumerate(history, 1):
                stated = (
                    {"unlimited": True, "monthly_budget_usd": None}
                    if budget == "unlimited"
                    else {"monthly_budget_usd": budget}
                )
                token = (
                    model
                    | stated
                    | {"client_name": name, "revoked": revoked, "created_at": f"{MONTH}-0{day}T00:00:00Z"}
                )
                old.execute("INSERT INTO tokens VALUES (?, ?, ?)", (f"{name}{day}", name, json.dumps(token)))
        cut = "INSERT INTO journal VALUES (?, 'round/0/c/request/1/sent/1.0', '{\"reserved\": 3}')"
        old.execute(cut, (EXPORTS["poll"]["id"],))
        old.execute("UPDATE spending SET usd = usd + 3")
        old.execute("INSERT INTO spending VALUES ('gone', ?, 7.25)", (MONTH,))
    budgets = {one["name"]: one["monthly_budget_usd"] for one in bench.run("owner", "list", "--json").json["owners"]}
    assert budgets == {"admin": None, "alice": 50, "gone": None} | {name: cap for name, (_, cap) in histories.items()}
    spending = bench.run("spending", "--month", MONTH, "--json").json
    assert [(spending[by][0]["name"], spending[by][0]["cost_usd"]) for by in ("by_owner", "by_model")] == [
        ("gone", 7.25),
        ("", 7.25),
    ]


def test_an_old_follow_up_gains_its_earlier_questions(old_store, bench):
    child, parent = EXPORTS["hypothesis"]["id"], EXPORTS["debate"]["id"]
    past = {"question": "Before?", "answer": "Yes", "summary": "It was so.", "dissent": ""}
    with old_store() as old:
        change = "UPDATE {} SET body = json_set(body, ?, json(?)) WHERE debate_id = ? AND key = ?"
        old.execute(change.format("events"), ("$.parent_id", json.dumps(parent), child, "start"))
        old.execute(change.format("journal"), ("$.earlier", json.dumps([past]), child, "plan"))
    assert bench.run("debate", "export", child, "--json").json["earlier"] == [past]
    assert [row["id"] for row in bench.run("debate", "list", "--parent", parent, "--json").json["debates"]] == [child]
