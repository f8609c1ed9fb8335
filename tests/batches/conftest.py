import re
from pathlib import Path

import pytest

from tests.loopback.exchange import card

QUESTION = "Is this about billing? {body}"
ASKING = ("batch", "tickets.csv", QUESTION, "--choices", "yes,no")


def number_in(asked):
    return int(re.search(r"ticket (\d+)", asked.last)[1])


def label(asked):
    """Even tickets are about billing. On every tenth, b says otherwise."""
    number = number_in(asked)
    return card("yes" if (number % 2 == 0) != (asked.model == "b" and number % 10 == 0) else "no")


def write_tickets(count):
    Path("tickets.csv").write_text("id,body\n" + "".join(f"{n},ticket {n}\n" for n in range(1, count + 1)))


def tickets(count):
    return [{"id": n, "body": f"ticket {n}"} for n in range(1, count + 1)]


def asked_about(server):
    return sorted({number_in(asked) for asked in server.requests})


@pytest.fixture(autouse=True)
def panel(bench, server):
    bench.configure('[defaults]\nmodels = ["a", "b", "c"]\n')
    server.usually = label
