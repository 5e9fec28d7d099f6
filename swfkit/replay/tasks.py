"""Tasks that are named by their place in the spawn tree, not by their address or start order."""

from __future__ import annotations

import asyncio
import hashlib
import sys
from collections.abc import Coroutine
from random import Random
from typing import TYPE_CHECKING, Any

from swfkit.replay import cancelling
from swfkit.replay.frames import Site

if TYPE_CHECKING:
    from swfkit.replay.loop import WorkflowLoop
    from swfkit.replay.scopes import Scope


class Path:
    """A task's name, and its count of each kind of thing that it has made.

    Ids built from these do not depend on how tasks interleave, so an outcome can never reach the
    wrong await.
    """

    __slots__ = ("counts", "frozen", "name", "protected", "random", "scopes", "site", "undoing")

    def __init__(self, name: str, site: Site | None = None, parent: Path | None = None) -> None:
        self.name = name
        self.site = site
        self.scopes: tuple[Scope, ...] = parent.scopes if parent else ()
        self.protected: bool = parent.protected if parent else False
        self.undoing: bool = parent.undoing if parent else False
        self.frozen = False
        """It was running when the run's outcome was settled, or was started by a task that was."""
        self.counts: dict[str, int] = {}
        self.random: Random | None = None

    def next(self, kind: str) -> str:
        """A name for the next thing of this kind."""
        self.counts[kind] = count = self.counts.get(kind, 0) + 1
        return f"{self.name}-{count}"

    def spawn(self, site: Site | None) -> Path:
        """The path of the next task that this one starts."""
        name = hashlib.blake2b(self.next("task").encode(), digest_size=8).hexdigest()
        return Path(name, site or self.site, self)


class WorkflowTask(asyncio.Task[Any]):
    """A task that knows its path, and its nearest ancestor that is still running."""

    def __init__(
        self,
        coro: Coroutine[Any, Any, Any],
        loop: WorkflowLoop,
        path: Path,
        parent: WorkflowTask | None,
        **options: Any,
    ) -> None:
        self.path = path
        self.parent = parent
        self.children: dict[WorkflowTask, None] = {}
        self._hash = int(path.name, 16)
        self.scopes = path.scopes
        self._run = loop.swfkit_runtime
        self._ending = False
        super().__init__(coro, loop=loop, **options)

    def __hash__(self) -> int:
        return self._hash

    def cancel(self, msg: Any = None) -> bool:
        """As `asyncio.Task.cancel`."""
        cancelling.hold_gathers(sys._getframe(1))
        self._run.suspects.note_handling()
        # asyncio would mark a finished task's exception as handled, and so hide a bug.
        return not self.done() and super().cancel(msg)

    def cancelling(self) -> int:
        """As `asyncio.Task.cancelling`, except that a TaskGroup is not told: see `cancelling._Group`."""
        return 0 if sys._getframe(1).f_code.co_filename == cancelling.GROUPS else super().cancelling()

    def end(self) -> None:
        """Cancel a leftover task, but not a second time: that would kill the clean-up of the first."""
        self._ending = True
        if not self.cancelling():
            self.cancel()

    def uncancel(self) -> int:
        """A task that `end` spared for being mid-cancellation is cancelled once that is over."""
        count = super().uncancel()
        if not count and self._ending:
            self.cancel()
        return count
