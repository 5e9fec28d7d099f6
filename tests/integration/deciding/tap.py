"""Sees, delays and changes the calls that the `swf` fixture's service answers."""

import dataclasses

import swfkit
from swfkit.protocol.events import attributes
from swfkit.worker import Observer

POLL = "PollForDecisionTask"
RESPOND = "RespondDecisionTaskCompleted"
HISTORY = "GetWorkflowExecutionHistory"

number = swfkit.Signal[int]("number")


class Tap(Observer):
    def __init__(self, swf):
        self._swf, self._request = swf, swf.local.request
        self._hooks = {}
        self.calls, self.reports = [], []
        swf.local.request = self._answer

    async def _answer(self, operation, params, **size):
        reply = await self._request(operation, params, **size)
        if operation != POLL or reply.get("taskToken"):
            self.calls.append((operation, params, reply))
            if hook := self._hooks.pop(operation, None):
                return await hook(reply)
        return reply

    def on_next(self, operation, hook):
        """The next reply, empty polls apart, is what `await hook(reply)` returns."""
        self._hooks[operation] = hook

    def delay_next(self, operation, seconds):
        async def delay(reply):
            await self._swf.clock.sleep(seconds)
            return reply

        self.on_next(operation, delay)

    def requests(self, operation):
        return [params for called, params, _ in self.calls if called == operation]

    def replies(self, operation):
        return [reply for called, _, reply in self.calls if called == operation]

    def decision_finished(self, report):
        self.reports.append(report)

    @property
    def cache(self):
        return [report.cache for report in self.reports]


def behave(swf, **switches):
    swf.local.behaviour = dataclasses.replace(swf.local.behaviour, **switches)


def timeouts(swf, run):
    return [attributes(event)["timeoutType"] for event in swf.events(run, "DecisionTaskTimedOut")]


async def feed(swf, run, *numbers):
    """Send each signal once the last has been dealt with."""
    for n in numbers:
        await swf.settle()
        await run.signal(number, n)
    await swf.settle()


async def closed(swf, run):
    """Wait without reading history, so that each read is the worker's."""
    await swf.until(lambda: swf.events(run)[-1]["eventType"] == "WorkflowExecutionCompleted", within=3600)
