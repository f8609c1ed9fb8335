"""Finds where a quote stands. Models never give line numbers, and a quote that could mean several lines gets none."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from hemicycle.core.findings import CodeLine, Location, ReviewFinding
from hemicycle.core.source import Document
from hemicycle.core.text import normalised
from hemicycle.protocols.review.material import material_of
from hemicycle.protocols.review.parts import Piece
from hemicycle.rules.diffs import ChangedFile, Line
from hemicycle.rules.library import Library, Span, source_id

Side = Literal["new", "old"]

_MOST_MATCHES = 200
_AROUND = 2
_MOST_SHOWN = 12
_LONGEST_CODE = 200
_CHARACTERS_A_LINE = 40
_PROSE = ("", ".txt", ".md", ".markdown", ".rst", ".tex", ".eml")
_FENCE = re.compile(r"```[\w+-]*\n(.*?)\n?```|`([^`]+)`", re.DOTALL)
_ELLIPSIS = re.compile(r"\n[+ -]?\s*(?:\.\.\.|…|\[…\]|\[\.\.\.\])\s*\n")
_LEFT_OUT = {"new": "-", "old": "+", "both": ""}


@dataclass(frozen=True)
class Place:
    location: Location
    piece: Piece | None = None
    """The very lines or characters."""
    extent: tuple[float, float] | None = None
    """Where it begins and ends, in lines or as if in lines, to tell how near two places are."""
    code: list[CodeLine] = field(default_factory=list)
    before: str = ""
    after: str = ""


class _Match(NamedTuple):
    file: int
    first: int
    last: int
    side: Side
    whole_lines: bool
    signs_agree: bool


class _Text:
    """One side of a file as a single text, without its layout."""

    def __init__(self, lines: Sequence[Line], without: str) -> None:
        self.ranks = [rank for rank, line in enumerate(lines) if line.sign != without and line.text.strip()]
        texts = [_flat(lines[rank].text) for rank in self.ranks]
        self.starts = list(accumulate((len(text) + 1 for text in texts), initial=0))
        self.text = " ".join(texts) + " "

    def find(self, words: str) -> Iterator[tuple[int, int, bool]]:
        """The first and last line of each match that cuts no word, and whether it is those lines whole."""
        start = -1
        while (start := self.text.find(words, start + 1)) >= 0:
            end = start + len(words)
            if not any(re.fullmatch(r"\w\w", self.text[max(0, at - 1) : at + 1]) for at in (start, end)):
                first, last = bisect_right(self.starts, start) - 1, bisect_right(self.starts, end - 1) - 1
                yield (
                    self.ranks[first],
                    self.ranks[last],
                    (start, end + 1) == (self.starts[first], self.starts[last + 1]),
                )


class Locator:
    def __init__(self, library: Library) -> None:
        self._library, self._material = library, material_of(library)
        self._changed = len(self._material.files)
        """So many of the files are those of the diffs. The repository's others follow."""
        self._paths = [file.path for _, file in self._material.files]
        self._paths += sorted(self._material.repository.keys() - set(self._paths))
        self._by_name: dict[str, list[int]] = {}
        for rank, path in enumerate(self._paths):
            self._by_name.setdefault(path.rpartition("/")[2], []).append(rank)
        self._documents = list(dict.fromkeys(span.source for span in self._material.texts))
        self._others: dict[int, ChangedFile] = {}
        self._sides: dict[tuple[int, str], _Text] = {}

    def locate(self, source: str, quote: str, shown: Sequence[Piece] = (), *, side: Side | None = None) -> Place | None:
        """In the source that is named, then in the others. What its author was `shown` comes first in each.

        With `side`, only that side of a diff is searched.
        """
        quote = normalised("NFC", quote)
        files, documents = self._named(source)
        for words in dict.fromkeys(filter(str.strip, [quote, _unwrapped(quote)])):
            place = (
                self._in_files(files, words, shown, side)
                or self._in_documents(documents, words, shown)
                or self._in_files(range(self._changed), words, shown, side)
                or self._in_documents(self._documents, words, shown)
                or self._in_files(self._unchanged_with(words), words, shown, side)
            )
            if place:
                return place
        return None

    def file_named(self, source: str) -> Place | None:
        """For a finding with no quote."""
        files, documents = self._named(source)
        if len({self._paths[rank] for rank in files}) == 1:
            return Place(Location(source=self._file(files[0])[0], path=self._paths[files[0]]))
        only = documents if documents and not files and documents[0] not in self._material.messages else []
        return Place(Location(source=only[0], path=self._library.documents[only[0]].address)) if only else None

    def holds(self, quote: str) -> bool:
        """Whether it stands in some file, if only in several."""
        return any(
            next(self._matches(rank, quote), None) for rank in (*range(self._changed), *self._unchanged_with(quote))
        )

    def again(self, earlier: ReviewFinding) -> Place | None:
        """Where an earlier review's finding stands now, on the side on which it stood."""
        before = earlier.location
        if not (before and earlier.quote):
            return self.file_named(before.path) if before else None
        path = self._renamed(before.path)
        if before.side == "old":
            return self._in_files(self._named(path)[0], earlier.quote, (), "old")
        quote = _as_it_stood(earlier)
        place = self.locate(path, quote, side="new")
        if place and not (before.side and place.location.path != path and not place.location.in_diff):
            return place
        # A formatter changes a line without mending it.
        texts = (
            "".join(line.text for line in self._file(rank)[1].lines if line.sign != "-")
            for rank in self._named(path)[0]
        )
        return self.file_named(path) if any(_bare(quote) in _bare(text) for text in texts) else None

    def shows_place_of(self, earlier: ReviewFinding, earlier_files: Collection[str]) -> bool:
        """Whether this material would hold an earlier finding's quote, if it still stood."""
        if earlier.location is None:
            return True
        path, addresses = (
            self._renamed(earlier.location.path),
            {self._library.documents[name].address for name in self._documents},
        )
        if earlier.location.side is None and not self._changed:
            # A document's next version often has another name.
            return path in addresses or bool(addresses.difference(earlier_files))
        files = [file for _, file in self._material.files if file.path == path]
        if (
            path in self._material.repository
            or path in addresses
            or any(file.change in ("added", "deleted") for file in files)
        ):
            return True
        # Without the repository, a diff may show only other hunks of the file.
        around = {_flat(line.text) for line in earlier.code if re.search(r"\w", line.text)}
        return any(_flat(line.text) in around for file in files for line in file.lines) or (
            bool(files) and not earlier.quote
        )

    def is_restored(self, earlier: ReviewFinding) -> bool:
        """Whether the lines whose removal was the fault stand in their file again."""
        ranks = self._named(self._renamed(earlier.location.path))[0] if earlier.location else []
        return any(match.side == "new" for rank in ranks for match in self._matches(rank, earlier.quote))

    def _renamed(self, path: str) -> str:
        return next((file.path for _, file in self._material.files if file.old_path == path), path)

    def _named(self, source: str) -> tuple[list[int], list[str]]:
        written = re.sub(r"^(?:File: *|\[?S\d+\b[\]:, ]*)|:\d+(?:-\d+)?$", "", normalised("NFC", source).strip(" `\"'"))
        for path in (written, written.rpartition(" (")[0], written.strip("()"), re.sub(r"^(?:[ab]|\.)/", "", written)):
            ranks = self._by_name.get(path.rpartition("/")[2], [])
            exact = [rank for rank in ranks if self._paths[rank] == path]
            if files := exact or [rank for rank in ranks if self._paths[rank].endswith(f"/{path}")]:
                return files, []
        documents = self._library.documents
        titled = [name for name in self._documents if written in (documents[name].title, documents[name].address)]
        name = titled[0] if titled else source_id(source)
        return [rank for rank, (own, _) in enumerate(self._material.files) if own == name], [name] * (
            name in self._documents
        )

    def _unchanged_with(self, quote: str) -> list[int]:
        word = max(re.findall(r"\w+", quote), key=len, default="")
        ranks = range(self._changed, len(self._paths))
        return [rank for rank in ranks if word in self._material.repository[self._paths[rank]]]

    def _file(self, rank: int) -> tuple[str, ChangedFile]:
        if rank < self._changed:
            return self._material.files[rank]
        if rank not in self._others:
            texts = self._material.repository[self._paths[rank]].split("\n")
            lines = [Line(" ", text, number, number, None) for number, text in enumerate(texts, 1)]
            self._others[rank] = ChangedFile(self._paths[rank], lines)
        return self._material.repository_id, self._others[rank]

    def _in_files(self, ranks: Sequence[int], quote: str, shown: Sequence[Piece], side: Side | None) -> Place | None:
        matches = self._likeliest(ranks, quote, shown, side)
        if not matches and len(passages := _ELLIPSIS.split(quote)) > 1:
            found = [self._likeliest(ranks, passage, shown, side) for passage in passages]
            if all(len(some) == 1 and some[0].file == found[0][0].file for some in found):
                matches = found[0]
        if len({self._paths[match.file] for match in matches}) != 1:
            return None
        source, file = self._file(matches[0].file)
        return (
            _at(source, file, matches[0], self._changed)
            if len(matches) == 1
            else Place(Location(source=source, path=file.path, in_doubt=True))
        )

    def _likeliest(self, ranks: Sequence[int], quote: str, shown: Sequence[Piece], side: Side | None) -> list[_Match]:
        def lines(match: _Match) -> Sequence[Line]:
            return self._file(match.file)[1].lines[match.first : match.last + 1]

        matches = [match for rank in ranks for match in self._matches(rank, quote) if side in (None, match.side)]
        preferences: list[Callable[[_Match], bool]] = [
            lambda match: match.signs_agree,
            lambda match: any(line.hunk is not None for line in lines(match)),
            lambda match: any(
                one.file == match.file and one.start <= match.last and match.first < one.end for one in shown
            ),
            lambda match: match.whole_lines,
        ]
        whole = [match for match in matches if match.whole_lines and match.signs_agree]
        for preferred in preferences if len(matches) > 1 else ():
            matches = list(filter(preferred, matches)) or matches
        # A part of a line in a hunk is no likelier than a whole line elsewhere.
        matches += [] if any(match.whole_lines for match in matches) else whole
        # A line that was moved or indented anew stands on both sides.
        if any(match.side == "new" and any(line.sign == "+" for line in lines(match)) for match in matches):
            matches = [match for match in matches if match.side == "new"]
        return list({match[:3]: match for match in matches}.values())

    def _matches(self, rank: int, quote: str) -> Iterator[_Match]:
        lines = self._file(rank)[1].lines
        signs = set(re.findall(r"(?m)^[+-]", quote))
        readings = {_flat(re.sub(r"(?m)^[+-]", "", quote)): signs, _flat(quote): set()}
        for words, said in readings.items():
            for side, without in _LEFT_OUT.items() if words else ():
                if (rank, side) not in self._sides:
                    self._sides[rank, side] = _Text(lines, without)
                for first, last, whole in islice(self._sides[rank, side].find(words), _MOST_MATCHES):
                    quoted = {line.sign for line in lines[first : last + 1] if line.sign != without}
                    removed = "-" in quoted and "+" not in quoted
                    if _follow_on(lines[first : last + 1]):
                        yield _Match(rank, first, last, "old" if removed else "new", whole, said <= quoted)

    def _in_documents(self, names: Sequence[str], quote: str, shown: Sequence[Piece]) -> Place | None:
        read = {piece.source for piece in shown}
        for name in sorted(names, key=lambda name: name not in read):
            own = [piece for piece in shown if piece.source == name and piece.file is None]
            ranges = [(own[0].start, own[-1].end)] if own else []
            ranges += [(start, end) for source, start, end in self._material.texts if source == name]
            for low, high in ranges:
                if first := self._between(name, quote, low, high):
                    return self._in_document(quote, first, self._between(name, quote, first.end, high))
        return None

    def _between(self, name: str, quote: str, low: int, high: int) -> Span | None:
        span = self._library.locate(name, quote, low, denied=True) if low < high else None
        return span if span and low <= span.start < high else None

    def _in_document(self, quote: str, span: Span, again: Span | None) -> Place:
        document = self._library.documents[span.source]
        page, line = document.page_at(span.start), document.line_at(span.start)
        if again and (document.page_at(again.start), document.line_at(again.start)) != (page, line):
            return Place(Location(source=span.source, path=document.address, in_doubt=True))
        end_line = line and line + document.text.count("\n", span.start, span.end - 1)
        location = Location(source=span.source, path=document.address, line=line, end_line=end_line, page=page)
        piece = Piece(span.source, None, span.start, span.end)
        if line and end_line and not is_prose(document):
            texts = document.text.split("\n", end_line + _AROUND)[: end_line + _AROUND]
            lines = [Line("", text, None, number, None) for number, text in enumerate(texts, 1)]
            return Place(location, piece, (line, end_line), _excerpt(lines, line - 1, end_line - 1))
        cited = self._library.cite(quote, span)
        extent = span.start / _CHARACTERS_A_LINE, span.end / _CHARACTERS_A_LINE
        return Place(location, piece, extent, before=cited.before, after=cited.after)


