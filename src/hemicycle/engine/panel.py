"""Chooses the seats, the judges and the calibration of a request, where the user named them or did not."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from hemicycle.core import limits
from hemicycle.core.calibration import Calibration
from hemicycle.core.debate import Notice
from hemicycle.core.errors import Action, InputError, Option
from hemicycle.core.locale import say
from hemicycle.core.models import RESIDENCIES, ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.core.request import Request
from hemicycle.core.settings import Defaults, NamedPanel
from hemicycle.core.text import one_line
from hemicycle.models import served
from hemicycle.models.catalogue import Catalogue
from hemicycle.models.home import state_of
from hemicycle.models.served import inspected
from hemicycle.protocols.registry import installed, protocol_named
from hemicycle.protocols.shared.calibration import changed_models, covers_question, scope_in
from hemicycle.protocols.shared.casting import by_strength
from hemicycle.store.calibrations import Calibrations

Admits = Callable[[ModelSpec], bool]

_SEATS = 3
_FOR_A_SEAT = ("standard", "strong", "fast")
_FOR_A_JUDGE = ("strong", "standard", "fast")

_OR_LEAVE_IT = (", or leave out ", Option("calibration"), ".")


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
    offline = all(seat.provider == "local" or seat.in_process for seat in seats)
    return [
        model
        for model in ([] if offline else catalogue.usable_by_default({seat.provider for seat in seats}))
        if (catalogue.is_own(model.id) or (model.provider, model.base_url) in services)
        and (model.provider, model.base_url, model.name) not in seated
        and RESIDENCIES.index(model.residency) <= widest
        and not model.small
        and admits(model)
    ]


def with_named_panel(request: Request, panels: Mapping[str, NamedPanel]) -> Request:
    """The request with its panel's models; and its judge, unless the request names one."""
    if request.panel is None:
        return request
    wanted = request.panel.casefold()
    panel = panels.get(request.panel) or next((one for name, one in panels.items() if name.casefold() == wanted), None)
    if panel is None:
        known = (
            f"Give one of: {', '.join(panels)}."
            if panels
            else "Add it to the settings, as [panels.NAME] with `models`."
        )
        raise InputError(
            Option("panel"), f" names {one_line(request.panel, 60)!r}, which is not a known panel. {known}"
        )
    return request.model_copy(update={"models": panel.models, "judge": request.judge or panel.judge})


async def choose_models(
    request: Request, catalogue: Catalogue, before: Plan | None, *, private: bool, budgeted: bool
) -> tuple[list[ModelSpec], list[ModelSpec]]:
    """The seats' models, or the pool that shares the roles; and the judges, of which a pool may have none."""
    defaults, protocol = catalogue.settings.defaults, protocol_named(request.protocol)

    def admits(model: ModelSpec) -> bool:
        return (model.confidential or not private) and (model.price is not None or not budgeted)

    inherited = before if before and not request.models else None
    names = request.models or (_panel_of(inherited, request) if inherited else defaults.models)
    _check_count(names, request)
    if private and names and not request.models:
        names = await _fit_for_privacy(names, request, catalogue, admits)
    models = [catalogue.spec(name) for name in names] or await default_seats(catalogue, admits)
    models = protocol.choose(models)
    if not names and not protocol.seated:
        models += other_tiers(catalogue, models, admits)
    check_allowed(models, private=private, budgeted=budgeted)
    models = await inspected(catalogue, models)
    judges = _judges(request, catalogue, inherited, models, admits) if protocol.has_judge(request) else []
    check_allowed(judges, private=private, budgeted=budgeted)
    _check_ready(catalogue, (*models, *judges))
    return models, await inspected(catalogue, judges)


async def _fit_for_privacy(usual: list[str], request: Request, catalogue: Catalogue, admits: Admits) -> list[str]:
    """The usual models that may hear a private debate; and if they are too few, others that are ready.

    If there are none, the usual ones are given back, to be refused with their cause.
    """
    kept = [name for name in usual if catalogue.spec(name).confidential]
    least = min(len(usual), max(_seats_allowed(request)[0], limits.MIN_SEATS))
    if len(kept) >= least:
        return kept
    found = await default_seats(catalogue, lambda model: admits(model) and state_of(catalogue, model).ready)
    fit = list(dict.fromkeys([*kept, *(model.id for model in found)]))[: len(usual)]
    return fit if len(fit) >= least else usual


async def ready_judges(catalogue: Catalogue, names: Sequence[str], *, private: bool, budgeted: bool) -> list[ModelSpec]:
    judges = [catalogue.spec(name) for name in names]
    check_allowed(judges, private=private, budgeted=budgeted)
    _check_ready(catalogue, judges)
    return await inspected(catalogue, judges)


def _check_ready(catalogue: Catalogue, models: Iterable[ModelSpec]) -> None:
    for model in models:
        if lack := catalogue.lacks(model):
            raise InputError(lack.message)


