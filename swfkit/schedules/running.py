"""The workflow behind a schedule."""

import asyncio
import dataclasses
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from swfkit import workflow
from swfkit.definitions.app import App
from swfkit.definitions.functions import Workflow
from swfkit.definitions.handles import ChildHandle
from swfkit.definitions.options import WorkflowOptions
from swfkit.definitions.signals import Signal
from swfkit.errors import ChildWorkflowError, ExternalWorkflowError
from swfkit.payloads.converters import Json, Text
from swfkit.schedules.cron import Cron

app = App()
set_paused = Signal[bool]("SetPaused")

MOST_MISSED = 500
ON_TIME = timedelta(minutes=1)
# A run of the schedule must outlive its child, and no run lives more than a year.
_RENEW_AFTER = timedelta(days=30)
_LONGEST_CHILD = int(timedelta(days=330).total_seconds())


@dataclasses.dataclass(frozen=True)
class Target:
    """What a schedule starts. It is all data, so the schedule's workers need not know the type."""

    name: str
    version: str
    input: str
    foreign: bool
    settings: WorkflowOptions


@dataclasses.dataclass
class Status:
    """A schedule as it stands."""

    id: str
    cron: Cron
    workflow: str
    paused: bool = False
    next: datetime | None = None
    last: datetime | None = None
    """The due time of the latest run that it started."""
    error: str | None = None
    """SWF's cause, if the latest run could not start."""
    overrun: str | None = None
    """The id of a run that is still open past a due time, and so holds up the next."""


class _Encoded(Json):
    """Passes on arguments that are encoded already, without knowing their types."""

    def encode_input(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        return str(args[0])

    def decode_result(self, text: str | None) -> None:
        return None

    def same_input(self, recorded: str | None, text: str) -> bool:
        return True  # Both come from the schedule's own input.


async def _signature(input: str) -> None: ...


def _child_type(target: Target) -> Workflow[[str], None]:
    settings = target.settings.changed(
        {"cancellation": "abandon", "timeout": min(target.settings.timeout, _LONGEST_CHILD)}
    )
    converter = Text if target.foreign else _Encoded
    return Workflow(
        _signature,
        name=target.name,
        version=target.version,
        converter=converter,
        settings=settings,
        stub=True,
    )


@app.workflow(name="swfkit-schedule", child_policy="ABANDON")
async def schedule(status: Status, target: Target, due: list[datetime], until: datetime | None) -> None:
    """`due` are times that wait for a run, and every time up to `until` has been considered."""
    await _Schedule(status, target, deque(due, MOST_MISSED), until or workflow.info().started_at).run()


@dataclasses.dataclass
class _Schedule:
    status: Status
    target: Target
    due: deque[datetime]
    until: datetime

    async def run(self) -> None:
        listener = asyncio.create_task(self._listen())
        renew_at = workflow.now() + _RENEW_AFTER
        child = _child_type(self.target)
        while workflow.now() < renew_at and not workflow.info().continue_as_new_due:
            self._apply_signals()
            self._catch_up()
            self._publish()
            if self.due:
                await self._start(child, self.due.popleft())
            else:
                await self._sleep(min(self.status.next or renew_at, renew_at))
        listener.cancel()
        workflow.continue_as_new(self.status, self.target, list(self.due), self.until)

    async def _listen(self) -> None:
        async for paused in set_paused:
            self._set_paused(paused)

    def _apply_signals(self) -> None:
        """A pause that came during an outage must win over the times that were missed in it."""
        for paused in set_paused.drain():
            self._set_paused(paused)

    def _set_paused(self, paused: bool) -> None:
        if paused != self.status.paused:
            self.status.paused, self.until = paused, workflow.now()
            self.due.clear()
            self._publish()

    def _publish(self) -> None:
        self.status.next = None if self.status.paused else next(self.status.cron.after(self.until), None)
        workflow.publish(self.status)

    def _passed(self, most: int) -> list[datetime]:
        """The latest times since the last look."""
        since, self.until = self.until, max(self.until, workflow.now())
        return [] if self.status.paused else self.status.cron.between(since, self.until, most)

    def _catch_up(self) -> None:
        policy = self.status.cron.catch_up
        times = self._passed(MOST_MISSED if policy == "all" else 1)
        self.due.extend(time for time in times if policy != "none" or workflow.now() - time <= ON_TIME)

    async def _sleep(self, wake_at: datetime | None, over: Callable[[], bool] = lambda: False) -> None:
        """Until a time, a pause or the end of one, or `over()`."""
        paused = self.status.paused
        # A time that has passed still gets a timer, so that the events in hand are read first.
        delay = None if wake_at is None else max(1, (wake_at - workflow.now()).total_seconds())
        with suppress(TimeoutError):
            async with asyncio.timeout(delay):
                await workflow.wait_until(lambda: self.status.paused != paused or over())

    async def _start(self, child: Workflow[[str], None], time: datetime) -> None:
        handle = child.options(id=f"{self.status.id}-{time:%Y%m%dT%H%MZ}").start(self.target.input)
        try:
            await handle.started()
        except ChildWorkflowError as error:
            self.status.error = error.status
            return
        self.status.last, self.status.error = time, None
        self._publish()
        if self.status.cron.overlap == "allow":
            return
        if await self._overruns(handle):
            await self._outwait(handle)
        if isinstance(failure := handle.exception(), ChildWorkflowError):
            workflow.logger.warning(
                "A scheduled run did not complete", child=handle.id, status=failure.status
            )

    async def _overruns(self, handle: ChildHandle[None]) -> bool:
        """Whether a run is open at the next due time. After an outage, only the order of events tells."""
        while not handle.done():
            next_time = self.status.next
            await self._sleep(next_time, handle.done)
            self._apply_signals()
            if next_time and next_time == self.status.next and next_time <= workflow.now():
                return not handle.done()
        return False

    async def _outwait(self, handle: ChildHandle[None]) -> None:
        """Sets no timer, since no history could hold one a minute for as long as a run can last."""
        overlap, self.status.overrun = self.status.cron.overlap, handle.id
        self._publish()
        if overlap == "replace":
            with suppress(ExternalWorkflowError):
                await workflow.external(handle.id).cancel()
        await asyncio.wait([handle])
        self.status.overrun, latest = None, self._passed(1)
        if overlap != "skip":
            self.due.extend(latest)
