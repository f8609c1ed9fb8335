"""Servers and workers as real processes, each with a home folder of its own."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.server.harness import BOOTSTRAP_KEY, PATIENCE, Child, until


class Worker:
    def __init__(self, environment, *flags):
        self._environment, self._flags, self.process = environment, flags, None
        self._log = Path(environment["HEMICYCLE_HOME"]) / "log"

    @property
    def output(self):
        return self._log.read_text()

    def start(self):
        with self._log.open("w") as log:
            command = [sys.executable, "-m", "hemicycle", "worker", *self._flags]
            self.process = subprocess.Popen(command, env=os.environ | self._environment, stdout=log, stderr=log)
        until(lambda: "is ready" in self.output or self.process.poll() is not None)
        assert self.process.poll() is None, self.output

    def kill(self):
        self.process.kill()
        self.process.wait(PATIENCE)


class Crew:
    def __init__(self, settings):
        self._settings, self._homes = settings, tempfile.TemporaryDirectory()
        self.members = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
        self._homes.cleanup()

    def server(self):
        self.members.append(Child(BOOTSTRAP_KEY, self._apart()))
        return self.members[-1]

    def worker(self, *flags):
        self.members.append(Worker(self._apart(), *flags))
        return self.members[-1]

    def start(self, *members):
        """All at once."""
        with ThreadPoolExecutor(len(self.members)) as pool:
            list(pool.map(lambda member: member.start(), members or self.members))

    def kill(self):
        for member in self.members:
            if member.process:
                member.kill()

    def _apart(self):
        return {"HEMICYCLE_HOME": tempfile.mkdtemp(dir=self._homes.name), "HEMICYCLE_CONFIG": str(self._settings)}
