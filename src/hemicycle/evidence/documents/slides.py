"""A presentation's slides, each as a page, with the speaker's notes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hemicycle.core import marks
from hemicycle.evidence.documents.content import Content, paged
from hemicycle.evidence.documents.html import read_markup
from hemicycle.evidence.documents.looks import Unseen, on_pages


@dataclass(frozen=True)
class Slide:
    html: str
    notes: str = ""
    hidden: bool = False


def read_slides(slides: Sequence[Slide], caveats: list[str]) -> Content:
    texts, unseen = [], Unseen()
    for number, slide in enumerate(slides, 1):
        own = Unseen()
        text, notes = (read_markup(html, own).text for html in (slide.html, slide.notes))
        unseen.add("x" * own.characters, f"on slide {number}")
        text = "\n\n".join(filter(None, [text, notes and f"Speaker's notes: {notes}"]))
        texts.append(marks.hidden(text) if slide.hidden else text)
    if skipped := [number for number, slide in enumerate(slides, 1) if slide.hidden]:
        caveats = [*caveats, f"The show skips {on_pages(skipped, 'slide')}, whose text is marked as hidden."]
    return replace(paged(texts, [*unseen.caveats(), *caveats]), slides=True)
