"""How long a test on the `swf` fixture takes, by pytest's own clock."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.report import Row, check, duration
from benchmarks.waits import under

TESTS = """
import asyncio

import pytest

import swfkit

DAY = 86400
app = swfkit.App(domain="month")


@app.activity
async def step(n: int) -> int:
    return n + 1


@app.workflow
async def month() -> int:
    n = 0
    for _ in range(10):
        await asyncio.sleep(3 * DAY)
        n = await step(n)
    return n


@pytest.mark.asyncio
@pytest.mark.parametrize("repeat", range({tests}))
async def test_month(swf, repeat):
    client = await swf.serve(app)
    assert await client.execute(month) == 10
    assert swf.clock.monotonic() == 30 * DAY
"""


def month(quick):
    tests = 4 if quick else 42
    with tempfile.TemporaryDirectory() as project:
        Path(project, "test_month.py").write_text(TESTS.format(tests=tests))
        # A test's time in this file is that of its set-up, call and tear-down together.
        command = [sys.executable, "-m", "pytest", "-q", "--junitxml=times.xml"]
        done = subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=120)
        check(f"pytest's exit code, after {done.stdout[-500:]}", done.returncode, 0)
        cases = ElementTree.parse(Path(project, "times.xml")).iter("testcase")
        first, *others = [float(case.get("time")) for case in cases]
    check("Tests run", 1 + len(others), tests)
    yield under("Test of 30 days and 10 activities, fixture included", statistics.median(others), 0.05)
    yield Row(
        "The same as a session's first test, which imports the kit",
        duration(first),
        figures={"swfkit": first},
    )
