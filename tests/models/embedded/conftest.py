import pytest

from hemicycle.models.embedded.convert import convert
from hemicycle.models.embedded.runtime import Runtime
from tests.models.embedded.fake_hub import FakeHub
from tests.models.embedded.tiny_model import TinyModel


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HEMICYCLE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "models"


@pytest.fixture
def hub(cache, monkeypatch):
    """A hub that holds acme/tiny, in two shards."""
    server = FakeHub()
    server.repositories["acme/tiny"] = TinyModel().files(sharded=True)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    # Takes the place of any token that the developer has stored.
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    yield server
    server.stop()


@pytest.fixture(scope="session")
def tiny_gguf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    for name, content in TinyModel().files().items():
        (folder / name).write_bytes(content)
    convert("tiny", folder, [folder / "model.safetensors"], folder / "tiny.gguf", lambda done, total: None)
    return folder / "tiny.gguf"


@pytest.fixture
async def runtime():
    runtime = Runtime()
    yield runtime
    await runtime.close()
