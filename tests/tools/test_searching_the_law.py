import asyncio
import json
from datetime import UTC, date, datetime

import pytest

from hemicycle.core.settings import Legifrance
from hemicycle.tools.legifrance import LawHit, LawQuery, Piste, article_document
from hemicycle.tools.specs import Credentials, ToolArguments
from tests.loopback.outside import PISTE_KEYS, Article, Page
from tests.tools.conftest import use

TEXT = "Quiconque cause un dommage au pont de ce village est tenu de le réparer avant l'hiver."
OCTOBER_2016 = 1475280000000


@pytest.fixture(autouse=True)
def articles(outside):
    outside.articles["LEGIARTI01"] = Article("1240", TEXT)


def replying(value):
    return Page(json.dumps(value), "application/json")


async def test_an_article_comes_whole_with_its_address_and_date(toolbox, outside):
    (law,) = (await use(toolbox(), "legifrance", query="dommage", code="code civil", article=1240)).documents
    assert (law.kind, law.text, law.caveats) == ("law", TEXT, [])
    assert law.title == "Code civil, article 1240 (version from 2016-10-01)"
    assert law.address == "https://www.legifrance.gouv.fr/codes/article_lc/LEGIARTI01"
    assert outside.to("/piste/token")[0].body["grant_type"] == "client_credentials"
    assert outside.to("/piste/search")[0].body["fond"] == "CODE_DATE"


async def test_a_repealed_article_is_found_and_shown_as_repealed(toolbox, outside):
    outside.articles["LEGIARTI02"] = Article("1382", TEXT, state="ABROGE", start=-5233680000000, end=OCTOBER_2016)
    (law,) = (await use(toolbox(), "legifrance", query="article 1382 du Code civil")).documents
    assert law.title == "Code civil, article 1382 (REPEALED; version from 1804-02-26 until 2016-10-01)"
    assert law.caveats == ["This version is repealed since 2016-10-01. It is not the law in force."]

    (then,) = (await use(toolbox(), "legifrance", query="dommage", date="2010-05-04")).documents
    sent = outside.to("/piste/search")[-1].body["recherche"]["filtres"][0]["singleDate"]
    assert (then.title, datetime.fromtimestamp(sent / 1000, UTC).date()) == (law.title, date(2010, 5, 4))


@pytest.mark.parametrize(
    ("state", "start", "end", "label", "caveat"),
    [
        ("ABROGE_DIFF", None, "2030-01-01", "TO BE REPEALED", "will be repealed on 2030-01-01"),
        ("ABROGE_DIFF", None, "2020-01-01", "(REPEALED", "not the law in force"),
        ("ABROGE", None, None, "(REPEALED)", "not the law in force"),
        ("MODIFIE", None, "2020-01-01", "SUPERSEDED", "not the law in force"),
        ("VIGUEUR_DIFF", "2030-01-01", None, "NOT YET IN FORCE", "begins on 2030-01-01"),
        (None, "soon", 10**30, "Code", "did not say"),
    ],
)
def test_an_article_that_is_not_plainly_in_force_says_so(state, start, end, label, caveat):
    reply = {"article": {"texte": TEXT, "etat": state, "dateDebut": start, "dateFin": end}}
    law = article_document(LawHit("LEGIARTI01", "Code", ""), reply, "codes", date(2026, 1, 1))
    assert label in law.title
    assert caveat in law.caveats[0]


@pytest.mark.parametrize(
    ("collection", "key", "path"),
    [("case law", "JURITEXT01", "juri/id"), ("administrative", "CETATEXT01", "ceta/id")],
)
async def test_a_ruling_comes_whole(toolbox, outside, collection, key, path):
    outside.articles[key] = Article(None, TEXT, code="Arrêt du pont")
    (law,) = (await use(toolbox(), "legifrance", query="pont", collection=collection)).documents
    assert (law.title, law.text) == ("Arrêt du pont (decided 2016-10-01)", TEXT)
    assert law.address == f"https://www.legifrance.gouv.fr/{path}/{key}"


async def test_one_token_serves_every_call_until_it_expires_or_is_refused(toolbox, outside):
    box = toolbox()
    await asyncio.gather(*(use(box, "legifrance", query="pont") for _ in range(3)))
    assert len(outside.to("/piste/token")) == 1
    outside.tokens.clear()
    outside.token_seconds = 1
    assert (await use(box, "legifrance", query="pont")).documents[0].text == TEXT
    assert len(outside.to("/piste/token")) == 3


