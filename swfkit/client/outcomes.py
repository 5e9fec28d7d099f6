"""A close, a stall or a reply, as the value or error that the caller gets."""

from typing import Any, TypeVar

import msgspec

from swfkit.definitions.signals import Request
from swfkit.errors import (
    CodecUnavailableError,
    PayloadError,
    RequestRejectedError,
    WorkflowError,
    WorkflowStalledError,
)
from swfkit.payloads.codecs import Codecs
from swfkit.payloads.failures import decode_failure, to_exception
from swfkit.protocol import stored
from swfkit.protocol.events import CLOSE_STATUS, Event, attributes

Out = TypeVar("Out")


async def _failure(codecs: Codecs, reason: str | None, details: str | None) -> stored.Failure:
    try:
        return decode_failure(reason, details and await codecs.decode(details))
    except (CodecUnavailableError, PayloadError) as error:
        # That the run failed matters more than that its details cannot be read here.
        return decode_failure(f"{reason or 'unknown'} (the details cannot be read: {error})", None)


async def _termination_reason(codecs: Codecs, members: dict[str, str]) -> str | None:
    try:
        return (
            members.get("reason") or await codecs.decode(members.get("details", "")) or members.get("cause")
        )
    except (CodecUnavailableError, PayloadError) as error:
        return f"the reason cannot be read: {error}"


async def result_text(codecs: Codecs, workflow_id: str, closing: Event) -> str | None:
    """The decoded result in a closing event. Raises `WorkflowError` if it has none."""
    status, members = CLOSE_STATUS[closing["eventType"]], attributes(closing)
    if status == "COMPLETED":
        return await codecs.decode(members["result"]) if "result" in members else None
    data = {"workflow_id": workflow_id, "status": status}
    if status == "FAILED":
        cause = to_exception(await _failure(codecs, members.get("reason"), members.get("details")))
        raise WorkflowError(f"{workflow_id} failed: {cause.type}: {cause.message}", data=data) from cause
    what = {"CANCELED": "was cancelled", "TERMINATED": "was terminated", "TIMED_OUT": "timed out"}[status]
    why = await _termination_reason(codecs, members) if status == "TERMINATED" else None
    raise WorkflowError(f"{workflow_id} {what}{f': {why}' if why else '.'}", data=data)


async def stall_error(codecs: Codecs, workflow_id: str, context: stored.Context) -> WorkflowStalledError:
    """The error for a stalled run."""
    cause = to_exception(await _failure(codecs, None, context.error))
    error = WorkflowStalledError(
        f"{workflow_id} is stalled by {cause.type}: {cause.message.rstrip('.')}. It is still open: deploy "
        "a fix, then wake it with `swfkit resume`.",
        workflow_id=workflow_id,
        traceback=cause.traceback,
    )
    error.__cause__ = cause
    return error


async def reply(codecs: Codecs, workflow_id: str, details: str) -> stored.Reply:
    """The answer in a reply marker."""
    try:
        return msgspec.json.decode(await codecs.decode(details), type=stored.Reply)
    except msgspec.DecodeError as error:
        raise PayloadError(f"Cannot decode the answer from {workflow_id}: {error}") from None


def answer(request: Request[Any, Out], reply: stored.Reply) -> Out:
    """The value in a reply. Raises `RequestRejectedError` if the workflow rejected the request."""
    if reply.failure:
        raise RequestRejectedError(reply.failure.message, data=reply.failure.data)
    return request.answer_type.decode(reply.result or "null")
