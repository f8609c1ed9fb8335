"""What Chamber and Client both promise. Every test here runs against each."""

import asyncio
import inspect
import os
import uuid
from pathlib import Path

import pytest

from hemicycle import Attachment, Chamber, Client, InputError, NotFoundError, StateError
from hemicycle.engine.options import read_options
from tests.documents.samples import pdf
from tests.loopback.exchange import Act, card, error
from tests.loopback.outside import Page, html
from tests.protocols.cast import Cast
from tests.workbench import QUESTION, codes, warning

LEASE = "The tenant may not sublet the flat."


@pytest.fixture(params=["Chamber", "Client"])
async def chamber(request, bench):
    if request.param == "Client":
        request.getfixturevalue("served")
    async with Chamber() if request.param == "Chamber" else Client() as opened:
        yield opened


async def held(chamber, question=QUESTION, **options):
    return await chamber.wait((await chamber.create(question, **options)).id)


def test_the_client_has_the_chambers_methods_with_their_signatures():
    def methods(kind):
        def shape(method):
            signature = inspect.signature(method)
            return signature, inspect.iscoroutinefunction(method), inspect.isasyncgenfunction(method)

        return {name: shape(method) for name, method in vars(kind).items() if name[0] != "_" and callable(method)}

    local, remote = methods(Chamber), methods(Client)
    assert {name: remote.get(name) for name in local} == local
    assert remote.keys() - local.keys() == {
        "whoami",
        "health",
        "models",
        "panels",
        "create_token",
        "list_tokens",
        "revoke_token",
    }


@pytest.mark.parametrize(
    "options",
    [
        {"protocol": "debate", "mode": "standard", "rounds": 1, "persona": {"a": "innovator"}, "models": "a,b,c"},
        {"protocol": "council", "level": "standard", "require_sources": False, "no_tools": True},
        {"protocol": "research", "passes": 1, "critic": "binary", "no_fact_check": True, "no_tools": True},
    ],
    ids=lambda options: options["protocol"],
)
async def test_each_protocol_is_estimated_held_and_replayed(chamber, server, options):
    Cast(server)
    options = options | {"file": Attachment("lease.txt", LEASE), "seed": 0, "budget": 5, "language": "en"}
    estimate = await chamber.estimate(QUESTION, **options)
    assert (estimate.protocol, estimate.sources[0].title, server.requests) == (options["protocol"], "lease.txt", [])

    created = await chamber.create(QUESTION, **options)
    events = [event async for event in chamber.watch(created.id[:8])]
    debate = await chamber.wait(created.id)

    assert (debate.status, debate.details.protocol) == ("completed", options["protocol"])
    assert debate.request == read_options(QUESTION, options)[0]
    assert debate.usage.calls == len(server.requests) <= estimate.worst.calls
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert (events[0].type, events[-1].type) == ("debate_start", "debate_end")
    assert [event async for event in chamber.watch(debate.id, after=3)] == events[3:]
    assert [event async for event in chamber.watch(debate.id, after=len(events))] == []
    assert await chamber.get(debate.id[:6].upper()) == debate == await chamber.resume(debate.id)


async def test_text_arrives_as_it_is_written_when_asked_for(chamber, server):
    server.usually = lambda asked: Act(delay=0.3, chunk_delay=0.002)
    debate = await chamber.create(f"{QUESTION}\u2028Say it\x85plainly.")
    events = [event async for event in chamber.watch(debate.id, tokens=True)]
    assert events[0].question == debate.question
    assert any(event.type == "chunk" and event.content for event in events)


@pytest.mark.parametrize("answer", ["Aujourd'hui.", None])
async def test_a_question_to_the_user_is_answered_or_skipped(chamber, server, answer):
    server.by_round("a", Act(), card("Paris", question_for_user="When?"), Act())
    paused = await held(chamber, no_questions=False)
    assert (paused.status, paused.pending_questions[0].question) == ("paused", "When?")
    assert (await chamber.resume(paused.id)).status == "paused"
    for unusable in (" ", "x" * 10_001):
        with pytest.raises(InputError, match="The answer"):
            await chamber.answer(paused.id, unusable)

    assert (await chamber.answer(paused.id, answer)).status == "running"
    ended = await chamber.wait(paused.id)
    assert ended.status == "completed"
    assert [given.answer for given in ended.user_answers] == ([answer] if answer else [])
    with pytest.raises(StateError, match="not waiting for an answer"):
        await chamber.answer(paused.id, "Again.")


