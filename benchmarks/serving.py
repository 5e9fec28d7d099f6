"""The local SWF over HTTP, against moto."""

import json
import statistics
import time

from benchmarks import driving, processes
from benchmarks.driving import POLL
from benchmarks.report import FLAT, Row, against, check, unless_missing
from swfkit.protocol.events import decision


def play(call):
    """The 19 requests of a four-activity run."""
    driving.start(call, "steps", {})
    for n in range(5):
        task = call("PollForDecisionTask", POLL)
        check("The history's length", len(task["events"]), 3 + 6 * n)
        if n < 4:
            answer = decision("ScheduleActivityTask", **driving.schedule_step(n))
        else:
            answer = decision("CompleteWorkflowExecution", result=str(n))
        call("RespondDecisionTaskCompleted", {"taskToken": task["taskToken"], "decisions": [answer]})
        if n < 4:
            task = call("PollForActivityTask", POLL)
            check("The activity's input", json.loads(task["input"]), {"n": n})
            call("RespondActivityTaskCompleted", {"taskToken": task["taskToken"], "result": str(n + 1)})


def per_request(starting, runs, repeats, *, empty=True):
    """The server's CPU seconds, which do not depend on how fast the load comes, and the elapsed seconds."""

    def repeat():
        call.requests, cpu, began = 0, server.cpu(), time.perf_counter()
        for _ in range(runs):
            play(call)
        elapsed = time.perf_counter() - began
        return (server.cpu() - cpu) / call.requests, elapsed / call.requests

    with starting() as server:
        call = driving.Http(server)
        if empty:
            driving.register(call, ["steps"], ["step"])
        repeat()
        return tuple(map(statistics.median, zip(*(repeat() for _ in range(repeats)), strict=True)))


def rate(seconds):
    return f"{1 / seconds:,.0f}"


def http(quick):
    stored, runs, repeats = (5_000, 30, 3) if quick else (100_000, 200, 5)
    ours, elapsed = per_request(processes.local_swf, runs, repeats)
    moto = unless_missing(lambda: per_request(processes.moto, 3, repeats)[0])
    work = "Local SWF over HTTP, requests per second of server CPU"
    row = against(work, ours, "moto", moto, 20, rate)
    row.measured, row.target = row.measured.replace("x less", "x"), "20x moto"
    row.figures["swfkit elapsed"] = elapsed
    yield row
    full, _ = per_request(lambda: processes.local_swf(stored), runs, repeats, empty=False)
    measured = f"{rate(ours)} when empty, {rate(full)} with {stored:,} runs stored"
    yield Row(work, measured, f"Flat: within {FLAT}x", full <= FLAT * ours, {0: ours, stored: full})
