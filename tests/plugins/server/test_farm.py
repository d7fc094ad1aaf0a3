"""Clients, a server, workers and PostgreSQL, each in its own process.

The target is rigged: any jam makes a nest sleep much less, so that no test depends on noise.
"""

import asyncio
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path

import httpx
import numpy as np
import psycopg
import pytest

import docc
from docc_server.farm.job import machine_to_itself
from docc_server.store.database import Unavailable
from docc_tune.machines import this_machine
from docc_tune.sharing.client import deliveries
from docc_tune.sharing.connection import Server, ServerError
from docc_tune.sharing.outbox import Outbox
from docc_tune.store.coding import encode
from support.serving import on_postgres, problem, wait_for, without_guards
from support.tuning import blur, nest, trial

pytestmark = on_postgres

PLUGIN = """
import sys
import docc
from docc_tune.learning.transfer import Experience
from support.tuning import Rigged, has, sleep

if sys.argv[0].endswith("child.py"):  # A short search must come upon a jam.
    advise = Experience.advise
    Experience.advise = lambda *arguments: [{"jam": 2}, *advise(*arguments)]

DOCC_API = 1

@docc.hookimpl
def docc_targets():
    return [Rigged(lambda steps: sleep(1000 if has(steps, "unroll_and_jam") else 12000))]
"""
CLIENT = """
import json
import numpy as np
import docc
from docc_tune.learning.transfer import Experience

Experience.neighbours = lambda *_: []  # Only the server gives advice.

def kernel(a, b):
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            b[i, j] = {}

a, shape = np.random.default_rng(0).random({}), {}
b, expected = np.zeros(shape), np.zeros(shape)
function = docc.native(kernel, "rigged")
function(a, b)
kernel(a, expected)
np.testing.assert_allclose(b, expected, rtol=1e-14)
print(json.dumps([step.transformation for step in function.compile(a, b).report.recipe.steps]))
"""
FIRST = CLIENT.format("a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]", *[(60, 63)] * 2)
SECOND = CLIENT.format("0.3 * a[i - 1, j] + 0.2 * a[i + 1, j] + a[i, j + 1]", *[(70, 55)] * 2)


@pytest.fixture(autouse=True)
def rigged_plugin(tmp_path, monkeypatch):
    info = tmp_path / "site" / "rigged-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: rigged\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[docc]\nrigged = rigged_plugin\n")
    (info.parent / "rigged_plugin.py").write_text(PLUGIN)
    folders = [info.parent, Path(__file__).parents[2], *filter(None, [os.getenv("PYTHONPATH")])]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, folders)))


def trials(store):
    return [each for found in store.records.latest(10) for each in found.trials]


def patiently(call, *arguments, **more):
    """The first use of a connection to a database that has restarted fails."""

    def attempt():
        with suppress(Unavailable, ServerError):
            return call(*arguments, **more)

    return wait_for(attempt)


def submit(store, function):
    sdfg = without_guards(docc.native(function).workload(*[np.ones((60, 63)) for _ in "ab"]).sdfg)
    body = problem(sdfg, target="rigged", strict=False)
    store.jobs.submit(function.__name__, function.__name__, body, this_machine())


def test_what_one_client_misses_is_tuned_and_helps_another(store, address, processes):
    server = processes.server(address)
    settings = {"DOCC_SERVER": server.address}
    sharing = {"DOCC_TOKEN": store.tokens.create("ci", "write")[1], "DOCC_SHARE_NESTS": "1"}
    assert "unroll_and_jam" not in processes.client("first", FIRST, **settings, **sharing)
    assert [job.state for job in store.jobs.all()] == ["waiting"]

    worker = processes.worker(address, "--drain", "--trials", 3)
    assert worker.wait(250) == 0 and "trials, the best" in worker.log(), worker.log()
    assert [job.state for job in store.jobs.all()] == ["done"]

    assert "unroll_and_jam" in processes.client("second", SECOND, **settings)
    metrics = httpx.get(f"{server.address}/metrics", trust_env=False).text
    assert 'docc_answers_total{outcome="similar"} 1' in metrics
    assert len(store.jobs.all()) == 1 and 0 < len(trials(store)) <= 3


