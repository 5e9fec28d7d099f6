import dataclasses
import json
from decimal import Decimal

import pytest

from swfkit import PayloadError, Text
from swfkit.payloads.converters import Json
from swfkit.payloads.envelopes import seal, unseal
from swfkit.protocol.stored import ActivityMeta


@dataclasses.dataclass
class Order:
    id: int
    gift: bool = False


def charge(order: Order, amount: Decimal = Decimal(1), /, *, dry_run: bool = False) -> Order: ...
def untyped(value): ...
def nothing() -> None: ...
def shout(text: str) -> str: ...


CHARGE = Json(charge, "charge")


def test_arguments_travel_by_name_and_defaults_are_the_receivers():
    text = CHARGE.encode_input((Order(1),), {"dry_run": True})
    assert text == '{"order":{"id":1,"gift":false},"dry_run":true}'
    assert CHARGE.decode_input(text) == ((Order(1), Decimal(1)), {"dry_run": True})


def test_positional_and_keyword_calls_give_the_same_text():
    converter = Json(shout, "shout")
    assert converter.encode_input(("a",), {}) == converter.encode_input((), {"text": "a"}) == '{"text":"a"}'


def test_a_wrong_call_names_the_function_and_the_argument():
    with pytest.raises(TypeError, match=r"charge\(.*missing a required.*'order'"):
        CHARGE.encode_input((), {})
    with pytest.raises(PayloadError, match=r"arguments of charge.*`\$\.order\.id`"):
        CHARGE.encode_input((Order("1"),), {})


@pytest.mark.parametrize("text", ['{"order":{"id":1},"dryrun":true}', "{}", "[1]", "order 1", None, "\ud800"])
def test_an_input_that_does_not_fit_the_function_is_refused(text):
    with pytest.raises(PayloadError, match="Cannot decode the arguments of charge"):
        CHARGE.decode_input(text)


@pytest.mark.parametrize("value", [Order(1), [Decimal(1)], (1, 2), {"a": {1}}])
def test_without_a_hint_only_plain_json_is_sent(value):
    converter = Json(untyped, "untyped")
    with pytest.raises(PayloadError, match="add the hint"):
        converter.encode_input((value,), {})
    with pytest.raises(PayloadError, match="add the hint"):
        converter.encode_result(value)


@pytest.mark.parametrize(("fn", "args"), [(nothing, ()), (shout, ('"$":',))])
def test_swfkits_own_data_rides_beside_the_arguments(fn, args):
    converter = Json(fn, "f")
    text = converter.encode_input(args, {})
    sent = converter.with_meta(text, ActivityMeta(attempt=2))
    assert json.loads(sent)["$"] == {"attempt": 2}
    assert converter.read_meta(sent, ActivityMeta).attempt == 2
    assert converter.read_meta(text, ActivityMeta).attempt == 1
    assert converter.decode_input(sent) == (args, {})
    assert converter.same_input(sent, text)


@pytest.mark.parametrize(
    ("recorded", "same"),
    [
        ('{"order":{"id":1},"$":{"attempt":3}}', True),
        ('{"amount":"1", "order":{"id":1}}', True),
        ('{"order":{"id":2}}', False),
        ('{"order":{"id":1,"gift":false},"dry_run":true,"$":{}}', False),
        ("garbage", False),
        (None, False),
    ],
)
def test_recorded_inputs_are_compared_by_value(recorded, same):
    assert CHARGE.same_input(recorded, CHARGE.encode_input((Order(1),), {})) is same


def test_a_result_must_be_what_the_function_declares():
    assert CHARGE.decode_result(CHARGE.encode_result(Order(1))) == Order(1)
    assert Json(nothing, "nothing").decode_result(None) is None
    for converter, value in [(CHARGE, None), (Json(nothing, "nothing"), 1)]:
        with pytest.raises(PayloadError, match="Cannot encode the result"):
            converter.encode_result(value)


def test_text_is_sent_raw():
    converter = Text(shout, "shout")
    assert converter.with_meta(converter.encode_input(('a"b',), {}), ActivityMeta(attempt=2)) == 'a"b'
    assert converter.decode_input(None) == (("",), {})
    assert converter.decode_result(converter.encode_result("x")) == "x"
    assert Text(nothing, "nothing").decode_result(Text(nothing, "nothing").encode_result(None)) is None


@pytest.mark.parametrize(
    ("fn", "value"), [(shout, 1), (shout, None), (shout, "\ud800"), (shout, "swfkit1:a:"), (nothing, "lost")]
)
def test_text_that_would_not_arrive_is_refused(fn, value):
    with pytest.raises(PayloadError):
        Text(fn, "f").encode_result(value)


def test_signatures_that_cannot_travel_are_refused():
    with pytest.raises(TypeError, match="must take one str or nothing"):
        Text(charge, "charge")
    with pytest.raises(TypeError, match="arguments travel by name"):
        Json(lambda *items: None, "f")


def test_an_envelope_keeps_its_id_and_other_text_has_none():
    assert unseal(seal('{"a":1}', "id-1")) == ("id-1", '{"a":1}')
    for text in ("order 3553", '{"value":1}', "", "[" * 30_000):
        assert unseal(text) == (None, text)
