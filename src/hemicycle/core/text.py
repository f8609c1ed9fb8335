"""Makes text from users and models safe to store, to quote and to show."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Container
from itertools import count, pairwise
from typing import Any, Literal

_PIECE = 256
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)*")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# Those that people's programs write. With rarer ones in the running, a few words of French are often taken for one.
_LEGACY = (
    *("cp1252", "iso8859-15", "mac-roman", "cp850", "cp1250", "iso8859-2", "cp1251", "koi8-r", "cp1253", "cp1254"),
    *("cp1255", "cp1256", "cp874", "cp932", "euc_jis_2004", "iso2022_jp_2", "gb18030", "big5hkscs", "cp949"),
)

# A string sequence (OSC, DCS...) goes whole only if it ends on its line: an open one must not swallow what follows.
_SEQUENCE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    r"|(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x90-\x9f\n]*(?:\x07|\x1b\\|\x9c)"
    r"|\x1b[!-/]*[0-~]"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_COLOURED_DIFF = re.compile(r"^(?:\x1b\[[\d;]*m)+(?:diff |--- |@@ )", re.MULTILINE)
_LINE_END = re.compile(r"\r\n|[\u2028\u2029]")


def storable(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot encode, and NUL, which databases refuse."""
    return _UNSTORABLE.sub("\ufffd", text)


def with_texts(value: object, change: Callable[[str], str]) -> Any:
    """A JSON value with each of its strings changed, keys too."""
    if isinstance(value, dict):
        return {with_texts(key, change): with_texts(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def one_line(text: str, limit: int = 300) -> str:
    """Text on a single line, cut to `limit` characters."""
    line = " ".join(storable(text).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def decode(raw: bytes) -> str:
    return decoded(raw)[0]


def decoded(raw: bytes, charset: str | None = None) -> tuple[str, str]:
    """The one way from a user's bytes to text, with "\\n" ending its lines; and the encoding that it was taken for."""
    import chardet

    found = chardet.detect(raw, max_bytes=len(raw) + 1, prefer_superset=True, include_encodings=_candidates(charset))
    # It names none for what it takes to be binary, which a log full of colour codes is too.
    encoding = found["encoding"] or "utf-8"
    text = uncoloured(raw.decode(encoding, errors="replace"))
    # Joined files keep a byte order mark each, and DOS ends a file with Ctrl-Z.
    return re.sub(r"(?:\r\r\n|\r\n?|\n)\ufeff?", "\n", text).lstrip("\ufeff").rstrip("\x1a"), encoding


def uncoloured(text: str) -> str:
    """A diff without its colours, which would hide its lines from the parser and its secrets from the masking."""
    return _COLOUR.sub("", text) if "\x1b" in text and _COLOURED_DIFF.search(text) else text


def _candidates(charset: str | None) -> tuple[str, ...]:
    """Servers often announce Latin-1 for UTF-8, so Unicode is always among them."""
    from chardet.registry import lookup_encoding

    declared = lookup_encoding(charset) if charset else None
    return (
        *_UNICODE,
        *(_LEGACY if declared in (None, "ascii", "utf-8") else ["cp1252" if declared == "iso8859-1" else declared]),
    )


def searchable(text: str) -> str:
    """Without case or accents, which databases fold each in their own way."""
    return re.sub("[\u0300-\u036f]", "", normalised("NFKD", storable(text).casefold()))


def normalised(form: Literal["NFC", "NFD", "NFKD"], text: str) -> str:
    """In pieces, since Python takes quadratic time over a long run of accents. No real text has 30 in a row."""
    if len(text) <= _PIECE or text.isascii():
        return unicodedata.normalize(form, text)
    cuts = [0]
    for near in range(_PIECE, len(text), _PIECE):
        cuts.append(next((at for at in range(near, min(near + 32, len(text))) if _stands_alone(text[at])), near))
    return "".join(unicodedata.normalize(form, text[start:end]) for start, end in pairwise([*cuts, len(text)]))


def _stands_alone(character: str) -> bool:
    """Marks join what comes before them, and so do Hangul's vowels and finals and the half-width voicing signs."""
    joins = "\u1160" <= character <= "\u11ff" or character in "\uff9e\uff9f"
    return not joins and not unicodedata.category(character).startswith("M")


def dollars(amount: float) -> str:
    """An amount without its sign: cents at least, and enough digits that a small one does not read as zero."""
    if amount >= 1 or amount == 0:
        return f"{amount:,.2f}"
    whole, fraction = f"{amount:.{4 if amount >= 0.001 else 8 if amount >= 1e-7 else 14}f}".split(".")
    return f"{whole}.{fraction.rstrip('0'):0<2}"


def inert(text: str) -> str:
    """The text without escape sequences, control characters (newline and tab apart) and bidirectional overrides."""
    return _CONTROL.sub("", _SEQUENCE.sub("", _LINE_END.sub("\n", text)))


def inert_line(text: str) -> str:
    """The same, on one line. No-break spaces are kept."""
    return re.sub(r"[ \t\n]+", " ", inert(text)).strip()


def in_a_cell(text: str) -> str:
    """A spreadsheet would run what starts as a formula does; one set to split at semicolons, after those too."""
    text = inert(text)
    return text if _NUMBER.fullmatch(text) else re.sub(r"""(^|[;\t\n])(?=[ "]*[=+@＝＋＠－-])""", r"\1'", text)


def free_name(name: str, taken: Container[str]) -> str:
    """`taken` has names in lower case, since spreadsheets and databases tell none apart by case."""
    names = (f"{name}_{number}" if number > 1 else name for number in count(1))
    return next(one for one in names if one.casefold() not in taken)


def digest(text: str) -> str:
    """Stands for a text that is compared but not kept. Stored calibrations hold it, so it must not change."""
    return hashlib.sha256(text.encode()).hexdigest()[:16] if text else ""
