import psutil
import pytest

from hemicycle.models.embedded.runtime import Memory, count_cores, footprint, how_many_to_unload, measure_memory
from hemicycle.models.embedded.weights import read_header
from tests.models.embedded.tiny_model import HEAD, KEY_HEADS, LAYERS

GB = 1_000_000_000
VERSION_2 = {
    "membership": "0::/pod/app",
    "pod/memory.max": "1000",
    "pod/memory.current": "700",
    "pod/memory.stat": "anon 500\nactive_file 150\ninactive_file 50",
    "pod/app/memory.max": "max",
    "pod/app/memory.current": "700",
    "pod/app/cpu.max": "50000 100000",
}
VERSION_1 = {
    "membership": "4:memory:/app\n3:cpu,cpuacct:/app",
    "memory/app/memory.limit_in_bytes": "1000",
    "memory/app/memory.usage_in_bytes": "700",
    "memory/app/memory.stat": "total_active_file 150\ntotal_inactive_file 50",
    "cpu,cpuacct/app/cpu.cfs_quota_us": "100000",
    "cpu,cpuacct/app/cpu.cfs_period_us": "100000",
}


@pytest.mark.parametrize("files", [VERSION_2, VERSION_1], ids=["cgroup v2", "cgroup v1"])
def test_a_containers_limits_count(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert measure_memory(tmp_path, tmp_path / "membership") == Memory(total=1000, available=500)
    assert count_cores(tmp_path, tmp_path / "membership") == 1


def test_without_control_groups_the_whole_machine_counts(tmp_path):
    assert measure_memory(tmp_path, tmp_path / "absent").total == psutil.virtual_memory().total


def test_each_token_of_context_costs_its_keys_and_values(tiny_gguf):
    header = read_header(tiny_gguf, "tiny")
    assert footprint(header, 1001) - footprint(header, 1000) == LAYERS * KEY_HEADS * HEAD * 2 * 2


@pytest.mark.parametrize(("available", "unloaded"), [(4 * GB, 0), (3 * GB, 1), (GB, 2), (0, 2)])
def test_no_more_models_are_unloaded_than_it_takes(available, unloaded):
    assert how_many_to_unload(3 * GB, [2 * GB, GB], available) == unloaded
