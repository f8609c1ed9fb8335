"""Resolves a request into a plan, and refuses, before anything is paid for, one that cannot work."""

import secrets
from collections.abc import Iterable, Sequence
from string import ascii_uppercase

from hemicycle.core import limits
from hemicycle.core.debate import Debate, Notice
from hemicycle.core.errors import InputError, StateError
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.phrases import say
from hemicycle.core.plan import EarlierDebate, Persona, Plan, Seat
from hemicycle.core.request import Mode, Request
from hemicycle.core.settings import Settings
from hemicycle.core.text import one_line
from hemicycle.models import scripted
from hemicycle.models.catalogue import Catalogue
from hemicycle.planning import panel
from hemicycle.protocols import persona
from hemicycle.protocols.debate import forecast, sizes
from hemicycle.rules.answers import on_the_table
from hemicycle.rules.language import detect
from hemicycle.rules.money import dollars

Parent = tuple[Debate, Plan]


async def make_plan(request: Request, settings: Settings, catalogue: Catalogue, parent: Parent | None) -> Plan:
    defaults, before = settings.defaults, parent[1] if parent else None
    earlier = _earlier(*parent) if parent else []
    given_language = request.language or (before and before.language) or defaults.language
    language = given_language or detect(request.question)
    private = request.private or defaults.private or bool(before and before.private)
    budget = request.budget or defaults.budget
    models, judges = await _models(request, settings, catalogue, before, private, budget is not None)
    small = all(model.small for model in models)
    mode = request.mode or defaults.mode
    plan = Plan(
        request=request,
        seats=_seats(models, request, before, language),
        judges=[Seat(model=model, role="judge") for model in judges],
        mode=mode,
        rounds=request.rounds or _default_rounds(settings, mode, small),
        decide=request.decide or defaults.decide or ("vote" if small else "judge"),
        length=request.length or defaults.length,
        language=language,
        language_given=given_language is not None,
        seed=secrets.randbelow(limits.MAX_SEED) if request.seed is None else request.seed,
        private=private,
        budget=budget,
        deadline=request.deadline or defaults.deadline,
        parent_id=parent[0].id if parent else None,
        earlier=earlier,
        tuning=settings.debate,
        calls=settings.calls,
        warnings=_warnings(models, judges, language),
    )
    _check(plan)
    return plan


async def _models(
    request: Request, settings: Settings, catalogue: Catalogue, before: Plan | None, private: bool, budgeted: bool
) -> tuple[list[ModelSpec], list[ModelSpec]]:
    """The seats' models, and the judge followed by its stand-ins."""

    def admits(model: ModelSpec) -> bool:
        return (model.confidential or not private) and (model.price is not None or not budgeted)

    inherited = before if before and not request.models else None
    names = request.models or ([seat.id for seat in inherited.seats] if inherited else settings.defaults.models)
    _check_count(names, request.judge)
    seats = [catalogue.spec(name) for name in names] or await panel.default_seats(catalogue, admits)
    judges = [catalogue.spec(name) for name in request.judge]
    if not judges and inherited:
        judges = [model for model in [catalogue.spec(inherited.judges[0].id)] if admits(model)]
    if not judges and not all(seat.provider == scripted.PROVIDER for seat in seats):
        judges = [model for model in map(catalogue.spec, settings.defaults.judge) if admits(model)]
    judges = judges or [panel.default_judge(catalogue, seats, admits)]
    check_allowed([*seats, *judges], private=private, budgeted=budgeted)
    for model in (*seats, *judges):
        if problem := catalogue.keys.problem(model):
            raise InputError(problem)
    return seats, list({model.id: model for model in (*judges, *panel.by_strength(seats))}.values())


def _check_count(names: Sequence[str], judges: Sequence[str]) -> None:
    if names and not limits.MIN_SEATS <= len(names) <= limits.MAX_SEATS:
        raise InputError(
            f"A debate takes {limits.MIN_SEATS} to {limits.MAX_SEATS} models and got {len(names)}. "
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


def _seats(models: list[ModelSpec], request: Request, before: Plan | None, language: str | None) -> list[Seat]:
    ids = [model.id for model in models]
    chosen: dict[str, Persona] = {seat.id: seat.persona for seat in before.seats if seat.id in ids} if before else {}
    for model_id, text in request.persona.items():
        if model_id not in ids:
            raise InputError(
                f"--persona names {one_line(model_id, 80)!r}, which has no seat. Name one of: {', '.join(ids)}."
            )
        if not text:
            raise InputError(
                f"The persona of {model_id} is empty. Describe one, or use one of: {', '.join(persona.IDS)}."
            )
        chosen[model_id] = persona.chosen(text, language)
    taken = {given.id for given in chosen.values()}
    in_turn = (persona.built_in(persona_id, language) for persona_id in persona.IDS if persona_id not in taken)
    return [
        Seat(model=model, label=label, persona=chosen.get(model.id) or next(in_turn))
        for label, model in zip(ascii_uppercase, models, strict=False)
    ]


def _default_rounds(settings: Settings, mode: Mode, small: bool) -> int:
    chosen = settings.debate.rounds.get(mode) or (None if mode == "blitz" else settings.defaults.rounds)
    # Small models give up right answers under pressure.
    return chosen or (1 if small else sizes.ROUNDS[mode])


def _earlier(debate: Debate, plan: Plan) -> list[EarlierDebate]:
    if debate.verdict is None:
        verb = "answer" if debate.status == "paused" else "resume"
        raise StateError(
            f"That debate has no verdict to follow up. Finish it with `hemicycle debate {verb} {debate.id[:8]}`."
        )
    past = EarlierDebate(
        question=debate.question,
        clarifications=[f"{reply.question} {reply.answer}" for reply in debate.user_answers],
        **debate.verdict.model_dump(include={"answer", "summary", "report", "dissent"}),
    )
    return [*plan.earlier, past]


def _warnings(seats: list[ModelSpec], judges: list[ModelSpec], language: str | None) -> list[Notice]:
    found: dict[str, dict[str, str]] = {}
    if acted := [model.id for model in judges if model.provider == scripted.PROVIDER]:
        found["scripted"] = {"models": ", ".join(acted)}
    if all(model.small for model in seats):
        found["small_panel"] = {}
    if len({model.maker for model in seats}) == 1:
        found["one_maker"] = {"maker": seats[0].maker}
    return [Notice(code=code, message=say(code, language, **values)) for code, values in found.items()]


def _check(plan: Plan) -> None:
    choices = plan.request.choices
    if len(on_the_table(choices, plan.language)) < len(choices):
        raise InputError("Two of the --choices are the same answer. Make them differ by more than case or punctuation.")
    forecast.check_windows(plan)
    if plan.budget is not None and plan.budget < (least := forecast.minimum_budget(plan) or 0):
        raise InputError(
            f"A budget of ${dollars(plan.budget)} is too small: an opening and a verdict must reserve "
            f"${dollars(least)}. Raise --budget, or use cheaper models or --length short."
        )
