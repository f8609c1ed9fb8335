"""An error gives the provider's real cause, and a set-up that is only typed loosely works."""

import json

import pytest

from hemicycle.models.home import open_home
from tests.loopback.exchange import Act, error
from tests.models.line import answer, both_ways
from tests.workbench import KEY, codes, warning


def body(status, **fields):
    return Act(status=status, raw=json.dumps({"error": fields}))


HOSTS = {"provider_name": "Acme", "raw": json.dumps({"error": {"message": "The pool is full"}})}


@both_ways
@pytest.mark.parametrize(
    ("act", "cause", "words"),
    [
        (body(429, message="Provider returned error", metadata=HOSTS), "rate_limit", "Acme: The pool is full"),
        (body(200, message="Provider returned error", code=429, metadata=HOSTS), "rate_limit", "The pool is full"),
        (body(200, message="Nothing is left", code=402), "no_credit", "Nothing is left"),
        (body(200, message="Who are you?", code="401"), "bad_key", "Who are you?"),
        (body(200, message="No such thing", code="model_not_found"), "unknown_model", "No such thing"),
        (body(403, message="Barred by the host's terms"), "not_allowed", "does not allow"),
        (body(401, message="Missing scopes: model.request"), "not_allowed", "does not allow"),
        (body(404, message="Your organization must be verified", code="model_not_found"), "not_allowed", "verified"),
        (body(400, message="You have reached your specified API usage limits"), "no_credit", "usage limits"),
        (body(403, message="Input flagged", metadata={"reasons": ["violence"]}), "filtered", "violence"),
        (body(404, message="No endpoints found matching your data policy"), "not_allowed", "routing rules"),
        (body(429, message="Quota exceeded for free_tier_requests, limit: 0"), "no_credit", "limit: 0"),
        (body(500, message="model requires more system memory (9 GiB)"), "rejected", "enough memory"),
        (
            Act(raw="<html><script>x()</script><p>Sign in to the hotel's network</p>"),
            "unavailable",
            "web page (Sign in",
        ),
        (Act(status=404, raw="{}"), "unknown_model", "no such endpoint"),
    ],
)
async def test_an_error_is_read_by_its_own_code_and_words(line, act, cause, words, streamed):
    line.open(act, provider="openrouter", streamed=streamed)
    failure = await line.send()
    assert (failure.cause, words in failure.message) == (cause, True), failure.message


@both_ways
async def test_claudes_reason_for_a_refusal_is_shown(line, streamed):
    line.open(Act(finish="content_filter", code="cyber"), wire="anthropic", streamed=streamed)
    failure = await line.send()
    assert (failure.cause, "cyber" in failure.message, failure.tokens.estimated) == ("filtered", True, False)


@both_ways
@pytest.mark.parametrize(
    "lost", [Act(raw='{"error": "Unexpected endpoint or method."}'), error(404, "Not Found"), Act(raw="<p>Chat</p>")]
)
async def test_an_address_without_v1_is_mended(bench, server, lost, streamed):
    bench.configure(a={"base_url": server.url})
    server.script("a", lambda asked: Act() if asked.path.startswith("/v1/") else lost)
    debate = await bench.debate(streamed=streamed)
    assert (debate.stats.errors_count, "/v1 added" in warning(debate, "request_adjusted")) == (0, True)


def test_a_whole_endpoint_serves_as_an_address(bench, server):
    bench.configure(a={"base_url": f"{server.url}/v1/chat/completions/"})
    assert open_home().catalogue.spec("a").base_url == f"{server.url}/v1"


@pytest.mark.parametrize("typed", ['"{}"', "'{}'", "“{}”", "Bearer {}", " {}\r", "\u200b{}\u00a0"])
async def test_a_key_is_taken_as_it_was_typed(line, server, monkeypatch, typed):
    monkeypatch.setenv("LOOPBACK_KEY", typed.format(KEY))
    line.open(Act())
    assert (answer(await line.send()), server.requests[0].headers["authorization"]) == ("Paris", f"Bearer {KEY}")


