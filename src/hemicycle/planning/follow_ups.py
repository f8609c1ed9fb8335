"""What comes before a question, and which of its restrictions the question inherits."""

from collections.abc import Sequence
from dataclasses import dataclass

from hemicycle.core.debate import Debate, Notice
from hemicycle.core.errors import StateError
from hemicycle.core.plan import EarlierDebate, Plan
from hemicycle.core.request import SEATED, Request
from hemicycle.core.settings import Defaults
from hemicycle.rules.privacy import has_pasted_text, may_be_pasted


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
        verb = "answer" if debate.status == "paused" else "resume"
        raise StateError(
            f"That debate has no verdict to follow up. Finish it with `hemicycle debate {verb} {debate.id[:8]}`."
        )
    return EarlierDebate(
        question=debate.question,
        clarifications=[f"{reply.question} {reply.answer}" for reply in debate.user_answers],
        **debate.verdict.model_dump(include={"answer", "summary", "report", "dissent"}),
    )


def restricted_like(parent: Debate, request: Request, defaults: Defaults) -> Request:
    """The request under each restriction of its parent that it does not itself replace."""
    before = parent.request
    toolless = before.no_tools or parent.mode == "blitz"
    inherited: dict[str, object] = {
        "private": request.private or parent.private,
        "no_tools": request.no_tools or (toolless and not (request.web or request.allow)),
    }
    if before.require_sources and request.require_sources is None and request.protocol not in SEATED:
        inherited["require_sources"] = True
    # A limit that was wider than the usual one restricted nothing, and was meant for that debate.
    if before.budget and not request.budget and before.budget <= (defaults.budget or defaults.spending_limit):
        inherited["budget"] = before.budget
    if before.deadline and not request.deadline and before.deadline <= (defaults.deadline or before.deadline):
        inherited["deadline"] = before.deadline
    return request.model_copy(update=inherited)