async def test_a_429_is_tried_once_more_then_reported(toolbox, outside):
    box = toolbox()
    outside.throttle(1)
    assert (await use(box, "legifrance", query="pont")).documents
    outside.throttle()
    assert (await use(box, "legifrance", query="pont")).error.startswith("Could not verify: PISTE's quota")
    assert len(outside.to("/piste/search")) == 4


async def test_only_the_best_few_are_read(toolbox, outside):
    outside.articles |= {f"LEGIARTI1{number}": Article(str(number), TEXT) for number in range(9)}
    assert len((await use(toolbox(), "legifrance", query="pont")).documents) == 3
    assert len(outside.to("/piste/consult/getArticle")) == 3


@pytest.mark.parametrize("reply", [replying({"article": None}), Page(status=500)])
async def test_an_extract_that_stands_for_the_text_says_so(toolbox, outside, reply):
    outside.pages["/piste/consult/getArticle"] = reply
    (law,) = (await use(toolbox(), "legifrance", query="pont")).documents
    assert (law.text, "only the search's extract" in law.caveats[0]) == (TEXT[:40].strip(), True)


async def test_null_fields_are_passed_over(toolbox, outside):
    extracts = [None, {"id": None}, {"id": "LEGIARTI01", "num": None, "legalStatus": None, "values": None}]
    results = [None, {"titles": None, "sections": None}, {"titles": [None], "sections": [{"extracts": extracts}]}]
    outside.pages["/piste/search"] = replying({"totalResultNumber": None, "results": results})
    assert [law.text for law in (await use(toolbox(), "legifrance", query="pont")).documents] == [TEXT]


@pytest.mark.parametrize("reply", [replying({"results": None}), replying([]), Page("<p>Down</p>"), Page(status=403)])
async def test_no_result_is_never_a_denial(toolbox, outside, reply):
    outside.pages["/piste/search"] = reply
    assert (await use(toolbox(), "legifrance", query="vieux pont")).error.startswith("Could not verify")


async def test_refused_keys_are_named_and_never_shown(toolbox):
    box = toolbox(PISTE_KEYS | {"PISTE_CLIENT_SECRET": "made-up-wrong"})
    error = (await use(box, "legifrance", query="pont")).error
    assert ("PISTE_CLIENT_SECRET" in error, "made-up" in error) == (True, False)


async def test_a_silent_service_is_given_up_on(toolbox, outside):
    outside.gate.clear()
    output = await use(toolbox(legifrance={"timeout": 0.2}), "legifrance", query="pont")
    assert output.error.startswith("Could not verify: Légifrance did not answer")


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [({}, "`query`"), ({"query": "a", "collection": "x"}, "case_law"), ({"query": "a", "date": "4/5/10"}, "YYYY")],
)
async def test_wrong_arguments_send_nothing(toolbox, outside, arguments, fault):
    assert fault in (await use(toolbox(), "legifrance", **arguments)).error
    assert outside.requests == []


@pytest.mark.parametrize(
    ("arguments", "code", "article"),
    [
        ({"article": "Art. L. 1234-5", "code": "travail"}, "Code du travail", "L1234-5"),
        ({"query": "préavis L. 1234-1 code du travail"}, "Code du travail", "L1234-1"),
        ({"query": "article 39 quater du code general des impots"}, "Code général des impôts", "39 quater"),
        ({"query": "article 6 de la loi sur les ponts"}, "", ""),
        ({"query": "article 1240 et article 1241 du code civil"}, "Code civil", ""),
        ({"query": "pont", "code": "code de l’énergie"}, "Code de l'énergie", ""),
    ],
)
def test_references_are_read_as_lawyers_write_them(arguments, code, article):
    query = LawQuery.read(ToolArguments(arguments, ""))
    assert (query.code, query.article) == (code, article)


def test_the_sandbox_has_its_own_hosts():
    piste = Piste(Legifrance(sandbox=True), Credentials({}.get))
    assert piste.url == "https://sandbox-api.piste.gouv.fr/dila/legifrance/lf-engine-app"
    assert piste.token_url == "https://sandbox-oauth.piste.gouv.fr/api/oauth/token"
