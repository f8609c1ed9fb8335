"""Makes text from users and models safe to store and to quote."""

import codecs
import re
import unicodedata

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def storable(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot encode, and NUL, which databases refuse."""
    return _UNSTORABLE.sub("\ufffd", text)


def one_line(text: str, limit: int = 300) -> str:
    """Text on a single line, cut to `limit` characters."""
    line = " ".join(storable(text).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def decode(raw: bytes) -> str:
    """Read text as editors and shells save it: UTF-8, with a byte order mark or not, UTF-16, or Windows-1252."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if raw.startswith(mark):
            text = raw.decode(encoding, errors="replace")
            break
    else:
        try:
            text = raw.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = raw.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def searchable(text: str) -> str:
    """Without case or accents, which databases fold each in their own way."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", storable(text).casefold()))
