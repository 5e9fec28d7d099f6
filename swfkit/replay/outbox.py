"""Commands that history does not show yet, and which of them the next response may hold.

What goes out depends on today's quotas. What went out is only ever read from history, so nothing
here but the set of waiting commands affects replay.
"""

from __future__ import annotations

import dataclasses
import math
from bisect import bisect_left, insort
from operator import attrgetter
from typing import TYPE_CHECKING

from swfkit.protocol import limits

if TYPE_CHECKING:
    from swfkit.replay.commands.base import Entry

_rank = attrgetter("rank")
_LONGEST_PAUSE = 600
_SLOW_START = 10


@dataclasses.dataclass(frozen=True, eq=False)
class Quota:
    """The limits of one kind of decision."""

    open: float = math.inf
    batch: int = 1_000
    overdue: int = 0
    """More that may be open, for entries whose deadline has passed."""


ACTIVITIES = Quota(open=limits.OPEN_PER_KIND)
LAMBDAS = Quota(open=limits.OPEN_PER_KIND)
CHILDREN = Quota(open=limits.OPEN_PER_KIND, batch=400)
"""The account's bucket holds 500 starts, and each refusal costs an event."""
TIMERS = Quota(open=limits.OPEN_PER_KIND - 100, overdue=80)
"""The last 20 are for swfkit's own timers."""
ACTIVITY_CANCELS = Quota()
SIGNALS = Quota()
RUN_CANCELS = Quota()
MARKERS = Quota()


class Lane:
    """The waiting commands of one kind. After a refusal it sends a window a second, which adapts."""

    __slots__ = (
        "accepted",
        "by_id",
        "limit",
        "open",
        "queue",
        "quota",
        "refused",
        "resume_at",
        "strikes",
        "window",
    )

    def __init__(self, quota: Quota) -> None:
        self.quota = quota
        self.limit = quota.open
        self.by_id: dict[str, Entry] = {}
        self.queue: list[Entry] = []
        self.open = self.accepted = self.refused = self.strikes = self.window = 0
        self.resume_at = 0.0

    def adapt(self, sent_at: float, now: float) -> None:
        """Set the pace by what became of the last response."""
        if self.refused:
            self.strikes = 1 if self.accepted or not self.window else self.strikes + 1
            self.window = max(_SLOW_START // 2, self.accepted) if self.window else _SLOW_START
            self.resume_at = now + min(_LONGEST_PAUSE, 2 ** min(self.strikes - 1, 20))
        elif self.accepted:
            self.strikes = 0
            if self.accepted >= self.window:
                self.window += self.window // 2
            self.resume_at = sent_at + 1
            if not self.queue or self.window >= self.quota.batch:
                self.window, self.resume_at = 0, 0.0
        self.accepted = self.refused = 0

    def select(self, now: float) -> tuple[list[Entry], float]:
        """The entries to send now, and when to look again if no event is sure to come."""
        if now < self.resume_at:
            return [], self.resume_at
        batch = self.window or self.quota.batch
        overdue = bisect_left(self.queue, (now, math.inf), key=_rank) if self.quota.overdue else 0
        room = max(self.limit - self.open, min(overdue, self.limit + self.quota.overdue - self.open), 0)
        chosen = self.queue[: int(min(room, batch))]
        if len(chosen) == len(self.queue):
            return chosen, math.inf
        if room > batch:
            return chosen, now + 1
        return chosen, max(now + 1, self.queue[len(chosen)].rank[0]) if self.quota.overdue else math.inf


class Outbox:
    """One lane for each kind of decision."""

    __slots__ = ("_made", "lanes", "paced", "size")

    def __init__(self) -> None:
        self.lanes: dict[Quota, Lane] = {}
        self.paced: list[Lane] = []
        self.size = 0
        self._made = 0

    def add(self, entry: Entry, deadline: float = 0) -> None:
        """Queue a new entry. Earlier deadlines go first."""
        self._made += 1
        entry.rank = (deadline, self._made)
        self.put_back(entry)

    def put_back(self, entry: Entry) -> None:
        """Queue an entry in the place that it had."""
        lane = self.lanes.get(entry.quota) or self.lanes.setdefault(entry.quota, Lane(entry.quota))
        lane.by_id[entry.id] = entry
        insort(lane.queue, entry, key=_rank)
        entry.queued = True
        self.size += 1

    def remove(self, entry: Entry) -> Lane:
        """Take an entry out, because it was sent or is no longer wanted."""
        lane = self.lanes[entry.quota]
        del lane.by_id[entry.id]
        del lane.queue[0 if lane.queue[0] is entry else bisect_left(lane.queue, entry.rank, key=_rank)]
        entry.queued = False
        self.size -= 1
        return lane

    def slow_down(self, lane: Lane, cause: str) -> None:
        """Note that SWF refused an entry for a rate or a quota."""
        lane.refused += 1
        if lane not in self.paced:
            self.paced.append(lane)
        if cause.startswith("OPEN_") and cause != "OPEN_WORKFLOWS_LIMIT_EXCEEDED":
            lane.limit = max(1, lane.open - (lane.quota.overdue and 2))

    def adapt(self, sent_at: float, now: float) -> None:
        """Start an activation."""
        for lane in self.paced:
            lane.adapt(sent_at, now)
        self.paced = [lane for lane in self.paced if lane.window]

    def waiting(self) -> list[Entry]:
        """Every entry, oldest first."""
        return sorted((entry for lane in self.lanes.values() for entry in lane.queue), key=_age)

    def select(self, now: float) -> tuple[list[Entry], float]:
        """The entries to send now, oldest first, and when to look again."""
        chosen: list[Entry] = []
        wake_at = math.inf
        for lane in self.lanes.values():
            if lane.queue:
                entries, again = lane.select(now)
                chosen += entries
                wake_at = min(wake_at, again)
        return sorted(chosen, key=_age), wake_at


def _age(entry: Entry) -> int:
    return entry.rank[1]
