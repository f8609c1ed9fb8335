"""Whether a calibration measured such a run, and the probability that it then gives the verdict."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from hemicycle.core.calibration import Calibration, Identity, Scope
from hemicycle.core.events import VerdictReached
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.core.request import Request
from hemicycle.core.text import digest
from hemicycle.floor.floor import Floor
from hemicycle.protocols.registry import protocol_named
from hemicycle.rules.answer_schema import is_plain, labels_of
from hemicycle.rules.calibration import (
    Labelled,
    asks_advice,
    is_among,
    is_enough,
    kinds_measured,
    probabilities,
    trust_of,
)
from hemicycle.rules.tally import camps_of


def scope_in(calibration: Calibration) -> Scope:
    """A file that records none knows its models by their ids, and is taken to have measured short answers."""
    return calibration.scope or Scope(models={}, kinds=["number", "yes_no", "choice", "name", "code"])


def identity_of(model: ModelSpec) -> Identity:
    if model.provider == "scripted":
        # Its name is drawn afresh in each process.
        return Identity(provider=model.provider, name=model.id)
    if model.provider == "python":
        return Identity(provider=model.provider, name=model.name.rpartition("@")[0])
    parts = urlsplit(model.base_url or "")
    place = parts.netloc.rpartition("@")[2].lower() + parts.path.rstrip("/")
    return Identity(provider=model.provider, name=model.name, address=digest(place), effort=model.effort)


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
    if judge and calibration.counts_the_verdict and identity_of(judge) not in scope.judge.values():
        changed.append(judge.id)
    return list(dict.fromkeys(changed))


def covers_question(scope: Scope, request: Request) -> bool:
    """As far as the request alone can tell."""
    if asks_advice(request.question) and not (scope.advice or "open" in scope.kinds):
        return False
    if request.schema and (request.tolerance or not is_plain(request.schema)):
        return False
    return not _choices(request) or is_among(Labelled("", choices=_choices(request)), scope.kinds)


def _choices(request: Request) -> list[str]:
    return labels_of(request.schema) if request.schema else request.choices


def covers_run(scope: Scope, plan: Plan, answers: Iterable[str], *, used_tools: bool = False) -> bool:
    request, options = plan.request, _options(plan)
    without_tools = request.no_tools or "web" not in protocol_named(request.protocol).takes
    return (
        covers_question(scope, request)
        and not plan.earlier
        and bool(plan.attachments) in scope.attachments
        and (not without_tools if scope.tools else not used_tools)
        and all(options.get(name, value) == value for name, value in scope.options.items())
        and all(is_among(Labelled(answer, request.question, _choices(request)), scope.kinds) for answer in answers)
    )


def _options(plan: Plan) -> dict[str, str]:
    """Those that bear on how often the answers are right."""
    own = protocol_named(plan.request.protocol).measured_options(plan)
    options = {"instructions": plan.request.instructions, "length": plan.length, **own}
    return {name: str(value or "") for name, value in options.items()}


@dataclass(frozen=True)
class Lapse:
    """The warning that says why a run has no probability."""

    code: str
    values: Mapping[str, str]

    async def tell(self, floor: Floor) -> None:
        await floor.warn(self.code, participant_id=None, **self.values)


def lapse_of(plan: Plan, answers: Iterable[str], *, whole: bool, used_tools: bool = False) -> Lapse | None:
    """None if the plan's calibration measured such a run, or if it has none. On a resume it has today's models."""
    if (calibration := plan.calibration) is None:
        return None
    named = {"name": calibration.name}
    changed = changed_models(calibration, plan.speakers, plan.judges[0].model if plan.judges else None)
    if changed:
        return Lapse("calibration_changed", named | {"models": ", ".join(changed)})
    if not covers_run(scope_in(calibration), plan, answers, used_tools=used_tools):
        return Lapse("calibration_other_kind", named)
    return None if whole else Lapse("calibration_lapsed", named)


async def with_trust(
    floor: Floor, verdict: VerdictReached, *, whole: bool, opening: Mapping[str, str] | None = None
) -> VerdictReached:
    """`whole` says that no failure or limit changed the run. `opening` has a debate's blind answers, by model."""
    plan, calibration = floor.plan, floor.plan.calibration
    if calibration is None or verdict.answer is None:
        return verdict
    heard = [*(opening or {}).values(), verdict.answer]
    if lapse := lapse_of(plan, heard, whole=whole, used_tools=floor.used_tools):
        await lapse.tell(floor)
        return verdict
    said = [*(opening[model] for model in calibration.models if opening), verdict.answer]
    answers = list(map(camps_of(said, plan.request.question, plan.language).name, said))
    probability = probabilities(calibration.stages[0], answers)[answers[-1]]
    return verdict.model_copy(update={"trust": trust_of(calibration, probability)})
