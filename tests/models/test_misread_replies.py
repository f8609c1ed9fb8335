"""A reply is read as the model meant it, or asked for again. One that was misread never becomes a vote."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemicycle.core.call import Group, ListOf, Prose, Words, json_schema
from hemicycle.rules.replies import UnreadableReplyError, read_card, read_shaped
from tests.loopback.exchange import Act, error
from tests.loopback.formats import sent_event
from tests.models.line import both_ways
from tests.workbench import codes

DRAFT = '{"answer": "Lyon", "confidence": 30}'
FINAL = '{"analysis": "It rules.", "answer": "Paris", "thesis": "Paris.", "confidence": 90, "flags": []}'


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(json_schema(Group({"answer": Words(), "thesis": Prose()}))),
        '{"answer": {"type": "string", "enum": ["Paris", "Lyon"]}}',
        '{"analysis": "string", "answer": "string", "confidence": 0}',
        '{"answer": "<your answer>", "thesis": "<one sentence>"}',
        '{"answer": "..."}',
        '{"answer": "<your answer>", "confidence": 0}',
        '{"answer": "string", "confidence": 0}',
        '{"properties": {"answer": {"type": ["string", "null"]}}}',
        '{"answer": {"type": "STRING"}}',
        '{"answer": {"$ref": "#/$defs/A"}}',
        *(f'{{"answer": "{meant}"}}' for meant in (r"C:\new\notes", r"D:\my files\new.txt", r"\tan x", r"E = h\nu")),
        f"Okay.\n<think>A draft: {DRAFT} no, since",
        f"A draft </think> more {DRAFT} is wrong </think> I refuse.",
        r'{"answer": "src\new"}',
        f'{DRAFT} No: {{"answer": "Paris" "confidence": 90}}',
        f"{FINAL} Had I said otherwise, it would read {DRAFT}",
        *(
            f"{opening}A first try: {DRAFT}. But"
            for opening in (
                "<|channel|>analysis<|message|>",
                "◁think▷",
                "<seed:think>",
                "<|START_THINKING|>",
                "analysis",
            )
        ),
    ],
)
def test_what_is_not_the_models_own_last_word_is_unreadable(text):
    with pytest.raises(UnreadableReplyError):
        read_card(text)


@pytest.mark.parametrize(
    "text",
    [
        f"<|channel|>analysis<|message|>{DRAFT}<|end|><|start|>assistant<|channel|>final<|message|>{FINAL}",
        f"analysisMaybe {DRAFT} assistantfinal{FINAL}",
        json.dumps(FINAL),
        f"{FINAL}\n</think>",
        f"{FINAL}<think>Or else {FINAL.replace('Paris', 'Lyon')}",
        f"{FINAL}\nHere is my response: Paris.",
        json.dumps({"reply": FINAL}),
        json.dumps({"type": "object", "properties": json.loads(FINAL)}),
        '{ // my card\n"answer": "Paris", /* it\'s "sure" } */ "confidence": 90, # quite\n}',
        "{'answer': 'Paris', 'thesis': 'It's the \"capital\" {sic}', 'confidence': 90, 'challenge': None}",
        '{answer: "Paris", confidence: 90%}',
        "{“answer”: “Paris”, “confidence”: 90}",
    ],
)
def test_loose_json_is_read(text):
    card = read_card(text)
    assert (card.answer, card.confidence) == ("Paris", 90)


@pytest.mark.parametrize(
    "meant",
    [
        r"E:\Data\reports\new\totals.csv",
        r"C:\new\table.txt",
        r"C:\temp\nodes",
        r"Look in C:\Program Files\nginx\temp first",
        r"%APPDATA%\Code\tasks.json",
        r"\\files\share\news",
        r"\bword\b",
        r"\\nas\reports",
        r"\theta_0 + \tfrac{1}{2}",
        r"\(\tan x \rangle \frac{1}{2}\)",
        "string",
        "<div>",
    ],
)
def test_a_backslash_that_was_left_single_stays_one(meant):
    assert read_card('{"answer": "@", "analysis": "One.\\nTwo."}'.replace("@", meant)).answer == meant


def test_a_bare_percentage_keeps_its_sign():
    assert read_card('{"answer": 15%}').answer == "15%"


def test_real_line_breaks_stay_line_breaks():
    analysis = "In R:\ndata.frame(x)\nSeat C:\nthe cost is high.\nOption D:\nnone\nnever\n\n"
    analysis += "See C:\\Apps\\x.csv\nNext:\n\tindented\r\nend"
    assert read_card(json.dumps({"answer": "x", "analysis": analysis})).analysis == analysis


@given(st.text(st.sampled_from("C:\\ntbfr. /#'\"{}\n%~u"), max_size=30))
def test_well_written_json_is_never_changed(text):
    analysis = read_card(json.dumps({"answer": "x", "analysis": f"<{text}>!"})).analysis
    assert analysis == f"<{text}>!"


def test_lists_and_objects_inside_strings_are_opened():
    quote, challenge = {"source": "S1", "quote": "No pets."}, {"target": "B", "point": "p", "reason": "r"}
    for evidence in (json.dumps([quote]), [json.dumps(quote)], json.dumps(quote)):
        fields = {"answer": "No", "evidence": evidence, "arguments": '["One", "Two"]', "flags": "[1]"}
        card = read_card(json.dumps(fields | {"challenge": json.dumps(challenge), "confidence": 9}), peers=["B"])
        assert (card.evidence[0].quote, card.arguments, card.flags) == ("No pets.", ["One", "Two"], ["[1]"])
        assert card.challenge.target == "B"
    shape = Group({"facts": ListOf(Group({"source": Words(), "quote": Prose()}))})
    assert read_shaped(json.dumps({"facts": json.dumps([quote])}), shape, "facts") == {"facts": [quote]}


@both_ways
@pytest.mark.parametrize("finish", ["length", "model_length", "MAX_TOKENS"])
@pytest.mark.parametrize("text", [f"Let me try {DRAFT} and see", f"{DRAFT} Wait, that is wr"])
async def test_a_draft_in_a_reply_that_was_cut_is_no_vote(bench, server, finish, text, streamed):
    server.script("a", Act(text=text, finish=finish), Act())
    assert (await bench.debate(streamed=streamed)).verdict.tally.opening == {"Paris": 2}


@both_ways
@pytest.mark.parametrize(("thought", "calls"), [(FINAL, 2), (f"Perhaps {DRAFT}, or not.", 3)])
async def test_the_reasoning_field_is_read_only_if_it_is_the_whole_reply(bench, server, thought, calls, streamed):
    server.script("a", Act(text="", reasoning=thought), Act())
    debate = await bench.debate(protocol="poll", streamed=streamed)
    assert (debate.verdict.tally.opening, debate.usage.calls) == ({"Paris": 2}, calls)


def piece(index, id=None, name=None, arguments=None):
    return {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}


SIX, NINE = '{"expression": "6*7"}', '{"expression": "9*9"}'


@pytest.mark.parametrize(
    "pieces",
    [
        [piece(0, "x", "calculator", SIX), piece(0, "y", "calculator", NINE[:5]), piece(0, arguments=NINE[5:])],
        [piece(None, "x", "calculator", SIX), piece(None, "y", "calculator", NINE)],
        [piece(0, None, "calculator", SIX), piece(0, None, "calculator", NINE)],
        [piece(0, "x", "calculator", SIX[:5]), piece(0, "x", "calculator", SIX[5:]), piece(1, "y", "calculator", NINE)],
        [piece(0, "x", "calculator"), piece(1, "y", "calculator"), piece(0, arguments=SIX), piece(1, arguments=NINE)],
        [piece(0, "x", "calculator", json.loads(SIX)), piece(1, "x", "calculator", json.loads(NINE))],
    ],
)
async def test_streamed_tool_calls_are_told_apart_however_they_are_numbered(line, pieces):
    choices = [*({"delta": {"tool_calls": [one]}} for one in pieces), {"delta": {}, "finish_reason": "tool_calls"}]
    line.open(Act(raw="".join(sent_event({"choices": [{"index": 0, **one}]}) for one in choices)), streamed=True)
    calls = (await line.send()).tool_calls
    assert [(call.name, call.arguments["expression"]) for call in calls] == [
        ("calculator", "6*7"),
        ("calculator", "9*9"),
    ]


async def test_a_tool_call_with_an_object_for_arguments_and_no_id_runs(line):
    message = {"role": "assistant", "tool_calls": [{"function": {"name": "calculator", "arguments": json.loads(SIX)}}]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
    line.open(Act(raw=json.dumps({"id": "1", "object": "chat.completion", "model": "a", "choices": [choice]})))
    assert (await line.send()).tool_calls[0].arguments == {"expression": "6*7"}


@both_ways
@pytest.mark.parametrize(
    ("wire", "botched"),
    [
        ("openai", error(400, "Failed to call a function.", "tool_use_failed")),
        ("openai", error(500, "error parsing tool call: raw='{'")),
        ("gemini", Act(text="x", finish="MALFORMED_FUNCTION_CALL")),
        ("bedrock", Act(text="x", finish="malformed_tool_use")),
    ],
)
async def test_a_botched_tool_call_is_tried_once_more_and_then_without_tools(bench, server, wire, botched, streamed):
    bench.configure(a={"wire": wire})
    server.script("a", lambda asked: botched if asked.tools else Act())
    debate = await bench.debate(rounds=1, streamed=streamed)
    assert [bool(asked.tools) for asked in server.to("a")] == [True, True, False] * 2
    assert (debate.stats.errors_count, "provider_busy" in codes(debate)) == (0, False)