async def test_a_debate_is_cancelled_resumed_and_deleted(chamber, server):
    server.script("a", Act(delay=60), Act())
    debate = await chamber.create(QUESTION)
    await asyncio.to_thread(server.wait_for, 2)
    assert (await chamber.wait(debate.id, timeout=0.05)).status == "running"
    with pytest.raises(StateError, match="nothing to resume"):
        await chamber.resume(debate.id)

    assert (await chamber.cancel(debate.id)).status == "cancelled"
    with pytest.raises(StateError, match="nothing to cancel"):
        await chamber.cancel(debate.id)
    with pytest.raises(InputError, match="budget"):
        await chamber.resume(debate.id, budget=-1)
    await chamber.resume(debate.id, budget=3, deadline=600)
    assert (await chamber.wait(debate.id)).status == "completed"
    assert [event.budget async for event in chamber.watch(debate.id) if event.type == "debate_resumed"] == [3]

    assert await chamber.delete(debate.id) is None
    assert (await chamber.list()).total == 0


async def test_a_failed_debate_is_returned_and_not_raised(chamber, server):
    server.script("a", error(402, "No credit"))
    debate = await held(chamber)
    assert debate.status == "error"
    assert "No credit" in debate.error


async def test_lists_are_paged_filtered_and_searched(chamber):
    first = await held(chamber, "Où est Paris & Lyon ?", mode="blitz")
    second = await held(chamber, "And Rome?", follow_up=first.id[:8], mode="blitz")
    page = await chamber.list(limit=1)
    last = await chamber.list(limit=1, cursor=page.next_cursor)

    assert (page.total, page.debates[0].id, page.debates[0].parent_id) == (2, second.id, first.id)
    assert (last.debates[0].id, last.next_cursor) == (first.id, None)
    assert (last.debates[0].participants, last.debates[0].cost_usd) == (first.participants, first.usage.cost_usd)
    assert [found.id for found in (await chamber.list(q="ou & lyon")).debates] == [first.id]
    assert (await chamber.list(status="paused")).debates == []
    for wrong in ({"limit": 0}, {"limit": 10_001}, {"status": "asleep"}, {"cursor": "nonsense"}, {"q": "x" * 501}):
        with pytest.raises(InputError):
            await chamber.list(**wrong)


async def test_a_debate_held_elsewhere_is_imported(chamber):
    elsewhere = (await held(chamber)).model_copy(update={"id": str(uuid.uuid4())})
    imported = await chamber.import_debate(elsewhere)
    assert (imported.status, imported.verdict) == ("completed", elsewhere.verdict)
    assert (await chamber.get(imported.id)).verdict == elsewhere.verdict
    assert "already_stored" in (await chamber.import_debate(elsewhere)).metadata


async def test_pages_and_lines_are_cited_and_what_a_folder_left_out_is_told(chamber, server, tmp_path):
    folder = tmp_path / "case"
    folder.mkdir()
    (folder / "a.pdf").write_bytes(pdf(["A cover page.", LEASE]))
    (folder / "b.txt").write_text("Notes\nThe rent is due monthly.")
    (folder / ".env").write_text("PASSWORD=made-up-secret")
    quotes = [{"source": "S1", "quote": "may not sublet the flat"}, {"source": "S2", "quote": "rent is due monthly"}]
    server.by_round("a", card("No", evidence=quotes))

    debate = await held(chamber, file=folder)
    found = debate.opening_turns[0].position.evidence
    assert [(quote.verified, quote.page, quote.line) for quote in found] == [(True, 2, None), (True, None, 2)]
    assert ".env (hidden)" in warning(debate, "files_skipped")
    assert "files_skipped" in codes(await chamber.estimate(QUESTION, file=folder))
    assert not any("made-up-secret" in asked.text for asked in server.requests)


