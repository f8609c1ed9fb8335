import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hemicycle.reports.html import to_html
from tests.reports.debates import saturated, split
from tests.reports.sourced import steeped

CHROMIUM = shutil.which("chromium")


@pytest.fixture
def witness():
    """A loopback server's address, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_the_page_names_its_language_and_draws_both_charts():
    page = to_html(split("fr").debate())
    assert '<html lang="fr">' in page
    assert page.count('<svg class="chart"') == 2
    assert page.count('<line class="threshold"') == 1


@pytest.mark.browser
@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH")
@pytest.mark.parametrize("protocol", ["debate", "council", "research"])
def test_the_page_asks_for_nothing_runs_nothing_and_fits_a_phone(tmp_path, witness, protocol):
    from playwright.sync_api import sync_playwright

    address, asked = witness
    script = "<script>window.ran = true</script>"
    text = f"![x]({address}/a.png) <img src={address}/b.png onerror='window.ran = true'> {script} {'w' * 90}"
    file = tmp_path / "debate.html"
    held = saturated(text) if protocol == "debate" else steeped(protocol, text)
    file.write_text(to_html(held.debate()), encoding="utf-8")
    requests = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(viewport={"width": 360, "height": 700})
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        assert script in page.inner_text("main")
        assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 0, 0]
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert requests == [file.as_uri()]
    assert asked == []
