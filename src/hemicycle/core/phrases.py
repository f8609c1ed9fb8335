"""Fixed text in English and French, kept in TOML files."""

import tomllib
from functools import cache
from pathlib import Path


class Phrasebook:
    """The phrases in a folder's `en.toml` and `fr.toml`. Other languages get English."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def say(self, key: str, language: str | None, /, **values: object) -> str:
        code = "fr" if (language or "").partition("-")[0] == "fr" else "en"
        return _load(self._folder / f"{code}.toml")[key].format(**values)


@cache
def _load(path: Path) -> dict[str, str]:
    return tomllib.loads(path.read_text(encoding="utf-8"))


say = Phrasebook(Path(__file__).parent / "wording").say
