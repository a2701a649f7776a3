"""What Prometheus can scrape. No label names a project or a stack."""

from collections.abc import Callable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from calor.model import IN_PROGRESS, Event


class Metrics:
    def __init__(self, busy: Callable[[], int]) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Gauge("calor_stacks_in_progress", "Stacks being worked on", registry=registry).set_function(busy)
        self._requests = Counter("calor_requests", "Requests", ("method", "route", "status"), registry=registry)
        self._seconds = Histogram("calor_request_seconds", "Time to answer", ("method", "route"), registry=registry)
        # Finding a labelled metric takes longer than counting with it.
        self._count_of, self._seconds_of = cache(self._requests.labels), cache(self._seconds.labels)
        self._operations = Counter("calor_operations", "Ended operations", ("action", "status"), registry=registry)
        self._webhooks = Counter("calor_webhook_events", "Events for event sinks", ("outcome",), registry=registry)
        self._calls = Counter("calor_cloud_requests", "Calls to the cloud", ("service", "method"), registry=registry)

    def call(self, service: str, method: str) -> None:
        self._calls.labels(service, method).inc()

    def request(self, method: str, route: str, status: int, seconds: float | None) -> None:
        self._count_of(method, route, status).inc()
        if seconds is not None:
            self._seconds_of(method, route).observe(seconds)

    def event(self, event: Event) -> None:
        if event.is_of_stack and event.stack_id == event.root_id and event.status != IN_PROGRESS:
            self._operations.labels(event.action, event.status).inc()

    def webhook(self, outcome: str) -> None:
        self._webhooks.labels(outcome).inc()

    def exposition(self) -> bytes:
        return generate_latest(self._registry)
