"""What the invariant is shown of each schedule."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

from swfkit.client import outcomes, responses
from swfkit.client.visibility import Status
from swfkit.definitions.signals import Request, Signal
from swfkit.errors import RequestRejectedError, WorkflowError
from swfkit.local import RunView
from swfkit.payloads.codecs import Codecs
from swfkit.protocol import stored
from swfkit.protocol.events import Event, attributes

R = TypeVar("R")

Message: TypeAlias = tuple[Signal[Any] | Request[Any, Any], Any]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Outcome(Generic[R]):
    """How one schedule ended. In the invariant, `resource.get()` gives that schedule's resources."""

    status: Status
    """Of the last run, if the workflow continued as new."""
    result: R | None
    """None unless it completed."""
    error: WorkflowError | None
    """What `Run.result` would raise."""
    signals: Sequence[Message]
    """Those that SWF accepted, in order. The rest came too late."""
    answers: Sequence[Any]
    """For each request among `signals`, its answer or its `RequestRejectedError`."""
    cancel_requested: bool
    executed: Sequence[str]
    """The name of each activity whose code was started, in order and with repeats."""
    events: Sequence[Event] = dataclasses.field(repr=False)
    """The history of the last run."""


async def answers(sent: Mapping[str, Message], runs: Sequence[RunView], codecs: Codecs) -> list[Any]:
    """What the caller of each request gets from a chain of closed runs. `sent` is by id."""
    requests = {id: channel for id, (channel, _) in sent.items() if isinstance(channel, Request)}
    found: dict[str, Any] = {id: RequestRejectedError("It closed without answering.") for id in requests}
    for run in runs if requests else ():
        effective = {response["eventId"] for response in responses.effective(list(reversed(run.events)))}
        for marker in (attributes(event) for event in run.events if event["eventType"] == "MarkerRecorded"):
            id = marker["markerName"].removeprefix(stored.REPLY_MARKER)
            if id in requests and marker["decisionTaskCompletedEventId"] in effective:
                reply = await outcomes.reply(codecs, run.workflow_id, marker.get("details", ""))
                try:
                    found[id] = outcomes.answer(requests[id], reply)
                except RequestRejectedError as rejection:
                    found[id] = rejection
    return list(found.values())
