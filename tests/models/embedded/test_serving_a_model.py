import asyncio
import os
import shutil
import subprocess
import sys
import time

import pytest

from hemicycle.core.errors import LocalModelError
from hemicycle.models.embedded import runtime as runtime_module
from hemicycle.models.embedded.runtime import Endpoint, Memory
from tests.models.embedded.calls import chat, content, has_ended, model_processes

GB = 1_000_000_000
AYE = 'root ::= "aye"'


@pytest.fixture
def model(tiny_gguf):
    return str(tiny_gguf)


@pytest.fixture
def other_model(tiny_gguf, tmp_path):
    return str(shutil.copy(tiny_gguf, tmp_path / "autre modèle.gguf"))


async def call(runtime, source, context_window=256):
    async with runtime.serve(source, context_window) as endpoint:
        assert content(await chat(endpoint, "Vote.", grammar=AYE)) == "aye"
        return endpoint


async def until_loading():
    for _ in range(3000):
        if model_processes():
            return
        await asyncio.sleep(0.005)
    pytest.fail("No model process started.")


async def test_a_model_is_served_on_loopback_in_silence_until_closed(runtime, model, capfd):
    endpoint = await call(runtime, model)
    assert endpoint.base_url.startswith("http://127.0.0.1:")
    assert endpoint.base_url.endswith("/v1")
    await runtime.close()
    assert model_processes() == []
    assert capfd.readouterr() == ("", "")
    with pytest.raises(LocalModelError, match="shut down"):
        await call(runtime, model)


async def test_the_port_needs_its_key(runtime, model):
    endpoint = await call(runtime, model)
    assert (await chat(Endpoint(endpoint.base_url, "another key"), "Vote.")).status_code == 401
    assert endpoint.api_key not in repr(endpoint)


@pytest.mark.skipif(sys.platform == "win32", reason="sessions are POSIX")
async def test_the_process_has_its_own_session_and_shows_no_key(runtime, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    monkeypatch.setenv("MY_GATEWAY", "made-up-key")
    endpoint = await call(runtime, model)
    (process,) = model_processes()
    visible = str([process.cmdline(), process.environ()])
    assert "made-up-key" not in visible
    assert endpoint.api_key not in visible
    assert os.getsid(process.pid) == process.pid


async def test_a_model_stays_loaded_until_it_needs_a_longer_context(runtime, model):
    first = await call(runtime, model, 512)
    assert await call(runtime, model, 256) == first
    assert await call(runtime, model, 1024) != first
    assert len(model_processes()) == 1


async def test_calls_take_turns_in_order_of_arrival(runtime, model, other_model):
    events = []

    async def speak(index, source):
        async with runtime.serve(source, 256):
            events.append(index)
            await asyncio.sleep(0.01)
            events.append(index)

    await asyncio.gather(*(speak(*turn) for turn in enumerate([model, other_model, model, other_model])))
    assert events == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(("available", "kept"), [(6 * GB, 2), (GB, 1)])
async def test_two_models_stay_loaded_only_with_memory_to_spare(
    runtime, model, other_model, monkeypatch, available, kept
):
    monkeypatch.setattr(runtime_module, "measure_memory", lambda: Memory(8 * GB, available))
    for source in (model, other_model, model):
        await call(runtime, source)
    assert len(model_processes()) == kept


async def test_a_context_larger_than_the_machine_is_refused(runtime, model, monkeypatch):
    monkeypatch.setattr(runtime_module, "measure_memory", lambda: Memory(8 * GB, 8 * GB))
    with pytest.raises(LocalModelError, match=r"this machine has 8\.0 GB.*smaller context window"):
        await call(runtime, model, 100_000_000)
    assert model_processes() == []


async def test_a_missing_model_is_never_downloaded(runtime, hub):
    with pytest.raises(LocalModelError, match="hemicycle models pull"):
        await call(runtime, "acme/tiny")
    assert hub.authorizations == []


@pytest.mark.parametrize(("length", "cause"), [(100, "is damaged"), (-5000, "Could not load .* corrupted")])
async def test_a_cut_file_is_explained_and_the_next_call_goes_on(runtime, tiny_gguf, tmp_path, length, cause):
    cut = tmp_path / "cut.gguf"
    cut.write_bytes(tiny_gguf.read_bytes()[:length])
    with pytest.raises(LocalModelError, match=cause) as caught:
        await call(runtime, str(cut))
    assert "\n" not in str(caught.value)
    await call(runtime, str(tiny_gguf))
    assert len(model_processes()) == 1


async def test_a_crashed_model_is_started_again(runtime, model):
    first = await call(runtime, model)
    (process,) = model_processes()
    process.kill()
    while process.is_running():  # noqa: ASYNC110 (a process has no event to await)
        await asyncio.sleep(0.01)
    assert await call(runtime, model) != first


async def test_cancelling_a_load_leaves_no_process(runtime, model):
    loading = asyncio.create_task(call(runtime, model))
    await until_loading()
    loading.cancel()
    with pytest.raises(asyncio.CancelledError):
        await loading
    assert model_processes() == []
    await call(runtime, model)


async def test_closing_ends_the_load_and_the_queue(runtime, model):
    calls = asyncio.gather(call(runtime, model), call(runtime, model), return_exceptions=True)
    await until_loading()
    await runtime.close()
    assert ["shut down" in str(error) for error in await calls] == [True, True]
    assert model_processes() == []


def test_the_process_dies_with_a_killed_parent(model):
    script = """
import asyncio, sys
from hemicycle.models.embedded.runtime import Runtime
async def main():
    async with Runtime().serve(sys.argv[1], 256):
        print(flush=True)
        await asyncio.sleep(60)
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script, model], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (process,) = model_processes(parent.pid)
        parent.kill()
    deadline = time.monotonic() + 20
    while not has_ended(process) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert has_ended(process)


@pytest.mark.parametrize(
    ("program", "remedy"),
    [
        ("raise ImportError('libgomp.so.1: cannot open shared object file')", "libgomp1"),
        ("import a_missing_part", "Reinstall xllamacpp"),
        pytest.param(
            "import os; os.kill(os.getpid(), 9)",
            "lack of memory",
            marks=pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal"),
        ),
    ],
)
async def test_an_engine_that_cannot_start_is_explained(runtime, model, tmp_path, monkeypatch, program, remedy):
    (tmp_path / "xllamacpp.py").write_text(program)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(LocalModelError, match=remedy):
        await call(runtime, model)


async def test_slots_let_calls_to_one_model_overlap_and_keep_another_model_out(runtime, model, other_model):
    inside, seen = [], set()

    async def overlapping(source):
        async with runtime.serve(source, 256, slots=2) as endpoint:
            inside.append(source)
            await asyncio.sleep(0.01)
            seen.add(tuple(inside))
            assert content(await chat(endpoint, "Vote.", grammar=AYE)) == "aye"
            inside.remove(source)

    await asyncio.gather(*map(overlapping, [model, other_model, model, model]))
    assert {(model, model), (other_model,)} <= seen <= {(model, model), (model,), (other_model,)}
    assert len(model_processes()) == 2
