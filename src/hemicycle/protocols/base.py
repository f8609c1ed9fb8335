"""What a protocol is. The engine and the interfaces know protocols only through these two classes.

docs/guides/write-a-protocol.md explains them. They are provisional: a later release may change them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from hemicycle.core import limits
from hemicycle.core.blocks import Roster, Section, ShownTurn
from hemicycle.core.debate import Debate, Estimate, Phase, Turn
from hemicycle.core.details import CustomDetails, Details
from hemicycle.core.events import VerdictReached
from hemicycle.core.locale import Locale
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.request import Mode, Request
from hemicycle.core.settings import Settings
from hemicycle.core.source import Held
from hemicycle.protocols.shared.casting import Cast, Casting, judging

if TYPE_CHECKING:
    from hemicycle.floor.floor import Floor
    from hemicycle.floor.speech import Speech
    from hemicycle.protocols.shared.estimate import Extent, Setting
    from hemicycle.rules.library import Library


@dataclass(frozen=True)
class Decision:
    """How the answer was reached."""

    standing: str | None = None
    """One line under the answer. None gives the vote's own."""
    sections: Sequence[Section] = ()
    """They come before the vote."""
    with_vote: bool = True
    body: Sequence[Section] | None = None
    """It takes the place of the summary, the judge's report and its lists of points."""


class Display:
    """What a protocol adds to every report, and to the view of a running debate. It writes in `locale`'s language."""

    longest_run = "every round"
    """What the worst case of an estimate counts."""
    has_modes = False
    """Whether a report names the mode, and not the protocol."""

    has_answers = True
    """Whether seats hold answers, whose course over the rounds is worth a table."""

    def decision(self, debate: Debate, locale: Locale) -> Decision:
        """Without a verdict, only its sections are shown."""
        return Decision()

    def sections(self, debate: Debate, locale: Locale) -> list[Section]:
        """They follow the judge's report."""
        return []

    def brief_sections(self, debate: Debate, locale: Locale) -> list[Section]:
        """The same, for a terminal's screen or an agent."""
        return self.sections(debate, locale)

    def short_version(self, debate: Debate) -> str:
        """Markdown that takes the place of the summary and the advice."""
        return ""

    def is_judged(self, details: Details) -> bool:
        """Whether a model writes the verdict."""
        return True

    def answer(self, stored: str, locale: Locale) -> str:
        """A seat's answer or the verdict's, where the protocol has fixed codes for them."""
        return stored

    def dissent(self, debate: Debate, locale: Locale) -> str:
        """The verdict's own account of it, in Markdown."""
        return debate.verdict.dissent if debate.verdict else ""

    def vote_notes(self, debate: Debate, locale: Locale) -> list[str]:
        return []

    def turn(self, shown: ShownTurn, turn: Turn, debate: Debate, locale: Locale) -> ShownTurn:
        """A turn as the transcript shows it."""
        return shown

    def gist(self, data: dict[str, Any], locale: Locale) -> str:
        """A few words for a turn that is no card, from its typed reply."""
        return ""

    def report_so_far(self, written: Mapping[str, str]) -> str | None:
        """From what is being written in each place. None if the report cannot be read before it is whole."""
        return None

    def refuted_in(self, text: str, debate: Debate) -> list[str]:
        """What this text states that was later refuted."""
        return []

    def stages(self, details: Details) -> list[Phase]:
        """The phases that a running debate is expected to go through, apart from the reading of attachments."""
        return ["opening", "debate", "verdict"]

    def progress_lines(
        self, before: Details, after: Details, locale: Locale, roster: Roster
    ) -> Iterable[tuple[str, bool]]:
        """What a change of the details tells someone who is watching: lines, each with whether it is alarming."""
        return ()

    def course(self, estimate: Estimate, locale: Locale) -> tuple[str, str]:
        """A label and a line for `--dry-run`."""
        return "Protocol", estimate.protocol


class NoOptions(BaseModel):
    pass


class Protocol(ABC):
    """By default each model has one seat, and there is a judge."""

    name: str
    """Up to 20 lower-case letters, digits and hyphens."""
    job: str = ""
    """What people use it for, as a verb: "decide", "write"."""
    summary: str
    """A few words for --help and for agents."""
    takes: Collection[str] = ()
    """The options of `Request` that not every protocol takes, and this one does."""
    Options: type[BaseModel] = NoOptions
    """Its own options, each with a default and a `description`."""
    display = Display()
    seated = True
    """False if models share roles, so that one model is enough."""
    hears_every_judge = False
    """False if the judges after the first only stand in for it."""
    needs_sources = False
    """Whether it would be pointless with nothing attached and no search."""
    seats_call_tools = False
    """False if only code calls them."""
    judges_places: tuple[str, ...] = ()
    """How the places of the verdict's speeches begin. With none, its debates cannot be judged again."""
    needs_question = True
    """If not, `with_sources` must give one."""
    adds_to_earlier_sources = True
    """False if the attachments of a follow-up take the place of the earlier ones."""

    @abstractmethod
    async def run(self, floor: "Floor") -> VerdictReached | None:
        """It is run again from the top after a stop. Whatever went through the floor is then replayed, not repeated."""

    @abstractmethod
    def speeches(self, setting: "Setting", extent: "Extent") -> Iterable["Speech[Any]"]:
        """Those that `run` would ask for, which the estimate prices and a budget must be able to hold."""

    def options(self, request: Request) -> Any:
        """The values of its own options, as an `Options`."""
        return self.Options.model_validate(request.model_extra or {})

    def check(self, request: Request) -> None:  # noqa: B027
        """Raise InputError for options that do not go together."""

    def prepare(self, request: Request) -> Request:
        """The request as it is stored."""
        return request

    def local_material(self, request: Request) -> Sequence[Held]:
        """What it attaches from the caller's own machine. It is called there, and never on a server."""
        return ()

    def with_sources(self, request: Request, library: "Library", language: str | None) -> Request:
        """The request once its attachments are read. `language` is None if nothing sets it."""
        return request

    def fewest_models(self, request: Request) -> int:
        return limits.MIN_SEATS if self.seated else 1

    def has_judge(self, request: Request) -> bool:
        return True

    def choose(self, models: list[ModelSpec]) -> list[ModelSpec]:
        """Among the models that were named, or those of the default panel."""
        return models

    def cast(self, casting: Casting) -> Cast:
        seats = [Seat(model=model, label=label) for label, model in zip(ascii_uppercase, casting.models, strict=False)]
        return Cast(seats, judging(casting.models, casting.judges))

    def rounds(self, request: Request, settings: Settings, mode: Mode, *, small: bool) -> int:
        """The most, after the opening. `small` says that all the models are."""
        return 0

    def audience(self, plan: Plan) -> list[ModelSpec]:
        """The models that are shown the attachments whole, or else through notes."""
        return [seat.model for seat in (*plan.seats, *plan.judges[:1])]

    def first_details(self, plan: Plan) -> Details:
        return CustomDetails(protocol=self.name, judge=plan.judges[0].id if plan.judges else "")

    def must_fit(self, speeches: Callable[["Extent"], Iterable["Speech[Any]"]]) -> Iterable["Speech[Any]"]:
        """A question is refused if one of these would not fit its model's window."""
        return speeches("usual")

    def measured_options(self, plan: Plan) -> dict[str, object]:
        """Those that bear on how often its answers are right. A calibration holds only while they are the same."""
        return {"mode": plan.mode, "rounds": plan.rounds, "decide": plan.decide, **(plan.request.model_extra or {})}
