"""`debate`: a blind opening, rounds of challenges until the panel settles, then a judge."""

from collections.abc import Callable, Iterable
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

from hemicycle.core.debate import Estimate
from hemicycle.core.errors import InputError, Option
from hemicycle.core.locale import Locale
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Persona, Plan, Seat
from hemicycle.core.request import Mode, Request
from hemicycle.core.settings import Settings
from hemicycle.core.text import one_line
from hemicycle.protocols.base import Display
from hemicycle.protocols.shared import templates
from hemicycle.protocols.shared.casting import Cast, Casting, judging, most_rounds, personas_of
from hemicycle.protocols.stepped import SteppedProtocol, Steps

if TYPE_CHECKING:
    from hemicycle.floor.speech import Speech
    from hemicycle.protocols.shared.estimate import Extent


class DebateDisplay(Display):
    has_modes = True

    def course(self, estimate: Estimate, locale: Locale) -> tuple[str, str]:
        return "Mode", f"{estimate.mode}, an opening and at most {locale.count('round', estimate.max_rounds)}"


class DebateProtocol(SteppedProtocol):
    name = "debate"
    job = "decide"
    summary = "models argue"
    takes = ("mode", "persona", "rounds", "decide", "choices", "schema", "tolerance", "calibration", "web", "allow")
    display = DebateDisplay()
    seats_call_tools = True
    judges_places = ("verdict",)

    def steps(self) -> Steps:
        from hemicycle.protocols.debate import run

        return run

    def cast(self, casting: Casting) -> Cast:
        seats = _seats(casting.models, casting.request, casting.before, casting.language)
        return Cast(seats, judging(casting.models, casting.judges))

    def rounds(self, request: Request, settings: Settings, mode: Mode, *, small: bool) -> int:
        return most_rounds(request, settings, mode, small=small)

    def must_fit(self, speeches: Callable[["Extent"], Iterable["Speech[Any]"]]) -> Iterable["Speech[Any]"]:
        """A seat's prompts only grow, so its last one decides."""
        return {(speech.seat.id, speech.closing): speech for speech in speeches("usual")}.values()

    def measured_options(self, plan: Plan) -> dict[str, object]:
        return {"personas": personas_of(plan), **super().measured_options(plan)}


def _seats(models: list[ModelSpec], request: Request, before: Plan | None, language: str | None) -> list[Seat]:
    ids = [model.id for model in models]
    chosen: dict[str, Persona] = (
        {seat.id: seat.persona for seat in before.seats if seat.id in ids}
        if before and before.request.protocol == "debate"
        else {}
    )
    for model_id, text in request.persona.items():
        if model_id not in ids:
            cause = f" names {one_line(model_id, 80)!r}, which is not on the panel. Name one of: {', '.join(ids)}."
            raise InputError(Option("persona"), cause)
        if not text:
            raise InputError(
                f"The persona of {model_id} is empty. Describe one, or use one of: {', '.join(templates.IDS)}."
            )
        chosen[model_id] = templates.chosen(text, language)
    taken = {given.id for given in chosen.values()}
    in_turn = (templates.built_in(persona_id, language) for persona_id in templates.IDS if persona_id not in taken)
    return [
        Seat(model=model, label=label, persona=chosen.get(model.id) or next(in_turn))
        for label, model in zip(ascii_uppercase, models, strict=False)
    ]


PROTOCOL = DebateProtocol()
