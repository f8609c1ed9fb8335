"""Replies in plain Markdown: having one written to its end, joining its pieces, and finding its paragraphs."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import TYPE_CHECKING

from hemicycle.core.call import Conversation, Message
from hemicycle.floor.floor import Floor
from hemicycle.floor.speech import Form, Speech, Spoken, Written

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MOST_CONTINUATIONS = 2
_GO_ON = (
    "The output limit cut your reply short. Go on from exactly where it stops: begin by repeating its last five "
    "words, and write nothing else before them."
)
_TAIL_CHARACTERS = 1500
_LEAST_OVERLAP = 8
_LONGEST_APOLOGY = 200
_SAME_OPENING = 80
_WORD = re.compile(r"[^\W_]+")
_APOLOGY = re.compile(r"(?i)\b(?:sorry|apolog|I can|I am unable|I'm unable|désolé|je ne (?:peux|puis)|continu)")
_TAGGED = re.compile(r"\A(?:<panel_work[^>\n]*>\n)?(.+?)\n{1,3}</?panel_.*", re.DOTALL)
_WRAPPED = re.compile(r"\A```(?:markdown|md)\n(.*?)(?:\n```)?\Z", re.DOTALL)


def form_of(most_tokens: int) -> Form[Written]:
    return Form(Written, None, lambda text: Written(text=text), most_tokens, "")


@dataclass(frozen=True)
class Text:
    """What a model wrote, over one call or several."""

    calls: list[Spoken[Written]]

    @property
    def text(self) -> str:
        text = unwrapped(joined(self.pieces).strip())
        # A small model may go on to copy its prompt.
        return _TAGGED.sub(r"\1", text) if self.calls[0].speech.seat.model.small else text

    @property
    def pieces(self) -> list[str]:
        return [spoken.value.text for spoken in self.calls if spoken.value]

    @property
    def is_whole(self) -> bool:
        last = self.calls[-1].value
        return last is not None and not last.cut and _goes_on(joined(self.pieces[:-1]), last.text)

    @property
    def failed(self) -> list[Spoken[Written]]:
        return [spoken for spoken in self.calls if spoken.failure]


async def write(floor: Floor, speech: Speech[Written], continuations: int = MOST_CONTINUATIONS) -> Text:
    """A reply that the output limit cuts is continued."""
    written = Text([await floor.speak(speech)])
    while written.calls[-1].value and not written.is_whole and len(written.calls) <= continuations:
        prompts = _going_on(speech, joined(written.pieces))
        more = replace(speech, place=f"{speech.place}/more/{len(written.calls)}", prompts=prompts, tools=False)
        written.calls.append(await floor.speak(more))
    return written


def _going_on(speech: Speech[Written], so_far: str) -> Callable[[], Iterator[Conversation]]:
    def prompts() -> Iterator[Conversation]:
        for shown in dict.fromkeys((so_far, so_far[-_TAIL_CHARACTERS:])):
            for prompt in speech.prompts():
                yield *prompt, Message("assistant", shown.strip()), Message("user", _GO_ON)

    return prompts


def unwrapped(text: str) -> str:
    """A model may give its whole reply as a block of Markdown."""
    return _WRAPPED.sub(r"\1", text)


def joined(pieces: list[str]) -> str:
    return reduce(lambda text, more: _followed_by(text, more) if _goes_on(text, more) else text, pieces, "")


def _goes_on(text: str, more: str) -> bool:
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
    for size in range(min(len(tail), len(head), _TAIL_CHARACTERS), _LEAST_OVERLAP - 1, -1):
        if tail.endswith(head[:size]):
            return tail + head[size:]
    # It may repeat them in another case, or with other marks.
    before = list(_WORD.finditer(tail, max(0, len(tail) - _TAIL_CHARACTERS)))
    after = list(_WORD.finditer(head, 0, _TAIL_CHARACTERS))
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
