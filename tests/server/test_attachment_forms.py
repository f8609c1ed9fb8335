"""Folders and documents in `attachments`, as a caller other than Client writes them."""

import base64

from hemicycle.core import limits
from tests.documents.samples import pdf
from tests.server.harness import refused
from tests.workbench import QUESTION

NOTE = {"name": "note.txt", "text": "I leave in May."}


def folder(*files, **more):
    return {"name": "case", "files": list(files), **more}


def document(**fields):
    return {"name": "http://127.0.0.1:1/lease", "document": fields}


def test_a_folder_takes_each_form_of_file_and_no_name_is_opened(served):
    lease = {"name": "old/lease.pdf", "data": base64.b64encode(pdf(["One.", "Two."])).decode()}
    attachments = [
        folder(NOTE, lease, skipped=["case/.env (hidden)"]),
        document(title="The lease", pages=["One.", "", "Three."], caveats=["A scan."]),
    ]
    debate = served.get(f"/api/v1/debates/{served.finished(attachments=attachments)}").json()
    assert [(source["title"], source["address"], source["pages"]) for source in debate["sources"]] == [
        ("note.txt", "case/note.txt", None),
        ("old/lease.pdf", "case/old/lease.pdf", 2),
        ("The lease", "http://127.0.0.1:1/lease", 3),
    ]
    assert (debate["sources"][2]["pages_without_text"], debate["sources"][2]["caveats"]) == ([2], ["A scan."])
    assert any("case/.env (hidden)" in warning["message"] for warning in debate["warnings"])


def test_the_server_holds_every_form_to_the_limits(served, server):
    too_big = base64.b64encode(b"x" * (limits.ATTACHMENT_BYTES + 1)).decode()
    for attachments, words in [
        ([folder(NOTE)] * 21, ["20", "21"]),
        ([folder(*[NOTE] * 501)], ["500", "501"]),
        ([folder({"name": "a.txt", "data": too_big})], ["case/a.txt", "25 MB"]),
        ([folder(document(text="x" * 3_000_000)), document(pages=["x" * 2_500_000])], ["5,000,000"]),
        ([document(pages=["x"] * 20_001)], ["20000"]),
        ([document(text="x", page_starts=[0, 9])], ["page_starts` is not known"]),
        ([document(text="x", pages=["x"])], ["`text` or `pages`"]),
        ([document(pages=["", " "])], ["holds no text"]),
        ([document(text="x", sha256="none")], ["sha256"]),
        ([folder(folder(NOTE))], ["files` is not known"]),
        ([folder()], ["empty"]),
        ([folder(NOTE, text="x")], ["both `files` and content"]),
        ([NOTE | {"skipped": ["a"]}], ["for a folder"]),
    ]:
        reply = served.post("/api/v1/debates", {"question": QUESTION, "attachments": attachments})
        assert refused(reply, 400, "input", *words)
    assert server.requests == []


def test_an_idempotency_key_covers_all_of_a_folder_and_a_document(served):
    def post(*attachments):
        body = {"question": QUESTION, "attachments": attachments}
        return served.post("/api/v1/debates", body, headers={"Idempotency-Key": "one"})

    case, page = folder(NOTE), document(pages=["One.\n", "Two.\n"])
    assert post(case, page).json()["debate_id"] == post(case, page).json()["debate_id"]
    for other in [
        (folder(NOTE | {"text": "I stay."}), page),
        (folder(NOTE, skipped=["a (hidden)"]), page),
        (case, document(pages=["One.\nTwo.\n"])),
        (case, document(**page["document"], title="Another")),
        (case, document(**page["document"], caveats=["A scan."])),
    ]:
        assert refused(post(*other), 409, "state", "another request")
