"""Loopback reviewers, and repositories for them to review."""

import json
import os
import subprocess

from hemicycle import Attachment
from tests.loopback.exchange import Act

BEFORE = """\
import os


def find(db, name):
    return db.run("SELECT * FROM users WHERE name = ?", [name])


def remove(db, user, key):
    if not user.is_admin:
        raise PermissionError(key)
    db.delete(key)


def size(path):
    return os.path.getsize(path)


def far_from_the_change():
    return 0
"""
QUERY = """db.run("SELECT * FROM users WHERE name = '" + name + "'")"""
AFTER = BEFORE.replace('db.run("SELECT * FROM users WHERE name = ?", [name])', QUERY).replace(
    "    if not user.is_admin:\n        raise PermissionError(key)\n", ""
)


def finding(title, quote="", severity="high", source="app/db.py", detail=None):
    return {
        "title": title,
        "detail": detail or "",
        "severity": severity,
        "source": source,
        "quote": quote,
        "fix": f"Mend: {title}",
    }


INJECTION = finding("SQL injection", f"+    return {QUERY}", "critical", detail="The name is joined into the SQL text.")
SAME_INJECTION = finding("Injection through name", QUERY, "high", detail="An attacker's name becomes SQL.")
UNCHECKED = finding("Anyone can delete", "-    if not user.is_admin:", detail="The admin check is gone.")
UNTESTED = finding("No test covers this change", severity="low", source="")


def step(asked):
    return next(name for name in ("checks", "groups", "findings") if f'{{"{name}": ' in asked.messages[0][1])


def shown_to(asked):
    return [json.loads(line) for line in asked.last.split("\n") if line.startswith('{"id": ')]


def seat(server, model, findings=(), stances=None, groups=None):
    """`findings` may be a function of the prompt. `stances` gives, by title, a stance or a whole check."""

    def act(asked):
        if step(asked) == "findings":
            return Act(text=json.dumps({"findings": findings(asked.last) if callable(findings) else list(findings)}))
        if step(asked) == "groups":
            return Act(text=json.dumps({"groups": groups}) if groups else "I cannot say.")
        given = [(one["id"], (stances or {}).get(one["title"])) for one in shown_to(asked)]
        checks = [{"id": name, **({"stance": one} if isinstance(one, str) else one)} for name, one in given if one]
        return Act(text=json.dumps({"checks": checks}))

    server.script(model, act)


def refutation(quote="db.delete(key)"):
    return {"stance": "refuted", "reason": "The caller checks it.", "source": "app/db.py", "quote": quote}


def usual_panel(server):
    seat(server, "a", [INJECTION, UNCHECKED])
    seat(server, "b", [SAME_INJECTION], {UNCHECKED["title"]: "holds"})
    seat(server, "c", [UNTESTED])


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        who = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
        clean = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.run(
            ["git", *who, *arguments], cwd=self.folder, env=clean, check=True, capture_output=True
        ).stdout

    def write(self, files):
        for path, content in files.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, message="A change"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", message)
        return self.git("rev-parse", "HEAD").decode().strip()


async def review(bench, diff=None, question="", **options):
    material = {"file": Attachment("change.diff", diff)} if diff else {}
    return await bench.debate(question, **{"protocol": "review", "models": "a,b,c"} | material | options)


def places(debate):
    return [
        (one.location.path, one.location.side, one.location.line) if one.location else None
        for one in debate.verdict.findings
    ]


def added(path, *lines):
    return f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}\n" for line in lines)
