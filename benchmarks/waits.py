"""Rows that measure how long a developer waits, in elapsed time."""

import statistics
import subprocess
import sys
import time

from benchmarks.processes import SWFKIT
from benchmarks.report import Row, duration


def median_elapsed(work, repeats):
    def once():
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    once()
    return statistics.median(once() for _ in range(repeats))


def under(work, seconds, limit):
    return Row(work, duration(seconds), f"Under {duration(limit)}", seconds < limit, {"swfkit": seconds})


def startup(quick):
    commands = {"import swfkit": [sys.executable, "-c", "import swfkit"], "swfkit --help": [SWFKIT, "--help"]}
    for name, command in commands.items():
        seconds = median_elapsed(
            lambda command=command: subprocess.run(command, check=True, capture_output=True),
            3 if quick else 11,
        )
        yield under(f"Start-up: `{name}`", seconds, 0.25)
