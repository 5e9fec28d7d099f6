"""A priority queue whose entries can be withdrawn, for deadlines and task lists."""

import heapq
import itertools
from typing import Any, Generic, TypeAlias, TypeVar

T = TypeVar("T")

Entry: TypeAlias = list[Any]
"""`[key, arrival, item, heap]`: a list, so that heapq compares it in C. A withdrawn item is None."""

_arrivals = itertools.count()


class Heap(Generic[T]):
    """Lowest key first; first in, first out among equals."""

    __slots__ = ("entries", "size")

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.size = 0

    def push(self, key: float, item: T) -> Entry:
        """Add an item, and return the entry that withdraws it."""
        entry = [key, next(_arrivals), item, self]
        heapq.heappush(self.entries, entry)
        self.size += 1
        return entry

    def first(self) -> Entry | None:
        """The entry whose turn it is."""
        entries = self.entries
        while entries and entries[0][2] is None:
            heapq.heappop(entries)
        return entries[0] if entries else None


def withdraw(entry: Entry | None) -> None:
    """Take an entry out of its heap, if it is still there."""
    if entry is None or entry[2] is None:
        return
    heap = entry[3]
    entry[2] = entry[3] = None
    heap.size -= 1
    # Most deadlines are withdrawn long before they are due, so they would pile up.
    if len(heap.entries) > 2 * heap.size + 64:
        heap.entries = [kept for kept in heap.entries if kept[2] is not None]
        heapq.heapify(heap.entries)
