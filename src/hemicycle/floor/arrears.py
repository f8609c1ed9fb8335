"""The speeches that a verdict did without, and what changes when a completed debate is resumed to make them."""

from typing import Any

from hemicycle.core.events import DetailsChanged, StoredEvent, VerdictReached, WarningRaised
from hemicycle.core.fold import OF_THE_VERDICT
from hemicycle.floor.entries import REOPENED, Outcome, Owed
from hemicycle.floor.form import Speech, Spoken
from hemicycle.floor.journal import Journal
from hemicycle.floor.speaking import digest_of


class Arrears:
    def __init__(self, journal: Journal) -> None:
        reopenings = [owed for key in journal if key.startswith(REOPENED) and (owed := journal.get(key, Owed))]
        self._take = len(reopenings)
        self._making_good = {place for owed in reopenings for place in owed.places}
        self._reached = False
        self.owed: list[str] = []
        """The places that this run's verdict does without."""

    def note(self, spoken: Spoken[Any]) -> None:
        """It is owed if its provider was away. What was owed stays so if a limit kept it from being made good."""
        failure, place = spoken.failure, spoken.speech.place
        if failure is None:
            return
        cut = failure.cause in ("budget", "deadline")
        if failure.passing or failure.lasting or (cut and place in self._making_good):
            self.owed.append(place)

    def reach(self, speech: Speech[Any]) -> None:
        self._reached |= speech.place in self._making_good

    def outdates(self, stored: Outcome, speech: Speech[Any]) -> bool:
        """Whether a step that was made good has changed what this speech is asked."""
        return self._reached and stored.prompt not in ("", digest_of(next(speech.prompts())))

    def key_of(self, place: str, event: StoredEvent) -> str:
        """A verdict, and what goes with it, is told anew each time that the debate is reopened."""
        anew = isinstance(event, VerdictReached | DetailsChanged) or (
            isinstance(event, WarningRaised) and event.code in OF_THE_VERDICT
        )
        return f"{place}/take/{self._take}" if anew and self._take else place
