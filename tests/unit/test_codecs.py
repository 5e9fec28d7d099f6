import asyncio
import base64
import random
import sys
import threading
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from swfkit import App, CodecUnavailableError, ConfigurationError, PayloadError, PayloadTooLargeError
from swfkit.codecs import MAX_DECODED, Codec, Compress, Encrypt, S3Offload
from swfkit.payloads.codecs import Codecs
from swfkit.protocol import limits

OLD, NEW = bytes(range(32)), bytes(range(1, 33))


def wire(names, data):
    return f"swfkit1:{names}:{base64.b64encode(data).decode()}"


def noise(size):
    return base64.b85encode(random.Random(0).randbytes(size))[:size].decode()


async def test_without_codecs_text_is_only_held_to_swfs_size():
    assert await Codecs().encode("x" * limits.PAYLOAD, "It") == "x" * limits.PAYLOAD
    with pytest.raises(PayloadTooLargeError, match=r"The result takes 32,770 bytes.*Compress or S3Offload"):
        await Codecs().encode("é" * 16_385, "The result")


@pytest.mark.parametrize("text", ["\ud800", "swfkit1:zlib:"], ids=["surrogate", "prefix"])
async def test_text_that_could_not_be_read_back_is_refused(text):
    with pytest.raises(PayloadError):
        await Codecs([Compress()]).encode(text, "It")


async def test_a_foreign_payload_passes_no_codec():
    codecs = Codecs([Encrypt({"k": OLD})])
    assert await codecs.encode("plain", "It", foreign=True) == await codecs.decode("plain") == "plain"


async def test_compression_takes_large_payloads_and_leaves_the_rest():
    codecs = Codecs([Compress()])
    for text, limit in [("é" * 1_000_000, limits.PAYLOAD), ("x" * 3_000, limits.HEARTBEAT_DETAILS)]:
        sent = await codecs.encode(text, "It", limit)
        assert sent.startswith("swfkit1:zlib:")
        assert await codecs.decode(sent) == text
    for text in ("x" * 4_096, noise(limits.PAYLOAD)):
        assert await codecs.encode(text, "It") == text


async def test_a_payload_over_the_decoded_limit_is_not_written():
    with pytest.raises(PayloadTooLargeError, match="the limit is 67,108,864"):
        await Codecs([Compress()]).encode("x" * (MAX_DECODED + 1), "It")


async def test_a_decompression_bomb_stops_at_the_limit():
    stream = zlib.compressobj()
    megabyte = bytes(2**20)
    first = stream.compress(megabyte) + stream.flush(zlib.Z_FULL_FLUSH)
    bomb = first + (stream.compress(megabyte) + stream.flush(zlib.Z_FULL_FLUSH)) * 1_000
    tracemalloc.start()
    try:
        with pytest.raises(PayloadTooLargeError):
            await Codecs([Compress()]).decode(wire("zlib", bomb))
        assert tracemalloc.get_traced_memory()[1] < 3 * MAX_DECODED
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "text",
    [
        wire("zlib+zlib", zlib.compress(zlib.compress(b"x"))),
        wire("zlib", b"not zlib"),
        wire("zlib", zlib.compress(b"x" * 100)[:-2]),
        wire("zlib", zlib.compress(b"x") + b"more"),
        wire("zlib", zlib.compress(b"\xff")),
        wire("aes", b""),
        wire("aes", b"\x01\xff" + bytes(60)),
        wire("", b"x"),
        wire("no such\nname", b"x"),
        "swfkit1:zlib:é!",
        "swfkit1:",
    ],
)
async def test_a_payload_that_nobody_could_read_is_a_payload_error(text):
    with pytest.raises(PayloadError):
        await Codecs([Compress(), Encrypt({"k": OLD})]).decode(text)


async def test_a_missing_codec_is_waited_for():
    with pytest.raises(CodecUnavailableError, match="needs the codec 'zlib'"):
        await Codecs().decode(wire("zlib", zlib.compress(b"x")))


async def test_encryption_hides_content_and_equality():
    codecs = Codecs([Encrypt({"k": OLD})])
    for text in ("", "s3cret"):
        first, second = await codecs.encode(text, "It"), await codecs.encode(text, "It")
        assert first != second
        assert b"s3cret" not in base64.b64decode(first.split(":")[2])
        assert await codecs.decode(first) == text
    assert codecs.confidential


