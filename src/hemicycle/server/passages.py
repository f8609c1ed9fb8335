"""The route that shows quotes in place."""

from fastapi import APIRouter

from hemicycle.core.source import Passage
from hemicycle.core.wire import Ok
from hemicycle.server.callers import TheChamber

router = APIRouter(prefix="/debates", tags=["debates"])


class Passages(Ok):
    passages: list[Passage]


@router.get("/{debate_id}/passages")
async def passages(debate_id: str, chamber: TheChamber) -> Passages:
    """Each checked quote of the cards, the dossier and the verdict, with the words around it in its source."""
    return Passages(passages=await chamber.passages(debate_id))
