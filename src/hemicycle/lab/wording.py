"""The words of the lab's reports, which are made of the same blocks as a debate's."""

from collections.abc import Iterable, Sequence

from hemicycle.core.blocks import Block, Table, as_block
from hemicycle.core.locale import Locale, Phrasebook
from hemicycle.core.text import inert_line
from hemicycle.reports.markdown import joined, paragraphs_of

_PHRASES = Phrasebook("lab")


class LabLocale(Locale):
    """The lab's own phrases, beside a Voice's numbers and money."""

    def phrase(self, key: str, /, **values: object) -> str:
        return _PHRASES.say(key, self.language, **{name: inert_line(str(value)) for name, value in values.items()})

    def grid(self, columns: str, rows: Iterable[Sequence[str]]) -> Table:
        return Table([self.phrase(f"column_{name}") for name in columns.split()], [list(row) for row in rows])

    def percent(self, share: float | None, decimals: int = 1) -> str:
        return "-" if share is None else self.phrase("percent", figure=self.number(100 * share, decimals))

    def passed(self, passed: bool | None) -> str:
        return "-" if passed is None else self.phrase("pass" if passed else "fail")


def as_markdown(blocks: Iterable[Block | str]) -> str:
    written = (paragraphs_of(as_block(block), 2 if rank else 1, Locale()) for rank, block in enumerate(blocks))
    return joined(*(paragraph for some in written for paragraph in some))
