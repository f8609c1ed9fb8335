import re
from pathlib import Path

import hemicycle


def unguarded(source):
    """The lines with a group that is repeated possessively and is not atomic."""
    for line in source.splitlines():
        opened = []
        for found in re.finditer(r"\\.|\(\?>|\(|\)(?:[*+?]\+)?", line):
            if found[0].startswith("("):
                opened.append(found[0])
            elif found[0].startswith(")") and opened and opened.pop() == "(" and len(found[0]) > 1:
                yield line


def test_possessive_groups_are_atomic():
    """Before Python 3.11.5, as on Debian 12, any other may keep what its last, failed try had read."""
    assert list(unguarded("(?:a|b(?!c))*+\n(?>a|b(?!c))*+")) == ["(?:a|b(?!c))*+"]
    sources = Path(hemicycle.__file__).parent.rglob("*.py")
    assert [line for path in sources for line in unguarded(path.read_text("utf-8"))] == []
