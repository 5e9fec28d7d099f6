"""Compression."""

import asyncio
import zlib

from swfkit.codecs.threads import SMALL, off_loop
from swfkit.errors import PayloadError, PayloadTooLargeError
from swfkit.payloads.codecs import MAX_DECODED, Codec

_HEADER = 64
"""Covers the prefix of an encoded payload."""


class Compress(Codec):
    """Compresses, with zlib, payloads of more than `above` bytes and those that would not fit.

    Smaller ones stay readable in history.
    """

    name = "zlib"
    compresses = True

    def __init__(self, *, above: int = 4096) -> None:
        if not isinstance(above, int) or above < 0:
            raise ValueError(f"above must be a number of bytes, not {above!r}.")
        self._above = above

    async def encode(self, data: bytes, room: int) -> bytes | None:
        if len(data) <= min(self._above, room):
            return None
        packed = await off_loop(zlib.compress, data)
        # Base64 adds a third, so a smaller gain could push out a payload that fitted as it was.
        return packed if len(packed) * 4 // 3 + _HEADER < len(data) else None

    async def decode(self, data: bytes) -> bytes:
        # A few kilobytes can hold many megabytes, so the input's size does not tell the work.
        plain = _inflate(data, SMALL)
        if plain is None:
            plain = await asyncio.to_thread(_inflate, data, MAX_DECODED)
        if plain is None:
            raise PayloadTooLargeError(f"A compressed payload holds more than {MAX_DECODED:,} bytes.")
        return plain


def _inflate(data: bytes, most: int) -> bytes | None:
    stream = zlib.decompressobj()
    try:
        plain = stream.decompress(data, most + 1)
    except zlib.error as error:
        raise PayloadError(f"A compressed payload is damaged: {error}") from None
    if len(plain) > most:
        return None
    if not stream.eof or stream.unused_data:
        raise PayloadError("A compressed payload is cut short or has bytes after its end.")
    return plain
