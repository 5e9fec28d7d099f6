"""Rows that measure a decider alone, from a task's wire bytes to its decisions."""

import asyncio
import contextlib
import gc
import itertools
import json
import statistics
import time
import tracemalloc

import msgspec

from benchmarks import driving, processes
from benchmarks.driving import POLL
from benchmarks.report import FLAT, Row, against, check, duration, in_turns
from benchmarks.workloads import app
from swfkit.cli.serving import calm_the_collector
from swfkit.local import Behaviour, LocalSWF, VirtualClock
from swfkit.payloads.codecs import Codecs
from swfkit.protocol.events import decision
from swfkit.transport.calls import Transport
from swfkit.worker.deciding import Decider

ENDLESS = 10**6
LINEAR = 1.5
"""How much a step of the longest history may cost, in steps of the shortest."""
_SCHEDULE = "scheduleActivityTaskDecisionAttributes"


def steps_in(events):
    """A step is six events. The longest history stays clear of the limit at which SWF ends a run."""
    return min(round((events - 3) / 6), 4_165)


class Service:
    """A local SWF whose time stands still, and where `step` is done as soon as it is scheduled."""

    def __init__(self, activity="step"):
        self.swf = LocalSWF(VirtualClock(1_800_000_000.123), Behaviour(decision_rates={}))
        driving.register(self.swf.call, ["steps", "parked"], [activity])

    def pages(self, poll):
        pages = [self.swf.call("PollForDecisionTask", poll)]
        while token := pages[-1].get("nextPageToken"):
            pages.append(self.swf.call("PollForDecisionTask", {**poll, "nextPageToken": token}))
        return [msgspec.json.encode(page) for page in pages]

    def respond(self, response, result):
        self.swf.call("RespondDecisionTaskCompleted", response)
        if token := self.swf.call("PollForActivityTask", POLL).get("taskToken"):
            self.swf.call("RespondActivityTaskCompleted", {"taskToken": token, "result": str(result)})


class Stopwatch:
    """The worker's `Decider`, on a wire that decodes prepared pages as the real one does."""

    endpoint = "memory"

    def __init__(self):
        self.decider = Decider(
            app, Transport(self), Codecs(), max_cached_runs=1_000, start_local=None, report=self._note
        )

    def _note(self, report):
        self.report = report

    async def send(self, operation, params):
        if operation == "PollForDecisionTask":
            return msgspec.json.decode(next(self._pages), type=dict)
        self.response = params
        return {}

    async def decide(self, pages, poll, cache):
        self._pages = iter(pages)
        began = time.process_time()
        await self.decider.handle(await self.send("PollForDecisionTask", poll), poll)
        seconds = time.process_time() - began
        check("The decision", (self.report.error, self.report.cache), (None, cache))
        return seconds

    def check_scheduled(self, n):
        (only,) = self.response["decisions"]
        check("The next step's input", json.loads(only[_SCHEDULE]["input"])["n"], n)


class Played:
    """One run, decided a task at a time by a decider that keeps it cached."""

    def __init__(self, stopwatch, workflow="steps", count=ENDLESS):
        self.service, self.stopwatch, self.count, self.done = Service(), stopwatch, count, 0
        driving.start(self.service.swf.call, workflow, {"count": count})

    async def advance(self, steps=1):
        """Returns the CPU seconds of the last decision."""
        decider = self.stopwatch.decider
        for _ in range(steps):
            name = decider.sticky_list if self.done else "default"
            poll = {**POLL, "taskList": {"name": name}, **decider.poll_options(name)}
            seconds = await self.stopwatch.decide(
                self.service.pages(poll), poll, "hit" if self.done else "new"
            )
            if self.done < self.count:
                self.stopwatch.check_scheduled(self.done)
            self.done += 1
            self.service.respond(self.stopwatch.response, self.done)
        return seconds


async def recorded(steps):
    """The pages of the decision task that follows this many steps."""
    stopwatch = Stopwatch()
    played = Played(stopwatch)
    await played.advance(steps)
    await stopwatch.decider.aclose()
    return played.service.pages({**POLL, "taskList": {"name": stopwatch.decider.sticky_list}})


