import pytest

from hemicycle import InputError
from tests.loopback.exchange import Act, error
from tests.loopback.outside import PISTE_KEYS, Article
from tests.workbench import codes

PROTOCOLS = ["debate", "council", "research"]
LOCAL = {model: {"residency": "local"} for model in "ab"}


@pytest.fixture(autouse=True)
def eager(cast, outside, monkeypatch):
    """Every role tries to reach the outside, whether or not it was offered the means. Only a and b are local."""
    for name, value in PISTE_KEYS.items():
        monkeypatch.setenv(name, value)
    outside.articles["LEGIARTI000000000001"] = Article("1717", "Le preneur a le droit de sous-louer.")
    calls = [
        ("web_search", {"query": "q"}),
        ("fetch_page", {"url": f"{outside.url}/guide"}),
        ("legifrance", {"query": "q"}),
    ]
    cast.on("seat", lambda asked: Act(calls=[] if asked.tool_results else calls))
    cast.on("route", {"sources_needed": True})
    queries = [{"query": "q", "where": "web"}, {"query": "q", "where": "codes"}]
    cast.on("searches", {"queries": queries})
    cast.on("plan", {"tasks": [{"task": "Is it allowed?", "queries": queries}]})


def reached(outside):
    return {request.path.split("/")[1] for request in outside.requests}


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_an_open_debate_reaches_everything(bench, outside, protocol):
    await bench.debate(protocol=protocol)
    assert reached(outside) == {"search", "guide", "piste"}


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_private_debate_and_its_follow_ups_send_nothing_out(bench, server, outside, protocol):
    bench.configure(outside.settings(), **LOCAL)
    debate = await bench.debate(protocol=protocol, private=True)
    for following in PROTOCOLS:
        assert debate.status == "completed"
        debate = await bench.debate("And then?", protocol=following, follow_up=debate.id)
    assert (outside.requests, {asked.model for asked in server.requests}) == ([], {"a", "b"})
    for refused in ({"models": "a,j"}, {"web": True}, {"file": f"{outside.url}/guide"}):
        with pytest.raises(InputError, match="private"):
            await bench.debate("And then?", follow_up=debate.id, **refused)
    assert outside.requests == []


@pytest.mark.parametrize("private", [True, False])
@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_allow_admits_only_what_it_names(bench, outside, protocol, private):
    bench.configure(outside.settings(), **LOCAL)
    debate = await bench.debate(protocol=protocol, private=private, allow=["legifrance"])
    assert (reached(outside), {source.kind for source in debate.sources}) == ({"piste"}, {"law"})


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_an_attachment_closes_the_outside_until_web_opens_it(bench, outside, lease, protocol):
    first = await bench.debate(protocol=protocol, file=lease)
    await bench.debate("And then?", protocol=protocol, follow_up=first.id)
    assert (outside.requests, "outside_closed" in codes(first)) == ([], True)
    opened = await bench.debate(protocol=protocol, file=lease, web=True)
    assert "search" in reached(outside)
    outside.requests.clear()
    await bench.debate("And this?", protocol=protocol, follow_up=opened.id, file=lease)
    assert outside.requests == []


async def test_settings_that_force_privacy_cannot_be_got_round(bench, server, outside):
    server.script("a", error(401, "Incorrect API key"), Act(calls=[("web_search", {"query": "q"})]), Act())
    server.script("b", Act())
    failed = await bench.debate(allow=["web_search"])
    bench.configure(f'[defaults]\nmodels = ["a", "b"]\nprivate = true\n{outside.settings()}', **LOCAL)
    assert (await bench.resume(failed)).status == "completed"
    with pytest.raises(InputError, match="do not allow web_search"):
        await bench.debate(allow=["web_search"])
    assert (outside.requests, server.to("j")) == ([], [])


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--allow", "websearch"], "Did you mean web_search?"),
        (["--web", "--no-tools"], "--no-tools forbids"),
        (["--level", "complex"], "use -p council"),
        (["-p", "research", "-r", "2"], "--rounds is for debate"),
        (["-p", "council", "--require-sources", "--no-tools"], "nothing can be searched"),
        (["-p", "research", "--passes", "0"], "passes"),
        (["-f", "nowhere.pdf"], "nowhere.pdf"),
    ],
)
def test_options_that_cannot_work_are_refused_in_one_line(bench, server, flags, said):
    ran = bench.run("ask", "May I?", *flags)
    assert (ran.status, ran.err.count("\n"), said in ran.err, server.requests) == (2, 1, True, [])


@pytest.mark.parametrize("protocol", ["council", "research"])
@pytest.mark.parametrize("options", [{"file": "lease.txt", "web": True}, {"private": True, "allow": ["web_search"]}])
async def test_code_sends_no_private_question_or_claim_in_place_of_a_query(
    bench, cast, outside, lease, protocol, options
):
    bench.configure(outside.settings(), **LOCAL)
    cast.on("searches", {"queries": []})
    cast.on("plan", {"tasks": []})
    cast.on("pick", {"claims": []})
    cast.on("find", {"facts": [{"statement": "Bob is ill."}]})
    assert (await bench.debate("May I dismiss Bob?", protocol=protocol, **options)).status == "completed"
    assert outside.requests == []


async def test_a_page_that_a_follow_up_attaches_becomes_an_attachment(bench, outside):
    first = await bench.debate()
    second = await bench.debate("And this?", follow_up=first.id, file=f"{outside.url}/guide")
    assert ([source.kind for source in second.sources].count("attachment"), "outside_closed" in codes(second)) == (
        1,
        True,
    )


async def test_a_private_debate_passes_over_the_usual_models_that_do_not_qualify(bench, server):
    bench.configure(b={"residency": "local"}, e={"residency": "secnumcloud"})
    assert (await bench.debate(private=True)).status == "completed"
    assert {asked.model for asked in server.requests} == {"b", "e"}
