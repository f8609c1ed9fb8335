"""A part of a report that only one protocol has."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from hemicycle.reports.quotes import Finding


@dataclass(frozen=True)
class Chapter:
    """All of it is plain text."""

    key: str
    title: str
    lines: list[str] = field(default_factory=list)
    groups: dict[str, list[Finding]] = field(default_factory=dict)
    """Findings under their headings. The heading may be empty."""
    table: list[list[str]] = field(default_factory=list)
    """Its first row is its head. It comes before the lines."""

    def findings(self) -> Iterator[Finding]:
        for findings in self.groups.values():
            yield from findings


def filled(groups: dict[str, list[Finding]]) -> dict[str, list[Finding]]:
    return {heading: findings for heading, findings in groups.items() if findings}
