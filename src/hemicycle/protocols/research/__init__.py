"""`research`: a plan, then passes of research, fact-check, analysis and critique, then a writer."""

from hemicycle.core.plan import Plan
from hemicycle.core.request import Mode, Request
from hemicycle.core.settings import Settings
from hemicycle.protocols.research.display import ResearchDisplay
from hemicycle.protocols.shared.casting import Cast, Casting, share_roles
from hemicycle.protocols.stepped import SteppedProtocol, Steps

ROLES = ("planner", "researcher", "fact-checker", "analyst", "critic", "writer")
_CHECKS = {"fact-checker": ["researcher"], "critic": ["analyst"]}
"""Roles that check another's work, and so should come from another maker."""


class ResearchProtocol(SteppedProtocol):
    name = "research"
    job = "look up"
    summary = "checked facts"
    takes = ("critic", "passes", "no_fact_check", "require_sources", "choices", "calibration", "web", "allow")
    display = ResearchDisplay()
    seated = False
    needs_sources = True

    def steps(self) -> Steps:
        from hemicycle.protocols.research import run

        return run

    def cast(self, casting: Casting) -> Cast:
        return share_roles(casting, ROLES, "writer", _CHECKS)

    def rounds(self, request: Request, settings: Settings, mode: Mode, *, small: bool) -> int:
        return request.passes or settings.research.passes

    def measured_options(self, plan: Plan) -> dict[str, object]:
        own = {"critic": plan.request.critic, "no_fact_check": plan.request.no_fact_check}
        return super().measured_options(plan) | own


PROTOCOL = ResearchProtocol()
