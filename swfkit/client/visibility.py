"""Finding runs through SWF's lists.

A list takes one filter at most, and moto's ignore or misapply theirs, so every filter is also
applied here.
"""

import dataclasses
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Any, Literal, Self, TypeAlias, TypedDict, get_args

from swfkit.errors import ConfigurationError, ServiceError
from swfkit.transport.calls import Transport

Status: TypeAlias = Literal[
    "OPEN", "COMPLETED", "FAILED", "CANCELED", "TERMINATED", "CONTINUED_AS_NEW", "TIMED_OUT"
]
StatusFilter: TypeAlias = Literal[Status, "CLOSED"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunInfo:
    """One run in a list."""

    id: str
    run_id: str
    type: str
    version: str
    status: Status
    started: datetime
    closed: datetime | None
    tags: tuple[str, ...]
    parent_id: str | None
    cancel_requested: bool

    @classmethod
    def from_wire(cls, info: dict[str, Any]) -> Self:
        """Read an item of `executionInfos`."""
        closed = info.get("closeTimestamp")
        return cls(
            id=info["execution"]["workflowId"],
            run_id=info["execution"]["runId"],
            type=info["workflowType"]["name"],
            version=info["workflowType"]["version"],
            status=info.get("closeStatus", "OPEN"),
            started=datetime.fromtimestamp(info["startTimestamp"], UTC),
            closed=None if closed is None else datetime.fromtimestamp(closed, UTC),
            tags=tuple(filter(None, info.get("tagList", ()))),  # SWF has returned null tags.
            parent_id=info.get("parent", {}).get("workflowId"),
            cancel_requested=info.get("cancelRequested", False),
        )


class FilterKeywords(TypedDict, total=False):
    """`Filter` as keyword arguments."""

    status: StatusFilter | None
    id: str | None
    type: str | None
    version: str | None
    tag: str | None
    since: datetime | None
    until: datetime | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Filter:
    """Which runs to list. `since` and `until` bound the start time."""

    status: StatusFilter | None = None
    id: str | None = None
    type: str | None = None
    version: str | None = None
    tag: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def __post_init__(self) -> None:
        if self.status not in (None, *get_args(StatusFilter)):
            choices = ", ".join(get_args(StatusFilter))
            raise ValueError(f"status must be one of {choices}, not {self.status!r}.")
        for name in ("id", "type", "version", "tag"):
            if not isinstance(value := getattr(self, name), str | None):
                raise TypeError(f"{name} must be a str, not {value!r}.")
        for name in ("since", "until"):
            value = getattr(self, name)
            if value is not None and (not isinstance(value, datetime) or value.utcoffset() is None):
                raise ValueError(f"{name} must be a datetime with a time zone, not {value!r}.")
        if self.since and self.until and self.since > self.until:
            raise ValueError(f"since ({self.since}) is later than until ({self.until}).")

    def admits(self, run: RunInfo) -> bool:
        """Whether a run passes every filter."""
        return (
            (self.status in (None, run.status) or (self.status == "CLOSED" and run.status != "OPEN"))
            and self.id in (None, run.id)
            and self.type in (None, run.type)
            and self.version in (None, run.version)
            and self.tag in (None, *run.tags)
            and (self.since or run.started) <= run.started <= (self.until or run.started)
        )

    def to_wire(self) -> dict[str, Any]:
        """The time filter, and the one other filter that is likely to leave the fewest runs."""
        times = {"oldestDate": self.since.timestamp() if self.since else 0}
        if self.until:
            times["latestDate"] = self.until.timestamp()
        params: dict[str, Any] = {"startTimeFilter": times}
        if self.id:
            params["executionFilter"] = {"workflowId": self.id}
        elif self.tag:
            params["tagFilter"] = {"tag": self.tag}
        elif self.status not in (None, "OPEN", "CLOSED", "COMPLETED"):
            params["closeStatusFilter"] = {"status": self.status}
        elif self.type and self.version:  # moto answers 500 to a type with no version.
            params["typeFilter"] = {"name": self.type, "version": self.version}
        return params


async def pages(transport: Transport, domain: str, wanted: Filter) -> AsyncIterator[list[RunInfo]]:
    """Open runs and then closed ones, each newest first. A run that closes meanwhile comes once."""
    states = {None: ["Open", "Closed"], "OPEN": ["Open"]}.get(wanted.status, ["Closed"])
    seen_open: set[tuple[str, str]] = set()
    try:
        for state in states:
            params = {"domain": domain, **wanted.to_wire()}
            async for page in transport.pages(f"List{state}WorkflowExecutions", params):
                listed = map(RunInfo.from_wire, page.get("executionInfos", ()))
                runs = [run for run in listed if wanted.admits(run) and (run.id, run.run_id) not in seen_open]
                if state == "Open":
                    seen_open.update((run.id, run.run_id) for run in runs)
                yield sorted(runs, key=_recency, reverse=True)
    except ServiceError as error:
        if error.code != "UnknownResourceFault":
            raise
        raise unknown_domain(transport, domain) from None


def _recency(run: RunInfo) -> tuple[datetime, datetime]:
    return run.started, run.closed or run.started


async def latest(transport: Transport, domain: str, wanted: Filter) -> RunInfo | None:
    """The open run that passes a filter, or else the newest closed one."""
    async for page in pages(transport, domain, wanted):
        if page:
            return page[0]
    return None


def unknown_domain(transport: Transport, domain: str) -> ConfigurationError:
    """The error for a domain that does not exist."""
    return ConfigurationError(
        f"The domain {domain!r} does not exist at {transport.wire.endpoint}. Check its name and the "
        "region, or register it."
    )
