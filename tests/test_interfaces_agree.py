"""An option is declared once and an error is raised once, and each interface has them in its own terms."""

import pytest

from hemicycle import Chamber, Client, InputError
from hemicycle.engine.options import Options
from hemicycle.protocols.registry import declared_options
from hemicycle.server.debates import NewDebate
from hemicycle.server.mcp.arguments import CreateWithFiles
from tests.server.conftest import served  # noqa: F401
from tests.server.mcp.clients import over_http
from tests.workbench import QUESTION

DECLARED = set(declared_options())


def test_every_interface_takes_the_declared_options(bench):
    assert set(Options.__annotations__) == DECLARED | {"output_type", "tools"}
    helped = bench.run("ask", "--help").out
    assert [name for name in DECLARED if f"--{name.replace('_', '-')}" not in helped] == []
    # Files and questions have other forms over the wire: `attachments` or `files`, and `ask_user`.
    assert DECLARED - set(NewDebate.model_fields) == {"file", "no_questions", "diff", "staged"}
    assert DECLARED - set(CreateWithFiles.model_fields) == {"file", "no_questions", "allow", "seed", "persona"}


async def test_each_interface_words_a_remedy_in_its_own_terms(bench, served, monkeypatch):  # noqa: F811
    said = "{} is for research, not for debate. Leave it out, or use {}."
    for chamber in (Chamber(), Client(served.url, served.admin)):
        async with chamber:
            with pytest.raises(InputError) as refused:
                await chamber.create(QUESTION, no_fact_check=True)
        error = refused.value
        assert (error.code, error.option, error.resumable) == ("input", "no_fact_check", False)
        assert str(error) == said.format("`no_fact_check`", "`protocol='research'`")

    reply = served.post("/api/v1/debates", {"question": QUESTION, "no_fact_check": True}).json()
    assert (reply["code"], reply["option"]) == ("input", "no_fact_check")
    assert reply["message"] == said.format("`no_fact_check`", '`protocol: "research"`')
    async with over_http(served.url, served.admin) as agent:
        assert await agent.refusal("debate_create", question=QUESTION, no_fact_check=True) == reply["message"]

    for url in ("", served.url):
        monkeypatch.setenv("HEMICYCLE_URL", url)
        monkeypatch.setenv("HEMICYCLE_TOKEN", served.admin)
        _, err = bench.spawn("ask", QUESTION, "--no-fact-check").communicate(timeout=60)
        assert said.format("--no-fact-check", "-p research") in err
