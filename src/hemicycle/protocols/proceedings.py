"""What a protocol of roles keeps track of as it goes: its phase, its details, and the limit that cut a step."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from hemicycle.core.debate import Phase, StopReason
from hemicycle.core.details import CouncilDetails, ResearchDetails
from hemicycle.core.events import DetailsChanged, PhaseStart
from hemicycle.core.plan import Plan, Seat
from hemicycle.floor.floor import Floor, Limit
from hemicycle.floor.form import D
from hemicycle.protocols.task import Heard, Task, hear

T = TypeVar("T", CouncilDetails, ResearchDetails)


@dataclass
class Proceedings(Generic[T]):
    floor: Floor
    details: T
    limit: Limit | None = None
    round: int = 0

    @property
    def plan(self) -> Plan:
        return self.floor.plan

    async def begin(self, phase: Phase, number: int | None = None, stop_reason: StopReason | None = None) -> None:
        self.round = self.round if number is None else number
        start = PhaseStart(phase=phase, round=self.round, stop_reason=stop_reason)
        await self.floor.emit(f"phase/{self.round}/{phase}", start)

    async def record(self, place: str, **changes: object) -> None:
        self.details = self.details.model_copy(update=changes)
        await self.floor.emit(f"details/{place}", DetailsChanged(details=self.details))

    async def hear(self, role: str | Seat, task: Task[D], *, turn: bool = True) -> Heard[D]:
        heard = await hear(self.floor, self.plan.seat(role) if isinstance(role, str) else role, task, turn=turn)
        self.limit = heard.limit or self.limit
        return heard

    async def ask(self, role: str | Seat, task: Task[D]) -> D | None:
        """For a step that the protocol can do without."""
        heard = await self.hear(role, task)
        if heard.value is None:
            self.floor.owe(heard.tries)
        if heard.value is None and not heard.limit:
            seat = heard.tries[0].speech.seat
            await self.floor.warn("step_skipped", seat.id, role=seat.persona.name, cause=heard.causes)
        return heard.value
