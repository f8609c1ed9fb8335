"""Numbers as lists and clauses show them. The styles have Word's names."""

import re

_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"), (40, "xl")),
    *((10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)
_SUPERSCRIPTS = str.maketrans("0123456789-−+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁺")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_ORDINAL = re.compile(r"(?i)(st|nd|rd|th|ers?|res?|ère|[eè]mes?|es?|nde?|o)\b")
STYLES = {"decimal", "decimalZero", "lowerLetter", "upperLetter", "lowerRoman", "upperRoman", "none"}


def numeral(number: int, style: str) -> str:
    """Any other style is written in digits."""
    if style == "none":
        return ""
    if style == "decimalZero":
        return f"{number:02}"
    if style not in STYLES or style == "decimal" or not 0 < number < 4000:
        return str(number)
    text = _roman(number) if style.endswith("Roman") else chr(97 + (number - 1) % 26) * ((number + 25) // 26)
    return text.upper() if style.startswith("upper") else text


def raised(before: str, text: str) -> str:
    """An exponent or a note's mark stays raised, or it would join the number or the word before it."""
    its_sign = text in ("-", "−", "+") and before[-1:].isdigit()
    if its_sign or re.fullmatch(r"[-−+\d,() ]*\d[-−+\d,() ]*", text, re.ASCII):
        return text.translate(_SUPERSCRIPTS)
    after_a_number = before[-1:].isdigit() and text[:1].isalnum()
    return f"^({text.rstrip()}){text[len(text.rstrip()) :]}" if after_a_number and not _ORDINAL.match(text) else text


def lowered(before: str, text: str) -> str:
    return text.translate(_SUBSCRIPTS) if before[-1:].isdigit() else text


def _roman(number: int) -> str:
    text = ""
    for value, letters in _ROMAN:
        times, number = divmod(number, value)
        text += letters * times
    return text
