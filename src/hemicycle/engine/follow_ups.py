"""What comes before a question, stored here or imported, and which of its restrictions the question inherits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hemicycle.core.debate import Debate, Notice
from hemicycle.core.details import ReviewDetails
from hemicycle.core.errors import Action, StateError
from hemicycle.core.locale import Phrasebook
from hemicycle.core.plan import EarlierDebate, Plan
from hemicycle.core.request import Request
from hemicycle.core.settings import Defaults
from hemicycle.core.source import Document
from hemicycle.core.text import one_line
from hemicycle.engine.options import File
from hemicycle.engine.sources import NO_TEXT, Masking, StartingSources, starting_sources
from hemicycle.protocols.registry import protocol_named
from hemicycle.rules.citations import CITATION
from hemicycle.rules.privacy import has_pasted_text, may_be_pasted
from hemicycle.tools.toolbox import Toolbox

_WARNING = "attachments_not_imported"
_say = Phrasebook("imported").say


@dataclass(frozen=True)
class Past:
    """The debate that a question follows up, or a conversation."""

    earlier: Sequence[EarlierDebate] = ()
    parent: Debate | None = None
    plan: Plan | None = None
    """The parent's, unless it was imported."""
    warnings: Sequence[Notice] = ()
    foreign: bool = False
    """It holds text that may have come from anywhere, as a chat's history does."""
    template: str = ""

    @property
    def pasted(self) -> bool:
        """Whether it may hold pasted material. A verdict can quote what its debate was given."""
        return (
            self.foreign
            or bool(self.plan and self.plan.pasted)
            or bool(self.parent and (has_pasted_text(self.parent.request) or answered_with_material(self.parent)))
            or any(may_be_pasted(past.question) for past in self.earlier)
        )


def answered_with_material(debate: Debate) -> bool:
    return any(may_be_pasted(reply.answer) for reply in debate.user_answers)


def as_earlier(debate: Debate) -> EarlierDebate:
    if debate.verdict is None:
        finishing = Action("answer" if debate.status == "paused" else "resume", debate.id)
        raise StateError("That debate has no verdict to follow up. Finish it with ", finishing, ".")
    said = debate.verdict.model_dump(include={"answer", "summary", "report", "dissent"})
    if isinstance(debate.details, ReviewDetails):
        # Those that are fixed are kept so that their ids are not given again.
        gone = [one.model_copy(update={"status": "refuted"}) for one in debate.details.fixed]
        lines = [
            f"{one.id} ({one.severity}, {one.status}): {one.title}. {one.detail}" for one in debate.verdict.findings
        ]
        said |= {
            "findings": [*debate.verdict.findings, *debate.details.unseen, *gone],
            "files": debate.details.files,
            "report": "\n".join(lines),
        }
    return EarlierDebate(
        question=debate.question,
        clarifications=[f"{reply.question} {reply.answer}" for reply in debate.user_answers],
        **said,
    )


def restricted_like(parent: Debate, request: Request, defaults: Defaults) -> Request:
    """The request under each restriction of its parent that it does not itself replace."""
    before = parent.request
    toolless = before.no_tools or parent.mode == "blitz"
    inherited: dict[str, object] = {
        "private": request.private or parent.private,
        "no_tools": request.no_tools or (toolless and not (request.web or request.allow)),
    }
    if (
        before.require_sources
        and request.require_sources is None
        and "require_sources" in protocol_named(request.protocol).takes
    ):
        inherited["require_sources"] = True
    # A limit that was wider than the usual one restricted nothing, and was meant for that debate.
    if before.budget and not request.budget and before.budget <= (defaults.budget or defaults.spending_limit):
        inherited["budget"] = before.budget
    if before.deadline and not request.deadline and before.deadline <= (defaults.deadline or before.deadline):
        inherited["deadline"] = before.deadline
    return request.model_copy(update=inherited)


def cannot_go_on(debate: Debate) -> StateError:
    return StateError(
        f"Debate {debate.id[:8]} was imported unfinished and cannot go on: an export lacks the data needed to resume "
        "it. Resume it where it first ran, or ask its question again."
    )


async def following(
    parent: Debate, request: Request, files: Sequence[File], defaults: Defaults, toolbox: Toolbox, masking: Masking
) -> tuple[Past, StartingSources]:
    """A follow-up keeps what the archive closed. It inherits nothing that the archive opened: anyone can write one."""
    if parent.verdict is None:
        raise StateError(f"Debate {parent.id[:8]} was imported with no verdict to follow up. Ask its question again.")
    language = request.language or parent.language
    titles = [source.title for source in parent.sources if source.kind == "attachment"]
    inherited = {"S1": _in_place_of(titles, language)} if titles else {}
    starting = await starting_sources(request, files, defaults, toolbox, None, inherited, masking)
    # An archive does not say what its own parents were given, and its verdict can quote them.
    past = Past([masking.earlier(_uncited(as_earlier(parent)))], parent, foreign=_may_quote_others(parent))
    material = starting.library.documents or past.pasted or has_pasted_text(request)
    if not (starting.privacy.private or material or request.allow):
        # Here every tool would be admitted, so the earlier list can only narrow them.
        starting = replace(starting, privacy=replace(starting.privacy, allow=parent.request.allow))
    warnings = [Notice(code=_WARNING, message=_say(_WARNING, language))] if titles else []
    return replace(past, warnings=warnings), starting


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
