"""Whether a run is one that a calibration measured: the same models, the same kind of answer, put in the same way."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import urlsplit

from hemicycle.core.calibration import Calibration, Identity, Scope
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.core.request import Request
from hemicycle.rules.answer_kinds import Labelled, asks_advice, is_among, is_enough, kinds_measured

_OWN_OPTIONS = {"council": ("level",), "research": ("critic", "no_fact_check")}


def scope_in(calibration: Calibration) -> Scope:
    """A file that records none knows its models by their ids, and is taken to have measured short answers."""
    return calibration.scope or Scope(models={}, kinds=["number", "yes_no", "choice", "name", "code"])


def identity_of(model: ModelSpec) -> Identity:
    if model.provider == "scripted":
        # Its name is drawn afresh in each process.
        return Identity(provider=model.provider, name=model.id)
    parts = urlsplit(model.base_url or "")
    place = parts.netloc.rpartition("@")[2].lower() + parts.path.rstrip("/")
    return Identity(provider=model.provider, name=model.name, address=_digest(place), effort=model.effort)


def scope_of(
    labelled: Sequence[Labelled], models: Mapping[str, Identity], plans: Sequence[Plan] = (), *, tools: bool = False
) -> Scope:
    """`plans` are those of an eval's questions. Recorded answers have none, and are taken to answer bare questions."""
    judge = plans[0].judges[0].model if plans and plans[0].judges else None
    attached = [bool(plan.attachments) for plan in plans] or [False]
    return Scope(
        models=dict(models),
        judge={judge.id: identity_of(judge)} if judge else {},
        kinds=kinds_measured(labelled),
        advice=is_enough(sum(asks_advice(one.question) for one in labelled), len(labelled)),
        attachments=[value for value in (False, True) if is_enough(attached.count(value), len(attached))],
        tools=tools,
        options=_options(plans[0]) if plans else {"instructions": ""},
    )


def changed_models(calibration: Calibration, models: Iterable[ModelSpec], judge: ModelSpec | None) -> list[str]:
    """The ids behind which stands a model that it did not measure. A judge counts where the verdict is a voter."""
    scope = calibration.scope
    if scope is None:
        return []
    changed = [
        model.id
        for model in models
        if model.id in calibration.models and scope.models.get(model.id) != identity_of(model)
    ]
    if judge and calibration.protocol != "poll" and identity_of(judge) not in scope.judge.values():
        changed.append(judge.id)
    return list(dict.fromkeys(changed))


def covers_question(scope: Scope, request: Request) -> bool:
    """As far as the request alone can tell."""
    if asks_advice(request.question) and not (scope.advice or "open" in scope.kinds):
        return False
    return not request.choices or is_among(Labelled("", choices=request.choices), scope.kinds)


def covers_run(scope: Scope, plan: Plan, answers: Iterable[str], *, used_tools: bool = False) -> bool:
    request, options = plan.request, _options(plan)
    without_tools = request.no_tools or request.protocol == "poll"
    return (
        covers_question(scope, request)
        and not plan.earlier
        and bool(plan.attachments) in scope.attachments
        and (not without_tools if scope.tools else not used_tools)
        and all(options.get(name, value) == value for name, value in scope.options.items())
        and all(is_among(Labelled(answer, request.question, request.choices), scope.kinds) for answer in answers)
    )


def _options(plan: Plan) -> dict[str, str]:
    """Those that bear on how often the answers are right."""
    request = plan.request
    options: dict[str, object] = {"instructions": request.instructions, "length": plan.length}
    if request.protocol in ("debate", "hypothesis", "poll"):
        personas = sorted((seat.id, seat.persona.description) for seat in plan.seats if seat.persona.description)
        options["personas"] = _digest(json.dumps(personas)) if personas else ""
    if request.protocol != "poll":
        options |= {"mode": plan.mode, "rounds": plan.rounds, "decide": plan.decide}
    options |= {name: getattr(request, name) for name in _OWN_OPTIONS.get(request.protocol, ())}
    return {name: str(value or "") for name, value in options.items()}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16] if text else ""
