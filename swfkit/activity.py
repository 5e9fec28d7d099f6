"""What an activity's code calls: its details, progress, cancellation and logger.

`CancellationRequested` is raised once, and only by the functions here. They reach whatever runs the
activity through `Runtime`, and know nothing of workers or of the network.
"""

from __future__ import annotations

import asyncio
import dataclasses
import uuid
from collections.abc import Coroutine
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeVar, cast

from swfkit.definitions.durations import Duration, seconds
from swfkit.errors import ApplicationError, ContextError
from swfkit.payloads.values import PROGRESS, JsonType

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger

__all__ = [
    "Info",
    "cancellable",
    "checkpoint",
    "complete_later",
    "heartbeat",
    "heartbeat_sync",
    "info",
    "logger",
    "sleep",
    "sleep_sync",
]

T = TypeVar("T")

_KEYS = uuid.UUID("6f0d5c1e-8a55-4b0e-9d53-2f6b1c7a9e44")
"""Changing this would give the retries of calls in flight another idempotency key."""
_UNCHANGED: Any = object()


@dataclasses.dataclass(frozen=True, kw_only=True, slots=True)
class Info:
    """One attempt of an activity."""

    name: str
    version: str
    workflow_id: str
    run_id: str
    activity_id: str
    call_id: str
    """Names the call within its run: the same in every attempt."""
    attempt: int = 1
    task_list: str | None = None
    """None for a local activity."""
    token: str = dataclasses.field(default="", repr=False)
    """With it, any process can finish the task. Empty for a local activity."""
    heartbeat_timeout: int | None = None
    start_to_close: int | None = None
    progress_json: str | None = dataclasses.field(default=None, repr=False)

    @property
    def idempotency_key(self) -> str:
        """A UUID that is the same in every attempt of this call, and differs from any other call's."""
        return str(uuid.uuid5(_KEYS, f"{self.run_id}|{self.call_id}"))

    @property
    def progress(self) -> Any:
        """The last progress of an earlier attempt, as plain JSON. None if there was none."""
        return PROGRESS.decode(self.progress_json or "null")

    def progress_as(self, kind: type[T]) -> T | None:
        """The last progress of an earlier attempt, as a `kind`. None if there was none."""
        if self.progress_json in (None, "null"):
            return None
        return JsonType[T](kind, "the progress").decode(self.progress_json)

    @property
    def log_fields(self) -> dict[str, Any]:
        """What identifies the attempt in a log."""
        ids = {"workflow_id": self.workflow_id, "run_id": self.run_id}
        return {**ids, "activity": self.name, "activity_id": self.activity_id, "attempt": self.attempt}


class Runtime(Protocol):
    """What an activity asks of whatever runs it."""

    info: Info

    def record(self, progress_json: str) -> None:
        """Keep the progress, or raise `PayloadTooLargeError`."""

    def check(self) -> None:
        """Raise `CancellationRequested`, if it is due and has not been raised."""

    def cancellable(self) -> AbstractContextManager[None]:
        """A block in which a request to stop interrupts any `await`."""

    def sleep(self, seconds: float) -> Coroutine[Any, Any, None]:
        """Wait, unless the activity should stop."""

    def sleep_sync(self, seconds: float) -> None:
        """As `sleep`, from a thread or a subprocess."""


class CompletesLater(BaseException):
    """Ends an attempt and leaves its task open. Only `complete_later()` raises it."""


running: ContextVar[Runtime] = ContextVar("swfkit_activity")
"""Set by whatever runs an activity."""


def _runtime(call: str) -> Runtime:
    try:
        return running.get()
    except LookupError:
        raise ContextError(
            f"activity.{call}() works only inside an activity that a worker or a test fixture is running. "
            "To give a thread of your own the activity's context, start it with asyncio.to_thread or "
            "contextvars.copy_context().run."
        ) from None


def _async_runtime(call: str, instead: str) -> Runtime:
    # In a plain def, a coroutine that nobody awaits would do nothing, in silence.
    runtime = _runtime(call)
    if asyncio._get_running_loop() is None:
        raise ContextError(
            f"activity.{call}() is for an async def. In a plain def, use activity.{instead}()."
        )
    return runtime


def info() -> Info:
    """The attempt that is running."""
    return _runtime("info").info


def heartbeat(progress: Any = _UNCHANGED) -> Coroutine[Any, Any, None]:
    """Record progress for a later attempt, and raise `CancellationRequested` if the activity should stop.

    It makes no call to SWF, so await it as often as you like: the worker sends the newest progress.
    """
    runtime = _async_runtime("heartbeat", "heartbeat_sync")
    if progress is not _UNCHANGED:
        runtime.record(PROGRESS.encode(progress))
    return _checkpoint(runtime)


def heartbeat_sync(progress: Any = _UNCHANGED) -> None:
    """`heartbeat` for a plain `def`. With no argument, it is a `checkpoint`."""
    runtime = _runtime("heartbeat_sync")
    if progress is not _UNCHANGED:
        runtime.record(PROGRESS.encode(progress))
    runtime.check()


def checkpoint() -> Coroutine[Any, Any, None]:
    """Let other tasks run, and raise `CancellationRequested` if the activity should stop."""
    return _checkpoint(_async_runtime("checkpoint", "heartbeat_sync"))


async def _checkpoint(runtime: Runtime) -> None:
    await asyncio.sleep(0)
    runtime.check()


def sleep(duration: Duration) -> Coroutine[Any, Any, None]:
    """Wait, or raise `CancellationRequested` as soon as the activity should stop. Tests skip the wait."""
    return _async_runtime("sleep", "sleep_sync").sleep(seconds("The duration", duration))


def sleep_sync(duration: Duration) -> None:
    """`sleep` for a plain `def`."""
    runtime = _runtime("sleep_sync")
    if asyncio._get_running_loop() is not None:
        raise ContextError("activity.sleep_sync() would block the event loop. Use await activity.sleep().")
    runtime.sleep_sync(seconds("The duration", duration))


def cancellable() -> AbstractContextManager[None]:
    """A block in which any `await` is interrupted when the activity should stop.

    The block then raises `CancellationRequested`. Catch it outside the block.
    """
    return _async_runtime("cancellable", "heartbeat_sync").cancellable()


def complete_later(*, heartbeats: bool = False) -> NoReturn:
    """End this attempt and leave the task open, for whoever holds `info().token` to finish.

    The worker stops heartbeating. So declare the activity with `heartbeat=None`, or promise with
    `heartbeats=True` that the token's holder takes over.
    """
    details = _runtime("complete_later").info
    if not details.token:
        problem = f"{details.name} runs as a local activity, which has no token. Remove local=True."
    elif details.heartbeat_timeout and not heartbeats:
        problem = (
            f"{details.name} has a heartbeat timeout of {details.heartbeat_timeout} s, so SWF would time it "
            "out that soon after complete_later(). Declare it with heartbeat=None and a start_to_close that "
            "covers the wait, or call complete_later(heartbeats=True) if the token's holder heartbeats."
        )
    else:
        raise CompletesLater
    raise ApplicationError(problem, type="ConfigurationError", retryable=False)


class _Logger:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        import structlog  # Slow to import, and a module that only declares activities does not need it.

        runtime = running.get(None)
        fields = runtime.info.log_fields if runtime else {}
        return getattr(structlog.get_logger("swfkit.activity").bind(**fields), name)


logger = cast("FilteringBoundLogger", _Logger())
"""A structlog logger, bound to the workflow id, run id, activity and attempt."""
