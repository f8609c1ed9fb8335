import pytest

from tests.loopback.exchange import Act, card
from tests.server.harness import serving


@pytest.fixture
def served(bench):
    """A server whose models a to e and j are the loopback provider's."""
    with serving() as running:
        yield running


@pytest.fixture
def asking(server):
    """Model a puts a question in round 1, which pauses a debate that has `ask_user`."""
    server.by_round("a", Act(), card("Paris", question_for_user="In which year?"), Act())
