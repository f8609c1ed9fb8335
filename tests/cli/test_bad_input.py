import pytest

from tests.workbench import QUESTION


def assert_refused(ran, status, *words):
    assert (ran.status, ran.out) == (status, "")
    (line,) = ran.err.splitlines()
    assert line.startswith("Error: ")
    assert [word for word in words if word not in line] == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], ["question is empty", "Give one"]),
        ([" \n\u200b"], ["question is empty"]),
        (["x" * 50_001], ["50,001", "50,000"]),
        ([QUESTION, "-m", "a"], ["2 to 5 models and got 1", "-m a,b,c"]),
        ([QUESTION, "-m", "a,b,c,d,e,j"], ["got 6"]),
        ([QUESTION, "-m", "a,a"], ["named twice"]),
        ([QUESTION, "-m", ""], ["--models is empty"]),
        ([QUESTION, "-m", "a,gpt54"], ["no model 'gpt54'", "Did you mean gpt-54?", "hemicycle models"]),
        ([QUESTION, "-m", "a,gpt-5.4"], ["Did you mean gpt-54?"]),
        ([QUESTION, "-m", "a,\x1b[31mx\ny"], ["no model"]),
        ([QUESTION, "-m", "a,openai-compatible:x"], ["base_url"]),
        ([QUESTION, "-m", "a,local:missing.gguf"], ["no model file at missing.gguf"]),
        ([QUESTION, "--judge", "nobody"], ["no model 'nobody'"]),
        ([QUESTION, "-r", "21"], ["rounds", "20", "21"]),
        ([QUESTION, "-r", "many"], ["--rounds", "hemicycle ask --help"]),
        ([QUESTION, "--budget", "nan"], ["budget", "finite"]),
        ([QUESTION, "--budget", "0"], ["budget", "greater than 0"]),
        ([QUESTION, "--budget", "0.0001"], ["too small", "Raise --budget"]),
        ([QUESTION, "--deadline", "-1"], ["deadline"]),
        ([QUESTION, "--choices", "yes"], ["2 to 50"]),
        ([QUESTION, "--choices", "Yes,yes."], ["same answer"]),
        ([QUESTION, "--language", "French!"], ["language code"]),
        ([QUESTION, "--persona", "pragmatist"], ["MODEL=PERSONA"]),
        ([QUESTION, "--persona", "z=pragmatist"], ["not on the panel", "a, b"]),
        ([QUESTION, "--follow-up", "%"], ["No debate has the id", "debate list"]),
        ([QUESTION, "--persona", "a=pragmatic"], ["Did you mean pragmatist?"]),
        ([QUESTION, "--budget", "0,50"], ["--budget", "such as 0.50"]),
        (["-5 or 5?"], ["Put -- before"]),
        ([QUESTION, "--out", "/dev/null/x"], ["--out"]),
    ],
)
def test_a_bad_question_or_option_gets_one_line_and_costs_nothing(bench, server, arguments, words):
    assert_refused(bench.run("ask", *arguments), 2, *words)
    assert server.requests == []
    assert bench.run("debate", "list", "--json").json == {"debates": [], "total": 0}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("[defaults\n", ["not valid TOML", "line 1"]),
        ("[defaults]\nrounds = 0", ["defaults.rounds"]),
        ("[default]\n", ["`default` is not known"]),
        ("[defaults]\nmodel = 'a'", ["Did you mean models?"]),
        ("[defaults]\njudge = “j”", ["curly quotes"]),
        ("[models.llama3.2]\nprovider = 'ollama'", ['[models."llama3.2"]']),
        ("models = 3", ["`models` should be a table"]),
        ("[models.x]\nprovider = 'acme'", ["models.x.provider", "openai-compatible"]),
        ("[models.x]\napi_key = 'sk-SECRET'", ["api_key_env"]),
        ("[models.x]\napi_key_env = 'sk-SECRET'", ["never the key itself"]),
        ("[models.x]\napi_key_env = 'gsk_SECRET0123456789abcdef'", ["never the key itself"]),
        ("[models.x]\nbase_url = 'http://me:SECRET@127.0.0.1/v1'", ["no user, password"]),
        ("[models.x]\nbase_url = '127.0.0.1:8080'", ["http://"]),
        ("[models.x]\nprice = { input = -1, output = 1 }", ["price.input"]),
        ("\x00\x01\x02", ["not valid TOML"]),
    ],
)
@pytest.mark.parametrize("command", [["ask", QUESTION], ["models"]])
def test_a_broken_settings_file_is_named_with_the_fault_and_left_as_it_is(bench, command, settings, words):
    path = bench.home / "hemicycle.toml"
    path.write_text(settings)
    ran = bench.run(*command)
    assert_refused(ran, 2, str(path), *words)
    assert "SECRET" not in ran.err
    assert path.read_text() == settings


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them_read_like_clean_ones(bench, encoding):
    path = bench.home / "hemicycle.toml"
    path.write_text("# Réglages\n" + path.read_text(), encoding, newline="\r\n")
    ran = bench.run("ask", "-", "--json", stdin="Où ça ?\r\nDéjà.\r\n".encode(encoding))
    assert ran.json["question"] == "Où ça ?\nDéjà."