def is_prose(document: Document) -> bool:
    return not document.has_lines or PurePosixPath(document.title).suffix.lower() in _PROSE


def _flat(text: str) -> str:
    return " ".join(text.split())


def _bare(code: str) -> str:
    return re.sub(r"""[\s"'`,;()]""", "", code)


def _unwrapped(quote: str) -> str:
    """Without a code fence, and without the escapes that keep material from closing a prompt's tags."""
    fenced = _FENCE.fullmatch(quote.strip())
    return (fenced[1] or fenced[2] or "" if fenced else quote).replace("&lt;", "<")


def _as_it_stood(earlier: ReviewFinding) -> str:
    """The quote without its signs, and without any removed lines that came with it."""
    if not (earlier.location and earlier.location.side and any(line.sign for line in earlier.code if line.quoted)):
        return earlier.quote
    lines = earlier.quote.split("\n")
    removed = {_flat(line.text) for line in earlier.code if line.quoted and line.sign == "-"}
    return "\n".join(line.removeprefix("+") for line in lines if not (line[:1] == "-" and _flat(line[1:]) in removed))


def _follow_on(lines: Sequence[Line]) -> bool:
    """The end of one hunk and the start of the next are no passage."""
    numbers = sorted({line.new for line in lines if line.new}) or sorted({line.number for line in lines})
    return numbers[-1] - numbers[0] < len(numbers)


