"""Running a command's work with a client."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import swfkit
from swfkit.cli.exits import InputError
from swfkit.errors import ConfigurationError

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


def refuse_leak(bypassed: list[str], whose: str) -> None:
    """Refuse to send a payload that would miss these codecs."""
    if bypassed:
        raise ConfigurationError(
            f"{whose} uses codecs ({', '.join(bypassed)}) that this text would not go through, so nothing "
            "was sent. Pass --app with the App that has them, and no --raw; or pass --unencrypted."
        )


async def check_codecs(client: "Client", workflow_id: str, run_id: str | None, *, raw: bool = False) -> None:
    """Refuse to send a run a payload that would miss the codecs in its history."""
    from swfkit.client.privacy import bypassed_in_run

    refuse_leak(await bypassed_in_run(client, workflow_id, run_id, raw=raw), repr(workflow_id))
