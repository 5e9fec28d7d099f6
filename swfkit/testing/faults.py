"""Faults on demand, between the service and the workers and clients of a test."""

import dataclasses
import difflib
from collections.abc import Callable
from typing import Any, Literal, TypedDict, Unpack

from swfkit.definitions.functions import Definition, Workflow
from swfkit.local import LocalSWF
from swfkit.local.operations import OPERATIONS
from swfkit.testing.fakes import type_key
from swfkit.transport.calls import POLLS

Effect = Literal["throttle", "500", "reset", "time out", "crash", "crash and restart"]
Moment = Literal["before", "after"]


class Choice(TypedDict, total=False):
    """Which calls a fault strikes."""

    times: int | None
    """How many. The default is 1, and None is all until `clear()`."""
    skip: int
    """How many to let through first."""
    of: Definition[Any]
    """Only calls about the tasks of this activity or workflow."""


@dataclasses.dataclass(eq=False)
class Injection:
    """One fault that was asked for."""

    effect: Effect
    moment: Moment
    operation: str | None
    times: int | None = 1
    skip: int = 0
    of: Definition[Any] | None = None
    fired: int = 0
    """How many calls it has struck."""

    @property
    def spent(self) -> bool:
        """Whether it will strike no more."""
        return self.times is not None and self.fired >= self.times

    def clear(self) -> None:
        """Strike no more calls."""
        self.times = self.fired


def _checked(operation: str | None) -> str | None:
    if operation is None or operation in OPERATIONS:
        return operation
    close = difflib.get_close_matches(str(operation), OPERATIONS, n=1, cutoff=0.4)
    raise ValueError(
        f"SWF has no operation {operation!r}." + (f" Did you mean {close[0]!r}?" if close else "")
    )


def _names_task(operation: str, moment: Moment, of: Definition[Any]) -> bool:
    kind = "DecisionTask" if isinstance(of, Workflow) else "ActivityTask"
    has_token = operation.startswith(("Respond", "Record")) or (operation in POLLS and moment == "after")
    return has_token and kind in operation


class Faults:
    """Each method sets up a fault for calls that are yet to come. Without an operation, any call will do."""

    def __init__(self, local: Callable[[str], LocalSWF]) -> None:
        self._local = local
        self._injections: list[Injection] = []
        self._types: dict[str, tuple[bool, str, str]] = {}
        """The type of the task that each token names."""

    def throttle(self, operation: str | None = None, **choice: Unpack[Choice]) -> Injection:
        """Answer with `ThrottlingException`."""
        return self._add("throttle", "before", operation, choice)

    def server_error(self, operation: str | None = None, **choice: Unpack[Choice]) -> Injection:
        """Answer with HTTP 500, with no effect."""
        return self._add("500", "before", operation, choice)

    def reset_before(self, operation: str | None = None, **choice: Unpack[Choice]) -> Injection:
        """Reset the connection before the request takes effect."""
        return self._add("reset", "before", operation, choice)

    def reset_after(self, operation: str | None = None, **choice: Unpack[Choice]) -> Injection:
        """Reset the connection after the request has taken effect, so that only the reply is lost."""
        return self._add("reset", "after", operation, choice)

    def lose_task(self, of: Definition[Any], *, times: int | None = 1, skip: int = 0) -> Injection:
        """SWF hands out a task of this activity or workflow, and no worker receives it."""
        operation = "PollForDecisionTask" if isinstance(of, Workflow) else "PollForActivityTask"
        return self._add("reset", "after", operation, {"of": of, "times": times, "skip": skip})

    def time_out_decision(self, **choice: Unpack[Choice]) -> Injection:
        """A decision task times out just before its response arrives."""
        self._local("faults.time_out_decision")
        return self._add("time out", "before", "RespondDecisionTaskCompleted", choice)

    def crash_worker(
        self,
        *,
        before: str | None = None,
        after: str | None = None,
        restart: bool = True,
        **choice: Unpack[Choice],
    ) -> Injection:
        """The worker that makes a call dies just before or after it. Another takes its place if `restart`."""
        if (before is None) == (after is None):
            raise TypeError('Name one operation, as in crash_worker(before="RespondActivityTaskCompleted").')
        effect: Effect = "crash and restart" if restart else "crash"
        return self._add(effect, "before" if before else "after", before or after, choice)

    def short_pages(self, size: int = 1) -> None:
        """From now on, cut every page to this many items."""
        local = self._local("faults.short_pages")
        local.behaviour = dataclasses.replace(local.behaviour, page_size=size)

    def stale_reads(self, events: int = 3, seconds: float = 2) -> None:
        """From now on, a history's first read after a change misses `events`, and lists lag `seconds`."""
        local = self._local("faults.stale_reads")
        local.behaviour = dataclasses.replace(
            local.behaviour, history_lag=events, listing_lag_seconds=seconds
        )

    def clear(self) -> None:
        """Strike no more calls."""
        for injection in self._injections:
            injection.clear()

    def _add(self, effect: Effect, moment: Moment, operation: str | None, choice: Choice) -> Injection:
        if not isinstance(choice.get("of"), Definition | None):
            raise TypeError(f"Expected an activity or a workflow, not {choice['of']!r}.")
        injection = Injection(effect, moment, _checked(operation), **choice)
        if (injection.times is not None and injection.times < 1) or injection.skip < 0:
            raise ValueError("times must be 1 or more, or None for all calls, and skip must be 0 or more.")
        if injection.of and operation and not _names_task(operation, moment, injection.of):
            raise ValueError(
                f"{moment.capitalize()} {operation}, the call names no task of {injection.of.name}, so of= "
                "would never match. Leave it out, or choose a response, a heartbeat or after= a poll."
            )
        self._injections.append(injection)
        return injection

    def threaten(self, operation: str) -> bool:
        """Whether a call of this operation may yet be struck."""
        return any(not each.spent and each.operation in (None, operation) for each in self._injections)

    def time_out(self, token: str) -> None:
        """Time a started task out, if it is still open."""
        local = self._local("faults.time_out_decision")
        if any(task.token == token for task in local.started_tasks()):
            local.time_out(token)

    def strike(
        self, moment: Moment, operation: str, message: dict[str, Any], by_worker: bool
    ) -> Effect | None:
        """What befalls a call. `message` is its request, or the task that a poll brought."""
        token = message.get("taskToken", "")
        if token and (kind := message.get("activityType") or message.get("workflowType")):
            self._types[token] = "workflowType" in message, kind["name"], kind["version"]
        for each in self._injections:
            if each.spent or each.moment != moment or each.operation not in (None, operation):
                continue
            if each.effect.startswith("crash") and not by_worker:
                continue
            if each.of and self._types.get(token) != type_key(each.of):
                continue
            if each.skip:
                each.skip -= 1
                continue
            each.fired += 1
            return each.effect
        return None
