"""Reading histories, within the account's quota for it."""

import random
import weakref
from collections.abc import AsyncIterator, Callable
from typing import Any

from swfkit.clock import Clock
from swfkit.errors import ServiceError, UnknownRunError
from swfkit.protocol import limits
from swfkit.protocol.events import Event
from swfkit.transport.calls import PATIENCE, Transport
from swfkit.transport.pacing import Pacer

LAG = 10.0
"""The seconds that lists and histories, which are eventually consistent, are given to catch up."""

_GLANCE = 16
"""Enough events to hold the last decision task of most runs."""
_YOUNG_SECONDS = 5
_SHORTEST_PAUSE = 0.02
_LONGEST_PAUSE = 10


class _Quota:
    """One process's share of the 2,000 history calls, refilled at 60 a second, that an account has."""

    def __init__(self, clock: Clock) -> None:
        self.calls = Pacer(clock, per_second=50, burst=1_800)
        # Long waits get only a part, so that a short run never queues behind them.
        self.long_waits = Pacer(clock, per_second=35, burst=100)
        self.short_waits = 0


_quotas: weakref.WeakValueDictionary[tuple[str, int], _Quota] = weakref.WeakValueDictionary()


class Histories:
    """The histories of one domain."""

    def __init__(self, transport: Transport, domain: str) -> None:
        self._transport = transport
        self._domain = domain
        clock = transport.clock
        key = (transport.wire.endpoint, 0 if type(clock) is Clock else id(clock))
        self._quota = _quotas.setdefault(key, _Quota(clock))

    async def pause(self, waited: float) -> None:
        """Wait before the next look at a run that has been watched for `waited` seconds."""
        quota, clock = self._quota, self._transport.clock
        if waited >= _YOUNG_SECONDS:
            await clock.sleep(min(waited / 4, _LONGEST_PAUSE) * random.uniform(0.8, 1))
            await quota.long_waits.wait()
            return
        quota.short_waits += 1
        try:
            # A crowd looks less often, or it would spend the burst before any run had finished.
            await clock.sleep(max(_SHORTEST_PAUSE, waited / 4, quota.short_waits / 200))
        finally:
            quota.short_waits -= 1

    async def whole(self, workflow_id: str, run_id: str) -> list[Event]:
        """Every event, oldest first."""
        pages = self._pages(workflow_id, run_id, {"maximumPageSize": limits.PAGE})
        return [event async for page in pages for event in page]

    async def first(self, workflow_id: str, run_id: str) -> Event | None:
        """The event that started a run, if it is visible yet."""
        page = await self._page(workflow_id, run_id, {"maximumPageSize": 1})
        return next(iter(page.get("events", ())), None)

    async def newest(
        self,
        workflow_id: str,
        run_id: str,
        *,
        after: int = 0,
        enough: Callable[[list[Event]], object] = lambda events: False,
        patience: float = PATIENCE,
    ) -> list[Event]:
        """The events with an id above `after`, newest first; fewer if `enough` is true of them."""

        def done(events: list[Event]) -> bool:
            return bool(events) and (events[-1]["eventId"] <= after + 1 or bool(enough(events)))

        # A page token is tied to its page size, so reading on from a glance starts again.
        glance = await self._page(
            workflow_id, run_id, {"maximumPageSize": _GLANCE, "reverseOrder": True}, patience
        )
        events: list[Event] = glance.get("events", [])
        if glance.get("nextPageToken") and not done(events):
            events, paging = [], {"maximumPageSize": limits.PAGE, "reverseOrder": True}
            async for page in self._pages(workflow_id, run_id, paging):
                events += page
                if done(events):
                    break
        return [event for event in events if event["eventId"] > after]

    async def _pages(
        self, workflow_id: str, run_id: str, paging: dict[str, Any]
    ) -> AsyncIterator[list[Event]]:
        while True:
            page = await self._page(workflow_id, run_id, paging)
            yield page.get("events", [])
            if not page.get("nextPageToken"):
                return
            paging = {**paging, "nextPageToken": page["nextPageToken"]}

    async def _page(
        self, workflow_id: str, run_id: str, paging: dict[str, Any], patience: float = PATIENCE
    ) -> dict[str, Any]:
        domain = self._domain
        params = {"domain": domain, "execution": {"workflowId": workflow_id, "runId": run_id}, **paging}
        await self._quota.calls.wait()
        try:
            return await self._transport.call("GetWorkflowExecutionHistory", params, patience=patience)
        except ServiceError as error:
            if error.code != "UnknownResourceFault":
                raise
            raise UnknownRunError(
                f"The domain {domain!r} has no run {run_id} of {workflow_id!r}. Check the ids; a closed "
                "run is erased when the domain's retention ends. If it continued as new, leave the run id "
                f"out: client.run({workflow_id!r}) reaches the latest run.",
                code=error.code,
            ) from None
