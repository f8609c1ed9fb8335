"""The names under which a reader meets a debate and its participants."""

from collections.abc import Iterable

from hemicycle.core.debate import Participant
from hemicycle.reports.safe import inert_line

_PRESIDING = ("chair", "writer")


def short_id(debate_id: str) -> str:
    return inert_line(debate_id)[:8]


class Roster:
    """A debate's seat goes by its model's name. In the other protocols a participant goes by its role."""

    def __init__(self, participants: Iterable[Participant]) -> None:
        self._by_id = {member.id: member for member in participants}
        self._by_model = {member.model_id: member for member in self._by_id.values()}
        self.seats = [member for member in self._by_id.values() if member.role == "seat" or member.label]
        self.presiding = next((member.id for member in self._by_id.values() if member.role in _PRESIDING), None)

    def name(self, participant_id: str) -> str:
        """The name with its letter, since the models call each other by letter."""
        letter, title = self.letter(participant_id), self.title(participant_id)
        return f"{title} ({letter})" if letter else title

    def names(self, participant_ids: Iterable[str]) -> str:
        return ", ".join(map(self.name, participant_ids))

    def has_role(self, participant_id: str) -> bool:
        member = self._by_id.get(participant_id)
        return member is not None and member.role not in ("seat", "judge")

    def title(self, participant_id: str) -> str:
        if self.has_role(participant_id):
            return self.persona(participant_id) or inert_line(participant_id)
        return self.model(participant_id)

    def model(self, name: str) -> str:
        """A model's name for readers, from its id or from its participant's."""
        member = self._by_id.get(name) or self._by_model.get(name)
        return inert_line((member.display_name or member.model_id) if member else name)

    def letter(self, participant_id: str) -> str:
        member = self._by_id.get(participant_id)
        return inert_line(member.label) if member else ""

    def persona(self, participant_id: str) -> str:
        member = self._by_id.get(participant_id)
        return inert_line(member.persona_name) if member else ""

    def unsigned(self, participant_id: str, message: str, model_id: str = "") -> str:
        """An error without the model's name in front, for a line that already gives it."""
        member = self._by_id.get(participant_id)
        names = [
            participant_id,
            model_id or participant_id,
            *([member.model_id, member.display_name] if member else []),
        ]
        return next((message.removeprefix(f"{name}: ") for name in names if message.startswith(f"{name}: ")), message)

    def place(self, participant_id: str) -> int:
        """A seat's rank from 0, which gives it the same colour everywhere. Other roles share the next one."""
        return next((rank for rank, seat in enumerate(self.seats) if seat.id == participant_id), len(self.seats))
