import pytest

from tests.client.front import Front
from tests.loopback.outside import Outside
from tests.server.harness import serving


@pytest.fixture(autouse=True)
def no_other_server(monkeypatch):
    for name in ("ADVICEROOM_URL", "ADVICEROOM_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def caller(tmp_path, monkeypatch):
    """Points this process at a server, from a home folder of its own, which it gives."""

    def point(served):
        monkeypatch.setenv("HEMICYCLE_HOME", str(tmp_path / "caller"))
        monkeypatch.setenv("HEMICYCLE_URL", served.url)
        monkeypatch.setenv("HEMICYCLE_TOKEN", served.token("ada"))
        served.callers_home = tmp_path / "caller"
        served.callers_home.mkdir(exist_ok=True)
        return served

    return point


@pytest.fixture
def served(bench, caller):
    with serving() as running:
        yield caller(running)


@pytest.fixture
def front(served):
    with Front(served.url) as proxy:
        yield proxy


@pytest.fixture
def outside():
    with Outside() as web:
        yield web
