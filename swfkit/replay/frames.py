"""Finding the user's line in a stack."""

import asyncio
import contextlib
import os
import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any, TypeAlias

Site: TypeAlias = tuple[str, int]

ASYNCIO = os.path.dirname(asyncio.__file__) + os.sep
_REPLAY = os.path.dirname(__file__) + os.sep
_ROUNDS = _REPLAY + "rounds.py"
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_OURS = (
    _REPLAY,
    f"{_PACKAGE}definitions{os.sep}",
    f"{_PACKAGE}workflow{os.sep}",
    ASYNCIO,
    contextlib.__file__,
)


def calling_site(depth: int) -> Site | None:
    """The innermost line of workflow code at or above `depth` frames from the caller."""
    frame: FrameType | None = sys._getframe(depth + 1)
    while frame and (file := frame.f_code.co_filename) != _ROUNDS:
        if not file.startswith(_OURS):
            return file, frame.f_lineno
        frame = frame.f_back
    return None


def raising_site(error: BaseException) -> Site | None:
    """The innermost line of workflow code that an exception passed through."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package != "swfkit" and package not in sys.stdlib_module_names:
            return frame.f_code.co_filename, line
    return None


def waiting_frames(task: asyncio.Task[Any]) -> Iterator[FrameType]:
    """The frames of workflow code in which a task is suspended, outermost first."""
    awaited: Any = task.get_coro()
    while frame := getattr(awaited, "cr_frame", None):
        if not frame.f_code.co_filename.startswith(_OURS):
            yield frame
        awaited = awaited.cr_await


def show(site: Site | None) -> str:
    """A site as it goes into a sentence."""
    return f" ({site[0]}:{site[1]})" if site else ""
