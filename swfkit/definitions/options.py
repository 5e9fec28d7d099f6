"""Scheduling options: checked once, with their defaults and their SWF spelling."""

import dataclasses
import difflib
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, TypeAlias, TypedDict, get_args

from swfkit.definitions.durations import Duration, timeout, wire
from swfkit.definitions.retry import DEFAULT_RETRY, Retry
from swfkit.protocol import limits
from swfkit.protocol.names import check_length, check_name

Cancellation: TypeAlias = Literal["wait", "try", "abandon"]
ChildPolicy: TypeAlias = Literal["TERMINATE", "REQUEST_CANCEL", "ABANDON"]

ACTIVITY_ID = 200
"""Leaves room for the attempt's suffix and a marker's prefix."""


class CommonKeywords(TypedDict, total=False):
    """The options of every call."""

    id: str | None
    task_list: str | None
    priority: int | None
    cancellation: Cancellation


class ActivityKeywords(CommonKeywords, total=False):
    """`ActivityOptions` as keyword arguments."""

    schedule_to_start: Duration | None
    start_to_close: Duration | None
    schedule_to_close: Duration | None
    heartbeat: Duration | None
    retry: Retry
    local: bool


class WorkflowKeywords(CommonKeywords, total=False):
    """`WorkflowOptions` as keyword arguments."""

    timeout: Duration
    decision_timeout: Duration
    tags: Sequence[str]
    child_policy: ChildPolicy
    lambda_role: str | None


def check_choice(what: str, value: str, choices: Any) -> None:
    """Refuse a value that is not in a Literal type."""
    if value not in get_args(choices):
        raise ValueError(f"{what} must be one of {', '.join(map(repr, get_args(choices)))}, not {value!r}.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What activities and workflows share."""

    id: str | None = None
    task_list: str | None = None
    priority: int | None = None
    cancellation: Cancellation = "wait"
    """On cancel: request it and wait for the outcome, request it and go on, or just go on."""

    def __post_init__(self) -> None:
        if self.task_list is not None:
            check_name("task list", self.task_list)
        if self.priority is not None and (type(self.priority) is not int or abs(self.priority + 0.5) > 2**31):
            raise ValueError(f"priority must be a 32-bit integer, not {self.priority!r}.")
        check_choice("cancellation", self.cancellation, Cancellation)

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some options changed."""
        for name in changes.keys() - self.__dataclass_fields__.keys():
            close = difflib.get_close_matches(name, self.__dataclass_fields__, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Use {', '.join(self.__dataclass_fields__)}."
            raise TypeError(f"Unknown option {name!r}. {hint}")
        return dataclasses.replace(self, **changes)

    def _round(self, name: str) -> None:
        object.__setattr__(self, name, timeout(name, getattr(self, name)))

    def _routing(self, default_task_list: str) -> dict[str, Any]:
        priority = {} if self.priority is None else {"taskPriority": str(self.priority)}
        return {"taskList": {"name": self.task_list or default_task_list}, **priority}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ActivityOptions(Options):
    """How an activity is scheduled. Timeouts are whole seconds per attempt; None is no limit."""

    schedule_to_start: int | None = None
    start_to_close: int | None = 3600
    schedule_to_close: int | None = None
    heartbeat: int | None = 60
    retry: Retry = DEFAULT_RETRY
    local: bool = False
    """Run in the decider's process, and record one marker."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.id is not None:
            check_name("activity id", self.id, ACTIVITY_ID)
        for name in ("schedule_to_start", "start_to_close", "schedule_to_close", "heartbeat"):
            self._round(name)
        if not isinstance(self.retry, Retry):
            raise TypeError(f"retry must be a swfkit.Retry, such as Retry(attempts=3), not {self.retry!r}.")

    def to_wire(self, default_task_list: str) -> dict[str, Any]:
        """The members of a ScheduleActivityTask decision."""
        return {
            **self._routing(default_task_list),
            "scheduleToStartTimeout": wire(self.schedule_to_start),
            "startToCloseTimeout": wire(self.start_to_close),
            "scheduleToCloseTimeout": wire(self.schedule_to_close),
            "heartbeatTimeout": wire(self.heartbeat),
        }


@dataclasses.dataclass(frozen=True, kw_only=True)
class WorkflowOptions(Options):
    """How a run is started."""

    timeout: int = limits.RUN_SECONDS
    decision_timeout: int = 30
    tags: tuple[str, ...] = ()
    child_policy: ChildPolicy = "REQUEST_CANCEL"
    """What happens to the run's children if it is terminated or times out."""
    lambda_role: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.id is not None:
            check_name("workflow id", self.id)
        for name in ("timeout", "decision_timeout"):
            if getattr(self, name) is None:
                raise ValueError(f"A run needs a finite {name}, of at most a year.")
            self._round(name)
        if isinstance(self.tags, str) or len(self.tags) > limits.TAGS:
            raise ValueError(f"tags must be a list of at most {limits.TAGS} strings, not {self.tags!r}.")
        object.__setattr__(self, "tags", tuple(check_length("tag", tag) for tag in self.tags))
        check_choice("child_policy", self.child_policy, ChildPolicy)

    def to_wire(self, default_task_list: str) -> dict[str, Any]:
        """The members that starting a run, starting a child and continuing as new share."""
        return {
            **self._routing(default_task_list),
            "executionStartToCloseTimeout": str(self.timeout),
            "taskStartToCloseTimeout": str(self.decision_timeout),
            "childPolicy": self.child_policy,
            **({"tagList": list(self.tags)} if self.tags else {}),
            **({"lambdaRole": self.lambda_role} if self.lambda_role else {}),
        }

    @classmethod
    def from_wire(cls, started: Mapping[str, Any]) -> Self:
        """The settings in a WorkflowExecutionStarted event, but for tags: another starter's may not fit."""

        def finite(member: str, default: int) -> int:
            value = started.get(member, "NONE")
            return default if value == "NONE" else max(1, min(int(value), limits.RUN_SECONDS))

        return cls(
            task_list=started["taskList"]["name"],
            priority=int(started["taskPriority"]) if "taskPriority" in started else None,
            timeout=finite("executionStartToCloseTimeout", cls.timeout),
            decision_timeout=finite("taskStartToCloseTimeout", cls.decision_timeout),
            child_policy=started.get("childPolicy", cls.child_policy),
            lambda_role=started.get("lambdaRole"),
        )
