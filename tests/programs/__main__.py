"""Records random programs, or checks recordings in this process.

python -m tests.programs record FILE COUNT
python -m tests.programs replay FILE      Replay each history. A stall is counted; a wrong result fails.
python -m tests.programs decide FILE      Play with no cache, then a cache of one. Responses must match.
"""

import json
import sys
from pathlib import Path

import structlog

from swfkit import NondeterminismError
from swfkit.protocol.events import attributes
from swfkit.replay import Replay
from tests.programs.interpreter import app
from tests.programs.player import play


def replay(recordings):
    counts = {"right": 0, "stalled": 0, "wrong": 0}
    for events in (history for recording in recordings for history in recording["histories"]):
        run = Replay(app, events[0])
        try:
            run.check(events)
        except NondeterminismError as error:
            counts["stalled"] += 1
            print(error, file=sys.stderr)
        else:
            outcome = run.execution.outcome
            same = attributes(events[-1]).get("result") == (outcome if isinstance(outcome, str) else None)
            counts["right" if same else "wrong"] += 1
        run.evict()
    return counts


def decide(recordings):
    counts = {"right": 0, "wrong": 0}
    for recording in recordings:
        for cache in (0, 1):
            again = play(recording["node"], recording["seed"], cache)
            counts["right" if again["responses"] == recording["responses"] else "wrong"] += 1
    return counts


def main(command, file, count=None):
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("critical"))
    if command == "record":
        from tests.programs.generate import record

        Path(file).write_text(json.dumps(record(int(count))))
        return 0
    counts = {"replay": replay, "decide": decide}[command](json.loads(Path(file).read_text()))
    print(json.dumps(counts))
    return 1 if counts["wrong"] or not counts["right"] else 0


sys.exit(main(*sys.argv[1:]))