def _at(source: str, file: ChangedFile, match: _Match, changed: int) -> Place:
    lines, side = file.lines[match.first : match.last + 1], match.side
    numbers = [number for line in lines if (number := line.new if side == "new" else line.old)]
    in_a_diff, hunks = match.file < changed, {line.hunk for line in lines}
    location = Location(
        source=source,
        path=file.path,
        line=numbers[0],
        end_line=numbers[-1],
        side=side if in_a_diff else None,
        in_diff=len(hunks) == 1 and None not in hunks,
    )
    piece = Piece(source, match.file, match.first, match.last + 1) if in_a_diff else None
    # Between two hunks there may be many lines that the diff does not hold.
    start = next((line.new for line in file.lines[match.first : match.last + 200] if line.new), numbers[0])
    return Place(
        location, piece, (start, max(start, lines[-1].new or 0)), _excerpt(file.lines, match.first, match.last)
    )


def _excerpt(lines: Sequence[Line], first: int, last: int) -> list[CodeLine]:
    ranks = range(max(0, first - _AROUND), min(len(lines), last + _AROUND + 1, first + _MOST_SHOWN))
    near = [
        rank for rank in ranks if first <= rank <= last or _follow_on(lines[min(rank, first) : max(rank, last) + 1])
    ]
    return [
        CodeLine(
            number=line.number,
            sign=line.sign.strip(),
            text=line.text if len(line.text) <= _LONGEST_CODE else f"{line.text[:_LONGEST_CODE]}…",
            quoted=first <= rank <= last,
        )
        for rank, line in ((rank, lines[rank]) for rank in near)
    ]
