"""Small models fill several fields with one sentence. A reader should meet it once."""

from hemicycle.reports.safe import inert


class Repeats:
    def __init__(self, *shown: str) -> None:
        self._seen = {"", *map(_gist, shown)}

    def fresh(self, text: str) -> str:
        """The text made inert, or nothing if it was already given."""
        text = inert(text).strip()
        gist = _gist(text)
        if gist in self._seen:
            return ""
        self._seen.add(gist)
        return text


def _gist(text: str) -> str:
    # Equality, never inclusion: "migrate" is inside "do not migrate".
    return " ".join(text.replace("**", "").casefold().split()).rstrip(".")
