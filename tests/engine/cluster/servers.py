"""The real servers of a cluster, on loopback. Each can be stopped, and started again on its port with its data."""

import glob
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg
from psycopg import sql

from hemicycle.core.errors import StorageError
from hemicycle.core.settings import S3
from hemicycle.store.archivist import Bucket
from tests.deploy.programs import free_port, program
from tests.server.harness import PATIENCE, until

_names = (f"test-{number}" for number in itertools.count())


class Server:
    user = None
    stop_signal = signal.SIGKILL
    environment = {}

    def __init__(self):
        # Not under pytest's folder, which another user cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="hemicycle-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self.port, self.process = free_port(), None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        self.process = self._spawn(self.command())

        def is_up():
            assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]
            return self.answers()

        until(is_up)

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait(PATIENCE)

    def restart(self):
        self.stop()
        self.start()

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _spawn(self, command):
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), **self.environment}
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                list(map(str, command)), cwd=self.folder, env=environment, stdout=log, stderr=log, user=self.user
            )


class Postgres(Server):
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    # It ends as in a crash, and recovers from its log.
    stop_signal = signal.SIGQUIT
    durable = False

    def command(self):
        found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
        initdb, data = Path(found[-1] if found else program("initdb")), self.folder / "data"
        if not data.exists():
            # A collation that ignores hyphens and case, as most production databases' do.
            collation = ["--locale=C", "--locale-provider=icu", "--icu-locale=en-u-ka-shifted"]
            made = self._spawn([initdb, "-D", data, "-U", "test", "-A", "trust", "-E", "UTF8", "-N", *collation])
            assert made.wait(PATIENCE) == 0, (self.folder / "log").read_text()
        settings = ["-c", "listen_addresses=127.0.0.1", "-c", f"fsync={self.durable}", "-k", "", "-N", "200"]
        return [initdb.with_name("postgres"), "-D", data, "-p", self.port, *settings]

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True

    def url(self, database):
        return f"postgresql://test:made-up-password@127.0.0.1:{self.port}/{database}"

    def fresh(self):
        name = next(_names)
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return {"HEMICYCLE_DATABASE_URL": self.url(name)}


class Redis(Server):
    def command(self):
        return [program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", ""]

    def fresh(self):
        self.restart()
        return {"HEMICYCLE_REDIS_URL": f"redis://127.0.0.1:{self.port}"}


class Temporal(Server):
    """It keeps nothing over a restart, which is the worst that can happen to it."""

    def command(self):
        return [program("temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", self.port]

    def fresh(self):
        return {"HEMICYCLE_TEMPORAL_ADDRESS": f"127.0.0.1:{self.port}"}


class Seaweed(Server):
    environment = {"AWS_ACCESS_KEY_ID": "made-up-access", "AWS_SECRET_ACCESS_KEY": "made-up-secret-0123456789"}

    def __init__(self):
        super().__init__()
        parts = ("master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc")
        self._ports = [f"-{part}={free_port()}" for part in (*parts, "s3.port.grpc")]
        self.s3 = S3(None, f"http://127.0.0.1:{self.port}", None, *self.environment.values())

    def command(self):
        quiet = ["-master.telemetry=false", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=100"]
        where = [f"-dir={self.folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-s3.port={self.port}", *self._ports]
        return [program("weed"), "server", "-s3", *where, *quiet]

    def fresh(self):
        self.bucket = Bucket(self.s3, next(_names), "v4")

        def is_made():
            with suppress(StorageError):
                with suppress(StorageError), self.bucket._asking() as client:
                    client.create_bucket(Bucket=self.bucket.name)
                self.bucket.put("probe", b"")
                self.bucket.delete("probe")
                return True

        until(is_made)
        given = {"BUCKET": self.bucket.name, "ENDPOINT": self.s3.endpoint}
        keys = {"ACCESS_KEY": self.s3.access_key, "SECRET_KEY": self.s3.secret_key}
        return {f"HEMICYCLE_S3_{name}": value for name, value in (given | keys).items()}
