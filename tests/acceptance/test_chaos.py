"""Short forms of `python -m benchmarks.chaos`, with real worker processes."""

import asyncio
import dataclasses
import sys

import pytest

from benchmarks.chaos import trial

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

SHORT = {"runs": 16, "workers": 2, "poll": 1, "grace": 0.2, "patience": 60}
# A client looks for ten seconds for a start that may have failed, so starts are spared.
CHAOS = dataclasses.replace(
    trial.CHAOS, **SHORT, kills=1, stops=1, outage=1, timeout=1, spared=("StartWorkflowExecution",)
)
ROLLING = dataclasses.replace(trial.ROLLING, **SHORT, stops=2)


async def test_runs_end_right_through_chaos_and_a_rolling_restart_times_nothing_out(tmp_path_factory):
    # Together, since both mostly wait for timers.
    chaos, rolling = await asyncio.gather(
        trial.run(CHAOS, tmp_path_factory.mktemp("chaos")),
        trial.run(ROLLING, tmp_path_factory.mktemp("rolling")),
    )
    assert (chaos.problems, chaos.counts["right results"]) == ([], 16)
    assert {"SIGKILL", "SIGTERM", "calls failed after", "calls failed before"} <= chaos.counts.keys()
    assert (rolling.problems, rolling.counts["right results"], rolling.counts["SIGTERM"]) == ([], 16, 2)
