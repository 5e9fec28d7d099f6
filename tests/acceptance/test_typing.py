import json
import subprocess
import sys
from pathlib import Path

import pytest

SAMPLE = Path(__file__).with_name("typing_sample.py")
ROOT = SAMPLE.parents[2]
WRONG = {n for n, line in enumerate(SAMPLE.read_text().splitlines(), 1) if line.endswith("# wrong")}


def check(tool, *options):
    pytest.importorskip(tool)
    command = [sys.executable, "-m", tool, *options, str(SAMPLE)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stdout


def test_mypy_flags_exactly_the_wrong_calls():
    output = check("mypy", "--output=json", "--follow-imports=silent")
    found = [json.loads(line) for line in output.splitlines()]
    assert {each["line"] for each in found if each["severity"] == "error"} == WRONG, output


def test_pyright_flags_exactly_the_wrong_calls(monkeypatch):
    # Or its launcher asks the network for a newer version.
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")
    output = check("pyright", "--outputjson", "--pythonpath", sys.executable)
    found = json.loads(output)["generalDiagnostics"]
    assert {each["range"]["start"]["line"] + 1 for each in found} == WRONG, output
