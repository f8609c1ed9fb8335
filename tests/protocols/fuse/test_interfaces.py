"""A fusion in a chat, for an agent, and in an eval."""

import json
import re
from threading import Event

import openai
import pytest

from tests.loopback.exchange import Act
from tests.protocols.fuse.panel import ENGLISH, cast, drafts_in, step, whole_report
from tests.server.harness import serving
from tests.server.mcp.clients import in_process

PANEL = '[defaults]\nmodels = ["a", "b", "c"]\njudge = "j"'


def chat(served, **options):
    client = openai.OpenAI(base_url=f"{served.url}/v1", api_key=served.admin)
    messages = [{"role": "user", "content": ENGLISH["question"]}]
    return client.chat.completions.create(model="hemicycle/fuse", messages=messages, **options)


def test_a_chat_gets_the_report_as_it_is_written_inert_and_once(bench, server):
    bench.configure(PANEL)
    first = f"{ENGLISH['a']}\n\n## Plan\n\n![x](http://127.0.0.1/x.png) <img src=x>\n\nThe last paragraph goes\n"
    read, written = Event(), Act(text=first, finish="length", chunk_delay=0.03)
    cast(
        server, write=written, more=Act(text="on to its end.", held_until=read), repair=f"## More\n\n{ENGLISH['lone']}"
    )
    with serving() as served:
        text = ""
        for chunk in chat(served, stream=True):
            text += chunk.choices[0].delta.content or ""
            if "## Plan" in text:
                # The writer cannot end until its first paragraphs have been read.
                read.set()
        cast(server, write=first + "on to its end.", repair=f"## More\n\n{ENGLISH['lone']}")
        whole = chat(served).choices[0].message.content
    assert text.startswith(ENGLISH["a"])
    assert text.partition("***")[0] == whole.partition("***")[0]
    assert (text.count("on to its end."), text.count("## More"), "![x]" in text, "<img" in text) == (1, 1, False, False)
    assert "### Where the models contradict each other" in text


def test_a_chat_is_told_when_another_writer_begins_again(bench, server):
    bench.configure(PANEL)
    broken = Act(text="A first try.\n\nIt breaks.\n\nAnd here\nis more.\n", finish="length", chunk_delay=0.1)
    slow = Act(text=whole_report(ENGLISH), chunk_delay=0.03)
    cast(server, write=lambda asked: broken if asked.model == "j" else slow, more=Act(status=400, message="No."))
    with serving() as served:
        text = "".join(chunk.choices[0].delta.content or "" for chunk in chat(served, stream=True))
    assert text.startswith("A first try.")
    assert text.partition("*The report begins again.*\n\n")[2].startswith(whole_report(ENGLISH))


async def test_an_agent_gets_the_report_and_what_stands_against_it(bench, server):
    cast(server, write=whole_report(ENGLISH).replace(ENGLISH["lone"], ENGLISH["invented"]))
    async with in_process() as agent:
        verdict = (await agent.debate(ENGLISH["question"], protocol="fuse", models=["a", "b", "c"]))["verdict"]
    assert ENGLISH["invented"] in verdict["report"]
    assert ENGLISH["lone"] in verdict["details"]["Left out"]
    assert "40 days" in verdict["details"]["Where the models contradict each other"]
    assert verdict["details"]["Kept"].startswith("89%")


def test_an_eval_grades_each_member_the_fusion_and_the_best_member_fused_with_itself(bench, server, tmp_path):
    def score(asked):
        answer, _, criteria = asked.last.partition("The criteria:")
        listed = re.findall(r"(?m)^(\d+)\. Says (.*)", criteria)
        return json.dumps({"criteria": [{"number": int(number), "met": words in answer} for number, words in listed]})

    cast(server, write=lambda asked: "\n\n".join(drafts_in(asked)), score=score)
    weights = {"backups": 1, "Encrypt": 2, "replica": 3, "Auditors": 4, "40 days": -1}
    rubric = {
        "sections": [{"criteria": [{"requirement": f"Says {words}", "weight": n} for words, n in weights.items()]}]
    }
    (tmp_path / "tasks.jsonl").write_text(json.dumps({"question": ENGLISH["question"], "rubric": rubric}))
    rows = [
        "Question;Critère;Poids",
        "",
        *(f"{ENGLISH['question']};Says {words};{n},0" for words, n in weights.items()),
    ]
    (tmp_path / "tasks.csv").write_text("\n".join(rows))
    command = ["-p", "fuse", "-m", "a,b,c", "--json"]
    assert (
        "has no seat and is not the writer" in bench.run("eval", tmp_path / "tasks.csv", *command, "--grader", "j").err
    )
    ran = bench.run("eval", tmp_path / "tasks.jsonl", *command)
    assert ran.status == 0, ran.err
    result = ran.json
    scores = [round(arm["score"], 2) for arm in (*result["members"], result["fusion"], result["self_fusion"])]
    assert (scores, result["best_member"], result["samples"]) == ([0.1, 0.1, 0.7, 0.9, 0.7], "c", 3)
    assert {asked.model for asked in server.requests if step(asked) == "score"} == {result["grader"]} == {"d"}
    paid = len(server.requests)
    assert (bench.run("eval", tmp_path / "tasks.csv", *command).json, len(server.requests)) == (result, paid)


@pytest.mark.parametrize(
    "report",
    [
        whole_report(ENGLISH) + "\n\n```\nx >= 1\n```\n\nNone known.\n\n```\nx <= 1\n```\n\nNone known.",
        f"```markdown\n{whole_report(ENGLISH)}\n\n```sql\nVACUUM;\n```\n\nThat is all.\n```",
        whole_report(ENGLISH) + "\n\nSee [the guide][1].\n\nIt is short.\n\nAnd old.\n\n[1]: https://example.com/guide",
    ],
    ids=["repeats", "wrapped", "reference"],
)
def test_a_streamed_report_is_the_report(bench, server, report):
    bench.configure(PANEL)
    cast(server, write=Act(text=report, chunk_delay=0.02))
    with serving() as served:
        text = "".join(chunk.choices[0].delta.content or "" for chunk in chat(served, stream=True))
        assert text.partition("***")[0] == chat(served).choices[0].message.content.partition("***")[0]
