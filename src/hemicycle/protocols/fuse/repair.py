"""What a repair adds to a report. It never takes anything away."""

import re
from collections.abc import Sequence

from hemicycle.protocols.fuse.prose import in_open_code, paragraphs_of
from hemicycle.rules.points import Points, points_in

_IS_A_REWRITE = 0.6
_ITEM = re.compile(r"(?m)^(?=(?:[-*+]|\d{1,3}[.)]) )")


def repaired(report: str, added: str, missing: Sequence[str]) -> str:
    """A reply that carries no missing point declines, however it is worded."""
    if added.lstrip("*").startswith("NOTHING") or not any(_carried(missing, added)):
        return report
    if (old := _carried(points_in(report), added)) and sum(old) >= _IS_A_REWRITE * len(old):
        added = _new_in(added, report, Points(missing))
    closed = f"{report}\n```" if in_open_code(report) else report
    return f"{closed}\n\n{added}" if added else report


def _new_in(rewrite: str, report: str, missing: Points) -> str:
    """A writer may give the whole report again. What carries a missing point is kept, under its heading."""

    def is_new(item: str) -> bool:
        return item.strip() not in report and any(place is not None for place in missing.carried_by([item]))

    kept, heading = [], ""
    for start, end in paragraphs_of(rewrite):
        block = rewrite[start:end].strip()
        if block.startswith("#"):
            heading = block
            continue
        items = _ITEM.split(block) if _ITEM.match(block) else [block]
        if new := "".join(filter(is_new, items)).strip():
            kept += [heading, new]
            heading = ""
    return "\n\n".join(filter(None, kept))


def _carried(points: Sequence[str], text: str) -> list[bool]:
    return [place is not None for place in Points(points).carried_by([text])]
