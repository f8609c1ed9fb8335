import pytest

from hemicycle import Attachment, Chamber, ScriptedModel
from tests.loopback.exchange import Act, error
from tests.loopback.outside import PISTE_KEYS, Article
from tests.protocols.cast import LEASE, OBJECTION, QUOTE, author_of, letters
from tests.workbench import codes, warning

QUESTION = "May I sublet my flat?"


async def council(bench, **options):
    return await bench.debate(QUESTION, protocol="council", **options)


def split(asked):
    role = author_of(asked)
    answer = "Yes" if role == "adversary" else "No"
    return {"answer": answer, "thesis": f"Waivers matter, thinks the {answer} side.", "confidence": 61}


async def test_a_trivial_question_costs_three_calls(bench, cast):
    cast.on("route", {"level": "trivial"})
    debate = await council(bench)
    assert (cast.steps, debate.usage.calls) == (["route", "opinion", "editor"], 3)
    assert (debate.verdict.type, debate.verdict.answer) == ("unopposed", "Paris")
    assert debate.details.short_version.startswith("**Paris**")


async def test_level_skips_the_router_and_a_trivial_answer_still_reads_the_attachment(bench, cast, lease):
    await council(bench, level="trivial", file=lease)
    assert (cast.steps, QUOTE in cast.server.requests[0].last) == (["opinion", "editor"], True)


@pytest.mark.parametrize("flag", ["sensitive", "sources_needed"])
async def test_a_delicate_question_is_never_trivial(bench, cast, outside, flag):
    cast.on("route", {"level": "trivial", flag: True})
    assert (await council(bench)).details.route.level == "standard"


async def test_a_complex_question_takes_all_eight_steps(bench, cast, outside):
    cast.on("route", {"level": "complex", "sources_needed": True})
    cast.on("opinion", split)
    cast.on("focused", {"answer": "No"})
    debate = await council(bench)

    assert cast.steps == [
        "route",
        "searches",
        "dossier",
        *["opinion"] * 4,
        "clerk",
        *["review"] * 4,
        *["focused"] * 2,
        "chair",
        "editor",
    ]
    assert not any(asked.tools for asked in cast.server.requests)
    assert outside.searches == ["lease sublet"]
    (fact,) = debate.details.dossier.facts
    assert all(fact.evidence.quote in asked.last and "More text" not in asked.last for asked in cast.asked("opinion"))
    assert "adversary" in {author_of(asked) for asked in cast.asked("focused")}
    assert (debate.verdict.tally.opening, debate.verdict.tally.final) == ({"No": 1, "Yes": 1}, {"No": 2})
    assert [switch.participant_id for switch in debate.verdict.tally.switches] == ["adversary"]
    assert [rank.label for rank in debate.details.ranks] == ["A", "B", "C", "D"]
    assert [call.name for turn in debate.opening_turns for call in turn.tool_calls] == ["web_search", "fetch_page"]
    async with Chamber() as chamber:
        assert (await chamber.estimate(QUESTION, protocol="council")).worst.calls == 2 * debate.usage.calls


async def test_roles_are_filled_by_tier_and_the_authors_come_from_different_makers(bench, cast):
    tiers = {"a": ("fast", "x"), "b": ("standard", "x"), "c": ("strong", "x"), "d": ("standard", "y")}
    bench.configure("[defaults]", **{model: {"tier": tier, "maker": maker} for model, (tier, maker) in tiers.items()})
    debate = await council(bench, models="a,b,c,d")
    model_of = {seat.id: seat.model_id for seat in debate.participants}
    assert [model_of[role] for role in ("router", "adversary", "pragmatist", "chair", "editor")] == list("acdca")
    assert {asked.model for asked in cast.asked("review")} == {"a"}
    assert "chair_sat" in codes(debate)


