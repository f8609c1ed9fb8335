"""A second review: which of the earlier findings are raised again, may still stand, are fixed, or cannot be seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from hemicycle.core.findings import Author, Check, ReviewFinding
from hemicycle.core.plan import EarlierDebate
from hemicycle.protocols.review.count import Group, Note
from hemicycle.protocols.review.locating import Locator, Place
from hemicycle.protocols.review.merging import Claim, pairs_between


@dataclass(frozen=True)
class Sequel:
    groups: list[Group]
    """This review's, then the earlier findings that nobody raised again and that may still stand."""
    fixed: list[ReviewFinding] = field(default_factory=list)
    unseen: list[ReviewFinding] = field(default_factory=list)


def sequel(
    groups: Sequence[Group], past: EarlierDebate, locator: Locator, piece_of: Callable[[Place | None], int]
) -> Sequel:
    earlier = past.findings or []
    places = list(map(locator.again, earlier))
    notes = [
        Note(_author_of(one), place, "earlier", piece_of(place)) for one, place in zip(earlier, places, strict=True)
    ]
    pairs = pairs_between(list(map(_claim_of, earlier, notes)), [group.lead.claim for group in groups])
    result = Sequel(
        [replace(group, earlier=earlier[pairs[rank]]) if rank in pairs else group for rank, group in enumerate(groups)]
    )
    for rank, (finding, note) in enumerate(zip(earlier, notes, strict=True)):
        if rank in pairs.values() or finding.status == "refuted":
            continue
        was_removal = finding.location and finding.location.side == "old"
        if not note.place and not locator.shows_place_of(finding, past.files):
            result.unseen.append(finding)
        elif not note.place and finding.quote_found and (not was_removal or locator.is_restored(finding)):
            result.fixed.append(finding)
        else:
            result.groups.append(Group(f"E{rank + 1}", [note], finding, carried=True))
    return result


def is_fixed(group: Group, checks: Sequence[Check]) -> bool:
    """An earlier finding that nobody raised again, and that the seats now refute."""
    stances = [check.stance for check in checks]
    return group.carried and stances.count("refuted") > 1 and "holds" not in stances


def _author_of(finding: ReviewFinding) -> Author:
    """The one whose words it shows. An imported review may name none."""
    words = finding.model_dump(include={"title", "detail", "severity", "quote", "fix"})
    authors = (one for one in finding.raised_by if (one.title, one.quote) == (finding.title, finding.quote))
    return next(authors, None) or Author(participant_id="", maker="", **words)


def _claim_of(finding: ReviewFinding, note: Note) -> Claim:
    """One whose quote is gone is still looked for in its file, if that has a name that lasts."""
    location = finding.location
    return replace(note.claim, path=location.path) if location and location.side and not note.place else note.claim
