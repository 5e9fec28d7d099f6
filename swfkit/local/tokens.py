"""Run ids, task tokens and page tokens, with the lengths and the alphabet of the real ones.

A token holds what it refers to, so a closed task or an abandoned listing leaves nothing stored.
"""

import base64
import random
import zlib
from typing import Any

import msgspec

from swfkit.local import quotas
from swfkit.local.faults import invalid
from swfkit.local.state import Task, TaskKind

_PREFIX = "AAAAKgAAAAIAAAAAAAAA"
_PAGE = msgspec.msgpack.Decoder(tuple[int, float, list[Any]])


class Tokens:
    """Issues ids and tokens, and reads back only those that it issued."""

    def __init__(self, seed: int | None) -> None:
        self._random = random.Random(seed)
        self._seal = self._text(213)
        self._issued = 0

    def _text(self, size: int) -> str:
        return base64.b64encode(self._random.randbytes(size)).decode()

    def run_id(self) -> str:
        """A new run id."""
        return "22" + self._text(32)

    def for_task(self, kind: TaskKind, serial: int, scheduled_id: int) -> str:
        """A token for a task. Each is different, as the tokens on the pages of a real task are."""
        self._issued += 1
        return f"{_PREFIX}{kind[0]}{serial:010x}{scheduled_id:08x}{self._issued:013x}{self._seal}"

    def is_for(self, token: str, kind: TaskKind) -> bool:
        """Whether this is a token for a task of this kind."""
        return token[52:] == self._seal and token[20] == kind[0]

    def task(self, token: str, kind: type[Task]) -> tuple[int, int]:
        """The serial number of a task's run, and the id of the event that scheduled the task."""
        if self.is_for(token, kind.kind):
            try:
                return int(token[21:31], 16), int(token[31:39], 16)
            except ValueError:
                pass
        raise invalid("Invalid token")

    def for_page(self, query: tuple[object, ...], now: float, cursor: list[Any]) -> str:
        """A token that resumes this query, and no other, at a cursor."""
        content = msgspec.msgpack.encode((_digest(query), now, cursor))
        return self._seal + base64.b64encode(zlib.compress(content, 0).ljust(450)).decode()

    def page(self, token: str, query: tuple[object, ...], now: float) -> list[Any]:
        """The cursor in a page token."""
        try:
            # zlib's framing brings a checksum, and marks where the padding begins.
            content = zlib.decompressobj().decompress(base64.b64decode(token[len(self._seal) :]))
            digest, issued, cursor = _PAGE.decode(content)
        except (ValueError, zlib.error, msgspec.DecodeError):
            raise invalid("Invalid token") from None
        if not token.startswith(self._seal) or digest != _digest(query):
            raise invalid("Invalid token")
        if now - issued > quotas.PAGE_TOKEN_SECONDS:
            raise invalid("Specified token has exceeded its maximum lifetime")
        return cursor


def _digest(query: tuple[object, ...]) -> int:
    return zlib.crc32(msgspec.json.encode(query))
