"""The tags that mark material in a prompt."""

import re

_TAGS = "question|card|answers|earlier_debate|user_reply|instructions|history|cited_source|cited_facts|panel_work"
_OUR_TAGS = re.compile(rf"<(?=/?(?:{_TAGS})(?:\s[^<>]{{0,80}}+)?>)", re.I)


def fenced(text: str) -> str:
    """Text that can neither open nor close one of these tags."""
    return _OUR_TAGS.sub("&lt;", text)
