"""Waiting, shielding and continuing."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn, ParamSpec, TypeVar, overload

from swfkit.definitions.durations import Duration, seconds
from swfkit.definitions.functions import Workflow
from swfkit.workflow.runtime import runtime

P = ParamSpec("P")
T = TypeVar("T")


async def wait_until(predicate: Callable[[], object], *, timeout: Duration | None = None) -> None:
    """Wait until `predicate()` is true. Raises `TimeoutError` after `timeout`."""
    engine = runtime("wait_until()")
    async with asyncio.timeout(None if timeout is None else seconds("timeout", timeout)):
        while not predicate():
            await engine.condition(predicate)


async def protect(work: Awaitable[T]) -> T:
    """Run `work` to its end. A cancellation that arrives meanwhile is raised afterwards.

    If the work fails, its error is raised in place of the cancellation.
    """
    future = runtime("protect()").protected(work)
    cancellation = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancellation = error
    result = future.result()
    if cancellation:
        raise cancellation
    return result


@overload
def continue_as_new(workflow: Workflow[P, Any], /, *args: P.args, **kwargs: P.kwargs) -> NoReturn: ...
@overload
def continue_as_new(*args: Any, **kwargs: Any) -> NoReturn: ...
def continue_as_new(*args: Any, **kwargs: Any) -> NoReturn:
    """End this run and start a fresh one with these arguments, its settings and its unread signals.

    To change the version or a setting, pass the workflow first: `continue_as_new(f.options(...), x)`.
    """
    engine = runtime("continue_as_new()")
    target = running = engine.workflow
    if args and isinstance(args[0], Workflow):
        target, args = args[0], args[1:]
        if target.name != running.name or "id" in target.overrides:
            raise ValueError(
                f"SWF can continue {running.name} only as a version of itself, with the same id."
            )
    engine.continue_as_new(target, target.converter.encode_input(args, kwargs))
