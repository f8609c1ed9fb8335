"""Renders a debate from an archive before it is stored, since one that cannot be shown would stay so for good."""

from collections.abc import Callable

from hemicycle.archives.importer import as_stored
from hemicycle.core.debate import Debate
from hemicycle.core.errors import InputError
from hemicycle.core.text import one_line
from hemicycle.reports.html import to_html
from hemicycle.reports.markdown import to_markdown
from hemicycle.reports.saving import to_json


def check_displayable(debate: Debate, *displays: Callable[[Debate], object]) -> None:
    """Raise InputError unless every export, and each of these displays, can show it."""
    stored = as_stored(debate)
    every: list[Callable[[Debate], object]] = [to_json, to_markdown, to_html, *displays]
    try:
        for display in every:
            display(stored)
    except Exception as error:
        cause = one_line(f"{type(error).__name__}: {error}", 100)
        raise InputError(f"Its parts contradict each other, so it could not be shown ({cause}).") from None
