"""Owners and their budgets, the month's spending, the providers' health, and failures."""

import csv
import io
from datetime import UTC, datetime, timedelta

import pytest

from hemicycle.server.health import ProviderHealth, with_calls
from hemicycle.store.ledger import LastCalls
from hemicycle.store.tokens import digest
from tests.loopback.exchange import Act, card, error
from tests.server.harness import refused, serving, serving_in_child

pytestmark = pytest.mark.usefixtures("either_database")


def from_afar(monkeypatch, served, token=None):
    monkeypatch.setenv("HEMICYCLE_URL", served.url)
    monkeypatch.setenv("HEMICYCLE_TOKEN", token or served.admin)


def costs(spending, by):
    return {one["name"]: one["cost_usd"] for one in spending[f"by_{by}"]}


def test_spending_is_that_of_every_call_and_outlives_deletions(bench, server):
    bench.configure(c={"price": None}, d={"price": {"input": 30.0, "output": 90.0}})
    server.script("b", card("Lyon"))
    own = bench.run("ask", "Why?", "--json").json
    with serving() as served:
        ann, formula = served.token("ann"), served.token("=Zoé()")
        held = [served.finished(token=ann), served.finished(token=formula, models=["a", "d"])]
        paid = [served.get(f"/api/v1/debates/{one}").json() for one in held]
        served.finished(token=served.token("bob"), models=["a", "c"], protocol="poll")
        before = served.get("/admin/api/spending").json()
        served.request("DELETE", f"/api/v1/debates/{held[0]}")
        served.post("/api/v1/debates/import", paid[0])
        everyones, anns = (served.get("/admin/api/spending", token).json() for token in (None, ann))
        table = served.get("/admin/api/spending/lines", params={"format": "csv"}).content.decode("utf-8-sig")
        assert served.get("/admin/api/spending", params={"month": "2001-2"}).json()["by_day"] == []
        assert refused(served.get("/admin/api/spending", params={"month": "13/2026"}), 400, "input", "not a month")
        counts = served.get("/admin/api/counts").json()
        of_bob = [served.get("/api/v1/debates?owner=bob", token).json()["total"] for token in (None, ann)]
        assert of_bob == [1, 0]
        assert served.get("/admin/api/counts", ann).json()["debates"] == 0

    assert everyones == before
    wanted = {"": own, "ann": paid[0], "=Zoé()": paid[1]}
    assert {name: costs(everyones, "owner")[name] for name in wanted} == pytest.approx(
        {name: debate["usage"]["cost_usd"] for name, debate in wanted.items()}
    )
    total = everyones["total"]
    assert (total["calls"], total["unpriced_calls"]) == (len(server.requests), 1)
    assert [sum(costs(everyones, by).values()) for by in ("owner", "model", "day")] == [
        pytest.approx(total["cost_usd"])
    ] * 3
    assert (next(iter(costs(everyones, "model"))), list(costs(anns, "owner"))) == ("d", ["ann"])
    rows = list(csv.DictReader(io.StringIO(table)))
    assert sum(float(row["cost_usd"]) for row in rows) == pytest.approx(total["cost_usd"])
    assert {row["owner"] for row in rows} == {"", "ann", "bob", "'=Zoé()"}
    assert counts == {"debates": 4, "under_way": 0, "voted": 4, "split": 2}
    assert bench.run("spending", "--json").json == everyones
    assert bench.run("spending", "--csv").out.lstrip("\ufeff") == table
    assert "of which 1 at an unknown price" in bench.run("spending").out


def test_calls_in_flight_count_whether_their_debate_is_cancelled_or_deleted(served, server):
    server.usually = lambda asked: Act(delay=60)
    for number, (method, path) in enumerate((("POST", "/cancel"), ("DELETE", "")), 1):
        debate_id = served.create(token=served.token(method), seed=1)
        server.wait_for(2 * number)
        served.request(method, f"/api/v1/debates/{debate_id}{path}")
    spent = costs(served.get("/admin/api/spending").json(), "owner")
    assert spent["DELETE"] == spent["POST"] > 0


@pytest.mark.parametrize("remote", [False, True])
def test_a_budget_is_the_owners_and_holds_at_once_for_all_their_tokens(served, bench, monkeypatch, remote):
    tokens = [served.token("ann", monthly_budget_usd=5), served.token("ann")]
    if remote:
        from_afar(monkeypatch, served)
    served.finished(token=tokens[0])
    assert bench.run("owner", "budget", "ann", "0").status == 0
    for token in tokens:
        assert refused(served.post("/api/v1/debates", {"question": "Why?"}, token), 429, "limit", "raise it")
    assert bench.run("owner", "budget", "ann", "12.5", "--json").json["monthly_budget_usd"] == 12.5
    served.finished(token=tokens[1])
    _, ann = bench.run("owner", "list", "--json").json["owners"]
    assert (ann["name"], ann["tokens"]) == ("ann", 2)
    assert ann["spent_this_month_usd"] == pytest.approx(bench.run("spending", "--json").json["total"]["cost_usd"])
    assert "none" in bench.run("owner", "budget", "ann", "unlimited").out
    assert "already an owner named ann" in bench.run("token", "create", "Ann").err
    assert "Did you mean ann?" in bench.run("owner", "budget", "anne", "1").err
    assert [bench.run("owner", "budget", "ann", "--", wrong).status for wrong in ("-1", "nan", "1,50")] == [2, 2, 2]


