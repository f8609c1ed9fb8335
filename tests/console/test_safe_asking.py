"""The question box spends and sends nothing that its user did not mean."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.test_journey import button, verdict
from tests.loopback.exchange import Act, card, error
from tests.protocols.cast import Cast
from tests.server.harness import serving
from tests.workbench import QUESTION

pytestmark = pytest.mark.browser


def box(page):
    return page.get_by_label("Question", exact=True)


def asking(open_tab, served):
    page = open_tab(served).sign_in(served.token("ann"), "/new")
    box(page).fill(QUESTION)
    return page


def debates(served):
    return [
        served.get(f"/api/v1/debates/{row['id']}").json() for row in served.get("/api/v1/debates").json()["debates"]
    ]


def test_a_budget_is_read_as_typed_and_enter_starts_nothing(open_tab, served):
    page = asking(open_tab, served)
    button(page, "Options").click()
    budget = page.get_by_label("Budget in US dollars")
    for unreadable in ("1,500", "two", "1e", "1.5.0"):
        budget.fill(unreadable)
        expect(page.get_by_text("this is not a valid number")).to_be_visible()
        expect(button(page, "Start")).to_be_disabled()
    budget.fill("")
    budget.press_sequentially("1,50")
    budget.press("Enter")
    expect(page.get_by_text("≤ $1.50")).to_be_visible()
    expect(page.get_by_role("status").filter(has_text="About")).to_be_visible()
    assert debates(served) == []
    button(page, "Start").click()
    expect(verdict(page)).to_be_visible()
    assert [debate["request"]["budget"] for debate in debates(served)] == [1.5]


def test_a_lost_reply_and_a_reload_pay_once(open_tab, served):
    def lose(route):
        route.fetch()
        route.fulfill(body='{"debate_i')

    page = asking(open_tab, served)
    page.route("**/debates?tokens=1", lose, times=1)
    with page.expect_response("**/debates?tokens=1"):
        button(page, "Start").click()
    page.reload()
    button(page, "Start").click()
    expect(verdict(page)).to_be_visible()
    assert len(debates(served)) == 1


@pytest.mark.parametrize("reload", [False, True])
def test_a_draft_is_not_shown_to_the_next_token(open_tab, served, reload):
    page = asking(open_tab, served)
    page.evaluate(
        """([token, reload]) => {
            sessionStorage.setItem("hemicycle.token", token);
            if (!reload) dispatchEvent(new StorageEvent("storage", { key: "hemicycle.token" }));
        }""",
        [served.token("bob"), reload],
    )
    if reload:
        page.reload()
    expect(box(page)).to_have_value("")
    assert QUESTION not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_every_model_that_may_see_the_files_is_named(open_tab, served):
    page = asking(open_tab, served)
    page.locator("input[type=file]").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"Words."})
    expect(page.get_by_text("The files may be read by: a, b, j.")).to_be_visible()


def test_a_missing_judgment_is_made_good(open_tab, served, server):
    cast = Cast(server)
    cast.on("grade", error(503, "Away"))
    page = open_tab(served).sign_in(path=f"/debates/{served.finished(protocol='hypothesis', rounds=1)}")
    expect(verdict(page)).to_contain_text("PENDING")
    cast.on("grade", {})
    button(page, "Resume").click()
    expect(verdict(page)).to_contain_text("CONFIRMED")


def test_a_reload_keeps_the_form_and_nothing_starts_without_its_files(open_tab, served):
    page, file = asking(open_tab, served), {"name": "a.txt", "mimeType": "text/plain", "buffer": b"Words."}
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_role("radio", name="Poll").check()
    expect(button(page, "Remove a.txt")).to_be_visible()
    for _ in range(2):
        page.reload()
        expect(page.get_by_text("Choose it again: a.txt")).to_be_visible()
    expect(box(page)).to_have_value(QUESTION)
    expect(button(page, "Start")).to_be_disabled()
    box(page).press("Control+Enter")
    page.locator("input[type=file]").set_input_files(file)
    button(page, "Start").click()
    expect(verdict(page)).to_be_visible()
    assert [(debate["protocol"], len(debate["sources"])) for debate in debates(served)] == [("poll", 1)]
    page.get_by_role("link", name="Ask", exact=True).click()
    expect(box(page)).to_have_value("")


def test_a_half_typed_answer_survives_updates_and_a_reload(open_tab, served, server):
    server.by_round("a", Act(), card("Paris", question_for_user="In which year?"), Act())
    debate_id = served.paused()
    page = open_tab(served).sign_in(path=f"/debates/{debate_id}")
    page.get_by_label("Your answer").fill("In 17")
    with page.expect_response(f"**/debates/{debate_id}"):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange', {bubbles: true}))")
    page.keyboard.type("8")
    page.reload()
    expect(page.get_by_label("Your answer")).to_have_value("In 178")


def test_a_resume_shows_the_stage_that_was_reached(open_tab, served, server):
    Cast(server).on("review", Act(delay=60))
    page = open_tab(served).sign_in(path=f"/debates/{served.create(protocol='council', no_tools=True)}")
    expect(page.locator("[aria-current=step]")).to_have_text("Cross-review")
    for name in ("Cancel the debate", "Resume"):
        button(page, name).click()
    assert page.locator("[aria-current=step]").inner_text() == "Cross-review"
    button(page, "Cancel the debate").click()


@pytest.mark.parametrize("chosen", ["", "ad"])
def test_ticking_private_seats_the_models_that_qualify(open_tab, bench, server, chosen):
    bench.configure(d={"residency": "local"}, e={"residency": "secnumcloud"})
    with serving() as served:
        page = asking(open_tab, served)
        button(page, "Options").click()
        for model in chosen:
            page.get_by_role("checkbox", name=re.compile(f"^{model} ")).check()
        page.get_by_label("Judge").select_option("j")
        page.get_by_label("Private").check()
        button(page, "Start").click()
        expect(verdict(page)).to_be_visible()
        button(page, "Share").click()
        expect(page.get_by_role("dialog")).to_contain_text("A private debate cannot have a link")
        page.goto(f"{served.url}/admin/new")
        expect(page.get_by_label("Private")).to_be_checked()
        page.close()
    assert {asked.model for asked in server.requests} == {"d", "e"}
