import json
import re
from pathlib import Path
from threading import Event

import pytest
from playwright.sync_api import expect

from tests.documents.samples import pdf
from tests.lab.calibration.made_up import store
from tests.loopback.exchange import Act, card, error
from tests.protocols.cast import LEASE, QUOTE, Cast
from tests.server.harness import serving_in_child
from tests.workbench import QUESTION

pytestmark = pytest.mark.browser
SLOWLY = {"analysis": "First words. " + "More and more. " * 400}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def verdict(page):
    return page.get_by_role("region", name="Verdict")


def turns(page):
    return page.get_by_role("region", name="Transcript").get_by_role("article")


def test_from_signing_in_to_a_follow_up(open_tab, served, server):
    quoting = {"evidence": [{"source": "S1", "quote": QUOTE}, {"source": "S1", "quote": "Pets are welcome."}]}
    slow = Act({"answer": "No", **SLOWLY}, chunk_delay=0.02)
    server.by_round("a", slow, card("No", question_for_user="Is there a waiver?"), slow)
    server.by_round("b", card("Yes"), card("Yes"), card("No", **quoting))
    tab = open_tab(served)
    tab.page.goto(served.url)
    page = tab.sign_in(served.token("ann"))

    expect(page).to_have_url(f"{served.url}/admin/new")
    page.get_by_label("Question", exact=True).fill("May I sublet?")
    lease = {"name": "lease.pdf", "mimeType": "application/pdf", "buffer": pdf(["A cover.", LEASE])}
    page.locator("input[type=file]").set_input_files(lease)
    expect(page.get_by_text(re.compile(r"About \$0\.\d+ for 7 calls"))).to_be_visible()
    assert server.requests == []
    button(page, "Start").click()

    writing = page.locator("[aria-busy]").get_by_text(re.compile("^First words"))
    expect(writing).to_be_visible()
    expect(page.get_by_text("Is there a waiver?")).to_be_visible()
    expect(page.get_by_text("Challenges b").first).to_be_visible()
    page.get_by_label("Your answer").fill("There is none.")
    button(page, "Answer").click()
    expect(turns(page)).to_have_count(5)
    page.reload()
    expect(writing).to_be_visible()

    expect(verdict(page).get_by_role("heading", level=2)).to_have_text("No")
    expect(turns(page)).to_have_count(6)
    expect(page.get_by_text("There is none.")).to_have_count(1)
    expect(page.get_by_role("row", name="Yes 1 0")).to_be_visible()
    expect(verdict(page)).to_contain_text(re.compile("It may not scale.*load grew tenfold", re.S))
    sources = page.get_by_role("region", name="Sources")
    expect(sources.get_by_role("figure").first).to_contain_text(
        re.compile(r"900 euros.*sublet.*30 days.*checked.*p\. 2", re.S)
    )
    expect(sources.get_by_role("figure").last).to_contain_text(re.compile("Pets are welcome.*not found"))
    assert len(server.requests) == 7

    button(page, "Share").click()
    for name, start in (("Markdown", "#"), ("HTML", "<!"), ("JSON", "{")):
        with page.expect_download() as saving:
            button(page, name).click()
        saved = Path(saving.value.path()).read_text()
        assert (saved.startswith(start), "May I sublet?" in saved) == (True, True)
    assert page.url.endswith(json.loads(saved)["id"])
    button(page, "Close").click()

    server.script("a", card("No"))
    server.script("b", card("No"))
    page.get_by_role("textbox", name="Ask a follow-up").fill("And to my sister?")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("And to my sister?")
    expect(verdict(page)).to_be_visible()
    assert LEASE in server.requests[-1].text
    page.get_by_role("link", name="Follows an earlier debate").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("May I sublet?")


