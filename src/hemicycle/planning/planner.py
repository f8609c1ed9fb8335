"""Resolves a request into a plan, and refuses, before anything is paid for, one that cannot work."""

import secrets
from string import ascii_uppercase

from hemicycle.core import limits
from hemicycle.core.debate import Debate, Notice
from hemicycle.core.errors import InputError, SearchClosedError
from hemicycle.core.marks import Standing
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.phrases import say
from hemicycle.core.plan import Persona, Plan, Seat
from hemicycle.core.request import SEATED, Mode, Request
from hemicycle.core.ruling import STANCES
from hemicycle.core.settings import Settings
from hemicycle.core.text import one_line
from hemicycle.core.tools import LEGIFRANCE, WEB_SEARCH
from hemicycle.evidence.background import in_background
from hemicycle.models.catalogue import Catalogue
from hemicycle.planning.calibrating import Candidate
from hemicycle.planning.casting import Cast, cast, judging, opposed, polled
from hemicycle.planning.choosing import choose_models
from hemicycle.planning.follow_ups import Past
from hemicycle.planning.sources import Stock
from hemicycle.planning.weaknesses import warnings_of
from hemicycle.protocols import persona
from hemicycle.protocols.debate import sizes
from hemicycle.protocols.forecast import Forecast
from hemicycle.protocols.registry import PROTOCOLS
from hemicycle.rules.answers import on_the_table
from hemicycle.rules.language import detect
from hemicycle.rules.money import dollars
from hemicycle.rules.privacy import admits, closed_by_material

NO_TEXT = "(not imported)"
"""The address of the source that stands for an imported debate's attachments."""


async def make_plan(
    request: Request, catalogue: Catalogue, past: Past | None, stock: Stock, candidate: Candidate | None = None
) -> Forecast:
    """The plan, inside what it is expected to take."""
    past, candidate = past or Past(), candidate or Candidate()
    catalogue = catalogue.with_effort(request.effort)
    settings, before, parent = catalogue.settings, past.plan, past.parent
    defaults, protocol, private = settings.defaults, request.protocol, stock.privacy.private
    given_language = request.language or (parent.language if parent else None) or defaults.language
    language = given_language or detect(request.question)
    budget = request.budget or defaults.budget
    seed = secrets.randbelow(limits.MAX_SEED) if request.seed is None else request.seed
    naming = candidate.seating(request)
    naming = _with_panel_of(parent, naming, catalogue, private) if parent and not before else naming
    models, judges = await choose_models(naming, catalogue, before, private=private, budgeted=budget is not None)
    small = all(model.small for model in models)
    calibration, unfit = candidate.applied(request, models, judges, language)
    if protocol == "debate":
        seated = Cast(_seats(models, request, before, language), judging(models, judges))
    elif protocol == "poll":
        seated = polled(models, judges, calibration)
    elif protocol == "hypothesis":
        seated = opposed(models, judges, language)
        request = request.model_copy(update={"choices": list(STANCES)})
    else:
        seated = cast(protocol, models, judges, seed, language)
    mode = (request.mode or defaults.mode) if protocol == "debate" else "parallel"
    plan = Plan(
        request=request,
        seats=seated.seats,
        judges=seated.judges,
        reviewers=seated.reviewers,
        pool=[model.id for model in models],
        mode=mode,
        rounds=_rounds(request, settings, mode, small),
        decide=request.decide or defaults.decide or ("vote" if small else "judge"),
        length=request.length or defaults.length,
        language=language,
        language_given=given_language is not None,
        seed=seed,
        private=private,
        web=stock.privacy.web,
        allow=list(stock.privacy.allow),
        pasted=past.pasted,
        sources=[document.as_source(name) for name, document in stock.library.documents.items()],
        budget=budget,
        deadline=request.deadline or defaults.deadline,
        parent_id=parent.id if parent else None,
        earlier=list(past.earlier),
        tuning=settings.debate,
        council=settings.council,
        hypothesis=settings.hypothesis,
        research=settings.research,
        poll=settings.poll,
        calibration=calibration,
        evidence=settings.evidence,
        calls=settings.calls,
    )
    plan = plan.model_copy(update={"warnings": [*warnings_of(plan, models, stock), *unfit, *past.warnings]})
    # Cutting and indexing a long attachment takes seconds, which other debates should not wait for.
    return await in_background(lambda: _checked(plan, stock))


