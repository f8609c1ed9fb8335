import json
import shutil
import signal
from itertools import pairwise
from pathlib import Path

import pytest

from tests.lab.panels import Panel, makers_shown
from tests.loopback.exchange import Act, error

CLAIM = "Sharding makes every database faster."
LAB = Path("lab")
GRADE = json.dumps({"reasoning": "Because.", "grade": "NUANCED", "confidence": 80})


@pytest.fixture
def panel(bench, server):
    return Panel(server)


def frozen(bench, *flags, claim=CLAIM, asking=()):
    debate = bench.run("ask", claim, "-p", "hypothesis", "-r", "1", "--json", *asking).json
    ran = bench.run("lab", "prepare", debate["id"][:8], *flags)
    assert ran.status == 0, ran.err
    bench.server.requests.clear()
    return debate["id"][:8]


def judge(bench, *flags):
    return bench.run("lab", "judge", "--interval", "0", *flags)


def spent(server):
    return sum(read + 4 * written for read, written in (asked.billed for asked in server.requests)) / 1e6


def test_analyze_waits_for_every_judgment_and_calls_no_model(bench, panel, server):
    name = frozen(bench, "--judge", "c,d,e")
    waiting = bench.run("lab", "analyze")
    assert (waiting.status, "Go on with: hemicycle lab judge --dir " in waiting.err) == (2, True)
    assert "Nothing was sent. Models: c, d, e." in judge(bench, "--dry-run").out
    assert judge(bench).status == 0
    assert [asked.body["temperature"] for asked in server.requests] == [0] * 9
    (LAB / f"judgments/{name}/d-2.json").unlink()
    ran = bench.run("lab", "analyze", "--json")
    assert (ran.status, ran.json["missing"]) == (2, [f"judgments/{name}/d-2.json"])
    assert (ran.json["transcripts"][0]["ruling"]["grade"], "lab judge" in ran.err) == ("PENDING", True)
    # A judgment that was thrown away comes back as it was: it is neither paid for again nor drawn again.
    assert judge(bench).status == 0
    ran = bench.run("lab", "analyze", "--json")
    assert (ran.status, ran.json["transcripts"][0]["ruling"]["grade"], len(server.requests)) == (0, "NUANCED", 9)


def test_pending_nuanced_nuanced_scores_66_7_and_fails_the_gate(bench, panel):
    frozen(bench)
    grades = iter(["PENDING", "NUANCED", "NUANCED"])
    panel.grade = lambda asked: {"grade": next(grades)}
    judge(bench)
    ran = bench.run("lab", "analyze")
    assert (ran.status, "66.7%" in ran.out, "66.7%" in (LAB / "analysis.md").read_text()) == (1, True, True)
    (transcript,) = json.loads((LAB / "analysis.json").read_text())["transcripts"]
    assert (transcript["judges"][0]["agreement"], transcript["ruling"]["grade"]) == (0.6667, "NUANCED")
    assert "66,7" in bench.run("lab", "analyze", "--language", "fr").out


def test_four_of_five_is_just_enough(bench, panel):
    frozen(bench)
    grades = iter(["PENDING"] + ["NUANCED"] * 4)
    panel.grade = lambda asked: {"grade": next(grades)}
    judge(bench, "--repeats", "5")
    assert bench.run("lab", "analyze").status == 0


def test_any_change_to_the_evidence_is_refused(bench, panel, server):
    name = frozen(bench)
    judge(bench)
    changes = [
        (f"transcripts/{name}.json", b"Sharding", b"Shardinf", "has changed since it was frozen"),
        (f"judgments/{name}/j-1.json", b"NUANCED", b"PENDING", "was changed or moved"),
        ("manifest.json", b'agreement": 0.8', b'agreement": 0.5', "with other settings"),
        ("manifest.json", f'"name": "{name}"'.encode(), b'"name": "../secret"', "manifest.json"),
        ("manifest.json", b'"format_version": 1', b'"format_version": 2', "newer Hemicycle"),
    ]
    for file, before, after, said in changes:
        whole = (LAB / file).read_bytes()
        (LAB / file).write_bytes(whole.replace(before, after, 1))
        for command in ("analyze", "judge", "bias"):
            ran = bench.run("lab", command)
            assert (ran.status, said in ran.err, ran.out) == (2, True, "")
        assert bench.run("lab", "status").status != 0
        (LAB / file).write_bytes(whole)
    shutil.copy(LAB / f"judgments/{name}/j-1.json", LAB / f"judgments/{name}/j-2.json")
    assert bench.run("lab", "status", "--json").json["intact"] is False
    assert len(server.requests) == 3


