import csv
import json
import random
import re
import shutil
import signal
from pathlib import Path

import pytest

from tests.loopback.exchange import Act, error
from tests.protocols.cast import Cast

# For each question: the right answer, the openings of a, b and c, and the judge's pick.
ROWS = [
    ("11", "11 11 11", "11"),
    ("12", "12 90 90", "12"),
    ("13", "13 13 90", "90"),
    ("14", "14 90 91", "14"),
    ("15", "90 15 15", "15"),
    ("16", "90 90 90", "90"),
]
PANEL = ["-m", "a,b,c", "--mode", "blitz"]
CHEAP = ["--arms", "member,vote,protocol"]


def number(asked):
    return int(re.search(r"Riddle (\w)", asked.text)[1], 36) - 10


def play(asked):
    _, openings, pick = ROWS[number(asked)]
    return Act({"answer": pick if asked.judging else dict(zip("abc", openings.split(), strict=True))[asked.model]})


def write(golds=None, question="Riddle {}?"):
    golds = golds or [gold for gold, _, _ in ROWS]
    with open("questions.csv", "w", newline="", encoding="utf-8") as file:
        rows = [[question.format(letter), gold] for letter, gold in zip("abcdef", golds, strict=False)]
        csv.writer(file).writerows([["question", "answer"], *rows])


@pytest.fixture
def run(bench, server):
    server.usually = play
    write()
    return lambda *flags: bench.run("eval", "questions.csv", *flags)


def spent(requests):
    return sum(read + 4 * written for read, written in (asked.billed for asked in requests)) / 1e6


def test_every_arm_is_counted_costed_and_paid_for_once(run, bench, server):
    ran = run(*PANEL, "--json")
    result, arms = ran.json, ran.json["arms"]
    assert (ran.status, result["questions"], result["match"]) == (0, 6, "numeric")
    right = {"member:a": 4, "member:b": 3, "member:c": 2, "vote": 3 + 1 / 3, "self-consistency": 4, "protocol": 4}
    assert {name: arm["accuracy"] for name, arm in arms.items()} == pytest.approx(
        {name: count / 6 for name, count in right.items()}, abs=1e-5
    )
    assert [arms[name]["calls"] for name in ("member:a", "vote", "protocol")] == [6, 18, 42]
    sampled = arms["self-consistency"]
    assert (sampled["model"], 0.8 < sampled["tokens"] / arms["protocol"]["tokens"] <= 1) == ("a", True)
    assert result["usage"]["calls"] == len(server.requests) == 42 + sampled["calls"] - 6
    assert result["usage"]["cost_usd"] == pytest.approx(spent(server.requests))
    main = result["comparisons"][0]
    assert [main[name] for name in ("against", "repaired", "broken", "ties_won", "measurable")] == [
        "vote",
        1,
        1,
        1,
        False,
    ]
    assert "no measurable difference" in result["conclusion"]
    assert result["items"][3]["arms"]["vote"]["correct"] == pytest.approx(1 / 3, abs=1e-5)
    assert not any(
        "Your angle" in asked.text or asked.tools or "question_for_user" in asked.text for asked in server.requests
    )

    paid = len(server.requests)
    bench.configure("[poll]\nmin_probability = 0.95\n")
    again = run(*PANEL)
    assert (again.status, "66.7%" in again.out, result["id"][:8] in again.err) == (0, True, True)
    assert run(*PANEL, "--dry-run", "--json").json["expected"]["calls"] == 0
    assert (run(*PANEL, *CHEAP, "--limit", "2", "--json").json["questions"], len(server.requests)) == (2, paid)
    assert bench.run("debate", "list", "--json").json["total"] == 0


