"""Runs worker processes, replaces any that dies, and restarts them all when code changes.

The supervisor never imports the app, so each new process loads it afresh.
"""

import dataclasses
import multiprocessing
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait

import structlog

from swfkit.cli.exits import Exit
from swfkit.cli.serving import RELOAD, STOP, Settings, serve_supervised
from swfkit.errors import ConfigurationError
from swfkit.transport.calls import backoff
from swfkit.worker.signals import stop_on_signals

_STEADY_SECONDS = 60
"""A process that lived this long was not in a crash loop."""

_log = structlog.get_logger("swfkit.supervisor")


class _Child:
    def __init__(self, settings: Settings) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve_supervised, args=(settings, theirs))
        with theirs:
            self.process.start()
        self.born = time.monotonic()
        self.told: str | None = None

    def tell(self, order: str) -> None:
        if self.told is None:
            self.told = order
            with suppress(OSError):
                self.pipe.send(order)

    def had_started(self) -> bool:
        with suppress(EOFError, OSError):
            return self.pipe.poll() and bool(self.pipe.recv())
        return False


@dataclasses.dataclass
class _Place:
    settings: Settings
    child: _Child | None = None
    due: float | None = 0
    """When to start the next process; None to wait for a change of code."""
    deaths: int = 0
    first: bool = True


class Supervisor:
    """Keeps `count` workers running until a signal."""

    def __init__(self, settings: Settings, count: int, *, reload: bool) -> None:
        self._places = [_Place(settings.of_process(index)) for index in range(count)]
        self._reload = reload
        self._orders, self._order = multiprocessing.Pipe(duplex=False)
        self._stopping = False
        self._code = 0

    def run(self) -> int:
        """Supervise, and return the exit code."""
        with stop_on_signals(lambda: self._order.send(STOP), self._kill), self._watching():
            try:
                while not self._stopping or self._children():
                    self._step()
            finally:
                self._kill()
        return self._code

    def _children(self) -> list[_Child]:
        return [place.child for place in self._places if place.child]

    def _kill(self) -> None:
        for child in self._children():
            child.process.kill()

    def _step(self) -> None:
        now, waits = time.monotonic(), []
        for place in self._places:
            if place.child is None and place.due is not None and not self._stopping:
                if place.due <= now:
                    place.child = _Child(place.settings)
                else:
                    waits.append(place.due - now)
        # A process's sentinel stays open in any subprocess that outlives it, so do not wait on that alone.
        wait([self._orders, *(child.process.sentinel for child in self._children())], min([1, *waits]))
        while self._orders.poll():
            self._obey(self._orders.recv())
        for place in self._places:
            if place.child and not place.child.process.is_alive():
                self._bury(place, place.child)

    def _obey(self, order: str) -> None:
        self._stopping = self._stopping or order == STOP
        for place in self._places:
            place.due = 0
            if place.child:
                place.child.tell(order)

    def _bury(self, place: _Place, child: _Child) -> None:
        code, pid, started = child.process.exitcode or 0, child.process.pid, child.had_started()
        first, place.first, place.child = place.first, False, None
        child.pipe.close()
        if self._stopping:
            # One that a signal ended before it had started had taken no task.
            self._code = self._code or (code if code >= 0 else 128 - code if started else 0)
        elif child.told:
            place.due = 0
        elif self._reload:
            _log.warning("The worker exited; waiting for a file to change", exit_code=code)
            place.due = None
        elif first and (code == Exit.SETTINGS or (code > 0 and not started)):
            self._code = code
            self._obey(STOP)
        else:
            place.deaths = 1 if time.monotonic() - child.born > _STEADY_SECONDS else place.deaths + 1
            delay = backoff(place.deaths, first=0.25, most=30)
            _log.error(
                "A worker process exited; starting another", pid=pid, exit_code=code, delay=round(delay, 1)
            )
            place.due = time.monotonic() + delay

    @contextmanager
    def _watching(self) -> Iterator[None]:
        if not self._reload:
            yield
            return
        try:
            import watchfiles
        except ImportError:
            raise ConfigurationError("--reload needs watchfiles. Install swfkit[reload].") from None
        done = threading.Event()

        def watch() -> None:
            python = watchfiles.PythonFilter()
            for changes in watchfiles.watch(
                os.getcwd(), watch_filter=python, stop_event=done, ignore_permission_denied=True
            ):
                _log.info("Reloading", files=sorted({os.path.relpath(path) for _, path in changes})[:10])
                self._order.send(RELOAD)

        thread = threading.Thread(target=watch, name="swfkit-reload")
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
