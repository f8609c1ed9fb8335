"""A role's piece of work, whose reply is typed but is no card; its stand-ins; and what its protocol keeps track of."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ValidationError, field_validator

from hemicycle.core.call import Conversation, Excerpt, Group, ListOf, Maybe, Prose, Score, Shape, Words
from hemicycle.core.data import Data, first_problem
from hemicycle.core.debate import Phase, StopReason
from hemicycle.core.details import CouncilDetails, ResearchDetails
from hemicycle.core.events import DetailsChanged, PhaseStart, TurnEnd
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.source import Evidence, Fact
from hemicycle.floor.floor import Floor, Limit, turn_end
from hemicycle.floor.speech import D, Form, Speech, Spoken
from hemicycle.protocols.shared import seats, transcript
from hemicycle.protocols.shared.briefing import Briefing, Shown, room_of
from hemicycle.protocols.shared.templates import chat
from hemicycle.protocols.shared.transcript import Detail
from hemicycle.rules.replies import UnreadableReplyError, read_shaped

_TEMPERATURE = 0.2
_STAND_INS = 2
_SHORTENINGS = ((Detail.CARD, 1), (Detail.BRIEF, 1), (Detail.BRIEF, 2), (Detail.BARE, 4))
"""How much of the rest is shown, and by how much the room for sources is divided."""

T = TypeVar("T", CouncilDetails, ResearchDetails)

TOKENS_A_FACT = 170


@dataclass(frozen=True)
class Variant:
    """A prompt's file, and the reply that it asks for."""

    prompt: str | Path
    shape: Group


