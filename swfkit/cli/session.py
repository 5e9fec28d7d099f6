"""Running a command's work with a client."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import swfkit
from swfkit.cli.exits import InputError

if TYPE_CHECKING:
    from swfkit.client import Client

T = TypeVar("T")


@contextmanager
def checking() -> Iterator[None]:
    """Report an argument that the library refuses as the user's mistake."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise InputError(str(error)) from None


def with_client(app: swfkit.App, work: "Callable[[Client], Awaitable[T]]") -> T:
    """Connect with the standard AWS settings, and wait for `work`."""

    async def run() -> T:
        async with swfkit.connect(app) as client:
            return await work(client)

    with checking():
        return asyncio.run(run())
