"""Starting a run once, although SWF takes no idempotency token."""

import dataclasses
import secrets
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

from swfkit.client import visibility
from swfkit.client.histories import LAG, Histories
from swfkit.client.responses import close
from swfkit.client.visibility import Filter, RunInfo
from swfkit.errors import (
    AlreadyStartedError,
    ConfigurationError,
    ServiceError,
    SwfkitError,
    UnavailableError,
    UnknownRunError,
)
from swfkit.protocol import limits, stored
from swfkit.protocol.events import attributes
from swfkit.transport.calls import Transport, backoff

START_TAG = f"{stored.RESERVED}start."

_CLOCK_SKEW = 900
"""AWS refuses requests from a clock that is further off than this."""
_SENDS = 4


def new_token() -> str:
    """A short random id, for a start, a signal or a request."""
    return secrets.token_urlsafe(9)


@dataclasses.dataclass
class Start:
    """One StartWorkflowExecution.

    After a lost reply its run is known by a mark that no other has: a random workflow id, a random
    value in the input, or else a random tag.
    """

    transport: Transport
    histories: Histories
    params: dict[str, Any]
    random_id: bool
    random_input: bool
    register: Callable[[], Awaitable[None]] | None = None
    """Registers the domain and type, if they are this program's to register."""

    def __post_init__(self) -> None:
        self._id: str = self.params["workflowId"]
        self._since = datetime.fromtimestamp(max(0, self.transport.clock.now() - _CLOCK_SKEW), UTC)
        self._others: set[str] = set()
        self._tag = None
        tags = self.params.get("tagList", [])
        if not (self.random_id or self.random_input) and len(tags) < limits.TAGS:
            self._tag = START_TAG + new_token()
            self.params["tagList"] = [*tags, self._tag]

    async def send(self) -> str:
        """Start the run and return its id."""
        try:
            return await self._send()
        except UnavailableError as error:
            if not error.resent:
                raise
            lost = error
        try:
            return await self._reconcile(lost)
        except AlreadyStartedError:
            raise
        except SwfkitError as error:
            raise UnavailableError(
                f"{self._id!r} may or may not have started; look for it before you try again. {error}",
                resent=True,
            ) from error

    async def _send(self) -> str:
        try:
            reply = await self.transport.call("StartWorkflowExecution", self.params)
        except ServiceError as error:
            if error.code == "UnknownResourceFault" and self.register:
                register, self.register = self.register, None
                await register()
                return await self._send()
            raise self._explained(error) from error.__cause__
        run_id: str = reply["runId"]
        return run_id

    def _explained(self, error: ServiceError) -> SwfkitError:
        kind = "The workflow type {name!r} version {version!r}".format_map(self.params["workflowType"])
        match error.code:
            case "WorkflowExecutionAlreadyStartedFault":
                message = f"{self._id!r} already has an open run. Use another id, or attach to that run."
                return AlreadyStartedError(message, code=error.code)
            case "UnknownResourceFault":
                return ConfigurationError(
                    f"{kind} is not registered in the domain {self.params['domain']!r} ({error}). Check "
                    "the names, or start the worker that implements it."
                )
            case "TypeDeprecatedFault":
                message = f"{kind} is deprecated. Start another version, or undeprecate it."
                return ServiceError(message, code=error.code)
            case "DefaultUndefinedFault":
                return ConfigurationError(
                    f"{kind} was registered without a default that this start needs ({error}). Give a task "
                    "list, a run timeout, a decision timeout and a child policy."
                )
        return error

    async def _reconcile(self, lost: UnavailableError) -> str:
        for _ in range(_SENDS - 1):
            if run_id := await self._search():
                return run_id
            try:
                return await self._send()
            except UnavailableError as error:
                lost = error
            except AlreadyStartedError:
                # The open run may be ours and close at any moment, so nothing is sent after this.
                for _ in range(_SENDS):
                    if await self._another_is_open():
                        raise
                    if run_id := await self._search():
                        return run_id
                raise lost from None
        if run_id := await self._search():
            return run_id
        raise lost

    async def _search(self) -> str | None:
        """Look for our run for as long as the lists may lag."""
        clock = self.transport.clock
        deadline, looks = clock.monotonic() + LAG, 0
        while True:
            wanted = Filter(id=self._id, since=self._since)
            async for page in visibility.pages(self.transport, self.params["domain"], wanted):
                for run in page:
                    if await self._is_ours(run):
                        return run.run_id
            if (left := deadline - clock.monotonic()) <= 0:
                return None
            looks += 1
            await clock.sleep(min(max(left, 0.01), backoff(looks, most=4)))

    async def _another_is_open(self) -> bool:
        run = await visibility.latest(
            self.transport, self.params["domain"], Filter(id=self._id, status="OPEN")
        )
        if run is None or await self._is_ours(run) or run.run_id not in self._others:
            return False
        # A list may still show a run that has closed and made way for ours.
        return not close(await self.histories.newest(run.id, run.run_id, enough=bool))

    async def _is_ours(self, run: RunInfo) -> bool:
        if self.random_id or self._tag in run.tags:
            return True
        if run.run_id in self._others:
            return False
        if self._tag is None:
            try:
                started = await self.histories.first(run.id, run.run_id)
            except UnknownRunError:
                return False
            if started is None:
                return False
            if attributes(started).get("input", "") == self.params.get("input", ""):
                if self.random_input:
                    return True
                raise SwfkitError(
                    f"Its run {run.run_id} has the same input, and with {limits.TAGS} tags there was no "
                    "room for one that tells starts apart."
                )
        self._others.add(run.run_id)
        return False
