"""Advice for a nest, from what has been measured on it and on its neighbours."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from docc.choices import Choices, Value
from docc_tune.learning.network import Floats, Model
from docc_tune.search.space import Space
from docc_tune.store import files
from docc_tune.store.notebook import Notebook
from docc_tune.store.records import NestRecord, Trial

SEED_NESTS = Path(__file__).parents[1] / "seed" / "nests.jsonl.gz"
SEED_MODEL = SEED_NESTS.with_name("model.npz")

#: How many neighbours are heard, how many winners of each, and the least gain of a winner.
_NEIGHBOURS, _WINNERS, _LEAST_GAIN = 24, 3, 1.04
#: What a unit of distance between machines adds to that between nests, and the most that is near.
#: The vectors that a server stores include the weight, so a change needs a migration.
MACHINE_WEIGHT, _FARTHEST_MACHINE = 0.03, 6.0
#: The weight of a neighbour's measured gain beside the prediction, and the distance that halves it.
_TRUST, _HALVING = 0.5, 0.16


@cache
def seed_nests() -> tuple[NestRecord, ...]:
    return files.load(SEED_NESTS).nests


class Experience:
    def __init__(self, nests: Sequence[NestRecord], model: Model) -> None:
        self.nests, self.model = tuple(nests), model
        described = [each.features for each in nests]
        self._raw, self._vectors = model.standardized(described), model.embed(described)
        self._heard: Sequence[tuple[float, NestRecord]] = ()

    def hearing(self, heard: Sequence[tuple[float, NestRecord]]) -> Experience:
        """With a server's neighbours of one nest and their distances, whose advice goes first."""
        result = copy.copy(self)
        result._heard = heard
        return result

    @classmethod
    def gather(cls, notebook: Notebook) -> Experience:
        """The user's store beside the seed, with the user's model if one has been trained."""
        nests, weights = (*notebook.nests(), *seed_nests()), notebook.model()
        try:
            if weights:
                return cls(nests, Model.loads(weights))
        except ValueError as error:
            warnings.warn(f"the store's model is not used: {error}", RuntimeWarning, 1)
        return cls(nests, Model.loads(SEED_MODEL.read_bytes()))

    def neighbours(self, nest: NestRecord) -> list[tuple[float, NestRecord]]:
        """The nearest first, with their distances; none if this nest is unlike all of them."""
        raw = np.linalg.norm(self._raw - self.model.standardized([nest.features]), axis=1)
        machines = np.array([each.machine.distance(nest.machine) for each in self.nests])
        is_near = machines <= _FARTHEST_MACHINE
        if not (is_near & (raw <= self.model.reach)).any():
            return []
        gaps = np.linalg.norm(self._vectors - self.model.embed([nest.features]), axis=1)
        gaps = gaps + MACHINE_WEIGHT * machines
        order = [int(n) for n in np.argsort(gaps, kind="stable") if is_near[n]]
        return [(float(gaps[n]), self.nests[n]) for n in order]

    def prior(self, nest: NestRecord) -> Callable[[Sequence[Choices]], Floats] | None:
        """Predicts the logarithms of speedups, unless the nest is unlike all others."""
        return partial(self.model.predict, nest.features) if self.neighbours(nest) else None

    def advise(self, nest: NestRecord, space: Space, count: int) -> list[Choices]:
        """The winners of this very nest first, and then those of its neighbours, adapted to it."""
        own = [each for each in self.nests if each.key == nest.key]
        tried = [t.choices for each in own for t in each.trials if t.choices is not None]
        told = (each for _, each in self._heard if each.key == nest.key)
        advice = [c for each in told for c, _ in offers(each, nest, space) if c not in tried]
        advice += (choices for each in own for choices, _ in offers(each, nest, space))
        del advice[count:]
        for neighbours in (self._heard, self.neighbours(nest)):
            others = [(gap, each) for gap, each in neighbours if each.key != nest.key]
            advice += self._borrow(nest, space, others, tried + advice, count - len(advice))
        return advice

    def _borrow(
        self,
        nest: NestRecord,
        space: Space,
        neighbours: Sequence[tuple[float, NestRecord]],
        tried: Sequence[Choices],
        count: int,
    ) -> list[Choices]:
        evidence: dict[str, tuple[Choices, float]] = {}
        heard = 0
        for gap, neighbour in neighbours:
            offered = offers(neighbour, nest, space)
            for choices, gain in offered:
                name = repr(sorted(choices.items()))
                support = gain * 0.5 ** (gap / _HALVING)
                if choices not in tried and support >= evidence.get(name, ({}, 0.0))[1]:
                    evidence[name] = choices, support
            if (heard := heard + bool(offered)) == _NEIGHBOURS:
                break
        if not evidence:
            return []
        pool = [choices for choices, _ in evidence.values()]
        supports = np.array([support for _, support in evidence.values()])
        return diverse(pool, self.model.predict(nest.features, pool) + _TRUST * supports, count)


def best_winners(nest: NestRecord) -> list[Trial]:
    return [each for each in nest.winners if each.gain >= _LEAST_GAIN][:_WINNERS]


def offers(source: NestRecord, nest: NestRecord, space: Space) -> list[tuple[Choices, float]]:
    """The best winners of one nest in the space of another, with the logarithms of their gains."""
    found: list[tuple[Choices, float]] = []
    for trial in best_winners(source):
        choices = adapted(trial.choices or {}, source, nest, space)
        if choices and all(choices != other for other, _ in found):
            found.append((choices, math.log(trial.gain) * len(choices) / len(trial.choices or ())))
    return found


def adapted(choices: Choices, source: NestRecord, nest: NestRecord, space: Space) -> Choices:
    """Keep what the nest has a place for. Tiles scale with the caches and the size of elements."""
    result: dict[str, Value] = {}
    for name, value in choices.items():
        if (choice := space.get(name)) is None:
            continue
        amounts = [each for each in choice.values if isinstance(each, int | float) and each > 0]
        if isinstance(value, int | float) and value > 0 and amounts:
            wanted = math.log2(value)
            if level := choice.cache:
                room = math.log2(nest.machine.cache(level) / source.machine.cache(level))
                room += source.features.get("itemsize", 3) - nest.features.get("itemsize", 3)
                wanted += room
            value = min(amounts, key=lambda each: abs(math.log2(each) - wanted))
        if value in choice.values:
            result[name] = value
    return space.named(space.points([result])[0].tolist())


def diverse(pool: Sequence[Choices], scores: Floats, count: int) -> list[Choices]:
    """The best first. Each lowers the scores of those like it, which would fail for its reasons."""
    chosen: list[Choices] = []
    left = scores - min(float(scores.min()), 0) + 1e-6
    for _ in range(min(count, len(pool))):
        best = int(np.argmax(left))
        chosen.append(pool[best])
        left = left * np.array([1 - 0.6 * _likeness(pool[best], each) for each in pool])
        left[best] = -1
    return chosen


def _likeness(first: Choices, second: Choices) -> float:
    shared = sum(1 if first[name] == second[name] else 0.5 for name in first.keys() & second.keys())
    return shared / len(first.keys() | second.keys())
