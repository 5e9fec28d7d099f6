"""The local SWF: an in-memory model of Amazon SWF, for development and tests.

`LocalSWF` is a state machine on an injected clock, and `serve` puts it on the wire. A refused
request changes nothing, and no call costs more because more runs are stored. The package models the
service, not swfkit's decider, so it knows nothing of the SDK but `swfkit.protocol`.
"""

from swfkit.local.api import Counts, LocalSWF
from swfkit.local.behaviour import Behaviour
from swfkit.local.clock import VirtualClock
from swfkit.local.faults import Fault
from swfkit.local.quotas import Rate
from swfkit.local.server import serve
from swfkit.local.views import DeliveryView, RunView, TaskView

__all__ = [
    "Behaviour",
    "Counts",
    "DeliveryView",
    "Fault",
    "LocalSWF",
    "Rate",
    "RunView",
    "TaskView",
    "VirtualClock",
    "serve",
]
