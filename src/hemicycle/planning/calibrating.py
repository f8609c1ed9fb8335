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
from hemicycle.store.calibrations import Calibrations


@dataclass(frozen=True)
class Candidate:
    """A calibration that has not yet been held against the panel."""

    calibration: Calibration | None = None
    named: bool = False
    problem: str = ""
    """Why that of the settings could not be read."""

    def seating(self, request: Request) -> Request:
        """The request with a named calibration's models, if it names none itself."""
        if not (self.calibration and self.named):
            return request
        if self.calibration.protocol != request.protocol:
            raise InputError(
                f"The calibration {self.calibration.name} is for {self.calibration.protocol}, not for "
                f"{request.protocol}. Use -p {self.calibration.protocol}, or leave out --calibration."
            )
        return request if request.models else request.model_copy(update={"models": self.calibration.models})

    def applied(
        self, request: Request, models: Sequence[ModelSpec], judges: Sequence[ModelSpec], language: str | None
    ) -> tuple[Calibration | None, list[Notice]]:
        found, panel = self.calibration, [model.id for model in models]
        if found and found.protocol == request.protocol and sorted(found.models) == sorted(panel):
            return found, []
        if found and self.named:
            raise InputError(
                f"The calibration {found.name} is for the models {', '.join(found.models)}, not for "
                f"{', '.join(panel)}. Leave out -m to seat its own, or leave out --calibration."
            )
        told: dict[str, dict[str, str]] = {}
        if found:
            names = ", ".join(found.models)
            told["calibration_unfit"] = {"name": found.name, "protocol": found.protocol, "models": names}
        if self.problem:
            told["calibration_unread"] = {"cause": self.problem}
        if request.min_probability is not None:
            told["no_probability"] = {}
        return None, [Notice(code=code, message=say(code, language, **values)) for code, values in told.items()]


def candidate_of(request: Request, defaults: Defaults, stored: Calibrations) -> Candidate:
    if request.calibration is not None:
        return Candidate(stored.get(request.calibration), named=True)
    try:
        return Candidate(stored.get(defaults.calibration) if defaults.calibration else None)
    except InputError as error:
        return Candidate(problem=str(error))
