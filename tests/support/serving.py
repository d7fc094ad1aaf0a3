"""Servers, workers and clients, as real processes or in this one."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time

import httpx
import pytest
import uvicorn
from attrs import evolve

import docc
from docc import ir
from docc.ir.traversal import rewrite
from docc_server.api.app import create_app
from docc_server.api.gate import Policy
from docc_tune.store.coding import encode
from support.tuning import MACHINE

on_postgres = pytest.mark.parametrize("address", ["postgresql"], indirect=True)
on_sqlite = pytest.mark.parametrize("address", ["sqlite"], indirect=True)

HOSTILE = "x'); DROP TABLE nests; -- %s ? \"*/ <script>alert(1)</script> {{7*7}} \\ \0 \x1b é\n#"


def wait_for(find, seconds=200):
    end = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < end, "it has not come about"
        time.sleep(0.05)
    return found


def problem(sdfg=None, machine=MACHINE, **more):
    """The body of a job: by default, a loop that doubles an array."""
    if sdfg is None:
        b = docc.SDFGBuilder("doubling")
        n = b.symbol("n")
        a = b.argument("a", ir.DType.FLOAT64, (n,))
        with b.loop("i", 0, n) as i:
            b.assign(a[i], a[i] * 2.0)
        sdfg = b.finish()
    sizes = dict.fromkeys(sdfg.symbols, 100)
    return {
        "sdfg": json.loads(docc.dumps(sdfg)),
        "sizes": sizes,
        "machine": encode(machine),
        **more,
    }


def without_guards(sdfg):
    return evolve(sdfg, body=rewrite(sdfg.body, lambda n: [n] * (not isinstance(n, ir.Guard))))


def question(*nests, **more):
    asked = [{"key": each.key, "features": dict(each.features)} for each in nests]
    return {"machine": encode(nests[0].machine), "nests": asked, **more}


class Api:
    """A server in a thread of this process, on loopback, with a token for administration."""

    def __init__(self, store, **policy):
        self.store, self.token = store, store.tokens.create("tests", "admin")[1]
        self.app = create_app(store, Policy(**{"is_open": True, "rate": 10**6, **policy}))
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._server = uvicorn.Server(uvicorn.Config(self.app, log_config=None, lifespan="off"))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        self.http = httpx.Client(base_url=self.address, trust_env=False, timeout=60, verify=False)

    def send(self, method, path, body=None, token=..., headers=(), **more):
        token = self.token if token is ... else token
        own = {"Content-Type": "application/json"}
        own |= {"Authorization": f"Bearer {token}"} if token else {}
        more |= {} if body is None else {"content": json.dumps(body)}
        return self.http.request(method, path, headers=own | dict(headers), **more)

    def __call__(self, path, body=None, status=200, **more):
        answer = self.send("GET" if body is None else "POST", path, body, **more)
        assert answer.status_code == status, answer.text
        return answer.json()

    def add(self, *nests):
        return self("/v1/measurements", {"nests": list(map(encode, nests))})["new"]

    def close(self):
        self.http.close()
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()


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
