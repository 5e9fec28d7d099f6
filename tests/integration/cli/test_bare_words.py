"""A typed body that is a string needs no JSON quotes."""

from typing import Literal

import pytest

import swfkit
from swfkit.payloads.envelopes import unseal

app = swfkit.App(domain="shop")
plan = swfkit.Signal[Literal["basic", "pro"]]("Plan")
leave = swfkit.Request[str, None]("Leave")


@pytest.mark.parametrize(
    ("command", "body", "sent"),
    [
        ("signal o Plan", "pro", '"pro"'),
        ("signal o Plan", '"pro"', '"pro"'),
        ("request o Leave --timeout 1", "moving house", '"moving house"'),
    ],
)
def test_bare_words_are_sent_as_a_string(rig, invoke, command, body, sent):
    rig.start("o")
    invoke(f"{command} --app {__name__}:app", body)
    assert [unseal(each["input"])[1] for each in rig.signals("o")] == [sent]
