"""The space in which neighbours are found: a nest's embedding, and then its machine and target."""

from __future__ import annotations

import json
import math
import zlib
from collections.abc import Mapping, Sequence

import numpy as np
from attrs import frozen

from docc_server.store.database import Vector
from docc_tune.learning.network import Model
from docc_tune.learning.transfer import MACHINE_WEIGHT
from docc_tune.machines import Descriptor

#: The length of a vector, and how much of it the model gives.
WIDTH, _OF_NEST = 32, 24
#: Targets and architectures lie on a circle of this radius, so that a nest's own come first.
_RADIUS = 0.015


@frozen(eq=False)
class Embedding:
    version: int
    model: Model

    def place(
        self, nests: Sequence[Mapping[str, float]], machine: Descriptor, target: str
    ) -> Vector:
        vectors = self._of_nests(nests)
        vectors[:, _OF_NEST:] = _setting(machine, target)
        return vectors

    def place_records(self, records: Sequence[str]) -> list[tuple[str, Vector]]:
        """For records as they are stored."""
        nests = [json.loads(each) for each in records]
        vectors = self._of_nests([each["features"] for each in nests])
        for vector, each in zip(vectors, nests, strict=True):
            vector[_OF_NEST:] = _setting(Descriptor(**each["machine"]), each["target"])
        return [(each["key"], vector) for each, vector in zip(nests, vectors, strict=True)]

    def _of_nests(self, nests: Sequence[Mapping[str, float]]) -> Vector:
        vectors = np.zeros((len(nests), WIDTH), np.float32)
        vectors[:, :_OF_NEST] = self.model.embed(nests)
        return vectors


def _setting(machine: Descriptor, target: str) -> list[float]:
    angle = zlib.crc32(f"{machine.architecture} {target}".encode()) / 2**32 * math.tau
    own = [MACHINE_WEIGHT * each for each in machine.coordinates]
    return [*own, _RADIUS * math.cos(angle), _RADIUS * math.sin(angle)]
