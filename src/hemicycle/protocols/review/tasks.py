"""The three things that a review asks of models: to find, to correct the groups, and to check."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

from hemicycle.core.call import Conversation, Group, ListOf, OneOf, Prose, Shape, Words
from hemicycle.core.data import Data
from hemicycle.core.findings import SEVERITIES, Severity, Stance
from hemicycle.core.plan import Plan, Seat
from hemicycle.core.text import one_line, searchable
from hemicycle.floor.speech import Form, Speech
from hemicycle.protocols.review import count
from hemicycle.protocols.review.material import material_of
from hemicycle.protocols.review.parts import Piece, written
from hemicycle.protocols.shared.briefing import room_of
from hemicycle.protocols.shared.templates import chat
from hemicycle.protocols.shared.transcript import language_rule
from hemicycle.rules.library import Library
from hemicycle.rules.money import clipped, tokens_in
from hemicycle.rules.replies import UnreadableReplyError, read_shaped

TEMPERATURE = 0.2
_LEAST_REPLY, _MOST_REPLY = 2500, 8000
_TOKENS_A_CHECK = 150
_ANY_NUMBER = 10_000
_LONGEST_TITLE = 200
_SYNONYMS: dict[Severity, str] = {
    "critical": "critical|critique|block|bloquant|fatal|p0",
    "high": "high|major|majeur|severe|serious|grave|haut|eleve|error|p1",
    "low": "low|minor|mineur|faible|bas|nit|info|trivial|p3|non.?bloc",
}
_NO_FINDING = re.compile(r"(?i)(?:none|null|n/a|nothing|no (?:findings?|issues?)(?: found)?|aucune?|rien)?\.?")


class Raised(Data):
    title: str
    detail: str = ""
    severity: Severity = "medium"
    source: str = ""
    quote: str = ""
    fix: str = ""


class Found(Data):
    findings: list[Raised] = []


class Groups(Data):
    groups: list[list[str]] = []


class Checked(Data):
    id: str
    stance: Stance
    reason: str = ""
    source: str = ""
    quote: str = ""


class Checks(Data):
    checks: list[Checked] = []


def _findings(severity: Shape) -> Group:
    fields: dict[str, Shape] = {"title": Words(), "detail": Prose(1, 4), "severity": severity, "source": Words()}
    return Group({"findings": ListOf(Group(fields | {"quote": Prose(), "fix": Prose(1, 3)}), _ANY_NUMBER)})


def _checks(stance: Shape) -> Group:
    fields: dict[str, Shape] = {
        "id": Words(),
        "reason": Prose(1, 2),
        "stance": stance,
        "source": Words(),
        "quote": Prose(),
    }
    return Group({"checks": ListOf(Group(fields), _ANY_NUMBER)})


_GROUPS = Group({"groups": ListOf(ListOf(Words(), _ANY_NUMBER), _ANY_NUMBER)})


def read_findings(text: str) -> Found:
    """A severity in other words costs no finding."""
    given = read_shaped(text, _findings(Words()), "findings")["findings"]
    findings = []
    for fields in given:
        if _NO_FINDING.fullmatch(fields["title"]) and not fields["detail"]:
            if fields["quote"] or fields["fix"] or fields["severity"]:
                raise UnreadableReplyError("each finding needs a `title` and a `detail`")
            continue
        said = searchable(fields["severity"])
        severity = next(
            (name for name, words in _SYNONYMS.items() if re.match(rf"\W*(?:very |tres )?(?:{words})", said)), "medium"
        )
        title = one_line(fields["title"] or fields["detail"], _LONGEST_TITLE)
        detail = fields["detail"] or (fields["title"] if title != fields["title"] else "")
        findings.append(Raised(**fields | {"title": title, "detail": detail, "severity": severity}))
    return Found(findings=findings)


def _read_groups(text: str) -> Groups:
    """Code's groups stand, so a reply that cannot be read is not paid for again."""
    with suppress(UnreadableReplyError):
        return Groups(**read_shaped(text, _GROUPS, "groups"))
    return Groups()


