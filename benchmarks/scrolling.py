"""How smoothly the console scrolls through the longest debate: five seats, twenty rounds.

Headless Chromium scrolls from top to bottom, 60 pixels a frame, and the time between frames is recorded.

    .venv/bin/python -m benchmarks.scrolling
"""

import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.loopback.exchange import Act, Asked, card
from tests.loopback.server import Loopback
from tests.server.harness import serving

GOAL_MS = 33.4
"""No more than one frame missed at 60 a second, for 95 frames in 100."""
SCROLL = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  const gaps = [];
  for (let last = await frame(); scrollY + innerHeight < document.documentElement.scrollHeight - 1; ) {
    scrollBy(0, 60);
    const now = await frame();
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}"""


def act(asked: Asked) -> Act:
    sentence = "The costs of **running** it outweigh the gains for a team of this size. "
    return Act() if asked.judging else card(f"{asked.model} {asked.round}", analysis=sentence * 15, thesis=sentence * 2)


def main() -> int:
    os.environ |= {"HEMICYCLE_LOOPBACK_ONLY": "1", "LOOPBACK_KEY": "made-up"}
    with Loopback() as server, tempfile.TemporaryDirectory() as home:
        server.usually = act
        settings = Path(home, "hemicycle.toml")
        settings.write_text("\n".join(map(server.entry, "abcdej")))
        with serving(home=home, config=settings) as served, sync_playwright() as playwright:
            debate_id = served.create(models=list("abcde"), judge="j", rounds=20, no_tools=True)
            served.events(debate_id)
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])
            page = browser.new_page(viewport={"width": 1280, "height": 860})
            page.goto(f"{served.url}/admin/debates/{debate_id}")
            page.locator("input[type=password]").fill(served.admin)
            page.keyboard.press("Enter")
            page.locator("article").nth(104).wait_for(state="attached")
            gaps = page.evaluate(SCROLL)
    slow = statistics.quantiles(gaps, n=20)[-1]
    print(f"{len(gaps)} frames: median {statistics.median(gaps):.1f} ms, 95% under {slow:.1f}, worst {max(gaps):.1f}")
    return 0 if slow <= GOAL_MS else 1


if __name__ == "__main__":
    sys.exit(main())
