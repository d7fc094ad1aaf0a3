"""The routes for recipes, measurements and the model."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse

from docc_server.api import schemas
from docc_server.api.routing import TheStore, router
from docc_server.store.records import SEARCHED_TRIALS, Found
from docc_tune.machines import Descriptor
from docc_tune.sharing.asking import NEAR
from docc_tune.store.coding import decode, encode
from docc_tune.store.records import Contents

reading, writing = router("read"), router("write")

_After = Annotated[str, Query(max_length=200, pattern=schemas.KEY_PATTERN)]
_Count = Annotated[int, Query(ge=1, le=500)]
_BINARY = "application/octet-stream"


@reading.post("/v1/recipes/query", response_model=schemas.Answers)
def query(asked: schemas.Query, store: TheStore, request: Request) -> Response:
    """The winners of each nest and of its neighbours. A miss moves the nest's job ahead."""
    machine = descriptor(asked.machine)
    used = descriptor(asked.used) if asked.used else machine
    nests = [(each.key, each.features) for each in asked.nests]
    with store.database.reading() as db:
        found = store.records.find(db, nests, used, asked.target, asked.count)
        missed = {
            each.problem or ""
            for each, known in zip(asked.nests, found, strict=True)
            if known.trials < SEARCHED_TRIALS
        } - {""}
        is_done = store.jobs.known(db, [*missed], machine) if missed else {}
    if waiting := [key for key, done in is_done.items() if not done]:
        store.jobs.note_misses(waiting, machine)
    answers = []
    for each, known in zip(asked.nests, found, strict=True):
        outcome = _outcome(known, is_done.get(each.problem or "", False))
        request.app.state.metrics.answers.labels(outcome).inc()
        answers.append(_answer(known, outcome, each.problem in missed - is_done.keys()))
    return Response(f'{{"answers":{_array(answers)}}}', media_type="application/json")


@writing.post("/v1/measurements")
def add_measurements(given: schemas.Measurements, store: TheStore) -> schemas.Receipt:
    """Keep all of them or none. They are on disk before the answer, and none is kept twice."""
    try:
        contents = decode(given.model_dump(), Contents)
    except ValueError as error:
        raise HTTPException(422, str(error)) from None
    return schemas.Receipt(new=store.records.add(contents))


@reading.get("/v1/measurements", response_model=schemas.NestPage)
def measurements(store: TheStore, after: _After = "", count: _Count = 100) -> Any:
    """All nests with all their trials, a page at a time."""
    nests, following = store.records.nests_after(after, count)
    return JSONResponse({"nests": list(map(encode, nests)), "next": following})


@reading.get("/v1/verdicts", response_model=schemas.VerdictPage)
def verdicts(store: TheStore, after: _After = "", count: _Count = 100) -> Any:
    """The verdicts that `docc db push` has brought. Queries do not use them."""
    found, following = store.records.verdicts_after(after, count)
    return JSONResponse({"verdicts": list(map(encode, found)), "next": following})


@reading.get("/v1/model", response_class=Response, responses={200: {"content": {_BINARY: {}}}})
def model(store: TheStore) -> Response:
    """The current embedding model, as a docc-model file. The ETag is its version."""
    version, weights, _ = store.models.latest()
    return Response(weights, media_type=_BINARY, headers={"ETag": f'"{version}"'})


def descriptor(machine: schemas.Machine) -> Descriptor:
    return Descriptor(**{**machine.model_dump(), "caches": tuple(machine.caches)})


def _outcome(found: Found, is_done: bool) -> schemas.Outcome:
    if is_done or found.trials >= SEARCHED_TRIALS:
        return "searched"
    return "similar" if found.neighbours and found.neighbours[0].distance <= NEAR else "unknown"


def _answer(found: Found, outcome: schemas.Outcome, is_wanted: bool) -> str:
    neighbours = [f'{{"distance":{n.distance:.6g},"nest":{n.summary}}}' for n in found.neighbours]
    return (
        f'{{"outcome":"{outcome}","is_wanted":{str(is_wanted).lower()},'
        f'"own":{found.own or "null"},"neighbours":{_array(neighbours)}}}'
    )


def _array(items: Sequence[str]) -> str:
    return f"[{','.join(items)}]"
