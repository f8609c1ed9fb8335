"""Resolves a request into a plan, its estimate and its first events; and refuses, unpaid, one that cannot work."""

import secrets
from collections.abc import Sequence

from hemicycle.core import limits
from hemicycle.core.call import FETCH_PAGE, LEGIFRANCE, WEB_SEARCH
from hemicycle.core.concurrency import in_background
from hemicycle.core.debate import Debate, Estimate, Exchange, Notice, Recipient, Usage
from hemicycle.core.errors import InputError, Option, OverLimitError, SearchClosedError
from hemicycle.core.events import DebateStart, SourceAdded, WarningRaised
from hemicycle.core.fold import participant
from hemicycle.core.limits import MAX_IMAGES
from hemicycle.core.locale import detect, say
from hemicycle.core.marks import StandingText
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import PLAN_KEY, Plan
from hemicycle.core.request import Request
from hemicycle.core.source import source_key
from hemicycle.core.text import dollars, one_line
from hemicycle.engine.follow_ups import Past
from hemicycle.engine.panel import Candidate, choose_models, with_named_panel
from hemicycle.engine.sources import NO_TEXT, StartingSources
from hemicycle.models import home, scripted
from hemicycle.models.catalogue import Catalogue
from hemicycle.protocols.registry import protocol_named, protocol_of_plan
from hemicycle.protocols.shared.casting import Casting
from hemicycle.protocols.shared.estimate import Estimator
from hemicycle.protocols.shared.judging import sat_code
from hemicycle.rules.answers import on_the_table
from hemicycle.rules.library import Library
from hemicycle.rules.privacy import admits, closed_by_material
from hemicycle.store.records import Batch
from hemicycle.tools.functions import NO_FUNCTIONS, Functions

_FILES_NAMED = 20


def warnings_of(plan: Plan, panel: Sequence[ModelSpec], starting: StartingSources) -> list[Notice]:
    found: dict[str, dict[str, object]] = {}
    if acted := [model.id for model in plan.models if model.provider == scripted.PROVIDER]:
        found["scripted"] = {"models": ", ".join(acted)}
    if small := all(model.small for model in panel):
        found["small_panel"] = {}
    if len({model.maker for model in panel}) == 1:
        found["one_maker"] = {"maker": panel[0].maker}
    if starting.skipped:
        files = _listed([one_line(file, 160) for file in starting.skipped])
        found["files_skipped"] = {"count": len(starting.skipped), "files": files}
    if starting.masked:
        found["secrets_masked"] = {"places": _listed(list(dict.fromkeys(starting.masked)))}
    if blank := [source for source in plan.sources if source.pages_without_text]:
        counts = (f"{one_line(s.title, 80)} ({len(s.pages_without_text)} p.)" for s in blank[:_FILES_NAMED])
        found["pages_without_text"] = {"counts": "; ".join(counts)}
    documents = starting.library.documents.values()
    if pictured := sum(len(document.ocr_pages) or len(document.images) for document in documents if document.images):
        if blind := [model.id for model in panel if not model.takes_images]:
            found["images_unseen"] = {"models": ", ".join(blind)}
        if pictured > MAX_IMAGES and len(blind) < len(panel):
            found["images_left_out"] = {"most": MAX_IMAGES}
    # With no search, pages alone are of too little use to be missed.
    missed = [name for name in starting.tools if name != FETCH_PAGE and closed_by_material(plan, name)]
    if missed and not (small and protocol_of_plan(plan).seats_call_tools):
        found["outside_closed"] = {}
    return [Notice(code=code, message=say(code, plan.language, **values)) for code, values in found.items()]


def _listed(names: Sequence[str]) -> str:
    return "; ".join([*names[:_FILES_NAMED], *["…"] * (len(names) > _FILES_NAMED)])


