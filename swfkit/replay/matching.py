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
        self.live_markers: dict[str, str] = {}
        """Local outcomes that were delivered before history had them."""
        self.void_markers: dict[str, str] = {}
        self.carry_parts: list[str] = []
        self.carry_complete = False

    def end_response(self) -> None:
        """Check that the code made no command that the response lacks."""
        run = self._run
        if self.response and (run.outbox.size != self.unsent or self.live_markers):
            history = "held more commands back" if run.outbox.size < self.unsent else "has no such command"
            newest = run.outbox.waiting()[self.unsent :]
            raise mismatch(run, self.response, history, newest[0] if newest else None)
        self.response = 0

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
            self.obstacle = kind(f"SWF answered {event['eventType']}: {cause}.{advice}", code=cause)

    def deliver_local(self, event_id: int, local_id: str, details: str) -> None:
        """Give a local activity its outcome, and run on."""
        run = self._run
        command = run.locals.get(local_id)
        if command is None or not command.on_marker(details):
            how = "with other arguments" if command else ""
            raise mismatch(run, event_id, f"ran the local activity {local_id}", command, how)
        self.void_markers.pop(local_id, None)
        run.run_until_idle()
        run.local_epoch += 1

    def _refuse(self, event: Event, entry: Entry) -> None:
        self._run.by_event[event["eventId"]] = entry
        self._pending.append(event)

    def _match_reserved(self, event: Event, name: str, recorded: Attributes) -> None:
        run, event_id = self._run, event["eventId"]
        if "cause" in recorded:
            if not is_transient(recorded["cause"]):
                self.note_obstacle(event, recorded["cause"])
        elif name.startswith(stored.WAKE_TIMER):
            run.wake_times[name] = event["eventTimestamp"] + int(recorded["startToFireTimeout"])
        elif name.startswith(stored.CARRY_MARKER):
            self.carry_parts.append(recorded["details"][1:])
            self.carry_complete = name == f"{stored.CARRY_MARKER}0"
        elif name.startswith(stored.LOCAL_MARKER):
            local_id, details = name.removeprefix(stored.LOCAL_MARKER), recorded["details"]
            if not self.response:
                self.void_markers[local_id] = details
            elif self.live_markers.get(local_id) == details:
                del self.live_markers[local_id]
            else:
                self.deliver_local(event_id, local_id, details)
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