def test_the_right_answer_never_enters_a_prompt(run, bench, server, monkeypatch, tmp_path):
    """Two files that differ only in their labels send the very same requests."""
    settings, sent = bench.home / "hemicycle.toml", []
    for golds in (["11", "12"], ["77777", "88888"]):
        monkeypatch.setenv("HEMICYCLE_CONFIG", str(settings))
        monkeypatch.setenv("HEMICYCLE_HOME", str(tmp_path / golds[0]))
        server.requests.clear()
        write(golds)
        assert run(*PANEL).status == 0
        sent.append(sorted(json.dumps(asked.body) for asked in server.requests))
    assert (sent[0] == sent[1], len(sent[0]) > 14, "77777" in "".join(sent[1])) == (True, True, False)


def test_a_budget_stops_it_with_what_is_known_and_cuts_no_debate_short(run, bench, server):
    bench.configure('[defaults]\njudge = "j"\nbudget = 0.01\n')
    server.usually = lambda asked: Act(play(asked).fields, tokens=(2000, 700))
    expected = run(*PANEL, *CHEAP, "--dry-run", "--json").json["expected"]["calls"]
    ran = run(*PANEL, *CHEAP, "--budget", "0.1", "--concurrency", "1", "--json")
    assert (ran.status, "larger --budget" in ran.err, ran.json["questions"], ran.json["asked"]) == (1, True, 2, 6)
    assert "eval_unfinished" in [warning["code"] for warning in ran.json["warnings"]]
    assert run(*PANEL, *CHEAP, "--budget", "0.1", "--limit", "5", "--match", "exact").status == 1
    assert 0.07 < spent(server.requests) <= 0.1
    ran = run(*PANEL, *CHEAP, "--budget", "1", "--json")
    assert (ran.status, ran.json["arms"]["protocol"]["calls"], len(server.requests), expected) == (0, 42, 42, 42)


def test_a_killed_eval_repeats_only_the_call_in_flight(run, bench, server):
    server.script("j", play, lambda asked: Act(delay=30), play)
    child = bench.spawn("eval", "questions.csv", *PANEL, *CHEAP, "--concurrency", "1")
    server.wait_for(14)
    child.send_signal(signal.SIGKILL)
    child.wait()
    assert (run(*PANEL, *CHEAP).status, len(server.requests)) == (0, 43)


def test_questions_run_at_once_up_to_the_concurrency(run, server):
    crowd = server.crowd(a=3)
    server.usually = lambda asked: Act(play(asked).fields, delay=0.15, held_until=crowd)
    run(*PANEL, "--arms", "vote", "--concurrency", "3")
    assert (server.most_at_once["a"], len(server.requests)) == (3, 18)


def test_a_failed_question_is_left_out_of_every_arm_until_it_is_tried_again(run, server):
    server.usually = lambda asked: error(400, "refused") if number(asked) == 1 and asked.model != "a" else play(asked)
    ran = run(*PANEL, *CHEAP, "--json")
    assert (ran.status, ran.json["questions"], ran.json["failed"][0]["place"]) == (1, 5, "line 3")
    server.usually = play
    assert run(*PANEL, *CHEAP, "--json").json["questions"] == 6


def test_a_dead_key_stops_it_early_and_is_no_wrong_answer(run, server):
    write(["11"] * 6)
    server.script("c", error(401, "wrong key"))
    ran = run(*PANEL, *CHEAP, "--concurrency", "1")
    assert (ran.status, ran.out, "wrong key" in ran.err, number(server.requests[-1])) == (1, "", True, 4)


def test_an_unreadable_card_is_the_members_own_wrong_answer(run, server):
    server.script("c", Act(text="I would rather not."))
    arm = run(*PANEL, *CHEAP, "--limit", "1", "--json").json["arms"]["member:c"]
    assert (arm["accuracy"], arm["unanswered"], arm["calls"]) == (0, 1, 2)


def test_a_debate_that_unreadable_replies_leave_with_no_verdict_is_counted_and_not_held_again(run, server):
    server.script("b", lambda asked: Act(text="I would rather not.") if number(asked) else play(asked))
    for _ in range(2):
        ran = run("--mode", "blitz", *CHEAP, "--limit", "2", "--json")
        accuracies = [arm["accuracy"] for arm in ran.json["arms"].values()]
        assert (ran.status, accuracies, len(server.requests)) == (0, [1, 0.5, 1, 0.5], 8)


