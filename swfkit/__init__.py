"""An asyncio SDK for Amazon Simple Workflow Service."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from swfkit import activity, workflow
from swfkit.definitions.app import App
from swfkit.definitions.functions import Activity, Workflow
from swfkit.definitions.handles import ChildHandle, Handle
from swfkit.definitions.middleware import Call
from swfkit.definitions.resources import Resource
from swfkit.definitions.retry import Retry
from swfkit.definitions.signals import Request, Signal
from swfkit.errors import (
    ActivityError,
    AlreadyStartedError,
    ApplicationError,
    CancellationRequested,
    CancelReason,
    ChildWorkflowError,
    CodecUnavailableError,
    ConfigurationError,
    ContextError,
    ExternalWorkflowError,
    FailureError,
    NondeterminismError,
    PayloadError,
    PayloadTooLargeError,
    RequestRejectedError,
    ServiceError,
    SwfkitError,
    UnavailableError,
    UnknownOutcomeError,
    UnknownRunError,
    WorkflowError,
    WorkflowStalledError,
)
from swfkit.payloads.converters import Text

if TYPE_CHECKING:
    from swfkit.client import BlockingClient, Client, Run, connect, connect_blocking
    from swfkit.worker import Worker

__all__ = [
    "Activity",
    "ActivityError",
    "AlreadyStartedError",
    "App",
    "ApplicationError",
    "BlockingClient",
    "Call",
    "CancelReason",
    "CancellationRequested",
    "ChildHandle",
    "ChildWorkflowError",
    "Client",
    "CodecUnavailableError",
    "ConfigurationError",
    "ContextError",
    "ExternalWorkflowError",
    "FailureError",
    "Handle",
    "NondeterminismError",
    "PayloadError",
    "PayloadTooLargeError",
    "Request",
    "RequestRejectedError",
    "Resource",
    "Retry",
    "Run",
    "ServiceError",
    "Signal",
    "SwfkitError",
    "Text",
    "UnavailableError",
    "UnknownOutcomeError",
    "UnknownRunError",
    "Worker",
    "Workflow",
    "WorkflowError",
    "WorkflowStalledError",
    "activity",
    "connect",
    "connect_blocking",
    "workflow",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # A module that only declares workflows should not pay for importing the client and worker.
        if name not in __all__:
            raise AttributeError(f"module 'swfkit' has no attribute {name!r}")
        return getattr(import_module("swfkit.worker" if name == "Worker" else "swfkit.client"), name)
