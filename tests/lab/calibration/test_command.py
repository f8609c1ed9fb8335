import json
import subprocess
import sys
from pathlib import Path

import pytest

from hemicycle.core.calibration import Identity
from tests.lab.calibration.made_up import lines, result, rows, store
from tests.workbench import QUESTION

EVAL_ID = "12345678-1234-4234-8234-123456789012"
FIRST_FORMAT = """{"format_version": 1, "name": "old", "protocol": "poll", "models": ["b", "a"], "dataset": "d.jsonl",
"sample_size": 80, "created_at": "2026-12-25T10:00:00Z", "stages": [{"weights": [2, 1], "none": 3, "split": 0.5}],
"figures": {"folds": 5, "accuracy": 0.5, "accuracy_low": 0.4, "accuracy_high": 0.6, "calibration_error": 0.1}}"""


def calibrated(bench, content, *more, name="sums"):
    Path("given.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
    return bench.run("calibrate", "given.jsonl", "--name", name, *more)


def refused(bench, ran, *words):
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1), ran.err
    assert all(word in ran.err for word in words), ran.err
    assert not list(bench.home.glob("calibrations/*"))


def test_recorded_answers_give_a_calibration_that_a_poll_can_use(bench, server):
    ran = calibrated(bench, lines(rows()), "-m", "a,b,j=c")
    for said in ("poll of b, j, a, on 200 questions of given.jsonl", "Best member", "95% interval", "Cross-validated"):
        assert said in ran.out
    assert "sums" in bench.run("calibrate", "--list").out
    assert server.requests == []
    debate = bench.run("ask", QUESTION, "-p", "poll", "--calibration", "sums", "--json").json
    assert [seat["id"] for seat in debate["participants"]] == ["b", "j", "a"]
    assert debate["verdict"]["trust"]["dataset"] == "given.jsonl"


def test_a_file_reads_the_same_however_it_was_saved(bench):
    text = lines(rows(60)).replace("trap", "piège\u2028")
    crlf = text.replace("\n", "\r\n")
    saved = [text, "\ufeff" + crlf, crlf.encode("utf-16"), text.encode("utf-16-be"), text.replace("\n", "\n\n").strip()]
    first, *others = (calibrated(bench, one, "--json", "--replace").json | {"created_at": ""} for one in saved)
    assert others == [first] * 4


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("{not json", "is not JSON"),
        ("[1]", "has no `answers`"),
        ('{"answers": {"a": "1", "b": "1"}}', "has no `gold`"),
        ('{"gold": 1, "answers": {"a": "1"}}', "no answer from b"),
        ('{"gold": 1, "answers": {"a": [1], "b": 1}}', "a list or an object"),
        ('{"id": 0, "gold": 1, "answers": {"a": 1, "b": 1}}', "the same id as line 1"),
    ],
)
def test_a_bad_row_is_named_by_its_line(bench, line, words):
    refused(bench, calibrated(bench, lines(rows(60)) + "\n" + line, "-m", "a,b"), "Line 62 of given.jsonl", words)


@pytest.mark.parametrize(
    ("given", "more", "words"),
    [
        (rows(49), [], "has 49, and at least 50"),
        (rows(skills={"a": 1, "b": 1}), [], "Too few wrong answers"),
        ([row | {"gold": "Right"} for row in rows()], [], "Too few right answers"),
        ([], [], "holds no recorded answer"),
        (rows(9), ["-m", "a"], "2 to 5 models and got 1"),
        (rows(9), ["-m", "a,z"], "no answers from 'z'"),
        (rows(9), ["-m", "a,b=a"], "named twice"),
        (rows(9), ["-p", "debate"], "calibrate a poll"),
        (rows(), ["--name", "../out"], "cannot name a calibration"),
    ],
)
def test_what_cannot_be_calibrated_stores_nothing(bench, given, more, words):
    refused(bench, calibrated(bench, lines(given), *more), words)


def test_a_calibration_is_not_overwritten_unasked(bench):
    before = (path := store(bench)).read_text()
    assert "--replace" in calibrated(bench, lines(rows())).err
    assert path.read_text() == before
    assert calibrated(bench, lines(rows()), "--replace").status == 0
    assert path.read_text() != before


def test_with_a_server_it_says_that_it_stays_local(bench, server, monkeypatch):
    monkeypatch.setenv("HEMICYCLE_URL", server.url)
    assert "not that of the server" in calibrated(bench, lines(rows(60))).err
    assert bench.run("calibrate", "--list", "--json").json["total"] == 1


@pytest.mark.parametrize(("protocol", "more", "voters"), [("debate", ["-p", "poll"], [2, 3])])
def test_an_eval_is_found_by_a_prefix_of_its_id(bench, protocol, more, voters):
    (folder := bench.home / "evals" / EVAL_ID).mkdir(parents=True)
    refused(bench, bench.run("calibrate", "1234", "--name", "x"), "no result yet")
    (folder / "result.json").write_text(json.dumps(result(protocol)))
    made = bench.run("calibrate", "1234", "--name", "x", "--json", *more).json
    assert (made["protocol"], made["dataset"]) == (more[1] if more else protocol, "sums.csv")
    assert [len(stage["weights"]) for stage in made["stages"]] == voters
    assert made["figures"]["calibration_error"] < 0.08


def test_an_eval_that_cannot_serve_is_refused(bench):
    refused(bench, bench.run("calibrate", "abc", "--name", "x"), "neither a file nor an eval")
    refused(bench, calibrated(bench, json.dumps(result("hypothesis"))), "takes no calibration")
    refused(bench, calibrated(bench, json.dumps(result() | {"scope": None})), "does not record who reached")
    refused(bench, calibrated(bench, json.dumps(result()), "-m", "a,b"), "had all of a, b, c")
    refused(bench, calibrated(bench, json.dumps(result()).replace("member:c", "vote")), "lacks the arm member:c")


def test_the_first_format_opens_and_a_later_or_damaged_one_is_refused(bench):
    def asked(content):
        path.write_text(content)
        return bench.run("ask", QUESTION, "-p", "poll", "--calibration", "sums", "--json")

    path = store(bench)
    assert asked(FIRST_FORMAT).json["verdict"]["trust"]["probability"] == 0.5
    listed = bench.run("calibrate", "--list")
    assert ("d.jsonl" in listed.out, "only to short answers: sums" in listed.err) == (True, True)
    assert "Upgrade Hemicycle" in asked('{"format_version": 2}').err
    for damaged in ("", FIRST_FORMAT.replace("[2, 1]", "[2]"), FIRST_FORMAT.replace("[2, 1]", "[2, NaN]")):
        assert "sums is damaged" in asked(damaged).err
    assert "sums is damaged" in bench.run("calibrate", "--list").err


def test_a_calibrated_poll_imports_no_numpy(bench):
    scripted = {name: Identity(provider="scripted", name=name) for name in "abcde"}
    store(bench, identities=scripted, kinds=["name", "phrase", "open"])
    script = (
        "import sys, hemicycle\n"
        "models = [hemicycle.ScriptedModel(name) for name in 'abcde']\n"
        "assert hemicycle.ask('Why?', protocol='poll', models=models, calibration='sums').verdict.trust.calibrated\n"
        "assert 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