@dataclass(frozen=True)
class Task(Generic[D]):
    place: str
    phase: Phase
    round: int
    kind: type[D]
    usual: Variant
    small: Variant
    max_tokens: int
    values: Mapping[str, object] = field(default_factory=dict)
    sources: Briefing | Shown = field(default_factory=Briefing)
    """What is already `Shown` is never shortened."""
    streamed: str = ""
    """The field that viewers see being written, and the turn's content. Without one, that is the reply's `content`."""
    closing: bool = False
    offers: Callable[[str], bool] = lambda sentence: True
    """Which sentences a small model may quote, unless that leaves none."""
    adapt: Callable[[dict[str, Any]], dict[str, Any]] = lambda fields: fields
    lack: Callable[[D], str | None] = lambda value: None

    def speech(self, plan: Plan, seat: Seat) -> Speech[D]:
        variant = self.small if seat.model.small else self.usual
        shown = self._shown(plan, seat, 1)
        fresh = tuple(filter(self.offers, shown.quotable)) if seat.model.small else ()
        shape = _offering(variant.shape, fresh or shown.quotable) if seat.model.small else variant.shape
        assert isinstance(shape, Group)

        def read(text: str) -> D:
            fields = read_shaped(text, shape, next(iter(shape.fields)))
            try:
                return self.kind.model_validate(self.adapt(_with_evidence(fields, shown)))
            except ValidationError as error:
                raise UnreadableReplyError(first_problem(error, show_value=False)) from None

        def prompts() -> Iterator[Conversation]:
            for detail, divisor in _SHORTENINGS:
                yield self._prompt(plan, seat, variant, detail, self._shown(plan, seat, divisor))

        form = Form(self.kind, shape, read, self.max_tokens, self.streamed, self.lack)
        temperature = seats.TEMPERATURE if seat.model.small else _TEMPERATURE
        return Speech(self.place, seat, self.round, prompts, form, temperature, self.closing, self.phase)

    def _shown(self, plan: Plan, seat: Seat, divisor: int) -> Shown:
        if isinstance(self.sources, Shown):
            return self.sources
        return self.sources.within(room_of(plan, seat.model) // divisor)

    def _prompt(self, plan: Plan, seat: Seat, variant: Variant, detail: Detail, shown: Shown) -> Conversation:
        shared = {
            "seat": seat,
            "request": plan.request,
            "template": plan.template,
            "language": transcript.language_rule(plan),
            "french": seats.in_french(plan),
            "fields": variant.shape.fields,
            "earlier": transcript.earlier_debates(plan, detail),
            "sources": shown,
            "history": [],
            "turns": [],
            "replies": [],
            "cap": {Detail.CARD: 100_000, Detail.BRIEF: 1200, Detail.BARE: 300}[detail],
        }
        return chat(variant.prompt, **shared | dict(self.values))


@dataclass(frozen=True)
class Heard(Generic[D]):
    """Each model's try at a task. All but the last failed."""

    tries: list[Spoken[D]]

    @property
    def value(self) -> D | None:
        return self.tries[-1].value

    @property
    def model(self) -> ModelSpec:
        """The one that answered, which may be a stand-in."""
        return self.tries[-1].speech.seat.model

    @property
    def causes(self) -> str:
        return " ".join(spoken.failure.message for spoken in self.tries if spoken.failure)

    @property
    def limit(self) -> Limit | None:
        return None if self.value is not None else limit_among(self.tries)


def limit_among(turns: Sequence[Spoken[Any]]) -> Limit | None:
    causes = {turn.failure.cause for turn in turns if turn.failure}
    return "deadline" if "deadline" in causes else "budget" if "budget" in causes else None


async def hear(floor: Floor, seat: Seat, task: Task[D], *, turn: bool = True, stand_ins: int = _STAND_INS) -> Heard[D]:
    """Have the role's model do the task; or, if it fails, the strongest of the others."""
    others = [judge.model for judge in floor.plan.stand_ins if judge.model.id != seat.model.id][:stand_ins]

    def describe(spoken: Spoken[D]) -> TurnEnd:
        if spoken.value is None:
            return turn_end(spoken)
        content = getattr(spoken.value, task.streamed or "content", "")
        return turn_end(spoken, data=spoken.value.model_dump(mode="json"), content=content)

    heard: Heard[D] = Heard([])
    for rank, model in enumerate([seat.model, *others]):
        placed = replace(task, place=f"{task.place}/stand-in/{rank}") if rank else task
        speech = placed.speech(floor.plan, seat.model_copy(update={"model": model}))
        heard.tries.append(await floor.speak(speech, describe if turn else None))
        if heard.value is not None and rank:
            await floor.warn("stand_in", seat.id, model=model.id, role=seat.persona.name or seat.id, cause=heard.causes)
        if heard.value is not None or heard.limit == "deadline":
            break
    return heard


def _offering(shape: Shape, quotes: tuple[str, ...]) -> Shape:
    match shape:
        case Group(fields):
            return Group({name: _offering(inner, quotes) for name, inner in fields.items()})
        case ListOf():
            return replace(shape, item=_offering(shape.item, quotes))
        case Excerpt():
            return Excerpt(quotes)
    return shape


def _with_evidence(value: Any, shown: Shown) -> Any:
    """Each object with a `quote` gains `evidence`, checked now, so that the result is journalled with the reply."""
    if isinstance(value, list):
        return [_with_evidence(item, shown) for item in value]
    if not isinstance(value, dict):
        return value
    if "quotes" in value:
        value = value | {"facts": [{"quote": quote} for quote in dict.fromkeys(value["quotes"])]}
    fields = {name: _with_evidence(inner, shown) for name, inner in value.items()}
    if fields.get("quote"):
        fields["evidence"] = shown.check(Evidence(source=fields.get("source", ""), quote=fields["quote"]))
        fields["statement"] = fields.get("statement") or fields["quote"]
    return fields


@dataclass
class RunState(Generic[T]):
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


class FoundFact(Fact):
    importance: float | None = None

    @property
    def fact(self) -> Fact:
        return Fact(statement=self.statement, evidence=self.evidence)


class FoundFacts(Data):
    facts: list[FoundFact] = []
    gaps: list[str] = []

    @field_validator("facts")
    @classmethod
    def _without_blanks(cls, facts: list[FoundFact]) -> list[FoundFact]:
        return [fact for fact in facts if fact.statement]


def findings_shape(most: int) -> Group:
    fact: dict[str, Shape] = {"statement": Prose(), "source": Words(), "quote": Prose()}
    return Group({"facts": ListOf(Group(fact), most), "gaps": ListOf(Prose())})


def notes_shape(most: int) -> Group:
    note: dict[str, Shape] = {"statement": Prose(), "source": Words(), "quote": Prose(), "importance": Maybe(Score())}
    return Group({"facts": ListOf(Group(note), most)})


def picking(most: int, least: int = 0) -> Variant:
    """A small model only picks sentences. What it writes about them is too often not what they say."""
    return Variant("shared/prompts/small_pick", Group({"quotes": ListOf(Excerpt(), most, least)}))