def _read_checks(text: str) -> Checks:
    checks = []
    for fields in read_shaped(text, _checks(Words()), "checks")["checks"]:
        stance = fields["stance"].strip(" .*`\"'").lower()
        checks.append(Checked(**fields | {"stance": stance if stance in get_args(Stance) else "unsure"}))
    return Checks(checks=checks)


@dataclass(frozen=True)
class Reading:
    """A seat, and the part of the material that it is shown."""

    plan: Plan
    library: Library
    seat: Seat
    pieces: Sequence[Piece]
    parts: int = 1

    def find(self, place: str) -> Speech[Found]:
        size = tokens_in(written(self.library, self.pieces))
        most = min(_MOST_REPLY, _LEAST_REPLY + size // 4)
        form = Form(Found, _findings(OneOf(SEVERITIES)), read_findings, most, "")
        return Speech(place, self.seat, 0, self._prompts("find"), form, TEMPERATURE, tools=self._has_repository)

    def check(self, place: str, groups: Sequence[count.Group]) -> Speech[Checks]:
        findings = [_unsigned(group.name, group.lead, self._room_for_findings) for group in groups]
        prompts = self._prompts("check", findings=findings, earlier=any(group.carried for group in groups))
        form = Form(Checks, _checks(OneOf(get_args(Stance))), _read_checks, 300 + _TOKENS_A_CHECK * len(groups), "")
        return Speech(place, self.seat, 1, prompts, form, TEMPERATURE, phase="review", tools=self._has_repository)

    def batches(self, groups: Sequence[count.Group]) -> Iterator[list[count.Group]]:
        """As many at once as the window has room to show and to answer."""
        room, batch = self._room_for_findings, list[count.Group]()
        for group in groups:
            size = max(tokens_in(_unsigned(group.name, group.lead, self._room_for_findings)), _TOKENS_A_CHECK)
            if (room := room - size) < 0 and batch:
                yield batch
                room, batch = self._room_for_findings - size, []
            batch.append(group)
        yield batch

    @property
    def _room_for_findings(self) -> int:
        return min(self.seat.model.context_window // 7, 30_000)

    @property
    def _has_repository(self) -> bool:
        return bool(material_of(self.library).repository) and not self.plan.request.no_tools

    def _prompts(self, name: str, **values: Any) -> Callable[[], Iterator[Conversation]]:
        messages = material_of(self.library).messages
        values |= {
            "request": self.plan.request,
            "language": language_rule(self.plan),
            "diff": any(piece.file is not None for piece in self.pieces),
            "documents": any(piece.file is None and piece.source not in messages for piece in self.pieces),
            "repository": self._has_repository,
            "parts": self.parts,
        }

        def prompts() -> Iterator[Conversation]:
            for room in (room_of(self.plan, self.seat.model), 0):
                yield chat(f"review/prompts/{name}", material=written(self.library, self.pieces, room), **values)

        return prompts


def merge(seat: Seat, notes: Sequence[count.Note], groups: Sequence[Sequence[int]]) -> Speech[Groups]:
    reviewers = list(dict.fromkeys(note.author.participant_id for note in notes))
    findings = [
        _unsigned(name_of(rank), note, 400, reviewer=reviewers.index(note.author.participant_id) + 1)
        for rank, note in enumerate(notes)
    ]
    named = json.dumps([list(map(name_of, group)) for group in groups])
    prompt = chat("review/prompts/merge", findings=findings, groups=named)
    form = Form(Groups, _GROUPS, _read_groups, 200 + 8 * len(notes), "")
    return Speech("merge", seat, 0, lambda: iter([prompt]), form, 0.0)


def name_of(rank: int) -> str:
    return f"F{rank + 1}"


def _unsigned(name: str, note: count.Note, tokens: int, **more: object) -> str:
    """One line of JSON."""
    author, where = note.author, ""
    if place := note.place:
        is_a_document = place.piece and place.piece.file is None
        where = place.location.source if is_a_document else place.location.path
    texts = {"title": author.title, "detail": clipped(author.detail, tokens // 2), "source": where}
    fields = {"id": name, **more, **texts, "quote": clipped(author.quote, tokens // 4)}
    return json.dumps(fields, ensure_ascii=False)
