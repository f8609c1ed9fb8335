import pytest

from tests.server.harness import serving


@pytest.fixture
def served(bench):
    """A server whose models a to e and j are the loopback provider's."""
    with serving() as running:
        yield running
