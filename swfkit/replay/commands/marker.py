"""A marker. It wakes nobody, so nothing waits for one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swfkit.definitions.signals import rejection
from swfkit.protocol import stored
from swfkit.protocol.events import Decision, decision
from swfkit.replay.commands.base import Entry
from swfkit.replay.frames import calling_site
from swfkit.replay.outbox import MARKERS

if TYPE_CHECKING:
    from swfkit.replay.execution import Execution


class Marker(Entry):
    """A marker has no id, so those of one name are matched in order."""

    quota = MARKERS

    def __init__(self, run: Execution, name: str, details: str) -> None:
        self.site = calling_site(1) or run.loop.path().site
        self.run, self.name, self._details = run, name, details
        self.id = f"{name}:{id(self)}"
        run.outbox.add(self)

    def describe(self) -> str:
        return f"records the marker {self.name}"

    def decision(self, headers: dict[str, str]) -> Decision:
        return decision("RecordMarker", markerName=self.name, details=self._details)

    def instead(self, problem: str) -> Decision | None:
        if not self.name.startswith(stored.REPLY_MARKER):
            return None
        return decision("RecordMarker", markerName=self.name, details=stored.dump(rejection(problem)))
