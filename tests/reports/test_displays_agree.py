"""Wherever a verdict is read, its reader learns the answer and all that stands against it."""

import pytest

from hemicycle.core.request import BUILT_IN_PROTOCOLS
from tests.console.conftest import browser, open_tab, served  # noqa: F401
from tests.loopback.exchange import error
from tests.protocols.cast import LEASE, Cast
from tests.protocols.review.panel import finding, refutation, seat
from tests.reports.displays import displays, words

DISSENT = "A waiver could allow subletting"
FAILURE = "The account of d is closed"
PANEL = {"models": ["a", "b", "c", "d"]}
ASKED = {
    "debate": (PANEL, "Forbidden", False),
    "poll": (PANEL | {"choices": ["Forbidden", "Allowed"]}, "Forbidden", False),
    "council": (PANEL | {"level": "standard"}, "Forbidden", True),
    "research": ({"models": ["d", "a", "b"], "attachments": [{"name": "lease.txt", "text": LEASE}]}, "Forbidden", True),
    "hypothesis": ({"models": ["a", "b"], "judge": ["c", "j", "e", "d"], "rounds": 1}, "PENDING", True),
}
"""The options, the answer, and whether the protocol can add a caveat."""


@pytest.mark.parametrize("protocol", [name for name in BUILT_IN_PROTOCOLS if name not in ("review", "fuse")])
def test_every_display_tells_all_that_stands_against_the_answer(
    bench,
    server,
    served,  # noqa: F811
    open_tab,  # noqa: F811
    protocol,
):
    options, answer, has_caveat = ASKED[protocol]
    cast = Cast(server)
    server.script("d", error(402, FAILURE))

    def card(asked):
        if protocol == "hypothesis":
            return {}
        return {"answer": "Allowed", "thesis": DISSENT} if asked.model == "a" else {"answer": "Forbidden"}

    for step in ("seat", "opinion", "focused"):
        cast.on(step, card)
    for step in ("judge", "chair", "write"):
        cast.on(step, {"answer": "Forbidden", "dissent": DISSENT})
    cast.on("grade", lambda asked: {"grade": "REJECTED", "explanation": DISSENT} if asked.model == "c" else {})
    cast.on("route", {"sources_needed": True})
    cast.on("searches", {"sources_needed": True})
    cast.on("criticise", {"score": 2, "decision": "REVISE", "instructions": ["Look again."]})

    debate_id = served.finished("May I sublet?", protocol=protocol, **options)
    debate = served.get(f"/api/v1/debates/{debate_id}/export", params={"format": "json"}).json()

    verdict, warnings = debate["verdict"], [warning["message"] for warning in debate["warnings"]]
    assert (verdict["answer"], bool(verdict["caveat"])) == (answer, has_caveat)
    assert any(FAILURE in warning for warning in warnings)
    wanted = [answer, DISSENT, FAILURE, verdict["caveat"], *warnings]
    shown = displays(bench, served, open_tab, debate["id"])
    assert {name: [one for one in wanted if words(one) not in text] for name, text in shown.items()} == {
        name: [] for name in ("terminal", "markdown", "html", "mcp", "console")
    }


def test_every_display_of_a_review_tells_what_was_not_read_and_what_is_disputed(bench, server, served, open_tab):  # noqa: F811
    seat(server, "a", [finding("Subletting is forbidden", "sublet", source="S1")])
    seat(server, "b", stances={"Subletting is forbidden": refutation("sublet") | {"reason": DISSENT}})
    server.script("d", error(402, FAILURE))
    secret = "--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-A=1\n+A=2\n"
    files = [{"name": "lease.txt", "text": LEASE}, {"name": "change.diff", "text": secret}]
    debate_id = served.finished("", protocol="review", models=["a", "b", "d"], attachments=files)
    wanted = ["1 finding", "Not read by two seats: .env", "faults may have been missed", "disputed", DISSENT, FAILURE]
    shown = displays(bench, served, open_tab, debate_id)
    assert [(name, one) for name, text in shown.items() for one in wanted if words(one) not in text] == []