async def as_held_locally(chamber, home, files):
    """The debate as another caller finds it later, which must be what a Chamber makes of the same files."""

    def sources(of):
        return [source.model_dump(exclude={"retrieved_at"}) for source in of.sources]

    created = await held(chamber, file=files, mode="blitz")
    async with type(chamber)() as later, Chamber(home=home) as local:
        debate, expected = await later.get(created.id), await held(local, file=files, mode="blitz")
    assert (sources(debate), debate.warnings) == (sources(expected), expected.warnings)
    assert debate.request == expected.request
    return debate


async def test_a_large_folder_keeps_each_file_and_what_it_left_out(chamber, bench, tmp_path):
    (folder := tmp_path / "case" / "annexes").mkdir(parents=True)
    for number in range(25):
        (folder / f"{number}.pdf").write_bytes(pdf([f"Annex {number}.", "", "Signed."]))
        (folder.parent / f"{number}.md").write_text(f"Remark {number}.")
    for name in (".env", ".named", "annexes/.draft"):
        (folder.parent / name).write_text("Hidden words.")
    files = [folder.parent, folder, folder.parent / ".named", folder.parent / "0.md", folder.parent]

    debate = await as_held_locally(chamber, bench.home, files)
    annex = next(source for source in debate.sources if source.title == "annexes/7.pdf")
    assert (len(debate.sources), annex.pages, annex.pages_without_text) == (51, 3, [2])
    assert warning(debate, "files_skipped").count("(hidden)") == 2
    assert "(hidden)" in await bench.shown(debate)


async def test_a_fetched_page_keeps_its_title_pages_and_caveats(chamber, bench, outside):
    bench.configure(outside.settings())
    Path(os.environ["HEMICYCLE_HOME"], "hemicycle.toml").write_text((bench.home / "hemicycle.toml").read_text())
    outside.pages = {"/lease": html("The lease", LEASE), "/get.php": Page(pdf(["One.", "Two."]), "application/pdf")}
    async with type(chamber)() as allowed:
        debate = await as_held_locally(allowed, bench.home, [outside.url + path for path in outside.pages])
    assert [(source.title, source.pages) for source in debate.sources] == [("The lease", None), ("get.php", 2)]
    assert "main text" in debate.sources[0].caveats[0]


async def test_an_id_that_names_no_debate_is_not_found(chamber):
    async def watch(debate_id):
        return [event async for event in chamber.watch(debate_id)]

    def answer(debate_id):
        return chamber.answer(debate_id, "Yes")

    def follow_up(debate_id):
        return chamber.create(QUESTION, follow_up=debate_id)

    for method in (chamber.get, chamber.wait, chamber.cancel, chamber.resume, chamber.delete, watch, answer, follow_up):
        for debate_id in ("abc123", "active", "../tokens", "a?b"):
            with pytest.raises(NotFoundError, match="No debate has the id"):
                await method(debate_id)


async def test_unusable_input_is_refused_before_any_call(chamber, server):
    refused = {
        "question is empty": (" ", {}),
        "the limit is 50,000": ("x" * 50_001, {}),
        "no option `model`": (QUESTION, {"model": "a"}),
        "rounds": (QUESTION, {"rounds": 21}),
        "is for debate": (QUESTION, {"protocol": "council", "rounds": 2}),
        "nobody": (QUESTION, {"models": ["a", "nobody"]}),
        "no such file": (QUESTION, {"file": "missing.pdf"}),
        "the limit is 20": (QUESTION, {"file": [Attachment(f"{number}.txt", "x") for number in range(21)]}),
        "private debate fetches no page": (QUESTION, {"file": f"{server.url}/page", "private": True}),
        "budget": (QUESTION, {"budget": 1e-9}),
    }
    for words, (question, options) in refused.items():
        for method in (chamber.create, chamber.estimate):
            with pytest.raises(InputError, match=words):
                await method(question, **options)
    assert (server.requests, (await chamber.list()).total) == ([], 0)
