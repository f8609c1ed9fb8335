"""How much of a source the models read, in words."""

from collections.abc import Iterable
from itertools import groupby

from hemicycle.core.source import Source
from hemicycle.reports.voice import Voice


def runs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each run of consecutive numbers."""
    grouped = groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])
    return [(run[0][1], run[-1][1]) for run in (list(pairs) for _, pairs in grouped)]


def page_ranges(pages: Iterable[int], voice: Voice, most: int | None = None) -> str:
    """As in "1–12, 15". Past `most` ranges, the rest are counted."""
    every = runs(pages)
    shown, left = every[:most], every[len(every[:most]) :]
    listed = ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in shown)
    count = sum(last - first + 1 for first, last in left)
    return voice.say("and_more", listed=listed, count=voice.number(count)) if left else listed


def coverage(source: Source, voice: Voice, most_ranges: int | None = None) -> tuple[list[str], list[str]]:
    """What was read of a source, and what was not."""

    def pages(key: str, numbers: Iterable[int]) -> list[str]:
        listed = page_ranges(numbers, voice, most_ranges)
        return [voice.say(key, pages=listed)] if listed else []

    blank = pages("pages_without_text", source.pages_without_text)
    if source.coverage is None:
        return [], [voice.say("not_read"), *blank] if source.kind == "attachment" else blank
    way, whole = voice.say(f"coverage_{source.coverage}"), source.coverage == "whole"
    if whole and (blank or source.caveats):
        way = voice.say("coverage_all_text")
    if source.pages:
        with_text = set(range(1, source.pages + 1)).difference(source.pages_without_text)
        read = with_text if whole else with_text.intersection(source.pages_read)
        # Chosen passages may come from any page.
        key = "pages_read_in_part" if source.coverage == "passages" else "pages_not_read"
        return [way, *pages("pages_read", read)], [*blank, *pages(key, with_text - read)]
    if whole or source.characters_read >= source.characters:
        return [way], blank
    percent = 100 * source.characters_read // source.characters
    return [way], [*blank, voice.say("share_read", percent=percent) if percent else voice.say("little_read")]
