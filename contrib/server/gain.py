"""What a kernel gains when the farm has tuned a similar one that another client has missed.

Each client is a process with an empty cache and an empty store. The second kernel is timed with no
server, with a server that knows nothing, and after the worker has run. Its result is checked.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from docc_server.store.opening import Store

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
print(min(timeit.repeat(lambda: function(a), number=100, repeat=30)) / 100)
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
}


def measure(address: str, processes: Processes, pair: str, budget: float) -> None:
    tuned, similar = (_CLIENT.format(*each) for each in _PAIRS[pair])
    with closing(Store(address)) as store:
        sharing = {"DOCC_TOKEN": store.tokens.create("gain", "write")[1], "DOCC_SHARE_NESTS": "1"}
        server = {"DOCC_SERVER": processes.server(address).address}

        def second(name: str, **settings: str) -> float:
            runs = (processes.client(f"{name} {n}", similar, **settings) for n in range(3))
            return statistics.median(map(float, runs))

        times = {"no server": second("alone"), "an empty server": second("early", **server)}
        processes.client("first", tuned, **server, **sharing)
        processes.worker(address, "--drain", "--budget", budget).wait()
        print(f"{pair}: the first, on the farm:", *(job.detail for job in store.jobs.all()))
        times["the farm's result"] = second("late", **server)
    for name, seconds in times.items():
        gain = times["no server"] / seconds
        print(f"  the second, with {name}: {seconds * 1e6:.1f} us, {gain:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=30, help="the worker's seconds")
    budget, cluster = parser.parse_args().budget, Cluster()
    try:
        for pair in _PAIRS:
            with tempfile.TemporaryDirectory() as folder, closing(Processes(Path(folder))) as own:
                measure(cluster.new_database(), own, pair, budget)
    finally:
        cluster.remove()


if __name__ == "__main__":
    main()
