import asyncio
import os
import socket
import tomllib

import pytest

from hemicycle.core.call import ToolCall
from hemicycle.core.settings import ToolSettings
from hemicycle.tools.toolbox import Toolbox
from tests.loopback.outside import PISTE_KEYS, Outside


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def outside():
    with Outside() as world:
        yield world


@pytest.fixture
async def toolbox(outside, tmp_path):
    """Makes a Toolbox that is pointed at `outside`, with these changes to its sections."""
    made = []

    def make(keys=PISTE_KEYS, **changes):
        sections = tomllib.loads(outside.settings())
        sections |= {name: sections.get(name, {}) | values for name, values in changes.items()}
        made.append(Toolbox(ToolSettings.model_validate(sections), tmp_path, keys.get))
        return made[-1]

    yield make
    for box in made:
        await box.close()


async def use(box, tool, **arguments):
    return await box.call(ToolCall(name=tool, arguments=arguments))


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110 - it watches another thread or process
            await asyncio.sleep(0.005)


@pytest.fixture
def lookups(monkeypatch):
    """The names that were looked up. None is found, so that a broken guard still reaches nothing."""
    names, real = [], socket.getaddrinfo

    def look_up(host, *arguments, **options):
        if host in ("127.0.0.1", b"127.0.0.1"):
            return real(host, *arguments, **options)
        names.append(host)
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return names
