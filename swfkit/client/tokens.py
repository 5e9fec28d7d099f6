"""Finishing an activity from outside the worker that took it."""

from typing import Any, Generic, TypeVar

from swfkit.definitions.functions import Activity
from swfkit.errors import CancellationRequested, ServiceError, UnknownRunError
from swfkit.payloads.codecs import Codecs
from swfkit.payloads.failures import encode_failure, to_failure
from swfkit.payloads.values import PROGRESS
from swfkit.protocol import limits
from swfkit.protocol.names import check_length
from swfkit.transport.calls import Transport

R = TypeVar("R")


class ActivityToken(Generic[R]):
    """One attempt of an activity, by its task token.

    Each method raises `UnknownRunError` if the attempt is over: answered, timed out, or its run
    closed. If the error's `resent` is true, it may be this very call that ended it. A token that SWF
    did not issue raises the same error.
    """

    def __init__(self, transport: Transport, codecs: Codecs, activity: Activity[..., R], token: str) -> None:
        if not isinstance(activity, Activity):
            raise TypeError(f"Expected an activity or its stub, not {activity!r}.")
        self._transport = transport
        self._codecs = codecs
        self._activity = activity
        self._token = check_length("task token", token, limits.TASK_TOKEN)

    async def heartbeat(self, progress: Any = None) -> None:
        """Restart the heartbeat timeout. Raises `CancellationRequested` once that is requested."""
        members = {}
        if progress is not None:
            members["details"] = await self._encode(
                PROGRESS.encode(progress), "progress", limits.HEARTBEAT_DETAILS
            )
        if (await self._call("RecordActivityTaskHeartbeat", members)).get("cancelRequested"):
            raise CancellationRequested

    async def complete(self, result: R) -> None:
        """Give the workflow the activity's result."""
        text = await self._encode(self._activity.converter.encode_result(result), "result")
        await self._call("RespondActivityTaskCompleted", {"result": text})

    async def fail(self, error: Exception) -> None:
        """Fail the attempt, as if the activity had raised `error`."""
        if not isinstance(error, Exception):
            raise TypeError(f"Expected an exception, such as swfkit.ApplicationError(...), not {error!r}.")
        reason, details = encode_failure(to_failure(error), confidential=self._codecs.confidential)
        members = {"reason": reason, "details": await self._encode(details, "failure")}
        await self._call("RespondActivityTaskFailed", members)

    async def cancel(self) -> None:
        """Confirm a requested cancellation, once the work has been undone."""
        await self._call("RespondActivityTaskCanceled", {})

    async def _encode(self, text: str, what: str, limit: int = limits.PAYLOAD) -> str:
        what = f"The {what} of {self._activity.name}"
        return await self._codecs.encode(text, what, limit, foreign=self._activity.converter.foreign)

    async def _call(self, operation: str, members: dict[str, str]) -> dict[str, Any]:
        try:
            return await self._transport.call(operation, {"taskToken": self._token, **members})
        except ServiceError as error:
            # Tokens come back through links and forms, so a mangled one is no fault of the caller's.
            if error.code == "ValidationException" and "invalid token" in str(error).lower():
                raise UnknownRunError("SWF did not issue this task token.", code=error.code) from None
            if error.code != "UnknownResourceFault":
                raise
            doubt = " A reply was lost, so this call may be what ended it." if error.resent else ""
            raise UnknownRunError(
                f"This attempt of {self._activity.name} is over: it was answered or timed out, or its run "
                f"closed.{doubt}",
                code=error.code,
                resent=error.resent,
            ) from None
