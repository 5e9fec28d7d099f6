"""Catching workflow code that reads a clock or draws a random number.

The guard is the calling thread's profile hook. So it sees a function under any alias, patches nothing
that an activity could notice, and leaves the trace hook to coverage and debuggers. It cannot see
what compiled code calls by itself.
"""

import datetime
import dis
import gc
import os
import random
import sys
import time
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

from swfkit.errors import NondeterminismError
from swfkit.replay.frames import show
from swfkit.replay.rounds import Replay

T = TypeVar("T")

_NOW = "workflow.now()"
_RANDOM = "workflow.random()"
_SECRET = "workflow.random(), or an activity if the value is a secret"
_CLOCKS = ("time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime")
_CALENDAR = {"gmtime": 0, "localtime": 0, "ctime": 0, "asctime": 0, "strftime": 1}
"""These read the clock only when they are given this many arguments."""
_DATES = ("now", "utcnow", "today")
_DRAWS = ("random", "getrandbits", "seed")
_FUNCTIONS = {
    (time.__name__, "sleep"): "await asyncio.sleep()",
    **{(time.__name__, clock + unit): _NOW for clock in _CLOCKS for unit in ("", "_ns")},
    **{(os.name, name): _SECRET for name in ("urandom", "getrandom")},
    **{("_uuid", name): _RANDOM for name in ("generate_time_safe", "UuidCreate")},
}
_PYDANTIC = "validate_python"
_SUSPECTS = frozenset({*(name for _, name in _FUNCTIONS), *_CALENDAR, *_DATES, *_DRAWS, _PYDANTIC})
_EXEMPT = frozenset(
    {"logging", "structlog", "loguru", "importlib", "_frozen_importlib", "warnings"}
    | {"bdb", "pdb", "_pytest", "debugpy", "pydevd", "coverage"}
)
_GLOBAL_RANDOM = random.random.__self__  # type: ignore[attr-defined]


def guarded(replay: Replay, work: Callable[[], T]) -> T:
    """Call `work`, which runs `replay`'s code. Raises `NondeterminismError` even if that code catches it."""

    caught: list[NondeterminismError] = []

    def hook(frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and function.__name__ in _SUSPECTS and (offence := _offence(function, frame)):
            stack = _stack(frame)
            if not (replay.execution.loop.dead or any(map(_is_exempt, stack))):
                caught.append(_error(replay, stack, *offence))
                raise caught[0]

    profiler: Any = sys.getprofile()
    sys.setprofile(hook)
    try:
        return work()
    finally:
        # On Python 3.11 cProfile holds the same hook, with an object that cannot be put back in it.
        if hasattr(profiler, "enable"):
            profiler.enable()
        else:
            sys.setprofile(profiler)
        if caught:
            raise caught[0] from None


def _offence(function: Any, caller: FrameType) -> tuple[str, str] | None:
    """The name and the replacement of a compiled function, if this call of it differs on replay."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    module = getattr(function, "__module__", None) or ""
    if instead := _FUNCTIONS.get((module, name)):
        return f"{'os' if module == os.name else module}.{name}()", instead
    if name in _DATES and isinstance(owner, type) and issubclass(owner, datetime.date):
        return f"{owner.__name__}.{name}()", _NOW
    if name in _DRAWS and owner is _GLOBAL_RANDOM:
        return f"random.{name}()", _RANDOM
    if caller.f_code is random.Random.seed.__code__ and name == "seed" and caller.f_locals["a"] is None:
        return "random.Random()", _RANDOM
    if owner is time and name in _CALENDAR:
        operation, arguments = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
        if dis.opname[operation] == "CALL" and arguments == _CALENDAR[name]:
            return f"time.{name}()", _NOW
    if name == _PYDANTIC and caller.f_code.co_qualname == "BaseModel.__init__":
        # pydantic calls default factories from compiled code.
        given = caller.f_locals["data"]
        for key, field in type(caller.f_locals["self"]).model_fields.items():
            defaulted = key not in given and field.alias not in given
            if defaulted and (offence := _offence(field.default_factory, caller)):
                return offence
    return None


def _stack(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame and frame.f_code is not guarded.__code__:
        frames.append(frame)
        frame = frame.f_back
    return frames


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_exempt(frame: FrameType) -> bool:
    # The garbage collector runs other people's finalisers and callbacks on whichever thread wakes it.
    code = frame.f_code
    collecting = code.co_name == "__del__" or any(getattr(c, "__code__", None) is code for c in gc.callbacks)
    return collecting or _package(frame) in _EXEMPT


def _error(replay: Replay, stack: list[FrameType], call: str, instead: str) -> NondeterminismError:
    for frame in stack:
        package = _package(frame)
        if package not in sys.stdlib_module_names:
            break
        if package in ("random", "secrets", "uuid"):
            call = f"{package}.{frame.f_code.co_qualname.removesuffix('.__init__')}()"
            call = call.replace("random.Random.", "random.")
            instead = "workflow.uuid4()" if package == "uuid" else instead
    callers = [
        frame
        for frame in stack
        if _package(frame) not in (*sys.stdlib_module_names, "swfkit") and frame.f_code.co_filename[0] != "<"
    ]
    own = [frame for frame in callers if "-packages" not in frame.f_code.co_filename] or callers[-1:]
    where = show((own[0].f_code.co_filename, own[0].f_lineno) if own else None)
    run = replay.execution
    return NondeterminismError(
        f"{run.workflow_id}, event {run.history_length}: workflow code calls {call}{where}, which would not "
        f"do the same on replay. Use {instead}."
    )
