"""`poll`: blind cards from two seats, then from more until the answer is sure enough. No judge."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from hemicycle.core.blocks import Roster
from hemicycle.core.debate import Debate, Estimate, Phase
from hemicycle.core.details import Details, PollDetails
from hemicycle.core.errors import InputError, Option
from hemicycle.core.locale import Locale
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.core.request import Mode, Request
from hemicycle.core.settings import Settings
from hemicycle.protocols.base import Display
from hemicycle.protocols.shared.casting import Cast, Casting, judging, most_rounds, personas_of
from hemicycle.protocols.stepped import SteppedProtocol, Steps

if TYPE_CHECKING:
    from hemicycle.floor.speech import Speech
    from hemicycle.protocols.shared.estimate import Extent


class PollDisplay(Display):
    longest_run = "every seat"

    def is_judged(self, details: Details) -> bool:
        return isinstance(details, PollDetails) and details.escalated

    def vote_notes(self, debate: Debate, locale: Locale) -> list[str]:
        details = cast(PollDetails, debate.details)
        if details.escalated:
            return [_escalation_line(details, locale)]
        return [locale.say("seats_asked", asked=len(details.asked), seats=len(debate.participants))]

    def stages(self, details: Details) -> list[Phase]:
        return super().stages(details) if self.is_judged(details) else ["opening", "verdict"]

    def progress_lines(
        self, before: Details, after: Details, locale: Locale, roster: Roster
    ) -> Iterator[tuple[str, bool]]:
        if isinstance(after, PollDetails) and after.escalated:
            yield _escalation_line(after, locale), False

    def course(self, estimate: Estimate, locale: Locale) -> tuple[str, str]:
        further = f"; if it falls short, at most {locale.count('round', estimate.max_rounds)}" if estimate.judge else ""
        return "Protocol", f"poll: seats are asked in the order above, as needed{further}"


class PollProtocol(SteppedProtocol):
    name = "poll"
    job = "label"
    summary = "a cheap vote"
    takes = (
        "min_probability",
        "ask_all",
        "escalate",
        "rounds",
        "decide",
        "choices",
        "schema",
        "tolerance",
        "calibration",
    )
    display = PollDisplay()
    judges_places = ("verdict",)

    def steps(self) -> Steps:
        from hemicycle.protocols.poll import run

        return run

    def check(self, request: Request) -> None:
        for name in () if request.escalate else ("judge", "rounds", "decide"):
            if getattr(request, name):
                cause = "A poll has no judge and no rounds. Leave out "
                raise InputError(cause, Option(name), ", or add ", Option("escalate"), ".")

    def has_judge(self, request: Request) -> bool:
        return request.escalate

    def cast(self, casting: Casting) -> Cast:
        """Seats in the order in which they are asked: the calibration's, or each maker once before any comes again."""
        models, calibration = casting.models, casting.calibration

        def rank(model: ModelSpec) -> int:
            if calibration:
                return calibration.models.index(model.id)
            return sum(other.maker == model.maker for other in models[: models.index(model)])

        seats = super().cast(replace(casting, models=sorted(models, key=rank))).seats
        return Cast(seats, judging(models, casting.judges) if casting.judges else [])

    def rounds(self, request: Request, settings: Settings, mode: Mode, *, small: bool) -> int:
        return most_rounds(request, settings, mode, small=small) if request.escalate else 0

    def must_fit(self, speeches: Callable[["Extent"], Iterable["Speech[Any]"]]) -> Iterable["Speech[Any]"]:
        """A usual poll leaves some seats unasked."""
        return speeches("most")

    def measured_options(self, plan: Plan) -> dict[str, object]:
        return {"personas": personas_of(plan)}


def _escalation_line(details: PollDetails, locale: Locale) -> str:
    """Without the poll's probability, which a reader would take for the verdict's."""
    if details.probability is None or details.min_probability is None:
        return locale.say("escalated_split")
    return locale.say("escalated_short", target=locale.figure(100 * details.min_probability))


PROTOCOL = PollProtocol()
