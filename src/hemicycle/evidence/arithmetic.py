"""The calculator's operations: exact fractions where possible, and never a number large enough to be slow."""

import math
import statistics
from collections.abc import Callable
from decimal import Context, Decimal, DivisionByZero, InvalidOperation, Overflow, Underflow
from fractions import Fraction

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
