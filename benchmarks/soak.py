"""Rows that watch one worker process for minutes."""

import collections
import time

from benchmarks import driving, workers
from benchmarks.report import Row, check
from benchmarks.workers import STEPS

TASKS_PER_RUN = 2 * STEPS + 1
PER_RUN = 500
"""Activities that one run holds open."""


def megabytes(size):
    return f"{size / 1e6:.1f} MB"


def heartbeats(quick):
    """They outlast their heartbeat timeout of a minute, and get one attempt, so one lapse fails a run."""
    crowd, seconds = (500, 5) if quick else (5_000, 75)
    with workers.swfkit("--max-activities", crowd) as system:
        (worker,), call = system.workers, system.call
        system.wave("steps", STEPS, 1)
        resident, cpu, began = worker.resident(), worker.cpu(), time.monotonic()
        input = {"count": PER_RUN, "crowd": crowd, "seconds": seconds}
        runs = [driving.start(call, "holding", input) for _ in range(crowd // PER_RUN)]
        done = sum(driving.result(call, run, worker, pause=0.5) for run in runs)
        share = (worker.cpu() - cpu) / (time.monotonic() - began)
        each = (worker.resident() - resident) / crowd
    measured = (
        f"{done:,} completed at the first attempt after {seconds} s together; {share:.0%} of a core, "
        f"{workers.kilobytes(each)} each"
    )
    figures = {"completed": done, "core": share, "bytes each": each}
    yield Row(
        "Concurrent heartbeating activities", measured, f"{crowd:,} in one process", done == crowd, figures
    )


def growth(quick):
    tasks, wave = 5_000 if quick else 100_000, 50

    def resident_after(tasks):
        for _ in range(-(-tasks // (TASKS_PER_RUN * wave))):
            check("The results", collections.Counter(system.wave("steps", STEPS, wave)), {STEPS: wave})
        return system.workers[0].resident()

    with workers.swfkit() as system:
        sizes = [resident_after(tasks // 10), *(resident_after(tasks // 4) for _ in range(4))]
    grown = sizes[-1] / sizes[0] - 1
    work = f"Resident memory over {tasks:,} tasks, after {tasks // 10:,} of warm-up"
    measured = f"{', '.join(map(megabytes, sizes))}: {grown:+.1%}"
    yield Row(work, measured, "Under 5% growth", grown < 0.05, {"resident": sizes})


def idle(quick):
    """Long enough for every poll to come back empty and be renewed."""
    seconds = 5 if quick else 70
    with workers.swfkit() as system:
        system.wave("steps", STEPS, workers.WAVE)
        before = system.workers[0].cpu()
        time.sleep(seconds)
        share = (system.workers[0].cpu() - before) / seconds
    yield Row(
        f"An idle worker, over {seconds} s",
        f"{share:.3%} of a core",
        "Under 1%",
        share < 0.01,
        {"core": share},
    )
