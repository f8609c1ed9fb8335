"""Whether a calibration holds for a run, and the probability of a verdict that a judge, a chair or a writer reached."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from hemicycle.core.events import VerdictReached
from hemicycle.core.plan import Plan
from hemicycle.floor.floor import Floor
from hemicycle.rules.calibration import probabilities, trust_of
from hemicycle.rules.calibration_scope import changed_models, covers_run, scope_in
from hemicycle.rules.tally import camps_of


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
    changed = changed_models(calibration, plan.models, plan.judges[0].model if plan.judges else None)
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
