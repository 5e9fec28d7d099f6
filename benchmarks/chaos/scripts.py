"""What a client does with each kind of run, and what it must get back."""

import asyncio
import collections
import json

import swfkit
from benchmarks.chaos import workloads
from benchmarks.chaos.workloads import END, STEPS
from benchmarks.report import check
from swfkit.protocol.events import attributes

_ONE_RUN = 100
_PAUSE = 0.2


def _last_step_in_doubt(events):
    """Whether a step timed out, and then neither completed nor confirmed its cancellation."""
    doubt = False
    for event in events:
        kind, facts = event["eventType"], attributes(event)
        if kind == "ActivityTaskScheduled" and "undo" in facts["input"]:
            break
        if kind == "ActivityTaskTimedOut":
            doubt = True
        elif kind in ("ActivityTaskCompleted", "ActivityTaskCanceled") and facts["startedEventId"]:
            doubt = False
    return doubt


class Script:
    """One workflow id. A call that an outage defeats is made again, as a careful user would."""

    def __init__(self, client, watch, workflow_id, random, timeout):
        self._client, self._watch, self._timeout = client, watch, timeout
        self.id, self.random = workflow_id, random
        self.n = random.randrange(1_000)

    async def _start(self, workflow, *args):
        configured = workflow.options(id=self.id, decision_timeout=self._timeout)
        while not self._watch.chains[self.id]:
            try:
                return await self._client.start(configured, *args)
            except swfkit.UnavailableError:
                await asyncio.sleep(_PAUSE)
        return self._client.run(self.id, workflow, self._watch.chains[self.id][0].run_id)

    async def _send(self, send, *args, **kwargs):
        """Returns the answer and the number of tries. A try that is in doubt may have closed the run."""
        tries = 1
        while True:
            try:
                return await send(*args, **kwargs), tries
            except swfkit.UnavailableError:
                tries += 1
                await asyncio.sleep(_PAUSE)
            except (swfkit.UnknownRunError, swfkit.RequestRejectedError):
                if tries == 1:
                    raise
                return None, tries

    async def _result(self, run):
        # The client's own looks grow to ten seconds apart.
        await self._watch.closed[self.id].wait()
        try:
            return (await self._send(run.result))[0]
        except swfkit.WorkflowError as error:
            return error.status

    async def _expect(self, expected, workflow, *args):
        check("The result", await self._result(await self._start(workflow, *args)), expected)

    async def retries(self):
        n = self.n
        await self._expect([2 * n, 2 * n + 2, sum(range(n % 12)), n], workloads.retries, n)

    async def saga(self):
        run = await self._start(workloads.saga, self.random.choice([0.5, 3600]))
        await asyncio.sleep(self.random.uniform(0, 3))
        await (self._send(run.cancel) if self.n % 2 else self._send(run.signal, workloads.stop, id="stop"))
        result, events = await self._result(run), self._watch.chains[self.id][0].events
        if _last_step_in_doubt(events):
            check(
                "The failure", attributes(events[-1]).get("reason", "").split(":")[0], "UnknownOutcomeError"
            )
        else:
            check("The result", result, "CANCELED" if self.n % 2 else "stopped")
        completed = (event for event in events if event["eventType"] == "ActivityTaskCompleted")
        done = [json.loads(attributes(event)["result"]) for event in completed]
        steps = STEPS[: (len(done) + 1) // 2]
        check("The steps and their undoing", done, [*steps, *(f"undo {step}" for step in reversed(steps))])

    async def timers(self):
        await self._expect([True, False], workloads.timers, 1 + self.n % 2)

    async def children(self):
        await self._expect([2 * self.n, 4 * self.n, self.n], workloads.children, self.n)

    async def continuing(self):
        await self._expect(8 * self.n, workloads.doubling, self.n, 3)

    async def signals(self):
        run = await self._start(workloads.collecting, self.random.choice([3, _ONE_RUN]), [])
        numbers = list(range(self.random.randrange(4, 12)))
        for n in [*numbers, END]:
            await self._send(run.signal, workloads.number, n, id=str(n))
            await asyncio.sleep(self.random.uniform(0, _PAUSE))
        check("The signals", await self._result(run), numbers)

    async def local_activities(self):
        await self._expect([8 * self.n, True], workloads.local_steps, self.n, self.random.choice([0, 2.5]))

    async def requests(self):
        run = await self._start(workloads.answering, self.random.choice([2, _ONE_RUN]), [])
        numbers, sent = [self.n, self.n + 1], collections.Counter()
        for n in [*numbers, END]:
            answer, sent[n] = await self._send(run.request, workloads.square, n)
            if n != END or sent[n] == 1:
                check("The answer", answer, n * n)
        asked = await self._result(run)
        check("The requests", list(dict.fromkeys(asked)), numbers)
        check("The doubled requests", dict(collections.Counter(asked) - sent), {})

    KINDS = (retries, saga, timers, children, continuing, signals, local_activities, requests)
