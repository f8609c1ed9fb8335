"""Runs the commands of the tutorial and the guides, read from the pages, and the programs in examples/."""

import csv
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import openpyxl
import pytest

from tests.loopback.exchange import Act, card
from tests.protocols.cast import Cast
from tests.protocols.fuse import panel as fusing
from tests.protocols.review import panel as reviewing
from tests.server.harness import serving, serving_in_child
from tests.workbench import Ran

ROOT = Path(__file__).parents[1]
GUIDES = ROOT / "docs/guides"
TUTORIAL = ROOT / "docs/tutorial.md"
NOT_RUN = {
    'alias hemicycle="$PWD/scripts/run"': "it would install into the checkout; tests/cli/test_installing.py covers it",
    "export OPENROUTER_API_KEY=your-key": "it needs a real key",
}
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check", "--quiet"]
RAISE = "The Supplier may raise the price at any time"
QUERY = """rows = db.execute(f"SELECT * FROM users WHERE name = '{name}'")"""
INJECTION = reviewing.finding("SQL injection", QUERY, "critical", "shop/users.py")


def commands_of(page):
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text("utf-8"))
    return "".join(blocks).replace("\\\n", "").splitlines()


class Reader:
    """Follows a page, command by command. `values` holds what a person would type in place of words such as ID."""

    def __init__(self, bench, monkeypatch, stack):
        self.bench, self.monkeypatch, self.stack = bench, monkeypatch, stack
        self.left, self.values = [], {}

    def open(self, page):
        self.left = [command for command in commands_of(page) if command not in NOT_RUN]

    def run(self, part, status=0):
        """Run the page's next command, which must contain `part`."""
        command = self.left.pop(0)
        assert part in command
        ran = self._run(*(self.values.get(word, word) for word in shlex.split(command, comments=True)))
        assert ran.status == status, f"{command}\n{ran.out}\n{ran.err}"
        assert not re.search("Traceback|failed", ran.err), ran.err
        return ran

    def ask(self, part, status=0):
        """Also take the id from the verdict's last line, as the pages say to."""
        ran = self.run(part, status)
        self.values["ID"] = re.search(r"\b[0-9a-f]{8}\b", ran.out.splitlines()[-1])[0]
        return ran

    def _run(self, program, *arguments):
        if program == "export":
            name, value = arguments[0].split("=")
            self.monkeypatch.setenv(name, self.values.get(value, value))
            return Ran(0, "", "")
        if program == "pip":
            site = str(Path("site").resolve())
            self.monkeypatch.setenv("PYTHONPATH", site)
            self.values["installed"] = site
            return in_child(sys.executable, "-m", "pip", *arguments, *OFFLINE, "--target", site)
        if program != "hemicycle":
            return in_child(program, *arguments)
        if arguments == ("serve",):
            # On a free port, since 8000 may be taken.
            served = self.stack.enter_context(serving_in_child(bootstrap_key=None))
            self.values |= {"http://127.0.0.1:8000": served.url, "ADMIN_TOKEN": served.admin}
            return Ran(0, served.output, "")
        if "installed" in self.values:
            # This process has already listed its protocols.
            return in_child(sys.executable, "-m", "hemicycle", *arguments)
        return self.bench.run(*arguments)


