import errno
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import gguf
import pytest

from hemicycle.core.errors import LocalModelError
from hemicycle.models.embedded import download
from hemicycle.models.embedded.download import pull
from hemicycle.models.embedded.runtime import Memory
from hemicycle.models.embedded.weights import locate

FIRST, SECOND = "shard-1.safetensors", "shard-2.safetensors"


class Cancelled(Exception):
    pass


def failure(source="acme/tiny"):
    with pytest.raises(LocalModelError) as caught:
        pull(source)
    assert "\n" not in str(caught.value)
    assert locate(source) is None
    return str(caught.value)


def starts(hub, name):
    return [download.start for download in hub.downloads if download.name == name]


@pytest.mark.parametrize("refused", ["acme/tiny", "config.json", SECOND])
@pytest.mark.parametrize(("status", "remedy"), [(403, "set HF_TOKEN"), (404, "Check the name"), (503, "again later")])
def test_a_refusal_gives_its_status_and_a_remedy(hub, refused, status, remedy):
    hub.statuses[refused] = status
    message = failure()
    assert f"HTTP {status}" in message
    assert remedy in message


def test_an_unreachable_hub(hub):
    hub.stop()
    assert "Check the network" in failure()


def test_a_captive_portal(hub):
    hub.captive_portal = True
    assert "does not answer like a model hub" in failure()


def test_offline_mode_is_respected(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE is set" in failure()
    assert hub.authorizations == []


def test_a_token_that_cannot_be_sent_is_named_but_not_shown(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up…")
    message = failure()
    assert "HF_TOKEN" in message
    assert "hf_made_up" not in message


def test_a_proxy_setting_that_cannot_be_used(hub, monkeypatch):
    monkeypatch.setenv("https_proxy", f"gopher://127.0.0.1:{hub.server_port}")
    assert "HTTPS_PROXY" in failure()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("models/absent.gguf", "There is no model file"),
        ("", "There is no model file"),
        ("acme/tiny:config.json", "is not a GGUF file"),
        ("acme/builds:page-Q4_0.gguf", "is not a GGUF file"),
        ("acme/builds", "such as acme/builds:page-Q4_0.gguf"),
    ],
)
def test_a_source_that_is_no_model(hub, source, cause):
    hub.repositories["acme/builds"] = {"page-Q4_0.gguf": b"<html>" * 20}
    assert cause in failure(source)


def test_a_line_that_keeps_dropping_still_finishes(hub):
    hub.cut_after[FIRST] = 10_000
    assert pull("acme/tiny").is_file()
    assert starts(hub, FIRST) == list(range(0, len(hub.repositories["acme/tiny"][FIRST]), 10_000))


def test_a_dead_line_keeps_the_finished_shards(hub):
    hub.cut_after[SECOND] = 0
    assert "what has arrived is kept" in failure()
    hub.cut_after.clear()
    assert pull("acme/tiny").is_file()
    assert starts(hub, FIRST) == [0]


def test_a_mirror_without_ranges_starts_the_file_again(hub):
    hub.honours_ranges, hub.cut_after[FIRST] = False, 10_000
    assert "Check the network" in failure()
    hub.cut_after.clear()
    assert pull("acme/tiny").is_file()


def test_a_damaged_shard_is_discarded(hub):
    hub.damaged.add(SECOND)
    assert "arrived damaged" in failure()
    hub.damaged.clear()
    assert pull("acme/tiny").is_file()
    assert (starts(hub, FIRST), starts(hub, SECOND)) == ([0], [0, 0])


def test_too_little_disk_is_found_before_downloading(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=5_000_000))
    assert "5 MB free. Free space or set HEMICYCLE_CACHE" in failure()
    assert hub.downloads == []


def test_too_little_memory_is_found_before_downloading(hub, monkeypatch):
    monkeypatch.setattr(download, "measure_memory", lambda: Memory(50_000_000, 50_000_000))
    assert "this machine has 50 MB. Choose a smaller model" in failure()
    assert hub.downloads == []


def test_a_disk_that_fills_while_converting_keeps_the_shards(hub, cache, monkeypatch):
    def fill(writer, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(gguf.GGUFWriter, "write_tensor_data", fill)
        assert "the disk is full" in failure()
    assert not list(cache.rglob("converted"))
    assert pull("acme/tiny").is_file()
    assert len(hub.downloads) == 2


def test_a_cache_folder_that_cannot_be_made(hub, cache):
    cache.parent.write_text("a file in the way")
    assert "set HEMICYCLE_CACHE" in failure()


@pytest.mark.parametrize("step", ["download", "convert"])
def test_the_progress_callback_can_stop_a_pull(hub, step):
    def cancel(progress):
        if progress.step == step:
            raise Cancelled

    with pytest.raises(Cancelled):
        pull("acme/tiny", cancel)
    assert locate("acme/tiny") is None
    assert pull("acme/tiny").is_file()


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_stalled_download_and_the_next_pull_goes_on(hub):
    hub.stalled.add(SECOND)
    # A test run started in the background passes on an ignored SIGINT.
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from hemicycle.models.embedded.download import pull; pull('acme/tiny')"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as process:
        assert hub.stalling.wait(30)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == -signal.SIGINT
    hub.stalled.clear()
    assert pull("acme/tiny").is_file()
    assert starts(hub, FIRST) == [0]
