import pytest
from playwright.sync_api import expect

from tests.console.test_journey import button, verdict
from tests.protocols.review.conftest import repository  # noqa: F401
from tests.protocols.review.panel import INJECTION, QUERY, UNCHECKED, UNTESTED, finding, refutation, seat
from tests.reports.displays import displays, words

pytestmark = pytest.mark.browser


def test_a_diff_is_reviewed_with_no_question_and_its_findings_are_filtered(open_tab, served, bench, server, repository):  # noqa: F811
    bench.configure('[defaults]\nmodels = ["a", "b"]')
    seat(server, "a", [INJECTION, UNCHECKED, UNTESTED, finding("<b>Bold</b> claim", "db.delete(key)", "medium")])
    seat(server, "b", [INJECTION], {UNCHECKED["title"]: refutation()})
    page = open_tab(served).sign_in(path="/new")
    page.get_by_role("radio", name="Review").check()
    page.locator("input[type=file]").set_input_files(
        {"name": "fix.patch", "mimeType": "", "buffer": repository.git("diff")}
    )
    page.get_by_role("button", name="Start").click()

    expect(verdict(page)).to_be_visible()
    findings = page.get_by_role("region", name="Findings")
    cards = findings.get_by_role("article")
    expect(cards).to_have_count(4)
    expect(cards.first.get_by_role("figure", name="app/db.py:5")).to_contain_text(QUERY)
    expect(cards.nth(2)).to_contain_text("<b>Bold</b> claim")
    findings.get_by_role("button", name="Critical 1").click()
    findings.get_by_role("button", name="High 1").click()
    expect(cards).to_have_count(2)
    findings.get_by_role("button", name="Disputed 1").click()
    expect(cards).to_have_count(1)
    expect(cards).to_contain_text("b refutes it: The caller checks it.")
    page.get_by_role("button", name="Share").click()
    with page.expect_download() as saved:
        page.get_by_role("button", name="SARIF").click()
    assert saved.value.suggested_filename.endswith(".sarif")

    wanted = ["4 findings", "SQL injection", "app/db.py", "corroborated", "The caller checks it", INJECTION["fix"]]
    shown = displays(bench, served, open_tab, bench.latest_id())
    assert [(name, one) for name, text in shown.items() for one in wanted if words(one) not in text] == []


def test_a_filter_outlasts_the_verdict_and_a_change_of_language(open_tab, served, server, repository):  # noqa: F811
    seat(server, "a", [INJECTION, UNCHECKED, UNTESTED])
    seat(server, "b", [INJECTION])
    change = [{"name": "fix.patch", "text": repository.git("diff").decode()}]
    debate_id = served.finished(protocol="review", models=["a", "b"], attachments=change)
    path = f"/admin/api/debates/{debate_id}"
    # The report is fetched after the debate, so it can hold findings while the page still says "running".
    behind = {"debate": served.get(path).json()["debate"] | {"status": "running", "verdict": None}}
    tab = open_tab(served)
    tab.page.route(f"**{path}", lambda route: route.fulfill(json=behind))
    page = tab.sign_in(path=f"/debates/{debate_id}")
    status = page.get_by_role("status").filter(has_text="3")
    button(page, "Critical 1").click()
    expect(status).to_contain_text("1 of 3")

    page.unroute(f"**{path}")
    page.evaluate("dispatchEvent(new Event('visibilitychange'))")
    expect(verdict(page)).to_be_visible()
    expect(status).to_contain_text("1 of 3")
    shown = verdict(page).element_handle()
    button(page, "Français").click()
    expect(page.get_by_role("region", name="Constats")).to_be_visible()
    expect(status).to_contain_text("1 sur 3")
    assert shown.is_visible()
