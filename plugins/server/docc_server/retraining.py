"""Training a new model, which replaces the old one only if it is better on held-out nests."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from functools import cache

import numpy as np

from docc_server.store.opening import Store
from docc_tune.learning.network import Model
from docc_tune.learning.training import outcome, train
from docc_tune.learning.transfer import seed_nests
from docc_tune.store.records import NestRecord

#: The latest so many nests are used. A verdict needs so many normal forms among those held out.
_MOST_NESTS, _LEAST_FORMS = 5000, 4
#: The new error must be this much of the old one or less.
_BETTER = 0.98


def retrain(store: Store) -> str:
    """Gives the outcome in words."""
    nests = [n for n in store.records.latest(_MOST_NESTS) if any(t.choices for t in n.trials)]
    tested = [each for each in nests if is_held_out(each)]
    if (forms := len({each.form for each in tested})) < _LEAST_FORMS:
        return f"the model stays: {forms} kinds of nest are held out, and {_LEAST_FORMS} are needed"
    with store.database.reading() as db:
        old = store.models.current(db)
    known = {each.key: each for each in (*seed_nests(), *nests)}
    new = train([each for each in known.values() if not is_held_out(each)])
    before, after = error(old.model, tested), error(new, tested)
    note = f"an error of {after:.3f} after {before:.3f}, on {len(tested)} held-out nests"
    if after <= _BETTER * before and store.models.replace(old, new, note):
        return f"model {old.version + 1} is in use, with {note}"
    return f"the model stays: a new one had {note}"


def is_held_out(nest: NestRecord) -> bool:
    """One normal form in five, and none of the seed's: no model in use has learnt from it."""
    return zlib.crc32(nest.form.encode()) % 5 == 0 and nest.form not in _seed_forms()


@cache
def _seed_forms() -> frozenset[str]:
    return frozenset(each.form for each in seed_nests())


def error(model: Model, nests: Sequence[NestRecord]) -> float:
    """How far the predicted logarithms of speedups are off. Each nest counts the same."""

    def own(nest: NestRecord) -> float:
        trials = [each for each in nest.trials if each.choices]
        predicted = model.predict(nest.features, [each.choices or {} for each in trials])
        return float(np.abs(predicted - [outcome(each) for each in trials]).mean())

    return sum(map(own, nests)) / len(nests)
