"""Unexpected exceptions that have not escaped the workflow yet, and may.

On its way out a bug makes commands: a TaskGroup cancels its tasks, and a `finally` calls an activity.
Were those sent, fixed code could never resume the run. So the engine first pretends that they have
succeeded, and stalls if the same exception then escapes.
"""

from __future__ import annotations

import asyncio
import sys
import traceback
from collections.abc import Container, Hashable
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from swfkit.workflow.runtime import only_continues

if TYPE_CHECKING:
    from swfkit.replay.commands.base import Command
    from swfkit.replay.execution import Execution
    from swfkit.replay.tasks import WorkflowTask

_ROUNDS = 1_000
_REMEMBERED = 10_000

_handled: WeakKeyDictionary[object, set[Hashable]] = WeakKeyDictionary()
"""By workflow, the run and origin of exceptions that did not escape. Each rehearsal costs a cold replay."""


class Suspects:
    """Only the current activation is judged, so nothing here affects replay."""

    __slots__ = ("_earlier", "_errors", "_run", "_tasks")

    def __init__(self, run: Execution) -> None:
        self._run = run
        self._errors: dict[BaseException, Hashable] = {}
        self._tasks: list[WorkflowTask] = []
        """Those that died in this activation."""
        self._earlier: list[WorkflowTask] = []

    def next_activation(self) -> None:
        """Forget the last one's."""
        if self._errors or self._tasks:
            self._earlier += filter(_unretrieved, self._tasks)
            self._errors, self._tasks = {}, []

    def task_done(self, task: WorkflowTask) -> None:
        """Note a task that has died of an exception, unless that is a failure."""
        if not task.cancelled() and (error := _peek(task)) and not self._run.is_failure(error):
            self._tasks.append(task)
            self._note(error)

    def note_handling(self) -> None:
        """Note the exception that the calling code is handling, if any."""
        error = sys.exception()
        if isinstance(error, Exception) and not self._run.is_failure(error):
            self._note(error)

    def _note(self, error: BaseException) -> None:
        if not (self._run.replaying or error in self._errors or only_continues(error)):
            frames = traceback.walk_tb(error.__traceback__)
            origin = (self._run.run_id, type(error), *((frame.f_code, line) for frame, line in frames))
            if origin not in _handled.get(self._run.workflow, ()):
                self._errors[error] = origin

    def unawaited(self, *, ever: bool = False) -> list[BaseException]:
        """What tasks died of in this activation, or `ever`, and nothing has looked at."""
        return [_peek(task) for task in (self._earlier if ever else []) + self._tasks if _unretrieved(task)]

    def any_unawaited(self) -> bool:
        """Whether `unawaited(ever=True)` has any, at a cost that does not grow with the run."""
        while self._earlier and not _unretrieved(self._earlier[-1]):
            self._earlier.pop()
        return bool(self._earlier or self.unawaited())

    def rehearse(self) -> bool:
        """Raise a suspect that is on its way out. True if this has ruined the run, which must be evicted."""
        if not (self._errors and (pending := self._pending())):
            return False
        self._run.muted, suspects = True, dict(self._errors)
        try:
            for _ in range(_ROUNDS):
                for command in pending:
                    if command.cancel_requested:
                        asyncio.Future.cancel(command.handle)
                    else:
                        command.handle.set_result(None)
                with self._run.loop.entered():
                    self._run.run_until_idle()
                if not (pending := self._pending()):
                    break
        except BaseException as error:
            if _holds(error, suspects):
                raise
        handled = _handled.setdefault(self._run.workflow, set())
        if len(handled) > _REMEMBERED:
            handled.clear()
        handled.update(suspects.values())
        return True

    def _pending(self) -> list[Command]:
        """A result cannot be made up, since the code might act on it."""
        return [
            command
            for command in self._run.commands.values()
            if not command.handle.done()
            and (command.cancel_requested or (command.queued and command.returns_nothing))
        ]


def _holds(error: BaseException, suspects: Container[BaseException]) -> bool:
    parts = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return error in suspects or any(_holds(part, suspects) for part in parts)


# asyncio has no public way to look at a task's exception without marking it as handled.


def _peek(task: Any) -> BaseException:
    error: BaseException = task._exception
    return error


def _unretrieved(task: Any) -> bool:
    return bool(task._log_traceback)
