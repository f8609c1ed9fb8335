"""`review`: every seat lists its findings, code locates and merges them, and the others check the lone ones."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel

from hemicycle.core.details import Details, ReviewDetails
from hemicycle.core.errors import InputError, Option
from hemicycle.core.events import VerdictReached
from hemicycle.core.locale import Locale, detect
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.core.request import About, Request
from hemicycle.core.source import Document, Held
from hemicycle.core.text import one_line
from hemicycle.protocols.base import Protocol
from hemicycle.protocols.review.display import ReviewDisplay
from hemicycle.protocols.shared.casting import Cast, Casting
from hemicycle.rules.privacy import may_be_pasted

if TYPE_CHECKING:
    from hemicycle.floor.floor import Floor
    from hemicycle.floor.speech import Speech
    from hemicycle.protocols.shared.estimate import Extent, Setting
    from hemicycle.rules.library import Library

_NAMED = 3
_PASTED = "pasted text"
_LEAD = re.compile(r"(?!diff |--- |```)[^\n]{1,500}(?:[:?]\s*\n|\s*\n(?=diff --git |--- |```))")
"""The line with which a user introduces what they paste."""
_FENCED = re.compile(r"\A\s*```[\w+-]*\n(.*\n)```\s*\Z", re.DOTALL)


class ReviewOptions(BaseModel):
    diff: Annotated[
        str | None, About("A git range, such as main...HEAD.", metavar="RANGE", scope="some", local=True)
    ] = None
    staged: Annotated[bool, About("The staged changes.", scope="some", local=True)] = False
    no_cross_check: Annotated[
        bool, About("Skip the step in which models check each other's findings.", scope="some")
    ] = False


class ReviewProtocol(Protocol):
    name = "review"
    job = "review"
    summary = "faults in a diff or a document"
    Options = ReviewOptions
    display = ReviewDisplay()
    needs_question = False
    adds_to_earlier_sources = False

    async def run(self, floor: "Floor") -> VerdictReached:
        from hemicycle.protocols.review.run import Review

        return await Review(floor, cross_check=self._cross_checks(floor.plan)).run()

    def speeches(self, setting: "Setting", extent: "Extent") -> Iterator["Speech[Any]"]:
        from hemicycle.protocols.review.run import planned_speeches

        return planned_speeches(setting, extent, cross_check=self._cross_checks(setting.plan))

    def check(self, request: Request) -> None:
        options = self.options(request)
        if options.diff is not None and options.staged:
            raise InputError("Give either ", Option("diff"), " or ", Option("staged"), ", not both.")
        if request.judge:
            raise InputError("A review has no judge. Leave out ", Option("judge"), ".")

    def local_material(self, request: Request) -> Sequence[Held]:
        from hemicycle.documents.git import changes

        options = self.options(request)
        if request.file and options.diff is None and not options.staged:
            return ()
        return changes(options.diff, staged=options.staged, whole_repository=not request.no_tools)

    def with_sources(self, request: Request, library: "Library", language: str | None) -> Request:
        """Without a question, it asks to review the material by name, in the language of a document.

        Without attachments, the material is what was pasted as the question.
        """
        from hemicycle.protocols.review.locating import is_prose
        from hemicycle.protocols.review.material import material_of

        if not library.documents and may_be_pasted(request.question):
            lead = _LEAD.match(request.question)
            text = request.question[lead.end() if lead else 0 :]
            library.add(Document(title=_PASTED, address=_PASTED, text=_FENCED.sub(r"\1", text), has_lines=True))
            request = request.model_copy(update={"question": lead[0].strip() if lead else ""})
        documents = [one for one in library.documents.values() if one.kind == "attachment"]
        if not documents:
            raise InputError("There is nothing to review. Give a diff or a document with ", Option("file"), ".")
        if request.question:
            return request
        material = material_of(library)
        prose = language is None and is_prose(documents[0]) and not (material.files or material.unparsed)
        guessed = detect(" ".join(documents[0].text[:5000].split())) if prose else None
        names = ", ".join(
            [*(one_line(one.title, 80) for one in documents[:_NAMED]), *["…"] * (len(documents) > _NAMED)]
        )
        question = Locale(language or guessed).say("review_question", names=names)
        return request.model_copy(
            update={"question": question, "language": request.language or language or guessed or "en"}
        )

    def has_judge(self, request: Request) -> bool:
        return False

    def cast(self, casting: Casting) -> Cast:
        return Cast(super().cast(casting).seats, [])

    def audience(self, plan: Plan) -> list[ModelSpec]:
        """It cuts the material itself, and no notes are taken."""
        return []

    def first_details(self, plan: Plan) -> Details:
        return ReviewDetails(cross_check=self._cross_checks(plan))

    def _cross_checks(self, plan: Plan) -> bool:
        return not self.options(plan.request).no_cross_check


PROTOCOL = ReviewProtocol()
