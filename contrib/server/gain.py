"""What a kernel gains when the farm has tuned a similar one that another client has missed.

Each client starts with an empty cache and an empty store. The second kernel has three: with no
server, with a server that knows nothing, and with the farm's. They take turns, in a new process
each time, since the speed of a shared machine drifts. Every result is checked.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from docc_server.store.opening import Store
from docc_tune.measuring.bench import ratio

sys.path.append(str(Path(__file__).parents[2] / "tests"))

from support.postgres import Cluster
from support.serving import Processes

_CLIENT = """
import timeit
import numpy as np
import docc

def kernel(a):
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            a[i, j] = {}

a = np.random.default_rng(0).random({})
expected, function = a.copy(), docc.native(kernel)
function(a)
kernel(expected)
np.testing.assert_allclose(a, expected, rtol=1e-12)
print(min(timeit.repeat(lambda: function(a), number=100, repeat=10)) / 100)
"""
#: The statement and the sizes of the kernel that is tuned, and of the one that gains.
_PAIRS = {
    "continued fractions": (
        ("(1 + a[i, j]) / (2 + a[i, j - 1])", (200, 200)),
        ("(3 - a[i, j]) / (4 + 0.5 * a[i, j - 1])", (220, 180)),
    ),
    "relaxations": (
        ("0.25 * (a[i - 1, j] + a[i, j - 1] + a[i + 1, j] + a[i, j + 1])", (110, 120)),
        ("0.3 * a[i - 1, j] + 0.3 * a[i, j - 1] + 0.2 * a[i, j] + 0.2 * a[i + 1, j]", (120, 100)),
    ),
    "damped relaxations": (
        ("(a[i, j - 1] + a[i - 1, j] + a[i - 1, j + 1] + a[i + 1, j] + 1) / 4.5", (300, 300)),
        ("(a[i, j - 1] + a[i - 1, j + 1] + a[i, j] + a[i + 1, j - 1] + 2) / 4.2", (340, 280)),
    ),
}


def measure(cluster: Cluster, processes: Processes, pair: str, options: argparse.Namespace) -> None:
    tuned, similar = (_CLIENT.format(*each) for each in _PAIRS[pair])
    farm, empty = cluster.new_database(), cluster.new_database()
    served, unserved = ({"DOCC_SERVER": processes.server(each).address} for each in (farm, empty))
    with closing(Store(farm)) as store:
        token = store.tokens.create("gain", "write")[1]
        processes.client("first", tuned, **served, DOCC_TOKEN=token, DOCC_SHARE_NESTS="1")
        processes.worker(farm, "--drain", "--budget", options.budget).wait()
        print(f"{pair}: the first, on the farm:", *(job.detail for job in store.jobs.all()))
    clients = {"no server": {}, "an empty server": unserved, "the farm's result": served}
    times: dict[str, list[float]] = {name: [] for name in clients}
    for _ in range(options.rounds):
        for name, settings in clients.items():
            times[name].append(float(processes.client(name, similar, **settings)))
    for name, seconds in times.items():
        gain = ratio(times["no server"], seconds)
        print(f"  the second, with {name}: {statistics.median(seconds) * 1e6:.1f} us, {gain:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=30, help="the worker's seconds")
    parser.add_argument("--rounds", type=int, default=15, help="the processes of each client")
    options, cluster = parser.parse_args(), Cluster()
    try:
        for pair in _PAIRS:
            with tempfile.TemporaryDirectory() as folder, closing(Processes(Path(folder))) as own:
                measure(cluster, own, pair, options)
    finally:
        cluster.remove()


if __name__ == "__main__":
    main()
