"""What two seats read, and what they did not."""

import mimetypes
import re
from collections.abc import Iterator, Mapping, Sequence

from hemicycle.core.events import SourceRead
from hemicycle.core.findings import LeftOut
from hemicycle.core.locale import Locale
from hemicycle.core.plan import Plan
from hemicycle.protocols.review.material import material_of
from hemicycle.protocols.review.parts import Piece, must_be_read
from hemicycle.rules.library import Library

_ENOUGH = 2
_SOURCE = re.compile(r"\.(?:ps1|bat|cmd|sh|sql|[cm]?[jt]sx?|go|rs|rb|php|cs|java|kt|swift|json|xml|ya?ml|toml|tf)$")


class Coverage:
    def __init__(self, plan: Plan, library: Library, pieces: Sequence[Piece], readers: Mapping[int, int]) -> None:
        """`readers` gives the number of seats that read each piece."""
        self._plan, self._library, self._material = plan, library, material_of(library)
        self._pieces = [piece for piece in pieces if must_be_read(self._material, piece)]
        self._missed = [
            piece
            for rank, piece in enumerate(pieces)
            if readers.get(rank, 0) < _ENOUGH and must_be_read(self._material, piece)
        ]

    def events(self) -> Iterator[SourceRead]:
        for source in self._plan.sources:
            if source.kind == "attachment":
                missed = [piece for piece in self._missed if piece.source == source.id]
                own = [piece for piece in self._pieces if piece.source == source.id]
                share = 1 - _size(missed) / _size(own) if missed else 1
                yield SourceRead(
                    source_id=source.id,
                    coverage="passages" if missed else "whole",
                    pages=sorted(self._pages(own) - self._pages(missed)),
                    characters=int(share * source.characters),
                )

    def files(self) -> list[str]:
        files, documents = self._material.files, self._library.documents
        paths = (documents[one.source].address if one.file is None else files[one.file][1].path for one in self._pieces)
        return list(dict.fromkeys(paths))

    def unread(self, locale: Locale) -> list[str]:
        """Each file by its name. Lock files and the like are left out on purpose, and do not count."""
        files, documents = self._material.files, self._library.documents
        names = [documents[one.source].title if one.file is None else files[one.file][1].path for one in self._missed]
        names += [one.path for one in self._material.left_out if _is_a_loss(one)] + self._material.absent
        names += [source.title for source in self._plan.sources if source.kind == "attachment" and source.partly_unread]
        if any(notice.code == "files_skipped" for notice in self._plan.warnings):
            names.append(locale.say("review_folder_skipped"))
        return list(dict.fromkeys(names))

    def _pages(self, pieces: Sequence[Piece]) -> set[int]:
        pages = (self._library.documents[piece.source].page_at(piece.start) for piece in pieces if piece.file is None)
        return set(filter(None, pages))


def _is_a_loss(file: LeftOut) -> bool:
    """A file that people write, and that no seat read."""
    named_as_text = (mimetypes.guess_type(file.path)[0] or "").startswith("text/") or _SOURCE.search(file.path)
    return file.reason == "secret" or (file.reason == "binary" and bool(named_as_text))


def _size(pieces: Sequence[Piece]) -> int:
    return sum(piece.end - piece.start for piece in pieces)
