"""The state of one account, with what every operation needs: time, histories and task lists."""

import math
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TypeAlias, TypeVar

from swfkit.local import quotas
from swfkit.local.behaviour import Behaviour
from swfkit.local.faults import Fault, unknown, unknown_run
from swfkit.local.heap import Entry, Heap, withdraw
from swfkit.local.state import Delivery, Domain, Run, Task, TaskKind, TaskList, TaskListKey, Wire
from swfkit.local.tokens import Tokens
from swfkit.protocol.events import Event, event_key

Action: TypeAlias = Callable[[], object]
T = TypeVar("T", bound=Task)


def seconds(duration: str | None) -> float:
    """A validated duration as a number."""
    return math.inf if not duration or duration == "NONE" else int(duration)


class Service:
    """Everything that is stored. Time is `now`, in whole milliseconds, and never goes back."""

    def __init__(self, behaviour: Behaviour, seed: int | None, transact: Callable[[Action], object]) -> None:
        self.behaviour = behaviour
        self.transact = transact
        """Makes a change that no request brought, at the clock's time and with all that follows from it."""
        self.tokens = Tokens(seed)
        self.buckets = quotas.Buckets()
        self.domains: dict[str, Domain] = {}
        self.runs: dict[int, Run] = {}
        self.runs_started = 0
        self.overfull: dict[Run, None] = {}
        """Runs to terminate as soon as the change in hand is whole."""
        self.listings_settled = -math.inf
        """When the last lagging change reaches the lists of runs."""

        self.now = -math.inf
        self.work: Heap[Action] = Heap()
        self.housekeeping: Heap[Action] = Heap()
        self.soonest = math.inf
        """No deadline is earlier than this."""
        self.deliveries: dict[Delivery, None] = {}

        self.task_lists: dict[TaskListKey, TaskList] = {}
        self.stirred: dict[TaskListKey, None] = {}
        """Task lists on which a task may have met a poll."""
        self.pending: dict[TaskKind, dict[Task, None]] = {"decision": {}, "activity": {}}
        self.started: dict[TaskKind, dict[tuple[int, int], Task]] = {"decision": {}, "activity": {}}
        self.waiting_polls = 0

        self.listeners: list[Callable[[Run, Event], object]] = []
        self.functions: dict[str, Callable[[str], object]] = {}
        self.running_functions: set[object] = set()
        self.callbacks: deque[Action] = deque()
        """Users' code. It runs between transitions, so that it may call the service."""
        self.calling_back = False

    # Time

    def after(self, delay: float, action: Action, *, housekeeping: bool = False) -> Entry | None:
        """Set a deadline. An endless delay sets none."""
        return None if delay == math.inf else self.at(self.now + delay, action, housekeeping=housekeeping)

    def at(self, due: float, action: Action, *, housekeeping: bool = False) -> Entry:
        """Set a deadline for a time."""
        due = round(due * 1000) / 1000
        if due < self.soonest:
            self.soonest = due
        return (self.housekeeping if housekeeping else self.work).push(due, action)

    def next_deadline(self, *, work_only: bool = False) -> Entry | None:
        """The deadline that comes first."""
        work = self.work.first()
        chore = None if work_only else self.housekeeping.first()
        return chore if work is None or (chore is not None and chore[0] < work[0]) else work

    def meet_deadline(self, until: float) -> None:
        """If the first deadline is due by a time, move to its own due time and meet it."""
        entry = self.next_deadline()
        self.soonest = entry[0] if entry else math.inf
        if entry and entry[0] <= until:
            self.now = max(self.now, entry[0])
            action = entry[2]
            withdraw(entry)
            action()

    def call_back(self) -> None:
        """Run users' code. `calling_back` keeps it in order when it calls the service."""
        self.calling_back = True
        try:
            while self.callbacks:
                self.callbacks.popleft()()
        finally:
            self.calling_back = False

    def send(self, delivery: Delivery) -> None:
        """Put a delivery on its way."""
        self.deliveries[delivery] = None
        delivery.deadline = self.after(self.behaviour.delivery_seconds, partial(self.deliver, delivery))

    def deliver(self, delivery: Delivery) -> None:
        """Make a delivery arrive."""
        del self.deliveries[delivery]
        withdraw(delivery.deadline)
        delivery.action()

    # Histories

    def write(self, run: Run, event_type: str, attributes: Wire) -> int:
        """Append an event, and return its id."""
        key = event_key(event_type)
        event_id = len(run.events) + 1
        event = {"eventId": event_id, "eventTimestamp": self.now, "eventType": event_type, key: attributes}
        run.events.append(event)
        if event_id >= self.behaviour.history_limit and run.is_open:
            self.overfull[run] = None
        for listener in self.listeners:
            self.callbacks.append(partial(listener, run, event))
        return event_id

    # Look-ups that refuse a request

    def domain(self, name: str) -> Domain:
        """A domain, deprecated or not."""
        domain = self.domains.get(name)
        if domain is None:
            raise unknown(f"domain: {name}")
        return domain

    def stored_run(self, domain: str, workflow_id: str, run_id: str | None) -> Run:
        """A run, open or closed. Without a run id it is the latest."""
        home = self.domain(domain)
        run = home.runs.get(run_id) if run_id else home.latest.get(workflow_id)
        if run is None or run.workflow_id != workflow_id:
            raise unknown_run(workflow_id, run_id)
        return run

    def started_task(self, token: str, kind: type[T]) -> T:
        """The open task that a token names."""
        serial, scheduled_id = key = self.tokens.task(token, kind)
        task = self.started[kind.kind].get(key)
        if isinstance(task, kind):
            return task
        run = self.runs.get(serial)
        if run is None:
            raise unknown("execution")
        if not run.is_open:
            raise unknown_run(run.workflow_id, run.run_id)
        what = "activity" if kind.kind == "activity" else "decision task"
        raise unknown(f"{what}, scheduledEventId = {scheduled_id}")

    def throttle(self, operation: str, run: Run | None = None) -> None:
        """Spend a token of the account's bucket for an operation, or of a run's."""
        if self.behaviour.throttle_calls:
            buckets = run.buckets if run else self.buckets
            rates = quotas.CALL_RATES_PER_RUN if run else self.behaviour.call_rates
            if not buckets.take(operation, rates.get(operation), self.now):
                raise Fault("ThrottlingException", "Rate exceeded")

    # Task lists

    def task_list(self, key: TaskListKey) -> TaskList:
        """A task list. It needs no registration, and exists only while something waits on it."""
        return self.task_lists.get(key) or self.task_lists.setdefault(key, TaskList())

    def prune(self, key: TaskListKey) -> None:
        """Forget a task list if nothing waits on it."""
        task_list = self.task_lists[key]
        if not task_list.tasks.size and not task_list.polls:
            del self.task_lists[key]

    def offer(self, task: Task) -> None:
        """Put a task on its task list."""
        key = task.kind, task.run.home.name, task.task_list
        task_list = self.task_list(key)
        task.place = task_list.tasks.push(-task.priority, task)
        self.pending[task.kind][task] = None
        if task_list.polls:
            self.stirred[key] = None

    def hand_out(self, task: Task, event_type: str, identity: str | None) -> None:
        """Start a task: SWF does so as it answers the poll, with no acknowledgement."""
        self.retire(task)
        attributes: Wire = {"scheduledEventId": task.scheduled_id}
        if identity is not None:
            attributes["identity"] = identity
        task.started_id = self.write(task.run, event_type, attributes)
        task.token = self.tokens.for_task(task.kind, task.run.serial, task.scheduled_id)
        self.started[task.kind][task.run.serial, task.scheduled_id] = task

    def retire(self, task: Task) -> None:
        """Take a task off its list or away from its worker, and stop its clock."""
        withdraw(task.deadline)
        if task.place is not None:
            withdraw(task.place)
            task.place = None
            del self.pending[task.kind][task]
            self.prune((task.kind, task.run.home.name, task.task_list))
        elif task.started_id:
            self.started[task.kind].pop((task.run.serial, task.scheduled_id), None)
