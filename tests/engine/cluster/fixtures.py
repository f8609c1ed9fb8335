"""Each server starts once, when a test first needs it. Its fixture points the test's environment at it, emptied."""

from contextlib import ExitStack

import pytest

from tests.engine.cluster import servers


@pytest.fixture(scope="session")
def started():
    running = {}
    with ExitStack() as stack:
        yield lambda kind: running.get(kind) or running.setdefault(kind, stack.enter_context(kind()))


def _fixture(kind):
    @pytest.fixture
    def use(started, isolated, monkeypatch):
        server = started(kind)
        if server.process.poll() is not None:
            server.start()
        for name, value in server.fresh().items():
            monkeypatch.setenv(name, value)
        return server

    return use


postgres, redis, temporal, s3 = map(_fixture, (servers.Postgres, servers.Redis, servers.Temporal, servers.Seaweed))


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.cluster)])
def either_database(request):
    if request.param == "postgres":
        request.getfixturevalue("postgres")
    return request.param
