"""One run's workflow code in memory: what it can call, and how it ends."""

from __future__ import annotations

import asyncio
import contextvars
import hashlib
from collections import deque
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from random import Random
from typing import Any, NoReturn, TypeVar, cast
from uuid import UUID

import structlog

from swfkit.definitions.app import App
from swfkit.definitions.functions import Activity, Workflow
from swfkit.definitions.handles import ChildHandle, Handle
from swfkit.definitions.options import WorkflowOptions
from swfkit.definitions.retry import DEFAULT_RETRY, UNDO_RETRY
from swfkit.definitions.signals import Signal
from swfkit.errors import FailureError
from swfkit.protocol import limits, stored
from swfkit.protocol.events import Event, attributes
from swfkit.protocol.names import legal
from swfkit.replay.commands.activity import ActivityCommand
from swfkit.replay.commands.base import Command
from swfkit.replay.commands.child import ChildCommand
from swfkit.replay.commands.external import CancelCommand, SignalCommand
from swfkit.replay.commands.lambda_task import LambdaCommand
from swfkit.replay.commands.local import LocalCommand
from swfkit.replay.commands.marker import Marker
from swfkit.replay.commands.timer import Timer
from swfkit.replay.frames import calling_site
from swfkit.replay.inbox import Inbox
from swfkit.replay.logs import QuietLogger
from swfkit.replay.loop import Evicted, WorkflowLoop
from swfkit.replay.outbox import TIMERS, Outbox
from swfkit.replay.patches import Patches
from swfkit.replay.scopes import Scope
from swfkit.replay.suspects import Suspects
from swfkit.replay.tasks import Path, WorkflowTask
from swfkit.workflow.runtime import ContinueAsNew, Info, only_continues

T = TypeVar("T")

_log = structlog.get_logger("swfkit.workflow")


