"""A block of workflow code, and what it has started that has not ended."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from swfkit.replay.commands.base import Command
    from swfkit.replay.tasks import Path, WorkflowTask


class Scope:
    """Tasks inherit their parent's scopes, so one holds all that its block has led to."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.tasks: dict[WorkflowTask, None] = {}
        self.commands: dict[Command, None] = {}
        self.ending = False
        self.errors: list[Exception] = []
        path.scopes += (self,)

    def leave(self) -> None:
        """The block is over. What its task starts from now on is outside."""
        self._path.scopes = tuple(scope for scope in self._path.scopes if scope is not self)

    async def end(self) -> list[Exception]:
        """Cancel the tasks from the top down, then the calls that they leave, and wait for them all.

        Returns the errors of the undo steps that failed in them meanwhile.
        """
        self.ending = True
        while topmost := [task for task in self.tasks if task.parent not in self.tasks]:
            for task in topmost:
                task.end()
            await asyncio.wait(topmost)
        awaited = [command for command in self.commands if command.cancellation == "wait"]
        for command in list(self.commands):
            command.leave_behind()
        if awaited:
            await asyncio.wait([command.handle for command in awaited])
        self.ending = False
        return self.errors
