"""Cuts the material into pieces, packs them into the parts that each seat's window takes, and writes a part out."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from hemicycle.core.data import Data
from hemicycle.core.errors import InputError
from hemicycle.core.plan import Plan
from hemicycle.protocols.review.material import Material, material_of
from hemicycle.protocols.shared.briefing import room_of
from hemicycle.rules.citations import fenced
from hemicycle.rules.diffs import ChangedFile
from hemicycle.rules.library import Library, Span, cut
from hemicycle.rules.money import packed, tokens_in

_LEAST_ROOM = 500
_HEADING_TOKENS = 120
_LARGEST_PIECE = 4000
_NARROW_PIECE = 500
_SHORTEST_CLAUSE = 100
"""In characters. What is shorter is a heading, and goes with what follows."""
_CLAUSE = re.compile(r"\n\s*\n(?=\S)|\n(?=(?:\d+(?:\.\d+)*[.)]|Article|Section|Clause) )")
_NEARBY_LINES = 40
_MOST_SURROUNDINGS = 24_000
"""Tokens of unchanged code in one part. Every seat is paid to read them, twice."""


class Piece(NamedTuple):
    """A hunk, by the ranks of its lines in a file of the material; or a passage, by its offsets in a source."""

    source: str
    file: int | None
    start: int
    end: int


class Schedule(Data):
    """Journalled, since a resume under other windows would otherwise match stored replies to other parts."""

    pieces: list[Piece] = []
    parts: dict[str, list[list[int]]] = {}
    """For each seat's letter, the ranks of the pieces that each of its calls is shown."""

    def rank_of(self, inner: Piece) -> int | None:
        """The piece in which some lines or characters begin, or the nearest one of their file."""

        def order(piece: Piece, at: int) -> tuple[int, ...]:
            return (0, int(piece.source[1:]), at) if piece.file is None else (1, piece.file, at)

        after = bisect_right(self.pieces, order(inner, inner.start), key=lambda piece: order(piece, piece.end))
        near = (rank for rank in (after, after - 1) if 0 <= rank < len(self.pieces))
        return next((rank for rank in near if self.pieces[rank][:2] == inner[:2]), None)


def schedule(plan: Plan, library: Library) -> Schedule:
    """Every piece goes to every seat. A small model gets one at a time."""
    material = material_of(library)
    tightest = min((seat.model for seat in plan.seats), key=lambda model: room_of(plan, model))
    if room_of(plan, tightest) < _LEAST_ROOM:
        raise InputError(
            f"The question is so long that {tightest.id} has no room for the material in its context window of "
            f"{tightest.context_window:,} tokens. Shorten it, choose another model, or raise `context_window` in the "
            "settings."
        )
    narrow = any(seat.model.small for seat in plan.seats)
    size = min(room_of(plan, tightest) - _HEADING_TOKENS, _NARROW_PIECE if narrow else _LARGEST_PIECE)
    pieces = [*_passages(library, material, size, narrow), *_hunks(material, size)]
    sizes = [tokens_in(written(library, [piece])) for piece in pieces]
    alone = [[rank] for rank, piece in enumerate(pieces) if must_be_read(material, piece)]
    parts = {seat.label: alone if seat.model.small else packed(sizes, room_of(plan, seat.model)) for seat in plan.seats}
    return Schedule(pieces=pieces, parts=parts) if alone else Schedule(parts={label: [] for label in parts})


def must_be_read(material: Material, piece: Piece) -> bool:
    """A commit's message, or a file that was only renamed, is there for context."""
    return piece.source not in material.messages if piece.file is None else piece.end > piece.start


def _hunks(material: Material, size: int) -> Iterator[Piece]:
    for rank, (source, file) in enumerate(material.files):
        if not file.lines:
            yield Piece(source, rank, 0, 0)
        for hunk, lines in groupby(enumerate(file.lines), lambda numbered: numbered[1].hunk):
            numbered = list(lines)
            for part in packed([tokens_in(line.text) + 1 for _, line in numbered], size) if hunk is not None else ():
                yield Piece(source, rank, numbered[part[0]][0], numbered[part[-1]][0] + 1)


def _passages(library: Library, material: Material, size: int, narrow: bool) -> Iterator[Piece]:
    for whole in material.texts:
        document = library.documents[whole.source]
        for span in _clauses(whole, document.text) if narrow else [whole]:
            yield from (Piece(name, None, *ends) for name, *ends in cut(span.source, document, size, within=span))


def _clauses(span: Span, text: str) -> Iterator[Span]:
    start = span.start
    for found in _CLAUSE.finditer(text, span.start, span.end):
        last_line = text[start : found.start()].rpartition("\n")[2]
        is_heading = len(last_line) < _SHORTEST_CLAUSE and last_line.rstrip()[-1:].isalnum()
        if found.start() - start >= _SHORTEST_CLAUSE and not is_heading:
            yield Span(span.source, start, found.end())
            start = found.end()
    yield Span(span.source, start, span.end)


def written(library: Library, pieces: Sequence[Piece], room: int = 0) -> str:
    """As a prompt holds them. What they leave of `room` goes to the code around the hunks: whole files if they fit."""
    files = material_of(library).files
    text = library.show([Span(piece.source, piece.start, piece.end) for piece in pieces if piece.file is None])
    ranks: dict[int, set[int]] = {}
    for piece in pieces:
        if piece.file is not None:
            ranks.setdefault(piece.file, set()).update(range(piece.start, piece.end))
    shown = {rank: _listing(*files[rank], own) for rank, own in ranks.items()}
    spare = min(room - tokens_in(text) - sum(map(tokens_in, shown.values())) - len(shown), _MOST_SURROUNDINGS)
    shortest_first = sorted(ranks, key=lambda rank: len(files[rank][1].lines))
    for whole in (False, True) if spare > 0 else ():
        for rank in shortest_first:
            source, file = files[rank]
            if wanted := _around(file, ranks[rank], len(file.lines) if whole else _NEARBY_LINES):
                wider = _listing(source, file, ranks[rank] | wanted)
                if (more := tokens_in(wider) - tokens_in(shown[rank])) <= spare:
                    shown[rank], spare = wider, spare - more
    return "\n".join(filter(None, [text, *shown.values()]))


def _around(file: ChangedFile, ranks: set[int], width: int) -> set[int]:
    """Up to the next hunk, which may be another part's."""
    found = set()
    for rank in ranks:
        for step in (-1, 1):
            for near in range(rank + step, rank + step * (width + 1), step):
                if not 0 <= near < len(file.lines) or file.lines[near].hunk is not None:
                    break
                found.add(near)
    return found


def _listing(source: str, file: ChangedFile, ranks: set[int]) -> str:
    remarks = {"added": "a new file", "deleted": "deleted", "renamed": f"renamed from {file.old_path}"}
    about = "; ".join(filter(None, [remarks.get(file.change), file.modes and f"mode changed from {file.modes}"]))
    lines, last = [" ".join(f"File: {file.path}{about and f' ({about})'}".split())], None
    for rank in sorted(ranks):
        line = file.lines[rank]
        if last is None:
            skips = line.number > 1
        else:
            skips = rank > last + 1 or (
                None not in (line.hunk, file.lines[last].hunk) and line.hunk != file.lines[last].hunk
            )
        lines += [*["[…]"] * skips, line.sign + line.text]
        last = rank
    body = fenced("\n".join(lines))
    return f'<cited_source id="{source}">\n{body}\n</cited_source>'
