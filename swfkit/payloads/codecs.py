"""The chain of codecs that a payload passes through on its way to and from SWF."""

import base64
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext

from swfkit.errors import CodecUnavailableError, PayloadError, PayloadTooLargeError
from swfkit.protocol import limits

PREFIX = "swfkit1:"
"""An encoded payload is `swfkit1:<names of the codecs applied, joined by +>:<base64>`."""

MAX_DECODED = 64 * 1024 * 1024
"""The most bytes that a payload may take before codecs, and so after decoding."""

_NAME = re.compile(r"[A-Za-z0-9-]{1,40}")


class Codec(ABC):
    """Transforms payloads.

    Raise `PayloadError` for a payload that no process could read, and `CodecUnavailableError` when
    this process cannot read it now: the first is skipped or failed, the second is waited for.
    """

    name: str
    """Stored with each payload that the codec changed: letters, digits and dashes."""
    confidential = False
    """Whether the codec hides content, so that failure messages must stay out of `reason`."""
    compresses = False
    """Whether the codec shrinks data, which it cannot do once that is encrypted."""
    offloads = False
    """Whether the codec stores data elsewhere, out of the reach of any codec after it."""

    def open(self) -> AbstractAsyncContextManager["Codec"]:
        """The codec to use on the running event loop, for as long as a client is connected."""
        return nullcontext(self)

    @abstractmethod
    async def encode(self, data: bytes, room: int) -> bytes | None:
        """The new bytes, or None to leave them alone. `room` is how many fit in the SWF field."""

    @abstractmethod
    async def decode(self, data: bytes) -> bytes:
        """Undo `encode`."""


def checked_chain(codecs: Sequence[Codec]) -> tuple[Codec, ...]:
    """The codecs, unless their names clash or their order would leak or be useless."""
    earlier: list[Codec] = []
    for codec in codecs:
        if not isinstance(codec, Codec):
            raise TypeError(f"codecs must hold codec objects, such as Compress(), not {codec!r}.")
        title = type(codec).__name__
        if not _NAME.fullmatch(getattr(codec, "name", "")):
            raise ValueError(f"The codec {title} needs a name of 1 to 40 letters, digits and dashes.")
        for other in earlier:
            fix = f"Put {title} before {type(other).__name__}."
            if other.name == codec.name:
                raise ValueError(f"Two codecs have the same name, {codec.name!r}.")
            if other.offloads:
                raise ValueError(f"Payloads would be stored before {title} has seen them. {fix}")
            if other.confidential and codec.compresses:
                raise ValueError(f"Encrypted data cannot be compressed. {fix}")
        earlier.append(codec)
    return tuple(earlier)


def _utf8(text: str, what: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise PayloadError(f"{what} holds a lone surrogate, which is not valid Unicode.") from None


def sendable(text: str, what: str) -> None:
    """Refuse raw text that would not be read back as it is."""
    _utf8(text, what)
    if text.startswith(PREFIX):
        raise PayloadError(f"{what} may not begin with {PREFIX!r}, which marks an encoded payload.")


def codec_names(text: str) -> list[str]:
    """The codecs that a payload has been through."""
    header = text[len(PREFIX) :].partition(":")[0] if text.startswith(PREFIX) else ""
    return [name for name in header.split("+") if _NAME.fullmatch(name)]


class Codecs:
    """Applies codecs in order, and holds payloads to SWF's sizes."""

    def __init__(self, codecs: Sequence[Codec] = ()) -> None:
        self._codecs = {codec.name: codec for codec in checked_chain(codecs)}
        self._overhead = len(PREFIX) + sum(len(name) + 1 for name in self._codecs)
        self.confidential = any(codec.confidential for codec in codecs)

    def bypassed(self, names: Iterable[str], *, foreign: bool) -> list[str]:
        """Those of these codecs that `encode` would not apply, unless they are known to hide nothing."""
        own = self._codecs
        return sorted(name for name in names if name not in own or (foreign and own[name].confidential))

    async def encode(
        self, text: str, what: str, limit: int = limits.PAYLOAD, *, foreign: bool = False
    ) -> str:
        """The text to send. A `foreign` one is only checked for size."""
        data, applied = _utf8(text, what), []
        if self._codecs and not foreign:
            if len(data) > MAX_DECODED:
                raise PayloadTooLargeError(f"{what} takes {len(data):,} bytes; the limit is {MAX_DECODED:,}.")
            for codec in self._codecs.values():
                if (encoded := await codec.encode(data, (limit - self._overhead) // 4 * 3)) is not None:
                    data = encoded
                    applied.append(codec.name)
        header = f"{PREFIX}{'+'.join(applied)}:"
        size = len(header) + (len(data) + 2) // 3 * 4 if applied else len(data)
        if size > limit:
            codec_advice = ", or give the App a codec: swfkit.codecs.Compress or S3Offload"
            raise PayloadTooLargeError(
                f"{what} takes {size:,} bytes, but SWF allows {limit:,}. "
                f"Pass a reference instead{'' if foreign else codec_advice}."
            )
        if applied:
            return header + base64.b64encode(data).decode()
        sendable(text, what)
        return text

    async def decode(self, text: str) -> str:
        """The text that was encoded. One that no codec changed comes back as it is."""
        if not text.startswith(PREFIX):
            return text
        header, _, body = text[len(PREFIX) :].partition(":")
        names = header.split("+")
        try:
            # Each codec bounds its own output, so a repeated one could multiply the work.
            if len(set(names)) < len(names) or not all(map(_NAME.fullmatch, names)):
                raise ValueError("its list of codecs is not one that swfkit writes")
            data = base64.b64decode(body, validate=True)
            for name in names:
                if name not in self._codecs:
                    raise CodecUnavailableError(f"A payload needs the codec {name!r}. Add it to the App.")
            for name in reversed(names):
                data = await self._codecs[name].decode(data)
            if len(data) > MAX_DECODED:
                raise PayloadTooLargeError(f"A payload decodes to more than {MAX_DECODED:,} bytes.")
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
