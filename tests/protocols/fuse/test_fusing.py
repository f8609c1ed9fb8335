import asyncio
import json
from threading import Event

import pytest

from hemicycle import Attachment, InputError, to_html, to_markdown
from hemicycle.protocols.fuse.display import opening_of
from hemicycle.protocols.fuse.prose import joined
from hemicycle.protocols.fuse.repair import repaired
from hemicycle.rules.points import Points, points_in, unsupported
from tests.loopback.exchange import Act, card, error
from tests.protocols.cast import Cast
from tests.protocols.fuse.panel import ENGLISH, FRENCH, cast, drafts_in, fuse, step, whole_report
from tests.workbench import codes, warning

in_both_languages = pytest.mark.parametrize("texts", [ENGLISH, FRENCH], ids=["en", "fr"])


def steps(server):
    return list(map(step, server.requests))


@in_both_languages
async def test_three_seats_take_five_calls_and_the_answer_comes_first(bench, server, texts):
    cast(server, texts)
    debate = await fuse(bench, texts)
    verdict, details = debate.verdict, debate.details
    assert steps(server) == ["draft"] * 3 + ["map", "write"]
    assert (verdict.answer, verdict.report) == (texts["a"].partition("\n")[0], whole_report(texts))
    assert (details.audit.kept, details.audit.seats, verdict.left_out) == (1, dict.fromkeys("abc", 1), [])
    assert ["".join(one.drafts) for one in details.paragraphs] == ["ABC", "", *"AABBCC"]
    assert [[point.participant_ids for point in side] for side in details.contradictions[0].sides] == [[["a"]], [["b"]]]
    draft, written = server.requests[0], server.requests[-1]
    assert ("response_format" in draft.body, "JSON" in draft.text, "web_search" in draft.tools) == (False, False, True)
    assert (drafts_in(written), "Contradiction on How long it takes" in written.last) == (
        [texts[one] for one in "abc"],
        True,
    )
    in_order = {
        await bench.shown(debate): ["Plan", "How long it takes"],
        to_markdown(debate): ["How long it takes", "Plan"],
    }
    for shown, middle in in_order.items():
        parts = [verdict.answer, *middle, "Nobody gives a price."]
        assert sorted(parts, key=shown.index) == parts


@in_both_languages
async def test_a_dropped_point_stands_under_left_out_with_its_author(bench, server, texts):
    cast(server, texts, write=whole_report(texts).replace(texts["lone"], ""))
    debate = await fuse(bench, texts)
    assert [(point.text, point.participant_ids) for point in debate.verdict.left_out] == [(texts["lone"], ["c"])]
    assert (debate.details.audit.kept, debate.details.audit.seats["c"], len(server.requests)) == (0.8889, 0.6667, 5)
    assert f"{texts['left_out']} - c (C): {texts['lone']}" in " ".join(
        (await bench.shown(debate)).replace("\xa0", "").split()
    )
    assert "<details><summary>1 point" in to_html(debate)


@in_both_languages
@pytest.mark.parametrize("rewrites", [False, True])
async def test_much_that_is_dropped_comes_back_in_one_repair(bench, server, texts, rewrites):
    poor = texts["a"]
    cast(server, texts, write=poor, repair=whole_report(texts) if rewrites else f"## More\n\n{texts['lone']}")
    debate = await fuse(bench, texts)
    assert (steps(server)[3:], texts["lone"] in server.requests[-1].last) == (["map", "write", "repair"], True)
    added = whole_report(texts).split("\n\n", 4)[4] if rewrites else texts["lone"]
    assert debate.verdict.report == f"{poor}\n\n## {'Plan' if rewrites else 'More'}\n\n{added}"
    assert (debate.details.repaired, len(debate.verdict.left_out)) == (True, 0 if rewrites else 3)


async def test_a_short_report_gets_no_repair_and_a_cut_repair_is_not_used(bench, server):
    cast(
        server, write=ENGLISH["a"], repair=Act(text="## More\n\nAuditors will", finish="length"), more=error(400, "No.")
    )
    short = await fuse(bench, length="short")
    assert (len(server.requests), len(short.verdict.left_out)) == (5, 4)
    debate = await fuse(bench)
    assert (debate.verdict.report, "no_repair" in codes(debate)) == (ENGLISH["a"], True)


