"""`council`: a route, a dossier, opinions, a clerk, a cross-review, a focused debate, a chair and an editor."""

from hemicycle.core.plan import Plan
from hemicycle.core.request import Mode, Request
from hemicycle.core.settings import Settings
from hemicycle.protocols.council.display import CouncilDisplay
from hemicycle.protocols.shared.casting import Cast, Casting, pick, share_roles
from hemicycle.protocols.shared.templates import AUTHORS
from hemicycle.protocols.stepped import SteppedProtocol, Steps
from hemicycle.rules.tally import draw

ROLES = ("router", "empiricist", *AUTHORS, "clerk", "chair", "editor")


class CouncilProtocol(SteppedProtocol):
    name = "council"
    job = "decide"
    summary = "reviewed opinions"
    takes = ("level", "require_sources", "decide", "choices", "calibration", "web", "allow")
    display = CouncilDisplay()
    seated = False
    judges_places = ("verdict", "editor")

    def steps(self) -> Steps:
        from hemicycle.protocols.council import run

        return run

    def cast(self, casting: Casting) -> Cast:
        cast = share_roles(casting, ROLES, "chair", dict.fromkeys(AUTHORS, AUTHORS), _letters(casting.seed))
        authors = {seat.role: seat for seat in cast.seats}
        for name in AUTHORS:
            taken = [seat.model for seat in cast.reviewers]
            model = pick(casting.models, "fast", [], taken, opinion=False)
            cast.reviewers.append(authors[name].model_copy(update={"model": model}))
        return cast

    def rounds(self, request: Request, settings: Settings, mode: Mode, *, small: bool) -> int:
        return 1

    def measured_options(self, plan: Plan) -> dict[str, object]:
        return {**super().measured_options(plan), "level": plan.request.level}


def _letters(seed: int) -> dict[str, str]:
    """Drawn, so that a letter does not tell a role. The two authors of a standard question share A and B."""
    pairs = (sorted(pair, key=lambda name: draw(seed, "letter", name)) for pair in (AUTHORS[:2], AUTHORS[2:]))
    return dict(zip([name for pair in pairs for name in pair], "ABCD", strict=True))


PROTOCOL = CouncilProtocol()
