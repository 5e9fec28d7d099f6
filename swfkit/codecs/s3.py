"""Storage in S3 for payloads that do not fit in SWF.

History holds only the payload's SHA-256 and size. The bucket and prefix come from the codec alone, so
a payload cannot point a worker at any other object.
"""

import asyncio
import base64
import copy
import hashlib
import io
import re
import struct
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

from swfkit.codecs.threads import off_loop
from swfkit.errors import CodecUnavailableError, ContextError, PayloadError, PayloadTooLargeError
from swfkit.payloads.codecs import MAX_DECODED, Codec

_REFERENCE = struct.Struct("!32sQ")
_MAX_OBJECT = MAX_DECODED + 64 * 1024
"""Leaves room for what earlier codecs add."""
_SECONDS = 10
_SLOWEST_BYTES_PER_SECOND = 1_000_000
_BUCKET = re.compile(r"[A-Za-z0-9._-]{3,255}|arn:\S+")
_MAX_PREFIX = 1024 - 64


class _Cache:
    """The most recently used objects, up to a total size."""

    def __init__(self, most: int) -> None:
        self._free = self._most = most
        self._objects: OrderedDict[bytes, bytes] = OrderedDict()

    def get(self, reference: bytes) -> bytes | None:
        if reference in self._objects:
            self._objects.move_to_end(reference)
        return self._objects.get(reference)

    def put(self, reference: bytes, data: bytes) -> None:
        if len(data) <= self._most and self.get(reference) is None:
            self._objects[reference] = data
            self._free -= len(data)
            while self._free < 0:
                self._free += len(self._objects.popitem(last=False)[1])


class S3Offload(Codec):
    """Stores payloads that are too large for SWF at `s3://bucket/<prefix><SHA-256>`.

    Each client keeps up to `cache_bytes` of them in memory, so that replay does not fetch them again.
    `session`, `endpoint_url` and `region` replace the standard AWS settings, as they do in `connect`.
    """

    name = "s3"
    offloads = True

    def __init__(
        self,
        bucket: str,
        *,
        prefix: str = "swfkit/",
        cache_bytes: int = 128 * 1024 * 1024,
        session: Any = None,
        endpoint_url: str | None = None,
        region: str | None = None,
    ) -> None:
        if not isinstance(bucket, str) or not _BUCKET.fullmatch(bucket):
            raise ValueError(
                f"{bucket!r} is not a bucket's name. Leave out s3://, and give a path as prefix=."
            )
        if not isinstance(prefix, str) or len(prefix.encode()) > _MAX_PREFIX:
            raise ValueError(f"prefix must be text of at most {_MAX_PREFIX} bytes.")
        if not isinstance(cache_bytes, int) or cache_bytes < 0:
            raise ValueError(f"cache_bytes must be a number of bytes, not {cache_bytes!r}.")
        self._bucket = bucket
        self._prefix = prefix
        self._cache_bytes = cache_bytes
        self._settings = {"session": session, "endpoint_url": endpoint_url, "region": region}
        self._cache = _Cache(0)
        self._client: Any = None

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Self]:
        # A module that only declares an App should not pay for importing botocore.
        from swfkit.transport.aws import Aws

        async with Aws(**self._settings).client(
            "s3",
            retries={"mode": "standard", "total_max_attempts": 2},
            max_pool_connections=50,
            # The checksums are made here, in a thread; botocore would make its own on the event loop.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            s3={"payload_signing_enabled": False},
        ) as client:
            # An App is shared by clients on different event loops.
            opened = copy.copy(self)
            opened._client, opened._cache = client, _Cache(self._cache_bytes)
            yield opened

    async def encode(self, data: bytes, room: int) -> bytes | None:
        if len(data) <= room:
            return None
        digest = await off_loop(_sha256, data)
        # Written even if it is cached, so that a lifecycle rule counts its age from the latest use.
        async with self._request("s3:PutObject", digest, len(data)) as place:
            checksum = base64.b64encode(digest).decode()
            await self._client.put_object(**place, Body=io.BytesIO(data), ChecksumSHA256=checksum)
        reference = _REFERENCE.pack(digest, len(data))
        self._cache.put(reference, data)
        return reference

    async def decode(self, data: bytes) -> bytes:
        if len(data) != _REFERENCE.size:
            raise PayloadError("A reference to a payload in S3 is damaged.")
        digest, size = _REFERENCE.unpack(data)
        if size > _MAX_OBJECT:
            raise PayloadTooLargeError(f"A payload in S3 takes {size:,} bytes; the limit is {MAX_DECODED:,}.")
        if (cached := self._cache.get(data)) is not None:
            return cached
        async with self._request("s3:GetObject", digest, size) as place:
            reply = await self._client.get_object(**place)
            async with reply["Body"]:
                content: bytes = await reply["Body"].read() if reply["ContentLength"] == size else b""
        # The payload is sound and the object can be restored, so this is no reason to fail a run.
        if len(content) != size or await off_loop(_sha256, content) != digest:
            raise CodecUnavailableError(
                f"s3://{self._bucket}/{place['Key']} is not the payload that was stored. Restore the object."
            )
        self._cache.put(data, content)
        return content

    @asynccontextmanager
    async def _request(self, action: str, digest: bytes, size: int) -> AsyncIterator[dict[str, str]]:
        import aiohttp
        from botocore.exceptions import BotoCoreError, ClientError

        if self._client is None:
            raise ContextError("S3Offload is not open. Give it to an App, or use `async with codec.open()`.")
        key = self._prefix + digest.hex()
        what = f"{action} on s3://{self._bucket}/{key}"
        seconds = _SECONDS + size / _SLOWEST_BYTES_PER_SECOND
        try:
            async with asyncio.timeout(seconds):
                yield {"Bucket": self._bucket, "Key": key}
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code")
            advice = {
                # S3 gives this for a missing object too, unless the caller may list the bucket.
                "AccessDenied": f" Allow the IAM action {action}, and check that the object exists.",
                "NoSuchKey": " Check the codec's bucket and prefix, or restore the object.",
                "NoSuchBucket": " Create the bucket, or correct its name.",
            }.get(code, "")
            raise CodecUnavailableError(f"{what} failed: {code}.{advice}") from error
        except TimeoutError as error:
            raise CodecUnavailableError(f"{what} did not finish in {seconds:.0f} s.") from error
        except (BotoCoreError, aiohttp.ClientError, OSError, RuntimeError) as error:
            # botocore raises RuntimeError for some credentials that it cannot refresh.
            raise CodecUnavailableError(f"{what} failed: {error}") from error


def _sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
