"""What runs inside the subprocess of a `process=True` activity.

It talks only to the worker that started it, over a private pipe, and ends when that pipe does.
"""

import dataclasses
import functools
import importlib.util
import os
import pkgutil
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from multiprocessing.connection import Connection
from typing import Any, cast

from anyio.from_thread import start_blocking_portal

from swfkit.activity import CompletesLater, Info, Runtime, running
from swfkit.definitions.functions import Activity
from swfkit.definitions.resources import Resource, opened
from swfkit.errors import CancellationRequested, CancelReason, ContextError, PayloadError
from swfkit.payloads.converters import Converter
from swfkit.payloads.failures import to_failure
from swfkit.worker.attempts import Cooperation, hopeless

_RELAY_SECONDS = 0.05
"""A tight loop's progress is passed on no more often than this."""


@dataclasses.dataclass(frozen=True)
class Job:
    """One attempt, as the worker sends it."""

    module: str
    qualname: str
    root: str | None
    converter: type[Converter]
    info: Info
    progress_room: int
    input: str


def find(module: str, qualname: str) -> Callable[..., Any]:
    """The plain function at a name that the worker's own code gave, never a payload."""
    found = pkgutil.resolve_name(f"{module}:{qualname}") if "<" not in qualname else None
    return found.fn if isinstance(found, Activity) else cast(Callable[..., Any], found)


@functools.cache
def _load(
    module: str, qualname: str, root: str | None, converter: type[Converter], name: str
) -> tuple[Any, Converter]:
    top = module.partition(".")[0]
    # pytest's importlib mode, for one, imports modules that are not on the path.
    if root and top not in sys.modules and not importlib.util.find_spec(top):
        sys.path.append(root)
    fn = find(module, qualname)
    return fn, converter(fn, name)


class _Remote(Cooperation):
    """The attempt, as the activity's code sees it."""

    def __init__(self, job: Job, pipe: Connection) -> None:
        super().__init__(job.info, job.progress_room)
        self.job = job
        self.stop = threading.Event()
        self._pipe = pipe
        self._writing = threading.Lock()
        self._relayed = (self.progress, False)
        self._relayed_at = 0.0
        self.over = False

    def check(self) -> None:
        self.listening = True
        if time.monotonic() - self._relayed_at > _RELAY_SECONDS:
            self.relay()
        super().check()

    def sleep_sync(self, seconds: float) -> None:
        self.check()
        self.stop.wait(seconds)
        self.check()

    def sleep(self, seconds: float) -> Any:
        raise ContextError("In a subprocess, use activity.sleep_sync().")

    def cancellable(self) -> Any:
        raise ContextError("In a subprocess, use activity.heartbeat_sync().")

    def relay(self, ending: tuple[str, Any] | None = None) -> None:
        with self._writing:
            if self.over:
                return
            if (state := (self.progress, self.listening)) != self._relayed:
                self._relayed, self._relayed_at = state, time.monotonic()
                self._pipe.send(("progress", state[0]))
            if ending:
                self.over = True
                self._pipe.send(ending)


class _Resources(dict[Resource[Any], Any]):
    """Opens each resource when it is first asked for: a connection cannot cross from the worker."""

    def __init__(self, stack: ExitStack, withheld: Sequence[str]) -> None:
        self._stack = stack
        self._withheld = withheld

    def __missing__(self, resource: Resource[Any]) -> Any:
        if resource.name in self._withheld:
            raise ContextError(
                f"{resource!r} was given to the worker as a value, which a subprocess cannot get."
            )
        # An opener may be async, and may get() another resource, so each has a loop of its own.
        portal = self._stack.enter_context(start_blocking_portal())
        self[resource] = self._stack.enter_context(portal.wrap_async_context_manager(resource.open()))
        return self[resource]


def serve(pipe: Connection, withheld: Sequence[str], setup: Callable[[], object] | None) -> None:
    """Run attempts until the worker says to end."""
    # A terminal or systemd signals the whole group, but the worker decides when an attempt stops.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    attempts: queue.SimpleQueue[_Remote | None] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, attempts), daemon=True).start()
    if setup:
        setup()
    with ExitStack() as stack:
        opened.set(_Resources(stack, withheld))
        while attempt := attempts.get():
            running.set(cast(Runtime, attempt))
            attempt.relay(_run(attempt))


def _listen(pipe: Connection, attempts: "queue.SimpleQueue[_Remote | None]") -> None:
    attempt: _Remote | None = None
    try:
        while True:
            while attempt and not attempt.over and not pipe.poll(_RELAY_SECONDS):
                attempt.relay()
            message = pipe.recv()
            if isinstance(message, CancelReason):
                assert attempt is not None
                attempt.reason = message
                attempt.stop.set()
            else:
                attempt = message and _Remote(message, pipe)
                attempts.put(attempt)
    finally:
        # The worker has died, so a retry is coming, and this attempt must not run beside it.
        os._exit(1)


def _run(attempt: _Remote) -> tuple[str, Any]:
    job = attempt.job
    try:
        fn, converter = _load(job.module, job.qualname, job.root, job.converter, job.info.name)
        args, kwargs = converter.decode_input(job.input)
        value = fn(*args, **kwargs)
    except CompletesLater:
        return "deferred", None
    except BaseException as error:
        if isinstance(error, CancellationRequested) and attempt.reason:
            return "stopped", attempt.reason
        return "failed", to_failure(error)
    try:
        return "completed", converter.encode_result(value)
    except PayloadError as error:
        return "failed", hopeless(error)
