"""The answer to a decision task."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from swfkit.definitions.options import WorkflowOptions
from swfkit.payloads.failures import encode_failure, to_failure
from swfkit.protocol import stored
from swfkit.protocol.events import Decision, decision
from swfkit.replay.commands.timer import start_timer
from swfkit.replay.execution import Execution
from swfkit.replay.outbox import MARKERS
from swfkit.workflow.runtime import ContinueAsNew

_UNREAD_NAMES = 50


class Outgoing(NamedTuple):
    """A decision whose payload has yet to go through the codecs."""

    decision: Decision
    what: str
    """Names the payload in an error."""
    foreign: bool = False
    instead: Callable[[str], Decision | None] = lambda problem: None
    """What to send if the payload is too large. With None, the run stalls."""


def closing_event(run: Execution) -> str:
    """The event that the workflow's outcome leads to."""
    if isinstance(run.outcome, str):
        return "WorkflowExecutionCompleted"
    if isinstance(run.outcome, ContinueAsNew):
        return "WorkflowExecutionContinuedAsNew"
    return (
        "WorkflowExecutionCanceled"
        if isinstance(run.outcome, asyncio.CancelledError)
        else "WorkflowExecutionFailed"
    )


class Plan:
    """What may be sent now. The sender takes as many `commands` as fit, then asks for the rest.

    A close goes out with nothing but markers. SWF refuses it if an event has arrived meanwhile. If the
    workflow has just drained signals, it must then do so again, and the activation is void: which is only
    possible because it has started nothing.
    """

    def __init__(self, run: Execution, headers: dict[str, str], *, first: bool, locals: int) -> None:
        entries, self._wake_at = run.outbox.select(run.loop.now)
        self._now, self._task_id, self._waiting = run.loop.now, run.history_length, run.outbox.size
        self._wake, self._locals = run.wake, locals
        self._context = stored.Context(
            stored.FORMAT,
            run=(run.workflow_id, run.run_id) if first else None,
            patches=dict(run.patches.recorded),
            skipped=f"{run.inbox.skipped:x}" if run.inbox.skipped else "",
            raised=run.suspects.any_unawaited(),
        )
        self.state = run.state
        self.reusable = True
        """Whether the replay may be kept for the next decision task."""
        self.commands = [
            Outgoing(
                entry.decision(headers),
                f"The payload where the code {entry.describe()}",
                entry.foreign,
                entry.instead,
            )
            for entry in entries
        ]
        self.close: Outgoing | None = None
        drained = run.inbox.ahead is not None and not isinstance(run.outcome, ContinueAsNew)
        self.void = drained or run.main is None
        """Whether a refusal of the close voids the activation."""
        self.unread: dict[str, int] = {}
        ending = run.may_close()
        if ending and len(entries) == self._waiting and all(entry.quota is MARKERS for entry in entries):
            self.close = self._close(run, headers)
        if run.locals or (ending and len(entries) == self._waiting):
            self._wake_at = self._now
        self._timer_cancels = [decision("CancelTimer", timerId=timer_id) for timer_id in run.timer_cancels]

    def _close(self, run: Execution, headers: dict[str, str]) -> Outgoing:
        outcome, converter, unread = run.outcome, run.workflow.converter, run.inbox.unread()
        counts = Counter(name for name, _ in unread)
        if isinstance(outcome, ContinueAsNew):
            self._context.unread = dict(counts)
            return _continue(run, outcome, headers, unread)
        counts.pop(stored.CANCEL_SIGNAL, None)
        self.unread = self._context.unread = dict(counts.most_common(_UNREAD_NAMES))
        what = f"The result of {run.workflow.name}"
        if isinstance(outcome, str):
            return Outgoing(
                decision("CompleteWorkflowExecution", result=outcome or None), what, converter.foreign
            )
        if outcome is None or isinstance(outcome, asyncio.CancelledError):
            return Outgoing(decision("CancelWorkflowExecution"), what)
        confidential = any(codec.confidential for codec in run.app.codecs)
        reason, details = encode_failure(to_failure(outcome), confidential=confidential)
        shown = None if confidential and converter.foreign else details
        return Outgoing(
            decision("FailWorkflowExecution", reason=reason, details=shown), what, converter.foreign
        )

    def finish(self, sent: int, *, replaced: bool) -> tuple[list[Decision], list[Decision], stored.Context]:
        """Given that the first `sent` commands fit: what goes before them, what after, and the context.

        If `close` is still set, the sender adds it. `replaced` says that something
        was sent in a command's place.
        """
        context, whole = self._context, sent == len(self.commands)
        context.unsent = self._waiting - sent
        if self.close and whole:
            if self.void:
                context.status, context.locals = "closing", self._locals
            return [], [], context
        self.close, context.unread = None, {}
        wake_at = self._wake_at if whole and not replaced else self._now
        if wake_at >= (self._wake[1] if self._wake else math.inf):
            return self._timer_cancels, [], context
        superseded = [decision("CancelTimer", timerId=self._wake[0])] if self._wake else []
        wake = start_timer(f"{stored.WAKE_TIMER}{self._task_id}", wake_at - self._now)
        return [*self._timer_cancels, *superseded], [wake], context


def _continue(
    run: Execution, target: ContinueAsNew, headers: dict[str, str], unread: list[tuple[str, str]]
) -> Outgoing:
    workflow = target.workflow
    # SWF fills what is left out from the type's defaults, not from the closing run.
    settings = WorkflowOptions.from_wire(run.started).changed(workflow.overrides).to_wire(run.app.task_list)
    if "tags" not in workflow.overrides:
        settings["tagList"] = list(run.info().tags) or None

    def build(meta: stored.WorkflowMeta) -> Decision:
        input = workflow.converter.with_meta(target.input, meta) or None
        return decision(
            "ContinueAsNewWorkflowExecution", input=input, workflowTypeVersion=workflow.version, **settings
        )

    carried = stored.Carried(unread, run.inbox.seen.recent(run.loop.now))
    return Outgoing(
        build(stored.WorkflowMeta(headers=headers, carried=carried if unread or carried.seen else None)),
        f"The input of the next run of {workflow.name}",
        workflow.converter.foreign,
        lambda problem: build(stored.WorkflowMeta(headers=headers, left=True)),
    )
