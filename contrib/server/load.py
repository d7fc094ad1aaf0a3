"""How fast a server on PostgreSQL answers many clients, and how many true neighbours it finds.

The nests are made up: each is one of the seed at other sizes, on one of 24 kinds of machine, with
a little of a second one mixed in. They are loaded in bulk, each with what a query reads of it.
Every client sends its next query, on a new connection, as soon as it has an answer.
"""

from __future__ import annotations

import argparse
import http.client
import itertools
import json
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import psycopg
from attrs import evolve

from docc_server.store.database import Vector
from docc_server.store.opening import Store
from docc_server.store.records import add_machine, summary
from docc_tune.learning.transfer import seed_nests
from docc_tune.machines import Descriptor
from docc_tune.store.coding import as_text, encode

sys.path.append(str(Path(__file__).parents[2] / "tests"))

from support.postgres import Cluster
from support.serving import Processes

_BATCH, _NEIGHBOURS = 2000, 10
_SIZED = ("trips", "L1", "L2", "L3", "work", "reuse")


class Nests:
    def __init__(self) -> None:
        self.seed = [each for each in seed_nests() if summary(each).trials]
        self.names = sorted({name for each in self.seed for name in each.features})
        self._rows = np.array([[n.features.get(k, 0.0) for k in self.names] for n in self.seed])
        self._random = np.random.default_rng(0)
        self.machines = [
            evolve(self.seed[0].machine, threads=threads, vector_bytes=width, caches=(48 << 10, l2))
            for threads, width, l2 in itertools.product(
                (1, 4, 16, 64), (16, 32, 64), (1 << 19, 1 << 21)
            )
        ]

    def draw(self, count: int) -> tuple[list[int], list[dict[str, float]]]:
        """Which of the seed each is most like, and its features."""
        random, rows = self._random, self._rows
        first, second = random.integers(len(rows), size=(2, count))
        mixed = rows[first] + random.uniform(0, 0.3, (count, 1)) * (rows[second] - rows[first])
        mixed += random.normal(0, 1, mixed.shape) * [n.endswith(_SIZED) for n in self.names]
        return first.tolist(), [
            dict(zip(self.names, row, strict=False)) for row in mixed.round(3).tolist()
        ]

    def rows(self, store: Store, count: int) -> Iterator[tuple[str, Descriptor, str, Vector]]:
        """Each key with its machine, its summary and its place."""
        texts = [as_text(summary(evolve(each, key="KEY"))) for each in self.seed]
        batch = min(_BATCH, -(-count // len(self.machines)))
        for start, machine in zip(range(0, count, batch), itertools.cycle(self.machines)):
            origins, features = self.draw(min(batch, count - start))
            vectors = store.models.known.place(features, machine, "auto")
            for key, origin, vector in zip(itertools.count(start), origins, vectors):
                yield str(key), machine, texts[origin].replace("KEY", str(key)), vector


def fill(store: Store, address: str, nests: Nests, count: int) -> Vector:
    with store.database.writing() as db:
        for machine in nests.machines:
            add_machine(db, machine)
    vectors, keys = [], {each: each.key for each in nests.machines}
    with psycopg.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
        with cursor.copy("COPY nests FROM STDIN") as copy:
            for key, machine, text, vector in nests.rows(store, count):
                copy.write_row((key, keys[machine], text, 1.5, 10, 0.0, "{}"))
                vectors.append(vector)
        query = "SELECT indexdef FROM pg_indexes WHERE indexname = 'points_by_distance'"
        ((index,),) = cursor.execute(query).fetchall()
        cursor.execute("DROP INDEX points_by_distance")
        with cursor.copy("COPY points FROM STDIN") as copy:
            for number, vector in enumerate(vectors):
                copy.write_row((number, 1, str(vector.tolist())))
        cursor.execute(index)
        cursor.execute("VACUUM ANALYZE")
        cursor.execute("CHECKPOINT")
    return np.array(vectors)


def ask(port: int, token: str, body: bytes) -> tuple[float, bytes]:
    start = time.perf_counter()
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/v1/recipes/query", body, headers)
        answer = connection.getresponse()
        data = answer.read()
    if answer.status != 200:
        raise SystemExit(f"the server has answered {answer.status}: {data!r}")
    return time.perf_counter() - start, data


def queries(nests: Nests, count: int, width: int) -> Iterator[tuple[Descriptor, dict[str, Any]]]:
    """About nests that the store does not have."""
    for number, machine in zip(range(count), itertools.cycle(nests.machines)):
        asked = [
            {"key": f"new {number}.{n}", "problem": f"new {number}.{n}", "features": features}
            for n, features in enumerate(nests.draw(width)[1])
        ]
        yield machine, {"machine": encode(machine), "nests": asked, "count": _NEIGHBOURS}


def recall(vectors: Vector, asked: Vector, answers: Sequence[bytes]) -> float:
    """Against a scan of all the vectors, for the first nest of each query."""
    squares, found = (vectors.astype(float) ** 2).sum(axis=1), 0
    for vector, answer in zip(asked, answers, strict=True):
        nearest = np.argpartition(squares - 2 * (vectors @ vector), _NEIGHBOURS)[:_NEIGHBOURS]
        told = {int(n["nest"]["key"]) for n in json.loads(answer)["answers"][0]["neighbours"]}
        found += len(told.intersection(nearest.tolist()))
    return found / (_NEIGHBOURS * len(asked))


def measure(cluster: Cluster, count: int, options: argparse.Namespace) -> None:
    address, nests, start = cluster.new_database(), Nests(), time.monotonic()
    with (
        closing(Store(address)) as store,
        tempfile.TemporaryDirectory() as folder,
        closing(Processes(Path(folder))) as processes,
        ThreadPoolExecutor(options.clients) as pool,
    ):
        vectors, token = fill(store, address, nests, count), store.tokens.create("load", "read")[1]
        print(f"{count:,} records, loaded and indexed in {time.monotonic() - start:.0f} s")
        port = int(processes.server(address, "--rate", 10**7).address.rpartition(":")[2])
        for width in options.nests:
            asked = list(queries(nests, options.queries + 200, width))
            bodies = [json.dumps(body).encode() for _, body in asked]
            list(pool.map(lambda body: ask(port, token, body), bodies[-200:]))
            start = time.monotonic()
            times, answers = zip(
                *pool.map(lambda body: ask(port, token, body), bodies[:-200]), strict=False
            )
            rate = len(times) / (time.monotonic() - start)
            place, sample = store.models.known.place, asked[: min(500, len(times))]
            places = np.vstack([place([b["nests"][0]["features"]], m, "auto") for m, b in sample])
            median, high = 1000 * np.percentile(times, [50, 95])
            found = recall(vectors, places, answers[: len(places)])
            print(
                f"  {width} in a query: median {median:.0f} ms, p95 {high:.0f} ms,",
                f"{rate:.0f} a second, recall {found:.3f}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--nests", type=int, nargs="+", default=[1, 4], help="in a query")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--queries", type=int, default=3000)
    options = parser.parse_args()
    cluster = Cluster("shared_buffers=2GB", "maintenance_work_mem=2GB", "max_wal_size=8GB")
    try:
        for count in options.records:
            measure(cluster, count, options)
    finally:
        cluster.remove()


if __name__ == "__main__":
    main()
