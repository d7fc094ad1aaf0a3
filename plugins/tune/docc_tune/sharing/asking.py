"""Asking the server about all regions of a program at once, with a local cache of its answers."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from attrs import frozen

from docc.analysis import work
from docc.compiler import default_compiler
from docc.recipe import Recipe
from docc_sdk.native.cache import Cache, digest
from docc_tune.describing import describe, problem_key
from docc_tune.machines import this_machine
from docc_tune.program import Program
from docc_tune.regions import Region
from docc_tune.sharing.client import Client
from docc_tune.sharing.offering import is_sharing, offer
from docc_tune.store.records import NestRecord

#: The seconds for which answers are kept: if all nests have been searched, and otherwise.
SETTLED_SECONDS, _OPEN_SECONDS = 86400.0, 600.0
#: The most nests in one query. A larger program asks about those with the most work.
MOST_NESTS = 64
#: A nest at a greater distance is not similar. Nine in ten of the seed have a nearer one than 0.1.
NEAR = 0.15


@frozen
class Answer:
    #: Whether the nest has been searched on this kind of machine.
    is_searched: bool = False
    #: Whether the farm would like its SDFG.
    is_wanted: bool = False
    #: The winners of this very nest.
    own: NestRecord | None = None
    #: Similar nests with their distances, the nearest first.
    neighbours: tuple[tuple[float, NestRecord], ...] = ()

    @property
    def heard(self) -> list[tuple[float, NestRecord]]:
        return [*([(0.0, self.own)] if self.own else []), *self.neighbours]

    def recipes(self, nest: NestRecord) -> list[Recipe]:
        """Winners that plugins have proposed. They name loops, so they fit only the same form."""
        same = (each for _, each in self.heard if each.form == nest.form)
        found = (t.recipe for each in same for t in each.winners if t.choices is None)
        return list(filter(None, found))[:1]


class Inquiry:
    """The answers for one program in one class of sizes. If the server fails, older ones stay."""

    def __init__(self, client: Client, program: Program) -> None:
        self._client, self._program = client, program
        place = client.server.address, program.key, program.label, this_machine().key, is_sharing()
        self._key = digest("answers", repr(place))
        self._entry: dict[str, Any] = {"until": 0.0, "places": [], "answers": [], "used": None}
        self._answers: list[Answer] = []
        with suppress(OSError, ValueError, LookupError, TypeError):
            if folder := Cache().lookup(self._key):
                entry = json.loads((folder / "answers").read_bytes())
                self._answers, self._entry = _read(entry, len(entry["places"])), entry
        if not self.seconds and client.is_up():
            self._ask()

    @property
    def seconds(self) -> float:
        """For how much longer the answers hold."""
        return max(float(self._entry["until"]) - time.time(), 0)

    @property
    def has_news(self) -> bool:
        """Whether there is advice, unless it was used and no nest has a new winner of its own."""
        is_advised = any(nest.winners for each in self._answers for _, nest in each.heard)
        return is_advised and self._entry["used"] != self._own_winners()

    def answer(self, region: Region) -> Answer:
        pairs = zip(self._entry["places"], self._answers, strict=True)
        return next((a for place, a in pairs if place == [region.start, region.stop]), Answer())

    def mark_used(self) -> None:
        if self.has_news:
            self._entry["used"] = self._own_winners()
            self._save()

    def _own_winners(self) -> str:
        searched = (each.own for each in self._answers if each.own and each.is_searched)
        return digest(repr([each.winners[:1] for each in searched]))

    def _ask(self) -> None:
        from docc_tune.store.coding import encode  # cattrs is slow to import.

        program, workload = self._program, self._program.workload
        regions = [each for each in program.cut() if each.loops]
        regions.sort(key=lambda each: -work(each.nodes).subs(program.values).constant)
        del regions[MOST_NESTS:]
        records = [describe(program.pipeline, each.alone(), program.values) for each in regions]
        machine = encode(this_machine())
        nests = [{"key": r.key, "problem": problem_key(r), "features": r.features} for r in records]
        body = {
            "machine": machine,
            "used": encode(program.pipeline.machine),
            "target": workload.target,
            "nests": nests,
        }
        found: tuple[Any, list[Answer]] | None = ({"answers": []}, [])
        if records:
            found = self._client.query(body, lambda given: (given, _read(given, len(records))))
        if found:
            self._answers = found[1]
            is_settled = all(each.is_searched for each in self._answers)
            self._entry |= {
                "until": time.time() + (SETTLED_SECONDS if is_settled else _OPEN_SECONDS),
                "places": [[each.start, each.stop] for each in regions],
                "answers": found[0]["answers"],
            }
            if is_sharing():
                self._offer(regions, records, machine)
            self._save()

    def _offer(
        self, regions: Sequence[Region], records: Sequence[NestRecord], machine: object
    ) -> None:
        # The kernels of C programs have a target of their own, which no worker knows.
        known = {each.name for each in default_compiler().provided("docc_targets")}
        for region, record, answer in zip(regions, records, self._answers, strict=True):
            if answer.is_wanted and (job := offer(region.alone(), self._program.values)):
                target = record.target if record.target in known else "auto"
                job |= {"problem": problem_key(record), "machine": machine}
                self._client.post("jobs", job | {"target": target, "strict": record.strict})
        self._client.flush()

    def _save(self) -> None:
        data = json.dumps(self._entry).encode()
        with suppress(OSError):
            Cache().store(self._key, lambda at: (at / "answers").write_bytes(data), replace=True)


def _read(given: Any, count: int) -> list[Answer]:
    """Raises ValueError, LookupError or TypeError. Further keys are left to later versions."""
    from docc_tune.store.coding import decode  # cattrs is slow to import.

    if len(given["answers"]) != count:
        raise ValueError(f"{len(given['answers'])} answers for {count} nests")
    return [
        Answer(
            each["outcome"] == "searched",
            each["is_wanted"] is True,
            None if each["own"] is None else decode(each["own"], NestRecord),
            tuple(
                (distance, decode(other["nest"], NestRecord))
                for other in each["neighbours"][:MOST_NESTS]
                if 0 <= (distance := decode(other["distance"], float)) <= NEAR
            ),
        )
        for each in given["answers"]
    ]
