"""The outside world on a loopback port: SearXNG, DuckDuckGo's HTML form, web pages, and Légifrance through PISTE."""

import asyncio
import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from html import escape
from typing import Any

from aiohttp import web

from tests.loopback.listening import Listening

PISTE_KEYS = {"PISTE_CLIENT_ID": "made-up-piste-client", "PISTE_CLIENT_SECRET": "made-up-piste-secret"}


@dataclass
class Received:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: Any
    """A form or JSON, as a dictionary."""


@dataclass
class Page:
    """A reply that is more than HTML."""

    body: str | bytes = ""
    type: str | None = "text/html; charset=utf-8"
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    endless: bool = False
    """Sends its body over and over."""


@dataclass
class Article:
    """An article of a code, or with an id that begins JURITEXT or CETATEXT, a ruling whose title is `code`."""

    number: str | None
    text: str | None
    code: str | None = "Code civil"
    state: str | None = "VIGUEUR"
    start: int | str | None = 1475280000000
    end: int | str | None = 32472144000000


def html(title, *paragraphs):
    body = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)
    return f"<!doctype html><html><head><title>{escape(title)}</title></head><body><main>{body}</main></body></html>"


def redirect(location, **headers):
    return Page(status=302, headers={"Location": location, **headers})


class Outside(Listening):
    def __init__(self, tls=None):
        super().__init__(tls)
        self.requests = []
        self.searches = []
        """The queries that reached the web search, answered or not."""
        self.pages = {}
        """From a path to HTML or a Page. One at a service's path, such as "/search", replaces the service."""
        self.results = self._every_page
        """From a query to a list of (path or URL, title, snippet)."""
        self.articles = {}
        """From an id such as "LEGIARTI000032041571" to an Article."""
        self.tokens = []
        """Those that PISTE accepts. Clearing it revokes them."""
        self.token_seconds = 3600
        self.gate = threading.Event()
        """Clear it to hold every reply, and set it to let them go."""
        self.gate.set()
        self._throttled = 0

    def throttle(self, times=float("inf")):
        """Refuse the next searches, of the web or of the law, as over quota. `throttle(0)` ends it."""
        self._throttled = times

    def to(self, path):
        return [received for received in self.requests if received.path == path]

    def settings(self):
        """The sections that point Hemicycle here. Légifrance also needs PISTE_KEYS in the environment."""
        return (
            f'[search]\nbackend = "searxng"\nurl = "{self.url}"\n'
            f'[pages]\nallow_hosts = ["127.0.0.1:{self.port}"]\n'
            f'[legifrance]\nurl = "{self.url}/piste"\ntoken_url = "{self.url}/piste/token"\n'
        )

    def _application(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._handle)
        return app

    async def _handle(self, request):
        body = await request.json() if request.content_type == "application/json" else dict(await request.post())
        headers = {name.lower(): value for name, value in request.headers.items()}
        received = Received(request.method, request.path, dict(request.query), headers, body)
        if request.path in ("/search", "/duckduckgo"):
            self.searches.append((received.query | body).get("q", ""))
        self.requests.append(received)
        while not self.gate.is_set():  # noqa: ASYNC110 - it is set from another thread
            await asyncio.sleep(0.005)
        page = self.pages[request.path] if request.path in self.pages else self._service(received)
        return await _send(request, page if isinstance(page, Page) else Page(page))

    def _service(self, received):
        if received.path in ("/search", "/duckduckgo", "/piste/search") and self._throttled:
            self._throttled -= 1
            return Page(status=202 if received.path == "/duckduckgo" else 429, headers={"Retry-After": "0"})
        if received.path == "/search":
            hits = [{"url": url, "title": title, "content": text} for url, title, text in self._hits(received.query)]
            return _json({"results": hits, "unresponsive_engines": []})
        if received.path == "/duckduckgo":
            row = '<div class="result__body"><h2>{1}</h2><a href="{0}">{2}</a></div>'
            return f"<html><body>{''.join(row.format(*map(escape, hit)) for hit in self._hits(received.body))}</body>"
        return self._piste(received) if received.path.startswith("/piste/") else Page("Not found", status=404)

    def _hits(self, fields):
        return [(self.url + path if path.startswith("/") else path, *rest) for path, *rest in self.results(fields["q"])]

    def _every_page(self, query):
        hits = []
        for path, page in self.pages.items():
            source = page if isinstance(page, str) else ""
            title = re.search(r"<title>(.*?)</title>", source)
            words = re.sub(r"(?s)<title>.*?</title>|<[^>]*>", " ", source).split()
            hits.append((path, title[1] if title else path, " ".join(words[:30])))
        return hits

    def _piste(self, received):
        body = received.body
        if received.path == "/piste/token":
            if [body.get("client_id"), body.get("client_secret")] != list(PISTE_KEYS.values()):
                return _json({"error": "invalid_client", "error_description": str(body)}, 400)
            self.tokens.append(f"made-up-piste-token-{len(self.requests)}")
            return _json({"access_token": self.tokens[-1], "expires_in": self.token_seconds})
        if received.headers.get("authorization", "").removeprefix("Bearer ") not in self.tokens:
            return Page(status=401)
        if received.path == "/piste/search":
            found = [_law_result(key, law) for key, law in self.articles.items() if _matches(key, law, body)]
            return _json({"totalResultNumber": len(found), "results": found})
        law = self.articles.get(body.get("id") or body.get("textId"))
        if received.path == "/piste/consult/juri":
            ruling = law and {"titre": law.code, "texte": law.text, "dateTexte": law.start}
            return _json({"text": ruling}, 200 if law else 400)
        dates = law and {"dateDebut": law.start, "dateFin": law.end}
        return _json({"article": law and {"num": law.number, "texte": law.text, "etat": law.state, **dates}})


