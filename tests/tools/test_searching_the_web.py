import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from itertools import pairwise

import pytest
from ddgs.engines.duckduckgo import Duckduckgo

from hemicycle import __version__
from hemicycle.tools import search as search_cache
from hemicycle.tools import search as search_engines
from tests.loopback.outside import Page
from tests.tools.conftest import until, use


@pytest.fixture(autouse=True)
def engines(outside, monkeypatch):
    monkeypatch.setattr(Duckduckgo, "search_url", f"{outside.url}/duckduckgo")
    outside.results = lambda query: [(f"/{rank // 2}", f"Title {rank // 2}", f"On {query}.") for rank in range(20)]


@pytest.fixture(params=["searxng", "duckduckgo"])
def box(request, toolbox):
    return toolbox(search={"backend": request.param, "interval": 0})


def search(box, query="pont à péage"):
    return asyncio.create_task(use(box, "web_search", query=query))


def entries(home):
    return list((home / "cache" / "searches").iterdir())


async def test_a_search_gives_six_different_results(box, outside):
    output = await search(box)
    assert [(hit.kind, hit.title, hit.address, hit.text) for hit in output.documents] == [
        ("search_result", f"Title {rank}", f"{outside.url}/{rank}", "On pont à péage.") for rank in range(6)
    ]
    assert (outside.searches, output.cached) == (["pont à péage"], False)


async def test_throttled_and_empty_are_unverified_and_never_cached(box, outside):
    outside.throttle(4)
    throttled = (await search(box)).error
    usual, outside.results = outside.results, lambda query: []
    empty = (await search(box)).error
    assert (throttled.startswith("Could not verify"), "limiting requests" in throttled) == (True, True)
    assert (empty.startswith("Could not verify"), "no proof" in empty) == (True, True)
    outside.results = usual
    assert (await search(box)).documents


@pytest.mark.parametrize("backend", ["searxng", "duckduckgo"])
async def test_a_silent_engine_is_given_up_on(toolbox, outside, backend):
    outside.gate.clear()
    error = (await search(toolbox(search={"backend": backend, "timeout": 0.2}))).error
    assert error.startswith("Could not verify: the search engine did not answer")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Page(status=403), "Add `json` to `search.formats`"),
        (Page("<p>Welcome</p>"), "Check `url`"),
        (Page(json.dumps({"results": [], "unresponsive_engines": [["one", "CAPTCHA"]]})), "did not answer (one)"),
        (Page(json.dumps({"results": [None, {"url": None}, {"url": "javascript:x", "title": "T"}]})), "no results"),
    ],
)
async def test_searxngs_failures_name_their_remedy(toolbox, outside, reply, cause):
    outside.pages["/search"] = reply
    error = (await search(toolbox())).error
    assert (error.startswith("Could not verify"), cause in error) == (True, True)


async def test_the_cache_is_shared_hashed_and_keeps_the_date_of_retrieval(toolbox, outside, tmp_path):
    outside.results = lambda query: [("/a", "Title", "Snippet")]
    first, second = await search(toolbox(), "old bridge"), await search(toolbox(), " Old  BRIDGE")
    assert (second.documents, second.cached, len(outside.searches)) == (first.documents, True, 1)
    (entry,) = entries(tmp_path)
    assert "bridge" not in entry.name + entry.read_text()
    assert not (await search(toolbox(search={"backend": "duckduckgo"}), "old bridge")).cached


async def test_old_damaged_and_surplus_entries_are_dropped(toolbox, tmp_path, monkeypatch):
    box = toolbox()
    await asyncio.gather(search(box, "one"), search(box, "two"))
    for entry in entries(tmp_path):
        os.utime(entry, (0, 0))
    assert not (await search(box, "one")).cached
    assert (await search(toolbox(), "one")).cached
    (entry,) = entries(tmp_path)
    entry.write_text('{"documents": [')
    assert not (await search(box, "one")).cached
    await search(box, "three")
    monkeypatch.setattr(search_cache, "MAX_ENTRIES", 1)
    assert ((await search(toolbox(), "three")).cached, len(entries(tmp_path))) == (True, 1)


async def test_searching_works_with_the_cache_off_or_unwritable(toolbox, outside, tmp_path):
    assert (await search(toolbox(search={"cache_hours": 0}))).documents
    (tmp_path / "cache").write_text("in the way")
    assert (await search(toolbox())).documents
    assert len(outside.searches) == 2


async def test_identical_searches_share_a_request_that_outlives_its_first_caller(toolbox, outside):
    box = toolbox(search={"cache_hours": 0})
    outside.gate.clear()
    first, *others = [search(box) for _ in range(3)]
    await until(lambda: outside.searches)
    first.cancel()
    outside.gate.set()
    assert [(len(output.documents), output.cached) for output in await asyncio.gather(*others)] == [(6, True)] * 2
    assert len(outside.searches) == 1


async def test_duckduckgo_is_asked_in_turn_and_not_for_a_caller_that_left(toolbox, outside):
    box = toolbox(search={"backend": "duckduckgo", "interval": 30})
    await search(box, "one")
    waiting = search(box, "two")
    await until(box._search._queue.locked)
    waiting.cancel()
    await until(lambda: not box._search._queue.locked())
    assert outside.searches == ["one"]


