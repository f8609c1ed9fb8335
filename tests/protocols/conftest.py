from pathlib import Path

import pytest

from tests.loopback.outside import Outside, html
from tests.protocols.cast import LEASE, Cast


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
