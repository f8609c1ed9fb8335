import pytest

from hemicycle import Attachment
from tests.loopback.exchange import Act, error
from tests.loopback.outside import html
from tests.workbench import codes, warning

QUESTION = "When did the bridge open?"
WRONG, RIGHT = "The bridge opened in 1932.", "The bridge was opened to traffic in 1937."
LENGTH = "The span measures 1,280 metres."


@pytest.fixture(autouse=True)
def two_pages(outside, cast):
    outside.pages = {"/blog": html("Blog", f"{WRONG} {LENGTH}"), "/archive": html("Archive", RIGHT)}
    outside.results = lambda query: [("/archive" if "fresh" in query else "/blog", "A hit", "A snippet.")]


async def research(bench, **options):
    return await bench.debate(QUESTION, protocol="research", **options)


async def test_an_approved_pass_gives_the_answer_with_its_sources(bench, cast, outside):
    debate = await research(bench)
    assert cast.steps == ["plan", "find", "pick", "check", "analyse", "criticise", "write"]
    assert outside.searches == ["lease sublet", "a fresh look"]
    assert not any(asked.tools for asked in cast.server.requests)
    details, verdict = debate.details, debate.verdict
    assert (debate.stop_reason, details.approved, details.passes[0].score) == ("approved", True, 8)
    assert (verdict.type, verdict.caveat, verdict.confidence) == ("unopposed", "", 90)
    assert [(quote.quote, quote.verified) for quote in verdict.evidence] == [(WRONG, True)]


async def test_tasks_are_researched_at_once(bench, cast, server):
    cast.on("plan", {"tasks": [{"task": f"Part {number}?"} for number in range(3)]})
    cast.on("find", lambda asked: Act(held_until=server.crowd(**{asked.model: 3})))
    debate = await research(bench, no_fact_check=True)
    assert cast.steps == ["plan", *["find"] * 3, "analyse", "criticise", "write"]
    assert max(server.most_at_once.values()) == 3
    assert [claim.label for claim in debate.details.claims] == [None]


@pytest.mark.parametrize("critic", ["score", "binary"])
async def test_a_retry_sends_its_instructions_to_the_researcher(bench, cast, outside, critic):
    retry = {
        "critique": "APPROVED in form only.",
        "score": 6.5,
        "decision": "RETRY",
        "instructions": ["Find the toll."],
    }
    cast.on(
        "criticise", lambda asked: retry if len(cast.asked("criticise")) == 1 else {"critique": "Not approved before."}
    )
    debate = await research(bench, critic=critic)
    first, second = cast.asked("find")
    assert ("Find the toll." in first.text, "Find the toll." in second.text) == (False, True)
    assert "Find the toll." in cast.asked("replan")[0].last
    assert "lease waiver" in outside.searches
    assert [held.approved for held in debate.details.passes] == [False, True]
    assert "never_approved" not in codes(debate)


@pytest.mark.parametrize(("options", "passes"), [({}, 2), ({"passes": 3, "critic": "binary"}, 3)])
async def test_research_that_was_never_approved_says_so(bench, cast, options, passes):
    cast.on("criticise", {"critique": "Too thin.", "score": 3, "decision": "RETRY"})
    debate = await research(bench, **options)
    assert (len(debate.details.passes), debate.details.approved, debate.stop_reason) == (passes, False, "max_passes")
    assert debate.verdict.caveat == warning(debate, "never_approved")
    assert "Too thin." in cast.asked("write")[0].last
    assert "never approved" in (await bench.shown(debate)).split("\n")[0]


async def test_a_critic_that_cannot_be_heard_has_not_approved(bench, cast):
    cast.on("criticise", {"decision": "NOT APPROVED"})
    debate = await research(bench, critic="binary")
    assert {"never_approved", "step_skipped"} <= set(codes(debate))


def refuting(cast):
    def found(asked):
        source = asked.last.split('id="')[1].split('"')[0]
        pairs = [(WRONG, WRONG), ("It dates from 1932.", WRONG), (LENGTH, LENGTH)]
        return {"facts": [{"statement": statement, "source": source, "quote": quote} for statement, quote in pairs]}

    cast.on("find", found)
    cast.on("check", lambda asked: {"label": "REFUTED" if f"check: {WRONG}" in asked.last else "UNCERTAIN"})


