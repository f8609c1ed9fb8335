import pytest

from hemicycle import Client
from tests.server.harness import serving
from tests.server.mcp.clients import in_process
from tests.workbench import QUESTION


@pytest.fixture(autouse=True)
def panels(bench):
    bench.configure('[panels.careful]\nmodels = ["c", "d"]\njudge = "e"\n')


@pytest.mark.parametrize(
    ("flags", "called"), [([], "cde"), (["--judge", "a"], "acd"), (["-p", "poll"], "cd"), (["-p", "fuse"], "cde")]
)
def test_a_panel_gives_its_models_and_its_judge(bench, server, flags, called):
    assert bench.run("ask", QUESTION, "--panel", "Careful", *flags).status == 0
    assert {asked.model for asked in server.requests} == set(called)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--panel", "carful"], "not a known panel. Give one of: careful."),
        (["--panel", "careful", "-m", "a,b"], "--panel and -m both choose the seats"),
        (["--panel", "careful", "--private"], "c cannot join a private debate"),
    ],
)
def test_a_panel_that_cannot_sit_is_refused(bench, server, flags, cause):
    ran = bench.run("ask", QUESTION, *flags)
    assert (ran.status, cause in ran.err, server.requests) == (2, True, [])


async def test_every_interface_lists_and_seats_it(bench, server):
    careful = {"careful": {"models": ["c", "d"], "judge": ["e"]}}
    async with in_process() as agent:
        assert (await agent.call("provider_list"))["panels"] == careful
        await agent.debate(panel="careful")
    with serving() as served:
        assert "hemicycle/debate:careful" in [model["id"] for model in served.get("/v1/models").json()["data"]]
        served.post(
            "/v1/chat/completions",
            {"model": "hemicycle/debate:careful", "messages": [{"role": "user", "content": "?"}]},
        )
        async with Client(served.url, served.token("ada")) as client:
            assert (await client.panels())["careful"].models == ["c", "d"]
            await client.wait((await client.create(QUESTION, panel="careful")).id)
    assert ({asked.model for asked in server.requests}, len(server.to("e"))) == (set("cde"), 3)


def test_the_list_of_models_shows_the_panels(bench):
    assert "--panel careful c, d; judge e" in " ".join(bench.run("models").out.split())
