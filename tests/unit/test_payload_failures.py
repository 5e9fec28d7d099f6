import json
import math
from datetime import timedelta

import pytest

from swfkit import ActivityError, ApplicationError
from swfkit.payloads.failures import decode_failure, encode_failure, fitted, to_exception, to_failure
from swfkit.protocol import limits
from swfkit.protocol.stored import Failure, dump


def sent(error):
    reason, details = encode_failure(to_failure(error))
    assert len(reason.encode()) <= limits.REASON
    assert len(details.encode()) <= 20_000
    return to_exception(decode_failure(reason, details))


def chain(error):
    return [] if error is None else [error.type, *chain(error.cause)]


def caused(error, cause):
    error.__cause__ = cause
    return error


class UnprintableError(Exception):
    def __str__(self):
        raise RuntimeError


class EmptyError(Exception):
    def __len__(self):
        return 0


class UninitialisedError(ApplicationError):
    def __init__(self, order):
        self.order = order


def test_a_failure_keeps_type_message_data_traceback_notes_and_cause():
    try:
        try:
            {}["card"]
        except KeyError as missing:
            error = ApplicationError("no", type="Declined", data={"code": 51}, retryable=False, retry_after=3)
            error.add_note("for order 1")
            raise error from missing
    except ApplicationError as raised:
        back = sent(raised)
    assert (str(back), back.data, back.retryable, back.retry_after) == (
        "Declined: no",
        {"code": 51},
        False,
        3,
    )
    assert "raise error from missing" in back.traceback
    assert "for order 1" in back.traceback
    assert chain(back) == ["Declined", "KeyError"]
    assert sent(back).traceback == back.traceback


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (UnprintableError(), "str() of this UnprintableError failed"),
        (ApplicationError(UnprintableError()), "failed"),
        (UninitialisedError("order 1"), "order 1"),
        (ValueError("a\ud800b"), "a\\ud800b"),
        (ApplicationError("a", type="\udc80"), "a"),
        (ApplicationError("a", type=404), "a"),
        (ApplicationError("a", data=object()), "not a serialisable type"),
        (ApplicationError("a", data=[math.nan]), "Cannot encode an error's data"),
        (ApplicationError("a", data="x" * 1_000_000), "a (its data was too large to keep)"),
        (ValueError("start" + "\x00😀" * 1_000_000), "start"),
        (ExceptionGroup("two", [ValueError("a"), ExceptionGroup("", [KeyError("b")])]), "a; KeyError: 'b'"),
        (ExceptionGroup("odd", [UnprintableError(), ValueError("\ud800")]), "failed>; ValueError"),
        (ExceptionGroup("many", [ValueError("x" * 100)] * 10_000), "10000 sub-exceptions"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_odd_exception_still_arrives(error, words):
    back = sent(error)
    assert back.type != "ApplicationError" or type(error) is ApplicationError
    assert words in back.message
    assert back.message.count("too large") <= 1


@pytest.mark.parametrize(
    ("delay", "seconds"),
    [
        (timedelta(minutes=1), 60),
        (-1, None),
        (math.nan, None),
        ("soon", None),
        (math.inf, limits.RUN_SECONDS),
    ],
)
def test_an_odd_delay_does_not_spoil_the_failure(delay, seconds):
    back = sent(ApplicationError("a", type="Busy", retryable=0, retry_after=delay))
    assert (back.type, back.retryable, back.retry_after) == ("Busy", False, seconds)


def test_causes_end_at_a_cycle_or_at_eight():
    first, second = ValueError(), KeyError()
    assert chain(sent(caused(first, caused(second, first)))) == ["ValueError", "KeyError"]
    assert chain(sent(caused(ValueError(), EmptyError()))) == ["ValueError", "EmptyError"]
    long = None
    for _ in range(2_000):
        long = caused(ValueError("x" * 5_000), long)
    assert len(chain(sent(long))) == 9


def test_causes_go_when_nothing_else_can():
    error = None
    for _ in range(9):
        error = caused(ApplicationError("why", type="\x01" * 300, data="x" * 990), error)
    assert sent(error).message == "why"


def test_large_progress_is_kept_and_does_not_crowd_out_the_message():
    failure = fitted(Failure("E", "why", progress="1" * 50_000))
    assert (failure.message, len(failure.progress)) == ("why", 50_000)
    assert len(dump(fitted(Failure("E", "x" * 50_000, progress="1" * 2_000)))) <= 20_000


def test_only_a_well_formed_activity_error_comes_back_as_one():
    assert sent(ActivityError("a", data={"activity": "ship", "attempts": 2})).attempts == 2
    assert type(sent(ApplicationError("a", type="ActivityError", data={}))) is ApplicationError


def test_a_confidential_reason_is_the_type_alone():
    failure = to_failure(ValueError("s3cret"))
    assert encode_failure(failure)[0] == "ValueError: s3cret"
    assert encode_failure(failure, confidential=True)[0] == "ValueError"


@pytest.mark.parametrize(
    "details", ["stack trace", '["java.io.IOException"]', '{"type":1}', "[" * 30_000, None], ids=range(5)
)
def test_another_actors_failure_reads_as_text(details):
    error = to_exception(decode_failure("disk full", details))
    assert (error.message, error.data) == ("disk full", details)


def test_another_actors_endless_causes_are_cut():
    failure = {"type": "E", "message": ""}
    for _ in range(300):
        failure = {"type": "E", "message": "", "cause": failure}
    assert len(chain(to_exception(decode_failure("", json.dumps(failure))))) == 9
