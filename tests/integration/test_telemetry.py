import collections
import socket
import subprocess
import sys

import aiohttp
import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode
from prometheus_client.parser import text_string_to_metric_families

import swfkit
from swfkit import activity, workflow
from swfkit.telemetry import Metrics, Tracing, serve_status
from swfkit.worker import ActivityReport
from tests.integration.wiretap import running, until, wiretap


@pytest.fixture
async def tap():
    with wiretap() as tap:
        yield tap


def shop(*middleware, inside=lambda: None):
    app = swfkit.App(domain="shop", middleware=middleware)

    @app.activity(retry=swfkit.Retry(initial=0))
    async def charge(card: str) -> None:
        if activity.info().attempt == 1:
            raise ValueError(card)

    @app.activity(local=True)
    def look_up() -> None:
        inside()

    @app.workflow
    async def ship() -> None:
        await look_up()

    @app.workflow
    async def order(card: str, again: bool) -> None:
        if again:
            await charge(card)
            workflow.continue_as_new(card, False)
        await ship()

    @app.workflow
    async def broken() -> None:
        raise KeyError("s3cret")

    return app, order, broken


@pytest.fixture
def traces():
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter.get_finished_spans


@pytest.mark.parametrize("cached_runs", [0, 10])
async def test_one_trace_has_one_span_for_each_task_however_often_it_is_replayed(tap, traces, cached_runs):
    provider, finished = traces
    tracer = provider.get_tracer("user")
    app, order, _ = shop(Tracing(provider), inside=lambda: tracer.start_span("query").end())
    with tracer.start_as_current_span("the worker's start-up"):
        async with tap.client(app) as client, running(client, max_cached_runs=cached_runs):
            with tracer.start_as_current_span("checkout"):
                await client.execute(order.options(id="order-1"), "s3cret", True)
            spans = {span.context.span_id: span for span in finished()}

    tasks = collections.Counter(
        run.run_id
        for run in tap.swf.runs()
        for event in tap.swf.history("shop", run.workflow_id, run.run_id)
        if event["eventType"] == "DecisionTaskStarted"
    )
    decisions = [span for span in spans.values() if span.name.startswith("workflow")]
    assert collections.Counter(span.attributes["swfkit.run_id"] for span in decisions) == tasks
    assert len({span.context.trace_id for span in spans.values()}) == 1
    assert {
        (span.name, spans[span.parent.span_id].name) for span in spans.values() if span.name != "checkout"
    } == {
        ("client start", "checkout"),
        ("client result", "checkout"),
        ("workflow order", "client start"),
        ("activity charge", "workflow order"),
        ("workflow order", "workflow order"),
        ("workflow ship", "workflow order"),
        ("activity look_up", "workflow ship"),
        ("query", "activity look_up"),
    }
    attempts = [span for span in spans.values() if span.name.startswith("activity")]
    assert [(s.name, s.attributes["swfkit.attempt"], s.attributes.get("error.type")) for s in attempts] == [
        ("activity charge", 1, "ValueError"),
        ("activity charge", 2, None),
        ("activity look_up", 1, None),
    ]
    assert attempts[0].status.status_code is StatusCode.ERROR
    assert not any("s3cret" in span.to_json() for span in spans.values())


async def test_a_stall_marks_its_span_and_a_run_with_no_trace_starts_one(tap, traces):
    provider, finished = traces
    app, _, broken = shop(Tracing(provider))
    with provider.get_tracer("user").start_as_current_span("the worker's start-up"):
        async with tap.client(app) as client, running(client), tap.client(shop()[0]) as untraced:
            with pytest.raises(swfkit.WorkflowStalledError):
                await untraced.execute(broken)
            [span] = finished()
    assert (span.name, span.parent, span.status.status_code) == ("workflow broken", None, StatusCode.ERROR)
    assert "s3cret" not in span.to_json()


async def get(url):
    async with aiohttp.request("GET", url) as reply:
        return reply.status, await reply.text()


