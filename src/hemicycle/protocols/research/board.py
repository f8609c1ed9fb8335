"""The board that the roles of `research` share."""

from dataclasses import dataclass, field

from hemicycle.core.details import Claim, ResearchDetails
from hemicycle.protocols.proceedings import Proceedings
from hemicycle.protocols.research.tasks import Analysis
from hemicycle.protocols.sources.briefing import Briefing
from hemicycle.rules import claims


@dataclass
class Board(Proceedings[ResearchDetails]):
    attachments: Briefing = field(default_factory=Briefing)
    legal: bool = False
    gaps: list[str] = field(default_factory=list)
    draft: Analysis | None = None
    drafted_by: str = ""

    @property
    def standing(self) -> list[Claim]:
        return claims.standing(self.details.claims)

    @property
    def sourced(self) -> bool:
        return any(fact.checked for fact in self.shown.facts)

    @property
    def shown(self) -> Briefing:
        """What the analyst, the critic and the writer see. No refuted claim is in it, nor any source's text.

        The best supported claims come first, since a small window takes only the first.
        """
        best = sorted(
            self.standing, key=lambda claim: (claim.label != "CONFIRMED", claim.label != "STATED", not claim.checked)
        )
        facts = [*claims.corrections(self.details.claims), *best]
        return Briefing(self.floor.library, facts=facts, gaps=list(dict.fromkeys(self.gaps))[-6:])
