"""`fuse`: long blind drafts, one report that keeps the best of each, and code's account of what it left out."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, Field

from hemicycle.core.details import FuseDetails
from hemicycle.core.errors import InputError, Option
from hemicycle.core.events import VerdictReached
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.core.request import About, Request
from hemicycle.protocols.base import Protocol
from hemicycle.protocols.fuse.display import FuseDisplay

if TYPE_CHECKING:
    from hemicycle.floor.floor import Floor
    from hemicycle.floor.speech import Speech
    from hemicycle.protocols.shared.estimate import Extent, Setting

MOST_SAMPLES = 5


class FuseOptions(BaseModel):
    samples: Annotated[int, Field(ge=1, le=MOST_SAMPLES), About("Drafts by each model. Default: 1.", scope="some")] = 1


class FuseProtocol(Protocol):
    name = "fuse"
    job = "write"
    summary = "long answers made into one"
    takes = ("web", "allow")
    Options = FuseOptions
    display = FuseDisplay()
    seats_call_tools = True
    judges_places = ("map", "room", "stage", "report", "repair")

    async def run(self, floor: "Floor") -> VerdictReached:
        from hemicycle.protocols.fuse.run import Fusion

        return await Fusion(floor, self.first_details(floor.plan)).run()

    def speeches(self, setting: "Setting", extent: "Extent") -> Iterator["Speech[Any]"]:
        from hemicycle.protocols.fuse.run import planned_speeches

        return planned_speeches(setting, extent, samples=self.options(setting.plan.request).samples)

    def check(self, request: Request) -> None:
        if len(request.models) == 1 and self.options(request).samples == 1:
            raise InputError("One draft cannot be fused. Name more models, or add ", Option("samples", 3), ".")

    def fewest_models(self, request: Request) -> int:
        return 1 if self.options(request).samples > 1 else super().fewest_models(request)

    def audience(self, plan: Plan) -> list[ModelSpec]:
        return [seat.model for seat in plan.seats]

    def first_details(self, plan: Plan) -> FuseDetails:
        return FuseDetails(judge=plan.judges[0].id, samples=self.options(plan.request).samples)


PROTOCOL = FuseProtocol()
