"""What Prometheus reads."""

from __future__ import annotations

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from docc_server.store.opening import Store


class Metrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store
        self.registry = own = CollectorRegistry()
        self.requests = Counter("docc_requests", "Requests.", ["route", "status"], registry=own)
        self.seconds = Histogram("docc_request_seconds", "Their times.", ["route"], registry=own)
        self.answers = Counter("docc_answers", "Nests asked about.", ["outcome"], registry=own)
        own.register(self)

    def collect(self) -> Iterator[Metric]:
        nests, trials = self._store.records.totals()
        yield GaugeMetricFamily("docc_nests", "Nests in the store.", nests)
        yield GaugeMetricFamily("docc_trials", "Trials in the store.", trials)
        version = self._store.models.latest()[0]
        yield GaugeMetricFamily("docc_model_version", "The embedding model in use.", version)
        jobs = GaugeMetricFamily("docc_jobs", "The farm's jobs.", labels=["machine", "state"])
        for labels, count in self._store.jobs.totals().items():
            jobs.add_metric(labels, count)
        yield jobs


class Counting:
    """Middleware. It labels by a route's pattern, so that callers cannot make up labels."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status = time.perf_counter(), 500

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, sending)
        finally:
            if scope["type"] == "http":
                route = getattr(scope.get("route"), "path", "none")
                self._metrics.requests.labels(route, status).inc()
                self._metrics.seconds.labels(route).observe(time.perf_counter() - start)
