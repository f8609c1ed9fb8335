"""A whole cluster under faults."""

import json
import re
import signal
import subprocess
import time
from base64 import b64decode
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count, cycle
from threading import Event

import httpx2
import pytest

from tests.batches.conftest import label, write_tickets
from tests.batches.test_tables import rows_in
from tests.deploy.programs import free_port
from tests.engine.cluster.crew import Crew
from tests.loopback.exchange import Act, card
from tests.server.harness import PATIENCE, until

pytestmark = pytest.mark.cluster

DEBATES, ROUNDS, CALL_SECONDS = 50, 4, 4.0
ROOMY = {model: {"max_concurrency": 500} for model in "abj"}
QUICK = "[cluster]\nheartbeat_seconds = 6\n"


@pytest.fixture
def crew(bench, postgres, temporal, redis):
    with Crew(bench.home / "hemicycle.toml") as crew:
        yield crew


def watch(debate_id, servers, is_over):
    """As a viewer behind a load balancer does: whenever the stream breaks, it goes on at the next server."""
    seen = []
    for served in cycle(servers):
        with (
            suppress(httpx2.TransportError),
            served.watching(debate_id, after=seen[-1]["seq"] if seen else 0) as events,
        ):
            seen.extend(event for event in events if "seq" in event)
        if (seen and seen[-1]["type"] == "debate_end") or is_over.wait(0.2):
            break
    return seen


def calls_in_flight(bench, ids):
    """By case and round: the replies that the journal lacks in each debate's current round."""
    rows = bench.sql("SELECT debate_id, key FROM journal WHERE key LIKE ?", "round/%/request/0")
    stored = Counter((ids.index(debate_id), int(key.split("/")[1])) for debate_id, key in rows)
    current = [next((case, n) for n in count() if stored[case, n] < 2) for case in range(len(ids))]
    return Counter({step: 2 - stored[step] for step in current})


def test_fifty_debates_outlive_every_fault_and_repeat_only_calls_in_flight(bench, server, crew, postgres, redis, s3):
    bench.configure("[cluster]\nheartbeat_seconds = 10\n", **ROOMY)
    is_frozen, is_woken, is_over = Event(), Event(), Event()

    def never_agree(asked):
        # However slow the machine, every fault finds all the debates under way.
        if asked.judging:
            return Act(held_until=is_woken)
        answer = {"answer": f"{asked.model} {asked.round}"}
        if asked.round == ROUNDS:
            return Act(answer, held_until=is_frozen)
        return Act(answer, delay=0 if is_frozen.is_set() else CALL_SECONDS)

    def case_of(asked):
        return int(re.search(r"Case (\d+)", asked.text)[1])

    def attempts():
        return bench.sql("SELECT sum(attempt) FROM debates")[0][0]

    server.usually = never_agree
    servers, (doomed, frozen) = [crew.server(), crew.server()], [crew.worker(), crew.worker()]
    crew.start()
    ids = [servers[n % 2].create(f"Case {n}: which?", rounds=ROUNDS, no_tools=True) for n in range(DEBATES)]
    with ThreadPoolExecutor(10) as pool, ExitStack() as on_failure:
        on_failure.callback(crew.kill)
        on_failure.callback(is_over.set)
        viewers = {debate_id: pool.submit(watch, debate_id, servers, is_over) for debate_id in ids[::5]}
        until(lambda: len(set(map(case_of, server.requests))) == DEBATES)
        s3.stop()
        doomed.kill()
        may_repeat = calls_in_flight(bench, ids)
        doomed.start()
        redis.restart()
        postgres.restart()
        until(lambda: attempts() > DEBATES)
        servers[0].kill()
        time.sleep(CALL_SECONDS / 2)
        frozen.process.send_signal(signal.SIGSTOP)
        may_repeat += calls_in_flight(bench, ids)
        before = attempts()
        is_frozen.set()
        assert bench.sql("SELECT status, count(*) FROM debates GROUP BY 1") == [("running", DEBATES)]
        servers[0].start()
        until(lambda: attempts() > before)
        # One worker runs the last rounds of them all, some after two time-outs.
        until(lambda: sum(asked.judging for asked in server.requests) >= DEBATES, 2 * PATIENCE)
        frozen.process.send_signal(signal.SIGCONT)
        time.sleep(CALL_SECONDS / 2)
        is_woken.set()
        watched = {debate_id: viewer.result(PATIENCE) for debate_id, viewer in viewers.items()}
        on_failure.pop_all()
    until(lambda: bench.sql("SELECT DISTINCT status FROM debates") == [("completed",)])

    for debate_id in ids:
        events = bench.events(debate_id)
        kinds = [event["type"] for event in events]
        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
        assert [kinds.count(kind) for kind in ("verdict", "debate_end", "turn_end")] == [1, 1, 2 * (ROUNDS + 1)]
        assert watched.get(debate_id, events) == events
    made = Counter((case_of(asked), "verdict" if asked.judging else asked.round) for asked in server.requests)
    needed = Counter((case, step) for case in range(DEBATES) for step in [*range(ROUNDS + 1)] * 2 + ["verdict"])
    assert needed < made <= needed + may_repeat

    assert servers[1].request("DELETE", f"/api/v1/debates/{ids[0]}").json()["deleted_from"] == ["store"]
    s3.start()
    until(lambda: bench.sql("SELECT count(*) FROM debates WHERE archive_due IS NOT NULL") == [(0,)])
    assert sorted(s3.bucket.keys("")) == sorted(f"debates/{debate_id}.json" for debate_id in ids[1:])
    for member in crew.members:
        assert "Traceback" not in member.output, member.output


