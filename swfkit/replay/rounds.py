"""Reading history into activations."""

from collections.abc import Sequence

from swfkit.definitions.app import App
from swfkit.errors import (
    ConfigurationError,
    NondeterminismError,
    PayloadError,
)
from swfkit.protocol import stored
from swfkit.protocol.events import Event, attributes
from swfkit.replay import carry
from swfkit.replay.commands.base import TOO_LARGE, Attributes
from swfkit.replay.commands.local import LocalCommand
from swfkit.replay.execution import Execution
from swfkit.replay.frames import waiting_frames
from swfkit.replay.matching import Matcher
from swfkit.replay.mismatch import mismatch
from swfkit.replay.response import Plan, closing_event
from swfkit.replay.routes import ROUTES, Role

_ACTIVE = {name: route for name, route in ROUTES.items() if route.role is not Role.IGNORED}
_TASK_STARTED, _TASK_COMPLETED, _ACCEPTED, _OUTCOME = (
    Role.TASK_STARTED,
    Role.TASK_COMPLETED,
    Role.ACCEPTED,
    Role.OUTCOME,
)


class Replay:
    """One run, rebuilt from its events. Payloads must already have been through the codecs.

    Any exception from a method means that the run stalls, and this object must be evicted.
    Methods that run workflow code must not be called inside an asyncio task: use a thread, or a
    plain callback of the loop.
    """

    def __init__(self, app: App, started: Event, workflow_id: str = "", run_id: str = "") -> None:
        start = attributes(started)
        name, version = start["workflowType"]["name"], start["workflowType"]["version"]
        workflow = app.workflows.get((name, version))
        if workflow is None or workflow.stub:
            raise ConfigurationError(
                f"This app has no workflow {name!r} of version {version!r}. "
                "Deploy it, or use another task list."
            )
        self.execution = Execution(app, workflow, started, workflow_id, run_id)
        self.last_event_id = 0
        try:
            self.meta = workflow.converter.read_meta(start.get("input"), stored.WorkflowMeta)
        except PayloadError:
            self.meta = stored.WorkflowMeta()
        self._pending: list[Event] = []
        self._matcher = Matcher(self.execution, self._pending)
        # A raw-text input has no room for signals, so such a run always looks for them.
        continued = "continuedExecutionRunId" in start
        self._matcher.carry_complete = not (self.meta.left or (workflow.converter.foreign and continued))
        self._task_times: dict[int, float] = {}
        self._context_text: str | None = ""
        self._context = stored.Context(0)
        self._closing_response = 0
        self._answered = 0
        """The DecisionTaskStarted that this object decided, until history confirms it."""
        self._first = True
        self._close_refused = False

    @property
    def steps(self) -> int:
        """Grows with each event delivered, so that a watchdog can tell a long replay from a stuck one."""
        return self.execution.steps

    @property
    def carry_parts(self) -> int:
        """How many markers of carried signals history has so far."""
        return len(self._matcher.carry_parts)

    def confirmed_by(self, events: Sequence[Event]) -> bool:
        """Whether these events follow on from the last decision, and show that it was accepted."""
        if not events or events[0]["eventId"] != self.last_event_id + 1:
            return False
        for event in events:
            if event["eventType"] == "DecisionTaskCompleted":
                response = attributes(event)
                context = stored.read_context(response.get("executionContext"))
                return response["startedEventId"] == self._answered and bool(
                    context and not stored.is_void(context, event["eventId"])
                )
        return False

    def decide(self, events: Sequence[Event]) -> bool:
        """Read new events, which end with the current DecisionTaskStarted, and run its activation.

        False if the run cannot begin until the signals that its previous run left are copied in.
        """
        with self.execution.loop.entered():
            self._read(events)
            if self._matcher.obstacle:
                raise self._matcher.obstacle
            if self._matcher.carry_complete:
                self._activate_live(events[-1])
            return self._matcher.carry_complete

    def check(self, events: Sequence[Event]) -> None:
        """Replay a whole history, open or closed, and raise what a worker would stall on."""
        close = next(
            (e for e in reversed(events) if ROUTES.get(e["eventType"], (None,))[0] is Role.CLOSED), None
        )
        self._closing_response = attributes(close).get("decisionTaskCompletedEventId", 0) if close else 0
        with self.execution.loop.entered():
            self._read(events)
            self._matcher.end_response()
            if close:
                if not self.execution.may_close() or closing_event(self.execution) != close["eventType"]:
                    raise mismatch(self.execution, close["eventId"], f"has {close['eventType']}")
            elif self._pending and self._matcher.carry_complete:
                self._activate_live({**events[-1], "eventId": events[-1]["eventId"] + 1}, quiet=True)

    def take_local_news(self) -> list[LocalCommand]:
        """The local activities that are new, or newly asked to cancel, since the last call."""
        news, self.execution.local_news = self.execution.local_news, {}
        return list(news.values())

    def finish_local(self, command: LocalCommand, details: str) -> None:
        """Deliver a local activity's outcome. Its marker must lead the response."""
        self._matcher.live_markers[command.id] = details
        with self.execution.loop.entered():
            self._matcher.deliver_local(self.last_event_id, command.id, details)

    def plan(self, headers: dict[str, str]) -> Plan:
        """What to answer the current decision task with. `headers` go to the commands in it."""
        run = self.execution
        plan = Plan(run, headers, first=self._first, locals=len(self._matcher.live_markers))
        # A close is seldom refused. But where signals keep coming, each cold replay would invite another.
        plan.reusable = not plan.close or (self._close_refused and not plan.void)
        for error in run.suspects.unawaited():
            run.logger().error("A workflow task raised, and nothing awaits it", error=type(error).__name__)
        # If it meets the obstacle again, the stall needs the whole history to lengthen its wait.
        if self.rehearse() or self._matcher.obstructed:
            plan.reusable = False
        return plan

    def rehearse(self) -> bool:
        """Raise a bug that is still on its way out of the workflow. True if this must now be evicted."""
        return self.execution.suspects.rehearse()

    def stacks(self) -> list[tuple[str, list[tuple[str, int, str]]]]:
        """Each unfinished task's name, and the file, line and function of each frame that it waits in."""
        found = []
        for task in self.execution.loop.tasks:
            frames = [(f.f_code.co_filename, f.f_lineno, f.f_code.co_name) for f in waiting_frames(task)]
            if not frames and task.path.site:
                frames = [(*task.path.site, "")]
            name = task.get_name()
            found.append((f"task {task.path.name}" if name.startswith("Task-") else name, frames))
        return found

    @property
    def runs_code(self) -> bool:
        """Whether evicting would run any workflow code."""
        loop = self.execution.loop
        return not loop.dead and bool(loop.tasks or loop.generators)

    def evict(self) -> None:
        """End the workflow code without any effect on the run."""
        self.execution.evict()

    def abandon(self) -> None:
        """From another thread: give up on workflow code that does not return."""
        self.execution.replaying = True
        self.execution.loop.abandon()

    def _read(self, events: Sequence[Event]) -> None:
        route_of, matcher = _ACTIVE.get, self._matcher
        for event in events:
            route = route_of(event["eventType"])
            if route is None:
                continue
            role = route[0]
            if role is _OUTCOME:
                self._pending.append(event)
            elif role is _TASK_STARTED:
                self._task_times[event["eventId"]] = event["eventTimestamp"]
            elif role is _TASK_COMPLETED:
                self._read_response(event["eventId"], event[route[1]])
            elif role is _ACCEPTED:
                matcher.match(event, route, event[route[1]])
            elif role is Role.REFUSED and attributes(event).get(route.link):
                matcher.late_refusal(event, route, attributes(event).get("cause", ""))
            elif role is Role.REFUSED:
                matcher.match(event, route, attributes(event))
            elif role is Role.CLOSE_REFUSED:
                self._close_refused = True
                matcher.note_obstacle(event, attributes(event).get("cause", ""))
            elif role is not Role.CLOSED:
                self._pending.append(event)
        self.last_event_id = events[-1]["eventId"]

    def _read_response(self, event_id: int, response: Attributes) -> None:
        self._matcher.end_response()
        self._matcher.obstacle = None
        if (text := response.get("executionContext")) != self._context_text:
            self._context_text, self._context = text, _read_context(event_id, text)
        context, started = self._context, response["startedEventId"]
        matcher = self._matcher
        if not stored.is_void(context, event_id, self._closing_response):
            matcher.response, matcher.unsent, matcher.raised = event_id, context.unsent, context.raised
            matcher.obstructed = False
        elif context.locals:
            matcher.void_locals = context.locals
        else:
            return
        if self._answered:
            self._answered = 0
        else:
            run = self.execution
            if context.run:
                run.workflow_id, run.run_id = context.run
            run.replaying, run.patches.recorded = True, context.patches
            run.inbox.skipped = int(context.skipped, 16) if context.skipped else 0
            self._activate(started, self._task_times[started])
        self._first = False
        self._task_times.clear()

    def _activate_live(self, started: Event, *, quiet: bool = False) -> None:
        self._matcher.end_response()
        run = self.execution
        run.replaying, run.patches.recorded, run.inbox.skipped = False, {}, 0
        run.muted = quiet
        self._answered = started["eventId"]
        self._activate(self._answered, started["eventTimestamp"])

    def _activate(self, started_id: int, now: float) -> None:
        run, pending = self.execution, self._pending
        if run.outbox.paced:
            run.outbox.adapt(run.loop.now, now)
        run.loop.now, run.history_length = now, started_id
        run.suspects.next_activation()
        if run.timer_cancels:
            run.timer_cancels.clear()
        events = run.undelivered
        if pending and pending[-1]["eventId"] > started_id:
            # What landed while the task was open belongs to the next one.
            events.extend(event for event in pending if event["eventId"] < started_id)
            del pending[: len(events)]
        else:
            events.extend(pending)
            pending.clear()
        run.inbox.ahead = None
        while events:
            self._deliver(events.popleft())
            run.run_until_idle()
        run.local_epoch += 1

    def _deliver(self, event: Event) -> None:
        run, kind = self.execution, event["eventType"]
        role, key, _, _, link, _ = ROUTES[kind]
        facts = event[key] if key in event else {}  # noqa: SIM401
        if role is _OUTCOME:
            if command := run.by_event.pop(facts.get(link, 0), None):
                run.outbox.lanes[command.quota].open -= 1
                command.on_event(kind, facts)
        elif role is Role.TIMER_FIRED:
            if timer := run.timers.get(facts["timerId"]):
                timer.fired()
            if run.wake and run.wake[0] == facts["timerId"]:
                run.wake = None
            run.timer_cancels.pop(facts["timerId"], None)
        elif role is Role.SIGNAL:
            run.inbox.on_event(event)
        elif role is Role.PROGRESS:
            if command := run.by_event.get(facts[link]):
                command.on_event(kind, facts)
        elif role is Role.CANCEL:
            run.request_cancel()
        elif role is Role.RUN_STARTED:
            self._start(facts.get("input"))
        elif role is _ACCEPTED and facts["markerName"].startswith(stored.LOCAL_MARKER):
            local_id = facts["markerName"].removeprefix(stored.LOCAL_MARKER)
            self._matcher.settle_local(event["eventId"], local_id, facts["details"])
        elif entry := run.by_event.pop(facts.get(link) or event["eventId"], None):
            cause = facts.get("cause", TOO_LARGE)
            if facts.get(link):
                run.outbox.lanes[entry.quota].open -= 1
            entry.refused(cause, facts.get("details", ""))

    def _start(self, input: str | None) -> None:
        run = self.execution
        if not run.replaying and (name := run.workflow.converter.unknown_member(input)):
            raise PayloadError(f"This worker's {run.workflow.name} has no {name}. Deploy one that has.")
        try:
            run.workflow.converter.read_meta(input, stored.WorkflowMeta)
            args, kwargs = run.workflow.converter.decode_input(input)
        except PayloadError as error:
            # Input that was never readable is the starter's fault. If it once was, it is a deploy's.
            was_read = run.replaying and (self._context.locals or not self._context.status)
            if was_read or "continuedExecutionRunId" in run.started:
                raise
            run.outcome = error
            return
        carried, self.meta.carried = self.meta.carried, None
        run.start(args, kwargs, carry.read_parts(self._matcher.carry_parts) or carried or stored.Carried())
        self._matcher.carry_parts = []


def _read_context(event_id: int, text: str | None) -> stored.Context:
    context = stored.read_context(text)
    if context is None or context.swfkit > stored.FORMAT:
        raise NondeterminismError(
            f"Event {event_id} was written by another library or by a newer swfkit; this one "
            f"reads format {stored.FORMAT}. Upgrade, or keep this run on its own task list."
        )
    return context