async def make_plan(
    request: Request,
    catalogue: Catalogue,
    past: Past | None,
    starting: StartingSources,
    candidate: Candidate | None = None,
    functions: Functions = NO_FUNCTIONS,
) -> Estimator:
    """The plan, inside what it is expected to take."""
    past, candidate = past or Past(), candidate or Candidate()
    catalogue = catalogue.with_effort(request.effort)
    settings, before, parent = catalogue.settings, past.plan, past.parent
    defaults, protocol, private = settings.defaults, protocol_named(request.protocol), starting.privacy.private
    given_language = request.language or (parent.language if parent else None) or defaults.language
    asked, request = request, protocol.with_sources(request, starting.library, given_language)
    given_language = given_language or request.language
    language = given_language or detect(request.question)
    budget = request.budget or defaults.budget
    seed = secrets.randbelow(limits.MAX_SEED) if request.seed is None else request.seed
    naming = candidate.seating(with_named_panel(request, settings.panels))
    naming = _with_panel_of(parent, naming, catalogue, private) if parent and not before else naming
    models, judges = await choose_models(naming, catalogue, before, private=private, budgeted=budget is not None)
    small = all(model.small for model in models)
    calibration, unfit = candidate.applied(request, models, judges, language)
    seated = protocol.cast(Casting(request, models, judges, seed, language, calibration, before))
    request = protocol.prepare(request)
    mode = (request.mode or defaults.mode) if "mode" in protocol.takes else "parallel"
    plan = Plan(
        request=request,
        asked=asked if asked != request else None,
        seats=seated.seats,
        judges=seated.judges,
        reviewers=seated.reviewers,
        pool=[model.id for model in models],
        mode=mode,
        rounds=protocol.rounds(request, settings, mode, small=small),
        decide="vote" if request.schema else request.decide or defaults.decide or ("vote" if small else "judge"),
        length=request.length or defaults.length,
        language=language,
        language_given=given_language is not None,
        seed=seed,
        private=private,
        web=starting.privacy.web,
        allow=list(starting.privacy.allow),
        pasted=past.pasted,
        sources=[document.as_source(name) for name, document in starting.library.documents.items()],
        budget=budget,
        deadline=request.deadline or defaults.deadline,
        parent_id=parent.id if parent else None,
        earlier=list(past.earlier),
        template=past.template,
        tuning=settings.debate,
        council=settings.council,
        hypothesis=settings.hypothesis,
        research=settings.research,
        poll=settings.poll,
        calibration=calibration,
        evidence=settings.evidence,
        calls=settings.calls,
        functions=list(functions.specs),
        functions_key=functions.key,
    )
    _check_functions(plan)
    plan = plan.model_copy(update={"warnings": [*warnings_of(plan, models, starting), *unfit, *past.warnings]})
    # Cutting and indexing a long attachment takes seconds, which other debates should not wait for.
    return await in_background(lambda: _checked(plan, starting))


def _with_panel_of(imported: Debate, request: Request, catalogue: Catalogue, private: bool) -> Request:
    """An archive's models sit again if all can be called here. Only the catalogue's count: a file may name anything."""
    names = list(dict.fromkeys(member.model_id for member in imported.participants))[: limits.MAX_SEATS]
    if request.models or len(names) < limits.MIN_SEATS or not set(names) <= set(catalogue.ids()):
        return request
    for model in map(catalogue.spec, names):
        if catalogue.lacks(model) or model.provider == "command" or (private and not model.confidential):
            return request
    chosen = protocol_named(request.protocol).choose([catalogue.spec(name) for name in names])
    return request.model_copy(update={"models": [model.id for model in chosen]})


async def checked_again(plan: Plan, library: Library) -> Estimator:
    """For a plan whose judges alone are new."""

    def checked() -> Estimator:
        estimator = Estimator(plan, library, protocol_of_plan(plan), [])
        estimator.check_windows()
        if plan.budget is not None and plan.budget < (least := estimator.minimum_budget() or 0):
            cause = (
                f"A budget of ${dollars(plan.budget)} is too small: this judge can cost up to ${dollars(least)}. Raise "
            )
            raise InputError(cause, Option("budget"), ".")
        return estimator

    return await in_background(checked)


def _check_functions(plan: Plan) -> None:
    """Refuse tools that no seat would ever be offered."""
    if not plan.functions:
        return
    if not admits(plan, plan.functions[0].name):
        raise InputError("`tools` are for a debate or a fusion, without `no_tools` or the blitz mode. Leave one out.")
    if all(seat.model.small or seat.model.provider == "command" for seat in plan.seats):
        raise InputError(
            "No model of this panel can call `tools`. Add a model that is not a small one or a local program."
        )


def _checked(plan: Plan, starting: StartingSources) -> Estimator:
    choices = plan.request.choices
    if len(on_the_table(choices, plan.language)) < len(choices):
        raise InputError(
            "Two of the ", Option("choices"), " are the same answer. Make them differ by more than case or punctuation."
        )
    estimator = Estimator(
        plan, starting.library, protocol_of_plan(plan), [*starting.tools, *(tool.name for tool in plan.functions)]
    )
    estimator.check_windows()
    _check_sources(plan, starting)
    _check_images(plan, starting)
    if plan.budget is not None and plan.budget < (least := estimator.minimum_budget() or 0):
        needs = "an opening and a verdict" if plan.judges else "two seats"
        needs = f"the attachments{',' if plan.judges else ' and'} {needs}" if plan.attachments else needs
        raise InputError(
            f"A budget of ${dollars(plan.budget)} is too small: {needs} can cost up to ${dollars(least)}. Raise ",
            Option("budget"),
            ", or use cheaper models or ",
            Option("length", "short"),
            ".",
        )
    if estimator.sections:
        message = say("read_in_sections", plan.language, count=estimator.sections)
        notices = [*plan.warnings, Notice(code="read_in_sections", message=message)]
        estimator.plan = plan.model_copy(update={"warnings": notices})
    return estimator


def _check_images(plan: Plan, starting: StartingSources) -> None:
    """Refuse to have models discuss a picture of which they would get nothing at all."""
    documents = list(starting.library.documents.values())
    wordless = documents and all(one.images and not StandingText(one.text).text.strip() for one in documents)
    if wordless and not any(seat.model.takes_images for seat in plan.seats):
        raise InputError(
            f"{one_line(documents[0].title, 80)} shows no text, and no model of this panel takes images. Choose one "
            "that does with ",
            Option("models"),
            ", or set `images = true` for it in the settings.",
        )


