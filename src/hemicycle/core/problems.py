"""Puts validation errors into words."""

import difflib
from collections.abc import Iterable

from pydantic import ValidationError

from hemicycle.core.text import one_line


def first_problem(error: ValidationError, *, show_value: bool = True) -> str:
    """The first fault, as in "`rounds` should be less than or equal to 20, not 21"."""
    problem = error.errors(include_url=False)[0]
    name = one_line(".".join(str(part) for part in problem["loc"] if part != "[key]"), 120)
    if problem["type"] == "extra_forbidden":
        return f"`{name}` is not known"
    if problem["type"] == "missing":
        return f"`{name}` is missing"
    if problem["type"] in ("model_type", "dict_type"):
        return f"`{name}` should be a table of names and values"
    message = problem["msg"].removeprefix("Input ").removeprefix("Value error, ")
    value = f", not {one_line(repr(problem['input']), 60)}" if show_value else ""
    return f"`{name}` {message[0].lower()}{message[1:]}{value}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known word, with a space before it; or nothing."""
    nearest = difflib.get_close_matches(word.lower(), list(known), n=1, cutoff=0.6)
    return f" Did you mean {nearest[0]}?" if nearest else ""
