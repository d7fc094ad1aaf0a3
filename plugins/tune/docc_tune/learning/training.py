"""Fitting the network to measured trials, with Adam."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from docc.errors import CompileError
from docc_tune.blas import one_blas_thread
from docc_tune.learning.network import Floats, Model, tokens, tower
from docc_tune.store.records import NestRecord, Trial

_MEMBERS, _HIDDEN, _RANK, _EMBEDDING = 4, 48, 12, 24
_STEPS, _BATCH, _RATE, _DECAY = 1500, 192, 6e-3, 0.5
#: The share of the features that each step hides, so that no single one is relied on.
_DROPOUT = 0.4
#: What a failure counts as, and no slower candidate counts as worse: a loser costs only its trial.
_FLOOR = -0.1
#: An error beyond this grows linearly, since timings have outliers.
_HUBER = 0.15
#: Regularizing draws the predictions together. This undoes it for the embedding, since the
#: distance of similar nests and the weight of machines are the same for all stored models.
_SPREAD = 2.0


def outcome(trial: Trial) -> float:
    return max(math.log(trial.speedup), _FLOOR) if trial.speedup else _FLOOR


@one_blas_thread()
def train(
    nests: Sequence[NestRecord],
    seed: int = 0,
    steps: int = _STEPS,
    progress: Callable[[float], None] = lambda share: None,
) -> Model:
    rows = [
        (n, t.choices, outcome(t)) for n, nest in enumerate(nests) for t in nest.trials if t.choices
    ]
    if len({number for number, _, _ in rows}) < 2:
        raise CompileError("training needs trials on at least two nests", remedy="Run `docc tune`.")
    owners, candidates, outcomes = zip(*rows, strict=True)
    random = np.random.default_rng(seed)
    model = _untrained(
        nests, Counter(token for each in candidates for token in tokens(each)), random
    )
    inputs, choices = model.standardized([n.features for n in nests]), model.encoded(candidates)
    weights = {name: each for name, each in model.weights.items() if "." in name}
    owner, wanted = np.array(owners), np.array(outcomes)
    # A nest with many trials counts for more, but not in proportion. Winners matter most.
    chances = (1 + 2 * (wanted > 0.05)) / np.sqrt(np.bincount(owner)[owner])
    draws = random.choice(len(rows), (steps, _MEMBERS, _BATCH), p=chances / chances.sum())
    means = {name: np.zeros_like(each) for name, each in weights.items()}
    squares = {name: np.zeros_like(each) for name, each in weights.items()}
    for step, batch in enumerate(draws, 1):
        seen = inputs[owner[batch]]
        seen = seen * (random.random(seen.shape, np.float32) > _DROPOUT) / (1 - _DROPOUT)
        rate = _RATE * min(step / 50, 1) * (1 - step / (steps + 1))
        for name, gradient in _gradients(weights, seen, choices[batch], wanted[batch]).items():
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += 0.01 * (gradient**2 - squares[name])
            scale = np.sqrt(squares[name] / (1 - 0.99**step)) + 1e-8
            weights[name] -= rate * (means[name] / scale + _DECAY * weights[name])
        progress(step / steps)
    extras = {"metric": _metric(model, inputs, choices), "reach": _reach(nests, inputs)}
    return Model(model.features, model.vocabulary, {**model.weights, **extras})


def _untrained(
    nests: Sequence[NestRecord], counts: Counter[str], random: np.random.Generator
) -> Model:
    names = sorted({name for each in nests for name in each.features})
    raw = np.array([[each.features.get(name, 0.0) for name in names] for each in nests])
    vocabulary = sorted(counts)

    def layer(inputs: int, outputs: int, gain: float) -> Floats:
        return random.normal(0, gain / math.sqrt(inputs), (_MEMBERS, inputs, outputs))

    weights = {
        "mean": raw.mean(axis=0),
        "scale": np.maximum(raw.std(axis=0), 0.25),
        "nest.first": layer(len(names), _HIDDEN, 0.5),
        "nest.bias": np.zeros((_MEMBERS, 1, _HIDDEN)),
        "nest.second": layer(_HIDDEN, _RANK, 0.3),
        "nest.offset": np.full((_MEMBERS, 1, _RANK), 0.1),
        "choices.first": layer(len(vocabulary), _HIDDEN, 1.0),
        "choices.second": layer(_HIDDEN, _RANK, 0.5),
    }
    return Model(tuple(names), tuple(vocabulary), weights)


def _gradients(
    weights: dict[str, Floats], nests: Floats, choices: Floats, wanted: Floats
) -> dict[str, Floats]:
    inputs = {"nest": nests, "choices": choices}
    layers = {name: tower(weights, name, each) for name, each in inputs.items()}
    errors = (layers["nest"][1] * layers["choices"][1]).sum(axis=2) - wanted
    pull = np.clip(errors, -_HUBER, _HUBER)[..., None] / errors.shape[1]
    gradients = {}
    for name, other in (("nest", "choices"), ("choices", "nest")):
        hidden, outer = layers[name][0], pull * layers[other][1]
        inner = (outer @ weights[f"{name}.second"].swapaxes(1, 2)) * (1 - hidden**2)
        gradients[f"{name}.second"] = hidden.swapaxes(1, 2) @ outer
        gradients[f"{name}.first"] = inputs[name].swapaxes(1, 2) @ inner
        if name == "nest":
            gradients["nest.offset"] = outer.sum(axis=1, keepdims=True)
            gradients["nest.bias"] = inner.sum(axis=1, keepdims=True)
    return gradients


def _metric(model: Model, inputs: Floats, choices: Floats) -> Floats:
    """Weigh each direction by what it does to predictions, and keep those in which nests differ."""
    effects = np.hstack(list(tower(model.weights, "choices", choices)[1])) / _MEMBERS
    sizes, directions = np.linalg.eigh(effects.T @ effects / len(effects))
    weighted = directions * np.sqrt(np.maximum(sizes, 0))
    vectors = np.hstack(list(tower(model.weights, "nest", inputs)[1])) @ weighted
    result: Floats = _SPREAD * weighted @ np.linalg.eigh(np.cov(vectors.T))[1][:, -_EMBEDDING:]
    return result


def _reach(nests: Sequence[NestRecord], inputs: Floats) -> Floats:
    """A little more than nearly all nests are from the nearest of another kind."""
    kinds = np.array([each.family or each.form for each in nests])
    nearest = [
        np.linalg.norm(inputs[kinds != kind] - row, axis=1).min()
        for kind, row in list(zip(kinds, inputs, strict=True))[:: len(nests) // 500 + 1]
        if (kinds != kind).any()
    ]
    return np.array(1.25 * np.quantile(nearest or [0.0], 0.98))
