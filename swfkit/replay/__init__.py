"""History in, decisions out.

A run is replayed in activations: one for each decision task that was answered, and one for the
current task. An activation delivers its events one at a time, and runs the workflow until it is idle
after each. The commands that it makes wait in an outbox, and leave it only when history shows them,
so a cached run and a cold replay pass through the same states.

Nothing here does I/O, reads a clock or knows of codecs.
"""

from swfkit.replay.response import Outgoing, Plan
from swfkit.replay.rounds import Replay

__all__ = ["Outgoing", "Plan", "Replay"]
