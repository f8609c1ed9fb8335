"""A question put to Légifrance, and the searches that stand for it."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from typing import Any, Self

from hemicycle.core.text import normalised
from hemicycle.evidence.arguments import Arguments

_FUNDS = {"codes": "CODE_DATE", "laws": "LODA_DATE", "case_law": "JURI", "administrative": "CETAT"}
_OTHER_NAMES = {"code": "codes", "law": "laws", "lois": "laws", "caselaw": "case_law", "jurisprudence": "case_law"}
# The filter wants a code's name to the letter. Any other than these is sent as the model wrote it.
_CODES = (
    "Code civil",
    "Code pénal",
    "Code du travail",
    "Code de commerce",
    "Code de la consommation",
    "Code de procédure civile",
    "Code de procédure pénale",
    "Code général des impôts",
    "Code de la sécurité sociale",
    "Code de la santé publique",
    "Code de la propriété intellectuelle",
    "Code monétaire et financier",
    "Code des assurances",
    "Code de l'environnement",
    "Code de l'urbanisme",
    "Code de l'éducation",
    "Code de la route",
    "Code de la commande publique",
    "Code de justice administrative",
    "Code de la construction et de l'habitation",
    "Code général des collectivités territoriales",
)
_NUMBER = r"(?:[LRDA][.* ]{0,3})?[0-9]+(?:-[0-9]+)*"
_REFERENCE = re.compile(rf"\b(?:art(?:icle|\.)? ?({_NUMBER})|([LRD][.* ]{{0,3}}[0-9]+(?:-[0-9]+)+))\b", re.IGNORECASE)
# What follows the number in "article 39 quater" or "150-0 A" makes it another article.
_SUFFIX = re.compile(r"(?: (?:bis|ter|quater|[a-z]+(?:cies|nies|vies|ties|xies|quies)|[A-Z]{1,2})\b(?!['’]))*")


@dataclass(frozen=True)
class LawQuery:
    words: str
    collection: str
    code: str
    article: str
    day: date | None

    @classmethod
    def read(cls, arguments: Arguments) -> Self:
        words, article, code = arguments.text("query", 500), arguments.text("article"), arguments.text("code")
        if not words and not article:
            raise arguments.wrong("`query` is missing or empty")
        collection = re.sub("[ -]", "_", arguments.text("collection").lower()) or "codes"
        collection = _OTHER_NAMES.get(collection, collection)
        if collection not in _FUNDS:
            raise arguments.wrong(f"`collection` should be one of {', '.join(_FUNDS)}")
        # A search that code runs for a model has only words, such as "article 1240 du code civil".
        named = [known for known in _CODES if _folded(known) in _folded(words)]
        if collection == "codes" and not code and len(named) == 1:
            code = named[0]
        if collection == "codes" and code and not article:
            article = _article_in(words)
        return cls(words, collection, _code_name(code), _article_number(article), arguments.day("date"))

    @property
    def is_for_rulings(self) -> bool:
        return self.collection in ("case_law", "administrative")

    def searches(self, today: date, size: int) -> list[dict[str, Any]]:
        """Bodies for POST /search, from the strictest. The next is sent only if one finds nothing."""
        if self.article and not self.is_for_rulings:
            fields = [_field("NUM_ARTICLE", "EXACTE", self.article)]
            if self.words and not self.code:
                fields.append(_field("ALL", "UN_DES_MOTS", self.words))
            # A repealed article is in no current version, and "it was repealed" is the answer that matters.
            days = [self.day] if self.day else [today, None]
            return [replace(self, day=day)._body(fields, size) for day in days]
        words = " ".join(filter(None, (self.words, self.article, self.code))) if self.is_for_rulings else self.words
        dated = replace(self, day=self.day or today)
        matches = ["TOUS_LES_MOTS_DANS_UN_CHAMP", "UN_DES_MOTS"] if " " in words else ["UN_DES_MOTS"]
        return [dated._body([_field("ALL", match, words)], size) for match in matches]

    def _body(self, fields: list[dict[str, Any]], size: int) -> dict[str, Any]:
        filters: list[dict[str, Any]] = []
        # The funds by date need one. Those by legal status hold every version, and name the code's facet otherwise.
        fund = _FUNDS[self.collection] if self.day else _FUNDS[self.collection].replace("_DATE", "_ETAT")
        if self.code and self.collection == "codes":
            filters.append({"facette": "NOM_CODE" if self.day else "TEXT_NOM_CODE", "valeurs": [self.code]})
        if self.day and not self.is_for_rulings:
            noon = datetime.combine(self.day, time(12), UTC)
            filters.append({"facette": "DATE_VERSION", "singleDate": int(noon.timestamp()) * 1000})
        paging = {"pageNumber": 1, "pageSize": size, "sort": "PERTINENCE", "typePagination": "DEFAUT"}
        search = {"champs": fields, "filtres": filters, "operateur": "ET", **paging}
        return {"fond": fund, "recherche": search}


def _field(kind: str, match: str, value: str) -> dict[str, Any]:
    criterion = {"typeRecherche": match, "valeur": value, "operateur": "ET"}
    return {"typeChamp": kind, "operateur": "ET", "criteres": [criterion]}


def _article_in(words: str) -> str:
    references = list(_REFERENCE.finditer(words))
    if len(references) != 1:
        return ""
    suffix = _SUFFIX.match(words, references[0].end())
    return (references[0][1] or references[0][2]) + (suffix[0] if suffix else "")


def _article_number(article: str) -> str:
    """As it is indexed: L1234-5 for "art. L. 1234-5"."""
    number = re.sub(r"(?i)^art(icle|\.)? ?", "", article).replace("‑", "-").replace("–", "-")
    return re.sub(r"(?i)^(L\.?O|[LRDA])[. ]*(\*?)[. ]*(?=[0-9])", lambda start: _letters(start[1]) + start[2], number)


def _letters(prefix: str) -> str:
    return prefix.upper().replace(".", "")


def _code_name(code: str) -> str:
    known = (name for name in _CODES if _folded(code) in (_folded(name), _folded(name).split()[-1]))
    return next(known, code[:1].upper() + code[1:].replace("’", "'"))


def _folded(text: str) -> str:
    return normalised("NFKD", text.replace("’", "'")).encode("ascii", "ignore").decode().lower()
