"""Takes secrets out of all that a debate is given, before it is stored or shown to a model."""

from collections.abc import Sequence

from hemicycle.core.plan import EarlierDebate
from hemicycle.core.request import Request
from hemicycle.core.source import Document
from hemicycle.core.text import one_line
from hemicycle.evidence.secrets import MASK, find_secrets, masked

_LINES_NAMED = 10


class Masking:
    def __init__(self, own_keys: Sequence[str]) -> None:
        self._own_keys = own_keys
        self.places: list[str] = []
        """Where something was masked, to tell the user."""

    def text(self, text: str, name: str) -> str:
        if places := find_secrets(text, known=self._own_keys):
            self.places.append(name)
        return masked(text, places)

    def request(self, request: Request) -> Request:
        changes = {
            "question": self.text(request.question, "question"),
            "instructions": request.instructions and self.text(request.instructions, "instructions"),
            "persona": {seat: self.text(persona, "persona") for seat, persona in request.persona.items()},
        }
        return request.model_copy(update=changes)

    def earlier(self, debate: EarlierDebate) -> EarlierDebate:
        changes = {name: self.text(value, "conversation") for name, value in debate if isinstance(value, str)}
        answers = [self.text(answer, "conversation") for answer in debate.clarifications]
        return debate.model_copy(update={**changes, "clarifications": answers})

    def document(self, document: Document) -> Document:
        """Lines keep their numbers, and pages theirs. The image of a page that holds a secret is dropped."""
        places = find_secrets(document.text, document.title, self._own_keys)
        if not places:
            return document
        first = [start for start, _ in places[:_LINES_NAMED]]
        numbers = dict.fromkeys(str(number) for at in first if (number := document.page_at(at) or document.line_at(at)))
        where = (" p. " if document.page_starts else ":") + ", ".join([*numbers, *["…"] * (len(places) > len(first))])
        self.places.append(one_line(document.address, 160) + where * bool(numbers))
        page_starts = [
            page + sum(len(MASK) - (min(end, page) - start) for start, end in places if start < page)
            for page in document.page_starts
        ]
        # An image would show what its text no longer does.
        exposed = {document.page_at(at) or 1 for place in places for at in place}
        images = [image for image in document.images if image.page not in exposed]
        return document.model_copy(
            update={"text": masked(document.text, places), "page_starts": page_starts, "images": images}
        )
