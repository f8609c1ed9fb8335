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
_SAME_OPENING = 80
_WRAPPED = re.compile(r"\A```(?:markdown|md)\n(.*?)(?:\n```)?\Z", re.DOTALL)


def form_of(most_tokens: int) -> Form[Written]:
    return Form(Written, None, lambda text: Written(text=text), most_tokens, "")


@dataclass(frozen=True)
class Text:
    """What a model wrote, over one call or several."""

    calls: list[Spoken[Written]]

    @property
    def text(self) -> str:
        return _WRAPPED.sub(r"\1", joined([spoken.value.text for spoken in self.calls if spoken.value]).strip())

    @property
    def is_whole(self) -> bool:
        last = self.calls[-1].value
        return last is not None and not last.cut

    @property
    def failed(self) -> list[Spoken[Written]]:
        return [spoken for spoken in self.calls if spoken.failure]


async def write(floor: Floor, speech: Speech[Written], continuations: int = MOST_CONTINUATIONS) -> Text:
    """A reply that the output limit cuts is continued."""
    written = Text([await floor.speak(speech)])
    while (last := written.calls[-1].value) and last.cut and len(written.calls) <= continuations:
        prompts = _going_on(speech, joined([spoken.value.text for spoken in written.calls if spoken.value]))
        more = replace(speech, place=f"{speech.place}/more/{len(written.calls)}", prompts=prompts, tools=False)
        written.calls.append(await floor.speak(more))
    return written


def _going_on(speech: Speech[Written], so_far: str) -> Callable[[], Iterator[Conversation]]:
    def prompts() -> Iterator[Conversation]:
        for shown in dict.fromkeys((so_far, so_far[-_TAIL_CHARACTERS:])):
            for prompt in speech.prompts():
                yield *prompt, Message("assistant", shown.strip()), Message("user", _GO_ON)

    return prompts


def joined(pieces: list[str]) -> str:
    return reduce(_followed_by, pieces, "")


def _followed_by(text: str, more: str) -> str:
    """Without the words that the model repeats, or without the first try if it began again."""
    head, tail = more.lstrip().removeprefix("…").removeprefix("..."), text.rstrip()
    if not tail or (len(tail) > _SAME_OPENING and head.startswith(tail.lstrip()[:_SAME_OPENING])):
        return more
    for size in range(min(len(tail), len(head), _TAIL_CHARACTERS), _LEAST_OVERLAP - 1, -1):
        if tail.endswith(head[:size]):
            return tail + head[size:]
    if text[-1].isspace() or more[:1].isspace():
        return text + more
    gap = "\n\n" if re.match(r"#+ ", more) else "\n" if re.match(r"[-*] ", more) else ""
    return text + (gap or " " * bool(re.search(r"[^\d][.,;:!?]$", text))) + more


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
