import json
from pathlib import Path

import pytest

from hemicycle import Chamber, InputError
from tests.documents.samples import REAL, drawn_pdf, picture, showing
from tests.loopback.exchange import error
from tests.server.harness import serving
from tests.workbench import codes, warning

WORDS = "The lift is out of order until May."
PNG = "iVBORw0KGg"
"""How every PNG starts in base64."""


@pytest.fixture
def notice():
    Path("notice.png").write_bytes(picture(WORDS))
    return "notice.png"


def images_in(asked):
    return json.dumps(asked.body).count(PNG)


@pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini", "bedrock"])
async def test_a_model_that_takes_images_gets_them_and_the_others_get_the_text(bench, cast, server, notice, wire):
    bench.configure(a={"images": True, "wire": wire})
    cast.on("seat", {"evidence": [{"source": "S1", "quote": WORDS}]})
    debate = await bench.debate(file=notice)
    assert {(asked.model, images_in(asked)) for asked in server.requests} == {("a", 1), ("b", 0), ("j", 0)}
    assert all(WORDS in asked.text for asked in server.requests)
    assert warning(debate, "images_unseen").endswith(": b.")
    (quote,) = debate.opening_turns[0].position.evidence
    assert (quote.verified, quote.ocr) == (True, True)
    assert PNG not in debate.model_dump_json()


@pytest.mark.parametrize("protocol", ["council", "research", "hypothesis", "poll"])
async def test_every_protocol_shows_the_image(bench, cast, server, notice, protocol):
    bench.configure(**{model: {"images": True} for model in "abj"})
    debate = await bench.debate(file=notice, protocol=protocol)
    assert debate.status == "completed"
    assert max(map(images_in, server.requests)) == 1


async def test_a_quote_says_that_it_rests_on_ocr_or_on_a_slide(bench, cast, notice):
    quotes = [{"source": "S1", "quote": WORDS}, {"source": "S2", "quote": "The bindery moves in June."}]
    cast.on("judge", {"evidence": quotes})
    shown = " ".join((await bench.shown(await bench.debate(file=[notice, REAL / "talk.pptx"]))).split())
    assert "Quote checked against OCR [S1]" in shown
    assert "Quote checked [S2 slide 1]" in shown


async def test_images_are_priced_and_a_budget_holds(bench, cast, notice):
    async def estimate():
        async with Chamber() as chamber:
            return await chamber.estimate("Why?", file=notice)

    blind = await estimate()
    bench.configure(a={"images": True})
    seeing = await estimate()
    assert seeing.worst.cost_usd > blind.worst.cost_usd
    debate = await bench.debate("Why?", file=notice, budget=seeing.minimum_budget_usd)
    assert (debate.status, debate.usage.cost_usd <= seeing.minimum_budget_usd) == ("completed", True)


async def test_a_server_that_refuses_images_gets_the_text(bench, server, notice):
    bench.configure(a={"images": True})
    server.script("a", error(400, "Invalid content type. image_url is only supported by certain models."))
    debate = await bench.debate(file=notice)
    assert [images_in(asked) for asked in server.to("a")][:2] == [1, 0]
    assert len(debate.opening_turns) == 2


async def test_the_image_of_a_page_that_shows_a_secret_is_not_sent(bench, server):
    bench.configure(a={"images": True})
    pages = (picture(WORDS), picture("postgres://admin:hunter2pass@db.example.org/shop", size=(900, 200)))
    Path("scan.pdf").write_bytes(drawn_pdf(*map(showing, pages)))
    debate = await bench.debate(file="scan.pdf")
    assert "secrets_masked" in codes(debate)
    first = server.to("a")[0]
    assert (images_in(first), "they are from: S1 p. 1." in first.text, "hunter2" in first.text) == (1, True, False)


async def test_a_picture_with_no_words_needs_a_model_that_sees(bench, server):
    Path("photo.png").write_bytes(picture())
    with pytest.raises(InputError, match="no model of this panel takes images"):
        await bench.debate(file="photo.png")
    assert server.requests == []
    bench.configure(a={"images": True})
    assert (await bench.debate(file="photo.png")).status == "completed"


def test_a_remote_command_sends_the_image(bench, server, notice, monkeypatch):
    bench.configure(a={"images": True})
    with serving() as served:
        monkeypatch.setenv("HEMICYCLE_SERVER", served.url)
        assert bench.run("ask", "Why?", "-f", notice).status == 0
    assert images_in(server.to("a")[0]) == 1
