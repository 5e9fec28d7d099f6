"""The workflow behind a schedule."""

import asyncio
import dataclasses
import itertools
from collections import deque
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from swfkit import workflow
from swfkit.definitions.app import App
from swfkit.definitions.functions import Workflow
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


class _Encoded(Json):
    def encode_input(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        return str(args[0])

    def decode_result(self, text: str | None) -> None:
        return None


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

    def _passed(self) -> list[datetime]:
        """The times since the last look."""
        since, self.until = self.until, max(self.until, workflow.now())
        times = itertools.takewhile(lambda time: time <= self.until, self.status.cron.after(since))
        return [] if self.status.paused else list(deque(times, MOST_MISSED))

    def _catch_up(self) -> None:
        times, policy = self._passed(), self.status.cron.catch_up
        if policy == "none":
            times = [time for time in times if workflow.now() - time <= ON_TIME]
        self.due.extend(times if policy == "all" else times[-1:])

    async def _sleep(self, wake_at: datetime) -> None:
        paused = self.status.paused
        with suppress(TimeoutError):
            delay = max(wake_at - workflow.now(), timedelta(0))
            await workflow.wait_until(lambda: self.status.paused != paused, timeout=delay)

    async def _start(self, child: Workflow[[str], None], time: datetime) -> None:
        overlap = self.status.cron.overlap
        handle = child.options(id=f"{self.status.id}-{time:%Y%m%dT%H%MZ}").start(self.target.input)
        self.status.last = time
        self._publish()
        try:
            await handle.started()
            while overlap == "replace" and not handle.done():
                delay = (
                    (self.status.next or workflow.now() + timedelta(hours=1)) - workflow.now()
                ).total_seconds()
                await asyncio.wait([handle], timeout=max(0, delay))
                if not handle.done() and self.status.next and self.status.next <= workflow.now():
                    with suppress(ExternalWorkflowError):
                        await workflow.external(handle.id).cancel()
                    break
            if overlap != "allow":
                await handle
        except ChildWorkflowError as error:
            workflow.logger.warning("A scheduled run did not complete", child=handle.id, status=error.status)
        if overlap == "skip":
            self._passed()
        elif overlap != "allow":
            self.due.extend(self._passed()[-1:])
