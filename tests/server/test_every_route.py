"""Walks every route with every kind of token. A new route fails here until `ROUTES` says who may use it."""

import base64
import uuid

import pytest
from fastapi.routing import iter_route_contexts

from hemicycle.server import console
from hemicycle.store.tokens import digest
from tests.server.harness import expire, until
from tests.workbench import QUESTION

NEW = {"question": QUESTION}
TABLE = {"name": "one.csv", "data": base64.b64encode(b"id,country\n1,France\n").decode()}
UPLOAD = {"table": TABLE, "debate": {"question": "What is the capital of {country}?"}}
DEBATE_ROUTES = {
    "POST /debates": ("write", NEW),
    "POST /debates/estimate": ("write", NEW),
    "POST /debates/import": ("write", "an export"),
    "GET /debates": ("read", None),
    "GET /debates/active": ("read", None),
    "GET /debates/{debate_id}": ("read", None),
    "GET /debates/{debate_id}/status": ("read", None),
    "GET /debates/{debate_id}/stream": ("read", None),
    "GET /debates/{debate_id}/export": ("read", None),
    "GET /debates/{debate_id}/passages": ("read", None),
    "POST /debates/{debate_id}/cancel": ("write", None),
    "POST /debates/{debate_id}/answer": ("write", {"answer": "In 1789"}),
    "POST /debates/{debate_id}/resume": ("write", None),
    "POST /debates/{debate_id}/rejudge": ("write", {"judge": "e"}),
    "DELETE /debates/{debate_id}": ("write", None),
    "GET /debates/{debate_id}/report": ("read", None),
    "POST /debates/{debate_id}/links": ("write", None),
    "GET /debates/{debate_id}/links": ("read", None),
    "GET /links": ("read", None),
    "DELETE /links/{link_id}": ("write", None),
    "POST /uploads/preview": ("write", {"table": TABLE}),
    "POST /uploads/estimate": ("write", UPLOAD),
    "POST /uploads": ("write", UPLOAD),
    "GET /uploads": ("read", None),
    "GET /uploads/{upload_id}": ("read", None),
    "GET /uploads/{upload_id}/estimate": ("write", None),
    "GET /uploads/{upload_id}/rows": ("read", None),
    "GET /uploads/{upload_id}/export": ("read", None),
    "POST /uploads/{upload_id}/stop": ("write", None),
    "POST /uploads/{upload_id}/resume": ("write", None),
    "DELETE /uploads/{upload_id}": ("write", None),
    "GET /protocols": ("read", None),
    "GET /calibrations": ("read", None),
}
CHAT = {"model": "hemicycle/debate", "messages": [{"role": "user", "content": QUESTION}]}
ROUTES = {
    **{
        route.replace(" ", f" {prefix}"): rule
        for prefix in ("/admin/api", "/api/v1")
        for route, rule in DEBATE_ROUTES.items()
    },
    **dict.fromkeys(["GET /", "GET /health", "HEAD /health"], ("nothing", None)),
    **{f"GET {route.path}": ("nothing", None) for route in console.router.routes},
    **dict.fromkeys(["GET /openapi.json", "HEAD /openapi.json", "GET /api/v1/providers"], ("read", None)),
    **{
        f"GET /admin/api/{name}": ("read", None)
        for name in ("health", "whoami", "models", "model-health", "logs", "llm-activity")
    },
    **{f"GET /admin/api/{name}": ("read", None) for name in ("spending", "spending/lines", "counts", "failures")},
    "GET /shared/{secret}": ("nothing", None),
    "GET /admin/api/owners": ("admin", None),
    "POST /admin/api/owners/budget": ("admin", {"name": "bob", "monthly_budget_usd": 100}),
    "GET /admin/api/tokens": ("admin", None),
    "POST /admin/api/tokens": ("admin", {"client_name": "new"}),
    "DELETE /admin/api/tokens/{hash}": ("admin", None),
    "POST /api/v1/batches": ("write", NEW),
    "POST /api/v1/batches/{batch_id}/stored": ("read", {"keys": ["0" * 32]}),
    "POST /api/v1/batches/{batch_id}/rows": ("write", {"key": "0" * 32, "debate": NEW | {"protocol": "poll"}}),
    "DELETE /api/v1/batches/{batch_id}": ("write", None),
    "GET /metrics": ("admin", None),
    "GET /v1/models": ("read", None),
    "GET /v1/models/{model:path}": ("read", None),
    "POST /v1/chat/completions": ("write", CHAT),
    **dict.fromkeys(["ANY /mcp", "ANY /mcp/"], ("read", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})),
}
RANKS = ["nothing", "read", "write", "admin"]


def served_routes(app):
    return {
        f"{method} {route.path}" for route in iter_route_contexts(app.routes) for method in route.methods or ["ANY"]
    }


def test_the_walk_covers_every_route(served):
    assert served_routes(served.app) == set(ROUTES)


