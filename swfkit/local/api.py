"""`LocalSWF`: requests in, responses out, and the hooks that tests need."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

from swfkit.local import activities, decision_tasks, polls, runs, validation
from swfkit.local.behaviour import Behaviour
from swfkit.local.decisions import DECISIONS
from swfkit.local.faults import Fault
from swfkit.local.operations import OPERATIONS
from swfkit.local.service import Service
from swfkit.local.state import ActivityTask, DecisionTask, Delivery, Task, TaskKind, Wire
from swfkit.local.views import DeliveryView, RunView, TaskView
from swfkit.protocol.events import Event

T = TypeVar("T")

_DEFAULT = Behaviour()
_TICK_SECONDS = 0.01


class Counts(NamedTuple):
    """What the service is waiting for, across all domains."""

    pending_decisions: int
    pending_activities: int
    started_decisions: int
    started_activities: int
    running_lambdas: int
    waiting_pollers: int


def _checked(behaviour: Behaviour) -> Behaviour:
    """A misspelt name would silently switch nothing."""
    if strangers := set(behaviour.denied).difference(OPERATIONS, DECISIONS):
        raise ValueError(f"Behaviour.denied takes operations and decision types, not {sorted(strangers)}.")
    if behaviour.silent_events:
        event_types = validation.model()["shapes"]["EventType"]["enum"]
        if strangers := set(behaviour.silent_events).difference(event_types):
            raise ValueError(f"Behaviour.silent_events takes event types, not {sorted(strangers)}.")
    return behaviour


class LocalSWF:
    """One account of Amazon SWF, in memory. It starts no thread, and is for one thread at a time.

    `clock` returns epoch seconds. With a `seed`, the same calls give the same run ids and tokens.
    What it returns may be what it stores, so do not change it.
    """

    def __init__(
        self,
        clock: Callable[[], float] = time.time,
        behaviour: Behaviour = _DEFAULT,
        *,
        seed: int | None = None,
    ) -> None:
        self.clock = clock
        self._service = Service(_checked(behaviour), seed, self._transact)

    @property
    def behaviour(self) -> Behaviour:
        """The switches in force. Assign to it to change them from now on."""
        return self._service.behaviour

    @behaviour.setter
    def behaviour(self, behaviour: Behaviour) -> None:
        self._service.behaviour = _checked(behaviour)

    # Requests

    def call(self, operation: str, params: dict[str, Any], *, size: int | None = None) -> dict[str, Any]:
        """Answer a request, or raise `Fault`. A poll returns at once, empty if there is no task.

        `size` is the request's length on the wire, if it has been on one.
        """
        service = self._service
        self.tick()
        handler = OPERATIONS.get(operation)
        if handler is None:
            raise Fault("UnknownOperationException", f"SWF has no operation {operation[:100]!r}")
        validation.validate(operation, params, service.behaviour)
        validation.check_size(validation.wire_size(params) if size is None else size)
        if operation in service.behaviour.denied:
            raise Fault("OperationNotPermittedFault", f"Not authorized to perform: swf:{operation}")
        service.throttle(operation)
        response = handler(service, params)
        self._settle(service.now)
        return response or {}

    async def request(
        self, operation: str, params: dict[str, Any], *, size: int | None = None
    ) -> dict[str, Any]:
        """As `call`, but a poll waits for a task, for `behaviour.poll_seconds` on the clock."""
        response = self.call(operation, params, size=size)
        if operation not in polls.KINDS or response.get("taskToken"):
            return response
        service = self._service
        held = polls.hold(polls.KINDS[operation], service, params)
        try:
            self._settle(service.now)
            return await held.answer
        finally:
            if not service.behaviour.dead_polls_take_tasks:
                polls.end(service, held)

    def release_polls(self) -> None:
        """Answer every held poll now, with no task."""
        for task_list in list(self._service.task_lists.values()):
            for held in list(task_list.polls):
                polls.end(self._service, held)

    # Time

    def tick(self) -> None:
        """Fire everything that is due by the clock, in order, each stamped with its own due time.

        Held polls are served last, so a jump of the clock does not time out the tasks that it brings.
        """
        self._settle(round(self.clock() * 1000) / 1000)

    def next_deadline(self, *, work_only: bool = False) -> float | None:
        """When something next falls due. `work_only` leaves out held polls, retention and listing lag."""
        entry = self._service.next_deadline(work_only=work_only)
        return entry[0] if entry else None

    @contextmanager
    def ticking(self) -> Iterator[None]:
        """Tick on the running event loop for the length of the block. `serve` does this by itself."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        # An injected clock can run at any speed or jump, so no sleep can be worked out from a deadline.
        def beat() -> None:
            nonlocal timer
            timer = loop.call_later(_TICK_SECONDS, beat)
            self.tick()

        timer = loop.call_later(_TICK_SECONDS, beat)
        try:
            yield
        finally:
            timer.cancel()

    def _settle(self, until: float) -> None:
        """Let everything follow that needs no further call."""
        service = self._service
        while True:
            if service.overfull:
                runs.kill(service, next(iter(service.overfull)), {"cause": "EVENT_LIMIT_EXCEEDED"})
            elif service.callbacks and not service.calling_back:
                service.call_back()
            elif service.soonest <= until:
                service.meet_deadline(until)
            elif service.now < until:
                service.now = until
            elif service.stirred:
                polls.match(service)
            else:
                return

    def _transact(self, change: Callable[[], T]) -> T:
        self.tick()
        result = change()
        self._settle(self._service.now)
        return result

    # Looking on. None of these ticks.

    def history(self, domain: str, workflow_id: str, run_id: str | None = None) -> list[Event]:
        """A run's events; without a run id, the latest run's. Raises `Fault` if there is no such run."""
        return list(self._service.stored_run(domain, workflow_id, run_id).events)

    def runs(self) -> list[RunView]:
        """Every stored run, oldest first."""
        return list(self._service.runs.values())

    def counts(self) -> Counts:
        """How many tasks are pending and started, and how many polls are held."""
        service = self._service
        return Counts(
            len(service.pending["decision"]),
            len(service.pending["activity"]),
            len(service.started["decision"]),
            len(service.started["activity"]),
            len(service.running_functions),
            service.waiting_polls,
        )

    def pending_tasks(self, kind: TaskKind | None = None) -> list[TaskView]:
        """The tasks that a poll could take: decision tasks and then activity tasks, oldest first."""
        pending = self._service.pending
        return [task for each in pending if kind in (None, each) for task in pending[each]]

    def started_tasks(self, kind: TaskKind | None = None) -> list[TaskView]:
        """The tasks that await a response: decision tasks and then activity tasks, oldest first."""
        started = self._service.started
        return [task for each in started if kind in (None, each) for task in started[each].values()]

    def pending_deliveries(self) -> list[DeliveryView]:
        """What is on its way between runs, oldest first. Empty unless `behaviour.delivery_seconds` is set."""
        return list(self._service.deliveries)

    def listen(self, listener: Callable[[RunView, Event], object]) -> Callable[[], None]:
        """Call `listener(run, event)` for each event written, in order. Returns a function that stops it.

        It is called once the change that wrote the event is whole, so it may call the service.
        What it raises reaches whoever caused that change.
        """
        self._service.listeners.append(listener)
        return partial(self._service.listeners.remove, listener)

    # Stepping in

    def take(self, task: TaskView, params: dict[str, Any] | None = None) -> dict[str, Any]:
        """Answer a poll with this pending task, whatever its place. `params` are the poll's other members."""
        service = self._service
        request: Wire = {**(params or {}), "domain": task.run.domain, "taskList": {"name": task.task_list}}
        validation.validate(f"PollFor{task.kind.title()}Task", request, service.behaviour)

        def start() -> Wire:
            if not isinstance(task, Task) or task not in service.pending[task.kind]:
                raise ValueError(f"{task} is not pending. Choose one of pending_tasks().")
            return polls.start(service, task, request)

        return self._transact(start)

    def time_out(self, task: TaskView | str, timeout_type: str = "START_TO_CLOSE") -> None:
        """Time out a started task now, given as a view or by its token."""
        service = self._service

        def end() -> None:
            token = task if isinstance(task, str) else task.token
            if token is None:
                raise ValueError(f"{task} has not started. Choose one of started_tasks().")
            if service.tokens.is_for(token, "decision"):
                if timeout_type != "START_TO_CLOSE":
                    raise ValueError(f"A started decision task has no {timeout_type} timeout.")
                decision_tasks.time_out(service, service.started_task(token, DecisionTask))
            else:
                activity = service.started_task(token, ActivityTask)
                if timeout_type not in activity.due:
                    raise ValueError(f"A started activity's timeouts are {', '.join(activity.due)}.")
                activities.time_out(service, activity, timeout_type)

        self._transact(end)

    def deliver(self, delivery: DeliveryView) -> None:
        """Make a pending delivery arrive now, ahead of its time and of the others."""

        def arrive() -> None:
            if not isinstance(delivery, Delivery) or delivery not in self._service.deliveries:
                raise ValueError("That delivery has arrived already. Choose one of pending_deliveries().")
            self._service.deliver(delivery)

        self._transact(arrive)

    def register_lambda(self, name: str, function: Callable[[str], str | Awaitable[str]]) -> None:
        """Have Lambda tasks of this name call `function(input)`. An exception fails the task.

        A plain function runs inside the call that scheduled it; an async one runs as a task.
        """
        self._service.functions[name] = function
