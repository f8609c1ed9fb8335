"""`research`: a plan, then passes of research, fact-check, analysis and critique, then a writer."""

from collections.abc import Iterator
from typing import Any

from hemicycle.core.details import Details
from hemicycle.core.events import VerdictReached
from hemicycle.core.models import ModelSpec
from hemicycle.core.plan import Plan
from hemicycle.core.request import Mode, Request
from hemicycle.core.settings import Settings
from hemicycle.floor.floor import Floor
from hemicycle.floor.speech import Speech
from hemicycle.protocols.base import Protocol
from hemicycle.protocols.research.display import ResearchDisplay
from hemicycle.protocols.research.run import audience, first_details, planned_speeches, research
from hemicycle.protocols.shared.casting import Cast, Casting, share_roles
from hemicycle.protocols.shared.estimate import Extent, Setting

ROLES = ("planner", "researcher", "fact-checker", "analyst", "critic", "writer")
_CHECKS = {"fact-checker": ["researcher"], "critic": ["analyst"]}
"""Roles that check another's work, and so should come from another maker."""


class ResearchProtocol(Protocol):
    name = "research"
    job = "look up"
    summary = "checked facts"
    takes = ("critic", "passes", "no_fact_check", "require_sources", "choices", "calibration", "web", "allow")
    display = ResearchDisplay()
    seated = False
    needs_sources = True

    async def run(self, floor: Floor) -> VerdictReached:
        return await research(floor)

    def speeches(self, setting: Setting, extent: Extent) -> Iterator[Speech[Any]]:
        return planned_speeches(setting, extent)

    def audience(self, plan: Plan) -> list[ModelSpec]:
        return audience(plan)

    def first_details(self, plan: Plan) -> Details:
        return first_details(plan)

    def cast(self, casting: Casting) -> Cast:
        return share_roles(casting, ROLES, "writer", _CHECKS)

    def rounds(self, request: Request, settings: Settings, mode: Mode, *, small: bool) -> int:
        return request.passes or settings.research.passes

    def measured_options(self, plan: Plan) -> dict[str, object]:
        own = {"critic": plan.request.critic, "no_fact_check": plan.request.no_fact_check}
        return super().measured_options(plan) | own


PROTOCOL = ResearchProtocol()