def test_a_new_route_is_noticed_and_guarded(served):
    served.app.add_api_route("/api/v1/new", lambda: "new")
    served.app.add_api_route("/elsewhere", lambda: "new")
    assert served_routes(served.app) - set(ROUTES) == {"GET /api/v1/new", "GET /elsewhere"}
    assert [served.get(path, "").status_code for path in ("/api/v1/new", "/elsewhere")] == [401, 404]


def link_to(served, token):
    return served.post(f"/api/v1/debates/{served.finished(token=token)}/links", token=token).json()


def finished_upload(served, token):
    path = f"/api/v1/uploads/{served.post('/api/v1/uploads', UPLOAD, token).json()['id']}"
    until(lambda: served.get(path).json()["status"] == "finished")
    return path.rpartition("/")[2]


@pytest.fixture
def callers(served, bench):
    """Each one's token, and what it holds. Those who may change a debate come last."""
    revoked, expired = served.token("ada", "admin"), served.token("ada", "admin")
    served.revoke(revoked)
    expire(bench, expired)
    return {
        "no token": ("", "nothing"),
        "made up": ("hmc_" + "x" * 43, "nothing"),
        "a link": (link_to(served, served.token("ada"))["path"].rpartition("/")[2], "nothing"),
        "revoked": (revoked, "nothing"),
        "expired": (expired, "nothing"),
        "another owner": (served.token("bob"), "write"),
        "reader": (served.token("ada", "read"), "read"),
        "writer": (served.token("ada"), "write"),
        "admin": (served.admin, "admin"),
    }


def expected(route, caller, held):
    needed = ROUTES[route][0]
    if RANKS.index(held) < RANKS.index(needed):
        return 401 if held == "nothing" else 403
    if caller == "another owner" and any(name in route for name in ("{debate_id}", "{link_id}", "{upload_id}")):
        return 404
    if route.startswith("POST") and route.endswith(("/rejudge", "/links")):
        # The debate is paused, which only those who were admitted are told.
        return 409
    return {"GET /": 307, "POST /admin/api/tokens": 201}.get(route, 200)


def status_of(served, route, token, values, export):
    (method, path), body = route.replace("ANY", "POST").replace("{model:path}", CHAT["model"]).split(), ROUTES[route][1]
    body = export | {"id": str(uuid.uuid4())} if body == "an export" else body
    headers = served.headers(token) | {"Accept": "application/json, text/event-stream"}
    with served.http.stream(method, served.url + path.format(**values), headers=headers, json=body) as reply:
        assert reply.headers["x-content-type-options"] == "nosniff"
        assert "frame-ancestors 'none'" in reply.headers["content-security-policy"]
        return reply.status_code


@pytest.fixture
def bench(bench):
    bench.configure("[server]\nfailed_logins_per_minute = 10000")
    return bench


def test_each_route_admits_only_those_it_should(served, callers, asking):
    export = served.get(f"/api/v1/debates/{served.finished()}").json()
    values = {"debate_id": served.paused(callers["writer"][0]), "shown": "any", "hash": digest(served.token("spare"))}
    link = link_to(served, callers["writer"][0])
    values |= {"batch_id": "0" * 16, "secret": link["path"].rpartition("/")[2]}
    got, wanted = {}, {}
    for route, (needed, _) in ROUTES.items():
        for caller, (token, held) in callers.items():
            wanted[route, caller] = expected(route, caller, held)
            if "{link_id}" in route:
                values["link_id"] = served.post(f"/api/v1/debates/{link['debate_id']}/links").json()["id"]
            if "{upload_id}" in route:
                values["upload_id"] = finished_upload(served, callers["writer"][0])
            got[route, caller] = status_of(served, route, token, values, export)
            if needed == "write" and "{debate_id}" in route and got[route, caller] == 200:
                values["debate_id"] = served.paused(callers["writer"][0])
    assert got == wanted


def test_another_owners_debate_is_in_no_list_or_log(served, asking):
    ada, bob = served.token("ada"), served.token("bob")
    debate_id = served.paused(ada)
    for path in ("/api/v1/debates", "/admin/api/debates", "/api/v1/debates/active", "/admin/api/logs"):
        assert [debate_id in served.get(path, token).text for token in (ada, served.admin, bob)] == [True, True, False]
    assert [served.get("/admin/api/llm-activity", token).json()["count"] for token in (ada, None, bob)] == [4, 4, 0]
    assert served.post("/api/v1/debates", NEW | {"follow_up": debate_id}, bob).status_code == 404


@pytest.mark.parametrize("path", ["/docs", "/redoc", "/.env", "/admin/other", "/health/", "/.well-known/anything"])
def test_any_other_path_is_not_found(served, path):
    for token in ("", served.admin):
        reply = served.get(path, token)
        assert (reply.status_code, reply.json()["code"]) == (404, "not_found")
