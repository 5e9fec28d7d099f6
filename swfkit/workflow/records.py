"""Calls that write something into history."""

import copy
import functools
import inspect
import typing
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, overload

from swfkit.definitions.functions import Activity
from swfkit.definitions.options import ActivityOptions
from swfkit.definitions.retry import Retry
from swfkit.payloads.converters import Json
from swfkit.payloads.values import JsonType
from swfkit.protocol import stored
from swfkit.protocol.names import check_length
from swfkit.workflow.runtime import runtime

T = TypeVar("T")

SIDE_EFFECT = "side_effect"

_state: JsonType[Any] = JsonType(Any, "the published state")
_details: JsonType[Any] = JsonType(Any, "a marker's details")


def patched(patch_id: str) -> bool:
    """Whether to take the new branch: False only in a run that passed this point under older code.

    The answer for one id never changes within a run.
    """
    return runtime("patched()").patched(check_length("patch id", patch_id), retired=False)


def retire_patch(patch_id: str) -> None:
    """Stands where `patched` was, once no open run takes the old branch.

    Delete this call too when no run that passed `patched` is open.
    """
    runtime("retire_patch()").patched(check_length("patch id", patch_id), retired=True)


def publish(state: object) -> None:
    """Make `state` readable with `run.state()`, even with no worker running. Keep it small."""
    runtime("publish()").state = _state.encode(state)


def record_marker(name: str, details: object = None) -> None:
    """Write a note into history for people and tools to read."""
    if check_length("marker name", name).startswith(stored.RESERVED):
        raise ValueError(f"Marker names that start with {stored.RESERVED!r} are reserved.")
    runtime("record_marker()").record_marker(name, _details.encode(details))


@functools.lru_cache(maxsize=256)
def _side_effect_type(hint: Any) -> Activity[..., Any]:
    def signature(): ...  # type: ignore[no-untyped-def]

    if hint is not None:
        signature.__annotations__ = {"return": hint}
    settings = ActivityOptions(local=True, retry=Retry(attempts=1))
    return Activity(signature, name=SIDE_EFFECT, version="1", converter=Json, settings=settings, stub=False)


@overload
async def side_effect(fn: Callable[[], Awaitable[T]], type: type[T] | None = None) -> T: ...
@overload
async def side_effect(fn: Callable[[], T], type: type[T] | None = None) -> T: ...
async def side_effect(fn: Callable[[], Any], type: Any = None) -> Any:
    """Run `fn` outside the workflow, as a local activity with one attempt, and record its result.

    The result is decoded as `type`, or by `fn`'s return hint, or else as plain JSON.
    """
    engine = runtime("side_effect()")
    if type is None and inspect.isroutine(fn):
        type = typing.get_type_hints(fn).get("return")
    activity = copy.copy(_side_effect_type(type))
    activity.fn = fn
    return await engine.start_activity(activity, "{}")
