"""The one interface for code that wraps client calls, decision tasks and activities."""

import dataclasses
import functools
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

T = TypeVar("T")


@dataclasses.dataclass(kw_only=True, slots=True)
class Call:
    """What a middleware is wrapped around.

    A `workflow` call is one decision task. It is never replayed, and runs on the worker's event
    loop, so its middleware may do I/O.
    """

    kind: Literal["client", "workflow", "activity"]
    name: str
    """The workflow or activity type; for a client, the method, such as `start`."""
    workflow_id: str
    run_id: str | None = None
    attempt: int = 1
    headers: dict[str, str] = dataclasses.field(default_factory=dict)
    """Travel from a client's start to the run, and from a decision task to what it schedules."""


Proceed: TypeAlias = Callable[[], Awaitable[Any]]
Middleware: TypeAlias = Callable[[Call, Proceed], Awaitable[Any]]
"""`async def middleware(call, proceed)`: must return `await proceed()`."""


async def through(middleware: Sequence[Middleware], call: Call, innermost: Callable[[], Awaitable[T]]) -> T:
    """Run `innermost` inside each middleware, the first one outermost."""
    proceed: Proceed = innermost
    for layer in reversed(middleware):
        proceed = functools.partial(layer, call, proceed)
    result: T = await proceed()
    return result
