"""The page: machines, the queue, the best nests and a map. It has no script."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import jinja2
import numpy as np

from docc_server.store.database import Session, Vector, marks
from docc_server.store.jobs import STATES
from docc_server.store.opening import Store
from docc_tune.machines import Descriptor
from docc_tune.store.coding import from_text
from docc_tune.store.records import NestRecord
from docc_tune.text import describe_choices, duration, printable

#: The most machines, jobs and nests in the tables, and the most further nests on the map.
_ROWS, _DOTS = 50, 1000
#: The speedups at which a dot gets the next colour.
_GRADES = (1.2, 1.5, 2.0)


class Dot(NamedTuple):
    #: From 0 to 1.
    x: float
    y: float
    nest: NestRecord
    grade: int


def render(store: Store) -> str:
    with store.database.reading() as db:
        query = "SELECT key FROM nests WHERE best > 1 ORDER BY {} DESC LIMIT ?"
        best = [key for (key,) in db.run(query.format("best"), _ROWS)]
        shown = list(dict.fromkeys(best + [key for (key,) in db.run(query.format("time"), _DOTS)]))
        summaries = db.run(f"SELECT key, summary FROM nests WHERE key IN {marks(shown)}", *shown)
        dots = _dots(store.database.points(db, shown), dict(summaries))
        nests, machines = store.records.whole(db, best), _machines(db)
    version, _, note = store.models.latest()
    return _template().render(
        totals=store.records.totals(),
        model=(version, note),
        machines=machines,
        states=STATES,
        counts=store.jobs.totals(),
        jobs=store.jobs.all(count=_ROWS),
        nests=nests,
        listed={key: number for number, key in enumerate(best)},
        dots=dots,
        grades=_GRADES,
    )


def _machines(db: Session) -> list[tuple[str, Descriptor, float | None, int]]:
    rows = db.run(
        "SELECT key, record, worker_seen, (SELECT count(*) FROM nests WHERE machine = machines.key)"
        " FROM machines ORDER BY coalesce(worker_seen, 0) DESC, key LIMIT ?",
        _ROWS,
    )
    return [(key, from_text(text, Descriptor), seen, count) for key, text, seen, count in rows]


def _dots(vectors: Mapping[str, Vector], summaries: Mapping[str, str]) -> Sequence[Dot]:
    """Along the two directions in which the nests differ most. The best are drawn last."""
    if not vectors:
        return []
    centred = np.array(list(vectors.values()), float)
    centred -= centred.mean(axis=0)
    places = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    middle, extent = (places.min(axis=0) + places.max(axis=0)) / 2, np.ptp(places, axis=0)
    places = (places - middle) / np.maximum(extent, 1e-3) + 0.5
    nests = (from_text(summaries[key], NestRecord) for key in vectors)
    dots = (
        Dot(x, y, nest, sum(nest.winners[0].gain >= each for each in _GRADES))
        for (x, y), nest in zip(places.tolist(), nests, strict=True)
    )
    return sorted(dots, key=lambda each: each.grade)


def _ago(moment: float) -> str:
    seconds = max(time.time() - moment, 0)
    units = ((86400, "days"), (3600, "h"), (60, "min"))
    size, unit = next((each for each in units if seconds >= 2 * each[0]), (1, "s"))
    return f"{seconds // size:.0f} {unit} ago"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("docc_server.page", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "ago": _ago,
        "choices": describe_choices,
        "duration": duration,
        "text": lambda value: printable(str(value))[:300],
    }
    return environment.get_template("page.html.j2")
