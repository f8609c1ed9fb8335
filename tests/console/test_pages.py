"""Every page, in each theme, language and width; with text that tries to be markup, and with a very long debate."""

import re

import pytest
from playwright.sync_api import expect

from tests.loopback.exchange import Act, card
from tests.protocols.cast import Cast

pytestmark = pytest.mark.browser
MARKUP = '<img src=x onerror="window.hit=1"><script>window.hit=1</script><b>bold</b>'
LOOKS = {
    "light": {"color_scheme": "light"},
    "dark, French, phone": {"color_scheme": "dark", "locale": "fr-FR", "viewport": {"width": 360, "height": 740}},
}


def open_everything(page):
    # What is skipped off screen has only an assumed height, so axe would see it overlap what follows.
    page.evaluate(
        "document.querySelectorAll('.offscreen-skipped').forEach((e) => (e.style.contentVisibility = 'visible'))"
    )
    for _ in range(2):
        page.evaluate("document.querySelectorAll('details').forEach((folded) => (folded.open = true))")
        page.wait_for_timeout(100)


def test_markup_stays_text_under_a_policy_with_no_inline_script(open_tab, served, server):
    said = f"{MARKUP} ![a picture]({server.url}/seen.png) [a link](javascript:window.hit=1) [another](/admin/tokens)"
    written = ("analysis", "thesis", "report", "summary", "dissent", "recommendation", "would_change_if")
    fields = dict.fromkeys(written, said) | {"answer": MARKUP, "evidence": [{"source": "S1", "quote": MARKUP}]}
    server.usually = lambda asked: Act(
        fields | {"arguments": [said], "question_for_user": said if asked.round == 1 else None}
    )
    attached = [{"name": "<b>a.txt", "text": f"{said} Then {MARKUP} again."}]
    debate_id = served.create(said, attachments=attached, ask_user=True, token=served.token("<b>ann</b>"))
    tab = open_tab(served)
    page = tab.sign_in(path=f"/debates/{debate_id}")

    def is_inert():
        expect(page.get_by_text("<b>").first).to_be_visible()
        open_everything(page)
        active = page.get_by_role("main").locator("img, script, b, iframe, a[href^=javascript], a[href$=tokens]")
        return (active.count(), page.evaluate("window.hit")) == (0, None)

    page.get_by_label("Your answer").fill(MARKUP)
    assert is_inert()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("region", name="Verdict").get_by_role("heading", level=2)).to_have_text(MARKUP)
    expect(page.get_by_role("region", name="Sources")).to_contain_text("Then <img")
    assert is_inert()
    for path in ("/", "/debates", "/activity", "/tokens"):
        tab.go(path)
        assert is_inert(), path

    reply = served.get("/admin", "")
    assert re.search("script-src 'self';", reply.headers["content-security-policy"])
    assert "unsafe" not in reply.headers["content-security-policy"]
    assert re.findall(r"<script(?![^>]* src=)", reply.text) == []
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.hit = 1'}))")
    assert (page.evaluate("window.hit"), "Content Security Policy" in tab.errors.pop()) == (None, True)


@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
def test_no_page_has_a_serious_fault_or_is_too_wide(open_tab, served, server, look):
    cast, long = Cast(server), "Averylongwordthatcannotbreak" * 6
    quotes = [{"source": "S1", "quote": "The rent is due."}, {"source": "S9", "quote": long}]
    cast.on("seat", lambda asked: card(long if asked.model == "a" else "No", evidence=quotes, question_for_user="Why?"))
    cast.on("criticise", {"score": 2, "instructions": ["Look again."]})
    cast.on("check", {"label": "REFUTED", "quote": "It is high."})
    shared = {"attachments": [{"name": f"{long}.txt", "text": "The rent is due. It is high."}], "models": list("abcde")}
    options = [{}, {"protocol": "council", "level": "complex"}, {"protocol": "research"}, {"ask_user": True}]
    ids = [served.create(f"{long}?", **shared | own) for own in options]
    for debate_id in ids:
        served.events(debate_id, until="debate_paused")

    tab = open_tab(served, **look)
    expect(tab.go("").get_by_role("heading", level=1)).to_be_visible()
    assert tab.faults() == []
    page = tab.sign_in()
    paths = ["/", "/new", "/debates", "/activity", "/activity?requests", "/activity?failures", "/batches", "/tokens"]
    paths += [f"/debates/{debate_id}" for debate_id in ids]
    for path in paths:
        tab.go(path)
        if path == "/new":
            page.get_by_role("button", name="Options").click()
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        expect(page.get_by_text(re.compile("^(Loading|Chargement)"))).to_have_count(0)
        open_everything(page)
        assert tab.faults() == [], path
    assert page.locator("html").get_attribute("lang") == look.get("locale", "en")[:2]


def test_language_and_theme_are_switched_by_keyboard_and_kept(open_tab, served):
    page = open_tab(served, color_scheme="light").sign_in()
    expect(page.get_by_role("textbox", name="Question")).to_be_focused()
    page.get_by_role("button", name="Français").focus()
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    page.reload()
    expect(page.get_by_role("button", name="Lancer")).to_be_visible()
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 22, 27)")


def test_a_long_debate_lays_out_only_the_rounds_on_screen(open_tab, served, server):
    server.usually = lambda asked: Act() if asked.judging else card(f"{asked.model} {asked.round}")
    debate_id = served.create(models=list("abcde"), rounds=20, no_tools=True)
    served.events(debate_id)
    page = open_tab(served).sign_in(path=f"/debates/{debate_id}")
    turns = page.locator("section[aria-labelledby=transcript] article")
    expect(turns).to_have_count(105)
    drawn = "(all) => all.filter((turn) => turn.checkVisibility({contentVisibilityAuto: true})).length"
    assert turns.evaluate_all(drawn) <= 40
    turns.last.scroll_into_view_if_needed()
    expect(turns.last).to_contain_text("e 20")


def test_only_the_consoles_own_addresses_are_public(served):
    asset = re.search(r'src="([^"]+)"', served.get("/admin/debates/anything", "").text)[1]
    assert served.get(asset, "").headers["content-type"].startswith("text/javascript")
    paths = ["/admin/assets/..%2F..%2Fapp.py", "/admin/assets/none.js", "/admin/elsewhere", "/admin/api/debates/x"]
    assert [served.get(path, "").status_code for path in paths] == [404, 404, 404, 401]