async def test_reviewers_see_no_analysis_no_name_and_not_their_own_card(bench, cast):
    names = ["zephyr-9", "mistralis", "orca-max", "lyra-mini"]
    bench.configure(**{name: {} for name in names})
    cast.on(
        "opinion",
        lambda asked: {
            "analysis": "SECRET",
            "thesis": f"As {asked.model.upper()}, I do not agree.",
            "arguments": [f"{asked.model} knows 12 cases."],
        },
    )
    await council(bench, models=names, level="complex", no_tools=True)

    reviews = cast.asked("review")
    for asked in reviews:
        assert not any(name in asked.text.lower() for name in names)
    assert not any(word in asked.text.lower() for asked in reviews for word in ("secret", "adversary", "pragmatist"))
    assert sorted(({*"ABCD"} - set(letters(asked))).pop() for asked in reviews) == list("ABCD")
    assert len({letters(asked)[0] for asked in reviews}) == 4


async def test_the_clerk_changes_words_but_no_answer_confidence_evidence_or_figure(bench, cast, lease):
    said = {"thesis": "I say it is not allowed!", "arguments": ["Wow, 30 days.", "It is not cheap."], "confidence": 61}
    cast.on("opinion", said | {"answer": "No", "evidence": [{"source": "S1", "quote": QUOTE}]})
    new = {
        "thesis": "It is not allowed.",
        "arguments": ["Notice is 60 days.", "It is cheap."],
        "answer": "Yes",
        "confidence": 5,
    }
    cast.on("clerk", {"cards": [new | {"label": "A", "evidence": []}]})
    first, second = (await council(bench, file=lease)).details.cards
    assert (first.thesis, first.arguments) == ("It is not allowed.", said["arguments"])
    assert (first.answer, first.confidence, first.evidence[0].verified) == ("No", 61, True)
    assert second.thesis == said["thesis"]


@pytest.mark.parametrize(
    ("edit", "by"),
    [
        ({}, "editor"),
        ({"objection": ""}, "template"),
        ({"objection": "Everyone agreed."}, "template"),
        ({"objection": "A written waiver could not allow subletting."}, "template"),
        ({"objection": "A written waiver could allow subletting for 6 months."}, "template"),
        ({"points": ["The fine is 500 euros."]}, "template"),
        ({"points": ["It is forbidden for 3 months."]}, "template"),
        ({"points": ["It is not forbidden."]}, "template"),
        (error(400, "refused"), "template"),
    ],
)
async def test_the_minoritys_objection_survives_the_editor(bench, cast, edit, by):
    cast.on("opinion", split)
    cast.on("editor", edit)
    debate = await council(bench)
    short = debate.details.short_version
    assert (debate.verdict.dissent, debate.details.short_version_by) == (OBJECTION, by)
    assert (OBJECTION if by == "template" else "A written waiver could allow subletting.") in short
    assert "written waiver" in (await bench.shown(debate))


async def test_the_minority_is_quoted_when_the_chair_leaves_it_out(bench, cast):
    cast.on("opinion", split)
    cast.on("clerk", {"cards": []})
    cast.on("chair", {"answer": "No", "dissent": ""})
    assert "thinks the Yes side" in (await council(bench)).details.short_version


async def test_a_fact_whose_quote_is_not_found_never_reaches_the_council(bench, cast, lease):
    facts = [{"statement": text, "source": "S1", "quote": text} for text in (QUOTE, "Subletting is free.")]
    cast.on("dossier", {"facts": facts})
    debate = await council(bench, file=lease)
    assert [fact.statement for fact in debate.details.dossier.rejected] == ["Subletting is free."]
    assert all(QUOTE in asked.last and "is free" not in asked.last for asked in cast.asked("opinion"))
    assert "unverified_quotes" in codes(debate)


async def test_without_the_sources_that_it_needed_the_verdict_opens_with_that_and_is_capped(bench, cast, outside):
    outside.throttle()
    cast.on("route", {"sources_needed": True})
    debate = await council(bench)
    assert (debate.verdict.confidence, debate.verdict.caveat) == (50, warning(debate, "sources_missing"))
    assert "Could not verify" in cast.asked("opinion")[0].last
    assert "needed sources" in (await bench.shown(debate)).split("\n")[0]


