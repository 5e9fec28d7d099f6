"""Short forms of `python -m benchmarks.chaos`, with real worker processes."""

import dataclasses
import sys

import pytest

from benchmarks.chaos import trial

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

SHORT = {"runs": 16, "workers": 2, "poll": 1, "grace": 0.2, "patience": 60}


async def test_every_run_ends_right_through_kills_failed_calls_and_an_outage(tmp_path):
    # A client looks for ten seconds for a start that may have failed.
    faults = {"kills": 1, "stops": 1, "outage": 1, "timeout": 1, "spared": ("StartWorkflowExecution",)}
    verdict = await trial.run(dataclasses.replace(trial.CHAOS, **SHORT, **faults), tmp_path)
    assert (verdict.problems, verdict.counts["right results"]) == ([], 16)
    assert {"SIGKILL", "SIGTERM", "calls failed after", "calls failed before"} <= verdict.counts.keys()


async def test_a_rolling_restart_times_out_no_activity_and_no_started_decision_task(tmp_path):
    verdict = await trial.run(dataclasses.replace(trial.ROLLING, **SHORT, rolls=2), tmp_path)
    assert (verdict.problems, verdict.counts["right results"]) == ([], 16)
    assert verdict.counts["SIGTERM"] == 2
