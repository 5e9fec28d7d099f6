"""An asyncio event loop with no clock and no I/O: it runs callbacks in order until none is left."""

from __future__ import annotations

import asyncio
import contextvars
import sys
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NoReturn

from swfkit.errors import NondeterminismError
from swfkit.replay import cancelling, leaks
from swfkit.replay.frames import calling_site
from swfkit.replay.tasks import Path, WorkflowTask
from swfkit.workflow.runtime import is_continuing

if TYPE_CHECKING:
    from swfkit.replay.execution import Execution

_EVICTION_ROUNDS = 10
_EVICTION_STEPS = 100_000

_survivors: list[object] = []
"""Dead runs whose code would not end. The garbage collector would run their `finally` in another run."""


class Evicted(BaseException):
    """Raised in workflow code that tries to do anything once its run has been dropped from memory."""


class _Callback(list[Any]):
    """Callback, arguments and context: what `asyncio.Handle` holds, at a fifth of the cost."""

    __slots__ = ()
    cancel = list.clear

    def cancelled(self) -> bool:
        return not self


class _Future(asyncio.Future[Any]):
    __slots__ = ("number",)
    number: int

    def __hash__(self) -> int:
        return self.number


class _Loop:
    """Everything but the refusals, in a class that type checkers need not match with asyncio's."""

    get_debug = bool

    def __init__(self: Any, execution: Execution) -> None:
        self.swfkit_runtime = execution
        self.now = 0.0
        self.dead = False
        self.winding_down = False
        self.continuing: asyncio.Task[Any] | None = None
        """The task that has called `continue_as_new`."""
        self.ready: deque[_Callback] = deque()
        self.tasks: dict[WorkflowTask, None] = {}
        self.conditions: dict[asyncio.Future[None], Callable[[], object]] = {}
        self.generators: list[AsyncGenerator[Any, Any]] = []
        self._callback_path = Path("1")
        self._futures = 0
        self._spawned_early: dict[Any, WorkflowTask] = {}

    def time(self) -> float:
        return self.now

    def is_running(self) -> bool:
        return True

    def is_closed(self) -> bool:
        return False

    def get_task_factory(self) -> None:
        return None

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        """Ignored: asyncio calls it from the garbage collector. The execution watches its own tasks."""

    def call_soon(self, callback: Any, *args: Any, context: Any = None) -> Any:
        entry = _Callback((callback, args, contextvars.copy_context() if context is None else context))
        self.ready.append(entry)
        return entry

    def call_later(self, delay: float, callback: Any, *args: Any, context: Any = None) -> Any:
        return self.call_at(self.now + delay, callback, *args, context=context)

    def call_at(self, when: float, callback: Any, *args: Any, context: Any = None) -> Any:
        leaks.asyncio_caller(sys._getframe(1))
        entry = _Callback((callback, args, contextvars.copy_context() if context is None else context))
        return self.swfkit_runtime.start_timer(when, lambda: self.ready.append(entry))

    def create_future(self: Any) -> Any:
        if self.dead:
            raise Evicted
        leaks.check_wait(caller := sys._getframe(1))
        if cancelling.is_old_wait_for(caller):
            waiter = cancelling.OldWaitForWaiter(loop=self)
            waiter.work = caller.f_locals["fut"]
            return waiter
        if self.continuing:
            self._check_continuing()
        future = _Future(loop=self)
        future.number = self._futures = self._futures + 1
        return future

    def create_task(self, coro: Any, *, name: Any = None, context: Any = None, **_: Any) -> Any:
        if coro in self._spawned_early:
            return self._spawned_early.pop(coro)
        try:
            if self.dead:
                raise Evicted
            caller = leaks.asyncio_caller(sys._getframe(1))
            together = leaks.as_completed_coroutines(caller)
        except BaseException:
            coro.close()
            raise
        if (frame := sys._getframe(1)).f_code.co_filename == cancelling.GROUPS:
            cancelling.watch_group(frame)
        path, site = self.path(), calling_site(1)
        if together:
            self._spawned_early = {each: self.spawn(each, path.spawn(site)) for each in together}
            return self._spawned_early.pop(coro)
        return self.spawn(
            coro, path if leaks.is_wait_for(caller) else path.spawn(site), name=name, context=context
        )

    def spawn(self: Any, coro: Any, path: Path, **options: Any) -> WorkflowTask:
        """Start a task with a given path."""
        parent: Any = asyncio.current_task(self)
        task = WorkflowTask(coro, self, path, parent, **options)
        self.tasks[task] = None
        if parent:
            parent.children[task] = None
        for scope in task.scopes:
            scope.tasks[task] = None
        if parent and self.swfkit_runtime.inbox.is_frozen():
            path.frozen = True
        task.add_done_callback(self._task_done)
        return task

    def _task_done(self, task: WorkflowTask) -> None:
        del self.tasks[task]
        for scope in task.scopes:
            del scope.tasks[task]
        heir = task.parent
        if heir:
            del heir.children[task]
            heir.children.update(task.children)
        for child in task.children:
            child.parent = heir
            if self.winding_down and heir is None:
                child.end()
        task.parent, task.children = None, {}
        if not self.dead:
            self.swfkit_runtime.task_done(task)

    def wind_down(self) -> None:
        """Cancel leftover tasks from the top of the tree down, each once its ancestors have ended."""
        self.winding_down = True
        for task in self.tasks:
            if task.parent is None:
                task.end()

    def path(self: Any) -> Path:
        """The path of the running task. Plain callbacks share one."""
        if self.dead:
            raise Evicted
        if self.continuing:
            self._check_continuing()
        task: Any = asyncio.current_task(self)
        path: Path = task.path if task else self._callback_path
        return path

    def _check_continuing(self: Any) -> None:
        """A clean-up that fails replaces `ContinueAsNew`, and the task may catch that and carry on."""
        if asyncio.current_task(self) is self.continuing and not is_continuing():
            self.continuing = None
            self.swfkit_runtime.carry_on()

    def run_until_idle(self) -> None:
        """Run callbacks, and release the conditions that come true, until nothing is left to do."""
        ready = self.ready
        while True:
            while ready:
                if entry := ready.popleft():
                    callback, args, context = entry
                    context.run(callback, *args)
            if not (self.conditions and self._release_condition()):
                return

    def _release_condition(self) -> bool:
        # One at a time, so that the predicate still holds when its task resumes.
        for future, predicate in self.conditions.items():
            if not future.done():
                try:
                    if not predicate():
                        continue
                    future.set_result(None)
                except Exception as error:
                    future.set_exception(error)
            del self.conditions[future]
            return True
        return False

    def _track_generator(self, generator: AsyncGenerator[Any, Any]) -> None:
        # Held strongly, so that the garbage collector never chooses when a generator's finally runs.
        if len(self.generators) % 64 == 63 and any(g.ag_frame is None for g in self.generators[-32:]):  # type: ignore[attr-defined]
            self.generators = self.open_generators()
        self.generators.append(generator)

    def open_generators(self) -> list[AsyncGenerator[Any, Any]]:
        """The async generators that have started and not finished."""
        return [g for g in self.generators if g.ag_frame is not None]  # type: ignore[attr-defined]

    @contextmanager
    def entered(self: Any) -> Iterator[None]:
        """Be this thread's running loop. From Python 3.14 the thread may not be inside a task."""
        outer, hooks = asyncio._get_running_loop(), sys.get_asyncgen_hooks()
        asyncio._set_running_loop(self)
        sys.set_asyncgen_hooks(firstiter=self._track_generator, finalizer=None)
        try:
            yield
        finally:
            sys.set_asyncgen_hooks(*hooks)
            asyncio._set_running_loop(outer)

    def evict(self, handles: list[asyncio.Future[Any]]) -> None:
        """End all workflow code now, while anything that it tries to start raises `Evicted`."""
        self.dead = True
        self.conditions.clear()
        with self.entered():
            for handle in handles:
                asyncio.Future.cancel(handle)
            for _ in range(_EVICTION_ROUNDS):
                for task in self.tasks:
                    task.cancel()
                for _ in range(_EVICTION_STEPS):
                    if not self.ready:
                        break
                    with suppress(BaseException):
                        callback, args, context = self.ready.popleft()
                        context.run(callback, *args)
            for generator in self.open_generators():
                with suppress(BaseException):
                    generator.aclose().send(None)
        if self.tasks or self.open_generators():
            _survivors.append(self)

    def abandon(self) -> None:
        """From another thread: give up on a loop whose code does not return."""
        self.dead = True
        ready, self.ready = self.ready, deque(maxlen=0)
        ready.clear()
        _survivors.append(self)


class WorkflowLoop(_Loop, asyncio.AbstractEventLoop):  # type: ignore[misc]
    """The loop that workflow code runs on."""


def _refusal(method: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NondeterminismError(
            f"A workflow cannot use I/O, threads or processes (loop.{method}), because replay would "
            "repeat it. Move this into an activity."
        )

    return refuse


for _method in vars(asyncio.AbstractEventLoop):
    if not _method.startswith("_") and not hasattr(_Loop, _method):
        setattr(WorkflowLoop, _method, _refusal(_method))
