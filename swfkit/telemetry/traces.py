"""OpenTelemetry spans, as a middleware."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swfkit.definitions.middleware import Call, Proceed
from swfkit.errors import CancellationRequested, FailureError
from swfkit.telemetry.extra import importing_otel

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider


class Tracing:
    """Makes one span for each client call, decision task and activity attempt.

    Spans go to `tracer_provider`; by default, to OpenTelemetry's global one.
    """

    def __init__(self, tracer_provider: TracerProvider | None = None) -> None:
        with importing_otel("Tracing"):
            from opentelemetry import trace
            from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        self._trace = trace
        self._tracer = trace.get_tracer("swfkit", tracer_provider=tracer_provider)
        # Not the global propagator: its baggage would be stored in history with every command.
        self._propagator = TraceContextTextMapPropagator()

    async def __call__(self, call: Call, proceed: Proceed) -> Any:
        trace, is_client = self._trace, call.kind == "client"
        attributes: dict[str, str | int] = {"swfkit.workflow_id": call.workflow_id}
        if call.kind == "activity":
            attributes["swfkit.attempt"] = call.attempt
        with self._tracer.start_as_current_span(
            f"{call.kind} {call.name}",
            # A task's parent is whatever scheduled it, never the span that the worker was started in.
            context=None if is_client else self._propagator.extract(call.headers),
            kind=trace.SpanKind.CLIENT if is_client else trace.SpanKind.CONSUMER,
            attributes=attributes,
            # An exception's message may quote a payload.
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            self._propagator.inject(call.headers)
            try:
                return await proceed()
            except CancellationRequested as request:
                span.set_attribute("swfkit.cancel_reason", request.reason.value)
                raise
            except Exception as error:
                kind = error.type if isinstance(error, FailureError) else type(error).__name__
                span.set_attribute("error.type", kind)
                span.set_status(trace.StatusCode.ERROR)
                raise
            finally:
                # A start learns its run id last.
                if call.run_id:
                    span.set_attribute("swfkit.run_id", call.run_id)
