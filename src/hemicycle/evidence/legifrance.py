"""The `legifrance` tool: a search, then the full text of its best hits."""

import asyncio
from datetime import date

from hemicycle.core.source import Document
from hemicycle.core.tool_settings import Legifrance
from hemicycle.evidence import law_texts
from hemicycle.evidence.arguments import Arguments, ToolError
from hemicycle.evidence.credentials import Credentials
from hemicycle.evidence.law_query import LawQuery
from hemicycle.evidence.law_texts import LawHit
from hemicycle.evidence.piste import Piste

_PAGE_SIZE = 10


class LawSearch:
    def __init__(self, settings: Legifrance, credentials: Credentials) -> None:
        self._settings = settings
        self._piste = Piste(settings, credentials)

    async def search(self, arguments: Arguments) -> list[Document]:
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
        read = law_texts.rulings_in if query.is_for_rulings else law_texts.articles_in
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
            return law_texts.ruling_document(hit, reply, query.collection)
        return law_texts.article_document(hit, reply, query.collection, today)
