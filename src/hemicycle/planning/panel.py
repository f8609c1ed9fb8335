"""Chooses seats and a judge when the user names none."""

from collections.abc import Callable, Sequence

from hemicycle.core import limits
from hemicycle.core.model_spec import RESIDENCIES, ModelSpec
from hemicycle.models import served
from hemicycle.models.catalogue import Catalogue

Admits = Callable[[ModelSpec], bool]

_SEATS = 3
_FOR_A_SEAT = ("standard", "strong", "fast")
_FOR_A_JUDGE = ("strong", "standard", "fast")


async def default_seats(catalogue: Catalogue, admits: Admits) -> list[ModelSpec]:
    """From the models that the keys reach; else from Ollama's; else the embedded ones."""
    usable = [model for model in catalogue.usable_by_default() if admits(model)]
    embedded = [model for model in usable if model.provider == "local" and not catalogue.is_own(model.id)]
    reached = [model for model in usable if model not in embedded]
    if len(reached) < limits.MIN_SEATS:
        reached += [model for model in map(catalogue.spec, await served.in_ollama(catalogue)) if admits(model)]
    return pick_seats(reached if len(reached) >= limits.MIN_SEATS else [*reached, *embedded])


def pick_seats(models: Sequence[ModelSpec]) -> list[ModelSpec]:
    """One model from each of three makers; with one maker, two of its models, keeping its strongest to judge."""
    makers = list(dict.fromkeys(model.maker for model in models))[:_SEATS]
    seats = [min((m for m in models if m.maker == maker), key=lambda m: _FOR_A_SEAT.index(m.tier)) for maker in makers]
    others = [model for model in models if model not in seats]
    if len(seats) < limits.MIN_SEATS and others:
        seats.append(min(others, key=lambda model: (model.tier == seats[0].tier, model.tier == "strong")))
    return seats


def default_judge(catalogue: Catalogue, seats: Sequence[ModelSpec], admits: Admits) -> ModelSpec:
    """A model with no seat if there is one, and the strongest seat if not."""
    free, makers = _unseated(catalogue, seats, admits), {seat.maker for seat in seats}
    return min(free, key=lambda m: (_FOR_A_JUDGE.index(m.tier), m.maker in makers)) if free else by_strength(seats)[0]


def other_tiers(catalogue: Catalogue, seats: Sequence[ModelSpec], admits: Admits) -> list[ModelSpec]:
    """For a protocol of roles: a model of each tier that a seat's maker also has."""
    makers, seated = {seat.maker for seat in seats}, {(seat.maker, seat.tier) for seat in seats}
    more: dict[tuple[str, str], ModelSpec] = {}
    for model in _unseated(catalogue, seats, admits):
        if model.maker in makers and (model.maker, model.tier) not in seated:
            more.setdefault((model.maker, model.tier), model)
    return list(more.values())


def _unseated(catalogue: Catalogue, seats: Sequence[ModelSpec], admits: Admits) -> list[ModelSpec]:
    """The question goes nowhere that the seats do not already send it, except to a model that the user has set up."""
    widest = max(RESIDENCIES.index(seat.residency) for seat in seats)
    services = {(seat.provider, seat.base_url) for seat in seats if seat.provider != "local"}
    seated = {(seat.provider, seat.base_url, seat.name) for seat in seats}
    offline = all(seat.provider in ("local", "scripted") for seat in seats)
    return [
        model
        for model in ([] if offline else catalogue.usable_by_default({seat.provider for seat in seats}))
        if (catalogue.is_own(model.id) or (model.provider, model.base_url) in services)
        and (model.provider, model.base_url, model.name) not in seated
        and RESIDENCIES.index(model.residency) <= widest
        and not model.small
        and admits(model)
    ]


def by_strength(models: Sequence[ModelSpec]) -> list[ModelSpec]:
    return sorted(models, key=lambda model: (model.small, _FOR_A_JUDGE.index(model.tier)))
