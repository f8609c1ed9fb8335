"""A file of plain text, with what a reader should know of how it was decoded."""

import re

from hemicycle.core.text import decoded

_PADDING = re.compile("(?<!\0)\0++(?=[\t\r\n,;|]|\\Z)")
"""Database exports fill a field to its width."""
_NO_TEXT = re.compile("[\0-\x08\x0e-\x19\x1c-\x1f\ufffd]")


def is_text(head: bytes) -> bool:
    """Judged from the start of a file. A stray control character does not make a log binary."""
    text = _PADDING.sub("", decoded(head)[0])
    return bool(text) and len(_NO_TEXT.findall(text)) * (50 if "\0" in text else 5) < len(text)


def read_text(raw: bytes, charset: str | None = None) -> tuple[str, list[str]]:
    """The text, with "\\n" ending its lines, and its caveats."""
    text, encoding = decoded(raw, charset)
    text = _PADDING.sub("", text) if "\0" in text else text
    caveats = [] if encoding.lower().startswith("utf") or raw.isascii() else [f"Its encoding was taken for {encoding}."]
    if "\ufffd" in text or "\0" in text:
        caveats.append("Some characters are damaged, and are shown as \ufffd.")
    return text, caveats
