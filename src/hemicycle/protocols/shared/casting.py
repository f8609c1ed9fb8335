"""Who sits where, and for how many rounds: seats and judges, or roles shared among models by tier and by maker."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hemicycle.core.calibration import Calibration
from hemicycle.core.models import ModelSpec, Tier
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.request import Mode, Request
from hemicycle.core.settings import Settings
from hemicycle.core.text import digest
from hemicycle.protocols.shared.templates import role

_ROUNDS: dict[Mode, int] = {"standard": 5, "parallel": 3, "blitz": 1}
_NEAREST: dict[Tier, tuple[Tier, ...]] = {
    "fast": ("fast", "standard", "strong"),
    "standard": ("standard", "strong", "fast"),
    "strong": ("strong", "standard", "fast"),
}


@dataclass(frozen=True)
class Casting:
    request: Request
    models: list[ModelSpec]
    judges: list[ModelSpec]
    """Where models share roles, only those that the user named."""
    seed: int
    language: str | None
    calibration: Calibration | None
    before: Plan | None
    """That of the debate which this one follows up."""


@dataclass
class Cast:
    seats: list[Seat]
    judges: list[Seat]
    reviewers: list[Seat] = field(default_factory=list)


def share_roles(
    casting: Casting,
    roles: Sequence[str],
    concluding: str,
    rivals: Mapping[str, Sequence[str]],
    letters: Mapping[str, str] | None = None,
) -> Cast:
    """`rivals` gives, for a role, those that should come from other makers. Roles with `letters` give opinions."""
    protocol, letters = casting.request.protocol, letters or {}
    chosen: dict[str, ModelSpec] = {concluding: casting.judges[0]} if casting.judges else {}
    # Opinions first, since it is their differences that matter most.
    for name in sorted(roles, key=lambda name: name not in letters):
        apart = [chosen[rival] for rival in rivals.get(name, ()) if rival in chosen]
        tier = role(protocol, name, casting.language).tier
        chosen.setdefault(name, pick(casting.models, tier, apart, list(chosen.values()), opinion=name in letters))

    def seat(name: str, model: ModelSpec) -> Seat:
        persona = role(protocol, name, casting.language).persona
        return Seat(model=model, role=name, label=letters.get(name, ""), persona=persona)

    stand_ins = {model.id: model for model in (chosen[concluding], *casting.judges, *by_strength(casting.models))}
    return Cast([seat(name, chosen[name]) for name in roles], [seat(concluding, model) for model in stand_ins.values()])


def judging(models: Sequence[ModelSpec], judges: Sequence[ModelSpec]) -> list[Seat]:
    """The judges, then the seats that can stand in for them."""
    return [Seat(model=model, role="judge") for model in {m.id: m for m in (*judges, *by_strength(models))}.values()]


def pick(
    pool: Sequence[ModelSpec], tier: Tier, apart: Sequence[ModelSpec], busy: Sequence[ModelSpec], *, opinion: bool
) -> ModelSpec:
    if not opinion and all(model.small for model in pool):
        # Of small models only the strongest can do more than give an opinion.
        return by_strength(pool)[0]

    def unfitness(model: ModelSpec) -> tuple[int, ...]:
        return (
            model.small and not opinion,
            sum(other.maker == model.maker for other in apart),
            apart.count(model),
            _NEAREST[tier].index(model.tier),
            sum(other.maker == model.maker for other in busy),
            busy.count(model),
        )

    return min(pool, key=unfitness)


def by_strength(models: Sequence[ModelSpec]) -> list[ModelSpec]:
    return sorted(models, key=lambda model: (model.small, _NEAREST["strong"].index(model.tier)))


def most_rounds(request: Request, settings: Settings, mode: Mode, *, small: bool) -> int:
    chosen = settings.debate.rounds.get(mode) or (None if mode == "blitz" else settings.defaults.rounds)
    # Small models give up right answers under pressure.
    return request.rounds or chosen or (1 if small else _ROUNDS[mode])


def personas_of(plan: Plan) -> str:
    personas = sorted((seat.id, seat.persona.description) for seat in plan.seats if seat.persona.description)
    return digest(json.dumps(personas)) if personas else ""