def _judges(
    request: Request, catalogue: Catalogue, inherited: Plan | None, models: Sequence[ModelSpec], admits: Admits
) -> list[ModelSpec]:
    judges = [catalogue.spec(name) for name in request.judge]
    if not judges and inherited:
        earlier = installed().get(inherited.request.protocol)
        kept = inherited.judges if earlier and earlier.hears_every_judge else inherited.judges[:1]
        judges = [model for judge in kept if admits(model := catalogue.spec(judge.model.id))]
    if not judges and not all(model.in_process for model in models):
        judges = [model for model in map(catalogue.spec, catalogue.settings.defaults.judge) if admits(model)]
    if not judges and protocol_named(request.protocol).seated:
        judges = [default_judge(catalogue, models, admits)]
    return judges


def _panel_of(before: Plan, request: Request) -> list[str]:
    return (before.pool or [seat.id for seat in before.seats])[: _seats_allowed(request)[1]]


def _seats_allowed(request: Request) -> tuple[int, int]:
    protocol = protocol_named(request.protocol)
    return protocol.fewest_models(request), limits.MAX_SEATS if protocol.seated else limits.MAX_POOL


def _check_count(names: Sequence[str], request: Request) -> None:
    (least, most), judges = _seats_allowed(request), request.judge
    if names and not least <= len(names) <= most:
        cause = (
            f"The protocol {request.protocol} takes {least} to {most} models and got {len(names)}. List them, as in "
        )
        raise InputError(cause, Option("models", "a,b,c"), "; ", Action("models"), " lists them.")
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(
            f"{one_line(twice, 80)} is named twice. Seat each model once, or give it a second id in the settings."
        )
    if len(judges) > limits.MAX_JUDGES:
        raise InputError(
            Option("judge"), f" takes at most {limits.MAX_JUDGES} models and got {len(judges)}. Name fewer."
        )


def check_allowed(models: Iterable[ModelSpec], *, private: bool, budgeted: bool) -> None:
    for model in models:
        if private and not model.confidential:
            raise InputError(
                f"{model.id} cannot join a private debate, since it runs in a public cloud. Choose a local or "
                'SecNumCloud model, or set `residency = "local"` for one that you host.'
            )
        if budgeted and model.price is None:
            raise InputError(
                f"{model.id} has no known price, so it cannot be used under a budget. Give it one in the settings, as "
                "in `price = { input = 1.0, output = 4.0 }`, or leave out the budget."
            )


@dataclass(frozen=True)
class Candidate:
    """A calibration that has not yet been held against the panel."""

    calibration: Calibration | None = None
    named: bool = False
    problem: str = ""
    """Why that of the settings could not be read."""

    def seating(self, request: Request) -> Request:
        """The request with a named calibration's models and judge, where it names none itself."""
        if not (self.calibration and self.named):
            return request
        if self.calibration.protocol != request.protocol:
            raise InputError(
                f"The calibration {self.calibration.name} is for {self.calibration.protocol}, not for "
                f"{request.protocol}. Use ",
                Option("protocol", self.calibration.protocol),
                *_OR_LEAVE_IT,
            )
        scope = scope_in(self.calibration)
        if not self.calibration.counts_the_verdict:
            return request.model_copy(update={"models": request.models or self.calibration.models})
        # Roles are shared, and seats speak, in the order in which the models are named.
        models = list(dict.fromkeys([*scope.models, *self.calibration.models]))
        return request.model_copy(update={"models": request.models or models, "judge": request.judge or [*scope.judge]})

    def applied(
        self, request: Request, models: Sequence[ModelSpec], judges: Sequence[ModelSpec], language: str | None
    ) -> tuple[Calibration | None, list[Notice]]:
        told = self._objections(self.calibration, request, models, judges) if self.calibration else {}
        if self.calibration and not told:
            return self.calibration, []
        if self.problem:
            told["calibration_unread"] = {"cause": self.problem}
        if request.min_probability is not None:
            told["no_probability"] = {}
        return None, [Notice(code=code, message=say(code, language, **values)) for code, values in told.items()]

    def _objections(
        self, found: Calibration, request: Request, models: Sequence[ModelSpec], judges: Sequence[ModelSpec]
    ) -> dict[str, dict[str, str]]:
        """Warnings by their codes. What only the run can show is left to the protocol."""
        names, panel = ", ".join(found.models), [model.id for model in models]
        if found.protocol != request.protocol or sorted(found.models) != sorted(panel):
            if self.named:
                raise InputError(
                    f"The calibration {found.name} is for the models {names}, not for {', '.join(panel)}. Leave out ",
                    Option("models"),
                    " to use the calibration's models",
                    *_OR_LEAVE_IT,
                )
            return {"calibration_unfit": {"name": found.name, "protocol": found.protocol, "models": names}}
        if changed := ", ".join(changed_models(found, models, judges[0] if judges else None)):
            if self.named:
                raise InputError(
                    f"The calibration {found.name} was measured with a different model or setup for {changed}. Go "
                    "back to the models, the judge and the addresses that it measured, calibrate again with the "
                    "current ones",
                    *_OR_LEAVE_IT,
                )
            return {"calibration_changed": {"name": found.name, "models": changed}}
        return {} if covers_question(scope_in(found), request) else {"calibration_other_kind": {"name": found.name}}


def candidate_of(request: Request, defaults: Defaults, stored: Calibrations) -> Candidate:
    if request.calibration is not None:
        return Candidate(stored.get(request.calibration), named=True)
    try:
        return Candidate(stored.get(defaults.calibration) if defaults.calibration else None)
    except InputError as error:
        return Candidate(problem=str(error))
