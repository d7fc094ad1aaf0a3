"""Servers, workers and clients as real processes."""

import os
import re
import subprocess
import sys
import time


def wait_for(find, seconds=200):
    end = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < end, "it has not come about"
        time.sleep(0.05)
    return found


class Processes:
    """Starts commands of docc, each with its log in the folder, and ends them all."""

    def __init__(self, folder):
        self.folder, self._started = folder, []

    def start(self, *words):
        log = self.folder / f"{words[0]}-{len(self._started)}.log"
        with log.open("w") as stream:
            command = [sys.executable, "-m", "docc_cli", *map(str, words)]
            process = subprocess.Popen(command, stdout=stream, stderr=stream)
        process.log = log.read_text
        self._started.append(process)
        return process

    def server(self, database, *words, port=0):
        process = self.start("serve", "--database", database, "--port", port, *words)

        def address():
            assert process.poll() is None, process.log()
            return re.search(r" at (http\S+)\n", process.log())

        process.address = wait_for(address)[1]
        return process

    def worker(self, database, *words):
        lock = self.folder / "lock"
        return self.start("worker", "--database", database, "--lock", lock, "--train", "", *words)

    def client(self, name, script, **settings):
        """Runs a script with a cache and a store of its own. Gives what it has printed."""
        home = self.folder / name
        home.mkdir(exist_ok=True)
        (home / "script.py").write_text(script)
        places = {"DOCC_CACHE_DIR": str(home / "cache"), "DOCC_STORE": str(home / "store.sqlite")}
        done = subprocess.run(
            [sys.executable, "-W", "error::RuntimeWarning", home / "script.py"],
            env=os.environ | places | settings,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def close(self):
        for each in self._started:
            each.terminate()
        for each in self._started:
            try:
                each.wait(20)
            finally:
                each.kill()
