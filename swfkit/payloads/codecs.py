"""The chain of codecs that a payload passes through on its way to and from SWF."""

import base64
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext

from swfkit.errors import CodecUnavailableError, PayloadError, PayloadTooLargeError
from swfkit.protocol import limits

PREFIX = "swfkit1:"
"""An encoded payload is `swfkit1:<names of the codecs applied, joined by +>:<base64>`."""

MAX_DECODED = 64 * 1024 * 1024


class Codec(ABC):
    """Transforms payloads.

    Raise `PayloadError` for a payload that no process could read, and `CodecUnavailableError` when
    this process cannot read it now: the first is skipped or failed, the second is waited for.
    """

    name: str
    """Stored with each payload that the codec changed: letters, digits and dashes."""
    confidential = False
    """Whether the codec hides content, so that failure messages must stay out of `reason`."""

    def open(self) -> AbstractAsyncContextManager["Codec"]:
        """The codec to use on the running event loop, for as long as a client is connected."""
        return nullcontext(self)

    @abstractmethod
    async def encode(self, data: bytes, room: int) -> bytes | None:
        """The new bytes, or None to leave them alone. `room` is how many fit in the SWF field."""

    @abstractmethod
    async def decode(self, data: bytes) -> bytes:
        """Undo `encode`."""


class Codecs:
    """Applies codecs in order, and holds payloads to SWF's sizes."""

    def __init__(self, codecs: Sequence[Codec] = ()) -> None:
        self._codecs = {codec.name: codec for codec in codecs}
        self._overhead = len(PREFIX) + sum(len(name) + 1 for name in self._codecs)
        self.confidential = any(codec.confidential for codec in codecs)

    async def encode(
        self, text: str, what: str, limit: int = limits.PAYLOAD, *, foreign: bool = False
    ) -> str:
        """The text to send. A `foreign` one is only checked for size."""
        data = text.encode()
        if self._codecs and not foreign:
            if len(data) > MAX_DECODED:
                raise PayloadTooLargeError(f"{what} takes {len(data):,} bytes; the limit is {MAX_DECODED:,}.")
            applied = []
            for codec in self._codecs.values():
                if (encoded := await codec.encode(data, (limit - self._overhead) // 4 * 3)) is not None:
                    data = encoded
                    applied.append(codec.name)
            if applied:
                text = f"{PREFIX}{'+'.join(applied)}:{base64.b64encode(data).decode()}"
                data = text.encode()
        if len(data) > limit:
            raise PayloadTooLargeError(
                f"{what} takes {len(data):,} bytes, but SWF allows {limit:,}. Pass a reference instead, "
                "or give the App a codec: swfkit.codecs.Compress or S3Offload."
            )
        return text

    async def decode(self, text: str) -> str:
        """The text that was encoded. One that no codec changed comes back as it is."""
        if not text.startswith(PREFIX):
            return text
        names, _, body = text[len(PREFIX) :].partition(":")
        try:
            data = base64.b64decode(body, validate=True)
            for name in reversed(names.split("+")):
                if name not in self._codecs:
                    raise CodecUnavailableError(
                        f"A payload needs the codec {name[:40]!r}. Add it to the App."
                    )
                data = await self._codecs[name].decode(data)
            return data.decode()
        except PayloadError:
            raise
        except ValueError as error:
            raise PayloadError(f"An encoded payload is damaged: {error}") from None


@asynccontextmanager
async def open_codecs(codecs: Sequence[Codec]) -> AsyncIterator[Codecs]:
    """Open each codec on the running event loop."""
    async with AsyncExitStack() as stack:
        yield Codecs([await stack.enter_async_context(codec.open()) for codec in codecs])
