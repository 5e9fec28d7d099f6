"""Rows, and the Markdown and JSON that show them."""

import contextlib
import dataclasses
import json
import os
import platform
import re
import statistics
from pathlib import Path

FLAT = 1.2
"""How much a figure may grow and still be called constant."""


@dataclasses.dataclass
class Row:
    work: str
    measured: str
    target: str = ""
    met: bool | None = None
    """None where there is no target, or no peer to judge it by."""
    figures: dict = dataclasses.field(default_factory=dict)
    """In seconds and bytes."""

    @property
    def verdict(self):
        return {True: "met", False: "**missed**", None: "skipped" if self.target else ""}[self.met]


class Missing(Exception):
    """Something that a row needs is not installed."""


def check(what, found, expected):
    """A figure counts only if the work was done right."""
    if found != expected:
        raise RuntimeError(f"{what}: expected {expected!r:.200}, but found {found!r:.200}")


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            value = seconds / size
            return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def against(work, ours, peer, theirs, times, show=duration):
    """The row for a target of costing at most 1/`times` of what a peer does. `theirs` may be `Missing`."""
    if times > 1:
        target = f"{times:g}x less than {peer}"
    else:
        target = f"No more than {peer}" if times == 1 else f"Within {1 / times:g}x of {peer}"
    if isinstance(theirs, Missing):
        return Row(work, f"swfkit {show(ours)}. {theirs}", target, None, {"swfkit": ours})
    ratio = f"{theirs / ours:,.1f}x less" if theirs >= ours else f"{ours / theirs:,.2f}x as much"
    measured = f"swfkit {show(ours)}, {peer} {show(theirs)}: {ratio}"
    return Row(work, measured, target, ours * times <= theirs, {"swfkit": ours, peer: theirs})


def unless_missing(measure, *args):
    try:
        return measure(*args)
    except Missing as missing:
        return missing


def in_turns(sides, rounds):
    """The median cost of each side, after one round of warm-up. They take turns, to share any noise.

    A side is a context manager that gives a function, which does the work once and returns its cost.
    """
    with contextlib.ExitStack() as stack:
        opened = {name: unless_missing(stack.enter_context, side) for name, side in sides.items()}
        present = {name: once for name, once in opened.items() if not isinstance(once, Missing)}
        costs = [{name: once() for name, once in present.items()} for _ in range(1 + rounds)][1:]
    return opened | {name: statistics.median(each[name] for each in costs) for name in present}


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GiB, {platform.system()}, Python {platform.python_version()}"
    )


def markdown(rows, caption):
    lines = ["| Work | Measured | Target | Result |", "|---|---|---|---|"]
    for row in rows:
        cells = (row.work, row.measured, row.target, row.verdict)
        lines.append("| " + " | ".join(" ".join(cell.replace("|", "\\|").split()) for cell in cells) + " |")
    return "\n".join([*lines, "", caption])


def as_json(rows, caption):
    return json.dumps({"caption": caption, "rows": [dataclasses.asdict(row) for row in rows]}, indent=2)
