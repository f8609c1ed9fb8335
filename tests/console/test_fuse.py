from threading import Event

import pytest
from playwright.sync_api import expect

from tests.loopback.exchange import Act, error
from tests.protocols.fuse.panel import ENGLISH, cast, whole_report
from tests.reports.displays import displays, words

pytestmark = pytest.mark.browser


@pytest.fixture
def bench(bench):
    bench.configure('[defaults]\nmodels = ["a", "b", "c", "d"]\njudge = "j"')
    return bench


def test_drafts_stream_side_by_side_and_a_paragraph_opens_the_draft_behind_it(open_tab, served, bench, server):
    seen = Event()
    report = whole_report(ENGLISH).replace(ENGLISH["lone"], ENGLISH["invented"])

    def draft(asked):
        if asked.model == "d":
            return error(402, "The account of d is closed")
        return Act(text=ENGLISH[asked.model] + " " * 4000, chunk_delay=0.03)

    cast(server, draft=draft, write=Act(text=report, held_until=seen))
    page = open_tab(served).sign_in(path="/new")
    page.get_by_label("Question", exact=True).fill(ENGLISH["question"])
    page.get_by_role("radio", name="Write").check()
    page.get_by_role("button", name="Start").click()
    streaming = page.get_by_role("article").filter(has=page.locator("[aria-busy]"), has_text="Use PostgreSQL")
    expect(streaming).to_have_count(3)
    assert len({box["y"] for box in (one.bounding_box() for one in streaming.all())}) == 1
    seen.set()
    debate_id = bench.latest_id()

    verdict = page.get_by_role("region", name="Verdict")
    expect(verdict.get_by_role("link", name="Draft B, by b")).to_have_count(3)
    verdict.get_by_role("link", name="Draft B, by b").last.click()
    expect(page.locator(":target")).to_contain_text("Encrypt the disks")
    expect(page.locator(":target")).to_be_in_viewport()
    left_out = page.get_by_role("region", name="Left out")
    expect(left_out).not_to_contain_text("Auditors")
    left_out.get_by_text("1 point").click()
    expect(left_out).to_contain_text(ENGLISH["lone"])

    exported = served.get(f"/api/v1/debates/{debate_id}/export", params={"format": "html"}).text
    assert ('<a href="#draft-B" title="b">' in exported, 'id="draft-B"' in exported) == (True, True)
    wanted = [
        "Use PostgreSQL",
        "How long it takes",
        "40 days",
        "12,500",
        "The account of d is closed",
        "It does not say whether the report is right",
    ]
    shown = displays(bench, served, open_tab, debate_id)
    assert [(name, one) for name, text in shown.items() for one in wanted if words(one) not in text] == []
