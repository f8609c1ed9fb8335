from email.message import EmailMessage
from pathlib import Path

import pytest

from hemicycle.documents.reading import read_bytes
from tests.documents.samples import REAL

BODY = "Le loyer est dû le 5."
HEAD = "From: Zoé <zoe@example.org>\nSubject: Échéance"


def mail(body=BODY, **options):
    message = EmailMessage()
    message["From"], message["Subject"], message["X-Spam-Score"] = "Zoé <zoe@example.org>", "Échéance", "0"
    message.set_content(body, **{"cte": "base64"} | options)
    return message


def read(message, name="m.eml"):
    return read_bytes(name, bytes(message))


@pytest.mark.parametrize("name", ["m.eml", "63", "m.txt"])
@pytest.mark.parametrize("options", [{}, {"cte": "quoted-printable", "charset": "latin-1"}, {"subtype": "html"}])
def test_the_main_headers_and_the_body_are_decoded(name, options):
    document = read(mail(**options), name)
    assert document.text == f"{HEAD}\n\n{BODY}"
    assert document.caveats == ["Its encoding was taken for Windows-1252."] * ("charset" in options)


@pytest.mark.parametrize(
    ("html", "kept"), [("Le loyer est dû le <s>1</s> 5.", "Le loyer est dû le ~~1~~ 5."), ("Hi", BODY)]
)
def test_the_version_that_people_see_is_read_and_never_a_stub(html, kept):
    message = mail()
    message.add_alternative(f"<p>{html}</p>", subtype="html")
    assert read(message).text == f"{HEAD}\n\n{kept}"


def test_attachments_and_enclosed_messages_are_read_and_a_bad_one_is_named():
    message = mail("See below.")
    message.add_attachment(b"%PDF-1.4", "application", "pdf", filename="état.pdf")
    message.add_attachment("Keys on Monday.", filename="notes.txt")
    message.add_attachment((REAL / "terms.odt").read_bytes(), "application", "octet-stream", filename="terms.odt")
    message.add_attachment(mail())
    document = read(message)
    assert document.text.startswith(
        f"{HEAD}\n\nSee below.\n\n[Enclosed message]\n\n{HEAD}\n\n{BODY}\n\n"
        "## Attachment: notes.txt\nKeys on Monday.\n\n## Attachment: terms.odt\nThe atelier"
    )
    assert "~~Ink is supplied at no charge.~~" in document.text
    assert "Approve" not in document.text
    assert any(caveat.startswith("terms.odt: Text that a reader does not see") for caveat in document.caveats)
    assert document.caveats[-1] == "1 attachment was not read: état.pdf (it is a corrupt or incomplete PDF)."


def test_a_saved_page_is_read_without_its_styles():
    page = mail(f"<h1>{BODY}</h1>", subtype="html")
    page.add_related("p {}", subtype="css")
    page.add_related(b"\x89PNG", "image", "png", headers=["Content-Location: https://example.org/logo.png?v=1"])
    document = read(page, "page.mht")
    assert (document.text, document.caveats) == (
        f"{HEAD}\n\n# {BODY}",
        ["1 attachment was not read: logo.png (an image in the layout)."],
    )


def test_every_message_of_a_mailbox_is_read():
    box = b"".join(b"From a@example.org Mon Jan  1 10:00:00 2024\n" + bytes(mail(body)) for body in ("One", "Two"))
    assert read(box, "a.mbox").text == f"{HEAD}\n\nOne\n\n{HEAD}\n\nTwo"


def test_raw_headers_are_read_and_an_encrypted_body_is_told():
    document = read("To: Zoé <@\nContent-Type: application/pkcs7-mime\n\nAAAA".encode())
    assert document.text == "To: Zoé <@"
    assert "encrypted" in document.caveats[0]


def test_models_get_the_decoded_body(bench, server):
    Path("m.eml").write_bytes(bytes(mail()))
    assert bench.run("ask", "When is it due?", "-f", "m.eml").status == 0
    assert BODY in server.requests[0].text