@in_both_languages
async def test_an_invented_figure_or_link_is_flagged(bench, server, texts):
    cast(server, texts, write=f"{whole_report(texts)}\n\n1. {texts['invented']} See https://example.com/made-up.")
    debate = await fuse(bench, texts)
    assert [one.text for one in debate.details.audit.unsupported] == [texts["figure"], "https://example.com/made-up"]
    assert texts["figure"] in warning(debate, "unsupported")


def test_a_figure_is_the_same_however_it_is_written():
    drafts = ["It costs $1,200.50, or 3.5% of 2 000 000, by 2026-03-15 (0.125 each)."]
    report = "## 12. Costs\n\n11. It costs 1 200,5 $, or 3,5 % of 2,000,000, by 15 March 2026, "
    report += "in 3 steps [S1 p. 44]: 125, 7% and 0,125."
    assert list(unsupported(report, drafts)) == ["125", "7%"]


def test_a_point_is_not_carried_without_its_figure_or_its_source_nor_by_padding():
    points = points_in(
        "# Title\n\nThe deposit is 900 euros. Pets are forbidden in the flat [S1 p. 2].\n\n"
        "| A | B |\n|---|---|\n| rent | monthly |"
    )
    assert points == ["The deposit is 900 euros.", "Pets are forbidden in the flat [S1 p. 2].", "| rent | monthly |"]
    assert Points(points).carried_by(
        ["The deposit is in euros. Pets are forbidden in the flat.", "The rent is monthly."]
    ) == [None, None, 1]


@in_both_languages
async def test_a_cut_reply_is_continued(bench, server, texts):
    whole = whole_report(texts)
    cast(server, texts, write=Act(text=whole[:150], finish="length"), more=whole[125:])
    debate = await fuse(bench, texts)
    assert (debate.verdict.report, server.requests[-1].messages[-2]) == (whole, ("assistant", whole[:150].strip()))


@pytest.mark.parametrize(
    ("pieces", "whole"),
    [
        (["The fee is fi", "ve euros."], "The fee is five euros."),
        (["It is due. The fee is fi", "…The fee is five."], "It is due. The fee is five."),
        (["It is due.", "The fee is five."], "It is due. The fee is five."),
        (["It is 3.", "5 euros."], "It is 3.5 euros."),
        (
            ["Pour qu'on garde l'accès aux dos", "qu’on garde l’accès aux dossiers."],
            "Pour qu'on garde l'accès aux dossiers.",
        ),
        (["Keep **all the backups** in", "All the backups in a vault."], "Keep **all the backups** in a vault."),
        (["Keep **all the backups**", "all the backups in a vault."], "Keep **all the backups** in a vault."),
        (["The new tool", "tool is good."], "The new tool is good."),
        (["| a | b |", "| c | d |"], "| a | b |\n| c | d |"),
        (["```sql\nSELECT 1;\n", "```sql\nSELECT 2;\n```"], "```sql\nSELECT 1;\nSELECT 2;\n```"),
        (["It is due.", "## Fees"], "It is due.\n\n## Fees"),
        (["One. " * 20 + "Tw", "One. " * 20 + "Two."], "One. " * 20 + "Two."),
    ],
)
def test_pieces_are_joined_with_nothing_twice(pieces, whole):
    assert joined(pieces) == whole


@in_both_languages
async def test_a_reply_that_stays_cut_is_never_the_verdict_and_a_resume_pays_for_no_draft(bench, server, texts):
    cut = Act(text="The report goes on and", finish="length")
    cast(server, texts, write=cut, more=cut)
    debate = await fuse(bench, texts)
    assert (debate.status, debate.verdict, "output limit" in debate.error) == ("error", None, True)
    cast(server, texts, more=" it ends.")
    assert (await bench.resume(debate)).verdict.report.endswith("and it ends.")
    assert (steps(server).count("draft"), steps(server).count("map")) == (3, 1)