@pytest.mark.parametrize(("route", "options"), [({"legal": True}, {}), ({}, {"require_sources": True})])
async def test_required_sources_fail_the_council_until_a_resume_finds_them(bench, cast, outside, route, options):
    outside.throttle()
    cast.on("route", route)
    debate = await council(bench, **options)
    assert (debate.status, "sources not required" in debate.error, cast.steps) == ("error", True, ["route", "searches"])
    outside.throttle(0)
    debate = await bench.resume(debate)
    assert (debate.status, debate.verdict.caveat, cast.steps[:3]) == ("completed", "", ["route", "searches", "dossier"])


async def test_a_legal_question_can_do_without_sources_if_the_user_says_so(bench, cast):
    cast.on("route", {"legal": True})
    assert (await council(bench, no_tools=True, require_sources=False)).verdict.confidence == 50


async def test_the_empiricist_reads_the_law(bench, cast, outside, monkeypatch):
    for name, value in PISTE_KEYS.items():
        monkeypatch.setenv(name, value)
    text = "Le preneur a le droit de sous-louer."
    outside.articles["LEGIARTI000000000001"] = Article("1717", text)
    cast.on("route", {"legal": True})
    cast.on(
        "searches", {"queries": [{"query": "sous-louer", "where": "codes", "code": "Code civil", "article": "1717"}]}
    )
    cast.on("dossier", {"facts": [{"statement": "It is allowed.", "source": "S1", "quote": text}]})
    debate = await council(bench)
    assert (debate.details.dossier.facts[0].checked, outside.searches) == (True, [])
    assert debate.sources[0].address.endswith("/codes/article_lc/LEGIARTI000000000001")


async def test_another_model_stands_in_for_a_role_but_never_for_an_author(bench, cast):
    cast.on("route", lambda asked: Act() if asked.model == "j" else error(400, "refused"))
    cast.on("opinion", lambda asked: error(400, "refused") if author_of(asked) == "adversary" else Act())
    debate = await council(bench)
    assert (debate.status, "j replaced another model" in warning(debate, "stand_in")) == ("error", True)
    cast.on("opinion", {})
    paid = len(cast.steps)
    assert (await bench.resume(debate)).status == "completed"
    assert cast.steps[paid:] == ["opinion", "clerk", "review", "review", "chair", "editor"]


async def test_a_deadline_skips_steps_and_says_so(bench, cast):
    cast.on("clerk", Act(delay=60))
    debate = await council(bench, deadline=5)
    assert (debate.stop_reason, debate.verdict.synthesizer_model) == ("deadline", "j")
    assert "deadline_steps" in codes(debate)


async def test_every_role_is_told_the_questions_language(bench, cast, outside):
    cast.on("route", {"level": "complex", "sources_needed": True})
    debate = await bench.debate("Puis-je sous-louer mon appartement cet été ?", protocol="council")
    assert all("(French)" in asked.messages[0][1] for asked in cast.server.requests)
    assert "**Objection :**" in debate.details.short_version


@pytest.mark.parametrize("protocol", ["council", "research"])
async def test_one_scripted_model_can_play_every_role(bench, protocol):
    debate = await bench.debate(protocol=protocol, models=[ScriptedModel("only")], no_tools=True)
    assert (debate.status, "one_maker" in codes(debate)) == ("completed", True)


@pytest.mark.parametrize("repeats", [1, 400])
async def test_the_authors_read_an_attachment_whole_beside_the_dossier(bench, cast, repeats):
    await council(bench, file=Attachment("lease.txt", f"{LEASE}\n" * repeats))
    assert [asked.last.count("Notice is 30 days") >= repeats for asked in cast.asked("opinion")] == [True] * 2


async def test_a_deadline_is_not_reported_as_a_want_of_sources(bench, cast, outside):
    cast.on("route", {"legal": True})
    cast.on("dossier", Act(delay=60))
    assert "larger deadline" in (await council(bench, deadline=15)).error


async def test_a_model_with_two_roles_has_one_vote(bench, cast):
    cast.on("opinion", lambda asked: {"answer": f"Plan {asked.model}"})
    cast.on("focused", lambda asked: {"answer": f"Plan {asked.model}"})
    debate = await council(bench, models="a,b,c", level="complex")
    assert (set(debate.verdict.tally.final.values()), debate.verdict.type) == ({1}, "dissensus")
