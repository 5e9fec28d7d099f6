"""Rows that measure a whole worker process: CPU for a run, and memory for a waiting run."""

import asyncio
import contextlib
import functools
import json
import statistics
import sys
import time

from benchmarks import decisions, driving, processes
from benchmarks.processes import running
from benchmarks.report import FLAT, Missing, Row, against, check, duration, in_turns, unless_missing

STEPS = 4
WAVE = 10
"""Runs that are started together."""
PARKED_EVENTS = 4 + 6 * STEPS
"""In SWF and in Temporal alike."""
CACHED = 1_000
"""The default size of both caches."""


class OnSwf:
    """Worker processes on a local SWF, and what starts their runs."""

    def __init__(self, call, workers, input=lambda count: {"count": count}):
        self.call, self.workers, self.input = call, workers, input

    def wave(self, workflow, steps, count):
        return driving.run_wave(self.call, workflow, self.input(steps), count, *self.workers)

    def park(self, steps, count, events):
        runs = [driving.start(self.call, "parked", self.input(steps)) for _ in range(count)]
        for run in runs:
            processes.wait_for(
                "a run to wait",
                lambda run=run: driving.newest_event(self.call, run)["eventId"] >= events,
                *self.workers,
            )
        return runs

    def wake(self, run, value):
        signal = {"signalName": "Number", "input": json.dumps(value)}
        self.call("SignalWorkflowExecution", {**driving.DOMAIN, **run, **signal})
        return driving.result(self.call, run, *self.workers)


@contextlib.contextmanager
def _swf(activity="step"):
    with processes.local_swf() as server:
        call = driving.Http(server)
        driving.register(call, ["steps", "local_steps", "parked", "holding"], [activity])
        yield server, call


@contextlib.contextmanager
def swfkit(*flags):
    with _swf() as (server, call), processes.swfkit_worker(server, *flags) as worker:
        yield OnSwf(call, [worker])


@contextlib.contextmanager
def bare(kind):
    with (
        _swf() as (server, call),
        running(sys.executable, "-m", "benchmarks.bare", kind, AWS_ENDPOINT_URL=server.url) as worker,
    ):
        yield OnSwf(call, [worker])


@contextlib.contextmanager
def simpleflow():
    module = "benchmarks.peers.simpleflow_steps"
    command = [processes.peer_python("simpleflow"), "-c", "from simpleflow.command import cli; cli()"]
    flags = ["--domain", "bench", "--task-list", "default", "--nb-processes", "1"]
    with _swf(f"{module}.step") as (server, call):
        settings = {"AWS_ENDPOINT_URL": server.url, "LOG_LEVEL": "WARNING"}
        with (
            running(*command, "decider.start", f"{module}.Steps", *flags, **settings) as decider,
            running(*command, "worker.start", *flags, **settings) as worker,
        ):
            yield OnSwf(call, [decider, worker], lambda count: {"args": [count]})


class OnTemporal:
    def __init__(self, starter, worker):
        self.workers = [worker]
        for name in ("wave", "park", "wake", "replay"):
            setattr(self, name, functools.partial(starter.ask, name))


@contextlib.contextmanager
def temporal(runner="sandboxed"):
    command = [processes.peer_python("temporalio"), "-m", "benchmarks.peers.temporal_main"]
    with (
        processes.temporal_server() as server,
        running(*command, server.port, runner) as worker,
        running(*command, server.port, "starter", talks=True) as starter,
    ):
        yield OnTemporal(starter, worker)


@contextlib.contextmanager
def cpu_per_run(stack, workflow, waves):
    def once():
        before = sum(worker.cpu() for worker in system.workers)
        for _ in range(waves):
            check("The results", system.wave(workflow, STEPS, WAVE), [STEPS] * WAVE)
        time.sleep(0.05)  # The last task is still being tidied up.
        return (sum(worker.cpu() for worker in system.workers) - before) / (waves * WAVE)

    with stack as system:
        yield once


def _compare(work, workflow, peers, quick):
    """`peers` has each one's system, waves in a turn, and how many times less swfkit is to cost, if any."""
    sides = {
        name: cpu_per_run(stack, workflow, 1 if quick else waves) for name, (stack, waves, _) in peers.items()
    }
    costs = in_turns(
        {"swfkit": cpu_per_run(swfkit(), workflow, 1 if quick else 5), **sides}, 1 if quick else 15
    )
    for name, (_, _, times) in peers.items():
        row = against(work, costs["swfkit"], name, costs[name], times or 1)
        yield row if times else Row(work, row.measured, figures=row.figures)


def run(quick):
    peers = {
        "the bare calls": (bare("stock"), 5, 1 / 1.3),
        "the bare calls on swfkit's client": (bare("tuned"), 5, None),
        "simpleflow": (simpleflow(), 1, 10),
        "Temporal": (temporal(), 2, 1),
        "Temporal without its sandbox": (temporal("unsandboxed"), 2, None),
    }
    return _compare("Worker CPU for a four-activity run", "steps", peers, quick)


def local(quick):
    peers = {
        "Temporal": (temporal(), 3, 2),
        "Temporal without its sandbox": (temporal("unsandboxed"), 3, None),
    }
    return _compare("Worker CPU for four local activities", "local_steps", peers, quick)


def resident_per_run(stack, count):
    def park(count):
        return [run for _ in range(count // WAVE) for run in system.park(STEPS, WAVE, PARKED_EVENTS)]

    with stack as system:
        (worker,) = system.workers
        oldest = park(count // 4)
        before = worker.resident()
        added = len(park(count))
        grown = worker.resident() - before
        for run in oldest[:WAVE]:
            check(
                "A woken run's result, and whether it was replayed", system.wake(run, 1), [STEPS + 1, False]
            )
        return grown / added


def kilobytes(size):
    return f"{size / 1_000:.1f} kB"


def memory(quick):
    count = CACHED // 5 if quick else CACHED * 3 // 5
    work, ours = "Memory per cached, waiting run", resident_per_run(swfkit(), count)
    yield Row(work, f"{kilobytes(ours)} resident", "Under 25 kB", ours < 25_000, {"swfkit": ours})
    yield against(work, ours, "Temporal", unless_missing(resident_per_run, temporal(), count), 2, kilobytes)
    most = 100 if quick else 1_000
    few, many = (asyncio.run(decisions.bytes_per_cached_run(steps)) for steps in (STEPS, most))
    measured = f"Python objects: {kilobytes(few)} after {STEPS} steps, {kilobytes(many)} after {most:,}"
    yield Row(work, measured, f"Flat: within {FLAT}x", many <= FLAT * few, {"few": few, "many": many})


def temporal_replay(quick):
    steps = 20 if quick else 166
    try:
        with temporal() as system:
            result, times = system.replay(steps, 6)
    except Missing as missing:
        yield Row("Cold replay in Temporal", str(missing))
        return
    check("The result", result, steps)
    cost = statistics.median(times[1:]) / steps
    yield Row(
        f"Cold replay in Temporal, {steps} steps", f"{duration(cost)} a step", figures={"Temporal": cost}
    )
