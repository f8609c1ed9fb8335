"""The `calculator` tool: arithmetic as people write it, in exact fractions where possible. Nothing is executed."""

import decimal
import math
import operator
import re
import statistics
from collections.abc import Callable
from decimal import Context, Decimal, DivisionByZero, InvalidOperation, Overflow, Underflow
from fractions import Fraction

from hemicycle.tools.specs import ToolError

MAX_EXPONENT = 1000
_LARGEST = 10**MAX_EXPONENT
_EXACT_BITS = 8000
_SHOWN_DIGITS = 15
_CONSTANTS = {
    "pi": "3.14159265358979323846264338327950288419716939937510",
    "e": "2.71828182845904523536028747135266249775724709369995",
}
_EXACT: dict[str, Callable[..., Fraction | int]] = {
    "abs": abs,
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "min": lambda first, *rest: min([first, *rest]),
    "max": lambda first, *rest: max([first, *rest]),
    "median": lambda first, *rest: statistics.median([first, *rest]),
    "mod": lambda value, divisor: value % divisor,
    "gcd": lambda first, second: math.gcd(_whole(first), _whole(second)),
    "lcm": lambda first, second: math.lcm(_whole(first), _whole(second)),
    "factorial": lambda count: _arrangements(count, count),
    "perm": lambda count, chosen: _arrangements(count, chosen),
    "comb": lambda count, chosen: _combinations(count, chosen),
    "round": lambda value, places=Fraction(0): _round(value, places),
}
_FLOATING = ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "degrees", "radians")
_PRECISE = ("sqrt", "cbrt", "pow", "exp", "ln", "log", "log2", "log10", "sum", "mean", "stdev")
FUNCTIONS = (*_EXACT, *_PRECISE, *_FLOATING)
CONSTANTS = tuple(_CONSTANTS)

EXPRESSION_CHARACTERS = 1000
_MAX_DEPTH = 50
_SIGNS = str.maketrans("×·⋅∗÷−–[]", "****/--()", "$€£")
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_SPELLINGS = {"**": "^", "x": "*", "of": "*", "π": "pi", "avg": "mean", "average": "mean", "fact": "factorial"}
_DIGITS = r"[0-9]{1,3}(?: [0-9]{3})+(?![0-9])|[0-9]+(?:_[0-9]+)*"
_TOKEN = re.compile(rf"(?:(?:{_DIGITS})(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?|x(?![a-z])|[a-z]+[0-9]*|\*\*|//|\S")
_PRODUCTS = {"*": operator.mul, "/": operator.truediv, "//": operator.floordiv, "%": operator.mod, "mod": operator.mod}
_PLAIN_NUMBERS = "Write numbers as 1234.5, with no comma."


