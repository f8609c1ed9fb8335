"""Keeps every test away from real providers and from the developer's own settings, whatever keys are set."""

import ipaddress
import os
import signal
import socket

import pytest
from hypothesis import settings

from hemicycle.core.processes import collect_less_often, spare_what_is_loaded
from hemicycle.models.providers import providers
from tests.engine.cluster.fixtures import either_database, postgres, redis, s3, started, temporal  # noqa: F401
from tests.loopback.server import Loopback
from tests.workbench import KEY, Workbench

settings.register_profile("repeatable", deadline=None, derandomize=True, database=None)
settings.load_profile("repeatable")
# A shell starts a background job with SIGINT ignored, which the children that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
collect_less_often()


def pytest_collection_finish():
    spare_what_is_loaded()


def pytest_collection_modifyitems(config, items):
    """Live checks are left out, not skipped, so that CI can refuse every skip."""
    if os.environ.get("RUN_API") != "1":
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("live")])
        items[:] = [item for item in items if not item.get_closest_marker("live")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure under CI=true: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def isolated(request, tmp_path_factory, monkeypatch):
    embedded = request.node.get_closest_marker("embedded")
    for name in list(os.environ):
        if name.startswith(("HEMICYCLE_", "ADVICEROOM_", "PISTE_")) and not (embedded and name == "HEMICYCLE_CACHE"):
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("isolated")
    monkeypatch.setenv("HEMICYCLE_HOME", str(folder / "home"))
    git = tmp_path_factory.mktemp("git")
    (git / "config").write_text(f"[core]\nexcludesFile = {git}/ignore\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(git / "config"))
    # Out of reach of any ./.env.
    monkeypatch.chdir(folder)
    if request.node.get_closest_marker("live"):
        return
    for provider in providers().values():
        for name in [*provider.key_variables, *provider.region_variables, provider.url_variable or "UNUSED"]:
            monkeypatch.delenv(name, raising=False)
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "TAVILY_", "BRAVE_", "OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    # The product's own switch, which child processes inherit.
    monkeypatch.setenv("HEMICYCLE_LOOPBACK_ONLY", "1")
    monkeypatch.setenv("LOOPBACK_KEY", KEY)
    # An Ollama that the developer runs is no server of the tests'.
    folders = os.environ["PATH"].split(os.pathsep)
    if not embedded:
        monkeypatch.setenv("HEMICYCLE_CACHE", str(folder / "cache"))
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setattr(socket.socket, "connect", loopback_only(socket.socket.connect))
    if any(os.path.exists(os.path.join(path, "ollama")) for path in folders):
        monkeypatch.setenv("OLLAMA_HOST", request.getfixturevalue("server").url)


def loopback_only(connect):
    def guarded(self, address):
        if isinstance(address, tuple) and not _is_loopback(address[0]):
            raise AssertionError(f"A test tried to connect to {address[0]}")
        return connect(self, address)

    return guarded


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@pytest.fixture
def server():
    with Loopback() as loopback:
        yield loopback


@pytest.fixture
def bench(server, isolated):
    """A home folder whose settings name the models a to e and j, all served by `server`."""
    workbench = Workbench(server)
    yield workbench
    workbench.stop_children()