def _json(value, status=200):
    return Page(json.dumps(value), "application/json", status)


def _matches(key, law, body):
    """Words are not compared: every text of the collection is a hit, unless a number, a code or a date excludes it."""
    if not key.startswith({"JURI": "JURITEXT", "CETAT": "CETATEXT"}.get(body["fond"], "LEGIARTI")):
        return False
    search = body["recherche"]
    numbers = [part["criteres"][0]["valeur"] for part in search["champs"] if part["typeChamp"] == "NUM_ARTICLE"]
    filters = {one["facette"]: one for one in search.get("filtres", [])}
    day = filters.get("DATE_VERSION", {}).get("singleDate")
    if body["fond"].endswith("_DATE") and day is None:
        return False
    in_force = (
        day is None or not isinstance(law.end, int) or not isinstance(law.start, int) or law.start <= day < law.end
    )
    codes = filters.get("TEXT_NOM_CODE" if body["fond"].endswith("_ETAT") else "NOM_CODE", {}).get(
        "valeurs", [law.code]
    )
    return in_force and law.code in codes and numbers in ([], [law.number])


def _law_result(key, law):
    if not key.startswith("LEGIARTI"):
        return {"titles": [{"id": key, "title": law.code}], "text": (law.text or "")[:40], "sections": None}
    extract = {"id": key, "num": law.number, "legalStatus": law.state, "values": [(law.text or "")[:40]]}
    titles = [{"id": "LEGITEXT000006070721", "title": law.code}]
    return {"titles": titles, "text": None, "sections": [{"extracts": [extract]}]}


async def _send(request, page):
    body = page.body.encode() if isinstance(page.body, str) else page.body
    headers = ({"Content-Type": page.type} if page.type else {}) | page.headers
    if not page.endless:
        return web.Response(body=body, status=page.status, headers=headers)
    response = web.StreamResponse(status=page.status, headers=headers)
    with suppress(ConnectionError):
        await response.prepare(request)
        while True:
            await response.write(body)
            await asyncio.sleep(0.005)
    return response
