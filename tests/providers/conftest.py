import pytest

from tests.evidence.conftest import cast, outside
from tests.providers.line import Line

__all__ = ["cast", "outside"]


@pytest.fixture
async def line(bench):
    line = Line(bench)
    yield line
    await line.gateway.close()