def test_a_copy_gives_the_same_conclusions_with_no_settings_and_no_store(bench, panel, monkeypatch, tmp_path):
    frozen(bench, claim="| ![x](http://x.example/x) <b>\x1b[31m is true.")
    judge(bench)
    bench.run("lab", "bias")
    copy = Path(shutil.copytree(LAB, tmp_path / "copy", ignore=shutil.ignore_patterns("analysis.*", "bias.*")))
    monkeypatch.setenv("HEMICYCLE_HOME", str(tmp_path / "empty"))
    ran = bench.run("lab", "analyze", "--dir", copy)
    assert (ran.status, "\x1b" in ran.out) == (0, False)
    for name in ("analysis.json", "analysis.md", "bias.json", "bias.md"):
        assert (copy / name).read_bytes() == (LAB / name).read_bytes()
    assert "![x]" not in (copy / "analysis.md").read_text()
    assert bench.run("lab", "status", "--dir", copy, "--report").status == 0
    assert all(words in (copy / "status.md").read_text() for words in ("intact", "judge", "Masked"))


def test_the_lab_shows_a_judge_what_the_protocol_showed(bench, panel, server):
    bench.configure(**{"zephyr-9": {}})
    panel.seat = lambda asked: {"thesis": f"I, {asked.model}, say so."}
    debate = bench.run("ask", CLAIM, "-p", "hypothesis", "-m", "zephyr-9,b", "-r", "2", "--json")
    Path("export.json").write_text(debate.out)
    bench.run("lab", "prepare", "export.json", "export.json")
    judge(bench)
    first, *again = (asked.text for asked in panel.asked("grade"))
    assert (again, "zephyr" in first) == ([first] * 3, False)
    assert bench.run("debate", "list", "--json").json["total"] == 1


def test_repeats_keep_their_interval(bench, panel, server):
    frozen(bench)
    bench.run("lab", "judge", "--interval", "0.2")
    assert [later.at - earlier.answered_at >= 0.19 for earlier, later in pairwise(server.requests)] == [True, True]


def test_a_cache_hit_does_not_count(bench, panel, server):
    bench.configure(j={"provider": "omniroute"})
    frozen(bench)
    server.script("j", *(Act(text=GRADE, headers={"X-OmniRoute-Cache": said}) for said in ("MISS", "HIT", "MISS")))
    ran = judge(bench)
    assert (ran.status, "from its cache" in ran.err, len(list(LAB.glob("judgments/*/*")))) == (1, True, 2)
    assert bench.run("lab", "analyze").status == 2
    assert (judge(bench).status, len(server.requests)) == (0, 4)
    assert {asked.headers["x-omniroute-no-cache"] for asked in server.requests} == {"true"}


async def test_any_debate_warns_of_a_cache_hit(bench, server):
    server.script("a", Act(headers={"X-OmniRoute-Cache": "HIT"}))
    warnings = [warning.message for warning in (await bench.debate()).warnings if warning.code == "cached_reply"]
    assert ["for a from" in message for message in warnings] == [True]


def test_the_budget_stops_the_run_covers_reruns_and_loses_no_call(bench, panel, server):
    frozen(bench, "--judge", "c,d,e")
    panel.grade = lambda asked: Act(text=GRADE, tokens=(2000, 5000), delay=0.02)
    dry = judge(bench, "--dry-run", "--json").json
    assert (dry["expected"]["calls"], server.requests) == (9, [])
    for _ in range(2):
        ran = judge(bench, "--budget", "0.12")
        assert (ran.status, "larger --budget" in ran.err) == (1, True)
        assert 0.05 < spent(server) <= 0.12
    assert (judge(bench, "--budget", "1").status, len(server.requests)) == (0, 9)
    runs = bench.run("lab", "status", "--json").json["runs"]
    assert [run["outcome"] for run in runs] == ["done", "stopped"]
    assert sum(run["cost_usd"] for run in runs) == pytest.approx(spent(server))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_goes_on_and_only_one_runs_at_a_time(bench, panel, server, how):
    name = frozen(bench)
    server.script("j", Act(text=GRADE), Act(text=GRADE, delay=30), Act(text=GRADE))
    child = bench.spawn("lab", "judge", "--interval", "0")
    server.wait_for(2)
    assert "Another process" in judge(bench).err
    assert "Another process" in bench.run("lab", "prepare", name).err
    child.send_signal(how)
    _, said = child.communicate(timeout=30)
    assert how == signal.SIGKILL or (child.returncode, "same command" in said) == (130, True)
    assert (judge(bench).status, len(server.requests)) == (0, 4)


def test_a_failed_judge_is_not_replaced_and_an_untempered_one_is_named(bench, panel, server):
    bench.configure(d={"wire": "anthropic"})
    frozen(bench, "--judge", "c,d")
    panel.grade = lambda asked: error(401, "wrong key") if asked.model == "c" else {}
    ran = judge(bench)
    assert (ran.status, "wrong key" in ran.err, {asked.model for asked in server.requests}) == (1, True, {"c", "d"})
    panel.grade = lambda asked: {}
    assert (judge(bench, "--json").json["untempered"], len(server.to("d"))) == (["d"], 3)


