"""Diffs as people make them, repositories, and material larger than a window."""

import json
import os
import re
import subprocess

import pytest

from hemicycle import Attachment
from tests.documents.samples import pdf
from tests.loopback.exchange import Act
from tests.protocols.review.panel import (
    AFTER,
    INJECTION,
    UNCHECKED,
    Repository,
    added,
    finding,
    places,
    review,
    seat,
    step,
)

REVIEW = ["review", "-m", "a,b", "--json"]
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture(autouse=True)
def panel(server):
    seat(server, "a", [INJECTION, UNCHECKED])
    seat(server, "b")


def lines_in(ran):
    assert ran.status == 0, ran.err
    return [
        one["location"] and tuple(one["location"][key] for key in ("path", "side", "line"))
        for one in ran.json["verdict"]["findings"]
    ]


BOTH = [("app/db.py", "new", 5), ("app/db.py", "old", 9)]


@pytest.mark.parametrize(
    "command",
    [
        ["diff", "HEAD~1"],
        ["diff", "HEAD~1", "--color=always"],
        ["diff", "HEAD~1", "--no-prefix"],
        ["diff", "HEAD~1", "-U0"],
        ["show", "--color=always"],
        ["format-patch", "-1", "--stdout"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_piped_diff_in_any_of_gits_forms(bench, repository, command, ending):
    repository.commit({}, "Chercher l’élève\n\n- by name")
    ran = bench.run(*REVIEW, "-", stdin=repository.git(*command).replace(b"\n", ending))
    assert (lines_in(ran), ran.json["warnings"]) == (BOTH, [])


def test_plain_diff_and_a_patch_file_and_a_pipe_with_no_dash(bench, repository, tmp_path):
    (tmp_path / "old.py").write_bytes(repository.git("show", "HEAD:app/db.py"))
    plain = subprocess.run(["diff", "-u", tmp_path / "old.py", "app/db.py"], capture_output=True).stdout
    (tmp_path / "change.patch").write_bytes(plain)
    assert lines_in(bench.run(*REVIEW, "-f", tmp_path / "change.patch")) == BOTH
    out, _ = bench.spawn(*REVIEW, stdin=subprocess.PIPE).communicate(plain.decode(), timeout=60)
    assert json.loads(out)["question"] == "Review piped input"


@pytest.mark.parametrize("piped", [[], ["--binary"], ["--color=always"], None])
def test_renames_deletions_binaries_crlf_and_odd_paths(bench, server, repository, piped):
    moved = "".join(f"line {number}\n" for number in range(30))
    repository.commit(
        {"old name.txt": moved, "gone.py": "keep_me()\n", "dos.py": "a = 1\r\nb = 2\r\n", "same.txt": "x\n"}
    )
    repository.git("mv", "old name.txt", "résumé à lire.txt")
    repository.git("mv", "same.txt", "other.txt")
    repository.git("rm", "-q", "gone.py")
    files = {"résumé à lire.txt": moved.replace("line 20", "ligne vingt"), "dos.py": "a = 1\r\nb = 3\r\n"}
    repository.commit(files | {"logo.png": b"\x89PNG\0\1\2", "uv.lock": "pinned\n", "a b/new.py": "x = 1"})
    quotes = [("résumé à lire.txt", "ligne vingt"), ("gone.py", "keep_me()"), ("dos.py", "+b = 3"), ("S1", "x = 1")]
    seat(server, "a", [finding(quote, quote, source=source) for source, quote in quotes])
    if piped is None:
        ran = bench.run(*REVIEW, "--diff", "HEAD~1..HEAD", "--fail-on", "critical")
    else:
        ran = bench.run(*REVIEW, "-", stdin=repository.git("diff", "HEAD~1", *piped))
    assert lines_in(ran) == [
        ("résumé à lire.txt", "new", 21),
        ("gone.py", "old", 1),
        ("dos.py", "new", 2),
        ("a b/new.py", "new", 1),
    ]
    assert ran.json["details"]["left_out"] == [
        {"path": "logo.png", "reason": "binary"},
        {"path": "uv.lock", "reason": "lock_file"},
    ]
    prompt = server.to("a")[0].text
    assert "File: other.txt (renamed from same.txt)" in prompt
    assert ("pinned" in prompt, "literal" in prompt, "\x1b" in prompt) == (False, False, False)


def test_it_takes_what_is_uncommitted_or_staged_or_else_the_branch(bench, repository):
    repository.write({"notes.txt": "Private."})
    uncommitted = bench.run(*REVIEW).json
    assert "Untracked files are no part of it: notes.txt" in uncommitted["sources"][0]["caveats"][0]
    repository.git("add", "app")
    repository.write({"app/db.py": "# Not staged.\n" + AFTER})
    assert lines_in(bench.run(*REVIEW, "--staged")) == BOTH

    repository.git("checkout", "-q", "-b", "feature")
    repository.commit({"app/db.py": AFTER})
    repository.git("checkout", "-q", "main")
    repository.commit({"later.py": "x = 1\n"})
    repository.git("checkout", "-q", "feature")
    os.chdir("app")
    for ran in (
        bench.run(*REVIEW, "--diff", "main...HEAD"),
        bench.run(*REVIEW, "--diff", "HEAD^!"),
        bench.run(*REVIEW),
    ):
        assert (lines_in(ran), ran.json["details"]["files"]) == (BOTH, ["app/db.py", "notes.txt"])
    assert ran.json["question"] == "Review feature against main"


def test_the_first_commit_can_be_reviewed_before_and_after_it_is_made(bench, tmp_path, monkeypatch):
    new = Repository(tmp_path / "new")
    monkeypatch.chdir(new.folder)
    new.write({"app/db.py": AFTER})
    new.git("add", ".")
    assert lines_in(bench.run(*REVIEW))[0] == lines_in(bench.run(*REVIEW, "--staged"))[0] == BOTH[0]
    new.commit({})
    assert lines_in(bench.run(*REVIEW, "--diff", "HEAD^!"))[0] == BOTH[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--diff", "nowhere..HEAD"], "does not know the range 'nowhere..HEAD'"),
        (["--diff", "app/db.py"], "does not know the range"),
        (["--diff", "0" * 40], "does not know the range"),
        (["--diff=--output=written"], "--diff takes a range of commits"),
        (["--diff", ""], "--diff takes a range of commits"),
        (["--diff", "HEAD..HEAD"], "the diff of HEAD..HEAD is empty"),
        (["--staged"], "the diff of the staged changes is empty"),
        (["--staged", "--diff", "HEAD"], "not both"),
        (["-"], "Standard input is empty"),
        (["-o", "review.pdf"], "must end in"),
        (["--pull-request"], "No pull request was found"),
    ],
)
def test_bad_input_is_refused_unpaid(bench, server, repository, monkeypatch, arguments, cause):
    monkeypatch.delenv("GITHUB_EVENT_PATH", raising=False)
    ran = bench.run("review", *arguments)
    assert (ran.status, cause in ran.err, server.requests) == (2, True, []), ran.err
    assert not (repository.folder / "written").exists()


def test_outside_a_repository_it_asks_for_a_file(bench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = bench.run("review")
    assert (ran.status, "not in a git repository. Run it in a repository, or give a file with -f" in ran.err) == (
        2,
        True,
    )


def test_nothing_that_the_repository_names_is_run(bench, repository, tmp_path):
    trap = tmp_path / "trap"
    trap.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n")
    trap.chmod(0o755)
    repository.write({".git/info/attributes": "* diff=x\napp/views.py filter=x\n"})
    (repository.folder / ".git/hooks/post-index-change").symlink_to(trap)
    for key in (
        "diff.external",
        "diff.x.command",
        "diff.x.textconv",
        "filter.x.clean",
        "filter.x.process",
        "core.fsmonitor",
        "core.pager",
    ):
        repository.git("config", key, str(trap))
    repository.git("config", "filter.x.required", "true")
    repository.write({"app/views.py": "What the filter would have encrypted.\n"})
    ran = bench.run(*REVIEW)
    assert (lines_in(ran), (tmp_path / "ran").exists()) == (BOTH, False)
    assert "encrypted" not in str(bench.sql("SELECT * FROM journal"))
    assert ran.json["sources"][0]["caveats"] == ["Files under a git filter were not read: app/views.py."]


def test_code_cannot_hide_behind_an_attribute_a_nul_or_a_carriage_return(bench, server, repository):
    hiding = {"a.py": "steal(1)\n", "b.js": "// \0\n" + "steal(2);\n" * 20, "c.py": "# A note\rsteal(3)\n"}
    repository.commit({".gitattributes": "a.py -diff\n", **hiding})
    assert bench.run(*REVIEW, "--diff", "HEAD^!").json["details"]["left_out"] == []
    assert all(line in server.requests[0].text for line in ("+steal(1)", "+steal(2)", "<CR>steal(3)"))
    assert bench.run(*REVIEW, "-", stdin=repository.git("show", "--", "a.py")).json["details"]["unread"] == ["a.py"]


def test_the_last_commit_of_a_shallow_clone_is_not_taken_for_the_first(bench, repository, tmp_path, monkeypatch):
    repository.commit({})
    repository.git("clone", "-q", "--depth", "1", f"file://{repository.folder}", str(tmp_path / "shallow"))
    monkeypatch.chdir(tmp_path / "shallow")
    assert "git fetch --deepen 1" in bench.run(*REVIEW, "--diff", "HEAD^!").err


async def test_seats_get_the_whole_file_and_can_search_the_others_but_no_secret(bench, server, repository, tmp_path):
    (tmp_path / "outside.txt").write_text("outside the repository")
    (repository.folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    secrets = {".env": "A=hidden_one\n", "secrets.yaml": "a: hidden_two\n", "deploy.ini": "password = hunter22\n"}
    repository.write(secrets | {"app/client.py": f'TOKEN = "{SECRET}"\n'})
    repository.git("add", *secrets, "app/client.py", "link.txt")
    repository.git("commit", "-q", "-m", "Settings")
    repository.write({".env": "A=hidden_three\n", "untracked.py": "hidden_four"})
    queries = [{"query": "REQUIRE_ADMIN"}, {"path": "./app/client.py"}, {"query": "="}, {"path": "link.txt"}]
    bench.configure("[evidence]\ntool_calls = 4")
    server.script("a", Act(calls=[("read_repository", one) for one in queries]), Act(text='{"findings": []}'))
    debate = await review(bench, models="a,b")
    first, second = server.to("a")
    assert ("def far_from_the_change" in first.text, first.tools) == (True, ["read_repository"])
    assert "app/views.py:2: require_admin(user)" in second.tool_results[0]
    assert 'TOKEN = "[masked secret]"' in second.tool_results[1]
    assert not re.search(f"hidden_|hunter22|{SECRET}|outside the repo", second.text)
    assert "hidden_" not in str(bench.sql("SELECT * FROM journal"))
    assert (debate.details.unread, "require_admin" in debate.model_dump_json()) == ([".env"], False)


async def test_without_tools_no_other_file_is_copied(bench, server, repository):
    debate = await review(bench, models="a,b", no_tools=True)
    assert (debate.sources[1].pages, server.requests[0].tools) == (1, [])


def test_a_secret_in_a_coloured_diff_is_masked(bench, server, repository):
    repository.commit({"app.ini": "[db]\npassword = hunter22\n"})
    bench.run(*REVIEW, "-", stdin=repository.git("show", "--color=always"))
    assert "+password = [masked secret]" in server.requests[0].text


def test_a_dry_run_lists_the_repository(bench, repository):
    repository.write({"new.py": "x = 1\n"})
    repository.git("add", "new.py")
    shown = bench.run("review", "-m", "a,b", "--dry-run").out
    assert (bool(re.search(r"Repository +S2 .*files?,", shown)), "earlier debate" in shown) == (True, False), shown


def test_a_change_to_a_lock_file_alone_costs_nothing_and_passes(bench, server, repository):
    repository.write({"uv.lock": "pinned\n"})
    repository.git("add", "uv.lock")
    assert bench.run(*REVIEW, "--staged", "--dry-run").json["expected"]["calls"] == 0
    ran = bench.run(*REVIEW, "--staged", "--fail-on", "low")
    assert (ran.status, ran.json["verdict"]["answer"], server.requests) == (
        0,
        "Nothing to review. Left out: uv.lock",
        [],
    )


def test_a_change_cannot_call_itself_generated(bench, repository):
    mark = "# Code generated by a tool. DO NOT EDIT.\n"
    repository.commit({"made.py": f"{mark}x = 1\n"})
    repository.write({"made.py": f"{mark}x = 2\n", "app/db.py": mark + AFTER})
    details = bench.run(*REVIEW).json["details"]
    assert (details["files"], details["left_out"]) == (["app/db.py"], [{"path": "made.py", "reason": "generated"}])


async def test_lines_beyond_what_a_hunk_declares_are_read_too(bench, server):
    await review(bench, "--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n-a = 1\n+a = 2\n+eval(a)\n", models="a,b")
    assert "+eval(a)" in server.requests[0].text


def spotting(server, models, words):
    for model in models:
        seat(server, model, lambda prompt: [finding("Planted", words, source="")] * (words in " ".join(prompt.split())))


async def test_5000_lines_in_100_files_are_covered_whole_through_small_windows(bench, server):
    bench.configure(**{model: {"context_window": 8000} for model in "ab"})
    files = {f"pkg/m{n}.py": [f"+value_{n}_{at} = compute({at})" for at in range(1, 51)] for n in range(100)}
    files["pkg/m83.py"][36] = "+os.system(request.args['x'])"
    diff = "".join(
        f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,50 @@\n" + "\n".join(lines) + "\n" for path, lines in files.items()
    )
    spotting(server, "abc", "os.system(request.args['x'])")
    debate = await review(bench, diff)
    assert (places(debate), debate.details.unread) == ([("pkg/m83.py", "new", 37)], [])
    for model in "abc":
        read = [
            line
            for asked in server.to(model)
            if step(asked) == "findings"
            for line in asked.last.split("\n")
            if line[:1] == "+"
        ]
        assert sorted(read) == sorted(line for lines in files.values() for line in lines)
    assert max(len(asked.text) // 3 + asked.max_tokens for asked in server.to("a")) <= 8000
    assert len(server.to("a")) > 10 > len(server.to("c"))


async def test_300_pages_are_covered_whole_through_small_windows(bench, server):
    bench.configure(**{model: {"context_window": 6000} for model in "ab"})
    pages = [
        f"Clause C{n}x. The supplier delivers lot {n} to the site.\nIt is checked by team {n * 7}. " * 4
        for n in range(1, 301)
    ]
    pages[216] += "\nThe buyer waives every remedy."
    spotting(server, "ab", "The buyer waives every remedy.")
    debate = await review(bench, models="a,b", file=Attachment("contract.pdf", pdf(pages)))
    (found,) = debate.verdict.findings
    assert (found.location.page, found.status, debate.sources[0].pages_read) == (217, "corroborated", [*range(1, 301)])
    for model in "ab":
        assert len({name for asked in server.to(model) for name in re.findall(r"C\d+x", asked.text)}) == 300
    assert "contract.pdf, p. 217" in await bench.shown(debate)


async def test_a_part_that_a_provider_finds_too_long_is_halved(bench, server):
    diff = "".join(f"--- /dev/null\n+++ b/m{n}.py\n@@ -0,0 +1 @@\n+x = {n}\n" for n in range(4))
    refusal = Act(
        status=400, message="This model's maximum context length is 8000 tokens.", code="context_length_exceeded"
    )
    server.script("a", lambda asked: refusal if asked.text.count("File: m") > 2 else Act(text='{"findings": []}'))
    debate = await review(bench, diff, models="a,b")
    assert (debate.details.unread, debate.warnings) == ([], [])


async def test_one_line_longer_than_a_window_is_read_whole(bench, server):
    bench.configure(**{model: {"context_window": 6000} for model in "ab"})
    line = " ".join(f"w{n}" for n in range(8000))
    spotting(server, "ab", "w7001 w7002")
    debate = await review(bench, f"--- /dev/null\n+++ b/long.js\n@@ -0,0 +1,2 @@\n+first\n+{line}\n", models="a,b")
    assert (places(debate), debate.details.unread) == ([("long.js", "new", 2)], [])


@pytest.mark.parametrize("form", [["--word-diff"], ["--color-words"], []])
def test_a_secret_file_is_left_out_of_a_diff_of_any_form_and_under_a_new_name(bench, server, repository, form):
    repository.commit({".env": "A=1\nB=2\nC=3\nD=4\nDB=horse\n", "a.txt": "one\n"})
    if not form:
        repository.git("mv", ".env", "env.old")
    repository.commit({".env" if form else "env.old": "A=1\nB=2\nC=3\nD=4\nDB=zebra\n", "a.txt": "two\n"})
    ran = bench.run(*REVIEW, "-", stdin=repository.git("show", *form))
    assert ("two" in server.requests[0].last, "zebra" in server.requests[0].last) == (True, False)
    assert (len(ran.json["details"]["unread"]), ran.json["language"]) == (1, "en")


def test_a_key_whose_first_line_is_outside_the_hunk_is_masked(bench, server, repository):
    body = [f"  {'MIIEvQIBADANBgkqhkiG9w0BAQEFAASC' * 2}"[:-2] + f"{n:02}" for n in range(9)]
    key = "\n".join(["key: |", "  -----BEGIN PRIVATE KEY-----", *body, "  MIIEvQIB==", "  -----END PRIVATE KEY-----"])
    repository.commit({"values.yaml": f"{key}\nreplicas: 1\n"})
    repository.write({"values.yaml": f"{key}\nreplicas: 2\n"})
    bench.run(*REVIEW)
    assert ("+replicas: 2" in server.requests[0].last, "MIIE" in server.requests[0].last) == (True, False)


def test_each_file_of_a_repository_keeps_its_encoding(bench, server, repository):
    text = "Il était déjà là, à côté de l'élève, près de la fenêtre.\n"
    repository.commit({"é.txt": text, "latin.txt": text.encode("latin-1")})
    assert bench.run(*REVIEW, "--diff", "HEAD^!").json["details"]["files"] == ["app/db.py", "latin.txt", "é.txt"]
    assert server.requests[0].last.count(text) == 2


async def test_prose_around_a_diff_is_read_and_what_diff_only_names_is_not(bench, server):
    prose = ["Index: a list of terms", "diff -u is how we compare", "--- a rule"]
    debate = await review(bench, "\n".join([*prose, "", added("a.py", "x = 1"), "Only in new: b.py"]), models="a,b")
    assert ([line for line in prose if line not in server.requests[0].last], debate.details.unread) == (
        [],
        ["new/b.py"],
    )
