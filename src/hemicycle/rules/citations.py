"""The tags that mark material in a prompt, and the citations in a report's prose, such as [S1 p. 12; S3]."""

import re
from collections.abc import Mapping

_TAGS = "question|card|answers|earlier_debate|user_reply|instructions|history|cited_source|cited_facts|panel_work"
_OUR_TAGS = re.compile(rf"<(?=/?(?:{_TAGS})(?:\s[^<>]{{0,80}}+)?>)", re.I)

_ONE = re.compile(
    r"(S\d{1,6})\??(?:,? ?(?:pp?\.?|pages?|slides?|diapo(?:sitive)?s?\.?) ?(\d{1,7})(?: ?[-–] ?\d{1,7})?)?"
)
CITATION = re.compile(r"(?<![\w)])\[S\d{1,6}\b[^\[\]\n]{0,120}\](?!\()")
_CODE_OR_CITATION = re.compile(rf"(?s:(```.*?(?:```|\Z)|`[^`\n]++`))|{CITATION.pattern}")


def fenced(text: str) -> str:
    """Text that can neither open nor close one of these tags."""
    return _OUR_TAGS.sub("&lt;", text)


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
