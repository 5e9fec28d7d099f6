"""Replays a golden history. It needs only swfkit, so it runs on any supported Python."""

import asyncio
from pathlib import Path

from swfkit.payloads.codecs import Codecs
from swfkit.protocol.events import attributes
from swfkit.replay import Replay
from swfkit.timeline import load_history
from swfkit.worker.deciding.coding import decode_events
from tests.golden.workflows import app

FOLDER = Path(__file__).parent / "histories"
FILES = sorted(FOLDER.glob("*.json"))


def check(path):
    """Raise unless today's engine makes the recorded commands and computes the recorded result."""
    events = asyncio.run(decode_events(load_history(path), Codecs(app.codecs)))
    replay = Replay(app, events[0])
    try:
        replay.check(events)
        outcome = replay.execution.outcome
        assert attributes(events[-1]).get("result") == (outcome if isinstance(outcome, str) else None)
    finally:
        replay.evict()
