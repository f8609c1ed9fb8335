"""Citations in a report's prose, such as [S1] or [S1 p. 12; S3]."""

import re
from collections.abc import Mapping

_ONE = re.compile(
    r"(S\d{1,6})\??(?:,? ?(?:pp?\.?|pages?|slides?|diapo(?:sitive)?s?\.?) ?(\d{1,7})(?: ?[-–] ?\d{1,7})?)?"
)
CITATION = re.compile(r"(?<![\w)])\[S\d{1,6}\b[^\[\]\n]{0,120}\](?!\()")
_CODE_OR_CITATION = re.compile(rf"(?s:(```.*?(?:```|\Z)|`[^`\n]++`))|{CITATION.pattern}")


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
        if place and not 1 <= int(place) <= (pages[name] or 0):
            return name
        return cited[0]

    return _CODE_OR_CITATION.sub(lambda found: found[1] or _ONE.sub(checked, found[0]), text), unknown
