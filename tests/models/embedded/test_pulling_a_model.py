import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hemicycle.models.embedded.download import pull
from hemicycle.models.embedded.weights import cache_folder, disk_size, download_size, gguf_path, locate
from tests.models.embedded.fake_hub import FakeHub


def test_a_pull_keeps_only_the_gguf_and_prints_nothing(hub, cache, capfd):
    assert locate("acme/tiny") is None
    path = pull("acme/tiny")
    assert path == locate("acme/tiny")
    assert path.read_bytes().startswith(b"GGUF")
    assert [file for file in cache.iterdir() if file.suffix != ".lock"] == [path]
    assert capfd.readouterr() == ("", "")


def test_progress_rises_to_the_total_of_each_step_while_the_model_stays_unlisted(hub):
    seen = []
    pull("acme/tiny", lambda progress: seen.append((progress, locate("acme/tiny"))))
    assert {(progress.source, path) for progress, path in seen} == {("acme/tiny", None)}
    steps = [progress.step for progress, _ in seen]
    assert steps == ["download"] * steps.count("download") + ["convert"] * steps.count("convert")
    for step in ("download", "convert"):
        reports = [progress for progress, _ in seen if progress.step == step]
        assert [report.done for report in reports] == sorted(report.done for report in reports)
        assert {report.total for report in reports} == {reports[-1].done}


def test_a_pulled_model_needs_no_hub(hub):
    path = pull("acme/tiny")
    hub.authorizations.clear()
    assert pull("acme/tiny") == path
    assert hub.authorizations == []


def test_the_makers_fastest_gguf_is_preferred_to_converting(hub, tiny_gguf):
    names = ("tiny-f16.gguf", "tiny-Q8_0.gguf", "mmproj-Q4_0.gguf", "tiny-Q4_0.gguf")
    hub.repositories["acme/tiny-GGUF"] = dict.fromkeys(names, tiny_gguf.read_bytes())
    assert pull("acme/tiny").read_bytes() == tiny_gguf.read_bytes()
    assert [download.name for download in hub.downloads] == ["tiny-Q4_0.gguf"]


@pytest.mark.parametrize("refused", ["acme/tiny-GGUF", "tiny-Q4_0.gguf"])
def test_a_refused_gguf_falls_back_to_converting(hub, tiny_gguf, refused):
    hub.repositories["acme/tiny-GGUF"] = {"tiny-Q4_0.gguf": tiny_gguf.read_bytes()}
    hub.statuses[refused] = 403
    assert pull("acme/tiny").is_file()
    assert [download.name for download in hub.downloads] == ["shard-1.safetensors", "shard-2.safetensors"]


def test_a_named_file_is_fetched_as_it_is(hub, cache, tiny_gguf):
    hub.repositories["acme/builds"] = {"small/my model.gguf": tiny_gguf.read_bytes()}
    path = pull("acme/builds:small/my model.gguf")
    assert path.parent == cache
    assert path.read_bytes() == tiny_gguf.read_bytes()


def test_a_path_is_used_where_it_is(hub, cache, tiny_gguf):
    assert pull(str(tiny_gguf)) == locate(str(tiny_gguf)) == tiny_gguf
    assert not cache.exists()


def test_the_token_goes_to_the_hub_but_not_to_its_storage(hub):
    storage = FakeHub()
    storage.repositories, hub.storage_url = hub.repositories, storage.url
    try:
        pull("acme/tiny")
    finally:
        storage.stop()
    assert set(hub.authorizations) == {"Bearer hf_made_up"}
    assert [download.authorization for download in storage.downloads] == [None, None]


def test_two_processes_share_one_download(hub):
    hub.stalled.add("shard-1.safetensors")
    script = "from hemicycle.models.embedded.download import pull; print(flush=True); print(pull('acme/tiny'))"
    with ThreadPoolExecutor() as pool:
        first = pool.submit(pull, "acme/tiny")
        assert hub.stalling.wait(30)
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as second:
            second.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                second.wait(0.5)
            hub.released.set()
            assert second.stdout.read().strip() == str(first.result())
    assert len(hub.downloads) == 2


def test_sources_stay_apart_and_inside_the_cache(cache):
    paths = {gguf_path(source) for source in ("a/b--c", "a--b/c", "a/b:c.gguf", "a/b:../../c.gguf")}
    assert len(paths) == 4
    assert {path.parent for path in paths} == {cache} == {cache_folder()}


def test_only_built_in_models_have_known_sizes():
    assert download_size("HuggingFaceTB/SmolLM2-135M-Instruct") > disk_size("HuggingFaceTB/SmolLM2-135M-Instruct")
    assert download_size("acme/tiny") is disk_size("acme/tiny") is None


def test_finding_and_serving_import_nothing_heavy():
    script = "import sys, hemicycle.models.embedded.weights, hemicycle.models.embedded.runtime; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "gguf", "xllamacpp", "huggingface_hub"} & set(modules)
