import json
import threading
from urllib.request import Request, urlopen

import openai
import pytest
from markdown_it import MarkdownIt

from tests.loopback.exchange import Act, card
from tests.server.chat.chats import ask, assistant, debates, text_of, user
from tests.server.harness import serving
from tests.workbench import QUESTION


def test_each_protocol_is_a_model_that_answers(cast, client, served):
    names = [model.id for model in client.models.list()]
    assert {"hemicycle/debate", "hemicycle/council", "hemicycle/research"} <= set(names)
    # A review needs material, and a fusion needs prose. Each has a test of its own.
    for name in set(names) - {"hemicycle/review", "hemicycle/fuse"}:
        assert client.models.retrieve(name).id == name
        completion, debate = ask(client, model=name), debates(served)[0]
        assert (completion.model, f"hemicycle/{debate['protocol']}", debate["owner"]) == (name, name, "ada")
        assert debate["verdict"]["answer"] in text_of(completion)
        assert debate["id"] in text_of(completion)
        assert completion.usage.total_tokens == debate["total_tokens"] > completion.usage.completion_tokens > 0


def test_the_reply_tells_the_outcome_in_order(client, server):
    server.script("b", card("Lyon"))
    text = text_of(ask(client))
    parts = ["## Answer", "The report of j.", "It may not scale.", "### Vote", "No source was consulted", "### Cost"]
    assert sorted(parts, key=text.index) == parts


def test_the_reply_is_in_the_questions_language_and_inert(client, server):
    server.script("j", Act({"report": "Voir ![x](http://127.0.0.1:1/x.png) <img src=x> \x1b[31mici."}))
    text = text_of(ask(client, user("Quelle est la capitale de la France, et pourquoi ?")))
    assert text.startswith("## Réponse")
    assert "<img" not in MarkdownIt().render(text)
    assert "\x1b" not in text


def test_a_history_is_context_and_closes_search(bench, cast, outside, connect):
    cast.on("seat", lambda asked: Act(calls=[] if asked.tool_results else [("web_search", {"query": "q"})]))
    parts = [{"type": "text", "text": "And of Spain?"}, {"type": "text", "text": "Be exact."}]
    with serving() as served:
        rule = {"role": "system", "content": "Never use adverbs."}
        text = text_of(ask(connect(served), rule, user(QUESTION), assistant("It is Paris."), user(parts)))
        assert debates(served)[0]["question"] == "And of Spain?\n\nBe exact."
    seat = cast.asked("seat")[0]
    assert "Never use adverbs." in seat.messages[0][1]
    assert QUESTION in seat.last
    assert "It is Paris." in seat.last
    assert outside.requests == []
    assert "Paris" in text


@pytest.mark.parametrize("window", [128_000, 8_000])
def test_a_history_past_every_limit_keeps_its_latest_messages(bench, server, connect, window):
    bench.configure(a={"context_window": window})
    history = [said for n in range(40) for said in (user(f"Step {n}?"), assistant(f"Reply {n}. " + "word " * 1000))]
    with serving() as served:
        text = text_of(ask(connect(served), *history, user(QUESTION)))
    assert "only its latest messages" in text
    assert ("Step 39?" in server.to("a")[0].text, "Step 0?" in server.to("a")[0].text) == (True, False)


def test_a_stream_gives_the_text_and_the_usage_if_asked(client, served):
    *chunks, last = ask(client, stream=True, stream_options={"include_usage": True})
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert (chunks[0].choices[0].delta.role, chunks[-1].choices[0].finish_reason) == ("assistant", "stop")
    assert (text.startswith("## Answer: Paris"), debates(served)[0]["id"] in text) == (True, True)
    assert (last.choices, last.usage.total_tokens) == ([], debates(served)[0]["total_tokens"])
    assert all(chunk.choices for chunk in ask(client, stream=True))


