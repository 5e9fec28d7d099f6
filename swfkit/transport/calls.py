"""One call to SWF, with the retries that are safe for its operation."""

import random
from collections.abc import AsyncIterator, Callable
from typing import Any, Protocol

from swfkit.clock import Clock
from swfkit.errors import ServiceError, UnavailableError

POLLS = frozenset({"PollForActivityTask", "PollForDecisionTask"})
NOT_REPEATABLE = frozenset({"StartWorkflowExecution", "SignalWorkflowExecution"})
"""Would take effect twice. The caller reconciles a start, and gives a signal an id."""
THROTTLED = frozenset({"ThrottlingException", "Throttling", "TooManyRequestsException", "429"})
EXPIRED = frozenset({"ExpiredTokenException", "ExpiredToken", "RequestExpired"})
"""Refused like a throttled call; botocore refreshes the credentials for the next one."""
DENIED = frozenset({"AccessDeniedException", "OperationNotPermittedFault"})

PATIENCE = 30.0
FIRST_CONTACT_TRIES = 3


class NoReplyError(Exception):
    """A request got no usable answer. Unless `sent` is false, it may have taken effect."""

    def __init__(self, message: str, *, sent: bool = True) -> None:
        super().__init__(message)
        self.sent = sent


class Wire(Protocol):
    """Carries single requests. Raises `ServiceError` for a refusal, or `NoReplyError`."""

    endpoint: str

    async def send(self, operation: str, params: dict[str, Any]) -> dict[str, Any]:
        """Send one request, once."""


def backoff(failures: int, first: float = 0.1, most: float = 10) -> float:
    """Jittered seconds to wait after this many failures in a row."""
    return min(most, first * 2.0 ** min(failures - 1, 30)) * random.uniform(0.5, 1)


class Transport:
    """Calls SWF. Requests and replies are in wire form, with timestamps as epoch seconds."""

    def __init__(self, wire: Wire, clock: Clock | None = None) -> None:
        self.wire = wire
        self.clock = clock or Clock()
        self.on_retry: list[Callable[[str, Exception], None]] = []
        """Each is told the operation and the error of every failed try."""
        self.reached = False
        """Whether the endpoint has ever answered."""

    async def call(
        self, operation: str, params: dict[str, Any], *, patience: float = PATIENCE, repeatable: bool = False
    ) -> dict[str, Any]:
        """Make a call, trying for up to `patience` seconds, then raising `UnavailableError`.

        A start or signal is not sent again after a lost reply unless it is marked `repeatable`.
        """
        deadline = self.clock.monotonic() + patience
        failures, resent = 0, False
        while True:
            problem: Exception
            final = False
            try:
                reply = await self.wire.send(operation, params)
            except ServiceError as error:
                self.reached = True
                if error.code not in THROTTLED and error.code not in EXPIRED:
                    raise _refusal(operation, error, resent) from None
                problem = error
            except NoReplyError as error:
                problem = error
                resent = resent or error.sent
                if error.sent:
                    final = operation in NOT_REPEATABLE and not repeatable
                else:
                    # An endpoint that has never answered is more likely mistyped than down.
                    final = not self.reached and failures + 1 >= FIRST_CONTACT_TRIES
            else:
                self.reached = True
                return reply
            failures += 1
            for listener in self.on_retry:
                listener(operation, problem)
            left = deadline - self.clock.monotonic()
            if final or left <= 0:
                code = getattr(problem, "code", "")
                advice = "" if self.reached else " Check the endpoint (AWS_ENDPOINT_URL), region and network."
                message = (
                    f"{operation} at {self.wire.endpoint} failed: {f'{code} {problem}'.strip()}.{advice}"
                )
                raise UnavailableError(message, code=code, resent=resent) from problem
            await self.clock.sleep(min(left, backoff(failures)))

    async def pages(self, operation: str, params: dict[str, Any]) -> AsyncIterator[dict[str, Any]]:
        """Each page of a call's reply."""
        while True:
            page = await self.call(operation, params)
            yield page
            if not page.get("nextPageToken"):
                return
            params = {**params, "nextPageToken": page["nextPageToken"]}


def _refusal(operation: str, error: ServiceError, resent: bool) -> ServiceError:
    advice = f" Allow the IAM action swf:{operation}." if error.code in DENIED else ""
    message = f"SWF refused {operation}: {error.code}: {error}".rstrip(": ")
    return ServiceError(message + advice, code=error.code, resent=resent)
