"""`hypothesis`: an empiricist and a rationalist argue for a fixed number of rounds, and judges grade the claim."""

from itertools import combinations, product
from typing import cast

from hemicycle.core.blocks import Roster, listed
from hemicycle.core.debate import Debate
from hemicycle.core.details import HypothesisDetails
from hemicycle.core.errors import InputError
from hemicycle.core.locale import Locale, say
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.request import Mode, Request
from hemicycle.core.settings import Settings
from hemicycle.core.verdict import SIDE_OF, STANCES, Ruling
from hemicycle.protocols.base import Decision
from hemicycle.protocols.debate import DebateDisplay
from hemicycle.protocols.shared.casting import Cast, Casting, personas_of
from hemicycle.protocols.shared.templates import role
from hemicycle.protocols.stepped import SteppedProtocol, Steps
from hemicycle.rules.grades import shared_maker


class HypothesisDisplay(DebateDisplay):
    def decision(self, debate: Debate, locale: Locale) -> Decision:
        """The action that the grade allows, and each judge's vote."""
        ruling = debate.verdict.ruling if debate.verdict else None
        if ruling is None:
            return Decision()
        standing = f"{locale.say(f'grade_{ruling.grade.lower()}')} {locale.say(f'action_{ruling.action}')}"
        return Decision(standing, listed(locale, judges=_judge_lines(ruling, locale, Roster(debate.participants))))

    def answer(self, stored: str, locale: Locale) -> str:
        return _in_words(stored, locale)

    def dissent(self, debate: Debate, locale: Locale) -> str:
        """It was stored with the grade's code, in the debate's language."""
        stored = super().dissent(debate, locale)
        for judge, grade in product(cast(HypothesisDetails, debate.details).judges, SIDE_OF):
            head = say("judges_dissent", debate.language, model=judge, grade=grade, case="")
            if stored.startswith(head):
                named = {"model": Roster(debate.participants).model(judge), "grade": _in_words(grade, locale)}
                return say("judges_dissent", locale.language, **named, case=stored.removeprefix(head))
        return stored


class HypothesisProtocol(SteppedProtocol):
    name = "hypothesis"
    job = "test a claim"
    summary = "tried and graded"
    takes = ("rounds", "repeats")
    display = HypothesisDisplay()
    hears_every_judge = True
    judges_places = ("verdict",)

    def steps(self) -> Steps:
        from hemicycle.protocols.hypothesis import run

        return run

    def check(self, request: Request) -> None:
        if len(request.models) not in (0, 2):
            raise InputError(
                f"A hypothesis takes 2 models and got {len(request.models)}. Name the empiricist, then the rationalist."
            )

    def prepare(self, request: Request) -> Request:
        return request.model_copy(update={"choices": list(STANCES)})

    def choose(self, models: list[ModelSpec]) -> list[ModelSpec]:
        """The first two that are from different makers."""
        pairs = list(combinations(models, 2))
        pair = next((pair for pair in pairs if not shared_maker(pair)), pairs[0])
        if problem := shared_maker(pair):
            raise InputError(problem)
        return list(pair)

    def cast(self, casting: Casting) -> Cast:
        seats = []
        for label, name, model in zip("AB", ("empiricist", "rationalist"), casting.models, strict=True):
            seats.append(Seat(model=model, label=label, persona=role(self.name, name, casting.language).persona))
        judges = {judge.id: judge for judge in casting.judges}
        return Cast(seats, [Seat(model=model, role="judge") for model in judges.values()])

    def rounds(self, request: Request, settings: Settings, mode: Mode, *, small: bool) -> int:
        return request.rounds or settings.hypothesis.rounds

    def measured_options(self, plan: Plan) -> dict[str, object]:
        return {"personas": personas_of(plan), **super().measured_options(plan)}


def _in_words(code: str, locale: Locale) -> str:
    return locale.say(f"code_{code.lower().replace(' ', '_')}") if code in (*SIDE_OF, *STANCES) else code


def _judge_lines(ruling: Ruling, locale: Locale, roster: Roster) -> list[str]:
    def worded(grade: str | None) -> str:
        return _in_words(grade, locale) if grade else locale.say("no_judgment")

    return [
        locale.say("pair", name=roster.name(vote.judge), value=worded(vote.grade))
        + (f" ({', '.join(map(worded, vote.grades))})" if len(vote.grades) > 1 else "")
        for vote in ruling.votes
    ]


PROTOCOL = HypothesisProtocol()
