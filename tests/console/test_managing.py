"""Who spent what, whose provider is down, and a table labelled: as an administrator and an analyst would."""

import csv
import re
from pathlib import Path
from threading import Event

import pytest
from playwright.sync_api import expect

from tests.batches.conftest import label, number_in
from tests.console.test_journey import button, verdict
from tests.console.test_pages import LOOKS, open_everything
from tests.loopback.exchange import Act, error
from tests.server.harness import serving

pytestmark = pytest.mark.browser
TICKETS = ("Tickets of May\n\nId;Body\n" + "".join(f"{n};ticket {n}\n" for n in range(1, 31))).encode()


def figure(page, name):
    return page.locator("dl > div").filter(has=page.get_by_text(name, exact=True)).locator("dd").first


def saved_rows(page, name):
    with page.expect_download() as saving:
        button(page, name).press("Enter")
    return list(csv.DictReader(Path(saving.value.path()).read_text("utf-8-sig").splitlines()))


def test_the_dashboard_follows_spending_running_debates_and_a_failing_provider_by_itself(open_tab, bench, server):
    bench.configure(b={"price": {"input": 300.0, "output": 900.0}})
    with serving() as served:
        ann = served.token("ann")
        served.finished(token=ann)
        page = open_tab(served).sign_in()
        providers = page.get_by_role("region", name="Providers")
        expect(providers).to_contain_text("working")
        go = Event()
        server.usually = lambda asked: Act(held_until=go)
        held = [served.create(protocol="poll") for _ in range(23)]
        expect(figure(page, "In progress")).to_have_text("23")
        button(page, "Show all 23").press("Enter")
        expect(page.get_by_role("region", name="In progress").get_by_role("link")).to_have_count(23)
        go.set()
        for debate_id in held:
            served.events(debate_id)
        server.usually = lambda asked: error(402, "The account is empty")
        failed = served.finished(token=ann)

        total = sum(row["cost_usd"] for row in served.get("/api/v1/debates").json()["debates"])
        expect(figure(page, "Spent this month")).to_have_text(f"${total:,.2f}")
        expect(figure(page, "Debates")).to_have_text("25")
        expect(page.get_by_role("group", name="Owner").get_by_role("row")).to_contain_text(["Owner", "admin", "ann"])
        expect(page.get_by_role("group", name="Model").get_by_role("row").nth(1)).to_contain_text(
            re.compile("^b.*1 failed")
        )
        expect(page.get_by_role("img", name=f"${total:,.2f}")).to_be_visible()
        assert sum(float(row["cost_usd"]) for row in saved_rows(page, "CSV")) == pytest.approx(total)
        button(page, "The month before").press("Enter")
        expect(page.get_by_text("No call was made this month.")).to_be_visible()

        expect(providers).to_contain_text(re.compile("failing.*no credit is left", re.S))
        button(page, "The month after").press("Enter")
        page.get_by_role("link", name="ann", exact=True).press("Enter")
        expect(page.get_by_role("main").get_by_role("listitem")).to_have_count(2)
        page.get_by_role("link", name="Ask", exact=True).press("Enter")
        page.keyboard.type("Why?")
        expect(page.get_by_text("The latest call failed for a (no credit is left)")).to_be_visible()
        page.get_by_role("link", name="Dashboard").press("Enter")
        providers.get_by_role("link", name="See the failures").press("Enter")
        page.get_by_role("searchbox").fill("ann empty")
        page.get_by_role("link", name=failed[:8]).first.press("Enter")
        expect(button(page, "Resume")).to_be_visible()
        page.close()


def test_a_budget_is_edited_and_the_last_admin_token_stays(open_tab, served):
    ann = served.token("ann", monthly_budget_usd=5)
    page = open_tab(served).sign_in(path="/tokens")
    expect(page.get_by_role("article", name="admin")).to_contain_text("The last admin token")
    expect(button(page, "Revoke the token of admin")).to_have_count(0)
    for typed, shown, stored in (("12,5", "of $12.50", 12.5), ("", "with no budget", None)):
        button(page, "Budget of ann").press("Enter")
        for keys in ("Control+a", "Delete"):
            page.keyboard.press(keys)
        page.keyboard.type(typed + "\n")
        expect(page.get_by_role("article", name="ann")).to_contain_text(shown)
        expect(button(page, "Budget of ann")).to_be_focused()
        assert served.get("/admin/api/whoami", ann).json()["monthly_budget_usd"] == stored


@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
def test_a_table_is_uploaded_watched_read_and_downloaded(open_tab, bench, server, look):
    bench.configure('[defaults]\nmodels = ["a", "b", "c"]\n')
    go = Event()
    server.usually = lambda asked: Act(label(asked).fields, held_until=go if number_in(asked) > 25 else None)
    with serving() as served:
        tab = open_tab(served, **look | {"locale": "en-GB"})
        page = tab.sign_in(served.token("ann"), "/batches")
        table = {"name": "may.csv", "mimeType": "", "buffer": TICKETS}
        page.locator("input[type=file]").set_input_files(table)
        page.get_by_label("Question for each row").fill("Is this about billing?")
        button(page, "Insert Body").press("Enter")
        page.get_by_label("Allowed answers").fill("yes, no")
        page.reload()
        expect(page.get_by_text("Choose it again: may.csv")).to_be_visible()
        expect(page.get_by_label("Question for each row")).to_have_value("Is this about billing? {Body}")
        page.locator("input[type=file]").set_input_files(table)
        expect(page.get_by_text(re.compile(r"About \$.* 30 rows to ask"))).to_be_visible()
        button(page, "Options").click()
        assert (tab.faults(), server.requests) == ([], [])
        page.get_by_label("Try the first 20").check()
        expect(page.get_by_text("20 rows to ask")).to_be_visible()
        button(page, "Start").press("Enter")
        expect(page.get_by_text("Trial finished")).to_be_visible()
        expect(page.get_by_text(re.compile(r"About \$.* 10 rows to ask"))).to_be_visible()
        button(page, "Ask the rest").press("Enter")

        expect(figure(page, "Answered")).to_have_text("25")
        page.reload()
        expect(button(page, "Stop")).to_be_visible()
        go.set()
        expect(page.get_by_text("Finished", exact=True)).to_be_visible()
        rows = page.get_by_role("region", name="Rows").get_by_role("listitem")
        expect(rows).to_contain_text(
            [re.compile(f"ticket {n}yesa: yes · b: no · c: yesThe models disagree") for n in (10, 20, 30)]
            + ["ticket 1no"]
        )
        expect(figure(page, "To check")).to_have_text("3")
        assert [row["Id"] for row in saved_rows(page, "CSV") if row["needs_review"] == "true"] == ["10", "20", "30"]
        open_everything(page)
        assert tab.faults() == []
        rows.first.get_by_role("link").press("Enter")
        expect(verdict(page)).to_contain_text("yes")
        page.go_back()
        button(page, "Delete “may.csv”").press("Enter")
        assert tab.faults() == []
        button(page.get_by_role("dialog"), "Delete").press("Enter")
        expect(page.get_by_text("Nothing yet.")).to_be_visible()
        page.close()
