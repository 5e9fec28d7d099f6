"""Answering decision tasks: the I/O around the replay engine.

A run is decided only from a whole history, and a cached one only if history confirms its last response.
This package does not poll.
"""

from swfkit.worker.deciding.decider import Decider, DecisionReport

__all__ = ["Decider", "DecisionReport"]