def _with_panel_of(imported: Debate, request: Request, catalogue: Catalogue, private: bool) -> Request:
    """An archive's models sit again if all can be called here. Only the catalogue's count: a file may name anything."""
    names = list(dict.fromkeys(member.model_id for member in imported.participants))[: limits.MAX_SEATS]
    names = names[: limits.MIN_SEATS] if request.protocol == "hypothesis" else names
    if request.models or len(names) < limits.MIN_SEATS or not set(names) <= set(catalogue.ids()):
        return request
    for model in map(catalogue.spec, names):
        if catalogue.lacks(model) or model.provider == "command" or (private and not model.confidential):
            return request
    return request.model_copy(update={"models": names})


def _seats(models: list[ModelSpec], request: Request, before: Plan | None, language: str | None) -> list[Seat]:
    ids = [model.id for model in models]
    chosen: dict[str, Persona] = (
        {seat.id: seat.persona for seat in before.seats if seat.id in ids}
        if before and before.request.protocol == "debate"
        else {}
    )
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


def _rounds(request: Request, settings: Settings, mode: Mode, small: bool) -> int:
    if request.protocol == "hypothesis":
        return request.rounds or settings.hypothesis.rounds
    if request.protocol == "poll" and not request.escalate:
        return 0
    if request.protocol not in SEATED:
        return (request.passes or settings.research.passes) if request.protocol == "research" else 1
    chosen = settings.debate.rounds.get(mode) or (None if mode == "blitz" else settings.defaults.rounds)
    # Small models give up right answers under pressure.
    return request.rounds or chosen or (1 if small else sizes.ROUNDS[mode])


def _checked(plan: Plan, stock: Stock) -> Forecast:
    choices = plan.request.choices
    if len(on_the_table(choices, plan.language)) < len(choices):
        raise InputError("Two of the --choices are the same answer. Make them differ by more than case or punctuation.")
    protocol = PROTOCOLS[plan.request.protocol]
    forecast = Forecast(plan, stock.library, protocol.sketch, protocol.audience(plan), stock.tools)
    forecast.check_windows()
    _check_sources(plan, stock)
    _check_images(plan, stock)
    if plan.budget is not None and plan.budget < (least := forecast.minimum_budget() or 0):
        needs = "an opening and a verdict" if plan.judges else "two seats"
        needs = f"the attachments{',' if plan.judges else ' and'} {needs}" if plan.attachments else needs
        raise InputError(
            f"A budget of ${dollars(plan.budget)} is too small: {needs} must reserve "
            f"${dollars(least)}. Raise --budget, or use cheaper models or --length short."
        )
    if forecast.sections:
        message = say("read_in_sections", plan.language, count=forecast.sections)
        notices = [*plan.warnings, Notice(code="read_in_sections", message=message)]
        forecast.plan = plan.model_copy(update={"warnings": notices})
    return forecast


def _check_images(plan: Plan, stock: Stock) -> None:
    """Refuse to have models discuss a picture of which they would get nothing at all."""
    documents = list(stock.library.documents.values())
    wordless = documents and all(one.images and not Standing(one.text).text.strip() for one in documents)
    if wordless and not any(seat.model.takes_images for seat in plan.seats):
        raise InputError(
            f"{one_line(documents[0].title, 80)} shows no text, and no model of this panel takes images. Choose one "
            "that does with -m, or set `images = true` for it in the settings."
        )


def _check_sources(plan: Plan, stock: Stock) -> None:
    """Refuse a run that needs sources and could have none."""
    request, engines = plan.request, {WEB_SEARCH, LEGIFRANCE} & set(stock.tools)
    searches = any(admits(plan, name) for name in engines) and request.level != "trivial"
    if searches or any(source.address != NO_TEXT for source in plan.sources):
        return
    needs_sources = not plan.sources and (request.protocol == "research" or request.require_sources)
    if needs_sources and request.level != "trivial" and any(closed_by_material(plan, name) for name in engines):
        raise SearchClosedError(
            "There would be nothing to read: the question, or what came with it, may hold pasted text, so search is "
            "off. Add --web if that text may go into searches; or ask in one line, and attach the text with -f."
        )
    if request.require_sources:
        raise InputError(
            "--require-sources was given, but nothing is attached and nothing can be searched. Attach a file with -f, "
            "or leave out what forbids searches: --private, --no-tools or --level trivial."
        )