class Arithmetic:
    """One calculation. `exact` stays true until something has to be rounded."""

    def __init__(self) -> None:
        self.exact = True
        traps = [InvalidOperation, DivisionByZero, Overflow, Underflow]
        self._context = Context(prec=50, Emax=MAX_EXPONENT, Emin=-MAX_EXPONENT, traps=traps)

    def number(self, digits: str) -> Fraction:
        if abs(int(digits.partition("e")[2] or 0)) > MAX_EXPONENT:
            raise OverflowError
        return self.bounded(Fraction(digits))

    def constant(self, name: str) -> Fraction:
        self.exact = False
        return Fraction(_CONSTANTS[name])

    def bounded(self, value: Fraction) -> Fraction:
        if value and not Fraction(1, _LARGEST) <= abs(value) <= _LARGEST:
            raise OverflowError
        if _bits(value) <= _EXACT_BITS:
            return value
        self.exact = False
        return Fraction(self._decimal(value))

    def power(self, base: Fraction, exponent: Fraction) -> Fraction:
        if exponent.denominator == 1 and _bits(base) * abs(exponent) <= _EXACT_BITS:
            return self.bounded(base**exponent.numerator)
        if base < 0 and exponent.denominator % 2:
            return self.power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
        if not base and exponent < 0:
            raise ZeroDivisionError
        self.exact = False
        return self.bounded(Fraction(self._context.power(self._decimal(base), self._decimal(exponent))))

    def apply(self, name: str, values: list[Fraction]) -> Fraction:
        """Raises TypeError for the wrong number of values."""
        if name in _EXACT:
            return self.bounded(Fraction(_EXACT[name](*values)))
        if name in _FLOATING:
            return self.bounded(self._floating(name, values))
        return self.bounded(self._precise(name, values))

    def written(self, value: Fraction) -> str:
        """The value after "=" if every digit is given, else after "≈"."""
        if self.exact and value.denominator == 1:
            return f"= {value.numerator}"
        full = self._decimal(value)
        if self.exact and Fraction(full) == value:
            return f"= {full:f}"
        short = Context(prec=_SHOWN_DIGITS).normalize(full)
        return f"≈ {short:f}" if -7 < short.adjusted() < _SHOWN_DIGITS else f"≈ {short:e}"

    def _precise(self, name: str, values: list[Fraction]) -> Fraction:
        match name, values:
            case "sqrt" | "cbrt", [value]:
                return self._root(value, 2 if name == "sqrt" else 3)
            case "pow", [base, exponent]:
                return self.power(base, exponent)
            case "exp", [value]:
                return self.power(self.constant("e"), value)
            case "ln" | "log", [value]:
                return self._ln(value)
            case "log", [value, base]:
                return self._log(value, base)
            case "log2" | "log10", [value]:
                return self._log(value, Fraction(name.removeprefix("log")))
            case "sum" | "mean", [_, *_]:
                return self._sum(values) / (len(values) if name == "mean" else 1)
            case "stdev", [_, _, *_]:
                mean = self._sum(values) / len(values)
                return self._root(self._sum([(value - mean) ** 2 for value in values]) / (len(values) - 1), 2)
        raise TypeError

    def _sum(self, values: list[Fraction]) -> Fraction:
        total = Fraction(0)
        for value in values:
            total = self.bounded(total + value)
        return total

    def _root(self, value: Fraction, degree: int) -> Fraction:
        was_exact = self.exact
        root = self.power(value, Fraction(1, degree))
        tidy = Fraction(Context(prec=40).plus(self._decimal(root)))
        if tidy**degree != value:
            return root
        self.exact = was_exact
        return tidy

    def _ln(self, value: Fraction) -> Fraction:
        if value <= 0:
            raise ValueError
        self.exact = False
        return Fraction(self._context.ln(self._decimal(value)))

    def _log(self, value: Fraction, base: Fraction) -> Fraction:
        # Without the last digits, which are noise, floor(log2(8)) is 3 and not 2.
        return Fraction(Context(prec=40).plus(self._decimal(self._ln(value) / self._ln(base))))

    def _floating(self, name: str, values: list[Fraction]) -> Fraction:
        self.exact = False
        result: float = getattr(math, name)(*map(float, values))
        if name in ("sin", "cos", "tan") and abs(values[0]) > 1:
            # A float misses the multiples of pi/2 by a hair, which would make sin(pi) 1e-16 and tan(pi/2) 1e16.
            if abs(result) > 1e14 or abs(values[0]) > 1e9:
                raise ValueError
            if abs(result) < 1e-14:
                return Fraction(0)
        return Fraction(result)

    def _decimal(self, value: Fraction) -> Decimal:
        return self._context.divide(value.numerator, value.denominator)


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _whole(value: Fraction) -> int:
    if value.denominator != 1:
        raise ValueError
    return value.numerator


def _arrangements(count: Fraction, chosen: Fraction) -> int:
    if _bits(count) * chosen > _EXACT_BITS:
        raise OverflowError
    return math.perm(_whole(count), _whole(chosen))


def _combinations(count: Fraction, chosen: Fraction) -> int:
    if _bits(count) * min(chosen, count - chosen) > 4 * _EXACT_BITS:
        raise OverflowError
    return math.comb(_whole(count), _whole(chosen))


def _round(value: Fraction, places: Fraction) -> Fraction:
    """Halves go away from zero, as on an invoice."""
    if abs(places) > MAX_EXPONENT:
        raise OverflowError
    scale = Fraction(10) ** _whole(places)
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (-1 if value < 0 else 1)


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
