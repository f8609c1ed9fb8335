"""Replies in plain Markdown: joining their pieces, and finding their paragraphs."""

import re
from functools import cache, reduce
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

TAIL_CHARACTERS = 1500
_LEAST_OVERLAP = 8
_LONGEST_APOLOGY = 200
_SAME_OPENING = 80
_WORD = re.compile(r"[^\W_]+")
_APOLOGY = re.compile(r"(?i)\b(?:sorry|apolog|I can|I am unable|I'm unable|désolé|je ne (?:peux|puis)|continu)")
_WRAPPED = re.compile(r"\A```(?:markdown|md)\n(.*?)(?:\n```)?\Z", re.DOTALL)


def unwrapped(text: str) -> str:
    """A model may give its whole reply as a block of Markdown."""
    return _WRAPPED.sub(r"\1", text)


def joined(pieces: list[str]) -> str:
    return reduce(lambda text, more: _followed_by(text, more) if goes_on(text, more) else text, pieces, "")


def goes_on(text: str, more: str) -> bool:
    """After a broken sentence, a reply that only repeats it, or only apologises, does not."""
    if not re.search(r"[\w,]\Z", text.rstrip()[-1:]):
        return True
    if (merged := _overlapped(text, more)) is not None:
        return merged.strip() != text.strip()
    return not (more.lstrip()[:1].isupper() and len(more) < _LONGEST_APOLOGY and _APOLOGY.search(more))


def _followed_by(text: str, more: str) -> str:
    if not text.strip():
        return more
    if in_open_code(text):
        more = re.sub(r"\A\s*```\w+\n", "", more)
    if (merged := _overlapped(text, more)) is not None:
        return merged
    if text[-1].isspace() or more[:1].isspace():
        return text + more
    is_a_line = re.match(r"[-*] ", more) or (text.endswith("|") and more.startswith("|"))
    gap = "\n\n" if re.match(r"#+ ", more) else "\n" if is_a_line else ""
    return text + (gap or " " * bool(re.search(r"[^\d][.,;:!?]$", text[-2:]))) + more


def _overlapped(text: str, more: str) -> str | None:
    """Without the words that the model repeats, or without the first try if it began again. None if it did neither."""
    head, tail = more.lstrip().removeprefix("…").removeprefix("..."), text.rstrip()
    if len(tail) > _SAME_OPENING and head.startswith(tail.lstrip()[:_SAME_OPENING]):
        return more
    for size in range(min(len(tail), len(head), TAIL_CHARACTERS), _LEAST_OVERLAP - 1, -1):
        if tail.endswith(head[:size]):
            return tail + head[size:]
    # It may repeat them in another case, or with other marks.
    before = list(_WORD.finditer(tail, max(0, len(tail) - TAIL_CHARACTERS)))
    after = list(_WORD.finditer(head, 0, TAIL_CHARACTERS))
    said, again = ([word[0].lower() for word in words] for words in (before, after))
    for count in range(min(len(said), len(again)), 0, -1):
        if said[-count:-1] != again[: count - 1] or not again[count - 1].startswith(said[-1]):
            continue
        marks, rest = tail[before[-1].end() :], head[after[count - 1].start() + len(before[-1][0]) :]
        is_last_word = not marks and said[-1] == again[0] and len(said[-1]) > 1
        if is_last_word or (count > 1 and sum(map(len, said[-count:])) >= _LEAST_OVERLAP):
            return tail[: before[-1].end()] + (marks if rest[:1] == " " else "") + rest
    return None


def in_open_code(text: str) -> bool:
    return len(re.findall(r"(?m)^ {0,3}```", text)) % 2 == 1


def to_last_sentence(text: str) -> str:
    """A draft that was cut, without its broken end."""
    ends = [found.end() for found in re.finditer(r"[^\d\s][.!?…](?=\s|$)|\n\n", text)]
    return text[: ends[-1]].rstrip() if ends else text


def paragraphs_of(text: str) -> list[tuple[int, int]]:
    """Where each top-level block begins and ends. A list or a table is one."""
    starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text)), len(text)]
    lines = (token.map for token in _parser().parse(text) if token.level == 0 and token.map)
    return [(starts[first], starts[min(last, len(starts) - 1)]) for first, last in lines]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "reference"])
