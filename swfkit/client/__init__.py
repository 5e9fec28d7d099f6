"""Starting, steering and watching runs.

A call takes effect once, on the run that was meant, even when a reply is lost. All waiting goes
through the transport's clock. This package runs no workflow or activity code.
"""

from swfkit.client.blocking import BlockingActivityToken, BlockingClient, BlockingRun, connect_blocking
from swfkit.client.client import Backlog, Client, connect
from swfkit.client.runs import Run
from swfkit.client.tokens import ActivityToken
from swfkit.client.visibility import RunInfo

__all__ = [
    "ActivityToken",
    "Backlog",
    "BlockingActivityToken",
    "BlockingClient",
    "BlockingRun",
    "Client",
    "Run",
    "RunInfo",
    "connect",
    "connect_blocking",
]
