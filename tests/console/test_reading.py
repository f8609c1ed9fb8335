"""Reading a verdict and handing it on, as a lawyer would."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from hemicycle.documents.reading import read_bytes
from tests.console.scenes import AROUND, ATTACHED, every_protocol
from tests.console.test_journey import button, verdict
from tests.console.test_pages import LOOKS
from tests.loopback.exchange import Act, card
from tests.protocols.cast import QUOTE, Cast

pytestmark = pytest.mark.browser


def printed(page):
    return " ".join(read_bytes("page.pdf", page.pdf()).text.split())


@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
def test_every_protocol_puts_its_dissent_first_in_the_console_and_behind_a_link(open_tab, served, server, look):
    french = "locale" in look
    ids = every_protocol(served, server, "fr" if french else "en")
    tab, stranger = open_tab(served, **look), open_tab(served, bypass_csp=True, **look)
    page = tab.sign_in()
    dissent = re.compile("^(Dissent|Désaccord)$|contr[ae]di", re.I)
    for protocol, debate_id in ids.items():
        tab.go(f"/debates/{debate_id}")
        stranger.page.goto(served.url + served.post(f"/api/v1/debates/{debate_id}/links").json()["path"])
        for reader, heading in ((tab, verdict(page).locator("h3")), (stranger, stranger.page.locator("dt"))):
            expect(heading.first).to_have_text(dissent)
            assert heading.first.bounding_box()["y"] < 900, protocol
            assert reader.faults() == [], protocol
        if protocol == "poll":
            expect(page.get_by_role("main")).not_to_contain_text(re.compile("confidence|confiance", re.I))
        if protocol == "hypothesis":
            expect(verdict(page).get_by_role("heading", level=2)).to_have_text("CONFIRMÉE" if french else "CONFIRMED")
            expect(verdict(page)).to_contain_text(re.compile("REJETÉE.*faux" if french else "REJECTED.*false", re.S))
            table = verdict(page).get_by_role("group", name=re.compile("^Table"))
            assert table.evaluate("(box) => box.scrollWidth > box.clientWidth")
    # Without the page's policy, which would stop axe, the browser asks for an icon.
    stranger.errors = [said for said in stranger.errors if "status of 404" not in said]


def test_each_quote_opens_its_passage_in_research_and_in_a_turn(open_tab, served, server):
    cast = Cast(server)
    cast.on("find", {"facts": [{"statement": "Subletting is barred.", "source": "S1", "quote": QUOTE}]})
    cast.on("seat", {"evidence": [{"source": "S1", "quote": QUOTE}]})
    tab = open_tab(served)
    tab.sign_in()
    for protocol, region, fold in (("research", "Claims", "Quotes"), ("debate", "Transcript", "Reasoning")):
        page = tab.go(f"/debates/{served.finished(protocol=protocol, **ATTACHED)}")
        part = page.get_by_role("region", name=region, exact=True)
        part.get_by_text(fold, exact=True).first.press("Enter")
        quote = part.get_by_role("figure").filter(has_text=QUOTE).first
        expect(quote).not_to_contain_text(AROUND)
        button(quote, "Passage").press("Enter")
        expect(quote).to_contain_text(f"{AROUND} {QUOTE} Notice")
        quote.get_by_role("link").press("Enter")
        expect(page.locator(":target")).to_contain_text(AROUND)


def test_a_verdict_is_found_printed_saved_shared_followed_up_and_deleted(open_tab, served, server):
    server.script("a", card("Paris", analysis="A folded reason."))
    server.script("j", Act({"summary": "C’est l’œuvre des siècles.", "key_insights": ["A folded insight."]}))
    ann, quoted = served.token("ann"), {"attachments": [{"name": "atlas.txt", "text": "Maps."}]}
    first = served.finished(token=ann, **quoted)
    server.script("j", Act())
    served.finished("And of Italy?", token=ann, follow_up=first)
    page = open_tab(served, color_scheme="dark").sign_in(ann, "/debates")
    page.get_by_role("searchbox").fill("l'oeuvre")
    expect(page.get_by_role("main").get_by_role("listitem")).to_have_count(1)
    page.get_by_role("link", name="What is the capital").press("Enter")

    expect(verdict(page)).to_contain_text("siècles")
    expect(page.get_by_text("A folded")).to_have_count(0)
    on_paper = printed(page)
    assert ["A folded insight" in on_paper, "A folded reason" in on_paper, "History" in on_paper] == [True, True, False]
    expect(page.get_by_text("A folded")).to_have_count(0)

    button(page, "Share").press("Enter")
    for transcript in (False, True):
        page.get_by_label("Include the transcript").set_checked(transcript)
        with page.expect_download() as saving:
            button(page, "Word").press("Enter")
        text = read_bytes(saving.value.suggested_filename, Path(saving.value.path()).read_bytes()).text
        assert ("siècles" in text, "A folded reason" in text) == (True, transcript)
    addresses = []
    for count in (1, 2):
        button(page, "Create a link").press("Enter")
        expect(page.get_by_role("list", name="Read-only links").get_by_role("listitem")).to_have_count(count)
        addresses.append(page.get_by_label("Copy the link now").input_value())
    colleague = open_tab(served)
    colleague.page.goto(addresses[1])
    expect(colleague.page.get_by_role("heading", name="Paris").first).to_be_visible()
    with colleague.page.expect_download() as saving:
        colleague.page.get_by_role("link", name="Download for Word").click()
    assert saving.value.suggested_filename.endswith(".docx")
    page.get_by_role("button", name="Revoke the link").first.press("Enter")
    expect(page.get_by_role("button", name="Revoke the link")).to_have_count(1)
    colleague.page.reload()
    expect(colleague.page.get_by_role("heading")).to_have_text("This link does not work")
    colleague.errors = [said for said in colleague.errors if "status of 404" not in said]
    page.keyboard.press("Escape")
    expect(button(page, "Share")).to_be_focused()

    page.get_by_role("list", name="Follow-ups").get_by_role("link", name="And of Italy?").press("Enter")
    expect(page.get_by_role("region", name="Earlier questions")).to_contain_text(
        re.compile("France.*Paris.*siècles", re.S)
    )
    page.get_by_role("link", name="Follows an earlier debate").press("Enter")
    page.get_by_role("button", name=re.compile("^Delete “What")).press("Enter")
    told = (
        "What is deleted.*atlas.txt.*Its read-only link.*"
        "What is kept.*Its follow-up, with its own copy.*attachments.*cost"
    )
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(told, re.S))
    expect(button(page, "Keep it")).to_be_focused()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text("History")
    assert served.http.get(addresses[0]).status_code == 404


def test_an_exported_page_prints_what_it_folds(open_tab, served, server):
    server.usually = lambda asked: Act({"arguments": ["Mountains shelter the northern vineyards from frost."]})
    page = open_tab(served).page
    page.set_content(served.get(f"/api/v1/debates/{served.finished()}/export?format=html&report_only=true").text)
    expect(page.locator("details").get_by_text("northern vineyards").first).to_be_hidden()
    assert "northern vineyards" in printed(page)
