"""The routes for jobs."""

import json
from typing import Annotated

from fastapi import HTTPException, Query

from docc.errors import CompileError
from docc_sdk.native.cache import digest
from docc_server.api import schemas
from docc_server.api.recipes import descriptor
from docc_server.api.routing import TheStore, router
from docc_server.farm.admission import admit
from docc_server.store.jobs import State

reading, writing, administration = router("read"), router("write"), router("admin")


@writing.post("/v1/jobs")
def submit_job(given: schemas.Problem, store: TheStore) -> schemas.Submitted:
    """Offer a nest to the farm. It is queued once for each kind of machine."""
    problem = given.model_dump(exclude={"machine", "problem"})
    try:
        name = admit(problem).name
    except CompileError as error:
        raise HTTPException(422, error.message) from None
    key = given.problem or digest(json.dumps(problem, sort_keys=True))[:16]
    new = store.jobs.submit(key, name, problem, descriptor(given.machine))
    return schemas.Submitted(new=new, problem=key)


@reading.get("/v1/jobs")
def jobs(
    store: TheStore,
    state: State | None = None,
    count: Annotated[int, Query(ge=1, le=1000)] = 100,
    skipped: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[schemas.Job]:
    """Running jobs first, then the waiting ones in their order, then the latest to end."""
    return [schemas.Job(**each._asdict()) for each in store.jobs.all(state, count, skipped)]


@administration.post("/v1/jobs/retry")
def retry_job(place: schemas.JobPlace, store: TheStore) -> schemas.Job:
    """Queue a job that has ended once more."""
    if job := store.jobs.retry(place.problem, place.machine):
        return schemas.Job(**job._asdict())
    raise HTTPException(404, "there is no such job")
