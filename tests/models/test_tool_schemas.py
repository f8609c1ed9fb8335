"""Whatever schema an MCP server gives for a tool, a provider gets one that it takes."""

import json
from dataclasses import replace

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemicycle.core.call import ToolSpec
from hemicycle.models.schemas import portable
from tests.loopback.exchange import Act
from tests.models.line import CALCULATOR, OPENING, answer, every_format

TEXT = {"type": "string"}
TREE = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
FANNING_OUT = {
    f"level{n}": {"properties": {name: {"$ref": f"#/$defs/level{n + 1}"} for name in "abcdefghij"}} for n in range(30)
}
AWKWARD = [
    {},
    {"type": "string"},
    {"$ref": "#"},
    {"$ref": "#/$defs/tree", "$defs": {"tree": TREE}},
    {"$ref": "#/$defs/level0", "$defs": FANNING_OUT},
    {"properties": {"a": {"$ref": "#/nowhere"}, "b": {"$ref": "other.json"}, "c": True, "d": "string"}},
    {"properties": [], "required": True, "type": 7, "anyOf": {}},
    {"properties": {"pair": {"type": "array", "items": [TEXT, TEXT]}}, "required": ["pair", "ghost"]},
]


@every_format
async def test_awkward_schemas_are_sent_small_loose_and_without_references(line, server, wire):
    line.open(Act(), wire=wire)
    tools = tuple(ToolSpec(name=f"tool_{at}", description="", parameters=one) for at, one in enumerate(AWKWARD))
    assert answer(await line.send(replace(OPENING, tools=tools))) == "Paris"

    assert server.requests[0].tools == [tool.name for tool in tools]
    sent = json.dumps(server.requests[0].body["tools"])
    assert len(sent) < 20_000
    assert [word for word in ("$ref", "ghost", '"strict": true') if word in sent] == []


def test_a_plain_schema_is_unchanged():
    assert portable(CALCULATOR.parameters) == CALCULATOR.parameters


@pytest.mark.parametrize(
    ("field", "rewritten"),
    [
        ({"$ref": "#/definitions/a~1b", "description": "Mine."}, TEXT | {"description": "Mine."}),
        ({"type": ["string", "null"], "title": "T", "x-private": 1}, TEXT),
        ({"type": ["array", "string"]}, {"anyOf": [{"type": "array", "items": {}}, TEXT]}),
        ({"oneOf": [{"const": "a"}, {"type": "null"}]}, {"anyOf": [TEXT | {"enum": ["a"]}, {"type": "null"}]}),
        ({"type": "integer", "enum": [1, 2]}, {"type": "integer", "description": "(one of: [1, 2])"}),
        (TEXT | {"format": "uri", "default": "x"}, TEXT | {"description": "(format: uri) (default: x)"}),
    ],
)
def test_a_field_keeps_its_meaning(field, rewritten):
    schema = {"properties": {"field": field}, "definitions": {"a/b": TEXT}}
    assert portable(schema)["properties"] == {"field": rewritten}


@pytest.mark.parametrize(("keyword", "required"), [("oneOf", {}), ("allOf", {"required": ["id", "name"]})])
def test_choices_at_the_top_become_one_object(keyword, required):
    schema = {keyword: [{"properties": {name: TEXT}, "required": [name]} for name in ("id", "name")]}
    assert portable(schema) == {"type": "object", "properties": {"id": TEXT, "name": TEXT}} | required


WORDS = st.sampled_from(
    [
        "type",
        "properties",
        "items",
        "required",
        "enum",
        "const",
        "anyOf",
        "oneOf",
        "allOf",
        "$ref",
        "#",
        "#/properties",
        "object",
        "array",
        "null",
        "minItems",
    ]
)
VALUES = st.recursive(
    WORDS | st.integers() | st.booleans() | st.none(), lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner)
)


@given(st.dictionaries(WORDS, VALUES))
def test_any_json_becomes_a_valid_schema_of_an_object(field):
    rewritten = portable(field | {"properties": {"field": field}})
    jsonschema.Draft202012Validator.check_schema(rewritten)
    assert rewritten["type"] == "object"
    assert set(rewritten) <= {"type", "properties", "required"}