def in_child(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    return Ran(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def reader(bench, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    with ExitStack() as stack:
        reader = Reader(bench, monkeypatch, stack)
        yield reader
    assert reader.left == [], "the page has commands that its test does not run"


def text_of(name):
    if name.endswith(".docx"):
        with ZipFile(name) as document:
            return "".join(ElementTree.fromstring(document.read("word/document.xml")).itertext())
    return Path(name).read_text("utf-8")


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


def all_find(server, *findings):
    for model in "ab":
        reviewing.seat(server, model, findings)


def all_say(server, act):
    for model in "abj":
        server.script(model, lambda asked: Act() if asked.judging else act(asked) if callable(act) else act)


def as_council(server):
    cast = Cast(server)
    for model in "abj":
        server.script(model, cast.act)


def test_tutorial(reader, server):
    reader.open(TUTORIAL)
    server.script("a", card("Monolith"))
    server.script("b", card("Microservices"))
    verdict = reader.ask("five-person startup").out
    for part in re.findall(r"(?m)^\| `(\w+)` \|", TUTORIAL.read_text("utf-8")):
        assert part in verdict or part == "Warnings"
    assert reader.values["ID"] in reader.run("debate list").out
    assert "A thesis in round 1." in reader.run("--transcript").out

    all_say(server, card("yes", evidence=[{"source": "S1", "quote": RAISE}]))
    assert RAISE in " ".join(reader.ask("examples/contract.md").out.split())
    reader.run("verdict.html")
    reader.run("verdict.docx")
    assert RAISE in text_of("verdict.html")
    assert "without telling us?" in text_of("verdict.docx")

    calls = len(server.requests)
    assert "a, b; judge j" in reader.run("doctor").out
    assert "Expected" in reader.run("--dry-run").out
    assert len(server.requests) == calls
    all_say(server, card("Later"))
    assert "Answer: Later" in reader.run("--budget").out


def test_review_a_pull_request(reader, server, monkeypatch):
    reader.open(GUIDES / "review-a-pull-request.md")
    all_find(server, INJECTION)
    shown = reader.run("change.patch").out
    assert all(words in shown for words in ("SQL injection", "shop/users.py:2", "corroborated"))

    repository = reviewing.Repository(Path("repository").resolve())
    safe = 'def find_user(db, name):\n    rows = db.execute("SELECT * FROM users WHERE name = ?", [name])\n'
    repository.commit({"shop/users.py": safe + "    return rows.fetchone()\n"})
    repository.git("switch", "-c", "change")
    repository.git("apply", ROOT / "examples/change.patch")
    repository.commit({})
    monkeypatch.chdir(repository.folder)
    assert "shop/users.py:2" in reader.run("hemicycle review").out
    assert "shop/users.py:2" in reader.ask("--budget").out

    repository.commit({"shop/users.py": safe + "    return rows.fetchall()\n"})
    all_find(server)
    assert re.search(r"(?is)fixed.*SQL injection", reader.run("--follow-up").out)

    all_find(server, reviewing.finding("Returns a list", "return rows.fetchall()", "high", "shop/users.py"))
    reader.run("--fail-on", status=11)
    assert [result["level"] for result in json.loads(text_of("review.sarif"))["runs"][0]["results"]] == ["error"]


def test_review_a_contract(reader, server):
    reader.open(GUIDES / "review-a-contract.md")
    harsh = reviewing.finding("The price can rise freely", RAISE, source="S1")
    all_find(server, harsh)
    assert harsh["title"] in reader.ask("hemicycle review").out
    first_review = reader.values["ID"]
    assert re.search(r"Seen by +a, b\n", reader.run("--dry-run").out)

    as_council(server)
    assert "written waiver" in reader.ask("-p council").out
    reader.run("debate export")
    assert "Should we sign" in text_of("contract-review.docx")

    all_find(server, harsh)
    reader.values["ID"] = first_review
    assert "still open" in reader.run("--follow-up").out.lower()


def test_decide(reader, server):
    reader.open(GUIDES / "decide.md")
    all_say(server, card("buy"))
    assert "Answer: buy" in reader.ask("--choices").out
    assert "A thesis in round 0." in reader.run("--transcript").out
    all_say(server, card("build"))
    assert "Answer: build" in reader.ask("--follow-up").out
    assert "six weeks" in server.to("a")[-1].text

    as_council(server)
    assert "written waiver" in reader.run("-p council").out
    assert "confirmed" in reader.run("-p hypothesis").out.lower()
    reader.run("debate export")
    assert "It may not scale." in text_of("decision.md")


def test_write_a_report(reader, server):
    reader.open(GUIDES / "write-a-report.md")
    fusing.cast(server, map="{}", write=fusing.ENGLISH["a"])
    assert re.search(r"(?s)Nightly backups.*Left out.*Encrypt the disks", reader.ask("--length short").out)
    assert "40 days" in reader.run("--transcript").out
    reader.ask("--instructions")
    assert "For a manager." in server.to("a")[-1].text
    reader.ask("--follow-up")
    assert "Write a plan for our billing system." in server.to("a")[-1].text
    for name in ("plan.docx", "plan.html"):
        reader.run(name)
        assert "Nightly backups" in text_of(name)


def test_label_a_table(reader, server):
    reader.open(GUIDES / "label-a-table.md")
    all_say(server, lambda asked: card("yes" if "charged twice" in asked.last else "no"))
    reader.run("--limit 3")
    rows = rows_of(reader.run("cat").out)
    assert [row["answer"] for row in rows] == ["yes", "no", "no"]
    explained = re.findall(r"(?m)^\| `(\w+)` \|", (GUIDES / "label-a-table.md").read_text("utf-8"))
    assert list(rows[0]) == ["id", "body", *explained]

    assert "17" in reader.run("--dry-run").out
    reader.run("--budget")
    assert (len(rows_of(text_of("labelled.csv"))), len(server.requests)) == (20, 40)

    all_say(server, card({"topic": "bug", "urgent": True}))
    reader.run("--schema")
    header, first, *_ = openpyxl.load_workbook("sorted.xlsx").active.values
    assert (header[2:4], first[2:4]) == (("topic", "urgent"), ("bug", True))


def test_measure_a_panel(reader, server):
    reader.open(GUIDES / "measure-a-panel.md")
    all_say(server, lambda asked: card("feathers" if "feathers" in asked.text else "9.11"))
    assert "50" in reader.run("examples/questions.csv").out

    rows = [f"Is this about billing? Ticket {number}.,yes|no,{'yes' if number % 5 else 'no'}" for number in range(50)]
    Path("my-questions.csv").write_text("\n".join(["question,choices,answer", *rows]))
    all_say(server, card("yes"))
    assert "Expected" in reader.run("--dry-run").out
    measured = reader.run("--out reports")
    assert len(list(Path("reports").glob("*.html"))) == 1
    reader.values["EVAL_ID"] = re.search(r"\b[0-9a-f]{8}\b", measured.err.splitlines()[-1])[0]

    assert "tickets" in reader.run("calibrate").out
    assert re.search(r"Trust .*\b(7\d|80)%", reader.run("--calibration").out)


def test_run_it_for_a_team(reader):
    reader.open(GUIDES / "run-it-for-a-team.md")
    assert "Admin token" in reader.run("serve").out
    reader.run("HEMICYCLE_URL")
    reader.run("ADMIN_TOKEN")
    reader.values["ANNS_TOKEN"] = reader.run("token create").out.strip()

    reader.run("HEMICYCLE_URL")
    reader.run("ANNS_TOKEN")
    assert re.search(r"(?s)ann.*\$50", reader.run("whoami").out)
    assert "Answer: Paris" in reader.ask("hemicycle ask").out
    assert reader.run("link create").out.startswith(os.environ["HEMICYCLE_URL"])

    reader.run("ADMIN_TOKEN")
    assert "ann" in reader.run("spending").out
    assert "$80" in reader.run("owner budget").out
    assert "ann" in reader.run("token list").out


def test_write_a_protocol(reader, server):
    reader.open(GUIDES / "write-a-protocol.md")
    risks = Act(text=json.dumps({"risks": ["Nobody is on call."]}))
    all_say(server, lambda asked: risks if "likeliest reasons" in asked.text else card("yes"))
    reader.run("pip install")
    assert re.search(r"(?s)How it could be wrong.*Nobody is on call", reader.run("-p premortem").out)
    assert "premortem" in reader.run("--dry-run").out


@pytest.fixture
def example(bench, capsys):
    def printed_by(name):
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return printed_by


def test_example_ask(example, server):
    assert commands_of(ROOT / "examples/README.md") == ["python examples/ask.py"]
    all_say(server, card("buy"))
    assert example("ask.py").startswith("Answer: buy\nWhy: The summary of j.\n")
    assert "The summary of j." in text_of("verdict.html")


def test_example_typed_answer(example, server):
    server.script("a", card({"monthly_price": 400, "days_to_pay": 30}, confidence=90))
    server.script("b", card({"monthly_price": 400, "days_to_pay": 31}))
    printed = example("typed_answer.py")
    assert printed.startswith("400.00 euros a month, to pay within 3")
    assert printed.endswith("monthly_price: 100% of the seats agree\ndays_to_pay: 50% of the seats agree\n")


def test_example_review(example, server):
    all_find(server, INJECTION)
    assert example("review.py") == "critical, corroborated: SQL injection\n  at shop/users.py:2\n"
    assert "SQL injection" in text_of("review.sarif")


def test_example_own_tool(example, server):
    look_up = Act(calls=[("stock_of", {"item": "bolts"})])
    all_say(server, lambda asked: card("yes") if asked.tool_results or asked.round else look_up)
    assert example("own_tool.py") == "Answer: yes\nSource S1: stock_of\n"
    assert "7" in server.to("a")[1].tool_results[0]


def test_example_client(example, server, monkeypatch):
    all_say(server, card("no"))
    with serving() as served:
        monkeypatch.setenv("HEMICYCLE_URL", served.url)
        monkeypatch.setenv("HEMICYCLE_TOKEN", served.token("ann"))
        printed = example("client.py")
    assert (printed.count(" says no\n"), printed.splitlines()[-1]) == (4, "Answer: no")


def test_every_guide_and_every_program_has_a_test():
    names = [f"test_{page.stem.replace('-', '_')}" for page in GUIDES.glob("*.md")]
    names += [f"test_example_{program.stem}" for program in (ROOT / "examples").glob("*.py")]
    assert [name for name in names if name not in globals()] == []
    assert set(NOT_RUN) <= set(commands_of(TUTORIAL))


@pytest.mark.parametrize("page", sorted(GUIDES.glob("*.md")), ids=lambda page: page.stem)
def test_a_guide_opens_with_a_command_and_its_output(page):
    assert re.match(r"# [^\n]+\n\n```sh\n[^`]+```\n\n```text\n", page.read_text("utf-8"))
