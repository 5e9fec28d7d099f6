"""`python -m benchmarks.chaos` prints what happened, and exits with 1 if anything was wrong."""

import argparse
import asyncio
import dataclasses
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks import processes
from benchmarks.chaos import trial

_SHOWN = 20


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.chaos")
    parser.add_argument("--rolling", action="store_true", help="only rolling restarts; no task may time out")
    for name, meaning in [("runs", "runs to start"), ("seed", "of the plan"), ("cache", "runs per worker")]:
        default = getattr(trial.Settings, name)
        parser.add_argument(f"--{name}", type=int, default=default, help=f"{meaning} (default: {default})")
    flags = vars(parser.parse_args())
    if flags["runs"] < 1 or flags["cache"] < 0:
        parser.error("--runs must be 1 or more, and --cache 0 or more.")
    settings = dataclasses.replace(trial.ROLLING if flags.pop("rolling") else trial.CHAOS, **flags)

    processes.leave_aws()
    # The workers have sessions of their own, so only unwinding ends them.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    logs = Path(tempfile.mkdtemp(prefix="swfkit-chaos-"))
    print(f"The workers log to {logs}, which is kept if anything goes wrong.", file=sys.stderr)
    verdict = asyncio.run(trial.run(settings, logs))
    for name, count in verdict.counts.items():
        print(f"{count:>9,} {name}")
    print(f"{len(verdict.problems):>9,} problems", *verdict.problems[:_SHOWN], sep="\n")
    if verdict.problems:
        sys.exit(1)
    shutil.rmtree(logs)


if __name__ == "__main__":
    main()
