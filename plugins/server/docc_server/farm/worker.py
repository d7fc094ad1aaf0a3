"""A worker: procrastinate runs the queue of this kind of machine, and the periodic training."""

from __future__ import annotations

import asyncio
import logging
import signal
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import procrastinate
from attrs import frozen
from procrastinate.exceptions import ProcrastinateException
from procrastinate.jobs import Job, Status

from docc_server.farm.job import Crashed, Limits, Refused, machine_to_itself, patiently, run_job
from docc_server.retraining import retrain
from docc_server.store.database import Unavailable
from docc_server.store.opening import Store
from docc_server.store.postgres import TUNING
from docc_tune.machines import this_machine
from docc_tune.text import printable

#: How often a job is tried, and the seconds before the second retry. The first is at once.
ATTEMPTS, _BACKOFF = 4, 5
_TRAINING, _SHARED_QUEUE = "docc.train", "training"
_log = logging.getLogger("docc.worker")


@frozen
class Schedule:
    #: A worker that has shown no sign of life for so many seconds is taken for dead.
    stalled: float
    #: When the model is trained, as cron writes it. With "" this worker does not train.
    training: str
    #: Whether to stop when no job is ready.
    drains: bool


class _Retrying(procrastinate.BaseRetryStrategy):
    def get_retry_decision(
        self, *, exception: BaseException, job: Job
    ) -> procrastinate.RetryDecision | None:
        if isinstance(exception, asyncio.CancelledError):  # The worker is stopping.
            return procrastinate.RetryDecision(retry_in={"seconds": 0})
        if isinstance(exception, Refused) or job.attempts + 1 >= ATTEMPTS:
            return None
        return procrastinate.RetryDecision(retry_in={"seconds": _BACKOFF * job.attempts**2})


class Worker:
    def __init__(self, store: Store, address: str, limits: Limits, schedule: Schedule) -> None:
        self._store, self._limits, self._schedule = store, limits, schedule
        self.machine = this_machine()
        connector = procrastinate.PsycopgConnector(
            conninfo=address, min_size=1, max_size=3, timeout=5, reconnect_timeout=5
        )
        self._app = app = procrastinate.App(connector=connector)
        app.task(name=TUNING, retry=_Retrying(), pass_context=True)(self._tune)
        #: The jobs that have ended here since the last look at the queue, and those before.
        self._ended: list[Job] = []
        self._overdue: list[Job] = []
        self._queues = [self.machine.key]
        if schedule.training:
            training = app.task(name=_TRAINING, queue=_SHARED_QUEUE, queueing_lock=_TRAINING)
            app.periodic(cron=schedule.training)(training(self._train))
            self._queues.append(_SHARED_QUEUE)

    async def run(self) -> None:
        """Until a signal, which hands the current job back. A lost database is waited for."""
        serving = asyncio.create_task(self._serve())
        for each in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(each, serving.cancel)
        with suppress(asyncio.CancelledError):
            await serving

    async def _serve(self) -> None:
        while True:
            try:
                queued = await patiently(partial(self._store.jobs.register, self.machine))
                _log.info(
                    "working for %s (%s); %d new jobs", self.machine, self.machine.key, queued
                )
                async with self._app.open_async():
                    await self._work()
                if self._schedule.drains:
                    return
            except ProcrastinateException as error:
                _log.warning("the database is out of reach: %s", error.__cause__ or error)
            if (task := asyncio.current_task()) and task.cancelling():
                return
            await asyncio.sleep(1)

    async def _work(self) -> None:
        stalled = self._schedule.stalled
        await self._recover()
        watching = asyncio.create_task(self._watch())
        try:
            await self._app.run_worker_async(
                queues=self._queues,
                concurrency=1,
                wait=not self._schedule.drains,
                install_signal_handlers=False,
                update_heartbeat_interval=stalled / 4,
                stalled_worker_timeout=stalled,
                shutdown_graceful_timeout=0,
            )
        finally:
            watching.cancel()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(self._schedule.stalled / 4)
            with suppress(ProcrastinateException, Unavailable):
                await self._recover()
                await asyncio.to_thread(self._store.jobs.touch, self.machine)

    async def _recover(self) -> None:
        """Queue the jobs of dead workers again, unless they have been the death of too many."""
        manager = self._app.job_manager
        lost = [*await manager.get_stalled_jobs(seconds_since_heartbeat=self._schedule.stalled)]
        for ended in self._overdue:  # The database may have missed that one has ended.
            found = await manager.list_jobs_async(id=ended.id, status="doing")
            lost += (each for each in found if each.attempts == ended.attempts)
        self._overdue, self._ended = self._ended, []
        for job in lost:
            with suppress(ProcrastinateException):  # Another worker was faster.
                if job.task_name == TUNING and job.attempts + 1 < ATTEMPTS:
                    await manager.retry_job(job, datetime.now(UTC))
                    _log.info("job %s is queued again: its worker has died", job.id)
                else:
                    await manager.finish_job(job, Status.FAILED, delete_job=False)

    async def _tune(self, context: procrastinate.JobContext, problem: str) -> None:
        explain = partial(self._store.jobs.explain, problem, self.machine.key)
        _log.info("tuning %s", printable(problem))
        try:
            outcome = await run_job(self._store, problem, self._limits)
            _log.info("%s", printable(f"{problem}: {outcome}"))
            await patiently(partial(explain, outcome))
        except (Refused, Crashed, OSError) as error:
            _log.warning("%s", printable(f"{problem} has failed: {error}"))
            await patiently(partial(explain, str(error)))
            raise
        finally:
            self._ended.append(context.job)

    async def _train(self, timestamp: int) -> None:
        async with machine_to_itself(self._limits.lock):
            _log.info("%s", await asyncio.to_thread(retrain, self._store))