async def cold(pages, steps):
    stopwatch = Stopwatch()
    await Played(stopwatch).advance()  # Another run, so that the decider has its thread, as a worker's does.
    seconds = await stopwatch.decide(pages, POLL, "miss")
    stopwatch.check_scheduled(steps)
    await stopwatch.decider.aclose()
    return seconds


@contextlib.contextmanager
def swfkit_cold(steps):
    pages = asyncio.run(recorded(steps))
    calm_the_collector()
    with asyncio.Runner() as runner:
        yield lambda: runner.run(cold(pages, steps))


@contextlib.contextmanager
def simpleflow_cold(steps):
    """simpleflow would take quadratic time to record this history, so its first decision is the pattern."""
    command = [processes.peer_python("simpleflow"), "-m", "benchmarks.peers.simpleflow_steps"]
    with processes.running(*command, talks=True, LOG_LEVEL="WARNING") as peer:

        def decide(pages):
            seconds, (only,) = peer.ask("decide", [page.decode() for page in pages])
            return seconds, only[_SCHEDULE]

        def scheduled(n):
            input = json.dumps({**json.loads(first["input"]), "args": [n]}, separators=(",", ":"))
            return {**first, "activityId": first["activityId"].removesuffix("1") + str(n + 1), "input": input}

        service = Service("__main__.step")
        driving.start(service.swf.call, "steps", {"args": [ENDLESS]})
        pages = service.pages(POLL)
        _, first = decide(pages)
        for n in range(steps):
            answer = decision("ScheduleActivityTask", **scheduled(n))
            service.respond({"taskToken": json.loads(pages[0])["taskToken"], "decisions": [answer]}, n + 1)
            pages = service.pages({**POLL, "startAtPreviousStartedEvent": n + 1 < steps})

        def once():
            seconds, found = decide(pages)
            check("simpleflow's next step", found, scheduled(steps))
            return seconds

        yield once


def replay(quick):
    sizes = (1_000, 5_000) if quick else (1_000, 5_000, 25_000)
    sides = {
        (side, events): side(steps_in(events)) for events in sizes for side in (swfkit_cold, simpleflow_cold)
    }
    costs, per_step = in_turns(sides, 3 if quick else 15), {}
    for events in sizes:
        ours, theirs = costs[swfkit_cold, events], costs[simpleflow_cold, events]
        per_step[events] = ours / steps_in(events)
        yield against(f"Cold replay from wire bytes, {events:,} events", ours, "simpleflow", theirs, 10)
    measured = ", ".join(f"{duration(cost)} at {events:,} events" for events, cost in per_step.items())
    linear = per_step[events] <= LINEAR * per_step[1_000]
    yield Row("Cold replay, one step", measured, f"Linear: within {LINEAR}x", linear, per_step)


async def swfkit_warm(events, repeats):
    """The two lengths take turns, so that they share any noise."""
    stopwatch, pairs = Stopwatch(), []
    long = Played(stopwatch)
    await long.advance(steps_in(events))
    for _ in range(repeats):
        short = Played(stopwatch)
        await short.advance(steps_in(20))
        pairs.append((await short.advance(), await long.advance()))
    await stopwatch.decider.aclose()
    return map(statistics.median, zip(*pairs, strict=True))


def one_more(quick):
    events = 2_000 if quick else 20_000
    work = f"One more decision at {events:,} events"
    short, long = asyncio.run(swfkit_warm(events, 300))
    measured = f"{duration(long)}, and {duration(short)} at 20 events: {long / short:.2f}x"
    yield Row(work, measured, f"At most {FLAT}x", long <= FLAT * short, {20: short, events: long})
    theirs = in_turns({"peer": simpleflow_cold(steps_in(events))}, 3)["peer"]
    yield against(work, long, "simpleflow", theirs, 500)


async def bytes_per_cached_run(steps, runs=5):
    """What stays allocated once the services that played the runs have gone."""

    async def park(steps):
        await Played(stopwatch, "parked", steps).advance(steps + 1)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    stopwatch = Stopwatch()
    async with contextlib.aclosing(stopwatch.decider):
        tracemalloc.start()
        try:
            sizes = [await park(steps) for _ in range(1 + runs)]
        finally:
            tracemalloc.stop()
    return statistics.median(after - before for before, after in itertools.pairwise(sizes))
