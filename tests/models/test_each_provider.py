"""The built-in providers, each pointed at the loopback server by its own variable."""

import os
import re
from pathlib import Path

import pytest

from hemicycle import Chamber, InputError
from hemicycle.models.gateway import Gateway
from hemicycle.models.home import open_home
from hemicycle.models.providers import providers
from tests.conftest import loopback_only
from tests.workbench import KEY, QUESTION, codes


@pytest.fixture
def reach(server, monkeypatch):
    def with_keys_for(*names):
        for name in names:
            provider = providers()[name]
            monkeypatch.setenv(
                provider.url_variable, server.url + ("/v1" if name in ("openai", "mistral", "openrouter") else "")
            )
            for variable in provider.key_variables[-1:]:
                monkeypatch.setenv(variable, f"{KEY}-{name}")

    return with_keys_for


async def hold(**options):
    async with Chamber() as chamber:
        return await chamber.wait((await chamber.create(QUESTION, **options)).id)


async def panel(**options):
    async with Chamber() as chamber:
        estimate = await chamber.estimate(QUESTION, **options)
    return [seat.id for seat in estimate.participants], estimate.judge, [notice.code for notice in estimate.warnings]


@pytest.mark.parametrize("name", ["openai", "anthropic", "google", "deepseek", "mistral", "llmaas", "openrouter"])
async def test_one_key_is_enough_for_a_priced_debate(server, reach, name):
    reach(name)
    debate = await hold()

    assert (debate.status, debate.stats.errors_count) == ("completed", 0)
    assert debate.usage.cost_usd > 0
    assert all(f"{KEY}-{name}" in " ".join(asked.headers.values()) for asked in server.requests)
    gateway = name in ("llmaas", "openrouter")
    assert len({seat.maker for seat in debate.participants}) == (3 if gateway else 1)
    assert ("one_maker" in codes(debate)) != gateway


@pytest.mark.parametrize(
    ("model", "present", "absent"),
    [
        ("gpt-54", ["max_completion_tokens", "response_format"], ["max_tokens", "temperature"]),
        ("claude-opus-46", ["max_tokens", "cache_control"], ["temperature"]),
        ("gemini-31-pro", ["generationConfig"], []),
        ("deepseek-flash", ["max_tokens"], ["max_completion_tokens", "response_format"]),
        ("gpt-oss-120b", ["max_tokens"], ["max_completion_tokens", "response_format"]),
        ("mistral-small", ["max_tokens", "response_format"], ["max_completion_tokens", "seed"]),
        ("or-claude-sonnet-55", ["cache_control"], []),
    ],
)
async def test_each_model_is_asked_the_way_its_provider_wants(bench, server, reach, model, present, absent):
    reach("openai", "anthropic", "deepseek", "llmaas", "mistral", "openrouter", "google")
    await hold(models=[model, "b"])
    body = server.to(open_home().catalogue.spec(model).name)[0].body
    assert [field for field in present + absent if field in body] == present


async def test_llmaas_takes_an_address_without_v1_and_shows_an_approximate_price(server, reach):
    reach("llmaas")
    debate = await hold(private=True)
    assert {asked.path for asked in server.requests} == {"/v1/chat/completions"}
    assert debate.usage.approximate
    assert debate.usage.cost_usd == pytest.approx(
        1.17 * (1.8 * debate.usage.input_tokens + 8 * debate.usage.output_tokens) / 1e6
    )


async def test_omniroute_is_told_to_use_no_cache_memory_or_compression(server, reach):
    reach("omniroute")
    debate = await hold(models=["omniroute:anthropic/claude-x", "omniroute:openai/gpt-x"])
    assert [seat.maker for seat in debate.participants] == ["anthropic", "openai"]
    assert debate.usage.cost_usd is None
    wanted = {"x-omniroute-no-cache": "true", "x-omniroute-no-memory": "true", "x-omniroute-compression": "off"}
    assert all(wanted.items() <= asked.headers.items() for asked in server.requests)


async def test_ollamas_chat_models_sit_when_there_is_no_key(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url.removeprefix("http://"))
    server.ollama_models = [{"name": name, "size": 1} for name in ("nomic-embed-text", "llama3.2:3b", "qwen3:8b")]
    debate = await hold(private=True)

    assert [seat.id for seat in debate.participants] == ["ollama:llama3.2:3b", "ollama:qwen3:8b"]
    assert debate.usage.cost_usd == 0
    assert all(len(asked.text) / 3 + asked.max_tokens <= 4096 for asked in server.requests)
    in_order = sorted(server.requests, key=lambda asked: asked.at)
    assert all(one.answered_at <= following.at for one, following in zip(in_order, in_order[1:], strict=False))  # noqa: RUF007


