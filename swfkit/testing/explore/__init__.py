"""Running a workflow under many schedules, to find the one that breaks its invariant.

The real decider and activity runner work against the local SWF, but nothing polls: one move is made
at a time, and everything comes to rest before the next. So a schedule's seed reproduces it exactly.
`schedules` and `search` know only the names of moves, not what they do.
"""

from swfkit.testing.explore.api import Exploration, ExplorationError, explore
from swfkit.testing.explore.outcome import Outcome

__all__ = ["Exploration", "ExplorationError", "Outcome", "explore"]