def test_a_pause_outlives_every_process_and_so_does_a_row_with_no_workflow(bench, server, crew, temporal):
    server.by_round("a", card("Paris"), card("Paris", question_for_user="Which year?"), card("Paris"))
    bench.configure(QUICK)
    patient, worker = crew.server(), crew.worker()
    crew.start()
    answered = patient.paused()
    bench.configure(f"{QUICK}[debate]\nquestion_timeout = 12\n")
    patient.restart()
    expiring = patient.paused()
    worker.kill()
    temporal.stop()
    orphan = patient.create()
    assert patient.get("/admin/api/health").json()["services"] == {"temporal": "error", "redis": "ok"}
    crew.kill()
    assert bench.sql("SELECT status FROM debates ORDER BY created_at") == [("paused",), ("paused",), ("created",)]

    temporal.start()
    crew.start()
    assert patient.post(f"/api/v1/debates/{answered}/answer", {"answer": "1900"}).status_code == 200
    for debate_id in (answered, expiring, orphan):
        assert patient.events(debate_id)[-1]["status"] == "completed"
    assert "question_expired" in [event.get("code") for event in bench.events(expiring)]
    assert len(server.requests) == 7 + 5 + 5


def test_tokens_cancels_and_a_clean_stop_cross_between_processes(bench, server, crew, temporal):
    port = free_port()
    bench.configure(QUICK)
    first, second, worker = crew.server(), crew.server(), crew.worker("--metrics-port", str(port))
    crew.start()

    server.usually = lambda asked: Act(chunk_delay=0.05)
    made = first.post("/api/v1/debates?tokens=1", {"question": "Is the safe behind the painting?"}).json()["debate_id"]
    assert "chunk" in [event["type"] for event in second.events(made, tokens=1)]
    assert 'hemicycle_model_calls_total{model="j"} 1.0' in first.http.get(f"http://127.0.0.1:{port}/metrics").text
    show = [temporal.command()[0], "workflow", "show", "--address", f"127.0.0.1:{temporal.port}", "-o", "json"]
    history = subprocess.run([*show, "-w", f"hemicycle/{made}/1"], capture_output=True, check=True, text=True).stdout
    payloads = {b64decode(data).decode() for data in re.findall(r'"data": "([^"]+)"', history)}
    assert {json.loads(payload) for payload in payloads} == {made, 1, 6}

    with ThreadPoolExecutor(4) as pool:
        body, key = {"question": "Once?"}, {"Idempotency-Key": "once"}
        replies = list(pool.map(lambda at: at.post("/api/v1/debates", body, headers=key), [first, second] * 2))
    (once,) = {reply.json()["debate_id"] for reply in replies}
    assert (second.events(once)[-1]["status"], len(server.requests)) == ("completed", 10)

    server.usually = lambda asked: Act(delay=60 if "Slowly" in asked.text else 2)
    slow = first.create("Slowly?")
    server.wait_for(12)
    assert second.post(f"/api/v1/debates/{slow}/resume", {}).status_code == 409
    assert second.post(f"/api/v1/debates/{slow}/cancel").status_code == 200
    moved = first.create()
    server.wait_for(14)
    worker.process.terminate()
    assert (worker.process.wait(PATIENCE / 2), len(server.requests)) == (0, 14)
    server.usually = lambda asked: Act()
    worker.start()
    assert (first.events(moved)[-1]["status"], len(server.requests)) == ("completed", 17)

    asked = bench.run("ask", "From a command?", "--json")
    assert second.get(f"/api/v1/debates/{asked.json['id']}").json()["status"] == "completed"
    assert bench.run("doctor").status == 0


def test_a_batch_completes_although_a_worker_is_killed(bench, server, crew, monkeypatch):
    bench.configure(f"{QUICK}[server]\ncapacity = 4\n", **ROOMY)
    is_killed = Event()
    server.usually = lambda asked: replace(label(asked), held_until=is_killed if len(server.requests) > 20 else None)
    served, doomed = crew.server(), crew.worker()
    crew.start()
    write_tickets(29)
    monkeypatch.setenv("HEMICYCLE_URL", served.url)
    monkeypatch.setenv("HEMICYCLE_TOKEN", served.token("ada"))
    child = bench.spawn("batch", "tickets.csv", "Billing? {body}", "--schema", "boolean")
    server.wait_for(20 + 4)
    doomed.kill()
    crew.start(crew.worker())
    is_killed.set()
    out, err = child.communicate(timeout=2 * PATIENCE)
    assert [row["id"] for row in rows_in(out) if row["answer"]] == [str(n) for n in range(1, 30)], err
    assert 2 * 29 < len(server.requests) <= 2 * (29 + 4)
