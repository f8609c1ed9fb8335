"""Typed answers through polls and debates, on every interface."""

import asyncio
import json
import tempfile
from dataclasses import dataclass
from datetime import date
from enum import Enum
from pathlib import Path
from typing import Literal

import httpx2
import openai
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, field_validator

import hemicycle
from hemicycle import Chamber, Client, DebateFailedError, InputError, ScriptedModel
from tests.lab.calibration.made_up import store
from tests.loopback.exchange import card
from tests.rules.test_values import ANYTHING, SCHEMAS, fits, near
from tests.server.harness import refused, serving
from tests.server.mcp.clients import in_process
from tests.workbench import codes

ASKED = "What are the terms?"
THREE = {"protocol": "poll", "models": list("abc")}


class Kind(Enum):
    LEASE = "lease"
    SALE = "sale"


class Party(BaseModel):
    name: str


class Terms(BaseModel):
    kind: Kind
    tenant: Party
    rent: float
    starts: date | None
    rooms: list[str]


RIGHT = {"kind": "lease", "tenant": {"name": "Zoé"}, "rent": 900, "starts": "2026-03-01", "rooms": ["hall", "loft"]}


def say(server, *values):
    for model, value in zip("abcde", values, strict=False):
        server.by_round(model, card(value))


@pytest.fixture
def terms(server, bench):
    say(server, RIGHT | {"rent": 950}, RIGHT | {"starts": None}, RIGHT | {"rooms": ["hall"]})
    Path("terms.json").write_text(json.dumps(Terms.model_json_schema()), "utf-16")


def test_three_forecasts_give_their_median_and_its_range(bench, server):
    say(server, 0.60, 0.62, 0.65)
    asking = ("ask", "How likely is rain?", "-p", "poll", "-m", "a,b,c", "--schema", "number")
    shown = " ".join(bench.run(*asking).out.split())
    assert "0.62 The median of the seats’ numbers, which run from 0.6 to 0.65." in shown
    verdict = bench.run(*asking, "--tolerance", 0.05, "--ask-all", "--json").json["verdict"]
    assert (verdict["value"], verdict["type"], verdict["dissent"]) == (0.62, "consensus", "")
    votes = {"a": 0.6, "b": 0.62, "c": 0.65}
    assert verdict["fields"] == {
        "answer": {"value": 0.62, "agreement": 1, "votes": votes, "range": [0.6, 0.65], "tied": False}
    }


@pytest.mark.parametrize(("ask_all", "calls"), [(False, 2), (True, 3)])
async def test_ask_all_asks_a_seat_that_could_not_change_the_answer(bench, server, ask_all, calls):
    async with Chamber() as chamber:
        assert (await chamber.estimate(ASKED, ask_all=ask_all, **THREE)).expected.calls == calls
    assert (await bench.debate(ask_all=ask_all, **THREE)).verdict.tally.final == {"Paris": calls}


@pytest.mark.parametrize("protocol", ["poll", "debate"])
def test_python_gets_an_instance_that_was_counted_field_by_field(terms, server, protocol):
    verdict = hemicycle.ask(ASKED, output_type=Terms, **THREE | {"protocol": protocol}).verdict
    assert (verdict.value, verdict.type) == (Terms(**RIGHT), "consensus_partiel")
    assert [path for path, field in verdict.fields.items() if field.agreement < 1] == ["rent", "starts", "rooms"]
    assert json.loads(verdict.model_dump_json())["value"] == json.loads(verdict.answer) == RIGHT
    sent = server.requests[0].body["response_format"]["json_schema"]["schema"]["properties"]["answer"]
    assert (sent["properties"]["kind"]["enum"], sent["required"]) == (["lease", "sale"], list(RIGHT))


@dataclass
class Spot:
    x: int


