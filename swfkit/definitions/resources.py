"""Pools and clients that a worker opens once for its activities."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
)
from contextvars import ContextVar
from inspect import isasyncgenfunction, isgeneratorfunction
from typing import Any, Generic, TypeAlias, TypeVar

from swfkit.errors import ContextError

T = TypeVar("T")

Opener: TypeAlias = Callable[
    [], AsyncIterator[T] | Iterator[T] | AbstractAsyncContextManager[T] | AbstractContextManager[T]
]

opened: ContextVar[Mapping["Resource[Any]", Any]] = ContextVar("swfkit_resources")
"""Set by whatever runs an activity."""


class Resource(Generic[T]):
    """A pool or client that a worker opens at start-up and activities `get()`.

    `@app.resource` makes one from a generator or a function that returns a context manager. One
    with no opener, `Resource[Pool]("db")`, takes its value from `Worker(resources={db: pool})`,
    which also replaces any other's.
    """

    def __init__(self, name: str, opener: Opener[T] | None = None) -> None:
        self.name = name
        self._opener: Any = opener

    def __repr__(self) -> str:
        return f"Resource({self.name!r})"

    def get(self) -> T:
        """The open value. Call it in an activity."""
        try:
            value: T = opened.get()[self]
        except LookupError:
            raise ContextError(
                f"{self!r} is not open here. Call get() in an activity, and either declare the resource "
                "with @app.resource or pass its value in the worker's resources=."
            ) from None
        return value

    @asynccontextmanager
    async def open(self) -> AsyncIterator[T]:
        """Open the resource, and close it afterwards."""
        opener = self._opener
        if isasyncgenfunction(opener):
            opener = asynccontextmanager(opener)
        elif isgeneratorfunction(opener):
            opener = contextmanager(opener)
        manager: Any = opener()
        if isinstance(manager, AbstractAsyncContextManager):
            async with manager as value:
                yield value
        else:
            with manager as value:
                yield value
