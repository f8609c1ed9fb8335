"""What each of the five displays shows of a debate on a server, as plain words."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

from lxml import html
from playwright.sync_api import expect

from tests.server.mcp.clients import over_http


def words(text):
    """Without the punctuation and the line breaks that each display chooses for itself."""
    return " ".join(re.findall(r"[^\W_]+", text))


def displays(bench, served, open_tab, debate_id):
    """Each as far as the transcript, in which anything that a seat said would be found."""

    def command(*arguments):
        child = bench.spawn("debate", *arguments)
        out, err = child.communicate(timeout=60)
        assert out, err
        return out

    async def told_to_an_agent():
        async with over_http(served.url, served.admin) as agent:
            return await agent.call("debate_status", debate_id=debate_id)

    with ThreadPoolExecutor() as threads:
        terminal = threads.submit(command, "show", debate_id)
        reply = threads.submit(asyncio.run, told_to_an_agent())
    exported = {
        form: served.get(f"/api/v1/debates/{debate_id}/export", params={"format": form}).text
        for form in ("markdown", "html")
    }
    tab = open_tab(served).sign_in(path=f"/debates/{debate_id}")
    expect(tab.get_by_role("region", name="Verdict")).to_be_visible()
    page = html.fromstring(exported["html"])
    whole = {
        "markdown": exported["markdown"],
        "html": "\n".join(page.body.itertext()),
        "console": tab.get_by_role("main").inner_text(),
    }
    shown = {name: _before_the_transcript(text) for name, text in whole.items()}
    shown |= {"terminal": terminal.result(), "mcp": " ".join(_texts(reply.result()))}
    return {name: words(text) for name, text in shown.items()}


def _before_the_transcript(text):
    *before, _ = re.split(r"(?im)^(?:## )?transcript$", text)
    assert before, text
    return "".join(before)


def _texts(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return [text for one in value for text in _texts(one)] if isinstance(value, list) else [str(value)]
