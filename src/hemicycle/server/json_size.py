"""Counts a JSON text's values without parsing it: parsing takes time and memory by the value, not by the byte."""

import re

_MARKS = (b",", b"[", b"{")
_IRRELEVANT = bytes(set(range(256)) - set(b'",[{\n'))
# No string holds a line break, and in JSON Lines one that is left open must not hide the next line.
_STRING = re.compile(rb'"[^"\n]*"?')


def has_more_values(body: bytes, most: int) -> bool:
    """Roughly: each value but the first follows a comma or an opening bracket that is outside any string."""
    if body.count(b"\n") > 2 * most:
        return True
    # In UTF-16 and UTF-32, which have zeros, a quote's byte may be part of another character. All marks count there.
    if b"\0" not in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _IRRELEVANT)
        # A value and its key have four quotes at most.
        if body.count(b'"') > 4 * most:
            return True
        body = _STRING.sub(b"", body)
    return sum(map(body.count, _MARKS)) > most