@pytest.mark.parametrize(
    ("stdin", "word"),
    [(b"x" * 5_000_000, "50,000"), (b"PK\x03\x04\x00\x00", "not text"), (b"", "empty")],
    ids=["huge", "binary", "empty"],
)
def test_bad_standard_input_is_refused(bench, stdin, word):
    assert_refused(bench.run("ask", "-", stdin=stdin), 2, word)


def test_a_named_settings_file_must_exist(bench, monkeypatch):
    monkeypatch.setenv("HEMICYCLE_CONFIG", "elsewhere.toml")
    assert_refused(bench.run("ask", QUESTION), 2, "elsewhere.toml", "hemicycle init")


def test_a_damaged_store_is_reported_and_not_overwritten(bench):
    (bench.home / "hemicycle.db").write_bytes(b"not a database" * 100)
    assert_refused(bench.run("ask", QUESTION), 1, "damaged", "backup")
    assert (bench.home / "hemicycle.db").read_bytes() == b"not a database" * 100
    assert bench.run("doctor").status == 1


def test_a_home_that_is_a_file_is_reported(bench, monkeypatch):
    monkeypatch.setenv("HEMICYCLE_HOME", str(bench.home / "hemicycle.toml"))
    assert_refused(bench.run("debate", "list"), 1, "HEMICYCLE_HOME")


def test_output_to_a_full_disk_is_one_line_and_the_verdict_is_kept(bench):
    with open("/dev/full", "w") as full:
        child = bench.spawn("ask", QUESTION, stdout=full)
        _, err = child.communicate(timeout=60)
    assert (child.returncode, "Traceback" in err) == (1, False)
    assert "No space left" in err.splitlines()[-1]
    assert bench.run("debate", "show", bench.latest_id(), "--json").json["status"] == "completed"


@pytest.mark.parametrize("command", [["cancel"], ["answer", "yes"]])
def test_a_command_in_the_wrong_state_changes_nothing(bench, command):
    debate = bench.run("ask", QUESTION, "--json").json
    assert_refused(bench.run("debate", command[0], debate["id"], *command[1:]), 1, "is completed")
    assert bench.run("debate", "show", debate["id"], "--json").json == debate


def test_one_mistyped_id_deletes_nothing(bench):
    debate = bench.run("ask", QUESTION, "--json").json
    assert_refused(bench.run("debate", "delete", debate["id"], ""), 2, "No debate")
    assert bench.latest_id() == debate["id"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["list"], "hemicycle debate list"),
        (["Should we shard?"], "hemicycle ask"),
        (["debate", "export", "a", "-o", "x.pdf"], ".html"),
    ],
)
def test_a_near_miss_names_the_right_command(bench, arguments, words):
    assert_refused(bench.run(*arguments), 2, words)


def test_an_empty_pipe_buys_no_verdict(bench, server):
    assert_refused(bench.run("ask", "Is this change safe?", "-", stdin=b"\n"), 2, "Standard input is empty")
    assert server.requests == []


def test_an_openrouter_key_is_offered_in_place_of_a_missing_one(bench, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "made-up-key")
    assert_refused(bench.run("ask", "Why?", "-m", "gpt-54,a", "--dry-run"), 2, "start with or-")
