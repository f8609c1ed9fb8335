"""Which schemas can be used, how a seat's value is read, and how the panel's is counted."""

import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from hemicycle import InputError
from hemicycle.rules.agreement import alpha
from hemicycle.rules.answer_schema import usable
from hemicycle.rules.replies import UnreadableReplyError, read_card
from hemicycle.rules.values import Counting, read_value, text_of, value_of

NUMBER, INTEGER, TEXT, FLAG = ({"type": name} for name in ("number", "integer", "string", "boolean"))
TAGS = {"type": "array", "items": TEXT}


def group(required=True, **fields):
    return {"type": "object", "properties": fields, "required": list(fields) if required else []}


def maybe(schema):
    return {"anyOf": [schema, {"type": "null"}]}


def count(schema, *votes, tolerance=0):
    return Counting(usable(schema), tolerance).count(dict(zip("abcde", votes, strict=False)))


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"$ref": "https://example.org/terms.json"}, "schemas are never fetched"),
        (
            group(a={"$ref": "file:///etc/passwd"}),
            "`a` refers to file:///etc/passwd, but outside schemas are never fetched",
        ),
        ({"$ref": "#/$defs/gone"}, "not in the schema"),
        (group(child={"$ref": "#"}), "contains itself"),
        ({"party": "string", "amount": "number"}, "Give it a `type`"),
        ({}, "Give it a `type`"),
        ({"type": "text"}, "not valid at type"),
        ({"type": "object"}, "no `properties`"),
        ({"type": "array"}, "no `items`"),
        (group(a="string"), "`a` needs a schema of its own"),
        (group(a=TEXT) | {"required": ["b"]}, "requires 'b'"),
        (NUMBER | {"minimum": 2, "maximum": 1}, "no value fits"),
        (NUMBER | {"maximum": float("nan")}, "is not a JSON Schema"),
        (TEXT | {"pattern": "("}, "not a valid regular expression"),
        (TEXT | {"pattern": "((a{999}){999}){999}"}, "repeats too much"),
        (TEXT | {"pattern": "(a{999}b{999}){999}"}, "repeats too much"),
        (TEXT | {"not": {"const": "x"}}, "uses `not`"),
        ({"enum": [{"a": 1}]}, "plain values"),
        ({"anyOf": 3}, "is not a JSON Schema"),
        (group(**{f"f{n}": FLAG for n in range(101)}), "101 fields"),
        (TEXT | {"description": "x" * 20_000}, "the limit is 20,000"),
        (group(**{"a.b": TEXT, "a": group(b=TEXT)}), "two fields"),
    ],
)
def test_a_schema_that_cannot_be_used_is_refused_with_its_cause(schema, cause):
    with pytest.raises(InputError) as refused:
        usable(schema)
    assert cause in str(refused.value)


def test_references_that_multiply_are_refused_and_not_written_out():
    levels = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 9} for n in range(12)} | {"d12": TEXT}
    with pytest.raises(InputError, match="too large"):
        usable({"$defs": levels, "$ref": "#/$defs/d0"})


def test_local_references_are_written_out_and_a_usable_schema_stays_as_it_is():
    given = group(to={"$ref": "#/$defs/Party", "description": "Who buys"}) | {"$defs": {"Party": group(name=TEXT)}}
    assert usable(given) == group(to=group(name=TEXT) | {"description": "Who buys"}) == usable(usable(given))


