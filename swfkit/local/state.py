"""The things that the service stores."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

from swfkit.local.heap import Entry, Heap
from swfkit.local.quotas import Buckets
from swfkit.protocol.events import Event

Wire: TypeAlias = dict[str, Any]
"""A request, a response or a part of one."""

TaskKind: TypeAlias = Literal["decision", "activity"]
TypeKind: TypeAlias = Literal["workflowType", "activityType"]


def present(members: Wire) -> Wire:
    """SWF leaves out what is not set."""
    return {name: value for name, value in members.items() if value is not None}


@dataclass(slots=True, eq=False)
class RegisteredType:
    """A workflow type or an activity type."""

    key: Wire
    """Its name and version."""
    description: str | None
    defaults: Wire
    created: float
    deprecated: float | None = None


@dataclass(slots=True, eq=False)
class Domain:
    """A domain, with its types and runs."""

    name: str
    description: str | None
    retention_days: str
    tags: dict[str, str | None]
    deprecated: bool = False
    deprecated_with_it: list[RegisteredType] = field(default_factory=list)
    types: dict[TypeKind, dict[tuple[str, str], RegisteredType]] = field(
        default_factory=lambda: {"workflowType": {}, "activityType": {}}
    )
    runs: dict[str, "Run"] = field(default_factory=dict)
    """By run id."""
    latest: dict[str, "Run"] = field(default_factory=dict)
    """By workflow id. Only the latest run of an id can be open."""
    open_runs: int = 0
    """Children count from the moment that they are initiated."""
    listings: dict[tuple[str, ...], list[tuple[float, int, "Run"]]] = field(default_factory=dict)

    def open_run(self, workflow_id: str, run_id: str | None = None) -> "Run | None":
        """The open run of a workflow id, provided that it has the run id, if one is given."""
        run = self.latest.get(workflow_id)
        return run if run and run.is_open and (not run_id or run_id == run.run_id) else None


class Override(NamedTuple):
    """Where a run's decision tasks go. Without a timeout it is permanent."""

    task_list: str
    timeout: str | None = None


@dataclass(slots=True, eq=False, repr=False)
class Run:
    """A workflow execution."""

    home: Domain
    serial: int
    workflow_id: str
    run_id: str
    settings: Wire
    """Its type, input, timeouts and so on, as its first event has them."""
    started: float
    link: "Child | None"
    """Its place in its parent, if it has one."""
    task_list: str
    """Where decision tasks go when there is no override."""
    override: Override | None = None
    events: list[Event] = field(default_factory=list)
    is_open: bool = True
    close_status: str | None = None
    closed: float = 0
    closed_by: int = 0
    """The DecisionTaskCompleted of the response that closed it, if one did."""
    cancel_requested: bool = False
    deadline: Entry | None = None

    scheduled_task: "DecisionTask | None" = None
    started_task: "DecisionTask | None" = None
    previous_started_id: int = 0
    """The DecisionTaskStarted of the latest task that completed."""
    latest_started_id: int = 0
    """The DecisionTaskStarted of the latest task that completed or timed out."""
    execution_context: str | None = None

    activities: dict[str, "ActivityTask"] = field(default_factory=dict)
    timers: dict[str, "Timer"] = field(default_factory=dict)
    children: dict[int, "Child"] = field(default_factory=dict)
    lambdas: dict[str, "Invocation"] = field(default_factory=dict)
    latest_activity_scheduled: float | None = None
    latest_activity_started_id: int = 0

    events_read: int = 0
    """The length of the history when it was last asked for."""
    buckets: Buckets = field(default_factory=Buckets)

    def __repr__(self) -> str:
        return f"<run {self.workflow_id!r} of {self.workflow_type!r}: {self.close_status or 'OPEN'}>"

    @property
    def domain(self) -> str:
        """The name of its domain."""
        return self.home.name

    @property
    def workflow_type(self) -> str:
        """The name of its type."""
        return str(self.settings["workflowType"]["name"])

    @property
    def version(self) -> str:
        """The version of its type."""
        return str(self.settings["workflowType"]["version"])

    @property
    def execution(self) -> Wire:
        """Its ids, as the wire has them."""
        return {"workflowId": self.workflow_id, "runId": self.run_id}


@dataclass(slots=True, eq=False, repr=False)
class Task:
    """What decision tasks and activity tasks share."""

    kind: ClassVar[TaskKind]
    run: Run
    scheduled_id: int
    task_list: str
    priority: int
    started_id: int = 0
    token: str | None = None
    place: Entry | None = None
    """Its place on its task list."""
    deadline: Entry | None = None

    def __repr__(self) -> str:
        return f"<{self.kind} task {self.scheduled_id} of {self.run.workflow_id!r} on {self.task_list!r}>"

    @property
    def scheduled(self) -> Event:
        """The event that scheduled it."""
        return self.run.events[self.scheduled_id - 1]


@dataclass(slots=True, eq=False, repr=False)
class DecisionTask(Task):
    """A run's turn with a decider."""

    kind: ClassVar[TaskKind] = "decision"
    schedule_to_start: str | None = None


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class ActivityTask(Task):
    """An open activity."""

    kind: ClassVar[TaskKind] = "activity"
    settings: Wire
    """The attributes of the event that scheduled it."""
    due: dict[str, float] = field(default_factory=dict)
    """When each of its running clocks ends, by timeout type."""
    cancel_requested_id: int = 0
    details: str | None = None


class Timer(NamedTuple):
    """An open timer."""

    started_id: int
    deadline: Entry | None


@dataclass(slots=True, eq=False)
class Child:
    """A parent's tie to a child, which holds across the child's continue-as-new."""

    parent: Run
    initiated_id: int
    started_id: int = 0
    first_run_id: str = ""
    called_off: bool = False
    """The child policy reached it before it started."""
    run: Run | None = None
    """The child's latest run; None until it starts."""


@dataclass(slots=True, eq=False)
class Invocation:
    """An open Lambda task."""

    run: Run
    settings: Wire
    scheduled_id: int
    started_id: int = 0
    deadline: Entry | None = None
    call: "asyncio.Future[object] | None" = None


@dataclass(slots=True, eq=False)
class Delivery:
    """Something that SWF does after the call that caused it has returned."""

    kind: str
    run: Run
    event_id: int
    action: Callable[[], object]
    deadline: Entry | None = None


@dataclass(slots=True, eq=False)
class Poll:
    """A long poll that is being held."""

    key: "TaskListKey"
    params: Wire
    answer: "asyncio.Future[Wire]"
    deadline: Entry | None = None


TaskListKey: TypeAlias = tuple[TaskKind, str, str]
"""Kind, domain and name."""


class TaskList:
    """The tasks and the polls that wait for each other under one name."""

    __slots__ = ("polls", "tasks")

    def __init__(self) -> None:
        self.tasks: Heap[Task] = Heap()
        self.polls: OrderedDict[Poll, None] = OrderedDict()