def test_the_last_admin_token_revokes_itself_only_on_purpose(served, bench, monkeypatch):
    def revoke(token, by):
        return served.request("DELETE", f"/admin/api/tokens/{digest(token)[:12]}", by)

    second = served.token("bob", "admin")
    assert revoke(second, second).status_code == 200
    assert refused(revoke(served.admin, served.admin), 409, "state", "last admin token", "force")
    from_afar(monkeypatch, served)
    assert "--force" in bench.run("token", "revoke", digest(served.admin)).err
    assert bench.run("token", "revoke", digest(served.admin), "--force").status == 0
    assert served.get("/admin/api/whoami").status_code == 401


def health_of(served, token=None):
    (found,) = [one for one in served.get("/admin/api/model-health", token).json()["providers"] if "a" in one["models"]]
    return found


def test_a_provider_that_lists_its_models_and_fails_its_calls_is_not_ok_even_after_a_restart(
    bench, server, monkeypatch
):
    with serving_in_child() as served:
        assert (health_of(served)["status"], health_of(served)["last_call_at"]) == ("ok", None)
        served.finished()
        assert (health_of(served)["status"], bool(health_of(served)["last_call_at"])) == ("ok", True)
        server.usually = lambda asked: error(402, "No credit for the merger question")
        served.request("DELETE", f"/api/v1/debates/{served.finished()}")
        served.restart()
        found = health_of(served, served.token("bob"))
        assert (found["status"], found["failing"]) == ("error", {"a": "no_credit", "b": "no_credit"})
        assert "merger" not in str(found)
        from_afar(monkeypatch, served)
        assert "a (there is no credit left)" in bench.run("health").out
        assert (bench.run("doctor").status, "no credit" in bench.run("doctor").out) == (1, True)
        server.usually = lambda asked: Act()
        served.finished()
        assert (health_of(served)["status"], health_of(served)["failing"]) == ("unsteady", {})


@pytest.mark.parametrize("either_database", ["sqlite"])
@pytest.mark.parametrize(
    ("checked", "calls", "status"),
    [
        ("ok", {"a": (1, 30, "timeout")}, "ok"),
        ("ok", {"a": (1, 5, "timeout")}, "unsteady"),
        ("ok", {"a": (9000, 8000, "bad_key")}, "refused"),
        ("ok", {"a": (90, 60, "unknown_model"), "b": (1, 9999, "")}, "unsteady"),
        ("ok", {"a": (90, 60, "deadline")}, "unsteady"),
        ("ok", {"z": (9, 1, "timeout")}, "ok"),
        ("not_checked", {"a": (2, 1, "unavailable")}, "error"),
        ("unreachable", {"a": (1, 9999, "")}, "unreachable"),
    ],
)
def test_health_by_minutes_since_the_last_reply_and_the_last_fault(checked, calls, status):
    now = datetime(2030, 1, 1, tzinfo=UTC)
    last = {
        model: LastCalls(*((now - timedelta(minutes=ago)).timestamp() for ago in minutes), cause)
        for model, (*minutes, cause) in calls.items()
    }
    health = ProviderHealth(provider="p", models=["a", "b"], status=checked, message="", latency_ms=None)
    assert with_calls(health, last, now).status == status


def test_failures_are_found_after_many_later_debates_and_a_restart(bench, server):
    server.script("c", error(401, "Incorrect API key"))
    with serving() as served:
        ann, bob = served.token("ann"), served.token("bob")
        failed = served.finished(token=ann, models=["a", "c"])
        for debate_id in [served.create(protocol="poll") for _ in range(25)]:
            served.events(debate_id)
    with serving() as served:

        def found(token=None, **query):
            return served.get("/admin/api/failures", token, params=query).json()

        assert [(one["kind"], one["model"], one["owner"], one["debate_id"]) for one in found(ann)["failures"]] == [
            (kind, model, "ann", failed) for kind, model in (("debate", ""), ("turn", "c"), ("call", "c"))
        ]
        assert [len(found(*by, q=q)["failures"]) for q, *by in (("ANN incorrect",), ("100%",), ("", bob))] == [3, 0, 0]
        first = found(limit=2)
        assert [one["kind"] for one in found(cursor=first["next_cursor"])["failures"]] == ["call"]
        served.request("DELETE", f"/api/v1/debates/{failed}")
        assert found()["failures"] == []


def test_a_search_covers_verdicts_however_they_are_spelt_and_a_debate_lists_its_follow_ups(served, server, bench):
    server.script("j", Act({"report": "Le cœur de l’œuvre est « protégé » pour vingt‑cinq ans."}), Act())
    first = served.finished("Qui détient l'OEUVRE d'Ève ?")
    later = served.finished("And after?", follow_up=first)

    def found(**query):
        return [row["id"] for row in served.get("/api/v1/debates", params=query).json()["debates"]]

    for typed in ("l’œuvre d’eve", "coeur", 'Qui "PROTEGE"', "vingt-cinq", "de l´oeuvre coeur"):
        assert found(q=typed) == [first], typed
    assert (found(q="coeur after"), found(parent=first[:8]), found(parent=later)) == ([], [later], [])
    assert [row["id"] for row in bench.run("debate", "list", "--parent", first, "--json").json["debates"]] == [later]
