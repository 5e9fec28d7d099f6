"""Traces, metrics and health endpoints.

Nothing here listens or records until it is asked to, and nothing here sees a payload or an
exception's message. OpenTelemetry is imported only by the parts that need it.
"""

from typing import TYPE_CHECKING

from swfkit.telemetry.metrics import Metrics
from swfkit.telemetry.status import serve_status
from swfkit.telemetry.traces import Tracing

__all__ = ["Metrics", "Tracing", "serve_status", "tracing"]

if TYPE_CHECKING:
    tracing: Tracing
    """The middleware, on OpenTelemetry's global tracer provider."""
else:

    def __getattr__(name: str) -> Tracing:
        # Built on first use, so that a missing extra fails that import and no other.
        if name != "tracing":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, Tracing())
