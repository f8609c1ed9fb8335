"""SARIF, the GitHub Action and the pre-commit hook."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from tests.deploy.programs import program
from tests.loopback.exchange import Act
from tests.loopback.github import TOKEN, serving_github
from tests.protocols.review.panel import (
    AFTER,
    INJECTION,
    QUERY,
    UNCHECKED,
    UNTESTED,
    Repository,
    finding,
    refutation,
    seat,
    usual_panel,
)
from tests.workbench import QUESTION, Ran

ROOT = Path(__file__).parents[3]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
REVIEW = ["review", "-m", "a,b,c"]
HOSTILE = (
    "::error::forged\n\n::stop-commands::x\n\n##[add-mask]x @octocat &#64;team ![x](http://127.0.0.1/x.png) "
    "<img src=http://127.0.0.1/y.png> [safe](http://127.0.0.1/z)\n\n```suggestion\nevil()\n```"
)


def test_sarif_keeps_to_the_rules_of_code_scanning(bench, server, repository, tmp_path):
    repository.write({"a b/é.py": "x = 1\n"})
    repository.git("add", ".")
    accented, wrong = finding("Odd [name](1)", "x = 1", source="a b/é.py"), finding("Wrong", "os.path.getsize(path)")
    seat(server, "a", [INJECTION, UNCHECKED, UNTESTED, accented, wrong, finding("Slow scan", QUERY)])
    for model in "bc":
        seat(server, model, stances={"Wrong": refutation(), "SQL injection": "holds"})
    ran = bench.run(*REVIEW, "-o", tmp_path / "out/review.sarif")
    sarif = json.loads((tmp_path / "out/review.sarif").read_text())
    assert "Review: 5 findings" in ran.out
    assert sarif == bench.run("debate", "export", bench.latest_id(), "--format", "sarif").json
    assert (sarif["$schema"], sarif["version"]) == ("https://json.schemastore.org/sarif-2.1.0.json", "2.1.0")
    (run,) = sarif["runs"]
    (rule,) = run["tool"]["driver"]["rules"]
    assert all(0 < len(rule[part]["text"]) <= 1024 for part in ("shortDescription", "fullDescription", "help"))
    told = []
    for result in run["results"]:
        place = result["locations"][0]["physicalLocation"]
        region = place["region"]
        assert (result["ruleId"], bool(result["message"]["text"])) == (rule["id"], True)
        assert 1 <= region["startLine"] <= region["endLine"]
        assert 1 <= region["startColumn"] <= region["endColumn"]
        told.append((result["level"], place["artifactLocation"]["uri"], region["startLine"], "suppressions" in result))
    assert told == [
        ("error", "app/db.py", 5, False),
        ("warning", "app/db.py", 7, False),
        ("warning", "a%20b/%C3%A9.py", 1, False),
        ("warning", "app/db.py", 5, False),
        ("note", "a%20b/%C3%A9.py", 1, False),
        ("note", "app/db.py", 13, True),
    ]
    assert run["results"][2]["message"]["text"].startswith(r"Odd \[name\](1)")

    def fingerprints(run):
        return {result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]}

    repository.write({"app/db.py": "# Lines move.\n" + AFTER})
    assert len(fingerprints(run)) == 6
    assert fingerprints(bench.run(*REVIEW, "--format", "sarif").json["runs"][0]) == fingerprints(run)


def test_only_a_finished_review_has_these_formats(bench):
    debate_id = bench.run("ask", QUESTION, "--json").json["id"]
    for form in ("sarif", "github"):
        ran = bench.run("debate", "export", debate_id, "--format", form)
        assert (ran.status, "only for a finished review" in ran.err) == (2, True)


@pytest.fixture
def github():
    with serving_github() as served:
        yield served


@pytest.fixture
def push(repository, github, tmp_path):
    """Commits, then runs the Action's own script for the pull request, as a runner would."""
    base = repository.git("rev-parse", "HEAD").decode().strip()
    (tmp_path / "hemicycle/bin").mkdir(parents=True)
    (tmp_path / "hemicycle/bin/hemicycle").symlink_to(Path(sys.executable).with_name("hemicycle"))
    script = ACTION["runs"]["steps"][-1]

    def pushed(files=None, origin="acme/shop", context=3, **inputs):
        repository.write(files or {})
        repository.git("commit", "-q", "--allow-empty", "-am", "A change")
        github.head = repository.git("rev-parse", "HEAD").decode().strip()
        github.diff = repository.git("diff", f"-U{context}", f"{base}...HEAD").decode()
        ends = {"base": {"sha": base}, "head": {"sha": github.head, "repo": {"full_name": origin}}}
        (tmp_path / "event.json").write_text(json.dumps({"pull_request": {"number": 7, **ends}}))
        given = {name: one["default"] for name, one in ACTION["inputs"].items()}
        given |= {"github-token": TOKEN, "models": "a,b,c"} | {
            name.replace("_", "-"): one for name, one in inputs.items()
        }
        variables = {name: given[re.search(r"inputs\.([\w-]+)", value)[1]] for name, value in script["env"].items()}
        runner = {"GITHUB_ACTIONS": "true", "GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": "acme/shop"}
        runner |= {"GITHUB_EVENT_PATH": str(tmp_path / "event.json"), "RUNNER_TEMP": str(tmp_path)}
        command = ["bash", "-eo", "pipefail", "-c", script["run"]]
        done = subprocess.run(
            command, env=os.environ | runner | variables, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        return Ran(done.returncode, done.stdout, done.stderr)

    return pushed


def test_the_action_posts_on_lines_and_no_finding_twice(bench, server, github, push, tmp_path):
    github.comments += [{"body": "A person's comment."}] * 100
    usual_panel(server)
    far = finding("Returns a constant", "def far_from_the_change():\n    return 0", "low")
    removed = finding("The check is gone", "-    if not user.is_admin:\n-        raise PermissionError(key)")
    seat(server, "a", [INJECTION, removed, far])
    ran = push(fail_on="critical", sarif=str(tmp_path / "r.sarif"), question="-x $(touch pwned); mind security")
    assert (ran.status, github.refused, (tmp_path / "r.sarif").exists()) == (11, 0, True), ran.err
    assert "-x $(touch pwned); mind security" in server.requests[0].text
    anchors = [(one["side"], one.get("start_line"), one["line"]) for one in github.comments[100:]]
    assert anchors == [("RIGHT", None, 5), ("LEFT", 9, 10)]
    (review,) = github.reviews
    assert all(words in review["body"] for words in ("4 findings", "app/db.py:16-17", UNTESTED["title"]))

    assert (push().status, len(github.reviews)) == (0, 1)

    reworded = finding("Unsafe SQL built from the name", QUERY, detail="Injection is possible in this text.")
    seat(server, "a", [reworded, removed, finding("Selects every column", QUERY, "low")])
    seat(server, "b")
    push({"app/db.py": "# Lines move.\n\n" + AFTER})
    assert [(one["line"], "Selects every column" in one["body"]) for one in github.comments[102:]] == [(7, True)]
    assert UNTESTED["title"] not in github.reviews[1]["body"]


def test_what_was_refuted_or_was_a_remark_does_not_keep_a_grave_finding_from_being_posted(bench, server, github, push):
    seat(server, "a", [INJECTION, finding("SQL text is hard to read", QUERY, "low")])
    for model in "bc":
        seat(server, model, stances={"SQL injection": refutation()})
    push()
    push()
    for model in "ab":
        seat(server, model, [INJECTION])
    push()
    assert (len(github.reviews), ["SQL injection" in one["body"] for one in github.comments]) == (2, [False, True])


def test_findings_go_in_the_body_if_github_refuses_their_lines(bench, server, github, push):
    usual_panel(server)
    seat(server, "c", [finding("On an unchanged line", "db.delete(key)")])
    assert (push(context=0).status, github.refused, github.comments) == (0, 1, [])
    assert "SQL injection" in github.reviews[0]["body"]


def test_a_fork_is_skipped_with_a_notice_and_a_bad_token_costs_nothing(bench, server, github, push):
    ran = push(origin="stranger/shop", github_token="")
    assert (ran.status, ran.out.startswith("::notice ")) == (0, True)
    ran = push(github_token="another")
    assert (ran.status, "GitHub answered 401" in ran.err, server.requests, github.reviews) == (1, True, [], [])


def test_a_models_text_is_no_command_mention_or_image(bench, server, github, push, monkeypatch):
    hostile = dict.fromkeys(("title", "detail", "fix"), HOSTILE)
    seat(server, "a", [INJECTION | hostile, UNTESTED | hostile | {"quote": HOSTILE}])
    seat(server, "b")
    server.script("c", Act(status=400, message=HOSTILE))
    ran = push()
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    exports = [
        bench.run("debate", "export", bench.latest_id(), "--format", form).out
        for form in ("markdown", "json", "github")
    ]
    for log in (ran.out, ran.err, *exports):
        assert "forged" in log or log is ran.err
        assert not re.search(r"(?m)^\s*::[\w-]+.*::|##\[", log)
    for post in (*github.reviews, *github.comments):
        page = MarkdownIt("commonmark").render(post["body"].partition("\n")[2])
        assert "octocat" in page
        assert not re.search(
            r"@\w|<img|<a |language-suggestion", re.sub(r'(?s)<code class="language-text">.*?</code>', "", page)
        )


def test_a_long_review_fits_in_a_body(bench, server, repository):
    seat(server, "a", [finding(f"Missing {n}", source="", detail=f"word{n} " * 200) for n in range(100)])
    seat(server, "b")
    body = bench.run("review", "-m", "a,b", "--no-cross-check", "--format", "github").json["body"]
    assert 50_000 < len(body) < 65_536
    assert "did not fit here" in body


def test_the_action_and_the_guides_workflow_pass_actionlint(tmp_path):
    project = Repository(tmp_path / "project")
    workflow = re.search(r"(?s)```yaml\n(name: Review.*?)```", (ROOT / "docs/review.md").read_text())[1]
    # actionlint reads only an action's metadata, so its steps are also checked as those of a workflow.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"review": job}})
    local = re.sub(r"uses: \S+/hemicycle@\S+", "uses: ./", workflow)
    project.write({".github/workflows/review.yml": local, ".github/workflows/steps.yml": steps})
    shutil.copy(ROOT / "action.yml", project.folder)
    linted = subprocess.run([program("actionlint")], cwd=project.folder, capture_output=True, text=True)
    assert (linted.returncode, linted.stdout, "uses: ./" in local) == (0, "", True)


def test_the_hook_stops_a_commit_under_pre_commit(bench, server, repository, tmp_path, monkeypatch):
    hooks = Repository(tmp_path / "hooks")
    revision = hooks.commit({".pre-commit-hooks.yaml": (ROOT / ".pre-commit-hooks.yaml").read_text()})
    # The installed command is used, where pre-commit would install half a gigabyte.
    hook = {"id": "hemicycle-review", "language": "system"}
    repository.write(
        {
            ".pre-commit-config.yaml": yaml.safe_dump(
                {"repos": [{"repo": str(hooks.folder), "rev": revision, "hooks": [hook]}]}
            )
        }
    )
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    subprocess.run(["pre-commit", "install"], check=True, capture_output=True)
    usual_panel(server)
    repository.git("add", ".pre-commit-config.yaml")
    with pytest.raises(subprocess.CalledProcessError) as stopped:
        repository.git("commit", "-am", "A faulty change")
    assert b"exit code: 11" in stopped.value.stderr
    assert b"app/db.py:5" in stopped.value.stderr

    for model in "ab":
        seat(server, model)
    repository.git("commit", "-am", "A change with no finding")
    assert b"no finding" in repository.git("log", "-1")
