"""What is explored, and what the invariant is shown of each schedule."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

from swfkit.client.visibility import Status
from swfkit.definitions.app import App
from swfkit.definitions.functions import Activity, Workflow
from swfkit.definitions.resources import Resource
from swfkit.definitions.signals import Request, Signal
from swfkit.errors import WorkflowError
from swfkit.protocol.events import Event

R = TypeVar("R")

Message: TypeAlias = tuple[Signal[Any] | Request[Any, Any], Any]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Outcome(Generic[R]):
    """How one schedule ended. In the invariant, `resource.get()` gives that schedule's resources."""

    status: Status
    """Of the last run, if the workflow continued as new."""
    result: R | None
    """None unless it completed."""
    error: WorkflowError | None
    """What `Run.result` would raise."""
    signals: Sequence[Message]
    """Those that SWF accepted, in order. The rest came too late."""
    cancel_requested: bool
    executed: Sequence[str]
    """The name of each activity whose code was started, in order and with repeats."""
    events: Sequence[Event]
    """The history of the last run."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scenario:
    """The checked arguments of `explore`."""

    app: App
    workflow: Workflow[..., Any]
    args: Sequence[Any]
    invariant: Callable[[Outcome[Any]], object]
    signals: Sequence[Message]
    cancel: bool
    faults: int
    reliable: frozenset[str]
    implementation: Callable[[Activity[..., Any]], Callable[..., Any] | None]
    resources: Mapping[Resource[Any], Callable[[], Any]]
    max_steps: int
