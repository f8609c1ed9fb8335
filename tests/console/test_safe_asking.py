"""The question box spends and sends nothing that its user did not mean."""

import pytest
from playwright.sync_api import expect

from tests.console.test_journey import button, verdict
from tests.loopback.exchange import error
from tests.protocols.cast import Cast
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
        expect(page.get_by_text("this cannot be read")).to_be_visible()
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