async def test_with_nothing_set_up_the_embedded_panel_sits_for_one_round():
    async with Chamber() as chamber:
        estimate = await chamber.estimate(QUESTION)
    assert await panel() == (["granite-2b", "smollm3-3b"], "granite-2b", ["small_panel", "judge_sat"])
    assert (estimate.max_rounds, estimate.expected.calls) == (1, 5)
    assert [download.model for download in estimate.downloads] == ["granite-2b", "smollm3-3b"]


async def test_several_keys_give_three_makers_and_a_judge_without_a_seat(reach):
    reach("openai", "anthropic", "google", "mistral")
    assert await panel() == (["claude-sonnet-55", "gpt-61-terra", "gemini-4-hydrogen"], "claude-opus-55", [])


async def test_a_default_judge_takes_the_question_to_no_other_provider(reach):
    reach("openai", "anthropic")
    assert (await panel(models="gpt-54,gpt-54-mini"))[1] == "gpt-62-sol"
    assert (await panel(models="smollm2-135m,smollm2-360m"))[1] == "smollm2-360m"
    assert (await panel(private=True))[0] == ["granite-2b", "smollm3-3b"]


def test_the_catalogue_has_the_promised_models_and_a_price_for_each():
    catalogue = open_home().catalogue
    promised = {"gpt-oss-120b", "qwen35-27b", "gemma4-31b", "gpt-54", "claude-opus-46", "gemini-31-pro", "smollm2-135m"}
    assert promised <= set(catalogue.ids())
    assert [name for name in catalogue.ids() if catalogue.spec(name).price is None] == []


def test_a_model_without_an_entry_gets_its_maker_window_and_price():
    spec = open_home().catalogue.spec("openai:gpt-4o-mini")
    assert (spec.maker, spec.context_window, spec.price.input, spec.price.output) == ("openai", 128000, 0.15, 0.6)
    assert open_home().catalogue.spec("openai:not-released-yet").price is None


def test_an_entry_under_a_built_in_id_changes_only_what_it_names(bench):
    bench.configure("[models.granite-2b]\ncontext_window = 8192")
    spec = open_home().catalogue.spec("granite-2b")
    assert (spec.context_window, spec.provider, spec.maker) == (8192, "local", "ibm")


async def test_a_missing_key_is_refused_before_any_call(bench, server):
    with pytest.raises(InputError, match="gpt-54 needs a key. Set OPENAI_API_KEY"):  # noqa: RUF043
        await hold(models="a,gpt-54")
    assert server.requests == []


async def test_a_makers_key_never_goes_to_a_server_without_one(bench, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up-private")
    bench.configure(a={"api_key_env": None})
    await hold()
    assert "sk-made-up-private" not in str(server.to("a")[0].headers)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_working_folders_env_file_gives_keys_but_no_address(encoding):
    Path(".env").write_text('export LLMAAS_API_KEY="from-here"\r\nLLMAAS_API_URL=http://127.0.0.1:9/v1\r\n', encoding)
    catalogue = open_home().catalogue
    spec = catalogue.spec("gpt-oss-120b")
    assert catalogue.keys.key_for(spec) == "from-here"
    assert spec.base_url == providers()["llmaas"].base_url
    assert "LLMAAS_API_KEY" not in os.environ


def test_the_home_folders_env_file_may_also_give_an_address(bench):
    (bench.home / ".env").write_text("LLMAAS_API_URL=http://127.0.0.1:9\n")
    assert open_home().catalogue.spec("gpt-oss-120b").base_url == "http://127.0.0.1:9/v1"


async def test_under_test_no_key_can_reach_a_real_provider(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up")
    sent = []

    async def record(*arguments):
        sent.append(arguments)

    monkeypatch.setattr(Gateway, "_send", record)
    debate = await hold()
    assert sent == []
    assert re.search("HEMICYCLE_LOOPBACK_ONLY forbids", debate.error)


def test_the_socket_guard_lets_only_loopback_through():
    reached = []
    connect = loopback_only(lambda _, address: reached.append(address))
    connect(None, ("127.0.0.1", 80))
    with pytest.raises(AssertionError):
        connect(None, ("provider.invalid", 443))
    assert reached == [("127.0.0.1", 80)]


async def test_a_makers_headers_go_to_that_maker_alone(bench, server, reach, monkeypatch):
    reach("openai", "anthropic")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Secret: ambient")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-ambient")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Secret: ambient")
    bench.configure(b={"wire": "anthropic"})
    await hold(models="a,b,gpt-54,claude-opus-46")
    assert {asked.model for asked in server.requests if "ambient" in str(asked.headers)} == {
        "gpt-5.4",
        "claude-opus-4-6",
    }


async def test_an_ambient_authorization_header_never_replaces_a_models_key(bench, server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer ambient")
    await hold()
    assert {asked.headers["authorization"] for asked in server.requests} == {f"Bearer {KEY}"}