def test_a_job_outlives_its_worker_and_the_database(store, address, cluster, processes):
    submit(store, blur)
    words = "--trials", 12, "--stalled", 3
    first = processes.worker(address, *words)
    before = wait_for(lambda: trials(store))
    first.kill()

    second = processes.worker(address, *words, "--train", "* * * * * */3")
    wait_for(lambda: "queued again" in second.log())
    later = wait_for(lambda: len(found := trials(store)) > len(before) and found)
    cluster.kill()
    cluster.start()

    wait_for(lambda: "trials, the best" in second.log())
    patiently(store.jobs.all, "done")
    found = trials(store)
    assert found[: len(later)] == later and later[: len(before)] == before
    candidates = {json.dumps(each.choices, sort_keys=True) for each in found}
    assert len(candidates) == len(found) == store.records.totals()[1] > len(later)
    assert len(store.jobs.all()) == 1
    wait_for(lambda: "the model stays" in second.log())


def test_what_is_acknowledged_outlives_the_server_and_the_database(
    store, address, cluster, processes
):
    process, token = processes.server(address), store.tokens.create("ci", "write")[1]
    server, outbox = Server(process.address, token), Outbox("one for both servers")
    records = [nest(f"k{n % 7}", trial(1.5, jam=n), trial(0.5, tile=n)) for n in range(40)]
    paths = {outbox.put("measurements", {"nests": [encode(each)]}): each for each in records}
    sending = partial(deliveries, outbox=outbox, left=lambda: 60)

    def interrupt(kill):
        """While a request waits in the middle of its transaction."""
        assert len(list(islice(sending(server), 10))) == 10
        with closing(psycopg.connect(address)) as holder, ThreadPoolExecutor() as pool:
            holder.execute("LOCK trials IN EXCLUSIVE MODE")
            attempt = pool.submit(next, sending(server))
            wait_for(lambda: holder.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall())
            kill()
            assert isinstance(attempt.exception(), ServerError)

    def check(count):
        gone = [t for path, each in paths.items() if not path.exists() for t in each.trials]
        assert sorted(map(repr, patiently(trials, store))) == sorted(map(repr, gone))
        assert len(gone) == count == store.records.totals()[1]

    interrupt(process.kill)
    check(20)
    server = Server(processes.server(address).address, token)
    interrupt(lambda: (cluster.kill(), cluster.start()))
    check(40)
    patiently(server.json, "/healthz", seconds=60)
    for each in records:  # As if every acknowledgement had been lost on its way.
        outbox.put("measurements", {"nests": [encode(each)]})
    assert len(list(sending(server))) == 40
    check(80)


def test_a_nest_that_misbehaves_fails_its_job_alone(store, address, processes):
    def outside(a, b):
        for i in range(len(a)):
            b[i, 0] = a[i + 10**6, 0]

    def huge(a, b):
        for i in range(len(a)):
            b[i, 0] = np.cumsum(np.ones(len(a) * 10**7))[i]

    for function in (outside, huge):
        submit(store, function)
    worker = processes.worker(address, "--drain", "--memory", 3)
    assert worker.wait(250) == 0, worker.log()
    ends = {job.name: (job.state, job.attempts, job.detail) for job in store.jobs.all()}
    assert ends["outside"][:2] == ends["huge"][:2] == ("failed", 1), ends
    assert "outside an array" in ends["outside"][2] and "memory" in ends["huge"][2].lower()


def test_workers_of_one_machine_take_turns(address, tmp_path):
    order = []

    async def work(name):
        async with machine_to_itself(tmp_path / "lock"):
            order.append(name)
            await asyncio.sleep(0.3)
            order.append(name)

    async def both():
        await asyncio.gather(work("a"), work("b"))

    asyncio.run(both())
    assert order == ["a", "a", "b", "b"]
