"""Finds the calibration of a request. One that was named must fit; one from the settings may be done without."""

from collections.abc import Sequence
from dataclasses import dataclass

from hemicycle.core.calibration import Calibration
from hemicycle.core.debate import Notice
from hemicycle.core.errors import InputError
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.phrases import say
from hemicycle.core.request import Request
from hemicycle.core.settings import Defaults
from hemicycle.rules.calibration_scope import changed_models, covers_question, scope_in
from hemicycle.store.calibrations import Calibrations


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
                f"{request.protocol}. Use -p {self.calibration.protocol}, or leave out --calibration."
            )
        scope = scope_in(self.calibration)
        if request.protocol == "poll":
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
                    f"The calibration {found.name} is for the models {names}, not for {', '.join(panel)}. "
                    "Leave out -m to seat its own, or leave out --calibration."
                )
            return {"calibration_unfit": {"name": found.name, "protocol": found.protocol, "models": names}}
        if changed := ", ".join(changed_models(found, models, judges[0] if judges else None)):
            if self.named:
                raise InputError(
                    f"The calibration {found.name} did not measure what now stands behind {changed}. Go back to the "
                    "models, the judge and the addresses that it measured, calibrate again on answers from today's, "
                    "or leave out --calibration."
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