def test_a_restart_of_the_server_in_mid_debate_heals_by_itself(open_tab, bench, server):
    server.script("a", Act(), Act(delay=60), Act())
    with serving_in_child() as child:
        tab = open_tab(child)
        page = tab.sign_in(path=f"/debates/{child.create()}")
        expect(turns(page)).to_have_count(3)
        child.kill()
        expect(page.get_by_text("The connection is lost")).to_be_visible()
        child.start()
        expect(verdict(page)).to_contain_text("Paris")
        expect(turns(page)).to_have_count(4)
        expect(page.get_by_text("The connection is lost")).to_be_hidden()
    # Chromium itself logs each connection that fails.
    tab.errors = [said for said in tab.errors if "net::ERR_" not in said]
    assert [asked.model for asked in server.requests].count("b") == 2


def test_options_reach_the_debate_which_can_be_cancelled_and_resumed(open_tab, served, server):
    server.script("c", Act(delay=60), error(401, "Incorrect API key"), Act())
    tab = open_tab(served)
    page = tab.sign_in(path="/new")
    page.get_by_label("Question", exact=True).fill(QUESTION)
    button(page, "Options").click()
    for model in "cd":
        page.get_by_role("checkbox", name=re.compile(f"^{model} ")).check()
    page.get_by_label("Persona of c").fill("Devil’s advocate")
    page.get_by_label("Judge").select_option("e")
    page.get_by_label("Mode", exact=True).select_option("standard")
    page.get_by_label("Rounds at most").fill("2")
    page.get_by_label("Allowed answers").fill("Paris\nLyon, or near it\n")
    page.get_by_label("Budget").fill("0.001")
    expect(page.get_by_role("alert")).to_contain_text("too small")
    assert "status of 400" in tab.errors.pop()
    page.get_by_label("Budget").fill("2")
    button(page, "Start").click()
    server.wait_for(2)
    button(page, "Cancel the debate").click()
    button(page, "Resume").click()
    expect(page.get_by_role("alert")).to_contain_text("refused the key")
    button(page, "Resume").click()
    expect(verdict(page)).to_be_visible()

    debate = served.get(f"/api/v1/debates/{page.url.rpartition('/')[2]}").json()
    asked = [debate["request"][name] for name in ("models", "judge", "mode", "rounds", "choices", "budget")]
    assert asked == [["c", "d"], ["e"], "standard", 2, ["Paris", "Lyon, or near it"], 2]
    assert debate["participants"][0]["persona_id"] == "devils-advocate"


@pytest.mark.parametrize(
    ("protocol", "held", "stage", "shown"),
    [
        ("Council", "review", "Cross-review", "A written waiver"),
        ("Research", "check", "Fact-check", "It is forbidden."),
    ],
)
def test_a_council_and_research_show_their_stages(open_tab, served, server, protocol, held, stage, shown):
    seen = Event()
    Cast(server).on(held, Act(held_until=seen))
    page = open_tab(served).sign_in(path="/new")
    page.get_by_label("Question", exact=True).fill("May I sublet?")
    page.get_by_role("radio", name=protocol).check()
    page.locator("input[type=file]").set_input_files({"name": "a.txt", "mimeType": "", "buffer": LEASE.encode()})
    expect(page.get_by_role("button", name="Remove a.txt")).to_be_visible()
    button(page, "Start").click()
    expect(page.locator("[aria-current=step]")).to_have_text(stage)
    seen.set()
    expect(verdict(page)).to_contain_text(shown)
    expect(page.get_by_role("region", name="Dossier" if protocol == "Council" else "Claims")).to_contain_text("900")


def test_history_is_searched_filtered_paged_and_deleted_from(open_tab, served):
    for number in range(22):
        last = served.create(f"Question numéro {number} ?", no_tools=True)
    served.events(last)
    page = open_tab(served).sign_in(path="/debates")
    rows = page.get_by_role("main").get_by_role("listitem")
    expect(rows).to_have_count(20)
    button(page, "Older").click()
    expect(rows).to_have_count(2)
    page.go_back()
    page.get_by_label("Protocol").select_option("council")
    expect(page.get_by_text("No debate matches.")).to_be_visible()
    page.get_by_label("Protocol").select_option("")
    page.get_by_role("searchbox").fill("NUMERO 21")
    expect(rows).to_have_count(1)
    for choice in ("Keep it", "Delete"):
        assert served.get(f"/api/v1/debates/{last}").status_code == 200
        page.get_by_role("button", name=re.compile("^Delete “")).click()
        button(page.get_by_role("dialog"), choice).click()
    expect(rows).to_have_count(0)
    assert served.get(f"/api/v1/debates/{last}").status_code == 404