async def test_prometheus_gets_what_the_worker_did(tap):
    app, order, broken = shop()
    metrics = Metrics()
    tap.refusals["RespondActivityTaskFailed"] = "ThrottlingException"
    async with (
        tap.client(app) as client,
        running(client, observer=metrics, max_activities=7) as worker,
        serve_status(worker, metrics=metrics) as url,
    ):
        metrics.watch(worker)
        run = await client.start(order, "card", True)
        await until(lambda: any(operation in tap.refusals for operation, _ in tap.requests))
        await until(lambda: b"throttled" in metrics.prometheus())
        tap.refusals.clear()
        await run.result()
        with pytest.raises(swfkit.WorkflowStalledError):
            await client.execute(broken)
        await until(lambda: not worker.status().decisions)
        metrics.activity_finished(ActivityReport("waited", "slow", "completed", 1, 90, 1))
        metrics.loop_blocked('odd"name\\', 2)
        _, text = await get(f"{url}/metrics")

    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def total(name, **labels):
        found = [
            s.value for s in samples if s.name == f"swfkit_{name}" and labels.items() <= s.labels.items()
        ]
        assert found, name
        return sum(found)

    tasks = sum(operation == "RespondDecisionTaskCompleted" for operation, _ in tap.requests)
    for outcome in ("failed", "completed"):
        assert total("activity_duration_seconds_count", activity="charge", outcome=outcome) == 1
    assert total("activity_queue_seconds_sum", activity="waited", task_list="slow") == 90
    assert total("decision_duration_seconds_count", workflow="broken", outcome="stalled") == 1
    assert total("decision_duration_seconds_count", outcome="closed") == 3
    assert total("decision_queue_seconds_count") == total("history_events_count") == tasks
    assert total("history_events_sum", workflow="broken") == 3
    assert total("cache_lookups_total", result="new") == 4
    assert total("cache_lookups_total", result="hit") == tasks - 4
    assert total("call_retries_total", operation="RespondActivityTaskFailed", cause="throttled") >= 1
    assert total("loop_blocked_seconds_sum", activity='odd"name\\') == 2
    assert (total("slots_limit", kind="activity"), total("slots_used"), total("cache_runs")) == (7, 0, 0)
    assert (total("polls_open", kind="activity") >= 1, total("pollers_failing")) == (True, 0)


async def test_metrics_can_go_to_the_users_own_provider(tap):
    reader = InMemoryMetricReader()
    metrics = Metrics(MeterProvider([reader], shutdown_on_exit=False))
    metrics.call_retried("PollForActivityTask", throttled=False)
    [metric] = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    assert (metric.name, metric.data.data_points[0].value) == ("swfkit.call.retries", 1)
    with pytest.raises(swfkit.ConfigurationError, match=r"use Metrics\(\)"):
        async with serve_status(None, metrics=metrics):
            pass


async def test_readiness_follows_the_pollers_and_liveness_outlasts_an_outage(tap):
    async def probes():
        return [(await get(f"{url}/{path}"))[0] for path in ("livez", "readyz", "metrics")]

    async with tap.client(shop()[0]) as client:
        worker = swfkit.Worker(client.app, client)
        async with serve_status(worker) as url:
            assert url.startswith("http://127.0.0.1:")
            assert await probes() == [503, 503, 404]
            async with worker:
                await until(lambda: worker.status().ready and tap.swf.counts().waiting_pollers >= 2)
                assert await probes() == [200, 200, 404]
                tap.refusals["PollForActivityTask"] = "ThrottlingException"
                tap.swf.release_polls()
                await until(lambda: not worker.status().ready)
                assert await probes() == [200, 503, 404]
                assert '"failing"' in (await get(f"{url}/readyz"))[1]
                await until(lambda: tap.swf.counts().waiting_pollers)  # An open poll keeps it draining.
                worker.stop()
                assert await probes() == [200, 503, 404]
                tap.swf.release_polls()
            assert await probes() == [503, 503, 404]


async def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(swfkit.ConfigurationError, match=f"127.0.0.1:{port}"):
            async with serve_status(None, port=port):
                pass


def test_health_needs_no_extra_and_the_rest_say_what_to_install():
    script = """
import asyncio, sys
sys.modules["opentelemetry"] = sys.modules["prometheus_client"] = None
import swfkit, swfkit.telemetry as telemetry
async def main():
    async with telemetry.serve_status(None):
        print("serving")
asyncio.run(main())
for use in (telemetry.Metrics, lambda: telemetry.tracing):
    try:
        use()
    except swfkit.ConfigurationError as error:
        print(error)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.startswith("serving")
    assert output.count("pip install 'swfkit[otel]'") == 2
