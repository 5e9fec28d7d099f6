"""A command that lacks a run's codecs sends it no payload."""

import asyncio
import json

import pytest

import swfkit
from swfkit.codecs import Compress, Encrypt
from tests.integration.client.rig import marker

app = swfkit.App(domain="shop", codecs=[Encrypt({"k": bytes(32)})])
packed = swfkit.App(domain="shop", codecs=[Compress(above=0)])
note = swfkit.Signal[str]("Note")
KEY = f"--app {__name__}:app"

SENDS = [
    "signal o Note s3cret",
    "signal o Note s3cret --raw",
    f"signal o Note s3cret --raw {KEY}",
    "signal o Note s3cret APP",
    """request o Quote '"s3cret"' --timeout 1""",
    "terminate o --reason s3cret",
    "terminate --all --yes --reason s3cret",
    "start order s3cret",
    f"start order s3cret --raw {KEY}",
]


def encoded(rig, text="{}", app=app):
    return asyncio.run(rig.client(app).codecs.encode(text, "text"))


def leaked(rig):
    return "s3cret" in json.dumps(rig.sent)


@pytest.mark.parametrize("line", SENDS)
def test_plain_text_is_refused_unless_it_is_asked_for(rig, invoke, line):
    rig.start("o", input=encoded(rig))
    done = invoke(line)
    assert (done.exit_code, leaked(rig)) == (7, False)
    assert "uses codecs (aes)" in done.stderr
    assert "Pass --app" in done.stderr
    invoke(f"{line} --unencrypted")
    assert leaked(rig)


@pytest.mark.parametrize(
    "sign", ["an old marker", "the state", "a later run", "a run that is not listed yet"]
)
def test_any_sign_of_a_codec_is_enough(rig, invoke, sign):
    rig.behave(listing_lag_seconds=2 * (sign == "a run that is not listed yet"))
    rig.start("o")
    if sign == "the state":
        rig.decide("o", state=encoded(rig))
    else:
        if sign == "a later run":
            rig.continue_as_new("o")
        rig.decide("o", marker("m", encoded(rig)), *[marker("plain")] * 40)
    first = f"--run-id={rig.run_ids('o')[0]}" if sign == "a later run" else ""
    assert (invoke(f"signal o Note s3cret {first}").exit_code, leaked(rig)) == (7, False)


@pytest.mark.parametrize(
    "line",
    [f"signal o Note s3cret {KEY}", f"terminate o --reason s3cret {KEY}", "signal o Go", "terminate o"],
)
def test_what_is_encrypted_or_empty_is_sent(rig, invoke, line):
    rig.start("o", input=encoded(rig))
    assert (invoke(line).exit_code, leaked(rig)) == (0, False)
    assert len(rig.swf.history("shop", "o")) == 3


def test_raw_text_may_skip_a_codec_that_is_known_to_hide_nothing(rig, invoke):
    rig.start("o", input=encoded(rig, "x" * 500, packed))
    assert "(zlib)" in invoke("signal o Note hi").stderr
    assert invoke(f"signal o Note hi --raw --app {__name__}:packed").exit_code == 0
