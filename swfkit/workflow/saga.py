"""Undoing finished steps when a later one fails."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, ParamSpec, Self, TypeVar

from swfkit.definitions.handles import Handle
from swfkit.errors import UnknownOutcomeError
from swfkit.workflow.flow import protect
from swfkit.workflow.runtime import only_continues, runtime

P = ParamSpec("P")
T = TypeVar("T")


class Saga:
    """`async with Saga() as saga:` undoes finished steps, newest first, on failure or cancellation.

    It first cancels the tasks and calls that the block has started, and waits for their outcomes.
    Undoing is protected from cancellation. If an undo fails the rest still run, and then its error is
    raised. A bug in the block stalls the run at once and undoes nothing, so that fixed code can carry on.
    """

    def __init__(self) -> None:
        self._undos: list[tuple[Handle[Any] | None, Callable[..., Awaitable[object]]]] = []
        self._undone = False

    async def __aenter__(self) -> Self:
        self._engine = runtime("Saga")
        self._scope = self._engine.scope()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._scope.leave()
        if error is None or isinstance(error, GeneratorExit) or only_continues(error):
            return
        if not (isinstance(error, asyncio.CancelledError) or self._engine.is_failure(error)):
            error.add_note("A Saga takes this for a bug. If it is expected, list its type in fails_on=.")
            self._engine.stall(error)
        await protect(self._undo(error))

    def step(self, handle: Handle[T], *, undo: Callable[[T], Awaitable[object]]) -> Coroutine[Any, Any, T]:
        """Await `handle`. If it completes, even after a cancel request, `undo(result)` undoes it."""
        if not isinstance(handle, Handle):
            raise TypeError("saga.step takes a handle: write f.start(...), not f(...).")
        if handle.command.cancellation != "wait":
            raise ValueError('A saga must learn the outcome of each step, so it needs cancellation="wait".')
        if handle.command.local:
            raise ValueError("A local activity can run and leave no record, so it cannot be a saga's step.")
        self._add(handle, undo)
        return _outcome(handle)

    def compensate(self, undo: Callable[P, Awaitable[object]], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Call `undo(...)` if the block fails from here on, whatever became of the next step.

        Put it before a step that may take effect and still time out, such as a charge. `undo` must
        then do nothing if there is nothing to undo.
        """
        self._add(None, functools.partial(undo, *args, **kwargs))

    def _add(self, handle: Handle[Any] | None, undo: Callable[..., Awaitable[object]]) -> None:
        if self._undone:
            if handle:
                handle.cancel()
            raise asyncio.CancelledError("The saga has been undone")
        self._undos.append((handle, undo))

    async def _undo(self, cause: BaseException) -> None:
        errors = await self._scope.end()
        self._undone = True
        running = [handle for handle, _ in self._undos if handle and not handle.done()]
        for step in running:
            step.cancel()
        if running:
            await asyncio.wait(running)
        for handle, _ in self._undos:
            if handle is None:
                break  # A compensation covers whatever follows it.
            if handle.command.in_doubt and (handle.cancelled() or handle.exception() not in (None, cause)):
                errors.append(_unknown_outcome(handle))
        self._engine.begin_undo()
        for handle, undo in reversed(self._undos):
            try:
                if handle is None:
                    await undo()
                elif not handle.cancelled() and handle.exception() is None:
                    await undo(handle.result())
            except Exception as error:
                if not self._engine.is_failure(error):
                    self._engine.stall(error)
                errors.append(error)
        if errors:
            failure = errors[0] if len(errors) == 1 else ExceptionGroup("Several undo steps failed", errors)
            self._engine.undo_failed(failure)
            raise failure


def _unknown_outcome(handle: Handle[Any]) -> UnknownOutcomeError:
    return UnknownOutcomeError(
        f"The step {handle.command.path_id} timed out and may have taken effect, but has no result to undo. "
        "Check it by hand. saga.compensate(...) before such a step would undo it in any case.",
    )


async def _outcome(handle: Handle[T]) -> T:
    return await handle
