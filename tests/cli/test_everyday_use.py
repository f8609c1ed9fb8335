import json
import os
import pty
import re
import select
import subprocess
import sys
from pathlib import Path

import pytest

from hemicycle.core.settings import Settings, load_settings
from tests.loopback.exchange import Act, card, error
from tests.workbench import KEY, QUESTION

ASKING = card("Paris", question_for_user="In which year?")
PROMISED_FIELDS = """
id question mode status phase created_at completed_at total_tokens error participants opening_turns rounds verdict
user_answers metadata stats format_version protocol request parent_id seed owner language details sources
pending_questions stop_reason warnings usage

id model_id provider display_name persona_id persona_name persona_description persona_icon active maker label role

participant_id round_number phase content position tool_calls tool_results user_question flags tokens_used duration_ms
timestamp error data

thesis confidence arguments challenged challenge_target challenge_reason answer evidence

type confidence summary agreement_points divergence_points recommendation unresolved_questions key_insights
synthesizer_model tokens_used duration_ms answer report dissent would_change_if overruled_vote tally trust

total_turns total_tokens total_duration_ms total_rounds tool_calls_count errors_count tokens_by_participant
position_evolution stability_history
"""


def test_the_verdict_goes_to_standard_output_and_opens_with_the_answer(bench, server):
    server.by_round("c", card("Lyon"))
    server.script("j", Act({"answer": "Paris"}))
    ran = bench.run("ask", QUESTION, "-m", "a,b", "-m", "c")
    assert ran.status == 0
    assert "Paris" in ran.out.splitlines()[0]
    assert ran.out.index("Vote") < ran.out.index("Dissent") < ran.out.index("Cost") < ran.out.index("ncalibrated")
    assert "Lyon" in ran.err
    assert "\x1b" not in ran.out + ran.err


def test_json_has_the_promised_shape_on_every_command(bench):
    debate = bench.run("debate", "start", QUESTION, "--json", "--out", "reports").json
    turn = debate["opening_turns"][0]
    parts = [debate, debate["participants"][0], turn, turn["position"], debate["verdict"], debate["stats"]]
    for names, part in zip(PROMISED_FIELDS.strip().split("\n\n"), parts, strict=True):
        assert set(names.split()) <= set(part)
    for command in ("show", "resume", "export"):
        assert bench.run("debate", command, debate["id"][:4], "--json").json == debate
    assert json.loads(Path(f"reports/{debate['id']}.json").read_text()) == debate
    assert "The report of j." in Path(f"reports/{debate['id']}.md").read_text()
    listed = bench.run("debate", "list", "--json").json
    assert (listed["total"], listed["debates"][0]["total_tokens"]) == (1, debate["total_tokens"])


def test_exports_follow_the_files_name_and_are_utf8_on_any_console(bench):
    debate_id = bench.run("ask", "Où est 北京 → ?", "--json", encoding="cp1252").json["id"]
    assert bench.run("debate", "show", debate_id, "-t", encoding="cp1252").status == 0
    assert "北京" in bench.run("debate", "export", debate_id, encoding="cp1252").out
    bench.run("debate", "export", debate_id, "-o", "deep/page.html")
    page = Path("deep/page.html").read_text(encoding="utf-8")
    assert ("北京" in page, page.count("<svg") >= 2) == (True, True)


def test_a_dry_run_names_the_debate_that_it_would_follow(bench):
    debate_id = bench.run("ask", QUESTION, "--json").json["id"]
    assert re.search(f"Follows +{debate_id[:8]}", bench.run("ask", "Why?", "--follow-up", debate_id, "--dry-run").out)
    assert "Follows" not in bench.run("ask", "Why?", "--dry-run").out


