"""`python -m benchmarks [NAME ...]` prints a Markdown table. Progress goes to standard error."""

import argparse
import functools
import importlib
import shlex
import signal
import sys
import time
import traceback

import structlog

from benchmarks import processes, report

TABLE = {
    "replay": "decisions:replay",
    "temporal-replay": "workers:temporal_replay",
    "decision": "decisions:one_more",
    "run": "workers:run",
    "local": "workers:local",
    "memory": "workers:memory",
    "http": "serving:http",
    "startup": "waits:startup",
    "fixture": "fixture:month",
    "explore": "explore:orders",
}
WIDE = {
    name: f"wide:{name.replace('-', '_')}"
    for name in ("fan-out", "children", "signals", "timers", "nesting", "local-chain", "payload", "waiters")
}
SOAK = {name: f"soak:{name}" for name in ("heartbeats", "growth", "idle")}
GROUPS = {"table": TABLE, "wide": WIDE, "soak": SOAK}
ROWS = TABLE | WIDE | SOAK


def measure(name, quick):
    module, function = ROWS[name].split(":")
    return getattr(importlib.import_module(f"benchmarks.{module}"), function)(quick)


def main():
    names = " ".join(f"{group}: {', '.join(rows)}." for group, rows in GROUPS.items())
    parser = argparse.ArgumentParser("python -m benchmarks", epilog=f"The groups and their rows. {names}")
    parser.add_argument("names", nargs="*", metavar="NAME", help="a group or a row; by default, table")
    parser.add_argument("--json", action="store_true", help="print JSON, with figures in seconds and bytes")
    parser.add_argument("--quick", action="store_true", help="small sizes and few repeats, as a smoke test")
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - ROWS.keys() - GROUPS.keys():
        parser.error(f"Unknown name {', '.join(sorted(unknown))}. {names}")
    if sys.platform != "linux":
        parser.error("The benchmarks read other processes' CPU time and memory from Linux's /proc.")

    processes.leave_aws()
    structlog.configure(
        wrapper_class=structlog.make_filtering_bound_logger("error"),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that servers and workers are ended.
    progress = functools.partial(print, file=sys.stderr, flush=True)
    rows, failed, began = [], False, time.monotonic()
    wanted = [row for name in options.names or ["table"] for row in GROUPS.get(name, [name])]
    for name in dict.fromkeys(wanted):
        try:
            for row in measure(name, options.quick):
                progress(f"[{time.monotonic() - began:3.0f} s] {row.work}: {row.measured} {row.verdict}")
                rows.append(row)
        except report.Missing as missing:
            rows.append(report.Row(name, f"Skipped: {missing}"))
        except Exception as error:
            traceback.print_exc()
            rows.append(report.Row(name, f"Failed: {error!r:.300}", met=False))
            failed = True
    peers = "".join(f", {package} {version}" for package, version in sorted(processes.versions.items()))
    command = shlex.join(["python", "-m", "benchmarks", *sys.argv[1:]])
    caption = f"`{command}` took {time.monotonic() - began:.0f} s on {report.machine()}{peers}."
    print((report.as_json if options.json else report.markdown)(rows, caption))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
