"""The base of the built-in protocols that keep their steps in a `run` module."""

import typing
from abc import abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from hemicycle.core.details import Details
from hemicycle.core.events import VerdictReached
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.protocols.base import Protocol

if TYPE_CHECKING:
    from hemicycle.floor.floor import Floor
    from hemicycle.floor.speech import Speech
    from hemicycle.protocols.shared.estimate import Extent, Setting


class Steps(typing.Protocol):
    """What such a module defines."""

    async def run(self, floor: "Floor") -> VerdictReached: ...

    def planned_speeches(self, setting: "Setting", extent: "Extent") -> Iterable["Speech[Any]"]: ...

    def audience(self, plan: Plan) -> list[ModelSpec]: ...

    def first_details(self, plan: Plan) -> Details: ...


class SteppedProtocol(Protocol):
    @abstractmethod
    def steps(self) -> Steps:
        """Imports the module. Every command reads all the protocols' options, but runs one protocol at most."""

    async def run(self, floor: "Floor") -> VerdictReached:
        return await self.steps().run(floor)

    def speeches(self, setting: "Setting", extent: "Extent") -> Iterable["Speech[Any]"]:
        return self.steps().planned_speeches(setting, extent)

    def audience(self, plan: Plan) -> list[ModelSpec]:
        return self.steps().audience(plan)

    def first_details(self, plan: Plan) -> Details:
        return self.steps().first_details(plan)
