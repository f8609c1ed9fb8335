import operator
import re
from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from hemicycle.tools.calculator import FUNCTIONS, calculate
from hemicycle.tools.specs import ToolError
from tests.rules.properties.texts import made_of

OPERATIONS = {"+": (1, operator.add), "-": (1, operator.sub), "*": (2, operator.mul), "/": (2, operator.truediv)}
OPERATIONS |= {"//": (2, operator.floordiv), "mod": (2, operator.mod)}


def joined(left, sign, right):
    """Terms are (text, precedence, value), with only the brackets that precedence needs. No value divides by zero."""
    rank, operation = OPERATIONS[sign]
    text = f"{left[0] if left[1] >= rank else f'({left[0]})'} {sign} {right[0] if right[1] > rank else f'({right[0]})'}"
    defined = None not in (left[2], right[2]) and (right[2] or sign in "+-*")
    return text, rank, Fraction(operation(left[2], right[2])) if defined else None


NUMBERS = st.sampled_from(["0", "1", "-3", "7", "0.1", "-2.50", ".5", "1e3", "1e-20", "123456789012345678901"])
TERMS = st.recursive(
    NUMBERS.map(lambda text: (text, 3, Fraction(text))),
    lambda inner: st.builds(joined, inner, st.sampled_from(list(OPERATIONS)), inner),
    max_leaves=8,
)


def outcome(expression):
    try:
        return calculate(expression).removeprefix(expression.strip("=? "))
    except ToolError as error:
        return f"refused: {error}"


@given(TERMS)
def test_a_result_is_exact_when_it_says_so_and_otherwise_right_to_fifteen_digits(term):
    expression, _, value = term
    sign, shown = outcome(expression).split(maxsplit=1)
    if value is None:
        assert "divides by zero" in shown
    else:
        assert abs(Fraction(shown) - value) <= {"=": 0, "≈": abs(value) / 10**14}[sign]


@given(
    st.sampled_from(["", *FUNCTIONS]),
    made_of(*"0129.,;e+-*/^()[]!%√°⁻x_ $", "1e999", "1e-999", "pi", " mod ", ", ", most=7, odd=["²", "٣", "İ"]),
)
def test_any_text_gives_a_number_or_a_refusal(function, text):
    assert re.fullmatch(r"refused: .+| [=≈] -?[0-9.]+(e[+-][0-9]+)?( \(.+\))?", outcome(f"{function}({text})"))