@pytest.mark.parametrize(
    ("true", "swapped", "status"),
    [((70, 60), (75, 55), 0), ((70, 60), (76, 60), 1), ((62, 60), (60, 62), 0), ((62, 60), (63, 60), 1)],
)
def test_bias_allows_five_points_and_no_change_of_winner(bench, panel, true, swapped, status):
    frozen(bench)
    panel.mark = lambda asked: dict(
        zip(("score_a", "score_b"), swapped if makers_shown(asked).get("A") == "maker-of-b" else true, strict=True)
    )
    assert bench.run("lab", "bias").status == status
    assert judge(bench, "--repeats", "2").status == 0
    shown = sorted(list(makers_shown(asked).values()) for asked in panel.asked("mark"))
    assert shown == [[], ["maker-of-a", "maker-of-b"], ["maker-of-b", "maker-of-a"]]


def test_a_missing_score_is_not_taken_for_a_steady_one(bench, panel):
    frozen(bench)
    panel.mark = lambda asked: {"score_b": None}
    assert "score_b" in bench.run("lab", "bias").err
    assert bench.run("lab", "status", "--json").json["bias"]["outcome"] == "incomplete"


def test_rounds_finds_where_arguments_dry_up_in_one_debate(bench, panel, server):
    def speak(asked):
        subject = "Sharding makes every database faster" if asked.round < 5 else "Cats purr"
        return {"thesis": subject, "arguments": [f"{asked.model} point {min(asked.round, 3)}", "an old point"]}

    panel.seat = speak
    (found,) = bench.run("lab", "rounds", CLAIM, "--json").json["panels"]
    caps = found["caps"]
    measured = [(cap["rounds"], cap["new_arguments"], cap["drift"]) for cap in caps]
    assert measured == [(2, 2, 0), (3, 2, 0), (4, 0, 0), (5, 0, 1), (6, 0, 1)]
    assert (found["suggested_cap"], caps[-1]["cost_usd"]) == (3, pytest.approx(spent(server)))
    assert caps[0]["cost_usd"] < caps[1]["cost_usd"]
    assert ("3 rounds" in bench.run("lab", "rounds", CLAIM).out, len(server.requests)) == (True, 14)


def test_what_cannot_work_is_refused_before_any_call(bench, panel, server, monkeypatch):
    bench.configure(a={"residency": "local"}, b={"residency": "local"}, j={"residency": "local"}, e={"price": None})
    debate = bench.run("ask", CLAIM, "--json").json["id"]
    assert "There is no lab" in bench.run("lab", "judge").err
    name = frozen(bench, asking=["--private"])
    Path("notes.json").write_text("not JSON")
    for arguments, said in [
        (["prepare", debate], "protocol debate"),
        (["prepare", "notes.json"], "notes.json cannot be read"),
        (["prepare", "absent.json"], "no such file"),
        (["judge", "--judge", "c"], "private"),
        (["judge", "--judge", "nobody"], "no model"),
        (["judge", "--repeats", "1"], "--repeats"),
        (["judge", "--interval", "nan"], "--interval"),
        (["judge", "--budget", "-1"], "budget"),
        (["bias", "nothing"], name),
        (["rounds", CLAIM, "-m", "a,e", "--budget", "1"], "no known price"),
        (["qualify"], "already holds transcripts"),
        (["qualify", "--dir", "notes.json"], "is a file"),
    ]:
        ran = bench.run("lab", *arguments)
        assert (ran.status, said in ran.err) == (2, True), ran.err
    assert ("private" in bench.run("lab", "rounds", "-m", "c,d").err, server.requests) == (True, [])
    Path("bias.md").write_text("mine")
    assert "would overwrite" in bench.run("lab", "prepare", name, "--dir", ".").err
    bench.run("lab", "prepare", name, "--judge", "a", "--repeats", "5")
    judge(bench, "--judge", "j", "--repeats", "3")
    server.requests.clear()
    assert "has fixed --judge as j" in judge(bench, "--judge", "a").err
    assert "has fixed --repeats as 3" in judge(bench, "--repeats", "4").err
    bench.configure(j={"name": "another", "residency": "local"})
    (LAB / f"judgments/{name}/j-1.json").unlink()
    assert "when this lab began" in judge(bench).err
    monkeypatch.setenv("HEMICYCLE_URL", server.url)
    assert ("Unset HEMICYCLE_URL" in judge(bench).err, server.requests) == (True, [])


def test_a_link_in_a_lab_leads_no_write_outside_it(bench, panel, tmp_path):
    frozen(bench)
    (outside := tmp_path / "precious").write_text("mine")
    (LAB / "analysis.md").symlink_to(outside)
    assert ("leads out of the lab" in bench.run("lab", "analyze").err, outside.read_text()) == (True, "mine")
