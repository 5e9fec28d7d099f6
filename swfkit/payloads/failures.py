"""Exceptions to `reason` and `details`, and back."""

import traceback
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
_OWN_TYPES = {
    cls.__name__: cls
    for cls in (errors.ActivityError, errors.ChildWorkflowError, errors.ExternalWorkflowError)
}
_data: JsonType[Any] = JsonType(Any, "an error's data")


def _clean(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def to_failure(error: BaseException, depth: int = 0) -> Failure:
    """Describe an exception and its causes."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    if isinstance(error, errors.FailureError):
        failure = Failure(error.type, _clean(str(error.message)), traceback=error.traceback or frames)
        try:
            failure.data = _data.decode(_data.encode(error.data))
        except errors.PayloadError as problem:
            failure.message += f" ({problem})"
    else:
        message = traceback.TracebackException(type(error), error, None, compact=True)
        failure = Failure(type(error).__name__, _clean(str(message)), traceback=_clean(frames))
    if isinstance(error, errors.ApplicationError):
        failure.retryable, failure.retry_after = error.retryable, error.retry_after
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if isinstance(error, BaseExceptionGroup):
        failure.message += ": " + _clean("; ".join(f"{type(e).__name__}: {e}" for e in error.exceptions))
        cause = error.exceptions[0]
    if isinstance(cause, Exception) and depth < _CAUSES:
        failure.cause = to_failure(cause, depth + 1)
    return failure


def to_exception(failure: Failure) -> errors.FailureError:
    """Rebuild a failure. Only swfkit's own types come back as themselves."""
    error: errors.FailureError
    if failure.type in _OWN_TYPES and isinstance(failure.data, dict):
        error = _OWN_TYPES[failure.type](failure.message, data=failure.data)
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
    if failure.cause:
        error.__cause__ = to_exception(failure.cause)
    return error


def _shortened(failure: Failure, size: int) -> Failure:
    fits = len(msgspec.json.encode(failure.data)) <= max(size, 1_000)
    return msgspec.structs.replace(
        failure,
        type=cut(failure.type, limits.NAME),
        message=cut(failure.message, size) + ("" if fits else " (its data was too large to keep)"),
        data=failure.data if fits else None,
        traceback=failure.traceback[-size:],
        cause=failure.cause and _shortened(failure.cause, size),
    )


def fitted(failure: Failure, room: int = _ROOM) -> Failure:
    """The failure, with its texts cut until its JSON takes at most `room` bytes."""
    result, size = failure, room
    while len(msgspec.json.encode(result)) > room and size > 1:
        size = size * 2 // 3
        result = _shortened(failure, size)
    return result


def encode_failure(failure: Failure, *, confidential: bool = False) -> tuple[str, str]:
    """`reason` and `details`. Codecs do not cover `reason`, so a confidential one is the type alone."""
    reason = failure.type if confidential else f"{failure.type}: {failure.message}"
    return cut(reason, limits.REASON), dump(fitted(failure))


def decode_failure(reason: str | None, details: str | None) -> Failure:
    """Read a failure from swfkit or, as plain text, from any other actor."""
    try:
        return msgspec.json.decode(details or "", type=Failure)
    except (msgspec.DecodeError, RecursionError):
        return Failure("ApplicationError", reason or details or "no reason given", data=details)
