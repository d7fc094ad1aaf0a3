"""Bayesian optimization in the manner of BaCO.

One Gaussian process models the gain, and a second the chance that a candidate fails. The next
candidates are those with the most expected improvement, weighted by their chance to work.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from docc.choices import Choices
from docc_tune.blas import one_blas_thread
from docc_tune.search.process import Floats, GaussianProcess
from docc_tune.search.space import Points, Space

#: So many candidates are drawn before there is a model.
_FIRST = 4
#: The model is fitted to at most so many trials, the best and the latest.
_MOST_TRIALS = 120
_DRAWS = 400
#: The prior starts with the credit of one right prediction of this gain.
_CREDIT = 0.1


class BayesianSearch:
    """`prior` predicts the logarithms of speedups, if something is known of similar nests."""

    def __init__(
        self,
        space: Space,
        seed: int = 0,
        prior: Callable[[Sequence[Choices]], Floats] | None = None,
    ) -> None:
        self._space, self._random, self._prior = space, np.random.default_rng(seed), prior
        self._seen: list[tuple[Choices, float | None]] = [({}, 1.0)]

    def tell(self, choices: Choices, speedup: float | None) -> None:
        """None stands for a failure."""
        self._seen.append((choices, speedup))

    @one_blas_thread()
    def ask(self, count: int) -> list[Choices]:
        """Fewer, or none, if the space holds little that is new."""
        space = self._space
        if not space.choices:
            return []
        worked = [(choices, _score(speedup)) for choices, speedup in self._seen if speedup]
        ranked = sorted(worked, key=lambda each: -each[1])
        if len(self._seen) <= _FIRST:
            pool = self._pool(space.points([{}]), [0.15])
            return [space.named(each) for each in self._random.permutation(pool)[:count]]
        if len(worked) > _MOST_TRIALS:
            worked = ranked[: _MOST_TRIALS // 2] + worked[-_MOST_TRIALS // 2 :]
        leaders = space.points([{}, *(choices for choices, _ in ranked[:1] * 2 + ranked[:3])])
        pool = self._pool(leaders, [0.0, 0.1, 0.25, 0.6])
        points, scores = space.points(c for c, _ in worked), np.array([s for _, s in worked])
        expected, ahead = self._expected(points), self._expected(pool)
        trust = _trust(expected, scores)
        expected, ahead = trust * expected, trust * ahead
        model = GaussianProcess(space.choices, points, scores - expected)
        best = float((model.predict(points)[0] + expected).max())
        chances, chosen = self._chances(pool), []
        for _ in range(min(count, len(pool))):
            mean, spread = model.predict(pool)
            pick = int(np.argmax((_improvement(mean + ahead - best, spread) + 1e-12) * chances))
            chosen.append(space.named(pool[pick]))
            chances[pick] = -1
            model.believe(pool[pick : pick + 1])
        return chosen

    def _pool(self, around: Points, rates: Sequence[float]) -> Points:
        space = self._space
        drawn = [space.sample(self._random, _DRAWS, around, rate) for rate in rates]
        tried = {tuple(each) for each in space.points(c for c, _ in self._seen).tolist()}
        fresh = {tuple(each) for each in np.vstack(drawn).tolist()} - tried
        pool = np.array(sorted(fresh), np.int64).reshape(-1, len(space.choices))
        return pool[space.is_new(pool)]

    def _expected(self, points: Points) -> Floats:
        if self._prior is None or not len(points):
            return np.zeros(len(points))
        return self._prior([self._space.named(each) for each in points.tolist()])

    def _chances(self, pool: Points) -> Floats:
        seen = self._seen[-_MOST_TRIALS:]
        outcomes = np.array([speedup is not None for _, speedup in seen], float)
        if outcomes.all() or not len(pool):
            return np.ones(len(pool))
        points = self._space.points(choices for choices, _ in seen)
        mean, _ = GaussianProcess(self._space.choices, points, outcomes).predict(pool)
        return np.clip(mean, 0.02, 1) ** 2


def _score(speedup: float) -> float:
    """Among slow candidates it matters little which is slower."""
    gain = math.log(speedup)
    return gain if gain > 0 else -math.log1p(-3 * gain) / 3


def _trust(expected: Floats, scores: Floats) -> float:
    """How much of the prior has come true, from 0 to 1. It may be from another kind of machine."""
    slope = (expected @ scores + _CREDIT**2) / (expected @ expected + _CREDIT**2)
    return float(np.clip(slope, 0, 1))


def _improvement(lead: Floats, spread: Floats) -> Floats:
    z = lead / spread
    below = 0.5 * np.vectorize(math.erfc, otypes=[float])(-z / math.sqrt(2))
    result: Floats = lead * below + spread * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return result
