"""What can follow an imported debate, which came with neither its plan nor the text of its sources."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hemicycle.core.debate import Debate, Notice
from hemicycle.core.errors import StateError
from hemicycle.core.phrases import Phrasebook
from hemicycle.core.plan import EarlierDebate
from hemicycle.core.request import Request
from hemicycle.core.settings import Defaults
from hemicycle.core.source import Document
from hemicycle.core.text import one_line
from hemicycle.evidence.toolbox import Toolbox
from hemicycle.planning.follow_ups import Past, as_earlier
from hemicycle.planning.masking import Masking
from hemicycle.planning.options import File
from hemicycle.planning.planner import NO_TEXT
from hemicycle.planning.sources import Stock, take_stock
from hemicycle.rules.citations import CITATION
from hemicycle.rules.privacy import has_pasted_text

_WARNING = "attachments_not_imported"
_say = Phrasebook(Path(__file__).parent / "wording").say


def cannot_go_on(debate: Debate) -> StateError:
    return StateError(
        f"Debate {debate.id[:8]} was imported unfinished and cannot go on: an archive holds neither its plan nor the "
        "models' stored replies. Resume it where it was held, or ask its question again."
    )


async def following(
    parent: Debate, request: Request, files: Sequence[File], defaults: Defaults, toolbox: Toolbox, masking: Masking
) -> tuple[Past, Stock]:
    """A follow-up keeps what the archive closed. It inherits nothing that the archive opened: anyone can write one."""
    if parent.verdict is None:
        raise StateError(f"Debate {parent.id[:8]} was imported with no verdict to follow up. Ask its question again.")
    language = request.language or parent.language
    titles = [source.title for source in parent.sources if source.kind == "attachment"]
    inherited = {"S1": _in_place_of(titles, language)} if titles else {}
    stock = await take_stock(request, files, defaults, toolbox, None, inherited, masking)
    # An archive does not say what its own parents were given, and its verdict can quote them.
    past = Past([masking.earlier(_uncited(as_earlier(parent)))], parent, foreign=_may_quote_others(parent))
    material = stock.library.documents or past.pasted or has_pasted_text(request)
    if not (stock.privacy.private or material or request.allow):
        # Here every tool would be admitted, so the earlier list can only narrow them.
        stock = replace(stock, privacy=replace(stock.privacy, allow=parent.request.allow))
    warnings = [Notice(code=_WARNING, message=_say(_WARNING, language))] if titles else []
    return replace(past, warnings=warnings), stock


def _may_quote_others(parent: Debate) -> bool:
    return parent.parent_id is not None or any(warning.code == "outside_closed" for warning in parent.warnings)


def _in_place_of(titles: list[str], language: str | None) -> Document:
    """Being an attachment, it closes the outside tools as the files would, here and in every later follow-up."""
    return Document(
        title=_say("no_text_title", language),
        address=NO_TEXT,
        text=_say("no_text", language, titles=one_line("; ".join(titles), 600)),
        caveats=[_say("no_text_caveat", language)],
    )


def _uncited(past: EarlierDebate) -> EarlierDebate:
    """The new debate gives the same numbers to other sources."""
    names = ("summary", "report", "dissent")
    return past.model_copy(update={name: CITATION.sub("", getattr(past, name)) for name in names})