@pytest.mark.parametrize(
    ("wire", "refusal"),
    [
        ("gemini", error(400, "Developer instruction is not enabled for models/a")),
        ("openai", error(500, "Jinja error: System role not supported")),
        ("openai", error(400, "Unsupported value: 'messages[0].role' does not support 'system' with this model.")),
        ("openai", error(400, "Conversation roles must alternate user/assistant/user/assistant/...")),
        ("bedrock", error(400, "This model doesn't support system messages.")),
    ],
)
async def test_a_model_without_a_system_role_gets_its_instructions_from_the_user(bench, server, wire, refusal):
    bench.configure(a={"wire": wire})
    server.script("a", lambda asked: refusal if asked.messages[0][0] == "system" else Act())
    assert (await bench.debate()).stats.errors_count == 0
    assert server.to("a")[-1].messages[0][1].startswith("You hold seat")


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (413, "Request too large on tokens per minute (TPM): Limit 8000, Requested {total}."),
        (400, "This model's maximum context length is 8000 tokens. However, you requested {total} tokens."),
        (
            400,
            "'max_tokens' is too large: {out}. The maximum context length is 8,000 tokens and yours has {read} input",
        ),
        (400, "input length and `max_tokens` exceed context limit: {read} + {out} > 8000"),
    ],
)
async def test_a_limit_that_counts_the_output_lowers_the_output_and_keeps_the_prompt(bench, server, status, words):
    def act(asked):
        read, out = len(asked.text) // 4, asked.max_tokens
        return error(status, words.format(total=read + out, read=read, out=out)) if read + out > 8000 else Act()

    bench.configure(a={"effort": "low"})
    server.script("a", act)
    debate = await bench.debate()
    assert (debate.stats.errors_count, "context_folded" in codes(debate), len(server.to("a"))) == (0, False, 3)


@pytest.mark.parametrize(
    "words",
    [
        "`max_tokens` must be less than or equal to `16384`, the maximum value is less than the `context_window`",
        "max_tokens (26500) exceeds the model's context window (16384)",
    ],
)
async def test_an_output_limit_is_lowered_even_if_the_refusal_speaks_of_the_window(bench, server, words):
    bench.configure(a={"effort": "low"})
    server.script("a", lambda asked: error(400, words) if asked.max_tokens > 16384 else Act())
    assert ((await bench.debate()).stats.errors_count, len(server.to("a"))) == (0, 3)


async def test_a_prompt_over_the_accounts_allowance_is_never_repeated_nor_blamed_on_the_window(bench, server):
    server.script("a", error(413, "Request too large on tokens per minute (TPM): Limit 600, Requested 3500."))
    debate = await bench.debate()
    sent = [json.dumps([asked.messages, asked.max_tokens]) for asked in server.to("a")]
    assert (len(set(sent)), "tokens per minute" in debate.error, "context_window" in debate.error) == (
        len(sent),
        True,
        False,
    )


async def test_a_balance_that_is_short_only_of_the_room_to_think_is_enough(bench, server):
    bench.configure(a={"effort": "low"})
    short = error(402, "This request requires more credits, or fewer max_tokens. You can only afford 20000.")
    server.script("a", lambda asked: short if asked.max_tokens > 20000 else Act())
    assert (await bench.debate()).stats.errors_count == 0


def test_doctor_takes_a_real_turn_and_names_each_adjustment(bench, server):
    def act(asked):
        for field, words in {"temperature": "temperature is fixed", "stream_options": "no stream_options"}.items():
            if field in asked.body:
                return error(400, words)
        return Act()

    server.script("a", act)
    server.script("b", Act(text="ok"))
    server.script("c", lambda asked: error(400, "Unexpected role 'tool'") if asked.tool_results else Act())
    checks = {one["name"]: one for one in bench.run("doctor", "--live", "-m", "a,b,c", "--json").json["checks"]}

    assert [checks[name]["ok"] for name in "abc"] == [True, False, False]
    assert "without a temperature; without stream options" in checks["a"]["detail"]
    last = server.to("a")[-1]
    assert [role for role, _ in last.messages] == ["system", "user", "assistant", "user", "assistant", "tool"]
    assert (last.streamed, last.text.startswith("You hold seat A"), "response_format" in last.body) == (True,) * 3
