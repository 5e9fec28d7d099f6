"""SIGTERM and SIGINT: the first stops the process gracefully, and the second at once."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_stops: list[Callable[[], None]] = []
_previous: dict[signal.Signals, Any] = {}


@contextmanager
def stop_on_signals(
    stop: Callable[[], None], before_exit: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Handle both signals, if this is the main thread. Several workers in one process all stop.

    These are plain handlers and not the event loop's, so they work while an activity blocks the loop.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    signalled = False

    def handle(number: int, _: Any) -> None:
        nonlocal signalled
        if signalled:
            before_exit()
            os._exit(128 + number)
        signalled = True
        for each in _stops:
            each()

    if not _stops:
        _previous.update(
            {number: signal.signal(number, handle) for number in (signal.SIGTERM, signal.SIGINT)}
        )
    _stops.append(stop)
    try:
        yield
    finally:
        _stops.remove(stop)
        while _previous and not _stops:
            number, handler = _previous.popitem()
            signal.signal(number, handler or signal.SIG_DFL)
