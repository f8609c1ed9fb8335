"""A protocol for Hemicycle: each seat answers, then says how its own answer could turn out wrong."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from hemicycle import Debate
from hemicycle.protocols import api

PROMPT = Path(__file__).with_name("premortem.md")


class Risks(api.Data):
    risks: list[str]


class PremortemOptions(BaseModel):
    risks: int = Field(3, ge=1, le=9, description="How many risks each seat names. Default: 3.")


class PremortemDisplay(api.Display):
    def sections(self, debate: Debate, locale: api.Locale) -> list[api.Section]:
        roster, found = api.Roster(debate.participants), getattr(debate.details, "risks", {})
        rows = [[roster.name(seat), risk] for seat, risks in found.items() for risk in risks]
        return [api.Section("risks", "How it could be wrong", [api.Table(["Seat", "Risk"], rows)])] if rows else []


class Premortem(api.Protocol):
    name = "premortem"
    summary = "seats say how their answers could fail"
    takes = ("choices", "decide")
    Options = PremortemOptions
    display = PremortemDisplay()

    async def run(self, floor: api.Floor) -> api.VerdictReached:
        panel = await api.open_panel(floor, self)
        cards, sources = panel.transcript.said, panel.transcript.briefing
        tasks = [(said.seat, self.task(floor.plan, said.seat, said.card.answer, sources)) for said in cards]
        heard = await floor.at_once(api.hear(floor, seat, task, turn=False, stand_ins=0) for seat, task in tasks)
        risks = {said.seat.id: one.value.risks for said, one in zip(cards, heard, strict=True) if one.value}
        details = self.first_details(floor.plan).model_copy(update={"risks": risks})
        await floor.emit("details/risks", api.DetailsChanged(details=details))
        return await api.conclude(floor, panel)

    def speeches(self, setting: api.Setting, extent: api.Extent) -> Iterator[api.Speech[Any]]:
        yield from api.planned_opening(setting, extent)
        for seat in setting.plan.seats if extent != "least" else ():
            yield self.task(setting.plan, seat, "an answer", setting.briefing).speech(setting.plan, seat)
        yield from api.planned_verdict(setting, extent)

    def task(self, plan: api.Plan, seat: api.Seat, answer: str, sources: api.Briefing) -> api.Task[Risks]:
        count = self.options(plan.request).risks
        prompt = api.Variant(PROMPT, api.Group({"risks": api.ListOf(api.Prose(), most=count)}))
        values = {"count": count, "answer": answer}
        return api.Task(f"risks/{seat.label}", "opening", 0, Risks, prompt, prompt, 120 * count, values, sources)


PROTOCOL = Premortem()
