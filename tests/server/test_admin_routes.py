import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hemicycle import __version__
from hemicycle.models.home import ModelState
from hemicycle.server import guard
from tests.server import document
from tests.server.harness import refused, serving
from tests.workbench import KEY


def test_a_token_is_made_used_listed_and_revoked(served):
    body = {"client_name": "ada", "permissions": ["write"], "email": "", "expires_in_days": 0, "allowed_resources": []}
    made = served.post("/admin/api/tokens", body | {"monthly_budget_usd": 5}).json()
    assert (made["status"], made["expires_at"]) == ("created", None)
    served.finished(token=made["raw_token"])
    me = served.get("/admin/api/whoami", made["raw_token"]).json()
    assert (me["auth_type"], me["client_name"], me["monthly_budget_usd"]) == ("token", "ada", 5)
    assert 0 < me["spent_this_month_usd"] < 5

    assert refused(served.request("DELETE", f"/admin/api/tokens/{made['hash'][:7]}"), 400, "input", "8 characters")
    served.revoke(made["raw_token"])
    assert refused(served.get("/admin/api/whoami", made["raw_token"]), 401, "unauthorized", "revoked")
    listed = served.get("/admin/api/tokens").json()["tokens"][-1]
    assert (listed["hash_prefix"], listed["revoked"], "hash" in listed) == (made["hash"][:12], True, False)
    assert refused(served.post("/admin/api/tokens", body | {"allowed_resources": ["x"]}), 400, "input")


def test_the_front_page_and_health_need_no_token(served):
    assert served.get("/health", "").json() == {"status": "ok", "version": __version__, "service": "hemicycle"}
    front = served.get("/", "", follow_redirects=True)
    assert (front.status_code, front.url.path.rstrip("/")) == (200, "/admin")


def test_models_say_what_they_need_and_only_ready_ones_are_offered(bench, monkeypatch):
    monkeypatch.setenv("LLMAAS_API_KEY", KEY)
    bench.configure(broken={"base_url": None})
    with serving() as served:
        models = {model["id"]: model for model in served.get("/admin/api/models").json()["models"]}
        offered, health = served.get("/api/v1/providers").json(), served.get("/admin/api/health").json()
    assert set(models["a"]) == {*ModelState.model_fields, "category", "active"}
    assert (models["gpt-54"]["active"], models["gpt-54"]["needs"]) == (False, "OPENAI_API_KEY")
    assert (offered["default_category"], set(offered["categories"])) == (
        "openai-compatible",
        {"openai-compatible", "snc"},
    )
    assert [model["id"] for model in offered["categories"]["openai-compatible"]["models"] if model["default"]] == [
        "a",
        "b",
    ]
    assert health["llm_models_count"] == sum(model["active"] for model in models.values())
    assert "debate_create" in health["tools"]


@pytest.fixture
def lister():
    """Answers a GET with the status that its path starts with, and keeps the paths and headers."""
    asked = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.setdefault(self.path, []).append(self.headers)
            self.send_error(int(self.path[1:4]), KEY)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{provider.server_port}", asked
        provider.shutdown()


def test_model_health_asks_each_provider_once_and_pays_nothing(bench, server, lister, monkeypatch):
    url, asked = lister
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        bench.configure(
            a={"base_url": f"{url}/200"},
            b={"base_url": f"{url}/401", "provider": "anthropic"},
            c={"base_url": f"{url}/503", "provider": "google"},
            d={"base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}"},
            e={"base_url": f"{url}/200"},
        )
        with serving() as served:
            first, second = served.get("/admin/api/model-health"), served.get("/admin/api/model-health")
    states = {model: entry["status"] for entry in first.json()["providers"] for model in entry["models"]}
    assert [states[model] for model in "abcdej"] == ["ok", "refused", "error", "unreachable", "ok", "ok"]
    assert [states[model] for model in ("gpt-54", "claude-opus-46")] == ["not_checked", "not_configured"]
    assert (first.json(), server.requests) == (second.json(), [])
    [openai], [anthropic], [gemini] = asked["/200/models"], asked["/401/v1/models"], asked["/503/v1beta/models"]
    assert (openai["authorization"], anthropic["x-api-key"], gemini["x-goog-api-key"]) == (f"Bearer {KEY}", KEY, KEY)
    assert KEY not in first.text
    assert "127.0.0.1" not in first.text


def test_the_request_log_is_bounded_and_holds_no_query(bench, monkeypatch):
    monkeypatch.setattr(guard, "KEPT", 3)
    with serving() as served:
        ada = served.token("ada")
        served.get("/api/v1/debates?q=confidential", ada)
        served.get(f"/api/v1/debates/{ada}%1b", ada)
        served.get("/health")
        served.get("/admin/api/whoami", "wrong")
        logs = served.get("/admin/api/logs").json()["logs"]
    assert [(entry["path"], entry["status"], entry["client_name"]) for entry in logs] == [
        ("/api/v1/debates", 200, "ada"),
        ("/api/v1/debates/…", 404, "ada"),
        ("/admin/api/whoami", 401, None),
    ]


def test_the_openapi_file_is_current(served):
    assert document.FILE.read_text("utf-8") == document.text(), "run scripts/openapi"
    assert served.get("/openapi.json").json() == json.loads(document.text())
