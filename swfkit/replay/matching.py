"""Holding the commands that code makes to the decisions that history recorded."""

from typing import Any

from swfkit.errors import ServiceError, UnavailableError
from swfkit.protocol import stored
from swfkit.protocol.events import Event
from swfkit.replay import outbox
from swfkit.replay.commands.base import Attributes, Entry, is_transient
from swfkit.replay.execution import Execution
from swfkit.replay.mismatch import mismatch, subject
from swfkit.replay.routes import Role, Route

_DENIED = "OPERATION_NOT_PERMITTED"
_ACCEPTED = Role.ACCEPTED


class Matcher:
    """Reads the events of one response after another. Refusals join `pending`, to be delivered in turn."""

    def __init__(self, run: Execution, pending: list[Event]) -> None:
        self._run, self._pending = run, pending
        self.response = 0
        """The DecisionTaskCompleted whose events are being matched; 0 if it is void."""
        self.unsent = 0
        """How many commands that response held back."""
        self.obstacle: ServiceError | None = None
        """A refusal in the last response that answering at once would only meet again, without end."""
        self.obstructed = False
        """The last response that was not a stall met an obstacle."""
        self.live_markers: dict[str, str] = {}
        """Local outcomes that were delivered before history had them."""
        self.void_locals = 0
        """The local markers still to come in a void response."""
        self.raised = False
        self._excused: list[Entry] = []
        """Commands that fixed code makes where a task once died. They go out with the next response."""
        self.carry_parts: list[str] = []
        self.carry_complete = False

    def end_response(self) -> None:
        """Check that the code made no command that the response lacks."""
        run = self._run
        response, self.response, self.void_locals = self.response, 0, 0
        if not response:
            return
        if run.patches.recorded:
            run.patches.check()
        if self.raised or self._excused:
            self._excused = run.outbox.waiting() if self.raised else [e for e in self._excused if e.queued]
        if not 0 <= run.outbox.size - self.unsent <= len(self._excused) or self.live_markers:
            history = "held more commands back" if run.outbox.size < self.unsent else "has no such command"
            newest = run.outbox.waiting()[self.unsent + len(self._excused) :]
            raise mismatch(run, response, history, newest[0] if newest else None)

    def match(self, event: Event, route: Route, recorded: Attributes) -> None:
        """Take the event that accepted or refused a decision."""
        run, event_id = self._run, event["eventId"]
        entry_id = recorded.get(route.id_member, "")
        lane = run.outbox.lanes.get(route.quota)  # type: ignore[arg-type]
        entry = lane.by_id.get(entry_id) if lane and self.response else None
        if entry is None:
            if entry_id.startswith(stored.RESERVED) and not entry_id.startswith(stored.REPLY_MARKER):
                self._match_reserved(event, entry_id, recorded)
                return
            if not self.response:
                if "cause" in recorded:
                    self.note_obstacle(event, recorded["cause"])
                return
            if (entry := _find(lane.queue if lane else [], route, recorded)) is None:
                raise mismatch(run, event_id, subject(route, recorded))
        if how := entry.difference(recorded):
            raise mismatch(run, event_id, subject(route, recorded), entry, how)
        lane = run.outbox.remove(entry)
        if route.role is _ACCEPTED:
            lane.open += 1
            if lane.window:
                lane.accepted += 1
            entry.accepted(event_id, recorded)
            return
        cause = recorded.get("cause", "")
        if is_transient(cause):
            run.outbox.slow_down(lane, cause)
        elif cause == _DENIED and not entry.can_fail:
            self.note_obstacle(event, cause)
        self._refuse(event, entry)

    def late_refusal(self, event: Event, route: Route, cause: str) -> None:
        """Take the refusal of a decision that SWF had at first accepted."""
        if route.quota and is_transient(cause):
            lane = self._run.outbox.lanes[route.quota]
            lane.accepted = max(0, lane.accepted - 1)
            self._run.outbox.slow_down(lane, cause)
        self._pending.append(event)

    def note_obstacle(self, event: Event, cause: str) -> None:
        """Take the refusal of a decision that workflow code cannot be told of."""
        if cause != "UNHANDLED_DECISION":
            advice = " Allow this decision in the decider's IAM policy." if cause == _DENIED else ""
            kind = UnavailableError if is_transient(cause) else ServiceError
            self.obstructed = True
            self.obstacle = kind(f"SWF answered {event['eventType']}: {cause}.{advice}", code=cause)

    def deliver_local(self, event_id: int, local_id: str, details: str) -> None:
        """Give a local activity its outcome, and run on."""
        self.settle_local(event_id, local_id, details)
        self._run.run_until_idle()
        self._run.local_epoch += 1

    def settle_local(self, event_id: int, local_id: str, details: str) -> None:
        """Give a local activity its outcome."""
        run = self._run
        command = run.locals.get(local_id)
        if command is None or not command.on_marker(details):
            how = "with other arguments" if command else ""
            raise mismatch(run, event_id, f"ran the local activity {local_id}", command, how)

    def _refuse(self, event: Event, entry: Entry) -> None:
        self._run.by_event[event["eventId"]] = entry
        self._pending.append(event)

    def _match_reserved(self, event: Event, name: str, recorded: Attributes) -> None:
        run, event_id = self._run, event["eventId"]
        if "cause" in recorded:
            if name.startswith(stored.WAKE_TIMER):
                run.wake = None
            if not is_transient(recorded["cause"]):
                self.note_obstacle(event, recorded["cause"])
        elif name.startswith(stored.WAKE_TIMER):
            run.wake = name, event["eventTimestamp"] + int(recorded["startToFireTimeout"])
        elif name.startswith(stored.CARRY_MARKER):
            self.carry_parts.append(recorded["details"][1:])
            self.carry_complete = name == f"{stored.CARRY_MARKER}0"
        elif name.startswith(stored.LOCAL_MARKER):
            local_id, details = name.removeprefix(stored.LOCAL_MARKER), recorded["details"]
            if self.live_markers.get(local_id) == details:
                del self.live_markers[local_id]
            elif self.response or self.void_locals > 1:
                self.deliver_local(event_id, local_id, details)
            elif self.void_locals:
                # It led to the close, so it comes after the events that SWF refused the close for.
                self._pending.append(event)
            self.void_locals = max(0, self.void_locals - 1)
        elif name.startswith(stored.REFUSED_MARKER) and self.response:
            entry_id = name.removeprefix(stored.REFUSED_MARKER)
            lanes = (lane for quota, lane in run.outbox.lanes.items() if quota is not outbox.TIMERS)
            entry = next((lane.by_id[entry_id] for lane in lanes if entry_id in lane.by_id), None)
            if entry is None:
                raise mismatch(run, event_id, f"could not send {entry_id}")
            run.outbox.remove(entry)
            self._refuse(event, entry)


def _find(entries: list[Any], route: Route, recorded: Attributes) -> Entry | None:
    """The waiting entry that an event without a usable id stands for."""
    if route.quota is outbox.MARKERS:
        return next((entry for entry in entries if entry.name == recorded["markerName"]), None)
    if route.id_member not in recorded:
        return next((entry for entry in entries if entry.workflow_id == recorded["workflowId"]), None)
    return None
