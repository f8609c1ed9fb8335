"""The sources that a debate starts with, without their secrets, and what it may send out for more."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from hemicycle.core import limits
from hemicycle.core.call import BUILT_IN_OUTSIDE, LEGIFRANCE, READ_REPOSITORY, WEB_SEARCH
from hemicycle.core.concurrency import in_background
from hemicycle.core.data import did_you_mean
from hemicycle.core.errors import InputError, Option
from hemicycle.core.plan import EarlierDebate, Plan
from hemicycle.core.request import Request
from hemicycle.core.settings import Defaults
from hemicycle.core.source import Document
from hemicycle.core.text import one_line, with_texts
from hemicycle.documents.attachments import read_attachments, refuse_pages
from hemicycle.documents.secrets import MASK, find_secrets, masked
from hemicycle.engine.options import File
from hemicycle.protocols.registry import protocol_named
from hemicycle.rules import repository
from hemicycle.rules.library import Library
from hemicycle.rules.privacy import has_pasted_text
from hemicycle.tools.toolbox import Toolbox

_LINES_NAMED = 10

_TO_SET_UP = {
    WEB_SEARCH: "Set `backend` under [search] in the settings.",
    LEGIFRANCE: "Set PISTE_CLIENT_ID and PISTE_CLIENT_SECRET.",
}
NO_TEXT = "(not imported)"
"""The address of the source that stands for an imported debate's attachments."""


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
            "schema": with_texts(request.schema, partial(self.text, name="schema")),
        }
        own = {
            name: with_texts(value, partial(self.text, name=name))
            for name, value in (request.model_extra or {}).items()
        }
        return request.model_copy(update=changes | own)

    def earlier(self, debate: EarlierDebate) -> EarlierDebate:
        changes = {name: self.text(value, "conversation") for name, value in debate if isinstance(value, str)}
        answers = [self.text(answer, "conversation") for answer in debate.clarifications]
        return debate.model_copy(update={**changes, "clarifications": answers})

    def document(self, document: Document) -> Document:
        """Lines keep their numbers, and pages theirs. The image of a page that holds a secret is dropped."""
        if document.kind == "repository":
            return self._repository(document)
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

    def _repository(self, document: Document) -> Document:
        """Each file under its own name. The user is told only of what is masked in the material itself."""
        files = repository.files_of(document).items()
        copy = {path: masked(text, find_secrets(text, path, self._own_keys)) for path, text in files}
        return repository.as_document(document.title, copy).model_copy(update={"caveats": document.caveats})


@dataclass(frozen=True)
class Privacy:
    private: bool = False
    web: bool = False
    allow: Sequence[str] = ()


@dataclass(frozen=True)
class StartingSources:
    library: Library = field(default_factory=Library)
    skipped: Sequence[str] = ()
    """The files of folders that were left out, each with its reason."""
    privacy: Privacy = field(default_factory=Privacy)
    tools: Sequence[str] = ()
    """Those that are set up, whether or not they are admitted."""
    masked: Sequence[str] = ()
    """Where secrets were taken out."""


async def starting_sources(
    request: Request,
    files: Sequence[File],
    defaults: Defaults,
    toolbox: Toolbox,
    before: Plan | None,
    inherited: Mapping[str, Document],
    masking: Masking,
) -> StartingSources:
    privacy = _privacy(request, defaults, before)
    _check_allowed(request, toolbox)
    if privacy.private:
        refuse_pages(files, privacy.allow)
    attached = await read_attachments(files, toolbox.fetch)

    def shelved() -> Library:
        library = Library({name: masking.document(document) for name, document in inherited.items()})
        for document in attached.documents:
            library.add(masking.document(document))
        return library

    library = await in_background(shelved) if inherited or attached.documents else Library()
    characters = sum(len(document.text) for document in library.documents.values() if document.kind == "attachment")
    if characters > limits.ATTACHED_CHARACTERS:
        raise InputError(
            f"With those of the earlier debate, the attachments hold {characters:,} characters and the limit is "
            f"{limits.ATTACHED_CHARACTERS:,}. Attach less, or ask without ",
            Option("follow_up"),
            ".",
        )
    copied = any(document.kind == "repository" for document in library.documents.values())
    tools = [*toolbox.available(), *[READ_REPOSITORY] * copied]
    return StartingSources(library, attached.skipped, privacy, tools, masking.places)


def _privacy(request: Request, defaults: Defaults, before: Plan | None) -> Privacy:
    private = request.private or defaults.private
    if private and request.web:
        raise InputError(
            Option("web"),
            " cannot be used in a private debate. Leave it out, or allow one tool, as in ",
            Option("allow", WEB_SEARCH),
            ".",
        )
    if defaults.private and (refused := [name for name in request.allow if name not in defaults.allow]):
        raise InputError(
            f"The settings make every debate private, and do not allow {one_line(refused[0], 60)}. Add it to `allow` "
            "under [defaults], or leave out ",
            Option("allow"),
            ".",
        )
    # What the user opened for the earlier debate, they did not open for new material or a stricter privacy.
    brings_material = request.file or has_pasted_text(request)
    kept = before if before and not brings_material and private == before.private else None
    allow = [*request.allow, *(kept.allow if kept else [])]
    admitted = [name for name in dict.fromkeys(allow) if not defaults.private or name in defaults.allow]
    return Privacy(private, request.web or bool(kept and kept.web and not request.allow), admitted)


def _check_allowed(request: Request, toolbox: Toolbox) -> None:
    known = toolbox.outside_names()
    for name in request.allow:
        if name not in known:
            raise InputError(
                Option("allow"),
                f" names {one_line(name, 60)!r}, which is not an outside tool.{did_you_mean(name, known)} The outside "
                f"tools are: {', '.join(known)}.",
            )
        if not protocol_named(request.protocol).seats_call_tools and name not in BUILT_IN_OUTSIDE:
            raise InputError(
                Option("allow"),
                f" names the MCP server {name}, which only a debate or a fusion uses. Leave it out, or use ",
                Option("protocol", "debate"),
                ".",
            )
        if name not in toolbox.available():
            raise InputError(
                Option("allow"), f" names {name}, which is not set up. {_TO_SET_UP.get(name, '')}".rstrip()
            )
