"""What the service's own histories show, whatever the workers and clients believe."""

import asyncio
import collections

from swfkit.protocol import stored
from swfkit.protocol.events import CLOSE_STATUS, attributes

ACTIVITY_TIMEOUTS = "activity timeouts"
DECISION_TIMEOUTS = "started decision tasks timed out"


class Watch:
    """Follows every event of a `LocalSWF`."""

    def __init__(self, swf):
        self._swf = swf
        self.chains = collections.defaultdict(list)
        """The runs of each workflow id."""
        self.closed = collections.defaultdict(asyncio.Event)
        self.counts = collections.Counter({ACTIVITY_TIMEOUTS: 0, DECISION_TIMEOUTS: 0})
        self.problems = []
        self._holders = {}
        self._signals = set()
        swf.listen(self._on_event)

    def _on_event(self, run, event):
        kind, facts = event["eventType"], attributes(event)
        self.counts["events"] += 1
        match kind:
            case "WorkflowExecutionStarted":
                self.counts["runs, with children and continued ones"] += 1
                if self.chains[run.workflow_id] and "continuedExecutionRunId" not in facts:
                    self.problems.append(f"{run.workflow_id} was started twice.")
                self.chains[run.workflow_id].append(run)
            case "DecisionTaskStarted" | "ActivityTaskStarted":
                self._holders[run.run_id, facts["scheduledEventId"]] = facts["identity"]
            case "DecisionTaskCompleted":
                if (context := stored.read_context(facts["executionContext"])).status == "stalled":
                    self.problems.append(f"{run.workflow_id} stalled: {context.error}")
            case "WorkflowExecutionSignaled":
                signal = run.workflow_id, facts["input"]
                self.counts["signals written twice" if signal in self._signals else "signals"] += 1
                self._signals.add(signal)
            case "ActivityTaskTimedOut":
                self.counts[ACTIVITY_TIMEOUTS] += 1
            case "DecisionTaskTimedOut":
                self.counts[DECISION_TIMEOUTS if facts["startedEventId"] else "sticky tasks not taken"] += 1
            case "ActivityTaskFailed" if facts["reason"].startswith("HandedBack"):
                self.counts["activities handed back"] += 1
        if CLOSE_STATUS.get(kind) not in (None, "CONTINUED_AS_NEW"):
            self.closed[run.workflow_id].set()

    def tasks_held_by(self, identity):
        tasks = self._swf.started_tasks()
        return sum(self._holders[task.run.run_id, task.scheduled["eventId"]] == identity for task in tasks)

    def open_runs(self):
        return [run for run in self._swf.runs() if run.is_open]
