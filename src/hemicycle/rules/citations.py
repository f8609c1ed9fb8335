"""Citations in a report's prose, such as [S1] or [S1 p. 12; S3]."""

import re
from collections.abc import Mapping

_PLACE = r"(?:,? ?(?:pp?\.?|pages?|l\.|lines?|lignes?) ?(\d{1,7})(?: ?[-–] ?\d{1,7})?)?"
_ONE = re.compile(rf"(S\d{{1,6}})\??{_PLACE}")
CITATION = re.compile(rf"\[{_ONE.pattern}(?:[,;] ?{_ONE.pattern}){{0,20}}\](?!\()")


def mark_unknown(text: str, pages: Mapping[str, int | None]) -> tuple[str, set[str]]:
    """The text with [S9?] for a source that does not exist, and no page past a source's end; and those unknown ids.

    `pages` gives each source's number of pages, or None if it has none.
    """
    unknown: set[str] = set()

    def checked(cited: re.Match[str]) -> str:
        name, place = cited[1], cited[2]
        if name not in pages:
            unknown.add(name)
            return f"{name}?"
        if place and "p" in cited[0] and not 1 <= int(place) <= (pages[name] or 0):
            return name
        return cited[0]

    return CITATION.sub(lambda found: _ONE.sub(checked, found[0]), text), unknown