@pytest.mark.parametrize(("flags", "down"), [(PANEL, "c"), (["-p", "hypothesis", "-r", "1", "--judge", "j,e"], "e")])
def test_a_debate_that_went_on_through_an_outage_is_not_counted_and_is_held_afresh(run, server, flags, down):
    Cast(server)
    write(["yes"])
    server.usually = lambda asked, act=server.usually: Act({"answer": "yes"}) if "-m" in flags else act(asked)
    server.script(down, error(500, "down"))
    ran = run(*flags, *CHEAP)
    assert (ran.status, ran.out, "down" in ran.err) == (1, "", True)
    server.script(down, server.usually)
    result = run(*flags, *CHEAP, "--json").json
    assert (result["arms"]["protocol"]["accuracy"], len(result["warnings"])) == (1, 1)
    assert result["arms"]["vote"]["calls"] == len(result["models"])


def test_a_repeated_question_is_asked_once_and_warned_of(run, server):
    write(["11"] * 3, question="Riddle a?")
    result = run("--arms", "vote", "--json").json
    assert ("questions_repeated" in [one["code"] for one in result["warnings"]], len(server.requests)) == (True, 2)


def test_the_dry_run_does_not_depend_on_the_order_of_the_members(run, bench):
    bench.configure(c={"price": {"input": 50.0, "output": 200.0}})
    first, last = (run("-m", models, "--dry-run", "--json").json["worst"]["cost_usd"] for models in ("c,a", "a,c"))
    assert first == pytest.approx(last, rel=0.05)


def test_a_poll_lends_its_cards_and_only_the_other_members_are_asked(run, server):
    arms = run("-m", "a,b,c", "-p", "poll", *CHEAP, "--json").json["arms"]
    assert (arms["protocol"]["calls"], arms["vote"]["calls"], len(server.requests)) == (15, 18, 18)


@pytest.mark.parametrize(
    ("protocol", "gold", "apart"), [("council", "No", 2), ("research", "No", 2), ("hypothesis", "yes", 0)]
)
def test_the_other_protocols_are_measured_too(run, server, protocol, gold, apart):
    cast = Cast(server)
    cast.on("opinion", {"answer": "no"})
    write([gold])
    result = run("-p", protocol, *CHEAP, "--json").json
    assert (result["arms"]["protocol"]["accuracy"], result["arms"]["vote"]["calls"] >= 2) == (1, True)
    assert len(server.requests) - result["arms"]["protocol"]["calls"] == result["arms"]["vote"]["calls"] * bool(apart)


def test_context_and_choices_reach_the_models_and_a_bare_letter_costs_no_retry(bench, server):
    row = {"question": "Where?\n(A) Lyon\n(B) Paris", "answer": "(B)", "facts": ["It is on the Seine."]}
    Path("questions.jsonl").write_text(json.dumps(row))
    server.usually = lambda asked: Act({"answer": "(B)"})
    for flags, shown in (([], False), (["--context-column", "facts"], True)):
        server.requests.clear()
        assert (
            bench.run("eval", "questions.jsonl", "--arms", "vote", "--json", *flags).json["arms"]["vote"]["accuracy"]
            == 1
        )
        assert ["Seine" in asked.text for asked in server.requests] == [shown] * 2


def test_a_grader_sees_both_answers_after_the_fact_and_not_which_is_right(run, server):
    write(["Eleven"])
    server.script("e", Act(text=json.dumps({"reasoning": "Alike.", "comparison": "same"})))
    result = run(*PANEL, *CHEAP, "--match", "judge", "--grader", "e", "--json").json
    (graded,) = server.to("e")
    assert ("1. 11\n2. Eleven" in graded.last, graded is server.requests[-1]) == (True, True)
    assert (result["arms"]["protocol"]["accuracy"], result["usage"]["calls"]) == (1, 8)


