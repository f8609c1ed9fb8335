"""Takes out of a text whatever would act on a terminal, or reorder what a reader sees."""

import re

# A string sequence (OSC, DCS...) goes whole only if it ends on its line: an open one must not swallow what follows.
_SEQUENCE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    r"|(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x90-\x9f\n]*(?:\x07|\x1b\\|\x9c)"
    r"|\x1b[!-/]*[0-~]"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LINE_END = re.compile(r"\r\n|[\u2028\u2029]")


def inert(text: str) -> str:
    """The text without escape sequences, control characters (newline and tab apart) and bidirectional overrides."""
    return _CONTROL.sub("", _SEQUENCE.sub("", _LINE_END.sub("\n", text)))


def inert_line(text: str) -> str:
    """The same, on one line. No-break spaces are kept."""
    return re.sub(r"[ \t\n]+", " ", inert(text)).strip()