@pytest.mark.parametrize(
    ("schema", "said", "read"),
    [
        (NUMBER, "12.50", 12.5),
        (INTEGER, 3.0, 3),
        (FLAG, "Oui", True),
        ({"enum": ["billing", "bug"]}, "Billing.", "billing"),
        (maybe(TEXT), "null", None),
        (maybe({"enum": ["null"]}), "null", "null"),
        (TAGS, "one", ["one"]),
        (group(a=NUMBER), '{"A": "1", "more": 2}', {"a": 1}),
        (group(False, a=NUMBER, b=maybe(TEXT)), {"a": None}, {"b": None}),
        ({"type": ["string", "number"]}, "12", "12"),
        ({"anyOf": [group(card=TEXT), group(iban=TEXT)]}, {"iban": "x"}, {"iban": "x"}),
        ({"anyOf": [group(a=TEXT), group(a=TEXT, b=TEXT)]}, {"a": "x", "b": "y"}, {"a": "x", "b": "y"}),
        (
            {"oneOf": [group(a=TEXT) | {"additionalProperties": False}, group(a=TEXT, b=TEXT)]},
            {"a": "x", "b": "y"},
            {"a": "x", "b": "y"},
        ),
        (TEXT | {"pattern": r"^\p{Lu}{2}\d{2}( [0-9A-Z]{4}){2,7}$"}, "FR76 3000 6000", "FR76 3000 6000"),
        (NUMBER | {"multipleOf": 0.01}, 19.99, 19.99),
        (group(type=TEXT, title=TEXT), {"type": "string", "title": "T"}, {"type": "string", "title": "T"}),
    ],
)
def test_only_the_form_of_a_value_is_mended(schema, said, read):
    card = read_card(json.dumps({"answer": said}), schema=usable(schema))
    assert (value_of(card.answer), type(value_of(card.answer))) == (read, type(read))


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        (NUMBER, "1,200"),
        (NUMBER, "60%"),
        (NUMBER, True),
        (NUMBER, float("nan")),
        (NUMBER, 10**400),
        (INTEGER, 2.5),
        (FLAG, "not true"),
        (TEXT | {"format": "date"}, "2026-02-30"),
        (TEXT | {"pattern": "^(a|aa)+$"}, "a" * 80 + "b"),
        (group(a=maybe(NUMBER)), {}),
        (group(False, type=TEXT), group(type=TEXT)),
        (group(False, a=TEXT), {"other": 1}),
    ],
)
def test_what_would_have_to_be_guessed_is_asked_for_again(schema, said):
    with pytest.raises(UnreadableReplyError):
        read_card(json.dumps({"answer": said}), schema=usable(schema))


@pytest.mark.parametrize(
    ("schema", "votes", "tolerance", "value", "agreement", "tied"),
    [
        (NUMBER, [0.60, 0.62, 0.65], 0, 0.62, 1 / 3, False),
        (NUMBER, [0.60, 0.62, 0.65], 0.05, 0.62, 1, False),
        (NUMBER, [0.6, 0.7], 0.05, 0.65, 0.5, False),
        (NUMBER, [1, 9, 9, 2, 9], 0, 9, 0.6, False),
        (NUMBER, [0.1, 0.2], 0, 0.15, 0, False),
        (INTEGER, [4, 3], 0, 4, 0.5, False),
        ({"enum": [1, 5]}, [5, 1], 0, 5, 0.5, False),
        (FLAG, [False, True], 0, False, 0.5, True),
        (TEXT, ["Lyon", "Acme Ltd.", "acme  ltd"], 0, "Acme Ltd.", 2 / 3, False),
        (TEXT, ["3.10", "3.1", "3.1"], 0, "3.1", 2 / 3, False),
        (maybe(NUMBER), [None, 5], 0, 5, 0.5, True),
        (maybe(NUMBER), [7, None, None], 0, None, 2 / 3, False),
        (TAGS, [["a", "b"], ["b", "c"], ["a", "b", "d"]], 0, ["a", "b"], 2 / 3, False),
        (TAGS, [["a", "b"], ["b", "a"]], 0, ["a", "b"], 1, False),
        (TAGS | {"maxItems": 1}, [["a"], ["b"]], 0, ["a"], 0.5, True),
    ],
)
def test_the_count(schema, votes, tolerance, value, agreement, tied):
    counted = count(schema, *votes, tolerance=tolerance)
    field = counted.fields["answer"]
    assert (counted.value, field.value, field.agreement, field.tied) == (value, value, pytest.approx(agreement), tied)
    assert list(field.votes.values()) == votes