@pytest.mark.parametrize(
    ("kind", "said", "got"),
    [
        (bool, False, False),
        (float, 3, 3.0),
        (int | None, None, None),
        (Literal["1", "2"], "2", "2"),
        (set[int], [2, 1], {1, 2}),
        (Spot, {"x": 1}, Spot(1)),
    ],
)
def test_plain_types(bench, server, kind, said, got):
    say(server, said, said)
    value = hemicycle.ask(ASKED, protocol="poll", output_type=kind).verdict.value
    assert (value, type(value)) == (got, type(got))


def test_a_value_that_the_types_own_validator_refuses_is_never_given_as_an_instance(bench, server):
    class Even(BaseModel):
        number: int

        @field_validator("number")
        @classmethod
        def _even(cls, number):
            assert number % 2 == 0
            return number

    say(server, {"number": 3}, {"number": 3})
    with pytest.raises(DebateFailedError, match="a validator of `output_type` refuses it"):
        hemicycle.ask(ASKED, protocol="poll", output_type=Even)


async def test_a_value_that_does_not_fit_is_asked_for_again_with_the_cause(bench, server):
    server.script("a", card(140), card(40))
    server.script("b", card(40))
    debate = await bench.debate(protocol="poll", schema={"type": "integer", "maximum": 100})
    assert (debate.verdict.value, "140 is greater than the maximum of 100" in server.to("a")[1].last) == (40, True)


async def test_a_debate_settles_within_the_tolerance_and_its_judge_cannot_change_the_value(bench, server):
    server.by_round("a", card(10), card(20.5))
    server.by_round("b", card(20))
    server.script("j", card("99", summary="I prefer 99."))
    debate = await bench.debate(schema="number", tolerance=1)
    assert (debate.stop_reason, debate.verdict.value, debate.verdict.summary) == ("unanimous", 20.25, "I prefer 99.")
    assert json.loads(server.to("a")[1].messages[2][1])["answer"] == 10


async def test_a_tie_has_a_value_and_says_that_it_is_one(bench, server):
    server.script("a", card(True, confidence=60))
    server.script("b", card(False, confidence=90))
    debate = await bench.debate(protocol="poll", schema="boolean")
    assert (debate.verdict.value, debate.verdict.type, codes(debate)) == (
        False,
        "dissensus",
        ["fields_tied", "no_sources"],
    )


@pytest.mark.parametrize(("more", "calibrated"), [({}, True), ({"tolerance": 1}, False)])
async def test_a_calibration_holds_for_one_exact_value(bench, server, more, calibrated):
    store(bench, models="ab", kinds=["number"])
    say(server, 18, 18)
    verdict = (await bench.debate(protocol="poll", schema="integer", calibration="sums", **more)).verdict
    assert (verdict.value, verdict.trust.calibrated) == (18, calibrated)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--schema", "nombre"], "The file nombre cannot be read. Give --schema a file"),
        (["--schema", "broken.json"], "is not JSON"),
        (["--schema", "remote.json"], "schemas are never fetched"),
        (["--schema", "number", "--choices", "a,b"], "Leave out --choices"),
        (["--schema", "number", "--decide", "judge"], "Leave out --decide judge"),
        (["--schema", "number", "-p", "council"], "is for debate and poll"),
        (["--tolerance", "1"], "Add --schema number"),
    ],
)
def test_what_cannot_be_used_is_refused_before_any_request(bench, server, flags, cause):
    Path("broken.json").write_text("{'type': number}")
    Path("remote.json").write_text(json.dumps({"$ref": f"{server.url}/v1/models"}))
    ran = bench.run("ask", ASKED, *flags)
    assert (ran.status, cause in ran.err, server.requests) == (2, True, []), ran.err


