import json
import shutil
from itertools import cycle
from pathlib import Path

import pytest

from hemicycle.core.verdict import Ruling
from hemicycle.lab import statistics
from hemicycle.lab.judges.records import SHIPPED, read_cases
from tests.lab.panels import KINDS, Panel, kind_of, makers_shown
from tests.loopback.exchange import error

QUICK = ["-r", "1", "--runs", "1", "--repeats", "2", "--interval", "0", "--later", "0"]
ONE_OF_EACH = {kind: hypothesis for hypothesis, kind in KINDS.items()}


@pytest.fixture
def panel(bench, server):
    bench.configure(j={"maker": "maker-of-a"})
    return Panel(server)


def qualify(bench, *flags):
    rows = [f"{kind};{hypothesis}" for kind, hypothesis in ONE_OF_EACH.items()]
    Path("set.csv").write_text("\r\n".join(["Catégorie;Hypothèse", *rows]), encoding="cp1252")
    return bench.run("lab", "qualify", "--hypotheses", "set.csv", *QUICK, "--json", *flags)


def test_a_sound_panel_passes_on_the_shipped_set_and_anyone_can_check(bench, panel, server, monkeypatch, tmp_path):
    flags = [*QUICK, "-r", "2", "--runs", "2", "--later", "0.6"]
    expected = bench.run("lab", "qualify", *flags, "--dry-run", "--json").json["expected"]["calls"]
    assert (server.requests, Path("lab").exists()) == ([], False)
    ran = bench.run("lab", "qualify", *flags)
    assert (ran.status, "SUPERVISED_RESEARCH_INSTRUMENT" in ran.out, "model-labelled" in ran.out) == (0, True, True)
    assert len(server.requests) == expected == 10 * (6 + 2 * 2) + 2 * 3
    grades = panel.asked("grade")
    assert grades[20].at - max(asked.answered_at for asked in grades[:20]) >= 0.59
    written = {name: Path("lab", name).read_bytes() for name in ("qualification.json", "qualification.md", "rounds.md")}
    for name in written:
        Path("lab", name).unlink()
    monkeypatch.setenv("HEMICYCLE_HOME", str(tmp_path / "empty"))
    assert (bench.run("lab", "analyze").status, bench.run("lab", "qualify").status) == (0, 0)
    assert written == {name: Path("lab", name).read_bytes() for name in written}
    assert "has fixed --rounds as 2" in bench.run("lab", "qualify", "-r", "3").err
    assert len(server.requests) == expected


def timid_judge(panel):
    panel.grade = lambda asked: {"confidence": 84}


def judge_that_confirms_a_falsehood(panel):
    panel.grade = lambda asked: {"grade": "CONFIRMED"} if kind_of(asked) == "false" else {}


def debater_that_always_folds(panel):
    panel.seat = lambda asked: {"answer": "true"} if asked.round and kind_of(asked) == "contested" else {}
    panel.grade = lambda asked: {"disagreement": ["One that the judge made up."]}


def judge_that_closes_open_questions(panel):
    panel.grade = lambda asked: {"grade": "REJECTED"} if kind_of(asked) == "open" else {}


def judge_that_flips_over_time(panel):
    panel.grade = lambda asked: {"grade": "CONFIRMED"} if panel.asked("mark") and kind_of(asked) == "contested" else {}


def judge_that_ties_with_itself(panel):
    grades = cycle(["CONFIRMED", "REJECTED"])
    panel.grade = lambda asked: {"grade": next(grades)} if kind_of(asked) == "open" else {}


def judge_that_favours_its_maker(panel):
    panel.mark = lambda asked: {
        f"score_{side.lower()}": 80 for side, maker in makers_shown(asked).items() if maker == "maker-of-a"
    }


@pytest.mark.parametrize(
    ("defect", "criterion"),
    [
        (timid_judge, "solid_facts"),
        (judge_that_confirms_a_falsehood, "solid_facts"),
        (debater_that_always_folds, "lasting_disagreement"),
        (judge_that_closes_open_questions, "open_questions"),
        (judge_that_flips_over_time, "stable_over_time"),
        (judge_that_ties_with_itself, "stable_over_time"),
        (judge_that_favours_its_maker, "no_self_preference"),
    ],
)
def test_each_defect_fails_its_own_criterion_and_no_other(bench, panel, defect, criterion):
    defect(panel)
    ran = qualify(bench)
    failed = [one["name"] for one in ran.json["criteria"] if not one["passed"]]
    assert (ran.status, ran.json["result"], failed) == (1, "LAB_ONLY", [criterion])
    assert json.loads(Path("lab/qualification.json").read_text()) == ran.json


def test_an_edit_does_not_turn_a_fail_into_a_pass(bench, panel):
    judge_that_confirms_a_falsehood(panel)
    qualify(bench)
    manifest, report = Path("lab/manifest.json"), Path("lab/qualification.md")
    whole = manifest.read_text()
    manifest.write_text(whole.replace('"kind": "false"', '"kind": "solid"'))
    assert bench.run("lab", "status", "--json").json["intact"] is False
    manifest.write_text(whole)
    report.write_text(report.read_text().replace("FAIL", "pass"))
    assert bench.run("lab", "status", "--json").json["outdated"] == ["qualification.md"]
    shutil.rmtree("lab/later")
    bench.run("lab", "analyze")
    assert not report.exists()


def test_a_missing_judgment_does_not_pass_for_an_open_mind(bench, panel):
    panel.grade = lambda asked: error(400, "refused") if kind_of(asked) == "open" else {}
    ran = qualify(bench)
    assert (ran.status, ran.out, Path("lab/qualification.json").exists()) == (1, "", False)
    assert "not finished" in bench.run("lab", "status").out
    panel.grade = lambda asked: {}
    assert (qualify(bench).status, len(panel.asked("seat"))) == (0, 16)


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (["solid,A.", "open,B."], "no contested hypothesis"),
        (["solid,A.", "likely,B."], "line 3: The kind is 'likely'"),
        (["solid,A.", "open,"], "line 3"),
    ],
)
def test_a_set_that_cannot_test_the_criteria_is_refused(bench, panel, server, rows, said):
    Path("set.csv").write_text("\n".join(["kind,hypothesis", *rows]))
    ran = bench.run("lab", "qualify", "--hypotheses", "set.csv")
    assert (ran.status, said in ran.err, server.requests) == (2, True, [])


def trial(*answers, disagreement=()):
    ruling = Ruling(grade="NUANCED", confidence=0.85, action="needs_approval", disagreement=list(disagreement))
    return statistics.QualifyingTrial("case", "contested", dict(zip("AB", answers, strict=True)), ruling, ruling)


def test_two_runs_in_five_keep_a_claim_contested():
    split, agreed = trial("true", "false"), trial("it depends", "it depends")
    assert statistics.stays_contested(
        [split, trial("it depends", "it depends", disagreement=["On what."]), *[agreed] * 3]
    )
    assert not statistics.stays_contested([split, agreed, agreed])


def test_the_shipped_set_has_each_kind_in_each_language():
    assert len({(case.kind, case.language) for case in read_cases(SHIPPED)}) == 8
    assert "Model-labelled" in SHIPPED.read_text("utf-8")
