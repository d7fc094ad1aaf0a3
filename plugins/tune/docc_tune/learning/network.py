"""The network that embeds nests. It needs only NumPy.

One tower maps a nest's features to a vector, and another maps a candidate's choices. Their dot
product predicts the logarithm of the speedup, so nests with close vectors like the same recipes.
Several such pairs, trained from different starts, are averaged.
"""

from __future__ import annotations

import io
import json
import math
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from docc.choices import Choices, Value

Floats: TypeAlias = NDArray[np.float64]

FORMAT, VERSION = "docc-model", 1
#: A feature is cut off at so many standard deviations.
_FARTHEST = 4.0


@frozen(eq=False)
class Model:
    features: tuple[str, ...]
    #: What the second tower sees of choices; `tokens` makes them.
    vocabulary: tuple[str, ...]
    #: By name: the features' mean and scale; for each tower its layers, with the members of the
    #: average along the first axis; the metric of the embedding; and the `reach`.
    weights: Mapping[str, Floats]

    @property
    def reach(self) -> float:
        """How far a nest's standardized features may be from those of its nearest neighbour."""
        return float(self.weights["reach"])

    def standardized(self, nests: Sequence[Mapping[str, float]]) -> Floats:
        rows = [[each.get(name, 0.0) for name in self.features] for each in nests]
        raw = np.array(rows).reshape(len(nests), len(self.features))
        scaled: Floats = (raw - self.weights["mean"]) / self.weights["scale"]
        return scaled.clip(-_FARTHEST, _FARTHEST)

    def encoded(self, candidates: Sequence[Choices]) -> Floats:
        columns = {token: number for number, token in enumerate(self.vocabulary)}
        rows = np.zeros((len(candidates), len(columns)))
        for row, choices in zip(rows, candidates, strict=True):
            for token, amount in tokens(choices).items():
                if token in columns:
                    row[columns[token]] = amount
        return rows

    def embed(self, nests: Sequence[Mapping[str, float]]) -> Floats:
        """The distance of two vectors is in proportion to how their predicted gains differ."""
        vectors = tower(self.weights, "nest", self.standardized(nests))[1]
        result: Floats = np.hstack(list(vectors)) @ self.weights["metric"]
        return result

    def predict(self, nest: Mapping[str, float], candidates: Sequence[Choices]) -> Floats:
        """The logarithms of the speedups."""
        vector = tower(self.weights, "nest", self.standardized([nest]))[1]
        effects = tower(self.weights, "choices", self.encoded(candidates))[1]
        result: Floats = (vector * effects).sum(axis=2).mean(axis=0)
        return result

    def dumps(self) -> bytes:
        names = {"features": self.features, "vocabulary": self.vocabulary}
        heading = json.dumps({"format": FORMAT, "version": VERSION, **names}).encode()
        arrays: dict[str, Any] = {
            name: each.astype(np.float32) for name, each in self.weights.items()
        }
        stream = io.BytesIO()
        np.savez_compressed(stream, heading=np.frombuffer(heading, np.uint8), **arrays)
        return stream.getvalue()

    @classmethod
    def loads(cls, data: bytes) -> Model:
        """Raises ValueError."""
        try:
            with np.load(io.BytesIO(data), allow_pickle=False) as file:
                heading = json.loads(file["heading"].tobytes())
                weights = {name: file[name].astype(float) for name in file if name != "heading"}
            if (heading["format"], heading["version"]) != (FORMAT, VERSION):
                raise ValueError(f"it is no {FORMAT} of version {VERSION}")
            model = cls(tuple(heading["features"]), tuple(heading["vocabulary"]), weights)
            if not math.isfinite(
                model.embed([{}]).sum() + model.predict({}, [{}])[0] + model.reach
            ):
                raise ValueError("its weights are not finite")
        except (LookupError, TypeError, OSError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(f"it cannot be read: {error}") from None
        return model


def tower(weights: Mapping[str, Floats], name: str, inputs: Floats) -> tuple[Floats, Floats]:
    """The hidden layer and the output, for each member and each row.

    The tower of the choices has no biases, so that the default's gain is 0 for every nest.
    """
    hidden = np.tanh(inputs @ weights[f"{name}.first"] + weights.get(f"{name}.bias", 0))
    return hidden, hidden @ weights[f"{name}.second"] + weights.get(f"{name}.offset", 0)


def tokens(choices: Choices) -> dict[str, float]:
    """For each choice that it is made, its value, and for a number its logarithm."""
    found: dict[str, float] = {}
    for name, value in choices.items():
        found[name] = found[f"{name}={value}"] = 1.0
        if _is_amount(value):
            assert isinstance(value, int | float)
            found[f"log {name}"] = math.log2(value) / 4
        elif isinstance(value, tuple) and value:
            found[f"innermost {len(value) - 1 - value[-1]}"] = 1.0
    return found


def _is_amount(value: Value) -> bool:
    return isinstance(value, int | float) and value > 0
