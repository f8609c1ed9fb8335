import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server.harness import serving

CHROMIUM = shutil.which("chromium")
AXE = Path(__file__).parents[2] / "console/node_modules/axe-core/axe.min.js"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        # It can look up no name, so whatever a page asks for can only be on this machine.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[rules, "--no-proxy-server"])


@pytest.fixture
def served(bench):
    with serving() as running:
        yield running


class Tab:
    """A page, with all that it complained of and all that it asked for."""

    def __init__(self, context, served):
        self.page, self.served, self.errors, self.asked = context.new_page(), served, [], []
        self.page.on("console", lambda said: said.type == "error" and self.errors.append(said.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("request", lambda request: self.asked.append(request.url))

    def go(self, path):
        self.page.goto(f"{self.served.url}/admin{path}")
        return self.page

    def sign_in(self, token=None, path=""):
        self.go(path).locator("input[type=password]").fill(token or self.served.admin)
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("navigation")).to_be_visible()
        return self.page

    def faults(self):
        """What axe finds serious or critical, and whether the page is wider than the window."""
        if not AXE.exists():
            pytest.skip("axe is not installed: run scripts/console")
        self.page.evaluate(AXE.read_text("utf-8") + ";0")
        found = self.page.evaluate("axe.run().then((result) => result.violations)")
        grave = [
            (one["id"], one["nodes"][0]["html"][:200]) for one in found if one["impact"] in ("serious", "critical")
        ]
        return grave + ["too wide"] * self.page.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.fixture
def open_tab(browser):
    """A test fails if its page logs an error that it does not clear, or asks anything of another server."""
    tabs, contexts = [], []

    def opened(served, **options):
        contexts.append(
            browser.new_context(**{"viewport": {"width": 1280, "height": 860}, "locale": "en-GB"} | options)
        )
        tabs.append(Tab(contexts[-1], served))
        return tabs[-1]

    yield opened
    errors = [error for tab in tabs for error in tab.errors]
    for context in contexts:
        context.close()
    assert errors == []
    assert [url for tab in tabs for url in tab.asked if not url.removeprefix("blob:").startswith(tab.served.url)] == []
