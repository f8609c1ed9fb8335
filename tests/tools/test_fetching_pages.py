import gzip
import io
import ssl
from datetime import timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from reportlab.pdfgen.canvas import Canvas

from hemicycle.core import limits
from hemicycle.core.data import now
from hemicycle.core.errors import InputError
from hemicycle.core.settings import Pages
from hemicycle.tools import pages, web
from hemicycle.tools.pages import MAX_REDIRECTS, PAGE_CHARACTERS, Fetcher
from hemicycle.tools.specs import ToolError
from tests.loopback.outside import Outside, Page, html, redirect
from tests.tools.conftest import use

SENTENCE = "The bridge opened in 1932, and its café charged 3 € for the crossing."
ARTICLE = html("The bridge & its toll", SENTENCE, "It was widened twice, and painted every ten years. " * 8)
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture
def fetched(toolbox, outside):
    def fetch(page, **settings):
        outside.pages["/a"] = page
        return use(toolbox(pages=settings), "fetch_page", url=f"{outside.url}/a")

    return fetch


async def test_a_page_gives_its_main_text_and_title(fetched, outside):
    (page,) = (await fetched(ARTICLE.replace("<main>", '<nav><a href="/">Subscribe</a></nav><main>'))).documents
    assert (page.kind, page.title, page.address) == ("page", "The bridge & its toll", f"{outside.url}/a")
    assert (SENTENCE in page.text, "Subscribe" in page.text) == (True, False)


@pytest.mark.parametrize(
    "page",
    [
        Page(ARTICLE.encode("cp1252"), "text/html; charset=iso-8859-1"),
        Page(ARTICLE.replace("<head>", '<head><meta charset="iso-8859-15">').encode("iso-8859-15"), "text/html"),
        Page(ARTICLE, "text/html; charset=iso-8859-1"),
        Page(ARTICLE.encode("utf-16"), "text/html; charset=unheard-of"),
        Page(gzip.compress(ARTICLE.encode()), headers=GZIP),
        Page(SENTENCE, "text/plain"),
    ],
)
async def test_text_is_read_however_it_is_encoded(fetched, page):
    assert SENTENCE in (await fetched(page)).documents[0].text


async def test_html_with_no_main_text_is_read_whole(fetched, monkeypatch):
    monkeypatch.setattr(pages, "in_a_child", lambda *_, **__: {"text": ""})
    (page,) = (await fetched(ARTICLE)).documents
    assert (page.kind, SENTENCE in page.text, pages.MAIN_TEXT_ONLY in page.caveats) == ("page", True, False)


@pytest.mark.parametrize("media_type", ["application/pdf", "text/html"])
async def test_a_pdf_keeps_its_pages(fetched, media_type):
    canvas = Canvas(file := io.BytesIO())
    for line in ("The first page tells of the bridge.", "The second page tells of the toll."):
        canvas.drawString(72, 720, line)
        canvas.showPage()
    canvas.save()
    (page,) = (await fetched(Page(file.getvalue(), media_type))).documents
    assert (page.kind, page.page_at(page.text.index("toll"))) == ("page", 2)


async def test_redirects_are_followed_without_cookies(fetched, outside):
    outside.pages["/b/c"] = ARTICLE
    (page,) = (await fetched(redirect("b/c?x=1", **{"Set-Cookie": "seen=1"}))).documents
    assert page.address == f"{outside.url}/b/c?x=1"
    assert not {"cookie", "referer", "authorization"} & outside.requests[1].headers.keys()


async def test_each_redirect_is_checked_and_they_are_counted(fetched, outside):
    with Outside() as unlisted:
        assert "after a redirect, 127.0.0.1 is not a public address" in (await fetched(redirect(unlisted.url))).error
        assert unlisted.requests == []
    outside.requests.clear()
    assert "redirects more than 5 times" in (await fetched(redirect("/a"))).error
    assert len(outside.requests) == MAX_REDIRECTS + 1


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (Page(status=404), "404 Not Found"),
        (Page(""), "empty"),
        (Page("<html><script>draw()</script></html>"), "no text"),
        (Page(b"a" * 6 * 2**20), "6.0 MB, over the limit of 5 MB"),
        (Page(b"a" * 2**20, endless=True), "over the limit of 5 MB"),
        (Page(gzip.compress(bytes(2**24)) * 200, headers=GZIP), "over the limit of 5 MB"),
        (Page(gzip.compress(gzip.compress(b"a")), headers={"Content-Encoding": "gzip, gzip"}), "compressed"),
        (Page(b"not gzip", headers=GZIP), "broken"),
        (redirect("http://["), "Could not fetch"),
    ],
)
async def test_a_page_that_cannot_be_read_gives_the_cause(fetched, page, cause):
    assert cause in (await fetched(page)).error


async def test_a_page_that_trickles_is_given_up_on(fetched):
    assert "within 0.3 seconds" in (await fetched(Page(b"a", endless=True), timeout=0.3)).error


async def test_a_long_page_is_cut_for_a_tool_and_whole_for_an_attachment(fetched, toolbox, outside):
    (page,) = (await fetched(Page("many words\n" * 60_000, "text/plain"))).documents
    assert (len(page.text), "Only the first 500,000" in page.caveats[-1]) == (PAGE_CHARACTERS, True)

    outside.pages["/a"] = ARTICLE + f"<!-- {' ' * limits.PAGE_BYTES} -->"
    attachment = await toolbox().fetch(f"{outside.url}/a")
    assert (attachment.kind, SENTENCE in attachment.text) == ("attachment", True)
    outside.pages["/a"] = Page(b"a" * 2**22, endless=True)
    with pytest.raises(InputError, match="limit of 25 MB"):
        await toolbox().fetch(f"{outside.url}/a")


def certificate_for(name, path):
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    day = timedelta(days=1)
    draft = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now() - day, now() + day)
    signed = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + private)
    return path


async def test_the_checked_address_is_the_one_used_and_tls_verifies_the_name(tmp_path, monkeypatch, lookups):
    path, tls = certificate_for("localhost", tmp_path / "localhost.pem"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(path)
    answers = [["127.0.0.1"]] * 2
    fetcher = Fetcher(Pages(allow_hosts=["localhost", "127.0.0.1"]), lambda host: answers.pop())
    with Outside(tls) as site:
        site.pages["/a"] = ARTICLE
        with pytest.raises(ToolError, match="certificate"):
            await fetcher.download(f"https://localhost:{site.port}/a", 10_000)
        monkeypatch.setattr(web, "tls_context", lambda: ssl.create_default_context(cafile=path))
        assert (await fetcher.download(f"https://localhost:{site.port}/a", 10_000)).raw == ARTICLE.encode()
        with pytest.raises(ToolError, match="certificate"):
            await fetcher.download(f"https://127.0.0.1:{site.port}/a", 10_000)
    assert ([received.headers["host"] for received in site.requests], lookups) == ([f"localhost:{site.port}"], [])


async def test_a_proxy_is_given_the_name_and_never_this_machines_pages(toolbox, outside, monkeypatch, lookups):
    with Outside() as proxy:
        outside.pages["/a"] = proxy.pages["/a"] = ARTICLE
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.delenv("HEMICYCLE_LOOPBACK_ONLY")
        box = toolbox(pages={"use_proxy": True})
        for url in (f"{outside.url}/a", "http://site.invalid/a"):
            assert SENTENCE in (await use(box, "fetch_page", url=url)).documents[0].text
    assert [received.headers["host"] for received in proxy.requests] == ["site.invalid"]