SEARCHER = """
import asyncio, pathlib, sys
from ddgs.engines.duckduckgo import Duckduckgo
from hemicycle.core.settings import ToolSettings
from hemicycle.core.call import ToolCall
from hemicycle.tools.toolbox import Toolbox

Duckduckgo.search_url = sys.argv[1]
box = Toolbox(ToolSettings(search={"timeout": 3600}), pathlib.Path.cwd(), {}.get)
try:
    asyncio.run(box.call(ToolCall(name="web_search", arguments={"query": "bridge"})))
except KeyboardInterrupt:
    sys.exit(130)
"""


async def test_a_search_that_hangs_does_not_hold_up_ctrl_c(outside):
    outside.gate.clear()
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", SEARCHER, Duckduckgo.search_url),
        stderr=subprocess.PIPE,
        # A shell's background job starts with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    await until(lambda: outside.searches)
    child.send_signal(signal.SIGINT)
    assert (await asyncio.wait_for(child.communicate(), 60), child.returncode) == ((None, b""), 130)


async def test_a_throttled_search_is_made_again_after_longer_and_longer_pauses(toolbox, outside):
    times, usual = [], outside._service
    outside._service = lambda received: times.append(time.monotonic()) or usual(received)
    outside.throttle(3)
    assert (await search(toolbox(search={"interval": 0.05}))).documents
    assert [later - earlier >= 0.05 * 2**at for at, (earlier, later) in enumerate(pairwise(times))] == [True] * 3


def as_json(data, status=200, **headers):
    return Page(
        json.dumps(data), "application/json", status, {name.replace("_", "-"): v for name, v in headers.items()}
    )


@pytest.fixture
def keyed(toolbox, outside, monkeypatch):
    monkeypatch.setattr(search_engines, "TAVILY_URL", f"{outside.url}/tavily")
    monkeypatch.setattr(search_engines, "BRAVE_URL", f"{outside.url}/brave")
    hit = {"title": "Tolls", "url": "https://tolls.example/a"}
    outside.pages["/tavily/search"] = as_json({"results": [hit | {"content": "From Tavily."}]})
    outside.pages["/brave/web/search"] = as_json({"web": {"results": [hit | {"description": "It&#x27;s Brave."}, {}]}})
    return lambda *names: toolbox(
        keys={f"{name}_API_KEY": f"made-up-{name}" for name in names}, search={"backend": "auto", "interval": 0}
    )


async def test_a_key_is_enough_to_choose_its_engine(keyed, outside, tmp_path):
    long = "toll " * 99
    assert [hit.text for hit in (await search(keyed("BRAVE"), long)).documents] == ["It's Brave."]
    assert not list(tmp_path.glob("cache/searches/*"))
    assert [hit.text for hit in (await search(keyed("TAVILY"), long)).documents] == ["From Tavily."]
    brave, tavily = outside.requests
    assert (brave.headers["x-subscription-token"], len(brave.query["q"].split())) == ("made-up-BRAVE", 50)
    assert (tavily.headers["authorization"], len(tavily.body["query"])) == ("Bearer made-up-TAVILY", 399)
    assert (await search(keyed())).documents[0].title == "Title 0"


@pytest.mark.parametrize(
    ("name", "reply", "cause", "requests"),
    [
        ("TAVILY", as_json({"detail": {"error": "Bad key made-up-TAVILY"}}, 401), "Check TAVILY_API_KEY", 1),
        ("TAVILY", as_json({}, 432), "usage limit", 1),
        ("TAVILY", as_json({}, 429, Retry_After="0"), "limiting requests", 4),
        ("BRAVE", as_json({"error": {"detail": "The subscription token is invalid."}}, 422), "Check BRAVE_API_KEY", 1),
        ("BRAVE", as_json({}, 429, X_RateLimit_Remaining="0, 9", X_RateLimit_Reset="0, 99999"), "limiting", 4),
        ("BRAVE", as_json({}, 429, X_RateLimit_Remaining="1, 0", X_RateLimit_Reset="0, 99999"), "limiting", 1),
        ("BRAVE", as_json({}), "no proof", 1),
    ],
)
async def test_a_keyed_engines_failure_has_its_cause_and_sends_the_query_nowhere_else(
    keyed, outside, name, reply, cause, requests
):
    outside.pages["/tavily/search"] = outside.pages["/brave/web/search"] = reply
    error = (await search(keyed(name))).error
    assert (cause in error, "made-up" in error, len(outside.requests), outside.searches) == (True, False, requests, [])


async def test_with_two_keys_the_second_engine_stands_in(keyed, outside):
    outside.pages["/tavily/search"] = as_json({}, 433)
    assert (await search(keyed("TAVILY", "BRAVE"))).documents[0].text == "It's Brave."


async def test_a_page_is_told_whom_to_contact(toolbox, outside):
    outside.pages["/a"] = "<p>Tolls are paid at the bridge.</p>"
    await use(toolbox(pages={"contact": "ops@tolls.example"}), "fetch_page", url=f"{outside.url}/a")
    assert outside.requests[0].headers["user-agent"] == f"Hemicycle/{__version__} (ops@tolls.example)"
