"""The local SWF over HTTP, against moto."""

import contextlib
import json

from benchmarks import driving, processes
from benchmarks.driving import POLL
from benchmarks.report import FLAT, Row, against, check, in_turns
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


@contextlib.contextmanager
def per_request(starting, runs, *, empty=True):
    """The server's CPU seconds, which do not depend on how fast the load comes."""

    def once():
        call.requests, cpu = 0, server.cpu()
        for _ in range(runs):
            play(call)
        return (server.cpu() - cpu) / call.requests

    with starting() as server:
        call = driving.Http(server)
        if empty:
            driving.register(call, ["steps"], ["step"])
        yield once


def rate(seconds):
    return f"{1 / seconds:,.0f}"


def http(quick):
    stored, runs, rounds = (5_000, 30, 3) if quick else (100_000, 100, 9)
    sides = {
        "empty": per_request(processes.local_swf, runs),
        "full": per_request(lambda: processes.local_swf(stored), runs, empty=False),
        "moto": per_request(processes.moto, 2),
    }
    ours, full, moto = in_turns(sides, rounds).values()
    work = "Local SWF over HTTP, requests per second of server CPU"
    row = against(work, ours, "moto", moto, 20, rate)
    row.measured, row.target = row.measured.replace("x less", "x"), "20x moto"
    yield row
    measured = f"{rate(ours)} when empty, {rate(full)} with {stored:,} runs stored"
    yield Row(work, measured, f"Flat: within {FLAT}x", full <= FLAT * ours, {0: ours, stored: full})
