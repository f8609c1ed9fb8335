import pytest

from tests.server.harness import serving


@pytest.fixture
def served(bench):
    with serving() as running:
        yield running
