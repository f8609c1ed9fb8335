"""The sources that a debate starts with, and what it may send out for more."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hemicycle.core import limits
from hemicycle.core.errors import InputError
from hemicycle.core.plan import Plan
from hemicycle.core.problems import did_you_mean
from hemicycle.core.request import Request
from hemicycle.core.settings import Defaults
from hemicycle.core.source import Document
from hemicycle.core.text import one_line
from hemicycle.core.tools import BUILT_IN_OUTSIDE, FETCH_PAGE, LEGIFRANCE, WEB_SEARCH
from hemicycle.evidence.attachments import is_url, read_attachments
from hemicycle.evidence.background import in_background
from hemicycle.evidence.toolbox import Toolbox
from hemicycle.planning.masking import Masking
from hemicycle.planning.options import File
from hemicycle.rules.library import Library
from hemicycle.rules.privacy import has_pasted_text

_TO_SET_UP = {
    WEB_SEARCH: "Set `backend` under [search] in the settings.",
    LEGIFRANCE: "Set PISTE_CLIENT_ID and PISTE_CLIENT_SECRET.",
}


@dataclass(frozen=True)
class Privacy:
    private: bool = False
    web: bool = False
    allow: Sequence[str] = ()


@dataclass(frozen=True)
class Stock:
    library: Library = field(default_factory=Library)
    skipped: Sequence[str] = ()
    """The files of folders that were left out, each with its reason."""
    privacy: Privacy = field(default_factory=Privacy)
    tools: Sequence[str] = ()
    """Those that are set up, whether or not they are admitted."""
    masked: Sequence[str] = ()
    """Where secrets were taken out."""


async def take_stock(
    request: Request,
    files: Sequence[File],
    defaults: Defaults,
    toolbox: Toolbox,
    before: Plan | None,
    inherited: Mapping[str, Document],
    masking: Masking,
) -> Stock:
    privacy = _privacy(request, defaults, before)
    _check_allowed(request, toolbox)
    if privacy.private and FETCH_PAGE not in privacy.allow and (url := next(filter(is_url, files), None)):
        raise InputError(
            f"A private debate fetches no page, and -f names {one_line(str(url), 80)}. Attach a saved copy, or add "
            f"--allow {FETCH_PAGE}."
        )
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
            f"{limits.ATTACHED_CHARACTERS:,}. Attach less, or ask without --follow-up."
        )
    return Stock(library, attached.skipped, privacy, toolbox.available(), masking.places)


def _privacy(request: Request, defaults: Defaults, before: Plan | None) -> Privacy:
    private = request.private or defaults.private
    if private and request.web:
        raise InputError(
            f"--web cannot be used in a private debate. Leave it out, or admit one tool, as in --allow {WEB_SEARCH}."
        )
    if defaults.private and (refused := [name for name in request.allow if name not in defaults.allow]):
        raise InputError(
            f"The settings make every debate private, and do not admit {one_line(refused[0], 60)}. Add it to `allow` "
            "under [defaults], or leave out --allow."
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
                f"--allow names {one_line(name, 60)!r}, which is no outside tool.{did_you_mean(name, known)} "
                f"They are: {', '.join(known)}."
            )
        if request.protocol != "debate" and name not in BUILT_IN_OUTSIDE:
            raise InputError(
                f"--allow names the MCP server {name}, which only a debate uses. Leave it out, or use -p debate."
            )
        if name not in toolbox.available():
            raise InputError(f"--allow names {name}, which is not set up. {_TO_SET_UP.get(name, '')}".strip())
