"""The subprocesses in which `process=True` activities run. Each runs one attempt at a time, and is reused."""

import asyncio
import functools
import inspect
import multiprocessing
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from swfkit.activity import CompletesLater
from swfkit.definitions.functions import Activity
from swfkit.errors import ApplicationError, CancellationRequested, ConfigurationError
from swfkit.payloads.failures import to_exception
from swfkit.worker.attempts import Attempt
from swfkit.worker.subprocess import Job, find, serve
from swfkit.worker.threads import Threads

_EXIT_SECONDS = 5
"""How long an idle subprocess has to close its resources."""


def locate(activity: Activity[..., Any]) -> tuple[str, str, str | None]:
    """The module and name under which a subprocess finds the function, and the folder to import from."""
    fn = activity.fn
    if inspect.iscoroutinefunction(fn):
        raise ConfigurationError(f"{activity.name} has process=True, so it must be a plain def.")
    with suppress(AttributeError):
        if fn.__module__ in sys.modules and find(fn.__module__, fn.__qualname__) is fn:
            return fn.__module__, fn.__qualname__, _root(fn.__module__)
    raise ConfigurationError(
        f"{activity.name} has process=True, so a subprocess must be able to import it. Define it at the "
        "top level of a module."
    )


@functools.cache
def _root(module: str) -> str | None:
    if not (file := getattr(sys.modules[module], "__file__", None)):
        return None
    path = Path(file)
    depth = module.count(".") + (path.stem == "__init__")
    return str(path.parents[depth]) if depth < len(path.parents) else None


class _Child:
    def __init__(self, withheld: Sequence[str], setup: Callable[[], object] | None) -> None:
        # A forked copy of a process with threads and a running loop can deadlock.
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, withheld, setup), name="swfkit-activity")
        with theirs:
            self.process.start()

    def send(self, message: object) -> None:
        with suppress(OSError):  # It has died, which its reader finds out.
            self._pipe.send(message)

    def run(self, job: Job, attempt: Attempt, ready: Callable[[], object]) -> tuple[str, Any]:
        """Blocks until the attempt ends."""
        self.send(job)
        ready()
        try:
            while (message := self._pipe.recv())[0] == "progress":
                attempt.progress, attempt.listening = message[1], True
        except (EOFError, OSError):
            self.end()
            return "crashed", self.process.exitcode
        return message[0], message[1]

    def end(self) -> None:
        """Blocks until the process has gone."""
        self.send(None)
        self.process.join(_EXIT_SECONDS)
        self.process.kill()
        self.process.join()
        self._pipe.close()


class Processes:
    """A pool that starts subprocesses as they are needed. Each activity's gate bounds it."""

    def __init__(self, threads: Threads, withheld: Sequence[str], setup: Callable[[], object] | None) -> None:
        self._threads = threads
        self._withheld = withheld
        self._setup = setup
        self._idle: list[_Child] = []

    def _take(self) -> _Child:
        while self._idle:
            child = self._idle.pop()
            if child.process.is_alive():
                return child
            child.end()
        return _Child(self._withheld, self._setup)

    async def run(self, attempt: Attempt, text: str) -> Any:
        """Run an attempt, and return or raise what it does. Cancelling this kills the subprocess."""
        activity, child, loop = attempt.activity, self._take(), asyncio.get_running_loop()
        job = Job(*locate(activity), type(activity.converter), attempt.info, attempt.progress_room, text)

        def listen() -> None:
            # Only once the job is written, as the pipe takes one writer at a time.
            attempt.on_cancel = lambda: child.send(attempt.reason)
            if attempt.reason:
                attempt.on_cancel()

        try:
            kind, value = await self._threads.run(
                lambda: child.run(job, attempt, lambda: loop.call_soon_threadsafe(listen))
            )
        except BaseException:
            child.process.kill()
            raise
        finally:
            attempt.on_cancel = None
        if kind == "crashed":
            how = (
                f"was killed by signal {-value} ({signal.strsignal(-value)})"
                if value < 0
                else f"exited with code {value}"
            )
            raise ApplicationError(f"The subprocess that ran {activity.name} {how}.", type="ProcessCrashed")
        self._idle.append(child)
        if kind == "failed":
            raise to_exception(value)
        if kind == "deferred":
            raise CompletesLater
        if kind == "stopped":
            raise CancellationRequested(value)
        return activity.converter.decode_result(value)

    async def aclose(self) -> None:
        """End the idle subprocesses."""
        idle, self._idle = self._idle, []
        await asyncio.gather(*(self._threads.run(child.end) for child in idle))