async def test_a_seat_stands_in_for_the_writer_and_the_map_can_fail(bench, server):
    cast(server)
    server.script("j", error(400, "No."))
    debate = await fuse(bench)
    assert (debate.verdict.synthesizer_model, debate.verdict.report) == ("a", whole_report(ENGLISH))
    assert ({"no_map", "fallback_writer"} <= set(codes(debate)), debate.details.mapped) == (True, False)


async def test_a_map_that_makes_no_sense_costs_one_call_and_invents_no_contradiction(bench, server):
    unreal = [{"about": "x", "one_side": [1], "other_side": [99]}, {"about": "y", "one_side": [1], "other_side": [2]}]
    for reply in ("No idea.", json.dumps({"contradictions": unreal})):
        cast(server, map=reply)
        assert (await fuse(bench)).details.contradictions == []
    assert len(server.requests) == 10


async def test_a_draft_that_a_provider_missed_is_made_good(bench, server):
    cast(
        server,
        draft=lambda asked: error(401, "No.") if asked.model == "c" else ENGLISH[asked.model],
        write=lambda asked: "\n\n".join(drafts_in(asked)),
    )
    debate = await fuse(bench)
    assert (list(debate.details.drafts), "draft_missing" in codes(debate)) == (["A", "B"], True)
    cast(server)
    again = await bench.resume(debate)
    assert (again.verdict.report, "draft_missing" in codes(again), len(server.to("a"))) == (
        whole_report(ENGLISH),
        False,
        1,
    )


async def test_one_model_is_enough_with_samples(bench, server):
    drafts = iter(ENGLISH[model] for model in "abc")
    cast(server, draft=lambda asked: next(drafts))
    debate = await fuse(bench, models="a", samples=3)
    assert (debate.details.drafts, len(debate.opening_turns)) == ({"A1": "a", "A2": "a", "A3": "a"}, 3)
    assert {asked.body["temperature"] for asked in server.to("a")} == {0.8}
    with pytest.raises(InputError, match=r"One draft cannot be fused.*samples=3"):
        await fuse(bench, models="a")


async def test_drafts_use_tools_and_the_reports_quotes_are_checked(bench, server):
    def draft(asked):
        return (
            'The lease says "pets are forbidden here" [S1]. The rent comes to 84 euros.'
            if asked.tool_results
            else Act(calls=[("calculator", {"expression": "12*7"})])
        )

    cast(
        server,
        draft=draft,
        write='It says "pets are forbidden here" [S1], and "cats are very welcome" [S1] [S7]. It is 84 euros.',
    )
    debate = await fuse(bench, file=Attachment("lease.txt", "In short, pets are forbidden here."))
    assert [(quote.quote, quote.verified) for quote in debate.verdict.evidence] == [
        ("pets are forbidden here", True),
        ("cats are very welcome", False),
    ]
    assert '"cats are very welcome" [not found in the source] [S1] [S7?]' in debate.verdict.report
    assert (debate.stats.tool_calls_count, {"unverified_quotes", "unknown_citations"} <= set(codes(debate))) == (
        3,
        True,
    )


async def test_the_writer_has_room_for_half_as_much_again_as_the_longest_draft(bench, server):
    cast(server, ENGLISH | {"b": "A long sentence about storage. " * 1000})
    await fuse(bench)
    assert next(asked for asked in server.requests if step(asked) == "write").max_tokens >= 1.5 * 31_000 / 4


