"""Turns bytes into text, whichever editor or system saved them."""

import codecs
import re
from collections import Counter
from contextlib import suppress

from hemicycle.core.text import decode

_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_SAMPLE = 8192
# Bell, backspace, form feed and escape occur in logs and manuals.
_CONTROL = re.compile(rb"[\x00-\x06\x0e-\x19\x1c-\x1f]")
_WIDE_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f\ufffd-\uffff]")
# Fixed-width exports fill a field with NULs.
_PADDING = re.compile(r'(?<!\x00)\x00++(?=[\r\n\t,;|"]|\Z)')
_DECLARATION = re.compile(
    rb"""(?im)(?:<meta[^>]{0,200}?charset|<\?xml[^>]{0,200}?encoding|^#.{0,80}?coding)\s*[=:]\s*["']?([\w.-]+)"""
)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_ACCENTED_WORD = re.compile(rb"[A-Za-z]{0,3}[\x80-\xff][A-Za-z\x80-\xff]{0,40}")

_WESTERN = ("àâæçéèêëîïôœùûüÿ", "äöüß", "áéíóúñü", "áàâãçéêíóôõú", "àèéìòù", "åæøé", "åäöé", "áðéíóúýþæö")
_CENTRAL = ("ąćęłńóśźż", "áčďéěíňóřšťúůýž", "áäčďéíĺľňóôŕšťúýž", "áéíóöőúüű", "čćđšž", "ăâîşţ")
# The commonest first, since the first wins a tie.
_LATIN = {
    "cp1252": _WESTERN,
    "mac_roman": _WESTERN,
    "iso8859_15": _WESTERN,
    "cp850": _WESTERN,
    "cp1250": _CENTRAL,
    "iso8859_2": _CENTRAL,
    "cp1254": ("çğıİöşüâ",),
}
_INSIDE_WORDS = "’–—…·\xa0\xad"
_BESIDE_WORDS = "«»“”„‘€£¥°§©®™•±×÷²³µ½¼¾ºª"
_BEFORE_WORDS = "¿¡"


def is_text(head: bytes) -> bool:
    """Judged from the start of a file. A stray control character does not make a log binary."""
    sample = head[:_SAMPLE]
    if sample.startswith(_MARKS) or _wide_encoding(sample):
        return True
    sample = _PADDING.sub("", sample.decode("latin-1")).encode("latin-1")
    controls = len(_CONTROL.findall(sample))
    if controls * 50 < len(sample):
        return True
    return b"\0" not in sample and controls * 5 < len(sample) and not _STRAY_BYTE.search(_escaped(sample[:-3]))


def read_text(raw: bytes, charset: str | None = None) -> tuple[str, list[str]]:
    """The text, with "\\n" ending its lines, and caveats on how it was decoded."""
    text, caveats = _decoded(raw, charset)
    # Joined files keep a byte order mark each, and DOS ends a file with Ctrl-Z.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
    text = text.lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text:
        text = _PADDING.sub("", text)
    if "\ufffd" in text or "\0" in text:
        caveats.append("Some characters are damaged, and are shown as \ufffd.")
    return text, caveats


def _decoded(raw: bytes, charset: str | None) -> tuple[str, list[str]]:
    if raw.startswith(_MARKS):
        return decode(raw), []
    if wide := _wide_encoding(raw[:_SAMPLE]):
        return raw.decode(wide, errors="replace"), []
    raw = raw.removeprefix(codecs.BOM_UTF8)
    if raw.isascii() and b"\x1b$B" in raw:
        return raw.decode("iso2022_jp", errors="replace"), []
    # Before the declared charset: legacy text is almost never valid UTF-8, and declarations outlive a conversion.
    with suppress(UnicodeDecodeError):
        return raw.decode(), []
    stated = _DECLARATION.search(raw, 0, 65536)
    for name in filter(None, [charset, stated and stated[1].decode()]):
        if (declared := _as_declared(raw, name)) is not None:
            return declared, []
    if (mended := _mostly_utf8(raw)) is not None:
        return mended, []
    encoding = _legacy_encoding(raw)
    caveats = [] if encoding == "cp1252" else [f"The encoding is not stated, and was taken to be {encoding}."]
    return raw.decode(encoding, errors="replace"), caveats


