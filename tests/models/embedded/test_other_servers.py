"""Debates through a real Ollama and llama.cpp's own server, on the two smallest models. Only structure is checked."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from hemicycle.core.errors import LocalModelError
from hemicycle.models.embedded import weights
from hemicycle.models.embedded.download import pull
from hemicycle.models.home import open_home
from tests.deploy.programs import free_port, listening, program
from tests.server.harness import until
from tests.workbench import QUESTION

pytestmark = pytest.mark.embedded


@pytest.fixture
def files(bench):
    """By names that do not show the models' size, which must come from the server."""
    (bench.home / "hemicycle.toml").unlink()
    found = {}
    for name, model in {"first": "smollm2-135m", "second": "smollm2-360m"}.items():
        repository = open_home().catalogue.spec(model).name
        try:
            pull(repository)
        except LocalModelError as error:
            pytest.skip(f"the models cannot be downloaded: {error}")
        found[name] = weights.locate(repository)
    return found


@pytest.fixture
def ollama(files, tmp_path, monkeypatch):
    port = free_port()
    variables = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "6144"}
    with listening([program("ollama"), "serve"], port, tmp_path, **variables):
        for name, file in files.items():
            (tmp_path / "Modelfile").write_text(f"FROM {file}\n")
            making = [program("ollama"), "create", name]
            subprocess.run(making, cwd=tmp_path, env=variables | {"HOME": tmp_path}, check=True, capture_output=True)
        monkeypatch.setenv("OLLAMA_HOST", variables["OLLAMA_HOST"])
        yield


@pytest.fixture
def llama_cpp(bench, files, tmp_path):
    entries = []
    with ExitStack() as stack:
        for name, file in files.items():
            (folder := tmp_path / name).mkdir()
            port = free_port()
            flags = f"--host 127.0.0.1 --port {port} --ctx-size 6144 --parallel 1 --threads 1 --alias {name}"
            stack.enter_context(listening([program("llama-server"), "-m", file, *flags.split()], port, folder))
            until(lambda log=folder / "log": "listening on" in log.read_text(errors="replace"))
            entries += [
                f"[models.{name}]",
                'provider = "openai-compatible"',
                f'base_url = "http://127.0.0.1:{port}/v1"',
            ]
        (bench.home / "hemicycle.toml").write_text("\n".join(entries))
        yield


@pytest.mark.parametrize("served_by", ["ollama", "llama_cpp"])
async def test_a_debate_works_the_first_time_with_nothing_but_an_address(bench, request, served_by):
    request.getfixturevalue(served_by)
    Path("atlas.txt").write_text("Paris is the capital of France. Lyon lies on the Rhone.")
    plain = await bench.debate(QUESTION, length="short")
    sourced = await bench.debate(QUESTION, protocol="poll", file="atlas.txt", choices="Paris,Lyon", streamed=True)

    for debate in (plain, sourced):
        assert (debate.status, debate.stats.errors_count, len(debate.participants)) == ("completed", 0, 2)
        assert not {"request_adjusted", "context_folded"} & {warning.code for warning in debate.warnings}
        assert "small_panel" in {warning.code for warning in debate.warnings}
        assert debate.usage.output_tokens < 400 * debate.usage.calls
    assert not plain.usage.approximate
    assert all(turn.position.challenged for turn in plain.rounds[0].turns)
    assert all(turn.position.evidence[0].verified for turn in sourced.opening_turns)
    assert all('"context_window":6144' in body for (body,) in bench.sql("SELECT body FROM journal WHERE key = 'plan'"))