@pytest.mark.parametrize(
    ("golds", "flags", "said"),
    [
        (["11", "12", ""], [], "line 4"),
        (["11", "twelve or so"], ["--match", "numeric"], "line 3"),
        (["11", "12"], ["--choices", "11,13"], "line 3"),
        (["11"], ["--arms", "votes"], "Did you mean"),
        (["11"], ["--arms", "self-consistency"], "Add protocol to --arms"),
        (["11"], ["--grader", "e"], "--match judge"),
        (["11"], ["-f", "."], "show the models the right answers"),
        (["11"], ["-p", "research", "--require-sources"], "Add --web"),
        (["11"], ["--example"], "either a FILE"),
        (["11"], ["--out", "questions.csv/x"], "Cannot write"),
        (["11"], ["-p", "council", "--mode", "blitz"], "Error: --mode is for debate"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(run, server, golds, flags, said):
    write(golds)
    ran = run(*flags)
    assert (ran.status, said in ran.err, server.requests) == (2, True, []), ran.err


def test_a_question_too_long_for_a_model_is_named_by_its_line(bench, server):
    bench.configure(a={"context_window": 4096})
    Path("long.csv").write_text(f"question,answer\nShort?,1\n{'word ' * 5000}?,2\n")
    ran = bench.run("eval", "long.csv")
    assert (ran.status, "line 3: The question is too long for a" in ran.err, server.requests) == (2, True, [])


def test_the_example_runs_at_once(bench):
    assert bench.run("eval", "--example", "--arms", "vote", "--json").json["questions"] == 12


def test_a_french_file_gets_a_french_report_and_a_spreadsheet_that_runs_nothing(run, server):
    write(["-5", "+cmd"], question="=1+1;@x Riddle {} : quelle est la réponse à cette question, et pourquoi ?")
    ran = run(*PANEL, *CHEAP, "--out", "out")
    assert "pas de différence mesurable" in ran.out
    with next(Path("out").glob("*.csv")).open(encoding="utf-8-sig", newline="") as file:
        head, first, second = csv.reader(file)
    assert head[:8] == ["id", "question", "gold", "member:a", "member:b", "member:c", "vote", "protocol"]
    assert (first[1][:9], first[2], second[2]) == ("'=1+1;'@x", "-5", "'+cmd")


def test_an_eval_gives_a_calibration_that_another_eval_then_checks(bench, server):
    def guess(asked):
        riddle = re.search(r"Riddle (\d+)", asked.text)[1]
        return Act({"answer": "1" if random.Random(riddle + asked.model).random() < 0.7 else str(ord(asked.model))})

    server.usually = guess
    for name, numbers in (("old.csv", range(100)), ("new.csv", range(100, 110))):
        Path(name).write_text("\n".join(["question,answer", *(f"Riddle {n}?,1" for n in numbers)]))
    measured = bench.run("eval", "old.csv", "--arms", "member", "--concurrency", "16", "--json").json
    fitted = bench.run("calibrate", measured["id"][:8], "--name", "riddles", "-p", "poll")
    assert fitted.status == 0, fitted.err
    result = bench.run("eval", "new.csv", "-p", "poll", "--calibration", "riddles", *CHEAP, "--json").json
    assert all(0 < item["arms"]["protocol"]["probability"] < 1 for item in result["items"])
    assert result["arms"]["protocol"]["calibration_error"] is not None
    assert "Calibrated probability" in (bench.home / "evals" / result["id"] / "result.html").read_text()


@pytest.mark.browser
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_the_report_plots_both_figures_runs_nothing_and_opens_each_transcript(run):
    from playwright.sync_api import sync_playwright

    write(question="<script>window.ran = 1</script><img src=x> Riddle {}?")
    run(*PANEL, *CHEAP, "--out", "my reports")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.goto(next(Path("my reports").glob("*.html")).absolute().as_uri())
        assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 0, 0]
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert [plot.locator("circle").count() for plot in page.locator("svg").all()] == [5, 1]
        assert [text[-2] for text in page.locator("#repaired a").all_inner_texts()] == ["b", "d"]
        page.locator("#broken a").click()
        assert "Riddle c?" in page.inner_text("h1")