def test_an_object_can_be_right_although_no_seat_is():
    schema = group(party=group(name=TEXT), days=INTEGER, renews=FLAG)
    right = {"party": {"name": "Acme"}, "days": 30, "renews": True}
    counted = count(schema, right | {"party": {"name": "Acne"}}, right | {"days": 90}, right | {"renews": False})
    assert counted.value == right
    assert {path: field.agreement for path, field in counted.fields.items()} == dict.fromkeys(
        ["party.name", "days", "renews"], 2 / 3
    )
    assert counted.fields["days"].range == (30, 90)


PLAIN = st.sampled_from(
    [
        *(
            NUMBER,
            INTEGER,
            TEXT,
            FLAG,
            {"enum": ["x", "y", None]},
            {"enum": [1, 4, "1"]},
            {"type": ["integer", "string"]},
        ),
        *(INTEGER | {"minimum": 0, "maximum": 3}, NUMBER | {"multipleOf": 2}, TEXT | {"maxLength": 1}),
        {"oneOf": [NUMBER | {"maximum": 0}, NUMBER | {"minimum": 3}]},
    ]
)
LIMITS = st.sampled_from([{}, {"maxItems": 1}, {"minItems": 1}, {"uniqueItems": True}])
SCHEMAS = st.recursive(
    PLAIN,
    lambda inner: st.one_of(
        inner.map(maybe),
        st.builds(lambda item, more: {"type": "array", "items": item} | more, inner, LIMITS),
        st.builds(lambda required, a, b: group(required, a=a, b=b), st.booleans(), inner, inner),
        st.builds(lambda a, b: {"anyOf": [a, b]}, inner, inner),
        st.builds(lambda a, b: {"anyOf": [group(a=a), group(a=b, c=a)]}, inner, inner),
    ),
    max_leaves=4,
)
SCALARS = st.sampled_from([None, True, False, 0, 1, 2, 3, 4, -1, 2.5, 3.0, "x", "y", "X", "1", "", "null", "yes"])
ANYTHING = st.recursive(
    SCALARS | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abA"), inner),
    max_leaves=5,
)


def near(schema):
    """Values of about this form, so that enough of them fit for the count to be tried."""
    if options := schema.get("anyOf"):
        return st.one_of(*map(near, options))
    if "properties" in schema:
        return st.fixed_dictionaries({name: near(field) for name, field in schema["properties"].items()})
    if "items" in schema:
        return st.lists(near(schema["items"]), max_size=3)
    return st.sampled_from([one for one in (None, True, False, 0, 1, 3, 4, 2.5, "x", "y") if fits(one, schema)])


def fits(value, schema):
    return Draft202012Validator(schema).is_valid(value)


@settings(max_examples=400)
@given(st.data(), SCHEMAS, st.sampled_from([0, 1.5]))
def test_whatever_is_read_fits_and_so_does_the_count(data, schema, tolerance):
    votes = {}
    for seat, said in enumerate(data.draw(st.lists(near(schema) | near(schema) | ANYTHING, min_size=2, max_size=5))):
        try:
            votes[str(seat)] = value_of(text_of(read_value(said, usable(schema))))
        except ValueError:
            continue
        assert fits(votes[str(seat)], schema)
    if votes:
        counting = Counting(usable(schema), tolerance)
        counted = counting.count(votes)
        assert fits(counted.value, schema)
        assert all(0 <= field.agreement <= 1 for field in counted.fields.values())
        assert all(counting.agree(vote, vote) for vote in votes.values())
        assert set(counting.camps(list(map(text_of, votes.values())))) == set(map(text_of, votes.values()))


def test_alpha_gives_the_figures_of_krippendorffs_worked_example():
    """Four coders, twelve units and missing values, in "Computing Krippendorff's Alpha-Reliability" (2011)."""
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    assert round(Decimal(alpha(units)), 3) == Decimal("0.743")
    assert round(Decimal(alpha([list(map(int, unit)) for unit in units], interval=True)), 3) == Decimal("0.849")
    assert (alpha(["aa", "aa"]), alpha(["aa", "bb"]), alpha([])) == (None, 1, None)
