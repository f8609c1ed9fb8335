"""A batch's question, in which {name} stands for a row's cell."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from hemicycle.core import limits
from hemicycle.core.errors import InputError
from hemicycle.core.source import Attachment
from hemicycle.core.text import storable
from hemicycle.documents.grids import folded, tidy

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}\n]{1,200})\}")
_LONG_CELL = 8000
"""A longer one is attached, so that it can be quoted and read in sections."""
_ROW = "row"


@dataclass(frozen=True)
class Filled:
    question: str
    attachments: list[Attachment]


@dataclass(frozen=True)
class Template:
    text: str

    @property
    def names(self) -> list[str]:
        """The columns that it names, each once."""
        found = (match[1] for match in _PLACEHOLDER.finditer(self.text) if match[1])
        return list({folded(name): name for name in found}.values())

    @property
    def own_words(self) -> str:
        return _PLACEHOLDER.sub(" ", self.text).strip()

    @property
    def shown(self) -> str:
        """What the seats are told is the user's. A cell with no sentence around it is itself the question."""
        return self.text if self.names and len(self.own_words.split()) > 1 else ""

    def check(self, columns: Iterable[object]) -> None:
        """A name whose braces are mistyped would have the whole row sent in its place."""
        known = set(map(folded, columns))
        for near in () if self.names else re.finditer(r"\{+\s*([\w-]+)|([\w-]+)\s*\}", self.text):
            if folded(name := near[1] or near[2]) in known:
                raise InputError(f"The braces around {name} are not one pair. Write {{{name}}} for that column's cell.")

    def filled(self, cells: Mapping[str, str]) -> Filled:
        """`cells` are those that it names; or all the row's, which are then attached."""
        if not self.names:
            lines = "\n".join(f"{name}: {text}" for name, text in cells.items() if text)
            return Filled(self._with({}), [Attachment(_ROW, lines)] if lines else [])
        longest = min(_LONG_CELL, (limits.QUESTION_CHARACTERS - len(self.text)) // len(_PLACEHOLDER.findall(self.text)))
        attached = {name: text for name, text in cells.items() if len(text) > longest}
        inline = {folded(name): f"[attached: {name}]" if name in attached else text for name, text in cells.items()}
        return Filled(self._with(inline), [Attachment(name, text) for name, text in attached.items()])

    def _with(self, texts: Mapping[str, str]) -> str:
        """In one pass, so that braces in a cell stay text."""
        return _PLACEHOLDER.sub(lambda match: texts[folded(match[1])] if match[1] else match[0][0], self.text)


def as_text(cell: object) -> str:
    if isinstance(cell, str):
        return str(tidy(storable(cell)))
    if isinstance(cell, list | dict | bool):
        return storable(json.dumps(cell, ensure_ascii=False, default=str))
    if isinstance(cell, float) and cell.is_integer():
        # A frame turns a column of whole numbers into floats as soon as one is missing.
        return str(int(cell))
    # The last three are how frames spell a missing value.
    return "" if cell is None or str(cell) in ("nan", "<NA>", "NaT") else storable(str(cell))