def test_an_admin_makes_a_readers_token_and_revokes_it(open_tab, served):
    admin = open_tab(served).sign_in(path="/tokens")
    admin.get_by_label("Name", exact=True).fill("bob")
    admin.get_by_label("Permission").select_option("read")
    button(admin, "Create the token").click()
    raw = admin.get_by_label("Copy the token of bob").input_value()

    reader = open_tab(served)
    page = reader.sign_in(raw, "/tokens")
    expect(page.get_by_role("heading", level=1)).to_have_text("Dashboard")
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(
        ["Batches", "Dashboard", "History", "Activity"]
    )
    button(admin, "Revoke the token of bob").click()
    button(admin.get_by_role("dialog"), "Revoke").click()
    expect(page.get_by_text("Your token was revoked")).to_be_visible()
    page.get_by_label("Access token").fill(raw)
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("unknown, expired or revoked")
    reader.errors = [said for said in reader.errors if "status of 401" not in said]


def test_a_hypothesis_is_graded_by_the_ticked_judges_and_a_poll_by_its_calibration(open_tab, served, server, bench):
    store(bench)
    Cast(server).on("grade", lambda asked: {"grade": "REJECTED" if asked.model == "c" else "NUANCED"})
    page = open_tab(served).sign_in(path="/new")
    page.get_by_label("Question", exact=True).fill("Sharding helps.")
    page.get_by_role("radio", name="Hypothesis").check()
    button(page, "Options").click()
    for judge in "cde":
        page.get_by_role("group", name="Judges").get_by_label(judge, exact=True).check()
    button(page, "Start").click()
    expect(verdict(page)).to_contain_text(re.compile("^NUANCED.*needs approval.*c: REJECTEDd: NUANCEDe: NUANCED"))
    expect(turns(page)).to_have_count(14)

    page.goto(page.url.partition("/debates/")[0] + "/new")
    page.get_by_role("textbox").fill(QUESTION)
    page.get_by_role("radio", name="Poll").check()
    button(page, "Options").click()
    page.get_by_label("Calibration").select_option("sums")
    page.get_by_label("Probability to reach").fill("0.98")
    page.get_by_label("Hold a debate if the poll is not conclusive").check()
    button(page, "Start").click()
    expect(page.get_by_role("region", name="Vote")).to_contain_text("Seats asked: 3 of 5.")
    expect(page.get_by_role("region", name="Trust")).to_contain_text(re.compile("98%.*1,200 questions of sums.csv"))


def test_a_draft_and_a_follow_up_keep_what_guards_them(open_tab, served):
    tab = open_tab(served)
    page = tab.sign_in(path="/new")
    page.get_by_label("Question", exact=True).fill(QUESTION)
    page.locator("input[type=file]").set_input_files({"name": "a.txt", "mimeType": "", "buffer": LEASE.encode()})
    button(page, "Options").click()
    page.get_by_label("Use no tool").check()
    page.get_by_label("Budget").fill("0.001")
    button(page, "Start").click()
    expect(page.get_by_role("alert")).to_contain_text("too small")
    page.get_by_label("Budget").fill("2")
    expect(page.get_by_text(re.compile("^About .* calls"))).to_be_visible()
    page.get_by_role("link", name="History").click()
    page.go_back()
    expect(page.get_by_role("main")).to_contain_text(re.compile(r"a\.txt.*No tools≤ \$2\.00", re.S))
    button(page, "Start").click()
    expect(page.get_by_role("region", name="Ask a follow-up")).to_contain_text("No tools≤ $2.00")
    expect(tab.go("/debates/0000").get_by_role("heading", level=1)).to_contain_text("was deleted")
    tab.errors = [said for said in tab.errors if not re.search("status of 40[04]", said)]