def test_a_silent_stream_is_kept_alive(served, gate, monkeypatch):
    monkeypatch.setattr("hemicycle.server.chat_routes.KEEP_ALIVE_SECONDS", 0.01)
    body = {"model": "hemicycle/debate", "messages": [user(QUESTION)], "stream": True}
    with served.http.stream("POST", f"{served.url}/v1/chat/completions", json=body, headers=served.headers()) as reply:
        lines = reply.iter_lines()
        assert ": keep-alive" in lines
        gate.set()
        assert "data: [DONE]" in lines


def test_what_cannot_be_done_is_refused_before_anything_is_paid(client, server):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    for messages, more, cause in [
        ([user([{"type": "text", "text": "What is it?"}, image])], {}, "no images"),
        ([assistant("Hello")], {}, "missing or empty"),
        ([user("x" * 50_001)], {}, "limit is 50,000"),
        ([{"role": "system", "content": "x" * 10_001}, user("Why?")], {}, "system prompt"),
        ([{"role": "narrator", "content": "x"}], {}, "messages.0.role"),
        ([], {"n": 2}, "one reply"),
        ([], {"response_format": {"type": "json_object"}}, "the type json_schema"),
    ]:
        with pytest.raises(openai.BadRequestError) as refused:
            ask(client, *messages, **more)
        assert (cause in refused.value.body["message"], refused.value.type) == (True, "invalid_request_error")
    assert server.requests == []


def test_errors_have_both_shapes(served, connect):
    for token, model, kind in [
        ("made-up", "hemicycle/debate", openai.AuthenticationError),
        (served.token("eve", "read"), "hemicycle/debate", openai.PermissionDeniedError),
        (None, "gpt-4", openai.NotFoundError),
    ]:
        with pytest.raises(kind) as refused:
            ask(connect(served, token), model=model)
        ours = refused.value.response.json()
        assert (ours["status"], ours["message"]) == ("error", refused.value.body["message"])


def test_a_chat_sent_again_while_it_runs_joins_its_debate(served, server):
    released = threading.Event()
    server.script("j", Act(held_until=released))
    body = {"model": "hemicycle/debate", "messages": [user(QUESTION)], "stream": True}
    request = Request(f"{served.url}/v1/chat/completions", json.dumps(body).encode(), served.headers())
    request.add_header("Content-Type", "application/json")
    with urlopen(request) as first, urlopen(request) as second:
        released.set()
        assert first.headers["X-Debate-Id"] == second.headers["X-Debate-Id"]
        assert float(first.headers["X-Expected-Cost-Usd"]) > 0
    assert len(debates(served)) == 1


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Generate a concise, 3-5 word title for this chat.", {"title": "Où siéger ?"}),
        ("Generate 1-3 broad tags for this chat.", {"tags": []}),
        ("Suggest 3-5 relevant follow-up questions.", {"follow_ups": []}),
        ("Analyze the chat history and write search queries.", {"queries": ["Où siéger ?"]}),
        ("You are an autocompletion system.", {"text": ""}),
    ],
)
def test_open_webuis_side_jobs_start_no_debate(client, served, server, task, expected):
    message = user(
        f"### Task:\n{task}\n### Chat History:\n<chat_history>\nUSER: Où siéger ?\nASSISTANT: Paris\n</chat_history>"
    )
    streamed = "".join(chunk.choices[0].delta.content or "" for chunk in ask(client, message, stream=True))
    assert json.loads(text_of(ask(client, message))) == json.loads(streamed) == expected
    assert (debates(served), server.requests) == ([], [])


def test_a_question_about_documents_that_opens_the_same_way_is_debated(client, served):
    ask(
        client,
        user(
            "### Task:\nRespond to the user query using the context.\n<chat_history>\nGenerate a title</chat_history>"
        ),
    )
    assert len(debates(served)) == 1


@pytest.mark.parametrize(("given", "sent"), [("low", "low"), ("auto", None)])
def test_a_chat_may_set_the_effort(client, server, given, sent):
    ask(client, reasoning_effort=given)
    assert {asked.body.get("reasoning_effort") for asked in server.requests} == {sent}