def test_model_text_cannot_act_on_the_terminal(bench, server):
    nasty = "[red]x \x1b[2J\x1b]0;title\x07 \x9b31m \u202e \ud800"
    server.usually = lambda asked: (
        Act({"summary": nasty, "report": nasty}) if asked.judging else card(nasty, thesis=nasty)
    )
    server.script("c", error(400, nasty))
    asked = bench.run("ask", QUESTION, "-m", "a,b,c")
    others = [["show", "-t"], ["show", "--json"], ["export"], ["watch"], ["watch", "--json"]]
    for ran in (
        asked,
        bench.run("debate", "list"),
        *(bench.run("debate", *other, bench.latest_id()) for other in others),
    ):
        assert ran.status == 0
        assert not re.search("[\x1b\x07\x9b\u202e]", ran.out + ran.err)
    assert "[red]x" in asked.out


def test_with_nobody_to_ask_a_question_exits_3_and_is_answered_later(bench, server):
    server.by_round("a", Act(), ASKING, Act())
    ran = bench.run("ask", QUESTION)
    assert (ran.status, "In which year?" in ran.out, "debate answer" in ran.err) == (3, True, True)
    assert bench.run("debate", "resume", bench.latest_id()).status == 3

    debate = bench.run("debate", "answer", bench.latest_id(), "In", "1789", "--json").json
    assert (debate["status"], debate["user_answers"][0]["answer"]) == ("completed", "In 1789")
    assert bench.run("ask", QUESTION, "--no-questions").status == 0


