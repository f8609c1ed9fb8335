"""Légifrance's replies as Documents."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import zip_longest
from typing import Any

from hemicycle.core.source import Document
from hemicycle.core.text import one_line
from hemicycle.evidence.loose_json import string, table, tables, without_markup

TEXT_CHARACTERS = 200_000
_SITE = "https://www.legifrance.gouv.fr"
_SECTIONS = {"codes": "codes/article_lc", "laws": "loda/article_lc", "case_law": "juri/id", "administrative": "ceta/id"}
_NO_END = date(2999, 1, 1)
_STATES = {
    "ABROGE": "repealed",
    "ANNULE": "annulled",
    "PERIME": "lapsed",
    "MODIFIE": "superseded",
    "REMPLACE": "superseded",
    "TRANSFERE": "moved to another article",
    "DISJOINT": "set aside",
    "MODIFIE_MORT_NE": "never in force",
}


@dataclass(frozen=True)
class LawHit:
    """What a search tells of an article or a ruling."""

    id: str
    title: str
    extract: str
    number: str = ""
    state: str = ""


def rulings_in(reply: Any) -> list[LawHit]:
    hits = [
        LawHit(string(title, "id"), _title(result), without_markup(string(result, "text")))
        for result in tables(reply, "results")
        for title in tables(result, "titles")[:1]
    ]
    return _citable(hits)


def articles_in(reply: Any) -> list[LawHit]:
    """A result is a whole code, so the first article of each goes before the second of any."""
    by_result = [
        [_article_hit(result, extract) for part in tables(result, "sections") for extract in tables(part, "extracts")]
        for result in tables(reply, "results")
    ]
    return _citable([hit for rank in zip_longest(*by_result) for hit in rank if hit])


def article_document(hit: LawHit, reply: Any, collection: str, today: date) -> Document | None:
    article = table(reply, "article")
    number = string(article, "num") or hit.number
    title = ", ".join(filter(None, (hit.title, f"article {number}" if number else ""))) or hit.id
    start, end = _day(string(article, "dateDebut")), _day(string(article, "dateFin"))
    period = " ".join(f"{word} {day}" for word, day in (("from", start), ("until", end)) if day)
    label, caveat = _standing((string(article, "etat") or hit.state).upper(), start, end, today)
    notes = "; ".join(filter(None, (label.upper(), f"version {period}" if period else "")))
    return _document(hit, article, collection, f"{title} ({notes})" if notes else title, [caveat] if caveat else [])


def ruling_document(hit: LawHit, reply: Any, collection: str) -> Document | None:
    ruling = table(reply, "text")
    title = one_line(without_markup(string(ruling, "titre")), 200) or hit.title or hit.id
    day = _day(string(ruling, "dateTexte"))
    return _document(hit, ruling, collection, f"{title} (decided {day})" if day else title, [])


def _document(hit: LawHit, fields: dict[str, Any], collection: str, title: str, caveats: list[str]) -> Document | None:
    # The plain text runs the paragraphs together, and the law cites them by their rank.
    text = without_markup(string(fields, "texteHtml")) or string(fields, "texte")
    if not text:
        text, caveats = hit.extract, [*caveats, "The full text could not be had. This is only the search's extract."]
    if len(text) > TEXT_CHARACTERS:
        caveats = [*caveats, f"Only the first {TEXT_CHARACTERS:,} of its {len(text):,} characters were kept."]
    if not text:
        return None
    address = f"{_SITE}/{_SECTIONS[collection]}/{hit.id}"
    return Document(kind="law", title=title, address=address, text=text[:TEXT_CHARACTERS], caveats=caveats)


def _standing(state: str, start: date | None, end: date | None, today: date) -> tuple[str, str]:
    """A label for the title, and a caveat. Both are empty for an article that is simply in force."""
    ended = end is not None and end <= today
    if state in _STATES or ended:
        label = _STATES.get(state) or _STATES.get(state.removesuffix("_DIFF"), "no longer in force")
        if end and not ended and state != "MODIFIE_MORT_NE":
            return f"to be {label}", f"This version will be {label} on {end}."
        return label, f"This version is {label}{f' since {end}' if ended else ''}. It is not the law in force."
    if state == "ABROGE_DIFF":
        return "to be repealed", f"This article will be repealed{f' on {end}' if end else ''}."
    if (start > today) if start else state == "VIGUEUR_DIFF":
        return "not yet in force", f"This version is not yet in force{f': it begins on {start}' if start else ''}."
    if not state.startswith("VIGUEUR"):
        return "", "Légifrance did not say whether this article is in force."
    return "", ""


def _day(value: str) -> date | None:
    """From milliseconds since 1970, which are negative for much of the Code civil, or from an ISO date."""
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"-?[0-9]+", value):
            # Midnight in Paris is the evening before in UTC.
            day = (datetime(1970, 1, 1, 3, tzinfo=UTC) + timedelta(milliseconds=int(value))).date()
        else:
            day = date.fromisoformat(value[:10])
        return day if day < _NO_END else None
    return None


def _article_hit(result: dict[str, Any], extract: dict[str, Any]) -> LawHit:
    values = extract.get("values")
    text = "\n".join(value for value in values if isinstance(value, str)) if isinstance(values, list) else ""
    number = without_markup(string(extract, "num"))
    return LawHit(string(extract, "id"), _title(result), without_markup(text), number, string(extract, "legalStatus"))


def _title(result: dict[str, Any]) -> str:
    titles = (without_markup(string(title, "title")) for title in tables(result, "titles"))
    return one_line(next(filter(None, titles), ""), 200)


def _citable(hits: list[LawHit]) -> list[LawHit]:
    return list({hit.id: hit for hit in hits if re.fullmatch(r"[A-Za-z0-9_-]{1,60}", hit.id)}.values())