def _check_sources(plan: Plan, starting: StartingSources) -> None:
    """Refuse a run that needs sources and could have none."""
    request, engines = plan.request, {WEB_SEARCH, LEGIFRANCE} & set(starting.tools)
    searches = any(admits(plan, name) for name in engines) and request.level != "trivial"
    if searches or any(source.address != NO_TEXT for source in plan.sources):
        return
    needs_sources = not plan.sources and (protocol_of_plan(plan).needs_sources or request.require_sources)
    if needs_sources and request.level != "trivial" and any(closed_by_material(plan, name) for name in engines):
        raise SearchClosedError(
            "There would be nothing to read: the question, or what came with it, may hold pasted text, so search is "
            "off. Add ",
            Option("web"),
            " if that text may go into searches; or ask in one line, and attach the text with ",
            Option("file"),
            ".",
        )
    if request.require_sources:
        raise InputError(
            *(Option("require_sources"), " was given, but nothing is attached and nothing can be searched. "),
            *("Attach a file with ", Option("file"), ", or leave out what forbids searches: ", Option("private")),
            *(", ", Option("no_tools"), " or ", Option("level", "trivial"), "."),
        )


def start_of(plan: Plan, library: Library, debate_id: str, expected: Usage) -> tuple[DebateStart, Batch]:
    start = DebateStart(
        debate_id=debate_id,
        question=plan.request.question,
        mode=plan.mode,
        max_rounds=plan.rounds,
        participants=[seat.speaker for seat in plan.seats],
        request=plan.request,
        protocol=plan.request.protocol,
        details=protocol_of_plan(plan).first_details(plan),
        parent_id=plan.parent_id,
        earlier=[Exchange.model_validate(past, from_attributes=True) for past in plan.earlier if plan.parent_id],
        batch=plan.batch,
        seed=plan.seed,
        owner=plan.owner,
        language=plan.language,
        private=plan.private,
        expected=expected,
    )
    # Under the keys that the Floor would use, so that a protocol which finds the same weakness does not repeat it.
    warnings = {
        f"warning/{notice.code}/": WarningRaised(code=notice.code, message=notice.message) for notice in plan.warnings
    }
    texts = {source_key(name): document for name, document in library.documents.items()}
    sources = {source_key(source.id): SourceAdded(source=source) for source in plan.sources if not plan.rejudging}
    return start, Batch({PLAN_KEY: plan, **texts}, {**sources, **warnings})


def admitted_cost(estimator: Estimator, spending_limit: float) -> Usage:
    """The expected cost. A debate with no budget is refused if that is over the limit."""
    if not _over(estimator, spending_limit):
        return estimator.expected()
    unpriced = ", ".join(model.id for model in estimator.plan.models if model.price is None)
    raise over_limit(estimator.counted_cost(), spending_limit, estimator.suggested_budget(), unpriced)


def over_limit(expected: float, limit: float, budget: float | None, unpriced: str = "") -> OverLimitError:
    assumed = f"That assumes a usual price for {unpriced}: set the real `price`"
    return OverLimitError(
        f"This is expected to cost about ${dollars(expected)}, over the spending limit of ${dollars(limit)}. ",
        "Nothing was sent. ",
        *(("Give ", Option("budget", float(budget))) if budget else (assumed,)),
        ", or raise `spending_limit` in the settings.",
    )


def _over(estimator: Estimator, spending_limit: float) -> bool:
    return estimator.plan.budget is None and estimator.counted_cost() > spending_limit


def estimate_of(estimator: Estimator, spending_limit: float) -> Estimate:
    plan = estimator.plan
    judge = plan.judges[0].model.id if plan.judges else ""
    sits = any(seat.model.id == judge for seat in plan.seats if seat.label)
    speaking = estimator.speakers()
    debating = estimator.protocol.seats_call_tools
    able = not all(seat.model.small for seat in plan.seats) if debating else plan.request.level != "trivial"
    return Estimate(
        protocol=plan.request.protocol,
        mode=plan.mode,
        max_rounds=plan.rounds,
        participants=[participant(seat.speaker) for seat in plan.seats if seat.id in speaking],
        judge=judge,
        recipients=[Recipient.model_validate(model.model_dump()) for model in plan.models],
        parent_id=plan.parent_id,
        sources=plan.sources,
        tools=list(estimator.tools) if able else [],
        expected=estimator.expected(),
        worst=estimator.worst(),
        minimum_budget_usd=estimator.minimum_budget(),
        suggested_budget_usd=estimator.suggested_budget(),
        spending_limit_usd=spending_limit if plan.budget is None else None,
        over_limit=_over(estimator, spending_limit),
        downloads=home.missing_downloads(plan.models),
        warnings=plan.warnings
        + [Notice(code=sat_code(plan), message=say(sat_code(plan), plan.language, model=judge))] * sits,
    )
