"""Polling for tasks and running them.

A task is taken only when there is room to run it, is heartbeated for as long as it is held, and is
always answered or left to a timeout on purpose. Every wait goes through the transport's clock. This
package never configures logging, and does not know what kind of server it is talking to.
"""

from swfkit.worker.deciding import DecisionReport
from swfkit.worker.observer import ActivityReport, Observer, PollerStatus, WorkerStatus
from swfkit.worker.worker import Worker

__all__ = ["ActivityReport", "DecisionReport", "Observer", "PollerStatus", "Worker", "WorkerStatus"]