async def test_a_refuted_claim_is_shown_to_no_later_role_even_if_it_is_found_again(bench, cast):
    refuting(cast)
    cast.on("criticise", {"score": 2, "instructions": ["Look again."]})
    debate = await research(bench)
    assert debate.details.claims[0].label == "REFUTED"
    for asked in (*cast.asked("analyse"), *cast.asked("criticise"), *cast.asked("write")):
        assert ("1932" in asked.text, RIGHT in asked.text, LENGTH in asked.text) == (False, True, True)
    assert [quote.quote for quote in debate.verdict.evidence] == [RIGHT, LENGTH]


async def test_a_refuted_claim_that_the_writer_remembers_is_taken_out(bench, cast):
    refuting(cast)
    report = f"It is long. In 1932 the bridge was opened [S2]. {LENGTH}"
    cast.on("write", {"report": report, "summary": WRONG, "answer": "1932", "recommendation": WRONG})
    debate = await research(bench)
    assert "1932" not in debate.verdict.model_dump_json(exclude={"duration_ms", "tokens_used"})
    assert (debate.verdict.report, debate.verdict.answer) == (f"It is long. {LENGTH}", None)
    assert (len(cast.asked("write")), "refuted_removed" in codes(debate)) == (2, True)


@pytest.mark.parametrize("label", ["CONFIRMED", "REFUTED"])
@pytest.mark.parametrize("quote", ["", "The mayor said so."])
async def test_a_label_with_no_checked_quote_is_uncertain(bench, cast, label, quote):
    cast.on("check", {"label": label, "quote": quote})
    assert (await research(bench)).details.claims[0].label == "UNCERTAIN"


async def test_with_search_down_the_answer_is_marked_and_capped(bench, cast, outside):
    outside.throttle()
    cast.on("find", {"facts": [{"statement": WRONG, "source": "", "quote": ""}]})
    debate = await research(bench)
    assert (debate.verdict.confidence, debate.verdict.caveat) == (50, warning(debate, "sources_missing"))
    assert (debate.details.claims[0].label, debate.details.claims[0].reason[:16]) == ("UNCERTAIN", "Could not verify")


async def test_a_legal_question_fails_without_sources_and_resumes(bench, cast, outside):
    outside.throttle()
    cast.on("plan", {"legal": True})
    debate = await research(bench)
    assert (debate.status, "legal question" in debate.error) == ("error", True)
    outside.throttle(0)
    assert ((await bench.resume(debate)).verdict.caveat, cast.steps.count("plan")) == ("", 1)


async def test_a_failed_writer_is_the_only_step_that_a_resume_pays_for(bench, cast):
    cast.on("write", error(400, "refused"))
    debate = await research(bench)
    cast.on("write", {})
    paid = len(cast.steps)
    assert (debate.status, (await bench.resume(debate)).status, cast.steps[paid:]) == ("error", "completed", ["write"])


async def test_a_writer_out_of_time_leaves_the_analysts_draft_under_its_name(bench, cast):
    cast.on("write", Act(delay=60))
    verdict = (await research(bench, deadline=6, no_tools=True)).verdict
    assert (verdict.synthesizer_model, "draft of the analyst" in verdict.report) == (None, True)


async def test_an_empty_answer_fails_the_research_so_that_it_can_be_resumed(bench, cast):
    cast.on("write", {"report": None})
    assert (await research(bench)).status == "error"


async def test_no_researcher_is_paid_when_required_sources_are_missing(bench, cast):
    cast.on("plan", {"legal": True})
    debate = await bench.resume(await research(bench, no_tools=True))
    assert (cast.steps, "Resuming will not help" in debate.error) == (["plan"], True)


async def test_an_attachment_does_not_hide_the_fact_checkers_own_search(bench, cast):
    await research(bench, file=Attachment("notes.txt", f"{WRONG} It was fine.\n" * 430), web=True)
    assert RIGHT in cast.asked("check")[0].last
