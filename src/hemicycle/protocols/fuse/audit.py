"""Code's account of a report: how much of each draft it carries, who stands behind each paragraph, and what is lost."""

from collections.abc import Sequence
from dataclasses import dataclass

from hemicycle.core.details import Audit, Contradiction, Paragraph, Unsupported
from hemicycle.core.verdict import Point
from hemicycle.protocols.fuse.prose import paragraphs_of
from hemicycle.protocols.fuse.tasks import Mapped
from hemicycle.rules.money import clipped
from hemicycle.rules.points import Points, points_in, unsupported

_MUCH_LOST = 0.75
_MUCH_OF_ONE_LOST = 0.5
_TOKENS_A_NOTE = 120
_POINTS_A_SIDE = 3
_SHORT_LINE = 60


@dataclass(frozen=True)
class Draft:
    name: str
    seat: str
    text: str

    @property
    def repeats_itself(self) -> bool:
        """Whether two of its lines are the same point, word for word."""
        lines = [
            tuple(points) for line in self.text.split("\n") if len(line) > _SHORT_LINE and (points := points_in(line))
        ]
        return len(set(lines)) < len(lines)


@dataclass(frozen=True)
class Audited:
    audit: Audit
    paragraphs: list[Paragraph]
    left_out: list[Point]
    """The most important first."""

    @property
    def lost_much(self) -> bool:
        return self.audit.kept < _MUCH_LOST or min(self.audit.seats.values(), default=1) < _MUCH_OF_ONE_LOST


class Drafts:
    """Their points are numbered from 1, across all of them."""

    def __init__(self, drafts: Sequence[Draft]) -> None:
        self.drafts = drafts
        self._points = [(draft, point) for draft in drafts for point in points_in(draft.text)]
        self._index = Points([point for _, point in self._points])

    def numbered(self) -> list[tuple[str, list[tuple[int, str]]]]:
        every = list(enumerate(self._points, 1))
        return [(draft.name, [(n, text) for n, (own, text) in every if own is draft]) for draft in self.drafts]

    def contradictions(self, mapped: Mapped) -> list[Contradiction]:
        """Only those that oppose real points of different drafts."""
        found = []
        for one in mapped.contradictions:
            ranks = [self._ranks(side)[:_POINTS_A_SIDE] for side in (one.one_side, one.other_side)]
            drafts = {self._points[rank][0].name for side in ranks for rank in side}
            if all(ranks) and len(drafts) > 1 and set(ranks[0]).isdisjoint(ranks[1]):
                found.append(
                    Contradiction(about=one.about, sides=[[self._point([rank]) for rank in side] for side in ranks])
                )
        return found

    def agreements(self, mapped: Mapped) -> list[Point]:
        groups = (self._ranks(group) for group in mapped.agreements)
        return [self._point(ranks) for ranks in groups if len({self._points[rank][0].name for rank in ranks}) > 1]

    def notes(self, mapped: Mapped) -> list[str]:
        """The map, in words, for the writer."""

        def short(point: Point) -> str:
            return clipped(" ".join(point.text.split()), _TOKENS_A_NOTE)

        return [
            *(f"Several agree: {short(point)}" for point in self.agreements(mapped)),
            *(
                f"Contradiction on {one.about}: {short(one.sides[0][0])} AGAINST: {short(one.sides[1][0])}"
                for one in self.contradictions(mapped)
            ),
            *(f"Only one says: {short(self._point([rank]))}" for rank in self._ranks(mapped.unique)),
            *(f"Nobody covers: {gap}" for gap in mapped.gaps),
        ]

    def audited(self, report: str, grounds: Sequence[str] = (), mapped: Mapped | None = None) -> Audited:
        """`grounds` are the texts, beside the drafts, from which a figure may come."""
        spans = paragraphs_of(report)
        places = self._index.carried_by([report[start:end] for start, end in spans])
        behind: list[dict[str, None]] = [{} for _ in spans]
        by_seat: dict[str, list[bool]] = {draft.seat: [] for draft in self.drafts}
        for (draft, _), place in zip(self._points, places, strict=True):
            by_seat[draft.seat].append(place is not None)
            if place is not None:
                behind[place][draft.name] = None
        invented = unsupported(report, [*(draft.text for draft in self.drafts), *grounds])
        audit = Audit(
            kept=_share([place is not None for place in places]),
            seats={seat: _share(kept) for seat, kept in by_seat.items()},
            points=len(places),
            unsupported=[Unsupported(text=text, sentence=sentence) for text, sentence in invented.items()],
        )
        paragraphs = [
            Paragraph(start=start, end=end, drafts=[*names]) for (start, end), names in zip(spans, behind, strict=True)
        ]
        missing = self._index.repeats(rank for rank, place in enumerate(places) if place is None)
        ordered = self._by_importance(list(missing.values()), places, mapped or Mapped())
        return Audited(audit, paragraphs, list(map(self._point, ordered)))

    def _by_importance(self, missing: list[list[int]], places: Sequence[int | None], mapped: Mapped) -> list[list[int]]:
        """First what the map singles out. Last what the report may well carry in another draft's words."""
        sides = [number for one in mapped.contradictions for number in (*one.one_side, *one.other_side)]
        weights = dict.fromkeys(self._ranks([*mapped.unique, *sides]), 2)
        for group in map(self._ranks, mapped.agreements):
            weights = dict.fromkeys(group, 0 if any(places[rank] is not None for rank in group) else 2) | weights
        return sorted(
            missing, key=lambda ranks: (-weights.get(ranks[0], 1), -len(ranks), -self._index.rarity(ranks[0]))
        )

    def _ranks(self, numbers: Sequence[str]) -> list[int]:
        given = (int(number) - 1 for number in numbers if number.isdecimal() and len(number) < 9)
        return [rank for rank in dict.fromkeys(given) if 0 <= rank < len(self._points)]

    def _point(self, ranks: Sequence[int]) -> Point:
        seats = dict.fromkeys(self._points[rank][0].seat for rank in ranks)
        return Point(text=self._points[ranks[0]][1], participant_ids=[*seats])


def _share(kept: Sequence[bool]) -> float:
    return round(sum(kept) / len(kept), 4) if kept else 1.0
