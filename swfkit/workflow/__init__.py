"""What workflow code calls.

Everything here gives the same answer on every replay. It reaches the engine only through
`WorkflowRuntime`, and knows nothing of events.
"""

from swfkit.workflow.flow import continue_as_new, protect, wait_until
from swfkit.workflow.others import External, external
from swfkit.workflow.records import patched, publish, record_marker, retire_patch, side_effect
from swfkit.workflow.runtime import Info
from swfkit.workflow.saga import Saga
from swfkit.workflow.surroundings import info, logger, now, random, uuid4

__all__ = [
    "External",
    "Info",
    "Saga",
    "continue_as_new",
    "external",
    "info",
    "logger",
    "now",
    "patched",
    "protect",
    "publish",
    "random",
    "record_marker",
    "retire_patch",
    "side_effect",
    "uuid4",
    "wait_until",
]