async def test_a_stored_payload_stays_readable():
    stored = (
        "swfkit1:zlib+aes:AQFrhY7bIlglV4DHd1UdJS+AWLIkwd7YWa/ibkfFhxZZu1e9ywsFiPJsvO+1r8i"
        "20xT7p03OtAhGuC3N9ocJgL8mVo1r1tbBkowVKrQ+zMwR4Z+RKfx8nZLoLQ=="
    )
    assert await Codecs([Compress(), Encrypt({"k": OLD})]).decode(stored) == "order " * 1_000


async def test_no_changed_byte_goes_unnoticed():
    codec = Encrypt({"k": OLD})
    sealed = await codec.encode(b"pay 10", 1_000)
    # A change to the version, key id or fingerprint reads as a message for another process.
    key_end = 2 + len("k") + 8
    for position in range(len(sealed)):
        changed = bytearray(sealed)
        changed[position] ^= 1
        with pytest.raises(PayloadError if position >= key_end else (PayloadError, CodecUnavailableError)):
            await codec.decode(bytes(changed))


async def test_keys_rotate():
    before, after = Encrypt({"old": OLD}), Encrypt({"new": NEW})
    during = Encrypt({"old": OLD, "new": NEW}, current="new")
    assert await during.decode(await before.encode(b"a", 100)) == b"a"
    assert await after.decode(await during.encode(b"b", 100)) == b"b"
    with pytest.raises(CodecUnavailableError, match="needs the key 'new'"):
        await before.decode(await during.encode(b"c", 100))


async def test_the_wrong_secret_under_the_right_id_is_waited_for():
    with pytest.raises(CodecUnavailableError, match="key 'k' is not the one"):
        await Encrypt({"k": NEW}).decode(await Encrypt({"k": OLD}).encode(b"a", 100))


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: Encrypt(b"s3cret"), "must map at least one id"),
        (lambda: Encrypt({}), "must map at least one id"),
        (lambda: Encrypt({"k": b"s3cret"}), "32 random bytes"),
        (lambda: Encrypt({"k": "s3cret".ljust(32)}), "decode it first"),
        (lambda: Encrypt({b"s3cret": "k"}), "A key id must be"),
        (lambda: Encrypt({"a": OLD, "b": NEW}), "current= one of 'a', 'b'"),
        (lambda: Encrypt({"a": OLD}, current="s3cret"), "current= one of 'a'"),
        (lambda: Compress(above=-1), "number of bytes"),
        (lambda: S3Offload("s3://bucket/path"), "Leave out s3://"),
        (lambda: App(codecs=[S3Offload("bucket"), Encrypt({"k": OLD})]), "Put Encrypt before S3Offload"),
        (lambda: App(codecs=[S3Offload("bucket"), Compress()]), "Put Compress before S3Offload"),
        (lambda: App(codecs=[Encrypt({"k": OLD}), Compress()]), "Put Compress before Encrypt"),
        (lambda: App(codecs=[Compress(), Compress()]), "same name"),
        (lambda: App(codecs=[Compress]), "such as Compress()"),
    ],
)
def test_a_wrong_setting_names_the_fix_and_no_key(build, words):
    with pytest.raises((TypeError, ValueError)) as caught:
        build()
    assert words in str(caught.value)
    assert "s3cret" not in str(caught.value)


def test_a_codec_needs_a_name_that_the_header_can_hold():
    class Odd(Codec):
        name = "a+b"
        encode = decode = None

    with pytest.raises(ValueError, match="Odd needs a name"):
        App(codecs=[Odd()])


def test_encryption_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cryptography", None)
    with pytest.raises(ConfigurationError, match=r"swfkit\[encryption\]"):
        Encrypt({"k": OLD})


@pytest.mark.parametrize("codec", [Compress(), Encrypt({"k": OLD})], ids=lambda codec: codec.name)
async def test_the_event_loop_runs_while_a_large_payload_is_worked_on(codec):
    loop, pool = asyncio.get_running_loop(), ThreadPoolExecutor(1)
    loop.set_default_executor(pool)

    async def needing_the_loop(work):
        # The only thread is busy until the loop turns, so work that is quick cannot slip past it.
        turned = threading.Event()
        pool.submit(turned.wait)
        loop.call_soon(turned.set)
        result = await work
        assert turned.is_set()
        return result

    encoded = await needing_the_loop(codec.encode(bytes(1_000_000), 100))
    assert await needing_the_loop(codec.decode(encoded)) == bytes(1_000_000)