class Execution:
    """Implements `WorkflowRuntime`."""

    def __init__(
        self, app: App, workflow: Workflow[..., Any], started: Event, workflow_id: str, run_id: str
    ) -> None:
        self.app, self.workflow = app, workflow
        self.workflow_id, self.run_id = workflow_id, run_id
        self.started_at: float = started["eventTimestamp"]
        self.started = {name: value for name, value in attributes(started).items() if name != "input"}
        self.loop = WorkflowLoop(self)  # type: ignore[abstract]
        self.outbox = Outbox()
        self.inbox = Inbox(self)
        self.patches = Patches(self)
        self.suspects = Suspects(self)

        self.commands: dict[str, Command] = {}
        self.by_event: dict[int, Any] = {}
        """Entries, by the id of the event that accepted or refused them."""
        self.timers: dict[str, Timer] = {}
        self.timer_cancels: dict[str, None] = {}
        self.wake: tuple[str, float] | None = None
        """The id of swfkit's own open timer, and when it is due."""
        self.locals: dict[str, LocalCommand] = {}
        self.local_news: dict[str, LocalCommand] = {}
        """The local activities that the worker has yet to start, or to cancel."""
        self.local_epoch = 0

        self.undelivered: deque[Event] = deque()
        self.history_length = self.steps = 0
        self.replaying = True
        self.muted = False
        """Silences the logger in an activation that is new but will not be sent."""
        self.state: str | None = None

        self.outcome: str | BaseException | None = None
        """Once the workflow function has ended: its encoded result, or what escaped it."""
        self.main: WorkflowTask | None = None
        self._cancel_requested = False
        self._bug: BaseException | None = None
        self._swept = self.undoing = False

    # What workflow code calls.

    def start_activity(self, activity: Activity[..., T], input: str) -> Handle[T]:
        """Start an activity, local activity or Lambda task."""
        if self.undoing and activity.settings.retry is DEFAULT_RETRY and self.loop.path().undoing:
            activity = activity.options(retry=UNDO_RETRY)
        if activity.settings.local:
            if activity.stub:
                raise TypeError(f"{activity.name} is a stub, so it cannot run as a local activity.")
            return LocalCommand(self, activity, input).handle
        return (LambdaCommand if activity.is_lambda else ActivityCommand)(self, activity, input).handle

    def start_child(self, workflow: Workflow[..., T], input: str) -> ChildHandle[T]:
        """Start a child."""
        return cast(ChildHandle[T], ChildCommand(self, workflow, input).handle)

    def start_timer(self, deadline: float, fire: Callable[[], None]) -> Timer:
        """Start a timer."""
        path = self.loop.path()
        return Timer(self, f"timer-{path.next('timer')}", deadline, fire, calling_site(2) or path.site)

    def signal_external(
        self, workflow_id: str, run_id: str | None, signal: Signal[Any], value: Any
    ) -> Handle[None]:
        """Signal another run."""
        return SignalCommand(self, workflow_id, run_id, signal, value).handle

    def cancel_external(self, workflow_id: str, run_id: str | None) -> Handle[None]:
        """Ask another run to cancel."""
        return CancelCommand(self, workflow_id, run_id).handle

    def record_marker(self, name: str, details: str) -> None:
        """Record a user's marker."""
        Marker(self, name, details)

    def condition(self, predicate: Callable[[], object]) -> asyncio.Future[None]:
        """A future that resolves when the loop is idle and `predicate()` is true."""
        future: asyncio.Future[None] = self.loop.create_future()
        self.loop.conditions[future] = predicate
        return future

    def now(self) -> float:
        """History time."""
        return self.loop.now

    def unique(self, kind: str) -> bytes:
        """Sixteen bytes that differ for each call in each run, and are the same on replay."""
        seed = f"{self.workflow_id}/{self.run_id}/{kind}/{self.loop.path().next(kind)}"
        return hashlib.blake2b(seed.encode(), digest_size=16).digest()

    def uuid4(self) -> UUID:
        """A UUID."""
        return UUID(bytes=self.unique("uuid"), version=4)

    def random(self) -> Random:
        """The running task's generator."""
        path = self.loop.path()
        path.random = path.random or Random(int.from_bytes(self.unique("random")))
        return path.random

    def patched(self, patch_id: str, *, retired: bool) -> bool:
        """Whether this run takes a patch."""
        return self.patches.ask(patch_id, retired=retired)

    def scope(self) -> Scope:
        """Begin a block in the running task."""
        return Scope(self.loop.path())

    def protected(self, work: Awaitable[T]) -> asyncio.Future[T]:
        """A future for work that is to reach its end, and so may read signals to the last."""
        future = asyncio.ensure_future(work)
        if isinstance(future, WorkflowTask):
            future.path.protected = True
        return future

    def continue_as_new(self, workflow: Workflow[..., Any], input: str) -> NoReturn:
        """Settle the next run's input. Nothing that a signal does from here on could reach it."""
        self.inbox.freeze()
        self.loop.continuing = asyncio.current_task()
        raise ContinueAsNew(workflow, input)

    def carry_on(self) -> None:
        """`continue_as_new` was called, and has come to nothing."""
        if self.outcome is None and self.inbox.thaw() and self.main:
            self.main.cancel()

    def begin_undo(self) -> None:
        """The running task, and those that it starts, undo a saga from here on."""
        self.undoing = self.loop.path().undoing = True

    def undo_failed(self, error: Exception) -> None:
        """Nobody may await a leftover task. So this fails the saga, or the run, that is ending it."""
        self.logger().error("A saga is not wholly undone", error=type(error).__name__)
        if scope := next((scope for scope in reversed(self.loop.path().scopes) if scope.ending), None):
            scope.errors.append(error)
        elif self.outcome is not None:
            self.outcome = error

    @property
    def id_stem(self) -> str:
        """The workflow id, fit to start a child's."""
        return legal(self.workflow_id)

    def info(self) -> Info:
        """Facts about the run."""
        old = self.loop.now - self.started_at >= WorkflowOptions.from_wire(self.started).timeout / 2
        return Info(
            workflow_id=self.workflow_id,
            run_id=self.run_id,
            name=self.workflow.name,
            version=self.workflow.version,
            task_list=self.started["taskList"]["name"],
            tags=tuple(filter(None, self.started.get("tagList", ()))),
            started_at=datetime.fromtimestamp(self.started_at, UTC),
            parent_id=self.started.get("parentWorkflowExecution", {}).get("workflowId"),
            previous_run_id=self.started.get("continuedExecutionRunId"),
            history_length=self.history_length,
            continue_as_new_due=old or self.history_length >= limits.HISTORY_EVENTS_ADVISED,
        )

    def logger(self) -> Any:
        """The run's logger."""
        log = _log.bind(workflow=self.workflow.name, workflow_id=self.workflow_id, run_id=self.run_id)
        return QuietLogger(self, log)

    def is_failure(self, error: BaseException) -> bool:
        """Whether an exception fails the run, where any other is a bug and stalls it."""
        if isinstance(error, (FailureError, TimeoutError, *self.workflow.fails_on)):
            return True
        rest = error.split(ContinueAsNew)[1] if isinstance(error, BaseExceptionGroup) else None
        return rest is not None and all(map(self.is_failure, rest.exceptions))

    def stall(self, error: BaseException) -> NoReturn:
        """Stall on `error`, whatever workflow code does with it."""
        self._bug = self._bug or error
        raise error

    # What the rounds call.

    def start(self, args: tuple[Any, ...], kwargs: dict[str, Any], carried: stored.Carried) -> None:
        """Start the workflow function, in a context that holds nothing of the worker's."""
        signals = [signal for signal in carried.signals if signal[0] != stored.CANCEL_SIGNAL]
        self.inbox.load(stored.Carried(signals, carried.seen), self.started_at)
        coroutine = self.workflow.fn(*args, **kwargs)
        self.main = self.loop.spawn(
            coroutine, Path("0"), name=self.workflow.name, context=contextvars.Context()
        )
        if len(signals) < len(carried.signals):
            self.run_until_idle()
            self.request_cancel()

    def request_cancel(self) -> None:
        """WorkflowExecutionCancelRequested. A repeat would kill the clean-up that the first one began."""
        if not self._cancel_requested:
            self._cancel_requested = True
            if self.inbox.frozen is not None or not (self.main and self.main.cancel()):
                self.inbox.put(stored.CANCEL_SIGNAL, "")

    def run_until_idle(self) -> None:
        """Run workflow code as far as it can go. Raises the bug that stalls it, if there is one."""
        self.steps += 1
        self.loop.run_until_idle()
        if self.loop.winding_down:
            while not (self._bug or self._swept or self.loop.tasks):
                self._sweep()
                self.loop.run_until_idle()
        if self.loop.continuing and self.outcome is None:
            self._bug = self._bug or next(filter(only_continues, self.suspects.unawaited()), None)
        if self._bug:
            raise self._bug
        if self.loop.dead:
            raise Evicted

    def task_done(self, task: WorkflowTask) -> None:
        """Judge how a task ended."""
        self._swept = False
        if task is self.main:
            self._finish(task)
        else:
            self.suspects.task_done(task)

    def _finish(self, main: WorkflowTask) -> None:
        try:
            self.outcome = self.workflow.converter.encode_result(main.result())
        except BaseException as error:
            while isinstance(error, BaseExceptionGroup) and only_continues(error):
                error = error.exceptions[0]
            if not (isinstance(error, asyncio.CancelledError | ContinueAsNew) or self.is_failure(error)):
                self._bug = self._bug or error
                return
            self.outcome = error
        self.inbox.freeze()
        self.loop.wind_down()

    def _sweep(self) -> None:
        """Every task has ended: finish what they left."""
        generators, self.loop.generators = self.loop.open_generators(), []
        for generator in generators:
            self.loop.spawn(_close(generator), self.loop.path().spawn(None))
        if generators:
            return
        self._swept = True
        for error in self.suspects.unawaited(ever=True):
            self._bug = self._bug or error
        for command in list(self.commands.values()):
            command.leave_behind()
        lane = self.outbox.lanes.get(TIMERS)
        for timer in [*self.timers.values(), *(lane.queue if lane else ())]:
            if timer.id.startswith("timer-"):
                cast(Timer, timer).cancel()
        self.inbox.reject_unanswered()

    def may_close(self) -> bool:
        """Whether the workflow has ended and nothing that it started must still be waited for."""
        if self.outcome is None or self.loop.tasks:
            return False
        return not any(command.holds_close() for command in self.commands.values())

    def evict(self) -> None:
        """End the workflow code without any effect on the run."""
        self.replaying = True
        self.loop.evict([command.handle for command in self.commands.values()])


async def _close(generator: Any) -> None:
    await generator.aclose()
