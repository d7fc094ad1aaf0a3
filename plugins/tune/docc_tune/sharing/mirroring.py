"""Copying all records to the server and from it."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlencode

from attrs import evolve

from docc_tune.sharing.connection import Server
from docc_tune.store.coding import decode, encode
from docc_tune.store.records import Contents, NestRecord, Verdict

#: The seconds for one request; about how many bytes it has; the most records and trials in it.
SECONDS, _BYTES, _RECORDS, _TRIALS = 60.0, 1 << 20, 200, 100

Progress = Callable[[int], object]


def push(server: Server, contents: Contents, progress: Progress) -> int:
    """Gives how many trials the server did not have. A request may safely be sent twice."""
    pieces = (
        evolve(nest, trials=nest.trials[start : start + _TRIALS])
        for nest in contents.nests
        for start in range(0, len(nest.trials) or 1, _TRIALS)
    )
    new = 0
    for kind, records in (("nests", pieces), ("verdicts", contents.verdicts)):
        for batch in _batches(map(encode, records)):
            answer = server.json("/v1/measurements", {kind: batch}, seconds=SECONDS)
            if not isinstance(answer, dict) or type(answer.get("new")) is not int:
                raise server.error("has not acknowledged what was sent")
            new += answer["new"]
            progress(len(batch))
    return new


def pull(server: Server, progress: Progress) -> Contents:
    nests = _pages(server, "/v1/measurements", "nests", NestRecord, progress)
    verdicts = _pages(server, "/v1/verdicts", "verdicts", Verdict, progress)
    return Contents(tuple(nests), tuple(verdicts))


def _pages(
    server: Server, path: str, name: str, kind: type[Any], progress: Progress
) -> Iterator[Any]:
    seen, after = set[str](), ""
    while True:
        page = server.json(f"{path}?{urlencode({'after': after})}", seconds=SECONDS)
        try:
            yield from (decode(each, kind) for each in page[name])
            progress(len(page[name]))
            if page["next"] is None:
                return
            if (after := decode(page["next"], str)) in seen:
                raise ValueError("a page has come twice")
            seen.add(after)
        except (ValueError, LookupError, TypeError) as error:
            raise server.error(f"has given a faulty answer: {error}") from None


def _batches(records: Iterator[Any]) -> Iterator[list[Any]]:
    batch: list[Any] = []
    size = 0
    for record in records:
        own = len(json.dumps(record))
        if batch and (size + own > _BYTES or len(batch) == _RECORDS):
            yield batch
            batch, size = [], 0
        batch.append(record)
        size += own
    if batch:
        yield batch
