"""A PostgreSQL of the tests' own, which listens only on a socket in its folder."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psycopg


class Cluster:
    def __init__(self, *settings, parent=None):
        self._programs = Path(os.environ.get("POSTGRES", "/opt/docc-postgres"), "bin")
        assert (self._programs / "initdb").exists(), "run `make toolchains`, or set POSTGRES"
        self.folder = Path(tempfile.mkdtemp(prefix="docc-pg-", dir=parent))
        self._numbers = itertools.count()
        self._settings = ["listen_addresses=", f"unix_socket_directories={self.folder}", *settings]
        self._as = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.folder, "nobody")
            self._as["user"] = "nobody"
        words = [
            "-D",
            "data",
            "-U",
            "docc",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        ]
        self.run("initdb", *words)
        self.start()

    def run(self, program, *words):
        command = [self._programs / program, *words]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._as)

    def address(self, name):
        return f"postgresql://docc@/{name}?host={self.folder}"

    def new_database(self):
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self.address("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.address(name)

    def start(self):
        options = [word for each in self._settings for word in ("-c", each)]
        command, self._process = [self._programs / "postgres", "-D", "data", *options], None
        for _ in range(1200):
            # It gives up while processes of a killed one still hold the shared memory.
            if self._process is None or self._process.poll() is not None:
                with (self.folder / "log").open("a") as log:
                    self._process = subprocess.Popen(command, stderr=log, **self._as)
            with suppress(psycopg.OperationalError):
                return psycopg.connect(self.address("postgres")).close()
            time.sleep(0.05)
        raise AssertionError((self.folder / "log").read_text())

    def kill(self):
        """All its processes, with no chance to write anything."""
        pid = self._process.pid
        os.kill(pid, signal.SIGSTOP)
        for child in children(pid):
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
        self._process.kill()
        self._process.wait()

    def remove(self):
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


def children(pid):
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(status.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(status.parent.name))
    return found
