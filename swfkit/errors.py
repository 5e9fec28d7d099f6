"""Every exception that swfkit raises."""

from enum import StrEnum
from typing import Any


class SwfkitError(Exception):
    """The base of swfkit's errors."""


class FailureError(SwfkitError):
    """A failure that can travel through history. One that escapes a workflow fails the run.

    `type` is the name of the original exception's class, `data` is any JSON value that came with
    it, and `traceback` is the text of the remote traceback.
    """

    def __init__(self, message: str, *, type: str | None = None, data: Any = None) -> None:
        super().__init__(message)
        self.message = message
        self.type = type or self.__class__.__name__
        self.data = data
        self.traceback = ""

    def __str__(self) -> str:
        return self.message if self.type == type(self).__name__ else f"{self.type}: {self.message}"

    @property
    def cause(self) -> "FailureError | None":
        """The failure that led to this one."""
        return self.__cause__ if isinstance(self.__cause__, FailureError) else None


class ApplicationError(FailureError):
    """A failure of the application. Any exception from another process arrives as one.

    From an activity, `retryable=False` ends the retries and `retry_after` sets the seconds until
    the next attempt.
    """

    def __init__(
        self,
        message: str,
        *,
        type: str | None = None,
        data: Any = None,
        retryable: bool = True,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message, type=type, data=data)
        self.retryable = retryable
        self.retry_after = retry_after


class ActivityError(FailureError):
    """An activity or Lambda task failed for good."""

    @property
    def cause(self) -> FailureError:
        """The last attempt's failure. Where a long chain of causes was cut, only its message is left."""
        return super().cause or ApplicationError(self.message)

    @property
    def activity(self) -> str:
        """The name of the activity type."""
        return str(self.data["activity"])

    @property
    def attempts(self) -> int:
        """How many attempts were made."""
        return int(self.data["attempts"])

    @property
    def timeout(self) -> str | None:
        """Which timeout ended the last attempt, such as `HEARTBEAT`. Its work may have been done."""
        timeout: str | None = self.data.get("timeout")
        return timeout


class _RunError(FailureError):
    @property
    def workflow_id(self) -> str:
        """The id of the run's workflow."""
        return str(self.data["workflow_id"])

    @property
    def status(self) -> str:
        """`FAILED`, `CANCELED`, `TERMINATED` or `TIMED_OUT`; or SWF's cause if it refused the call."""
        return str(self.data["status"])


class WorkflowError(_RunError):
    """A run closed without a result. If it failed, `cause` is what escaped the workflow."""


class ChildWorkflowError(_RunError):
    """A child could not start or closed without a result. If it failed, `cause` says why."""


class ExternalWorkflowError(_RunError):
    """A workflow could not signal or cancel another run."""


class UnknownOutcomeError(FailureError):
    """A saga's step timed out and may have taken effect, but left no result to undo."""


class RequestRejectedError(FailureError):
    """A workflow rejected a request, or ended without answering it."""


class WorkflowStalledError(SwfkitError):
    """A run is stopped by a fault in its code. It is still open, and a fixed deploy resumes it."""

    def __init__(self, message: str, *, workflow_id: str = "", traceback: str = "") -> None:
        super().__init__(message)
        self.workflow_id = workflow_id
        self.traceback = traceback


class NondeterminismError(SwfkitError):
    """Workflow code does not do what its history says it did, or may not do so next time."""


class ContextError(SwfkitError, RuntimeError):
    """A call that only works in a workflow, or only in an activity, was made elsewhere."""


class PayloadError(SwfkitError, ValueError):
    """A value cannot be encoded or a payload cannot be decoded. Trying again cannot help."""


class PayloadTooLargeError(PayloadError):
    """A payload is over a limit."""


class CodecUnavailableError(SwfkitError):
    """A codec lacks something, such as a key or its storage. The payload itself may be sound."""


class ConfigurationError(SwfkitError):
    """A setting is missing or wrong: credentials, region, domain or permissions."""


class ServiceError(SwfkitError):
    """SWF refused a call. `resent` says that an earlier try of it may have taken effect."""

    def __init__(self, message: str, *, code: str = "", resent: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.resent = resent


class UnavailableError(ServiceError):
    """SWF could not be reached, or kept failing or throttling, for as long as the call could wait."""


class AlreadyStartedError(ServiceError):
    """The workflow id already has an open run."""


class UnknownRunError(ServiceError):
    """No such run exists, or it is closed and the call needs an open one."""


class CancelReason(StrEnum):
    """Why an activity is asked to stop."""

    REQUESTED = "requested"
    TIMED_OUT = "timed out"
    RUN_CLOSED = "run closed"
    WORKER_STOPPING = "worker stopping"


class CancellationRequested(BaseException):
    """Raised once in an activity that should stop. Clean up, then let it escape."""

    def __init__(self, reason: CancelReason = CancelReason.REQUESTED) -> None:
        super().__init__(reason)
        self.reason = reason


def consists_of(error: BaseException, *kinds: type[BaseException]) -> bool:
    """Whether an exception is of these kinds, or is a group that holds nothing else."""
    return BaseExceptionGroup("", [error]).split(kinds)[1] is None
