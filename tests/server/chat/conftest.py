import threading
from contextlib import ExitStack

import httpx2
import openai
import pytest

from tests.loopback.exchange import Act
from tests.protocols.conftest import cast, outside
from tests.server.harness import PATIENCE

__all__ = ["cast", "outside"]


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def official_client(running, token=None, **more):
            http = httpx2.Client(trust_env=False)
            made = openai.OpenAI(base_url=f"{running.url}/v1", api_key=token or running.admin, http_client=http, **more)
            return stack.enter_context(made)

        yield official_client


@pytest.fixture
def client(served, connect):
    return connect(served, served.token("ada"))


@pytest.fixture
def gate(server):
    """No model replies until it is set."""
    opened = threading.Event()

    def held(asked):
        opened.wait(PATIENCE)
        return Act()

    server.usually = held
    yield opened
    opened.set()
