"""Building the response to a decision task: the engine's plan, or a stall."""

import dataclasses
import functools
from typing import Any

from swfkit.clock import Clock
from swfkit.definitions.app import App
from swfkit.definitions.options import WorkflowOptions
from swfkit.errors import CodecUnavailableError, PayloadTooLargeError, SwfkitError, UnavailableError
from swfkit.payloads.codecs import Codecs
from swfkit.payloads.failures import fitted, summary, to_failure
from swfkit.protocol import limits, stored
from swfkit.protocol.events import Decision, Event
from swfkit.replay import Outgoing, Plan, Replay, carry
from swfkit.replay.commands.timer import start_timer
from swfkit.replay.stall import own_timer_refused, void_response
from swfkit.worker.deciding.coding import Batch, decode_events
from swfkit.worker.deciding.history import Histories
from swfkit.worker.deciding.local_activities import LocalActivities
from swfkit.worker.deciding.threads import WorkflowCodeError, WorkflowThreads

_THROTTLED_PAUSE = 5
_STATE_ROOM = 12_000
_ERROR_ROOM = 3_000
"""Both are JSON inside the context's JSON, which can double them, and codecs add a third."""


@dataclasses.dataclass
class Answer:
    """A response, ready to send."""

    decisions: list[Decision]
    context: stored.Context
    closes: bool = False
    reusable: bool = False
    has_locals: bool = False
    unread: dict[str, int] = dataclasses.field(default_factory=dict)

    @property
    def outcome(self) -> str:
        """A word for logs and metrics."""
        return "closed" if self.closes else self.context.status or "decided"


@dataclasses.dataclass
class Answers:
    """Runs the engine on its threads, with the I/O that it needs between steps."""

    app: App
    codecs: Codecs
    clock: Clock
    threads: WorkflowThreads
    locals: LocalActivities
    histories: Histories

    async def decide(
        self, replay: Replay, events: list[Event], headers: dict[str, str], began: float
    ) -> Answer:
        """Run the current activation. Whatever this raises stalls the run."""
        try:
            return await self._decide(replay, events, headers, began)
        except WorkflowCodeError as wrapper:
            if not isinstance(error := wrapper.error, Exception):
                raise
        raise error  # As itself, for middleware to see.

    async def _decide(
        self, replay: Replay, events: list[Event], headers: dict[str, str], began: float
    ) -> Answer:
        execution = replay.execution
        timeout = execution.started.get("taskStartToCloseTimeout", "NONE")
        latest = began + (WorkflowOptions.decision_timeout if timeout == "NONE" else int(timeout)) / 2
        if own_timer_refused(events):
            # With no timer to wait on, only holding the task keeps the run from filling its history.
            await self.clock.sleep(min(_THROTTLED_PAUSE, (latest - began) / 2))
        batch = Batch(
            self.codecs, concurrent=bool(self.app.codecs), late=lambda: self.clock.monotonic() > latest
        )

        def activate() -> Plan | bool:
            return replay.decide(events) and (bool(execution.locals) or replay.plan(headers))

        plan = await self.threads.run(replay, activate)
        if plan is False:
            return await self._copy_signals(replay, batch)
        if plan is True:
            await self.locals.run(replay, batch, headers, latest)
            plan = await self.threads.run(replay, functools.partial(replay.plan, headers))
        sent = await batch.fill(plan.commands)
        before, after, context = plan.finish(sent, replaced=batch.replaced)
        if plan.state is not None:
            context.state = await self.codecs.encode(plan.state, "The published state", _STATE_ROOM)
        if closing := plan.close:
            after.append(await batch.encode(closing))
        if len(stored.dump(context).encode()) > limits.PAYLOAD:
            raise PayloadTooLargeError("The run has too many patch ids or names of unread signals to record.")
        return Answer(
            [*before, *batch.decisions, *after],
            context,
            closes=bool(closing),
            reusable=plan.reusable,
            has_locals=bool(execution.locals) and not closing,
            unread=plan.unread if closing else {},
        )

    async def _copy_signals(self, replay: Replay, batch: Batch) -> Answer:
        execution = replay.execution
        previous = {
            "workflowId": execution.workflow_id,
            "runId": execution.started["continuedExecutionRunId"],
        }
        events = await decode_events(await self.histories.of_run(previous), self.codecs)
        markers = carry.markers(events, execution.workflow.converter)[replay.carry_parts :]
        await batch.fill([Outgoing(marker, "A part of the carried signals") for marker in markers])
        wake = start_timer(f"{stored.WAKE_TIMER}{replay.last_event_id}", 0)
        return Answer([*batch.decisions, wake], stored.Context(stored.FORMAT, status="delayed"))

    async def stall(self, error: BaseException, events: list[Event], log: Any) -> Answer:
        """Answer with the error and a timer, and nothing else."""
        decisions, state = void_response(events)
        context = stored.Context(stored.FORMAT, status="stalled", state=state)
        failure = to_failure(error)
        if isinstance(error, CodecUnavailableError | UnavailableError):
            context.status = "delayed"
            log.warning("The run is delayed", error=str(error))
        else:
            log.error(
                "The run is stalled until its code is fixed",
                error=summary(failure, confidential=self.codecs.confidential),
                traceback=failure.traceback,
            )
        failure = fitted(failure, _ERROR_ROOM)
        try:
            context.error = await self.codecs.encode(stored.dump(failure), "The error")
        except SwfkitError:
            context.error = stored.dump(stored.Failure(failure.type, "See the decider's log."))
        return Answer(decisions, context)