@pytest.mark.parametrize(("language", "said"), [("en", "all seats agree: 2 of 5"), ("fr", "s’accordent : 2 sur 5")])
def test_reports_show_each_field_and_who_differs_and_an_export_comes_back_whole(terms, bench, language, said):
    asking = ("ask", ASKED, "-p", "poll", "-m", "a,b,c", "--schema", "terms.json", "--language", language)
    assert said in " ".join(bench.run(*asking).out.split())
    name = bench.latest_id()
    assert "| rent | 900 | 2/3 | a" in bench.run("debate", "export", name).out
    assert "tenant.name" in bench.run("debate", "export", name, "--format", "html").out
    Path("out.json").write_text((held := bench.run("debate", "export", name, "--json")).out)
    bench.run("debate", "delete", name)
    bench.run("debate", "import", "out.json")
    assert bench.run("debate", "show", name, "--json").json["verdict"] == held.json["verdict"]


async def test_a_server_takes_a_schema_and_opens_no_file_for_one(terms):
    with serving() as served:
        async with Client(served.url, served.token("ada")) as client:
            debate = await client.create(ASKED, output_type=Terms, **THREE)
            assert (await client.wait(debate.id)).verdict.value == Terms(**RIGHT)
            debate = await client.create(ASKED, schema="terms.json", **THREE)
            assert (await client.wait(debate.id)).verdict.value == RIGHT
        assert refused(served.post("/api/v1/debates", {"question": ASKED, "schema": "terms.json"}), 400, "input")


async def test_an_agent_gets_the_value_and_the_fields(terms):
    async with in_process() as agent:
        for schema in (Terms.model_json_schema(), json.dumps(Terms.model_json_schema())):
            verdict = (await agent.debate(schema=schema, **THREE))["verdict"]
            assert (verdict["value"], verdict["fields"]["rent"]["votes"]["a"]) == (RIGHT, 950)


def test_openais_client_parses_the_panels_value(terms, bench):
    bench.configure('[panels.three]\nmodels = ["a", "b", "c"]\n')
    asking = {
        "model": "hemicycle/poll:three",
        "messages": [{"role": "user", "content": ASKED}],
        "response_format": Terms,
    }
    with serving() as served, httpx2.Client(trust_env=False) as http:
        completions = openai.OpenAI(
            base_url=f"{served.url}/v1", api_key=served.admin, http_client=http
        ).chat.completions
        reply = completions.with_raw_response.parse(**asking)
        assert (reply.parse().choices[0].message.parsed, reply.headers["x-agreement"]) == (Terms(**RIGHT), "0.667")
        with completions.stream(**asking) as stream:
            assert stream.get_final_completion().choices[0].message.parsed == Terms(**RIGHT)
        with pytest.raises(openai.BadRequestError, match="Use hemicycle/poll"):
            completions.parse(**asking | {"model": "hemicycle/fuse"})


def test_output_type_is_refused_where_it_has_no_schema(bench):
    with pytest.raises(InputError, match="has no JSON Schema"):
        hemicycle.ask(ASKED, output_type=asyncio.Lock)


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data(), SCHEMAS, st.sampled_from(["poll", "debate"]))
def test_whatever_the_seats_reply_the_value_fits_or_there_is_no_verdict(data, schema, protocol):
    cards = (near(schema) | near(schema) | ANYTHING).map(lambda value: json.dumps({"answer": value}))
    replies = st.lists(st.one_of(cards, cards, cards, st.text()), min_size=1, max_size=4)
    models = [ScriptedModel(name, data.draw(replies)) for name in "abc"]
    more = {"judge": ScriptedModel("j"), "rounds": 1} if protocol == "debate" else {}

    async def held():
        async with Chamber(home=home) as chamber:
            debate = await chamber.create(ASKED, protocol=protocol, models=models, schema=schema, **more)
            return await chamber.wait(debate.id)

    with tempfile.TemporaryDirectory() as home:
        debate = asyncio.run(held())
    if debate.verdict:
        assert fits(debate.verdict.value, schema)
        assert debate.id in hemicycle.to_html(debate)
    else:
        assert debate.error.startswith("No verdict:")
