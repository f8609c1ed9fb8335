"""The names under which a reader meets a debate and its participants."""

from collections.abc import Iterable

from hemicycle.core.debate import Participant
from hemicycle.reports.safe import inert_line


def short_id(debate_id: str) -> str:
    return inert_line(debate_id)[:8]


class Roster:
    def __init__(self, participants: Iterable[Participant]) -> None:
        self._by_id = {member.id: member for member in participants}
        self.seats = [member for member in self._by_id.values() if member.role == "seat"]

    def name(self, participant_id: str) -> str:
        """The name with its letter, since the models call each other by letter."""
        letter, model = self.letter(participant_id), self.model(participant_id)
        return f"{model} ({letter})" if letter else model

    def names(self, participant_ids: Iterable[str]) -> str:
        return ", ".join(map(self.name, participant_ids))

    def model(self, participant_id: str) -> str:
        member = self._by_id.get(participant_id)
        return inert_line((member and member.display_name) or participant_id)

    def letter(self, participant_id: str) -> str:
        member = self._by_id.get(participant_id)
        return inert_line(member.label) if member else ""

    def persona(self, participant_id: str) -> str:
        member = self._by_id.get(participant_id)
        return inert_line(member.persona_name) if member else ""

    def unsigned(self, participant_id: str, message: str) -> str:
        """An error without the model's name in front, for a line that already gives it."""
        member = self._by_id.get(participant_id)
        names = [participant_id, *([member.model_id, member.display_name] if member else [])]
        return next((message.removeprefix(f"{name}: ") for name in names if message.startswith(f"{name}: ")), message)

    def place(self, participant_id: str) -> int:
        """A seat's rank from 0, which gives it the same colour everywhere."""
        return next((rank for rank, seat in enumerate(self.seats) if seat.id == participant_id), 0)
