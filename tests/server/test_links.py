"""A read-only link opens its one debate, to anyone who has it, for as long as it should."""

import io
import json

import docx
import pytest

from tests.loopback.exchange import Act, card, error
from tests.protocols.cast import QUOTE, Cast
from tests.server.harness import refused, serving

pytestmark = pytest.mark.usefixtures("either_database")
SECRET = "The tenant's salary is 51,300 euros."
LEASE = [{"name": "note", "document": {"title": "lease.txt", "text": f"{SECRET} {QUOTE} He has two children."}}]


def link_to(served, debate_id, token=None, **body):
    reply = served.post(f"/api/v1/debates/{debate_id}/links", body, token)
    assert reply.status_code == 201, reply.text
    return reply.json()


def text_of(content):
    return "\n".join(paragraph.text for paragraph in docx.Document(io.BytesIO(content)).paragraphs)


@pytest.mark.parametrize("transcript", [False, True])
def test_it_shows_the_report_and_its_quotes_and_nothing_of_the_attachment_or_another_debate(served, server, transcript):
    reading = Act(calls=[("read_document", {"source": "S1"})])
    said = card("No", analysis="A's own reasoning.", evidence=[{"source": "S1", "quote": QUOTE}])
    server.script("a", lambda asked: reading if "read_document" in asked.tools and not asked.tool_results else said)
    server.script("b", card("Yes", thesis="A waiver is likely."))
    ann, attached = served.token("ann"), [LEASE[0] | {"name": "/home/ann/divorce/lease.txt"}]
    first = served.finished("Is my landlord a crook?", token=ann, attachments=attached, rounds=1)
    second = served.finished("May I sublet?", token=ann, follow_up=first, rounds=1)
    path = link_to(served, second, ann, transcript=transcript)["path"]

    page = served.get(path, "")
    assert "sandbox" in page.headers["content-security-policy"]
    assert (page.headers["cache-control"], page.headers["referrer-policy"]) == ("no-store", "no-referrer")
    for shown in (page.text, text_of(served.get(path, "", params={"format": "docx"}).content)):
        assert [words for words in ("May I sublet?", QUOTE, "lease.txt", "Dissent") if words not in shown] == []
        assert [words for words in ("51,300", "children", "crook", first[:8], "/home/ann") if words in shown] == []
        assert ("own reasoning" in shown) == transcript
    assert "Désaccord" in served.get(path, "", headers={"Accept-Language": "de, fr-CA;q=0.8"}).text
    assert refused(served.get(path, "", params={"format": "json"}), 400, "input")


@pytest.mark.parametrize("folder", ["/home/ann/divorce", "clients/divorce"])
def test_a_warning_gives_away_no_path_and_no_providers_words(served, server, folder):
    server.script("c", error(401, "Incorrect API key for org-acme"))
    notes = {"name": "notes.txt", "document": {"title": "notes.txt", "text": "The key is ghp_" + "a1B2c3" * 6}}
    attached = [{"name": folder, "files": [notes], "skipped": [f"{folder}/photos.zip (it is corrupt)"]}]
    debate_id = served.finished(attachments=attached, models=list("abc"))
    page = served.get(link_to(served, debate_id, transcript=True)["path"], "").text
    assert [words for words in ("was masked", "were left out", "call failed") if words not in page] == []
    assert [words for words in ("divorce", "photos", "org-acme", "LOOPBACK_KEY") if words in page] == []


def test_its_secret_is_in_no_row_list_or_log(served, bench):
    link = link_to(served, served.finished())
    secret = link["path"].rpartition("/")[2]
    assert (len(secret), served.get(link["path"], "").status_code) == (48, 200)
    seen = [served.get(path).text for path in ("/api/v1/links", "/admin/api/logs", "/metrics")]
    assert secret not in json.dumps([seen, bench.sql("SELECT * FROM links")])
    for near in (link["id"], secret[:-1], bench.sql("SELECT hash FROM links")[0][0], link["debate_id"]):
        assert served.get(f"/shared/{near}", "").status_code == 404


@pytest.mark.parametrize("end", ["expiry", "revocation", "deletion"])
def test_it_ends(served, bench, end):
    debate_id, other = served.finished(), link_to(served, served.finished(), expires_in_days=0)
    link, export = link_to(served, debate_id), served.get(f"/api/v1/debates/{debate_id}").json()
    assert (link["expires_at"] > link["created_at"], other["expires_at"]) == (True, None)
    if end == "expiry":
        bench.sql("UPDATE links SET expires_at = expires_at - 30 * 86400")
    elif end == "revocation":
        assert served.request("DELETE", f"/api/v1/links/{link['id']}").status_code == 200
    else:
        served.request("DELETE", f"/api/v1/debates/{debate_id}")
        assert served.post("/api/v1/debates/import", export).json()["debate_id"] == debate_id
    gone = served.get(link["path"], "")
    assert (gone.status_code, gone.text) == (404, served.get("/shared/" + "0" * 48, "").text)
    assert [one["id"] for one in served.get("/api/v1/links").json()["links"]] == [other["id"]]
    assert served.get(other["path"], "").status_code == 200


def test_a_private_debate_has_none_and_an_operator_closes_them_all(bench):
    local = dict.fromkeys("abj", {"residency": "local"})  # noqa: RUF024
    bench.configure(**local)
    with serving() as served:
        private = served.finished(private=True)
        for debate_id in (private, served.finished(follow_up=private)):
            assert refused(served.post(f"/api/v1/debates/{debate_id}/links"), 403, "forbidden", "private")
        link = link_to(served, served.finished())
    for settings in ("[server]\nlinks = false", '[defaults]\nprivate = true\nmodels = ["a", "b"]'):
        bench.configure(settings, **local)
        with serving() as served:
            assert refused(served.post(f"/api/v1/debates/{link['debate_id']}/links"), 403, "forbidden", "Export")
            assert served.get(link["path"], "").status_code == 404
            assert served.get("/admin/api/whoami").json()["links"] is False


def test_the_notes_on_a_long_attachment_stay_out(bench, server):
    bench.configure(**dict.fromkeys("abj", {"context_window": 9000}))  # noqa: RUF024
    Cast(server).on("notes", {"facts": [{"statement": SECRET, "source": "S1", "quote": SECRET}]})
    long = [{"name": "lease.txt", "text": SECRET + "".join(f"\n\nClause {n} is a usual one." for n in range(2500))}]
    with serving() as served:
        debate_id = served.finished(attachments=long)
        export = f"/api/v1/debates/{debate_id}/export"
        assert "51,300" in served.get(export).text
        for form in ("markdown", "html", "json"):
            assert "51,300" not in served.get(export, params={"format": form, "report_only": True}).text
        assert "51,300" not in served.get(link_to(served, debate_id, transcript=True)["path"], "").text


@pytest.mark.parametrize("remote", [False, True])
def test_the_command_makes_lists_and_revokes_one(served, bench, monkeypatch, remote):
    debate_id = served.finished()
    if remote:
        monkeypatch.setenv("HEMICYCLE_URL", served.url)
        monkeypatch.setenv("HEMICYCLE_TOKEN", served.admin)
    address = (served.url * (not remote)) + bench.run("link", "create", debate_id[:8]).out.strip()
    assert "Paris" in served.http.get(address).text
    (link,) = bench.run("link", "list", debate_id, "--json").json["links"]
    assert link["id"] in bench.run("link", "list").out
    mistaken = bench.run("link", "revoke", address)
    assert (mistaken.status, address[-48:] in mistaken.err) == (2, False)
    assert (bench.run("link", "revoke", link["id"]).status, served.http.get(address).status_code) == (0, 404)
