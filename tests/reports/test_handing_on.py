"""The Word export, the report alone, and what a follow-up's export holds of the questions before it."""

import io
import json
import shutil
import subprocess
from pathlib import Path

import docx
import pytest
from lxml import etree

import hemicycle
from hemicycle.documents.reading import read_bytes
from tests.loopback.exchange import Act, card
from tests.protocols.cast import LEASE, QUOTE, Cast
from tests.reports.displays import words

REPORT = """\
## Reasons

The lease is **clear** [S1], says [the law](https://example.org/law?a=1&b=2). <b>Tags</b> stay text.\uffff

1. Write to the landlord.
   - Keep a copy.
2. Wait a month.

Then:

1. Start again.

| Option | Cost |
|---|---|
| Waiver | 120 € |
"""
TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@pytest.fixture
def asked(bench, server):
    """The id of a debate on which b dissents."""
    server.script("a", card("No", analysis="Only in the transcript.", evidence=[{"source": "S1", "quote": QUOTE}]))
    server.script("b", card("Yes", thesis="Custom allows it."))
    server.script("j", Act({"answer": "No", "report": REPORT, "dissent": "A waiver is possible."}))
    Path("lease.txt").write_text(LEASE)
    return bench.run("ask", "May I sublet?", "-f", "lease.txt", "--rounds", "1", "--json").json["id"]


def exported(bench, debate_id, suffix, *flags):
    ran = bench.run("debate", "export", debate_id, "-o", f"out.{suffix}", *flags)
    assert ran.status == 0, ran
    raw = Path(f"out.{suffix}").read_bytes()
    return read_bytes("out.docx", raw).text if suffix == "docx" else raw.decode()


def test_libreoffice_finds_real_headings_lists_and_tables(bench, asked):
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    exported(bench, asked, "docx")
    profile = f"-env:UserInstallation={Path('profile').resolve().as_uri()}"
    subprocess.run(["soffice", profile, "--headless", "--convert-to", "fodt", "out.docx"], check=True, timeout=200)
    body = etree.parse("out.fodt").find(".//{*}body")

    def texts(path):
        return ["".join(one.itertext()).strip() for one in body.iterfind(path)]

    outline = {"".join(one.itertext()): one.get(f"{TEXT}outline-level") for one in body.iter(f"{TEXT}h")}
    assert [outline[name] for name in ("Answer: No", "Dissent", "Evidence", "Reasons")] == ["1", "2", "1", "2"]
    assert {"Write to the landlord.", "Keep a copy.", "Start again."} <= set(texts(f".//{TEXT}list-item/{TEXT}p"))
    assert {"Waiver", "120 €"} <= set(texts(f".//{TABLE}table-cell"))
    assert texts(f".//{TEXT}a") == ["https://example.org/law?a=1&b=2"]
    subprocess.run(["soffice", profile, "--headless", "--convert-to", "txt", "out.docx"], check=True, timeout=200)
    shown = Path("out.txt").read_text("utf-8")
    assert [item for item in ("2. Wait a month.", "1. Start again.") if item not in shown] == []


def test_our_own_reader_gets_every_word_of_the_word_file_back(bench, asked):
    read = iter(words(exported(bench, asked, "docx")).split())
    written = words(exported(bench, asked, "md").replace("&lt;", "<")).split()
    assert [word for word in written if word not in read] == []


@pytest.mark.parametrize("suffix", ["md", "html", "docx", "json"])
def test_the_report_alone_keeps_the_dissent_and_the_sources(bench, asked, suffix):
    whole, alone = exported(bench, asked, suffix), exported(bench, asked, suffix, "--report-only")
    kept = ["May I sublet?", "A waiver is possible.", "Custom allows it.", "lease.txt", QUOTE, "Wait a month."]
    assert [one for one in kept if one not in alone] == []
    assert ("Only in the transcript" in whole, "Only in the transcript" in alone) == (True, False)
    if suffix == "json":
        assert hemicycle.Debate.model_validate_json(alone).metadata == {"report_only": True}
        assert "Export it again with the transcript" in bench.run("debate", "import", "out.json").err


@pytest.mark.parametrize("suffix", ["md", "html", "docx", "json"])
def test_a_follow_up_holds_the_earlier_questions_and_answers_after_they_are_deleted(bench, server, asked, suffix):
    server.script("j", Act({"answer": "No", "summary": "Not even to family."}), Act({"answer": "No"}))
    second = bench.run("ask", "And to my sister?", "--follow-up", asked, "--json").json["id"]
    third = bench.run("ask", "For a week?", "--follow-up", second, "--json").json["id"]
    bench.run("debate", "delete", asked, second)
    if suffix == "json":
        exported(bench, third, "json")
        bench.run("debate", "delete", third)
        bench.run("debate", "import", "out.json")
    text = exported(bench, third, suffix, "--report-only")
    places = [text.index(one) for one in ("May I sublet?", "And to my sister?", "Not even to family.")]
    assert places == sorted(places)


@pytest.mark.parametrize("protocol", ["debate", "hypothesis", "research"])
async def test_the_dissent_and_the_warnings_come_before_a_long_text(bench, server, protocol):
    long, cast = "Many reasons follow. " * 300, Cast(server)
    cast.on("grade", lambda asked: {"explanation": long} if asked.model != "c" else {"grade": "REJECTED"})
    cast.on("criticise", {"critique": "Too thin.", "score": 2})
    for step in ("judge", "write"):
        cast.on(step, {"summary": long, "report": "More.", "dissent": "Some object."})
    judges = ["a", "c", "d"] if protocol == "hypothesis" else ["a"]
    debate = await bench.debate(protocol=protocol, judge=judges, file=hemicycle.Attachment("a.txt", LEASE), rounds=None)
    for text in (hemicycle.to_markdown(debate), hemicycle.to_html(debate).partition("<body>")[2]):
        assert max(text.index("Dissent"), text.find("Warnings")) < text.index("Many reasons")


async def test_a_hypothesis_gives_its_grades_and_its_dissent_in_the_readers_language(bench, server):
    cast = Cast(server)
    cast.on("grade", lambda asked: {"grade": "REJECTED" if asked.model == "c" else "CONFIRMED"})
    cast.on("seat", lambda asked: {"answer": "false", "thesis": "It fails."} if asked.model == "b" else {})
    debate = await bench.debate("Sharding helps.", protocol="hypothesis", judge=list("cde"), rounds=1)
    document = docx.Document(io.BytesIO(hemicycle.to_docx(debate, language="fr")))
    french = "\n".join(paragraph.text for paragraph in document.paragraphs).replace("\u00a0", " ")
    for said in ("Note : CONFIRMÉE", "c a donné la note REJETÉE : The reasons of c.", "« faux » : It fails."):
        assert said in french
    assert [code for code in ("REJECTED", "“false”", "« false »") if code in french] == []
    assert json.loads(debate.model_dump_json())["verdict"]["answer"] == "CONFIRMED"
