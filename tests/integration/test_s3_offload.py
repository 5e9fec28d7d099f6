import hashlib
import socket
import struct

import pytest

from swfkit import CodecUnavailableError, ContextError, PayloadError, PayloadTooLargeError
from swfkit.codecs import S3Offload
from tests.s3 import s3_server

DATA = b"0123456789" * 100
KEY = f"swfkit/{hashlib.sha256(DATA).hexdigest()}"


@pytest.fixture(scope="module")
def server():
    with s3_server() as s3:
        yield s3


@pytest.fixture(scope="module")
def uncached(server):
    return server.codec(cache_bytes=0)


@pytest.fixture
def s3(server):
    server.refusal = None
    for key in server.objects():
        server.client.delete_object(Bucket=server.bucket, Key=key)
    server.requests.clear()
    return server


async def test_only_what_does_not_fit_is_stored_and_under_its_digest(s3, uncached):
    async with uncached.open() as codec:
        assert await codec.encode(DATA, len(DATA)) is None
        reference = await codec.encode(DATA, len(DATA) - 1)
        assert await codec.encode(DATA, 100) == reference
        assert await codec.decode(reference) == DATA
    assert s3.objects() == {KEY: DATA}


async def test_the_cache_keeps_the_most_recently_used_up_to_its_size(s3):
    async with s3.codec(cache_bytes=2_000).open() as codec:
        a, b = [await codec.encode(letter * 1_000, 100) for letter in (b"a", b"b")]
        await codec.decode(a)
        await codec.encode(b"c" * 1_000, 100)
        await codec.encode(b"d" * 2_001, 100)
        s3.requests.clear()
        assert await codec.decode(a) == b"a" * 1_000
        assert s3.requests == []
        assert await codec.decode(b) == await codec.decode(b) == b"b" * 1_000
        assert len(s3.requests) == 1


async def test_a_reference_is_read_only_under_the_readers_own_prefix(s3, uncached):
    async with uncached.open() as writer, s3.codec(prefix="other/").open() as reader:
        with pytest.raises(CodecUnavailableError, match=r"/other/.*NoSuchKey"):
            await reader.decode(await writer.encode(DATA, 100))


@pytest.mark.parametrize("content", [DATA[::-1], DATA + b"more"], ids=["changed", "longer"])
async def test_a_changed_object_is_waited_for_until_it_is_restored(s3, uncached, content):
    async with uncached.open() as codec:
        reference = await codec.encode(DATA, 100)
        s3.client.put_object(Bucket=s3.bucket, Key=KEY, Body=content)
        with pytest.raises(CodecUnavailableError, match="not the payload that was stored"):
            await codec.decode(reference)
        s3.client.put_object(Bucket=s3.bucket, Key=KEY, Body=DATA)
        assert await codec.decode(reference) == DATA


async def test_a_bad_reference_is_refused_without_a_request(s3, uncached):
    async with uncached.open() as codec:
        with pytest.raises(PayloadError, match="damaged"):
            await codec.decode(b"s3://another-bucket/key")
        with pytest.raises(PayloadTooLargeError):
            await codec.decode(struct.pack("!32sQ", bytes(32), 2**40))
    assert s3.requests == []


async def test_a_denial_names_the_iam_action(s3, uncached):
    async with uncached.open() as codec:
        reference = await codec.encode(DATA, 100)
        s3.refusal = 403, "AccessDenied"
        with pytest.raises(CodecUnavailableError, match="Allow the IAM action s3:PutObject"):
            await codec.encode(DATA, 100)
        with pytest.raises(CodecUnavailableError, match="Allow the IAM action s3:GetObject"):
            await codec.decode(reference)


async def test_an_unreachable_or_silent_s3_is_waited_for(s3, monkeypatch):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        async with s3.codec(endpoint_url=f"http://127.0.0.1:{port.getsockname()[1]}").open() as codec:
            with pytest.raises(CodecUnavailableError, match="Could not connect"):
                await codec.encode(DATA, 100)
            port.listen()
            monkeypatch.setattr("swfkit.codecs.s3._SECONDS", 0.05)
            with pytest.raises(CodecUnavailableError, match="did not finish"):
                await codec.encode(DATA, 100)


async def test_a_codec_that_was_not_opened_says_so():
    with pytest.raises(ContextError, match="not open"):
        await S3Offload("bucket").encode(DATA, 100)
