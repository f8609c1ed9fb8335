"""Drives Hemicycle against the loopback provider, from Python and through the real command."""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import partial
from io import BytesIO, TextIOWrapper
from pathlib import Path
from unittest.mock import patch

import psycopg

from hemicycle import Chamber
from hemicycle.archives.importer import import_debate
from hemicycle.cli.main import main

KEY = "made-up-key-0123456789"
QUESTION = "What is the capital of France?"
COMMAND = [sys.executable, "-m", "hemicycle"]


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Workbench:
    def __init__(self, server):
        self.server = server
        self.home = Path(os.environ["HEMICYCLE_HOME"])
        self.home.mkdir(parents=True, exist_ok=True)
        self._children = []
        self.configure()

    def configure(self, more="", **changes):
        """Write the settings. `changes` gives, for a model, what differs from the usual entry."""
        entries = [self.server.entry(model, **changes.get(model, {})) for model in dict.fromkeys([*"abcdej", *changes])]
        head = '[defaults]\nmodels = ["a", "b"]\njudge = "j"\n' if "[defaults]" not in more else ""
        (self.home / "hemicycle.toml").write_text("\n".join([head, more, "[calls]\nbackoff = 0.0\n", *entries]))

    async def debate(self, question=QUESTION, *, streamed=False, **options):
        """Run a debate to its end or its pause. When `streamed`, its events are kept in `self.seen`."""
        async with Chamber() as chamber:
            debate = await chamber.create(question, **options)
            if streamed:
                self.seen = [event async for event in chamber.watch(debate.id, tokens=True)]
            return await chamber.wait(debate.id)

    async def resume(self, debate, **limits):
        async with Chamber() as chamber:
            await chamber.resume(debate.id, **limits)
            return await chamber.wait(debate.id)

    def run(self, *arguments, stdin=b"", encoding="utf-8"):
        """The command, in this process."""
        out, err = TextIOWrapper(BytesIO(), encoding), TextIOWrapper(BytesIO(), encoding, "backslashreplace")
        with redirect_stdout(out), redirect_stderr(err), patch("sys.stdin", TextIOWrapper(BytesIO(stdin))):
            status = main([str(argument) for argument in arguments])
        out.flush()
        err.flush()
        return Ran(status, out.buffer.getvalue().decode(errors="replace"), err.buffer.getvalue().decode(encoding))

    async def shown(self, debate):
        """The verdict as the terminal prints it."""
        return (await asyncio.to_thread(self.run, "debate", "show", debate.id)).out

    def spawn(self, *arguments, **options):
        """The command, in a process of its own."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self._children.append(subprocess.Popen([*COMMAND, *map(str, arguments)], **streams | options))
        return self._children[-1]

    def stop_children(self):
        for child in self._children:
            if child.poll() is None:
                child.kill()
                child.wait()

    def sql(self, query, *values):
        if url := os.environ.get("HEMICYCLE_DATABASE_URL"):
            with psycopg.connect(url) as connection:
                cursor = connection.execute(query.replace("?", "%s"), values)
                return cursor.fetchall() if cursor.description else []
        with closing(sqlite3.connect(self.home / "hemicycle.db")) as connection, connection:
            return connection.execute(query, values).fetchall()

    def latest_id(self):
        return self.sql("SELECT id FROM debates ORDER BY created_at DESC")[0][0]

    def events(self, debate_id):
        return [
            json.loads(body)
            for (body,) in self.sql("SELECT body FROM events WHERE debate_id = ? ORDER BY seq", debate_id)
        ]


def codes(debate):
    return [warning.code for warning in debate.warnings]


def warning(debate, code):
    return next(warning.message for warning in debate.warnings if warning.code == code)


class AsCaller:
    """A host's service as one caller has it, with the Chamber's methods."""

    def __init__(self, host, caller):
        self.service, self.caller = host.service, caller

    def __getattr__(self, name):
        return partial(getattr(self.service, name), self.caller)

    async def create(self, question, **options):
        return await self.service.create(self.caller, question, options)

    async def estimate(self, question, **options):
        return await self.service.estimate(self.caller, question, options)

    async def list(self, **selection):
        return await self.service.page(self.caller, **selection)

    async def resume(self, debate_id, budget=None, deadline=None):
        return await self.service.resume(self.caller, debate_id, budget, deadline)

    async def wait(self, debate_id, **patience):
        return await self.service.wait(self.caller, debate_id, patience.get("timeout"))

    async def create_once(self, key, question, options):
        return await self.service.create(self.caller, question, options, key=key)

    async def import_debate(self, debate):
        return await import_debate(self.service, self.caller, debate)
