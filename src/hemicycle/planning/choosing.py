"""Turns the models that a user named, or did not, into those that may be called."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from hemicycle.core import limits
from hemicycle.core.errors import InputError
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.core.request import SEATED, Request
from hemicycle.core.text import one_line
from hemicycle.models import scripted
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.served import inspected
from hemicycle.planning import panel
from hemicycle.rules.makers import shared_maker

_CALLED = {
    "debate": "A debate",
    "council": "A council",
    "hypothesis": "A hypothesis",
    "research": "Research",
    "poll": "A poll",
}


async def choose_models(
    request: Request, catalogue: Catalogue, before: Plan | None, *, private: bool, budgeted: bool
) -> tuple[list[ModelSpec], list[ModelSpec]]:
    """The seats' models, or the pool that shares the roles; and the judges, of which a pool may have none."""
    defaults, debating = catalogue.settings.defaults, request.protocol in SEATED

    def admits(model: ModelSpec) -> bool:
        return (model.confidential or not private) and (model.price is not None or not budgeted)

    inherited = before if before and not request.models else None
    names = request.models or (_panel_of(inherited, request) if inherited else defaults.models)
    _check_count(names, request)
    models = [catalogue.spec(name) for name in names] or await panel.default_seats(catalogue, admits)
    if request.protocol == "hypothesis":
        models = _two_makers(models)
    if not names and not debating:
        models += panel.other_tiers(catalogue, models, admits)
    check_allowed(models, private=private, budgeted=budgeted)
    models = await inspected(catalogue, models)
    unjudged = request.protocol == "poll" and not request.escalate
    judges = [] if unjudged else _judges(request, catalogue, inherited, models, admits)
    check_allowed(judges, private=private, budgeted=budgeted)
    for model in (*models, *judges):
        if lack := catalogue.lacks(model):
            raise InputError(lack.message)
    return models, await inspected(catalogue, judges)


def _judges(
    request: Request, catalogue: Catalogue, inherited: Plan | None, models: Sequence[ModelSpec], admits: panel.Admits
) -> list[ModelSpec]:
    judges = [catalogue.spec(name) for name in request.judge]
    if not judges and inherited:
        kept = inherited.judges if inherited.request.protocol == "hypothesis" else inherited.judges[:1]
        judges = [model for judge in kept if admits(model := catalogue.spec(judge.model.id))]
    if not judges and not all(model.provider == scripted.PROVIDER for model in models):
        judges = [model for model in map(catalogue.spec, catalogue.settings.defaults.judge) if admits(model)]
    if not judges and request.protocol in SEATED:
        judges = [panel.default_judge(catalogue, models, admits)]
    return judges


def _two_makers(models: Sequence[ModelSpec]) -> list[ModelSpec]:
    pairs = list(combinations(models, 2))
    pair = next((pair for pair in pairs if not shared_maker(pair)), pairs[0])
    if problem := shared_maker(pair):
        raise InputError(problem)
    return list(pair)


def _panel_of(before: Plan, request: Request) -> list[str]:
    return (before.pool or [seat.id for seat in before.seats])[: _seats_allowed(request)[1]]


def _seats_allowed(request: Request) -> tuple[int, int]:
    return (limits.MIN_SEATS, limits.MAX_SEATS) if request.protocol in SEATED else (1, limits.MAX_POOL)


def _check_count(names: Sequence[str], request: Request) -> None:
    (least, most), judges = _seats_allowed(request), request.judge
    if request.protocol == "hypothesis" and len(request.models) not in (0, least):
        raise InputError(
            f"A hypothesis takes 2 models and got {len(names)}. Name the empiricist, then the rationalist."
        )
    if names and not least <= len(names) <= most:
        raise InputError(
            f"{_CALLED[request.protocol]} takes {least} to {most} models and got {len(names)}. "
            "Separate them with commas, as in -m a,b,c; `hemicycle models` lists them."
        )
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(
            f"{one_line(twice, 80)} is named twice. Seat each model once, or give it a second id in the settings."
        )
    if len(judges) > limits.MAX_JUDGES:
        raise InputError(f"--judge takes at most {limits.MAX_JUDGES} models and got {len(judges)}. Name fewer.")


def check_allowed(models: Iterable[ModelSpec], *, private: bool, budgeted: bool) -> None:
    for model in models:
        if private and not model.confidential:
            raise InputError(
                f"{model.id} cannot join a private debate, since its residency is cloud. Choose a local or SecNumCloud "
                'model, or set `residency = "local"` for one that you host.'
            )
        if budgeted and model.price is None:
            raise InputError(
                f"{model.id} has no known price, so it cannot be used under a budget. Give it one in the settings, as "
                "in `price = { input = 1.0, output = 4.0 }`, or leave out the budget."
            )
