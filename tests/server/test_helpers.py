"""`processes` under [server]. A lone debate goes to a helper, since the server has its requests to answer."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from hemicycle.core.errors import SettingsError
from hemicycle.server.host import Host
from tests.loopback.exchange import Act
from tests.server.harness import serving_in_child, until
from tests.workbench import KEY

TWO = "[server]\nprocesses = 2\n"


@pytest.fixture
def served(bench, either_database):
    bench.configure(TWO)
    with serving_in_child() as child:
        yield child
    assert "Traceback" not in child.output, child.output


def helpers_of(served):
    return psutil.Process(served.process.pid).children()


def calls_in_flight(process, server):
    port = int(server.url.rpartition(":")[2])
    return sum(one.raddr.port == port for one in process.net_connections() if one.status == psutil.CONN_ESTABLISHED)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_helper_makes_the_calls_and_the_server_shows_its_events_tokens_and_metrics(served, bench, server):
    gate = threading.Event()
    server.usually = lambda asked: Act(held_until=gate, chunk_delay=0.01)
    debate_id = served.post("/api/v1/debates?tokens=1", {"question": "Which city?"}).json()["debate_id"]
    with served.watching(debate_id, tokens=1) as watched:
        server.wait_for(2)
        (helper,) = helpers_of(served)
        assert (calls_in_flight(helper, server), calls_in_flight(helper.parent(), server)) == (2, 0)
        gate.set()
        events = list(watched)
    assert [event for event in events if event["type"] != "chunk"] == bench.events(debate_id)
    assert {event["participant_id"] for event in events if event["type"] == "chunk"} == {"a", "b", "j"}
    metrics = served.get("/metrics").text
    assert 'hemicycle_model_calls_total{model="a"} 2.0' in metrics
    assert 'hemicycle_debates_ended_total{protocol="debate",status="completed"} 1.0' in metrics


def test_capacity_and_max_concurrency_hold_for_the_processes_together(bench, server):
    bench.configure(f"{TWO}capacity = 8\n", a={"max_concurrency": 3})
    gate = threading.Event()
    server.usually = lambda asked: Act(held_until=gate)
    with serving_in_child() as served:
        ids = [served.create(f"Question {number}?") for number in range(12)]
        server.wait_for(3 + 8)
        (helper,) = helpers_of(served)
        assert all(calls_in_flight(process, server) for process in (helper, helper.parent()))
        gate.set()
        assert {served.events(debate_id)[-1]["status"] for debate_id in ids} == {"completed"}
    assert (server.most_at_once["a"], server.most_at_once["b"], len(server.requests)) == (3, 8, 60)


def test_a_model_that_takes_one_call_at_a_time_stays_with_the_server(bench, server):
    bench.configure(TWO, a={"max_concurrency": 1})
    server.usually = lambda asked: Act(delay=0.05)
    with serving_in_child() as served, ThreadPoolExecutor() as pool:
        list(pool.map(served.finished, [f"Question {number}?" for number in range(4)]))
    assert (server.most_at_once["a"], len(server.requests)) == (1, 20)


def test_the_debate_of_a_killed_helper_goes_on_and_the_helper_is_replaced(served, bench, server):
    server.script("j", Act(delay=600), Act())
    debate_id = served.create()
    with served.watching(debate_id) as watched:
        server.wait_for(5)
        (helper,) = helpers_of(served)
        helper.kill()
        events = list(watched)
    assert (events, events[-1]["status"]) == (bench.events(debate_id), "completed")
    assert [len(server.to(model)) for model in "abj"] == [2, 2, 2]
    until(lambda: [one for one in helpers_of(served) if one != helper])


def test_helpers_end_with_a_killed_server_and_the_next_one_pays_for_no_reply_twice(served, server):
    server.script("j", Act(delay=600), Act())
    debate_id = served.create()
    server.wait_for(5)
    (helper,) = helpers_of(served)
    served.restart()
    until(lambda: is_gone(helper))
    assert served.events(debate_id)[-1]["status"] == "completed"
    assert [len(server.to(model)) for model in "abj"] == [2, 2, 2]


def test_sigterm_to_every_process_stores_the_calls_in_flight(served, bench, server):
    server.by_round("b", Act(), Act(delay=2))
    debate_id = served.create()
    server.wait_for(4)
    (helper,) = helpers_of(served)
    helper.send_signal(signal.SIGTERM)
    assert (served.terminate(), is_gone(helper), "WARNING" in served.output) == (0, True, False)
    calls = [event for event in bench.events(debate_id) if event["type"] == "call"]
    assert ([call["error"] for call in calls], len(server.requests)) == ([None] * 4, 4)
    assert bench.sql("SELECT status FROM debates") == [("running",)]


def test_a_helpers_debate_is_cancelled_and_resumed(served, server):
    server.script("j", Act(delay=600), Act())
    debate_id = served.create()
    server.wait_for(5)
    assert served.post(f"/api/v1/debates/{debate_id}/cancel").status_code == 200
    assert served.events(debate_id)[-1]["status"] == "cancelled"
    assert served.post(f"/api/v1/debates/{debate_id}/resume", {}).status_code == 200
    assert (served.events(debate_id)[-1]["status"], len(server.requests)) == ("completed", 6)


def test_a_helpers_debate_pauses_for_an_answer(served, asking):
    debate_id = served.paused()
    assert served.post(f"/api/v1/debates/{debate_id}/answer", {"answer": "Ten."}).status_code == 200
    assert served.events(debate_id)[-1]["status"] == "completed"


def test_a_new_helper_has_the_settings_and_keys_that_the_server_read(bench, server, monkeypatch):
    def a_helper_has_called():
        served.finished()
        return calls_in_flight(helpers_of(served)[0], server)

    bench.configure(TWO)
    monkeypatch.delenv("LOOPBACK_KEY")
    bench.home.mkdir(exist_ok=True)
    (bench.home / ".env").write_text(f"LOOPBACK_KEY={KEY}")
    with serving_in_child() as served:
        (helper,) = helpers_of(served)
        bench.configure("not = [valid")
        (bench.home / ".env").write_text("")
        helper.kill()
        until(lambda: [one for one in helpers_of(served) if one != helper])
        until(a_helper_has_called)
    assert (set(bench.sql("SELECT status FROM debates")), served.output.count("WARNING")) == ({("completed",)}, 1), (
        served.output
    )


def test_a_faulty_model_that_no_debate_names_stops_no_helper(bench, server):
    bench.configure(f'{TWO}[models.faulty]\nname = "no provider"\n')
    with serving_in_child() as served:
        served.finished(models=["a", "b"], judge="j")
        assert calls_in_flight(*helpers_of(served), server)
    assert "WARNING" not in served.output


def test_processes_are_refused_with_redis(bench, monkeypatch):
    bench.configure(TWO)
    monkeypatch.setenv("HEMICYCLE_REDIS_URL", "redis://127.0.0.1:1")
    with pytest.raises(SettingsError, match="start more servers"):
        Host()
