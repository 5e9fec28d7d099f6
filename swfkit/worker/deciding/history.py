"""Fetching the events of a decision task."""

from typing import Any

from swfkit.errors import UnavailableError
from swfkit.protocol import limits
from swfkit.protocol.events import Event
from swfkit.transport.calls import Transport, backoff
from swfkit.transport.pacing import Pacer

_LAG_TRIES = 8


class Histories:
    """Reads history pages. A started task's timeout is running, so none waits for the quota: see `busy`."""

    def __init__(self, transport: Transport, domain: str) -> None:
        self._transport, self._domain = transport, domain
        self._quota = Pacer(transport.clock, per_second=10, burst=100)
        """This process's share of the account's 60 history calls a second."""

    @property
    def busy(self) -> bool:
        """Whether cache misses have used this process's share, so that polls should bring whole histories."""
        return self._quota.level < 0

    async def of_task(self, task: dict[str, Any], poll: dict[str, Any]) -> list[Event]:
        """Every page of a task. They may begin after the first event, but they end at the task's own."""
        events: list[Event] = task["events"]
        if token := task.get("nextPageToken"):
            events = list(events)
            async for page in self._transport.pages("PollForDecisionTask", {**poll, "nextPageToken": token}):
                events += page.get("events", ())
        first = events[0]["eventId"] if events else 0
        if not _spans(events, first, task["startedEventId"]):
            raise UnavailableError("The decision task's history has a gap.")
        return events[: task["startedEventId"] - first + 1]

    async def of_run(self, execution: dict[str, str], through: int | None = None) -> list[Event]:
        """A run's events up to an id, or else up to its continue-as-new. History may lag, so this waits."""
        clock = self._transport.clock
        for failures in range(1, _LAG_TRIES + 1):
            events: list[Event] = []
            params = {"domain": self._domain, "execution": execution, "maximumPageSize": limits.PAGE}
            async for page in self._transport.pages("GetWorkflowExecutionHistory", params):
                self._quota.spend()
                events += page["events"]
                if through is not None and _spans(events, 1, through):
                    return events[:through]
            continued = events and events[-1]["eventType"] == "WorkflowExecutionContinuedAsNew"
            if through is None and continued and _spans(events, 1, events[-1]["eventId"]):
                return events
            await clock.sleep(backoff(failures, most=2))
        raise UnavailableError("The run's history is lagging behind its decision task.")


def _spans(events: list[Event], first: int, last: int) -> bool:
    """Whether rising events, of which none is before `first`, hold every id from there to `last`."""
    return 0 <= last - first < len(events) and events[last - first]["eventId"] == last
