"""Code's part of a review: a finding's severity, its status and its rank, and the gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

from hemicycle.core.details import ReviewDetails
from hemicycle.core.findings import BACKED, SEVERITIES, Author, Check, ReviewFinding, Severity, Standing
from hemicycle.core.verdict import Action, VerdictType
from hemicycle.protocols.review.locating import Place
from hemicycle.protocols.review.merging import Claim

_STATUSES: tuple[Standing, ...] = ("corroborated", "confirmed", "single", "disputed", "refuted")


@dataclass(frozen=True)
class Note:
    """A finding as one seat gave it."""

    author: Author
    place: Place | None
    reply: str
    piece: int
    """The rank of the piece that holds its quote, or else of the first that its author was shown."""

    @property
    def claim(self) -> Claim:
        author, place = self.author, self.place
        text = author.detail if author.detail.startswith(author.title) else f"{author.title}. {author.detail}"
        path, extent = (place.location.path, place.extent) if place else ("", None)
        return Claim(text, self.reply, author.quote, path, extent, SEVERITIES.index(author.severity))


@dataclass(frozen=True)
class Group:
    """The notes that say the same thing."""

    name: str
    """What the seats that check it call it."""
    notes: Sequence[Note]
    earlier: ReviewFinding | None = None
    carried: bool = False
    """Only the earlier review raised it."""

    @property
    def lead(self) -> Note:
        """The one whose words are shown: of those with the best place, the gravest, and then the fullest."""

        def merit(note: Note) -> tuple[int, ...]:
            exact = bool(note.place and note.place.extent)
            return exact, bool(note.place), -SEVERITIES.index(note.author.severity), len(note.author.detail)

        return max(self.notes, key=merit)

    @property
    def authors(self) -> list[Author]:
        """With those who raised it in the earlier review, and not again."""
        own = [note.author for note in self.notes]
        seats = {author.participant_id for author in own}
        before = self.earlier.raised_by if self.earlier and self.earlier.status != "refuted" else []
        return own + [author for author in before if author.participant_id not in seats]

    def goes_to(self, seat_id: str) -> bool:
        lone = len({author.maker for author in self.authors}) == 1
        return self.carried or (lone and all(author.participant_id != seat_id for author in self.authors))


def severity_of(authors: Sequence[Author]) -> Severity:
    """The median, rounded up. A seat counts once, at its gravest."""
    ranks: dict[str, int] = {}
    for author in authors:
        ranks[author.participant_id] = min(SEVERITIES.index(author.severity), ranks.get(author.participant_id, 9))
    ordered = sorted(ranks.values())
    return SEVERITIES[(median_low(ordered) + ordered[len(ordered) // 2]) // 2]


def status_of(authors: Sequence[Author], checks: Sequence[Check], seats: int) -> Standing:
    if len({author.maker for author in authors}) > 1:
        return "corroborated"
    stances = [check.stance for check in checks]
    if "refuted" in stances:
        return "refuted" if stances.count("refuted") > 1 and "holds" not in stances else "disputed"
    # On a panel of one maker, every seat may have raised it, which leaves none to ask.
    by_all = len({author.participant_id for author in authors}) == seats
    return "confirmed" if "holds" in stances or by_all else "single"


def finding_of(group: Group, checks: Sequence[Check], seats: int) -> ReviewFinding:
    """It has no id yet, unless an earlier review gave it one."""
    author, place = group.lead.author, group.lead.place
    finding = ReviewFinding(
        id=group.earlier.id if group.earlier else "",
        title=author.title,
        detail=author.detail,
        severity=severity_of(group.authors),
        status=status_of(group.authors, checks, seats),
        quote=author.quote,
        quote_found=place is not None if author.quote else None,
        fix=author.fix or next((one.fix for one in group.authors if one.fix), ""),
        raised_by=group.authors,
        checks=list(checks),
    )
    if group.earlier and finding.status == "single" and group.earlier.status in ("confirmed", "disputed"):
        finding = finding.model_copy(update={"status": group.earlier.status, "checks": group.earlier.checks})
    if place is None:
        return finding
    return finding.model_copy(update={name: getattr(place, name) for name in ("location", "code", "before", "after")})


def ranked(findings: Sequence[ReviewFinding], earlier_ids: Sequence[str] = ()) -> list[ReviewFinding]:
    """What is corroborated or confirmed first, by severity, and what is refuted last. New ones get the next ids."""

    def rank(finding: ReviewFinding) -> tuple[int, ...]:
        tier = 0 if finding.status in BACKED else 2 if finding.status == "refuted" else 1
        voices = len({author.participant_id for author in finding.raised_by})
        return tier, SEVERITIES.index(finding.severity), _STATUSES.index(finding.status), -voices

    last = max((int(name[1:]) for name in earlier_ids if name[1:].isdecimal()), default=0)
    numbered = []
    for finding in sorted(findings, key=rank):
        last += not finding.id
        numbered.append(finding if finding.id else finding.model_copy(update={"id": f"F{last}"}))
    return numbered


def verdict_type(findings: Sequence[ReviewFinding]) -> VerdictType:
    statuses = {finding.status for finding in findings}
    return "dissensus" if "disputed" in statuses else "consensus" if statuses <= {*BACKED} else "consensus_partiel"


def gate(findings: Sequence[ReviewFinding], details: ReviewDetails, least: Severity) -> Action:
    grave = {one.status for one in findings if SEVERITIES.index(one.severity) <= SEVERITIES.index(least)}
    if grave & {*BACKED}:
        return "blocked"
    return "needs_approval" if grave - {"refuted"} or details.unread else "candidate"