class Terminal:
    def __init__(self, bench, *arguments):
        self._ours, theirs = pty.openpty()
        environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.child = bench.spawn(*arguments, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        os.close(theirs)

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def read_until(self, wanted):
        screen = b""
        while wanted.encode() not in screen:
            assert select.select([self._ours], [], [], 60)[0], screen
            screen += os.read(self._ours, 65536)
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", screen.decode(errors="replace"))


def test_on_a_terminal_seats_stream_side_by_side_and_the_user_is_asked(bench, server):
    slowly = {"chunk": 8, "chunk_delay": 0.04}
    server.by_round("a", Act({"analysis": "Alpha " * 20}, **slowly), ASKING, Act())
    server.by_round("b", Act({"analysis": "Bravo " * 20}, **slowly), Act())
    terminal = Terminal(bench, "ask", QUESTION)
    terminal.type("typed too early\n")

    screen = terminal.read_until("skip")
    assert re.search("Alpha[^\r\n]*Bravo", screen)
    assert "In which year?" in screen
    terminal.type("En éé\x1b[Dt\rUsers: 2000\r")
    terminal.read_until("The report of j.")
    assert terminal.child.wait(timeout=20) == 0
    assert "The user answered: En été\nUsers: 2000\n" in server.to("j")[0].last


@pytest.mark.parametrize(("key", "status"), [("\x03", 130), ("\x04", 3)])
def test_leaving_the_prompt_keeps_the_question_and_names_the_command_that_answers_it(bench, server, key, status):
    server.by_round("a", Act(), ASKING)
    terminal = Terminal(bench, "ask", QUESTION)
    terminal.read_until("skip")
    terminal.type(key)
    assert "Traceback" not in terminal.read_until("debate answer")
    assert terminal.child.wait(timeout=20) == status
    assert bench.run("debate", "list", "--json").json["debates"][0]["status"] == "paused"


def test_at_the_prompt_a_question_expires_by_itself(bench, server):
    bench.configure("[debate]\nquestion_timeout = 1")
    server.by_round("a", Act(), ASKING)
    terminal = Terminal(bench, "ask", QUESTION)
    assert "Your answer" in terminal.read_until("A model asked you a question")
    assert terminal.child.wait(timeout=20) == 0


def test_piped_text_is_added_with_a_dash_and_never_dropped_in_silence(bench):
    debate = bench.run("ask", "Review this", "-", "--json", stdin=b"\x1b[32m+ a line\x1b[m\n").json
    assert (debate["question"], [source["kind"] for source in debate["sources"]]) == ("Review this", ["attachment"])
    _, err = bench.spawn("ask", "Review this", "--dry-run", stdin=subprocess.PIPE).communicate("+ a line")
    assert "Standard input is ignored" in err


def test_a_debate_stopped_by_a_limit_prints_the_flag_to_resume_with(bench, server):
    server.usually = lambda asked: Act(delay=60)
    assert bench.run("ask", QUESTION, "--deadline", "0.1").err.endswith(" --deadline SECONDS\n")


def test_a_failed_debate_exits_1_with_its_causes_and_the_way_on(bench, server):
    server.script("a", error(401, "Bad key"))
    ran = bench.run("ask", QUESTION, "--json")
    assert (ran.status, ran.json["status"]) == (1, "error")
    assert re.search("Bad key.*hemicycle debate resume", ran.err.splitlines()[-1])


def test_a_dry_run_prints_expected_and_worst(bench, server):
    assert re.search(r"Expected +7 .*\$.*\nAt worst +\d+ .*\$", bench.run("ask", QUESTION, "--dry-run").out)
    assert bench.run("ask", QUESTION, "--dry-run", "--json", "--budget", "0.1").json["worst"]["cost_usd"] == 0.1
    assert server.requests == []


def test_delete_leaves_no_trace_in_the_home_folder(bench):
    kept = bench.run("ask", QUESTION, "--json").json["id"]
    gone = bench.run("ask", "A confidential matter?", "--json").json["id"]
    assert bench.run("debate", "delete", gone[:8]).status == 0
    assert {row[0] for table in ("events", "journal") for row in bench.sql(f"SELECT debate_id FROM {table}")} == {kept}
    assert not any(b"confidential matter" in path.read_bytes() for path in bench.home.rglob("*") if path.is_file())


def test_models_says_what_each_needs_and_shows_no_key(bench):
    ran = bench.run("models", "--json")
    needs = {model["id"]: model["needs"] for model in ran.json["models"]}
    assert (needs["a"], needs["gpt-54"], needs["granite-2b"]) == (None, "OPENAI_API_KEY", "download")
    assert KEY not in ran.out + bench.run("models").out + bench.run("doctor").out


def test_doctor_calls_nothing_unless_live(bench, server):
    assert (bench.run("doctor").status, server.requests) == (0, [])
    server.script("b", error(401, "Bad key"))
    ran = bench.run("doctor", "--live", "--json")
    assert (ran.status, [check["name"] for check in ran.json["checks"] if not check["ok"]]) == (1, ["b"])
    assert {asked.model for asked in server.requests} == set("abcdej")


def test_init_writes_settings_that_load_with_every_line_set_and_overwrites_nothing(bench):
    path = bench.home / "hemicycle.toml"
    mine = path.read_text()
    assert (bench.run("init").status, path.read_text()) == (2, mine)
    assert bench.run("init", "--force").status == 0
    assert path.with_name("hemicycle.toml.bak").read_text() == mine
    assert load_settings(path, required=True) == Settings()

    _, _, body = path.read_text().partition("\n\n")
    path.write_text(re.sub(r"(?m)^# ", "", body))
    full = load_settings(path, required=True)
    assert (full.calls, full.debate.stability, full.debate.scoring) == (
        Settings().calls,
        Settings().debate.stability,
        Settings().debate.scoring,
    )
    assert [name for name in type(full.models["house-a"]).model_fields if not re.search(rf"\b{name}\b", body)] == []


def test_ask_states_the_size_of_a_download_before_it_starts(isolated, bench):
    (bench.home / "hemicycle.toml").unlink()
    ran = bench.run("ask", QUESTION)
    assert "up to 11.2 GB" in ran.err.splitlines()[0]
    assert (ran.status, "HF_HUB_OFFLINE" in ran.err.splitlines()[-1]) == (1, True)


@pytest.mark.parametrize(
    "arguments", [["--help"], ["ask", "--help"], ["debate", "resume", "--help"], ["debate", "list"]]
)
def test_commands_that_call_no_model_import_no_provider_sdk(arguments):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "hemicycle", *arguments], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}
    heavy = {"openai", "anthropic", "google", "pydantic_ai", "genai_prices", "xllamacpp", "numpy"}
    assert "click" in imported
    heavy |= {"sqlalchemy", "rich"} if "--help" in arguments else set()
    # The flags of `ask` come from the protocols.
    heavy |= {"pydantic"} if "--help" in arguments and "ask" not in arguments else set()
    assert imported & heavy == set()