def _wide_encoding(sample: bytes) -> str | None:
    """UTF-16 or UTF-32 without a byte order mark, known by its spaces and line ends."""
    if b"\0" not in sample:
        return None
    readings = {}
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        text = codecs.getincrementaldecoder(encoding)("replace").decode(sample).rstrip("\0")
        if text and len(_WIDE_CONTROL.findall(text)) * 500 <= len(text):
            readings[encoding] = sum(map(str.isascii, text)) / len(text)
    best = max(readings, key=readings.__getitem__, default=None)
    if best is None or readings[best] < 0.005:
        return None
    if readings[best] > 0.5:
        return best
    # Any 8-bit text with a NUL in it reads as some script in UTF-16, but such a script seldom reads as clean UTF-8.
    narrow = sample.replace(b"\0", b"")
    return best if _CONTROL.search(narrow) or _STRAY_BYTE.search(_escaped(narrow)) else None


def _as_declared(raw: bytes, charset: str) -> str | None:
    try:
        encoding = codecs.lookup(charset).name
        if encoding.startswith("utf"):
            return None
        # As browsers do: pages that say Latin-1 use the quotation marks and euro sign of Windows-1252.
        wider = {"iso8859-1": "cp1252", "ascii": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"}
        return raw.decode(wider.get(encoding, encoding))
    except (LookupError, ValueError):
        return None


def _escaped(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def _mostly_utf8(raw: bytes) -> str | None:
    """UTF-8 into which some Windows-1252 was pasted, or which was cut in the middle of a character."""
    text = _escaped(raw)
    valid = raw.decode(errors="ignore")
    strays = len(text) - len(valid)
    western = len(re.findall("[\xa0-\xff\u2010-\u2026€œ]", valid))
    if len(valid) - len(valid.encode("ascii", errors="ignore")) < 4 * strays and western * 3 < strays:
        return None
    return text.translate({0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)})


def _legacy_encoding(raw: bytes) -> str:
    """charset-normalizer takes short French for Baltic or Central European text, so Latin alphabets are tried first."""
    start = found.start() if (found := re.search(rb"[\x80-\xff]", raw)) else 0
    words = Counter(_ACCENTED_WORD.findall(raw, max(0, start - 3), start + 500_000)).most_common(500)
    scores = {encoding: _plausibility(words, encoding) for encoding in _LATIN}
    best = max(scores, key=scores.__getitem__)
    if scores[best] >= 0.7:
        return best
    from charset_normalizer import from_bytes

    guess = from_bytes(raw, cp_exclusion=["utf_16", "utf_16_le", "utf_16_be"]).best()
    # A few odd symbols are no ground for another script.
    return guess.encoding if guess and sum(len(word) * count for word, count in words) > 8 else best


def _plausibility(words: list[tuple[bytes, int]], encoding: str) -> float:
    """The share of the characters beyond ASCII that stand where a writer would put them, in one language."""
    letters: Counter[str] = Counter()
    signs = total = 0
    for raw, count in words:
        word = raw.decode(encoding, errors="replace")
        foreign = sum(map(str.isalpha, word)) > 2 and not any(map(str.isascii, word))
        for before, character, after in zip(f" {word}", word, f"{word[1:]} ", strict=False):
            if character.isascii():
                continue
            total += count
            if _is_placed_sign(before, character, after):
                signs += count
            elif character.isalpha() and not foreign and not (character.isupper() and before.islower()):
                letters[character if character == "İ" else character.lower()] += count
    alphabets = _LATIN[encoding]
    native = max(sum(letters[letter] for letter in alphabet) for alphabet in alphabets)
    known = sum(letters[letter] for letter in set("".join(alphabets)))
    # Names bring the letters of neighbouring languages.
    return (signs + native + 0.7 * (known - native)) / max(total, 1)


def _is_placed_sign(before: str, character: str, after: str) -> bool:
    if character in _BEFORE_WORDS:
        return not before.isalpha()
    if character in _BESIDE_WORDS:
        return not (before.isalpha() and after.isalpha())
    return character in _INSIDE_WORDS
