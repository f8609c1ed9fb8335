"""Writes docs/openapi.json."""

import json
import tempfile
from pathlib import Path

from hemicycle.server.app import build_app
from hemicycle.server.host import Host

FILE = Path(__file__).parents[2] / "docs" / "openapi.json"


def text():
    with tempfile.TemporaryDirectory() as home:
        return json.dumps(build_app(Host(home=home)).openapi(), indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    FILE.write_text(text(), encoding="utf-8")
