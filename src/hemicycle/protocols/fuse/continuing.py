"""Has a reply in plain Markdown written to its end, over as many calls as that takes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from hemicycle.core.call import Conversation, Message
from hemicycle.floor.floor import Floor
from hemicycle.floor.speech import Form, Speech, Spoken, Written
from hemicycle.protocols.fuse.prose import TAIL_CHARACTERS, goes_on, joined, unwrapped

MOST_CONTINUATIONS = 2
_GO_ON = (
    "The output limit cut your reply short. Go on from exactly where it stops: begin by repeating its last five "
    "words, and write nothing else before them."
)
_TAGGED = re.compile(r"\A(?:<panel_work[^>\n]*>\n)?(.+?)\n{1,3}</?panel_.*", re.DOTALL)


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
        return last is not None and not last.cut and goes_on(joined(self.pieces[:-1]), last.text)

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
        for shown in dict.fromkeys((so_far, so_far[-TAIL_CHARACTERS:])):
            for prompt in speech.prompts():
                yield *prompt, Message("assistant", shown.strip()), Message("user", _GO_ON)

    return prompts
