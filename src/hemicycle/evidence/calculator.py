"""The `calculator` tool: a parser for arithmetic as people write it. Nothing is handed to Python's own."""

import decimal
import operator
import re
from fractions import Fraction

from hemicycle.evidence.arguments import ToolError
from hemicycle.evidence.arithmetic import CONSTANTS, FUNCTIONS, MAX_EXPONENT, Arithmetic

EXPRESSION_CHARACTERS = 1000
_MAX_DEPTH = 50
_SIGNS = str.maketrans("×·⋅∗÷−–[]", "****/--()", "$€£")
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_SPELLINGS = {"**": "^", "x": "*", "of": "*", "π": "pi", "avg": "mean", "average": "mean", "fact": "factorial"}
_DIGITS = r"[0-9]{1,3}(?: [0-9]{3})+(?![0-9])|[0-9]+(?:_[0-9]+)*"
_TOKEN = re.compile(rf"(?:(?:{_DIGITS})(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?|x(?![a-z])|[a-z]+[0-9]*|\*\*|//|\S")
_PRODUCTS = {"*": operator.mul, "/": operator.truediv, "//": operator.floordiv, "%": operator.mod, "mod": operator.mod}
_PLAIN_NUMBERS = "Write numbers as 1234.5, with no comma."


def calculate(expression: str) -> str:
    expression = expression.strip("=? ")
    parser = _Parser(_tokens(expression))
    try:
        result = parser.arithmetic.written(parser.whole())
    except ZeroDivisionError:
        raise ToolError("The expression divides by zero. Check the divisor.") from None
    except (OverflowError, decimal.Overflow, decimal.Underflow):
        limits = f"1e-{MAX_EXPONENT} to 1e{MAX_EXPONENT}"
        raise ToolError(f"A number is too large or too small: the limits are {limits}. Use logarithms.") from None
    except (ValueError, ArithmeticError):
        raise ToolError("A function or a power has no real value there, as in sqrt(-1). Check its input.") from None
    return " ".join([expression, result, *(f"({note})" for note in sorted(parser.notes))])


def _tokens(expression: str) -> list[str]:
    # Models write Python by habit: math.sqrt(2), sum([1, 2]).
    text = re.sub(r"\(\[([^][]*)\]\)", r"(\1)", expression.lower().replace("math.", "")).translate(_SIGNS)
    text = re.sub(f"[{_RAISED}]+", lambda run: f"^({run[0].translate(str.maketrans(_RAISED, '0123456789-'))})", text)
    if re.search(r"(?<![0-9.])0x[0-9a-f]", text):
        raise ToolError("Hexadecimal is not read. Write the number in decimal.")
    # In a function's brackets, commas part its values.
    if not re.search(r"[a-z]{2}[0-9]* ?\(", text):
        text = re.sub(r"[0-9]+(,[0-9]+)+(\.[0-9]+)?", lambda number: _without_commas(number[0]), text)
    elif re.search(r"[0-9],0[0-9]", text):
        raise ToolError(f"A comma could be part of a number, or lie between two. {_PLAIN_NUMBERS}")
    return [_SPELLINGS.get(token, token) for token in _TOKEN.findall(text)]


def _without_commas(number: str) -> str:
    thousands = re.fullmatch(r"[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?", number)
    decimal_comma = re.fullmatch(r"[0-9]+,[0-9]+", number)
    if bool(thousands) == bool(decimal_comma):
        raise ToolError(f"{number} can be read in more than one way. {_PLAIN_NUMBERS}")
    return number.replace(",", "" if thousands else ".")


def _is_number(token: str) -> bool:
    return bool(re.match(r"\.?[0-9]", token))


def _begins_a_group(token: str) -> bool:
    return token != "mod" and token in ("(", "√", *CONSTANTS, *FUNCTIONS)


class _Parser:
    """Computes as it reads, with one method for each level of precedence."""

    def __init__(self, tokens: list[str]) -> None:
        self.arithmetic = Arithmetic()
        self.notes: set[str] = set()
        """How notations that have two usual meanings were read."""
        self._tokens = tokens
        self._depth = 0

    def whole(self) -> Fraction:
        value = self._sum()
        if self._tokens:
            raise self._unexpected()
        return value

    def _sum(self) -> Fraction:
        value = self._product()
        while sign := self._take("+", "-"):
            term = self._product()
            value = self.arithmetic.bounded(value + term if sign == "+" else value - term)
        return value

    def _product(self) -> Fraction:
        value, last = self._signed(), "*"
        while (sign := self._take(*_PRODUCTS)) or _begins_a_group(self._peek()):
            if not sign and last != "*":
                raise ToolError("A product such as 1/2(3) can be read in two ways. Add * and brackets.")
            last = sign or "*"
            value = self.arithmetic.bounded(Fraction(_PRODUCTS[last](value, self._signed())))
        return value

    def _signed(self) -> Fraction:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise ToolError(f"The expression is nested more than {_MAX_DEPTH} deep. Work it out in steps.")
        if sign := self._take("+", "-", "√"):
            value = self._signed()
            value = self.arithmetic.apply("sqrt", [value]) if sign == "√" else -value if sign == "-" else value
        else:
            value = self._suffixed()
            if self._take("^"):
                value = self.arithmetic.power(value, self._signed())
        self._depth -= 1
        return value

    def _suffixed(self) -> Fraction:
        value = self._atom()
        if self._take("!"):
            return self.arithmetic.apply("factorial", [value])
        if self._take("°"):
            return self.arithmetic.bounded(value * self.arithmetic.constant("pi") / 180)
        if not (_is_number(self._peek(1)) or _begins_a_group(self._peek(1))) and self._take("%"):
            self.notes.add("n% is read as n/100")
            return self.arithmetic.bounded(value / 100)
        return value

    def _atom(self) -> Fraction:
        if _is_number(self._peek()):
            return self.arithmetic.number(re.sub("[ _]", "", self._tokens.pop(0)))
        if name := self._take(*CONSTANTS):
            return self.arithmetic.constant(name)
        if name := self._take(*FUNCTIONS):
            return self._function(name)
        self._expect("(")
        value = self._sum()
        self._expect(")")
        return value

    def _function(self, name: str) -> Fraction:
        self._expect("(")
        values = [self._sum()]
        while self._take(",", ";"):
            values.append(self._sum())
        self._expect(")")
        if name == "log" and len(values) == 1:
            self.notes.add("log is the natural logarithm; log10 is the decimal one")
        if name.removeprefix("a") in ("sin", "cos", "tan"):
            self.notes.add("angles are in radians unless marked °")
        try:
            return self.arithmetic.apply(name, values)
        except TypeError:
            raise ToolError(f"{name} cannot take {len(values)} value(s). {_PLAIN_NUMBERS}") from None

    def _peek(self, ahead: int = 0) -> str:
        return self._tokens[ahead] if ahead < len(self._tokens) else ""

    def _take(self, *wanted: str) -> str:
        return self._tokens.pop(0) if self._peek() in wanted else ""

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise self._unexpected()

    def _unexpected(self) -> ToolError:
        fault = f"`{self._peek()[:30]}` is not understood there" if self._tokens else "The expression ends too soon"
        return ToolError(
            f"{fault}. Give one expression, with no units or variables, made of numbers such as 1234.5, "
            f"+ - * / ^ ( ) and {', '.join((*CONSTANTS, *FUNCTIONS))}."
        )