@pytest.mark.parametrize("shortens", [True, False])
async def test_drafts_that_overflow_the_writers_window_are_fused_in_stages_and_none_is_cut(bench, server, shortens):
    bench.configure(j={"context_window": 8000})
    texts = ENGLISH | {
        model: "\n\n".join(f"Point {model}{n}x concerns topic {model * 3}{n} alone." for n in range(500))
        for model in "abc"
    }

    def fused(asked):
        return "\n\n".join(draft[:200] if shortens else draft for draft in drafts_in(asked))

    cast(server, texts, stage=fused, write=fused, more=lambda asked: asked.messages[-2][1][-30:])
    debate = await fuse(bench, texts)
    staged = "\n\n".join(draft for asked in server.to("j") if step(asked) == "stage" for draft in drafts_in(asked))
    assert sorted(points_in(staged)) == sorted(points_in("\n\n".join(texts[model] for model in "abc")))
    assert (debate.verdict.synthesizer_model, debate.details.stages > 3) == ("j", True)
    assert max(len(asked.text) // 3 + asked.max_tokens for asked in server.to("j")) <= 8000


async def test_at_the_deadline_one_draft_is_given_as_such(bench, server):
    late = Event()
    cast(server, write=Act(text="Late.", held_until=late))
    debate = await fuse(bench, deadline=3)
    late.set()
    assert (debate.verdict.report, debate.verdict.synthesizer_model) == (ENGLISH["c"], None)
    assert ("not merged" in debate.verdict.caveat, len(debate.verdict.left_out)) == (True, 4)


async def test_the_smallest_budget_gives_a_report(bench, server):
    command = ["ask", ENGLISH["question"], "-p", "fuse", "-m", "a,b,c", "--dry-run", "--json"]
    estimate = (await asyncio.to_thread(bench.run, *command)).json
    cast(server, draft=lambda asked: Act(text=ENGLISH[asked.model], tokens=(len(asked.text) // 4, asked.max_tokens)))
    debate = await fuse(bench, budget=estimate["minimum_budget_usd"])
    assert (estimate["expected"]["calls"], debate.verdict.report) == (6, whole_report(ENGLISH))
    assert debate.usage.cost_usd <= estimate["minimum_budget_usd"]


def test_a_killed_fusion_pays_for_no_stored_reply_twice(bench, server):
    released = Event()
    cast(server, write=Act(text="Never sent.", held_until=released))
    child = bench.spawn("ask", ENGLISH["question"], "-p", "fuse", "-m", "a,b,c")
    server.wait_for(5)
    child.kill()
    child.wait()
    released.set()
    cast(server)
    assert bench.run("debate", "resume", bench.latest_id(), "--json").json["verdict"]["report"] == whole_report(ENGLISH)
    assert steps(server)[3:] == ["map", "write", "write"]


@pytest.mark.parametrize("wire", ["anthropic", "gemini", "bedrock"])
async def test_a_draft_is_plain_text_in_every_format(bench, server, wire):
    bench.configure(**{model: {"wire": wire} for model in "abc"})
    cast(server)
    debate = await fuse(bench, no_tools=True)
    assert [turn.content for turn in debate.opening_turns] == [ENGLISH[model] for model in "abc"]
    assert not any(asked.offered or "schema" in json.dumps(asked.body).lower() for asked in server.to("a"))


async def test_a_debate_and_a_council_list_the_last_arguments_that_their_reports_lack(bench, server):
    arguments = ["The government has sat there since the Middle Ages.", ENGLISH["lone"]]
    server.script("a", card("Paris", arguments=arguments))
    server.script("b", card("Paris", arguments=arguments[:1]))
    server.script("j", Act({"report": "Since the Middle Ages, the government has sat in Paris."}))
    debate = await bench.debate()
    assert [(point.text, point.participant_ids) for point in debate.verdict.left_out] == [(ENGLISH["lone"], ["a"])]
    assert "Left out" in await bench.shown(debate)


async def test_a_councils_left_out_is_in_its_report(bench, server):
    Cast(server).on("opinion", {"arguments": [ENGLISH["lone"]]})
    debate = await bench.debate(protocol="council", level="standard")
    assert debate.verdict.left_out
    assert debate.verdict.left_out[0].text in to_markdown(debate).partition("## Left out")[2]


@pytest.mark.parametrize("more", ["14 days. You must never", "Sorry, I cannot continue."])
async def test_a_continuation_that_adds_nothing_leaves_the_reply_cut(bench, server, more):
    cast(server, write=Act(text="The migration takes 14 days. You must never", finish="length"), more=more)
    assert (await fuse(bench)).verdict is None


def test_a_repair_only_adds():
    report = "Use PostgreSQL for the records.\n\nBackups are restored in a monthly drill. The migration takes 14 days."
    missing = ["The migration takes 40 days."]
    added = "The migration takes 40 days, not 14. Backups are restored in a monthly drill."
    assert repaired(report, added, missing) == f"{report}\n\n{added}"
    assert repaired(report, "Rien à ajouter : le rapport couvre déjà tous ces points.", missing) == report
    assert repaired("```sql\nVACUUM;", missing[0], missing) == f"```sql\nVACUUM;\n```\n\n{missing[0]}"


@pytest.mark.parametrize(
    ("draft", "report", "flagged"),
    [
        ("Some storage.", "450 GB of storage are needed.", ["450"]),
        ("Some staff.", "| 120 | ops |", ["120"]),
        ("Some staff.", "| 10 | ops |\n| 11 | law |", []),
        ("5. It costs much.", "It costs $5 million.", ["5"]),
        ("It costs $40 million.", "It costs $40 billion.", ["40"]),
        ("It costs 1,500,000, or $2M.", "Il coûte 1,5 million, ou 2 millions.", []),
        ("Le 15.03.2026.", "Le 15 mars 2026.", []),
        ("See https://ex.com/abc", "See https://ex.com/a, or www.fake.com/x", ["https://ex.com/a", "www.fake.com/x"]),
        ("See https://ex.com/a/", "Voir «https://ex.com/a»!", []),
    ],
)
def test_figures_and_links_are_compared_whole(draft, report, flagged):
    assert list(unsupported(report, [draft])) == flagged


def test_a_warning_in_bold_or_before_a_colon_is_a_point_and_a_title_is_none():
    said = ["**Never store card numbers in plain text**", "Never run this command in production:"]
    titles = ["**Storage options**", "Before you rent a flat, check the following:"]
    assert points_in("\n\n".join([*said, *titles, " " * 2000 + "A   wide    gap."])) == [*said, "A wide gap."]


@pytest.mark.parametrize(
    ("report", "answer"),
    [
        ("Use PostgreSQL:\n\n- Back it up every night.", "Use PostgreSQL"),
        ("# Storage\n\n**Use PostgreSQL**\n\nIt is old.", "Use PostgreSQL"),
        ("**Short answer:**\n\nDr. Smith is *right* [S1]. He says so.", "Dr. Smith is right."),
        ("It is 2**8.", "It is 2**8."),
    ],
)
def test_the_answer_is_the_first_sentence(report, answer):
    assert opening_of(report)[0] == answer


async def test_a_small_writer_that_goes_on_to_copy_its_prompt_is_stopped_there(bench, server):
    bench.configure(j={"small": True})
    cast(server, draft=lambda asked: ENGLISH.get(asked.model, "Use PostgreSQL.\n\n<panel_work>\nUse PostgreSQL."))
    assert (await fuse(bench)).verdict.report == "Use PostgreSQL."


@pytest.mark.parametrize("models", ["a,b", "a,b,c"])
async def test_a_small_draft_that_repeats_itself_is_kept_from_a_small_writer(bench, server, models):
    bench.configure(**{model: {"small": True} for model in "abcj"})
    nonsense = "Fit sensors of mood and of oxygen, to shorten the periods of heat."
    texts = ENGLISH | {"b": "\n".join(f"{number}. {nonsense}" for number in range(1, 9)), "j": ENGLISH["a"]}
    cast(server, draft=lambda asked: texts[asked.model])
    debate = await fuse(bench, models=models)
    assert (debate.verdict.report, "draft_set_aside" in codes(debate)) == (ENGLISH["a"], True)
    assert nonsense in [point.text for point in debate.verdict.left_out]
    assert [nonsense in asked.text for asked in server.to("j")] == [False] * (models == "a,b,c")


@in_both_languages
async def test_a_small_model_that_knows_only_english_is_fused_only_in_english(bench, server, texts):
    bench.configure(a={"small": True}, b={"small": True, "name": "SmolLM2"}, j={"small": True})
    cast(server, draft=lambda asked: texts.get(asked.model, texts["b"]))
    debate = await fuse(bench, texts, models="a,b")
    assert ("draft_set_aside" in codes(debate), debate.verdict.report == texts["a"]) == (texts is FRENCH,) * 2
