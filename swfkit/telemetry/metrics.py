"""A worker's facts and state, as OpenTelemetry metrics."""

from __future__ import annotations

import collections
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeAlias

from swfkit.errors import ConfigurationError
from swfkit.protocol import limits
from swfkit.telemetry.extra import importing_otel
from swfkit.worker.observer import ActivityReport, Observer, WorkerStatus

if TYPE_CHECKING:
    from opentelemetry.metrics import CallbackOptions, Histogram, MeterProvider, Observation
    from prometheus_client import CollectorRegistry

    from swfkit.worker import Worker
    from swfkit.worker.deciding import DecisionReport

Readings: TypeAlias = Iterable[tuple[dict[str, str], int]]

_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 5, 15, 30, 60, 300, 900, 3600)
_EVENTS = (25, 100, 250, 1_000, 2_500, 5_000, limits.HISTORY_EVENTS_ADVISED, 15_000, 20_000)

_GAUGES: dict[str, tuple[str, Callable[[WorkerStatus], Readings]]] = {
    "slots.used": (
        "Tasks in hand",
        lambda s: [({"kind": "activity"}, s.activities), ({"kind": "decision"}, s.decisions)],
    ),
    "slots.limit": (
        "The most tasks in hand at once",
        lambda s: [({"kind": "activity"}, s.max_activities), ({"kind": "decision"}, s.max_decisions)],
    ),
    # Not by task list: each process has one with a random name, which would make series without end.
    "polls.open": ("Open long polls", lambda s: [({"kind": p.kind}, p.open_polls) for p in s.pollers]),
    "pollers.failing": (
        "Task lists whose last poll failed",
        lambda s: [({"kind": p.kind}, int(p.state == "failing")) for p in s.pollers],
    ),
    "cache.runs": ("Runs kept in memory", lambda s: [({}, s.cached_runs)]),
}


class Metrics(Observer):
    """Records what a worker does: `Worker(app, client, observer=Metrics())`.

    With a `meter_provider`, metrics go to its exporters. Without one they are kept for `prometheus()`,
    and nothing global is touched.
    """

    def __init__(self, meter_provider: MeterProvider | None = None) -> None:
        self._registry: CollectorRegistry | None = None
        if meter_provider is None:
            with importing_otel("Metrics"):
                from opentelemetry.exporter.prometheus import PrometheusMetricReader
                from opentelemetry.sdk import metrics as sdk
                from prometheus_client import CollectorRegistry

            self._registry = CollectorRegistry()
            reader = PrometheusMetricReader(registry=self._registry, scope_info_enabled=False)
            meter_provider = sdk.MeterProvider([reader], shutdown_on_exit=False)
        self._provider = meter_provider
        meter = meter_provider.get_meter("swfkit")

        def histogram(name: str, about: str, unit: str = "s") -> Histogram:
            bounds = _SECONDS if unit == "s" else _EVENTS
            return meter.create_histogram(
                f"swfkit.{name}", unit, about, explicit_bucket_boundaries_advisory=bounds
            )

        self._activity_time = histogram("activity.duration", "Attempts, by outcome")
        self._activity_queue = histogram("activity.queue", "From scheduling to the start of an attempt")
        self._decision_time = histogram("decision.duration", "Decision tasks, by outcome")
        self._decision_queue = histogram("decision.queue", "From scheduling to the start of a decision task")
        self._history = histogram("history.events", "The history's length at each decision task", "{event}")
        self._blocked = histogram("loop.blocked", "Times that the event loop was blocked")
        self._lookups = meter.create_counter("swfkit.cache.lookups", description="Decision tasks, by result")
        self._retries = meter.create_counter("swfkit.call.retries", description="Failed tries of SWF calls")
        self._workers: list[weakref.ref[Worker]] = []
        for name, (about, read) in _GAUGES.items():
            meter.create_observable_gauge(f"swfkit.{name}", [self._gauge(read)], description=about)

    def watch(self, worker: Worker) -> None:
        """Report the worker's slots, polls and cache too. `serve_status` calls this."""
        others = [known for known in self._workers if known() not in (None, worker)]
        # Replaced and not changed, since exporters read it from their own threads.
        self._workers = [*others, weakref.ref(worker)]

    def prometheus(self) -> bytes:
        """The metrics in Prometheus's text format."""
        if self._registry is None:
            raise ConfigurationError(
                "These Metrics go to a meter provider's own exporters. To serve them, use Metrics()."
            )
        from prometheus_client import generate_latest

        return generate_latest(self._registry)

    def activity_finished(self, report: ActivityReport) -> None:
        where = {"activity": report.activity, "task_list": report.task_list or ""}
        self._activity_time.record(report.seconds, {**where, "outcome": report.outcome})
        if report.queue_seconds is not None:
            self._activity_queue.record(max(0, report.queue_seconds), where)

    def decision_finished(self, report: DecisionReport) -> None:
        where = {"workflow": report.workflow}
        self._decision_time.record(report.seconds, {**where, "outcome": report.outcome})
        self._decision_queue.record(max(0, report.queue_seconds), where)
        self._history.record(report.events, where)
        self._lookups.add(1, {"result": report.cache})

    def call_retried(self, operation: str, *, throttled: bool) -> None:
        self._retries.add(1, {"operation": operation, "cause": "throttled" if throttled else "failed"})

    def loop_blocked(self, activity: str | None, seconds: float) -> None:
        self._blocked.record(seconds, {"activity": activity or ""})

    def _gauge(
        self, read: Callable[[WorkerStatus], Readings]
    ) -> Callable[[CallbackOptions], Iterator[Observation]]:
        from opentelemetry.metrics import Observation

        def observe(_: CallbackOptions) -> Iterator[Observation]:
            totals: collections.Counter[tuple[tuple[str, str], ...]] = collections.Counter()
            for worker in filter(None, (known() for known in self._workers)):
                for labels, value in read(worker.status()):
                    totals[tuple(labels.items())] += value
            for key, total in totals.items():
                yield Observation(total, dict(key))

        return observe
