import json

import pytest
from playwright.sync_api import expect

from tests.protocols.test_typed_answers import ASKED, RIGHT, Terms, say

pytestmark = pytest.mark.browser


@pytest.fixture
def bench(bench):
    bench.configure('[panels.three]\nmodels = ["a", "b", "c"]\n')
    return bench


@pytest.mark.parametrize("width", [1280, 375])
def test_a_named_panel_gives_a_typed_answer_which_another_judge_writes_up(open_tab, served, server, width):
    say(server, RIGHT | {"rent": 950}, RIGHT, RIGHT)
    tab = open_tab(served, viewport={"width": width, "height": 860})
    page = tab.sign_in(path="/new")
    page.get_by_label("Question", exact=True).fill(ASKED)
    page.get_by_role("button", name="Options").click()
    page.get_by_label("Named panel").select_option("three")
    page.get_by_label("Type of the answer").fill(json.dumps(Terms.model_json_schema()))
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("region", name="Fields").get_by_role("row", name="rent")).to_contain_text(
        "9002/3a (A): 950"
    )
    assert tab.faults() == []

    page.get_by_label("Another judge").select_option("e")
    page.get_by_role("button", name="Judge again").click()
    expect(page.get_by_role("link", name="Judges an earlier debate again")).to_be_visible()
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("The summary of e.")
    assert len(server.to("e")) == 1
