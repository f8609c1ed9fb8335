"""The `legifrance` tool: a search of French law through the PISTE gateway, then the full text of its best hits."""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from itertools import zip_longest
from typing import Any, Self

from hemicycle.core.settings import Legifrance
from hemicycle.core.source import Document
from hemicycle.core.text import normalised, one_line
from hemicycle.tools import web
from hemicycle.tools.specs import PISTE_KEYS, Credentials, ToolArguments, ToolError
from hemicycle.tools.web import string, table, tables, without_markup

_TOKEN_SECONDS = 3600
_RENEW_EARLY_SECONDS = 60
_LONGEST_WAIT_SECONDS = 5
_OVER_QUOTA = "PISTE's quota is used up (429). Try later."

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

_PAGE_SIZE = 10


class Piste:
    def __init__(self, settings: Legifrance, credentials: Credentials) -> None:
        prefix = "sandbox-" if settings.sandbox else ""
        self.url = settings.url or f"https://{prefix}api.piste.gouv.fr/dila/legifrance/lf-engine-app"
        self.token_url = settings.token_url or f"https://{prefix}oauth.piste.gouv.fr/api/oauth/token"
        self._credentials = credentials
        self._token = ""
        self._expiry = 0.0
        self._renewing = asyncio.Lock()

    async def post(self, path: str, body: dict[str, Any]) -> Any:
        reply = await self._authorised(path, body)
        if reply.status == 429:
            wait = reply.headers.get("retry-after", "1")
            if wait.isdecimal() and int(wait) <= _LONGEST_WAIT_SECONDS:
                await asyncio.sleep(int(wait))
                reply = await self._authorised(path, body)
        if reply.status == 429:
            raise ToolError(_OVER_QUOTA)
        if reply.status in (401, 403):
            raise ToolError(
                f"PISTE refused access ({reply.status}). On piste.gouv.fr, accept the terms of the Légifrance API "
                "and add it to your application."
            )
        if reply.status != 200 or not isinstance(reply.data, dict):
            raise ToolError(f"Légifrance answered {reply.status}, with nothing usable. Try other words, or later.")
        return reply.data

    async def _authorised(self, path: str, body: dict[str, Any]) -> web.WebReply:
        web.require_allowed(self.url)
        token = await self._valid_token()
        reply = await self._send(path, body, token)
        if reply.status == 401:
            reply = await self._send(path, body, await self._valid_token(refused=token))
        return reply

    async def _send(self, path: str, body: dict[str, Any], token: str) -> web.WebReply:
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/json"}
        return await web.ask("Légifrance", "POST", self.url + path, json=body, headers=headers)

    async def _valid_token(self, refused: str = "") -> str:
        async with self._renewing:
            # The wall clock goes on while a laptop sleeps, as the token's age does.
            if self._token in ("", refused) or time.time() >= self._expiry:
                await self._renew()
            return self._token

    async def _renew(self) -> None:
        client_id, secret = map(self._credentials.require, PISTE_KEYS)
        form = {"grant_type": "client_credentials", "client_id": client_id, "client_secret": secret, "scope": "openid"}
        reply = await web.ask("PISTE", "POST", self.token_url, data=form)
        token, seconds = string(reply.data, "access_token"), string(reply.data, "expires_in")
        if reply.status == 429:
            raise ToolError(_OVER_QUOTA)
        if reply.status in (400, 401, 403):
            raise ToolError(
                f"PISTE refused the keys ({reply.status}). Check {' and '.join(PISTE_KEYS)}; "
                "a sandbox application's keys need `sandbox = true` under [legifrance]."
            )
        if reply.status != 200 or not (token and token.isascii() and token.isprintable()):
            raise ToolError(f"PISTE answered {reply.status}, with no token. Try later.")
        self._token = self._credentials.remember(token)
        self._expiry = time.time() + (int(seconds) if seconds.isdecimal() else _TOKEN_SECONDS) - _RENEW_EARLY_SECONDS


@dataclass(frozen=True)
class LawQuery:
    words: str
    collection: str
    code: str
    article: str
    day: date | None

    @classmethod
    def read(cls, arguments: ToolArguments) -> Self:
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
            noon = datetime(self.day.year, self.day.month, self.day.day, 12, tzinfo=UTC)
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


class LawSearch:
    def __init__(self, settings: Legifrance, credentials: Credentials) -> None:
        self._settings = settings
        self._piste = Piste(settings, credentials)

    async def search(self, arguments: ToolArguments) -> list[Document]:
        query, today = LawQuery.read(arguments), date.today()
        try:
            async with asyncio.timeout(self._settings.timeout):
                hits = (await self._hits(query, today))[: self._settings.results]
                # One at a time, since PISTE's quota is also counted by the second.
                documents = [document for hit in hits if (document := await self._consult(hit, query, today))]
        except TimeoutError:
            raise ToolError("Could not verify: Légifrance did not answer in time. Try later.") from None
        except ToolError as error:
            raise ToolError(f"Could not verify: {error}") from None
        if not documents:
            raise ToolError(
                f"Could not verify: Légifrance gave no text from `{query.collection}`, which is no proof either way. "
                "Try other French words, the code's exact name, or another `collection`."
            )
        return documents

    async def _hits(self, query: LawQuery, today: date) -> list[LawHit]:
        read = rulings_in if query.is_for_rulings else articles_in
        for body in query.searches(today, _PAGE_SIZE):
            hits = read(await self._piste.post("/search", body))
            # Only the last version of an article tells of its repeal, and ids grow with time.
            if query.article and not query.is_for_rulings and query.code:
                hits.sort(key=lambda hit: (hit.number == query.article, hit.id), reverse=True)
            if hits:
                return hits
        return []

    async def _consult(self, hit: LawHit, query: LawQuery, today: date) -> Document | None:
        path, name = ("/consult/juri", "textId") if query.is_for_rulings else ("/consult/getArticle", "id")
        try:
            reply = await self._piste.post(path, {name: hit.id})
        except ToolError:
            # The search's extract is still worth having, and its caveat says what it is.
            reply = None
        if query.is_for_rulings:
            return ruling_document(hit, reply, query.collection)
        return article_document(hit, reply, query.collection, today)
