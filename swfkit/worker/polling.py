"""Long polls: as many as the load needs, each with a slot taken for what it may bring."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from typing import Any, Literal

import anyio
from anyio.abc import TaskGroup

from swfkit.errors import ConfigurationError, ServiceError, UnavailableError
from swfkit.transport.calls import FIRST_CONTACT_TRIES, Transport, backoff
from swfkit.worker.logs import log, log_fault
from swfkit.worker.observer import PollerStatus

Kind = Literal["activity", "decision"]
Handler = Callable[[dict[str, Any], dict[str, Any]], Awaitable[None]]

MAX_POLLS = 16
"""For one task list in one process. SWF allows 1,000 a list, and may refuse far fewer."""
_BACKLOG_SECONDS = 0.5
"""A task that comes sooner than this was probably waiting."""
_BACKLOG_STREAK = 8
"""moto can hand one task to two polls, so a second is opened only for a clear backlog."""
_CONNECTED_SECONDS = 6
"""A poll that has been open for this long has got through."""
_OPERATIONS = {"activity": "PollForActivityTask", "decision": "PollForDecisionTask"}


class Pollers:
    """The task lists of one kind, and the slots that they share."""

    def __init__(
        self,
        kind: Kind,
        transport: Transport,
        group: TaskGroup,
        *,
        slots: int,
        handle: Handler,
        on_fatal: Callable[[Exception], None],
    ) -> None:
        self.kind: Kind = kind
        self.transport = transport
        self._group = group
        self._slots = slots
        self._handle = handle
        self._on_fatal = on_fatal
        self._context = contextvars.copy_context()
        self.lists: list[TaskList] = []
        self.in_hand: dict[str, Any] = {}
        """The asyncio task that is handling each token."""
        self._taken = 0
        self.stopping = False
        self._rests: set[anyio.CancelScope] = set()

    @property
    def most_polls(self) -> int:
        """An idle poll holds its slot for a minute, so one list may not take them all."""
        share = self._slots if len(self.lists) == 1 else self._slots // (2 * len(self.lists))
        return max(1, min(MAX_POLLS, share))

    def add(self, name: str, request: Callable[[], dict[str, Any]], wanted: Callable[[], bool]) -> None:
        """Poll a task list whenever `wanted`, with the members that `request` gives."""
        self.lists.append(TaskList(self, name, request, wanted))
        self._slots = max(self._slots, len(self.lists))

    def pump(self) -> None:
        """Open every poll that there is a need and a slot for."""
        while not self.stopping and self._taken < self._slots:
            needy = [each for each in self.lists if each.polls < each.target and each.wanted()]
            if not needy:
                return
            chosen = min(needy, key=lambda each: (each.polls, each.in_hand))
            chosen.polls += 1
            self._taken += 1
            # A task inherits the context of whatever starts it, which here may be an activity.
            self._context.copy().run(self._group.start_soon, self._serve, chosen)

    def stop(self) -> None:
        """Open no more polls. Those that are open end by themselves: SWF may be answering one."""
        self.stopping = True
        for rest in self._rests:
            rest.cancel()

    async def rest(self, seconds: float) -> None:
        """Wait, unless the worker stops."""
        if not self.stopping:
            with anyio.CancelScope() as scope:
                self._rests.add(scope)
                try:
                    await self.transport.clock.sleep(seconds)
                finally:
                    self._rests.discard(scope)

    async def _serve(self, source: "TaskList") -> None:
        polled = None
        try:
            if not self.stopping:
                polled = await source.poll()
        except anyio.get_cancelled_exc_class():
            self.stopping = True
            raise
        except Exception as error:
            self._on_fatal(error)
        finally:
            source.polls -= 1
        if polled and (token := polled[0]["taskToken"]) not in self.in_hand:
            self.in_hand[token] = asyncio.current_task()
            source.in_hand += 1
            self.pump()
            try:
                await self._handle(*polled)
            except Exception as error:
                run = polled[0].get("workflowExecution") or {}
                log_fault(f"A {self.kind} task is left to time out", error, workflow_id=run.get("workflowId"))
            finally:
                source.in_hand -= 1
                del self.in_hand[token]
        self._taken -= 1
        self.pump()


class TaskList:
    """The polls of one task list."""

    def __init__(
        self, pollers: Pollers, name: str, request: Callable[[], dict[str, Any]], wanted: Callable[[], bool]
    ) -> None:
        self._pollers = pollers
        self._clock = pollers.transport.clock
        self._request = request
        self.name = name
        self.wanted = wanted
        self.target = 1
        self.polls = 0
        """Open, or resting before the next."""
        self.open = 0
        self.in_hand = 0
        self._streak = 0
        self._hasty = 0
        self._failures = 0
        self._error: str | None = None
        self._opened = 0.0
        self._proven = False

    def status(self) -> PollerStatus:
        """The state of these polls."""
        recovered = self.open and self._clock.monotonic() - self._opened > _CONNECTED_SECONDS
        error = None if recovered else self._error
        state: Any = "failing" if error else "polling" if self.polls else "waiting"
        if self._pollers.stopping and not self.open:
            state = "stopped"
        return PollerStatus(self._pollers.kind, self.name, state, self.open, error)

    async def poll(self) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """Poll once. Returns the task and the request that got it; or None, after any back-off."""
        request = self._request()
        began = self._opened = self._clock.monotonic()
        self.open += 1
        try:
            try:
                task = await self._pollers.transport.call(
                    _OPERATIONS[self._pollers.kind], request, patience=0
                )
            finally:
                self.open -= 1
        except ServiceError as error:
            self._failed(error, request["domain"])
            await self._pollers.rest(backoff(self._failures))
            return None
        if self._error:
            log.info("Polling works again", kind=self._pollers.kind, task_list=self.name)
        self._failures, self._error, self._proven = 0, None, True
        took = self._clock.monotonic() - began
        if task.get("taskToken"):
            self._hasty = 0
            self._streak = self._streak + 1 if took < _BACKLOG_SECONDS else 0
            if self._streak >= _BACKLOG_STREAK:
                self.target = min(self.target + 1, self._pollers.most_polls)
            elif not self._streak:
                self.target = max(1, self.target - 1)
            return task, request
        self._streak, self.target = 0, max(1, self.target // 2)
        self._hasty = self._hasty + 1 if took < _BACKLOG_SECONDS else 0
        if self._hasty:
            await self._pollers.rest(backoff(self._hasty, first=0.02, most=1))
        return None

    def _failed(self, error: ServiceError, domain: str) -> None:
        self._failures += 1
        self._streak, self.target = 0, max(1, self.target // 2)
        if isinstance(error, UnavailableError):
            if (
                not self._pollers.transport.reached
                and not error.resent
                and self._failures >= FIRST_CONTACT_TRIES
            ):
                raise error
        elif error.code == "LimitExceededFault":
            return  # The list has idle pollers enough, so no work is kept waiting.
        elif not self._proven:
            unknown = error.code == "UnknownResourceFault"
            advice = f" Register the domain {domain!r}, or let the worker register it." if unknown else ""
            raise ConfigurationError(f"Cannot poll the task list {self.name!r}. {error}{advice}") from None
        self._error = str(error)
        if self._failures.bit_count() == 1:
            kind = self._pollers.kind
            log.warning(
                "A poll failed", kind=kind, task_list=self.name, failures=self._failures, error=self._error
            )
