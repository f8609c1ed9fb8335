import pytest

from tests.models.line import Line
from tests.protocols.conftest import cast, outside

__all__ = ["cast", "outside"]


@pytest.fixture
async def line(bench):
    line = Line(bench)
    yield line
    await line.gateway.close()
