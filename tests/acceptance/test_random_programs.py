import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.programs.generate import record

COUNT = 60


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    file = tmp_path_factory.mktemp("programs") / "recorded.json"
    file.write_text(json.dumps(record(COUNT)))
    return file


def in_fresh_process(command, file):
    done = subprocess.run(
        [sys.executable, "-m", "tests.programs", command, file],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "PYTHONHASHSEED": "7"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_a_fresh_process_replays_cold_to_the_same_decisions_and_results(recorded):
    assert in_fresh_process("decide", recorded) == {"right": 2 * COUNT, "wrong": 0}
    counts = in_fresh_process("replay", recorded)
    assert counts["right"] >= COUNT
    assert counts["stalled"] == 0
