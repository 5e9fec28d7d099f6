"""Tasks that are named by their place in the spawn tree, not by their address or start order."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Coroutine
from random import Random
from typing import TYPE_CHECKING, Any

from swfkit.replay.frames import Site

if TYPE_CHECKING:
    from swfkit.replay.loop import WorkflowLoop


class Path:
    """A task's name, and its count of each kind of thing that it has made.

    Ids built from these do not depend on how tasks interleave, so an outcome can never reach the
    wrong await.
    """

    __slots__ = ("counts", "name", "random", "site")

    def __init__(self, name: str, site: Site | None = None) -> None:
        self.name = name
        self.site = site
        self.counts: dict[str, int] = {}
        self.random: Random | None = None

    def next(self, kind: str) -> str:
        """A name for the next thing of this kind."""
        self.counts[kind] = count = self.counts.get(kind, 0) + 1
        return f"{self.name}-{count}"

    def spawn(self, site: Site | None) -> Path:
        """The path of the next task that this one starts."""
        return Path(hashlib.blake2b(self.next("task").encode(), digest_size=8).hexdigest(), site or self.site)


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
        self._workflow_loop = loop
        super().__init__(coro, loop=loop, **options)

    def __hash__(self) -> int:
        return self._hash

    def uncancel(self) -> int:
        """A leftover task that was spared for being mid-cancellation is cancelled once that is over."""
        count = super().uncancel()
        if not count and self._workflow_loop.winding_down and self.parent is None:
            self.cancel()
        return count
