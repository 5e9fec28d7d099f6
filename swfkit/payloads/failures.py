"""Exceptions to `reason` and `details`, and back."""

import itertools
import traceback
from collections.abc import Iterator
from datetime import timedelta
from types import TracebackType
from typing import Any

import msgspec

from swfkit import errors
from swfkit.payloads.values import JsonType
from swfkit.protocol import limits
from swfkit.protocol.names import cut
from swfkit.protocol.stored import Failure, dump

_ROOM = 20_000
"""What `details` may take before codecs, which can add a third."""
_CAUSES = 8
_SHORTEST = 40
"""Causes are dropped before texts are cut shorter than this."""
_DATA_LOST = " (its data was too large to keep)"
_MEMBERS = 20
"""How many of a group's exceptions its message names."""
_OWN_TYPES: dict[str, tuple[type[errors.FailureError], set[str]]] = {
    "ActivityError": (errors.ActivityError, {"activity", "attempts"}),
    "ChildWorkflowError": (errors.ChildWorkflowError, {"workflow_id", "status"}),
    "ExternalWorkflowError": (errors.ExternalWorkflowError, {"workflow_id", "status"}),
}
"""Each with the keys of `data` that its properties read."""
_data: JsonType[Any] = JsonType(Any, "an error's data")


def _text(value: object, part: slice = slice(_ROOM)) -> str:
    try:
        text = str(value)
    except Exception:
        return f"<str() of this {type(value).__name__} failed>"
    return text[part].encode(errors="backslashreplace").decode()


def _leaves(error: BaseException) -> Iterator[BaseException]:
    waiting = [error]
    while waiting:
        if isinstance(member := waiting.pop(), BaseExceptionGroup):
            waiting.extend(reversed(member.exceptions))
        else:
            yield member


def _delay(value: object) -> float | None:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    return (
        min(float(limits.RUN_SECONDS), seconds) if isinstance(seconds, int | float) and seconds >= 0 else None
    )


def _from_user_code(first: TracebackType | None) -> TracebackType | None:
    """A traceback without the frames of swfkit and asyncio that led to the user's code."""
    entry = first
    while entry and entry.tb_frame.f_globals.get("__name__", "").startswith(("swfkit.", "asyncio.")):
        entry = entry.tb_next
    return entry or first


def _describe(error: BaseException) -> Failure:
    notes = getattr(error, "__notes__", None)
    lines = traceback.format_tb(_from_user_code(error.__traceback__))
    lines += [f"{_text(note)}\n" for note in (notes if isinstance(notes, list) else ())]
    failure = Failure(_text(type(error).__name__), "")
    # A subclass may not have called FailureError.__init__.
    if isinstance(error, errors.FailureError) and hasattr(error, "traceback"):
        failure.type, failure.message = _text(error.type), _text(error.message)
        lines = [error.traceback] if error.traceback else lines
        try:
            failure.data = _data.decode(_data.encode(error.data))
        except errors.PayloadError as problem:
            failure.message += f" ({_text(problem)})"
    else:
        failure.message = _text(
            BaseException.__str__(error) if isinstance(error, errors.FailureError) else error
        )
    failure.traceback = _text("".join(lines), slice(-_ROOM, None))
    if isinstance(error, errors.ApplicationError):
        failure.retryable = bool(getattr(error, "retryable", True))
        failure.retry_after = _delay(getattr(error, "retry_after", None))
    if isinstance(error, BaseExceptionGroup):
        members = itertools.islice(_leaves(error), _MEMBERS)
        failure.message += ": " + "; ".join(f"{type(e).__name__}: {_text(e, slice(500))}" for e in members)
    return failure


def _cause(error: BaseException) -> BaseException | None:
    if isinstance(error, BaseExceptionGroup):
        return next(_leaves(error))
    return (
        error.__context__ if error.__cause__ is None and not error.__suppress_context__ else error.__cause__
    )


def to_failure(error: BaseException) -> Failure:
    """Describe an exception and its causes. Never raises, however odd they are."""
    first = last = _describe(error)
    seen = {id(error)}
    while isinstance(cause := _cause(error), Exception) and id(cause) not in seen and len(seen) <= _CAUSES:
        last.cause = _describe(cause)
        seen.add(id(cause))
        last, error = last.cause, cause
    return first


def to_exception(failure: Failure, depth: int = 0) -> errors.FailureError:
    """Rebuild a failure. Only swfkit's own types come back as themselves."""
    error: errors.FailureError
    cls, keys = _OWN_TYPES.get(failure.type, (None, set()))
    if cls and isinstance(failure.data, dict) and keys <= failure.data.keys():
        error = cls(failure.message, data=failure.data)
    else:
        error = errors.ApplicationError(
            failure.message,
            type=failure.type,
            data=failure.data,
            retryable=failure.retryable,
            retry_after=failure.retry_after,
        )
    if failure.traceback:
        error.traceback = failure.traceback
        error.add_note(f"Remote traceback:\n{failure.traceback.rstrip()}")
    if failure.cause and depth < _CAUSES:
        error.__cause__ = to_exception(failure.cause, depth + 1)
    return error


def _size(value: object) -> int:
    return len(msgspec.json.encode(value))


def _shortened(failure: Failure, size: int) -> Failure:
    message = cut(failure.message.removesuffix(_DATA_LOST), size)
    lost = failure.message.endswith(_DATA_LOST) or _size(failure.data) > max(size, 1_000)
    return msgspec.structs.replace(
        failure,
        type=cut(failure.type, limits.NAME),
        message=message + _DATA_LOST if lost else message,
        data=None if lost else failure.data,
        traceback=failure.traceback[-size:],
        cause=_shortened(failure.cause, size) if failure.cause and size >= _SHORTEST else None,
    )


def fitted(failure: Failure, room: int = _ROOM) -> Failure:
    """The failure, with its texts cut until its JSON takes at most `room` bytes.

    Progress is never cut, so it is counted only up to half of the room.
    """
    if failure.progress:
        room += max(0, _size(failure.progress) - room // 2)
    size = room
    while _size(failure) > room and size > 1:
        size = size * 2 // 3
        failure = _shortened(failure, size)
    return failure


def summary(failure: Failure, *, confidential: bool) -> str:
    """A failure for places that codecs do not cover. Its message can quote a payload."""
    return failure.type if confidential else f"{failure.type}: {failure.message}"


def encode_failure(failure: Failure, *, confidential: bool = False) -> tuple[str, str]:
    """`reason` and `details`. Codecs do not cover `reason`, so a confidential one is the type alone."""
    return cut(summary(failure, confidential=confidential), limits.REASON), dump(fitted(failure))


def decode_failure(reason: str | None, details: str | None) -> Failure:
    """Read a failure from swfkit or, as plain text, from any other actor."""
    try:
        return msgspec.json.decode(details or "", type=Failure)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return Failure("ApplicationError", reason or details or "no reason given", data=details)
