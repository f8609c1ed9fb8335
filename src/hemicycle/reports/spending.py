"""A month's spending as a table for a spreadsheet."""

import csv
import io
from collections.abc import Iterable

from hemicycle.core.oversight import Cost, CostLine
from hemicycle.core.text import in_a_cell


def spending_csv(lines: Iterable[CostLine]) -> str:
    """A row for each day, owner and model. Excel needs the byte order mark to show an accent."""
    text = io.StringIO()
    writer = csv.DictWriter(text, ["day", "owner", "model", *Cost.model_fields], lineterminator="\n")
    writer.writeheader()
    for line in lines:
        cells = {"owner": in_a_cell(line.owner), "model": in_a_cell(line.model), "cost_usd": f"{line.cost_usd:.8f}"}
        writer.writerow(line.model_dump() | cells)
    return "\ufeff" * (not text.getvalue().isascii()) + text.getvalue()
