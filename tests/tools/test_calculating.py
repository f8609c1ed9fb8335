from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hemicycle.tools.calculator import FUNCTIONS, calculate
from hemicycle.tools.specs import ToolArguments, ToolError, tell

NOW = datetime(2026, 3, 1, 23, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("0.1+0.2", "= 0.3"),
        ("1/3*3", "= 1"),
        ("2/3", "≈ 0.666666666666667"),
        ("2^3^2", "= 512"),
        ("-2**2", "= -4"),
        ("2^-2", "= 0.25"),
        ("2^100", "= 1267650600228229401496703205376"),
        ("6 × 7 ÷ 2 − 1", "= 20"),
        ("3x4", "= 12"),
        ("2(3+4)²", "= 98"),
        ("√16 + 5!", "= 124"),
        ("15% of 200", "= 30 (n% is read as n/100)"),
        ("17 % 5 + 17 mod 5 + 17 // 5", "= 7"),
        ("$1,234.50 + 1,000,000", "= 1001234.5"),
        ("1 000 * 0,5", "= 500"),
        ("1.5e3 + 1_000", "= 2500"),
        ("1200 * 1.05^3", "= 1389.15"),
        ("(1 + 0.05/365)^(365*30)", "≈ 4.48122868852452"),
        ("math.sqrt(2)", "≈ 1.4142135623731"),
        ("cbrt(-27)", "= -3"),
        ("round(2.675, 2) + round(-0.5)", "= 1.68"),
        ("sum([1, 2, 3]) + max(1,5) + mean(1, 2) + median(9, 1, 2)", "= 14.5"),
        ("comb(49, 6)", "= 13983816"),
        ("stdev(1, 3, 5)", "= 2"),
        ("floor(log2(8)) + log(1000, 10)", "≈ 6"),
        ("log(e)", "≈ 1 (log is the natural logarithm; log10 is the decimal one)"),
        ("sin(pi) + cos(60°)", "≈ 0.5 (angles are in radians unless marked °)"),
        ("exp(100)", "≈ 2.68811714181614e+43"),
    ],
)
def test_arithmetic_is_read_as_people_write_it(expression, result):
    assert calculate(expression) == f"{expression} {result}"


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        *((huge, "too large") for huge in ("9**9**9", "99999999!", "1e999999999", "0.5^1e900", "exp(1e50)")),
        *((huge, "too large") for huge in ("comb(1e9, 5e8)", "round(1, 1e9)", "1e999*1e999")),
        *((deep, "nested") for deep in ("(" * 400 + "1" + ")" * 400, "-" * 900 + "1", "1^" * 400 + "1")),
        *((code, "not understood") for code in ("__import__('os')", "(1).real", "'a'*9", "3 km", "1 2", "5!!")),
        *((unreal, "no real value") for unreal in ("sqrt(-1)", "ln(0)", "(-1)!", "2.5!", "tan(pi/2)", "asin(2)")),
        *((zero, "zero") for zero in ("1/0", "5 mod 0", "0^-1", "0^-0.5")),
        *((comma, "no comma") for comma in ("1,250 * 2", "max(1,000, 5)", "sqrt(1,250)")),
        ("0x10", "Hexadecimal"),
        ("6/2(3)", "two ways"),
        ("2 +", "ends too soon"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_worked_out_is_refused_with_its_cause(expression, cause):
    with pytest.raises(ToolError, match=cause):
        calculate(expression)


NUMBERS = st.sampled_from(["0", "1", "-1", "0.5", "7", "449", "1e-999", "1e999", "-1e999", "(1+1e-999)", "pi"])
EXPRESSIONS = st.recursive(
    NUMBERS,
    lambda inner: (
        st.builds("({}{}{})".format, inner, st.sampled_from(["+", "-", "*", "/", "^", "//", " mod "]), inner)
        | st.builds("{}({})".format, st.sampled_from(FUNCTIONS), st.lists(inner, min_size=1, max_size=2).map(", ".join))
    ),
    max_leaves=8,
)


@settings(max_examples=500)
@given(EXPRESSIONS | st.text("0123456789.,e+-*/^()!%√°² ", max_size=12))
def test_any_expression_gives_a_short_answer_or_a_refusal(expression):
    with suppress(ToolError):
        assert len(calculate(expression)) < len(expression) + 1200


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"timezone": "Europe/Paris"}, "Now: Monday 2026-03-02, 00:30:00 in Europe/Paris (UTC+0100)."),
        ({"timezone": "new york"}, "Sunday 2026-03-01, 18:30:00 in America/New_York"),
        ({"timezone": "UTC-3:30"}, "Sunday 2026-03-01, 20:00:00"),
        ({"timezone": "utc", "add_days": "-1"}, "is Saturday 2026-02-28."),
        ({"date": "2024-01-31", "add_months": 1.0}, "is Thursday 2024-02-29."),
        ({"date": "1789-07-14", "timezone": None}, "1789-07-14 is a Tuesday."),
        ({"timezone": "UTC", "date": "2026-01-01", "until": "today"}, "to Sunday 2026-03-01: 59."),
    ],
)
def test_the_clock_tells_the_day_and_counts_days(arguments, told):
    assert told in tell(ToolArguments(arguments, ""), NOW)


@pytest.mark.parametrize(
    "arguments",
    [{"timezone": "../zone"}, {"date": "2026-02-30"}, {"add_days": 1.5}, {"add_days": 10**8}, {"add_months": -(10**8)}],
)
def test_the_clock_says_how_to_correct_a_call(arguments):
    with pytest.raises(ToolError, match="Call again with arguments such as EXAMPLE"):
        tell(ToolArguments(arguments, "EXAMPLE"), NOW)
