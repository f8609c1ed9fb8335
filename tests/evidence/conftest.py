from pathlib import Path

import pytest

from tests.evidence.cast import LEASE, Cast
from tests.loopback.outside import Outside, html


@pytest.fixture
def cast(server, bench):
    return Cast(server)


@pytest.fixture
def lease():
    Path("lease.txt").write_text(LEASE)
    return "lease.txt"


@pytest.fixture
def outside(bench):
    """Search, pages and Légifrance on a loopback port, which the settings name."""
    with Outside() as world:
        world.pages["/guide"] = html(
            "A guide", "Subletting needs the landlord's written consent. " + "More text. " * 40
        )
        bench.configure(world.settings())
        yield world
