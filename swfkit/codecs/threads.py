"""Keeps work on large payloads off the event loop."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

SMALL = 128 * 1024
"""Up to this many bytes, a thread costs about as much as the work."""


async def off_loop(work: Callable[[bytes], T], data: bytes) -> T:
    """`work(data)`, in a thread if the data is large."""
    return work(data) if len(data) <= SMALL else await asyncio.to_thread(work, data)
