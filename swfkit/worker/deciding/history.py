"""Fetching the events of a decision task."""

from typing import Any

from swfkit.errors import UnavailableError
from swfkit.protocol import limits
from swfkit.protocol.events import Event
from swfkit.transport.calls import Transport, backoff
from swfkit.transport.pacing import Pacer

_LAG_TRIES = 8
_BURST = 200


class Histories:
    """Reads history pages, inside this process's share of the account's 60 a second."""

    def __init__(self, transport: Transport, domain: str) -> None:
        self._transport, self._domain = transport, domain
        self._pacer = Pacer(transport.clock, per_second=10, burst=_BURST)

    @property
    def busy(self) -> bool:
        """Whether cache misses are using the quota up."""
        return self._pacer.level < _BURST / 2

    async def of_task(self, task: dict[str, Any], poll: dict[str, Any]) -> list[Event]:
        """Every page of a task. They may begin after the first event, but they end at the task's own."""
        events: list[Event] = task["events"]
        if token := task.get("nextPageToken"):
            events = list(events)
            async for page in self._transport.pages("PollForDecisionTask", {**poll, "nextPageToken": token}):
                events += page.get("events", ())
        first = events[0]["eventId"] if events else 0
        events = events[: task["startedEventId"] - first + 1]
        if not events or events[-1]["eventId"] != task["startedEventId"]:
            raise UnavailableError("The decision task's history has a gap.")
        return events

    async def of_run(self, execution: dict[str, str], through: int | None = None) -> list[Event]:
        """A run's events up to an id, or else up to its continue-as-new. History may lag, so this waits."""
        for failures in range(1, _LAG_TRIES + 1):
            events: list[Event] = []
            params = {"domain": self._domain, "execution": execution, "maximumPageSize": limits.PAGE}
            await self._pacer.wait()
            async for page in self._transport.pages("GetWorkflowExecutionHistory", params):
                events += page["events"]
                if through is not None and len(events) >= through:
                    return events[:through]
                if page.get("nextPageToken"):
                    await self._pacer.wait()
            if through is None and events and events[-1]["eventType"] == "WorkflowExecutionContinuedAsNew":
                return events
            await self._transport.clock.sleep(backoff(failures, most=2))
        raise UnavailableError("The run's history is lagging behind its decision task.")
