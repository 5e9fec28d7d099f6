import contextlib
import dataclasses
import functools
import math
import threading
from datetime import timedelta

import pytest

from swfkit import (
    App,
    Call,
    ConfigurationError,
    ContextError,
    PayloadError,
    Request,
    Resource,
    Retry,
    Signal,
    Text,
)
from swfkit.codecs import Compress
from swfkit.definitions.middleware import through
from swfkit.definitions.options import WorkflowOptions


async def ship(order: int) -> str: ...
async def forward(order: "Later") -> "list[Later]": ...
async def nested(order: "Holder") -> None: ...
async def unresolved(order: "Missing") -> None: ...  # noqa: F821
async def unserialisable(lock: threading.Thread) -> None: ...
async def variadic(*orders: int) -> None: ...
def plain() -> None: ...
def generator():
    yield


@dataclasses.dataclass
class Holder:
    item: "Later"


EARLY = App()
FORWARD, NESTED = EARLY.activity(forward), EARLY.activity(nested)


@dataclasses.dataclass
class Later:
    id: int


@pytest.fixture
def app():
    return App(domain="shop", task_list="orders")


def test_defaults_are_finite_but_a_backlog_fails_nothing(app):
    activity = app.activity(ship)
    assert (activity.name, activity.version, activity.fn) == ("ship", "1", ship)
    assert activity.settings.to_wire("other") == {
        "taskList": {"name": "orders"},
        "scheduleToStartTimeout": "NONE",
        "startToCloseTimeout": "3600",
        "scheduleToCloseTimeout": "NONE",
        "heartbeatTimeout": "60",
    }


def test_options_give_a_copy_and_round_durations_up(app):
    activity = app.activity(heartbeat=timedelta(seconds=1.2))(ship)
    urgent = activity.options(priority=-(2**31), start_to_close=0.1).options(task_list="fast")
    wire = urgent.settings.to_wire("other")
    assert (wire["heartbeatTimeout"], wire["startToCloseTimeout"]) == ("2", "1")
    assert (wire["taskPriority"], wire["taskList"]) == ("-2147483648", {"name": "fast"})
    assert activity.settings.priority is None


def test_a_runs_options_can_be_read_back_from_its_history():
    options = WorkflowOptions(task_list="a", priority=3, timeout=9, tags=["x"], child_policy="ABANDON")
    assert WorkflowOptions.from_wire(options.to_wire("other")) == options.changed({"tags": []})


def test_a_hint_may_name_a_class_that_is_defined_later():
    assert FORWARD.converter.decode_result('[{"id":1}]') == [Later(1)]
    text = NESTED.converter.encode_input((Holder(Later(1)),), {})
    assert NESTED.converter.decode_input(text) == ((Holder(Later(1)),), {})


MISTAKES = [
    ("forbids ':'", lambda app: App(domain="a:b")),
    ("white space", lambda app: App(task_list=" a")),
    ("1 to 256 bytes", lambda app: app.activity(name="é" * 129)(ship)),
    ("version must be a str", lambda app: app.activity(version=2)(ship)),
    ("contains '/'", lambda app: app.workflow(ship).options(id="order/1")),
    ("may not be 'arn'", lambda app: app.activity(ship).options(id="arn")),
    ("Did you mean 'heartbeat'", lambda app: app.activity(hartbeat=1)(ship)),
    ("more than zero", lambda app: app.activity(heartbeat=0)(ship)),
    ("between 0 and", lambda app: app.activity(start_to_close=math.nan)(ship)),
    ("seconds or a timedelta", lambda app: app.activity(start_to_close="60")(ship)),
    ("32-bit", lambda app: app.activity(priority=2**31)(ship)),
    ("Retry(attempts=3)", lambda app: app.activity(retry=3)(ship)),
    ("one of 'wait'", lambda app: app.activity(cancellation="never")(ship)),
    ("more than zero", lambda app: app.activity(max_concurrent=0)(ship)),
    ("finite timeout", lambda app: app.workflow(timeout=None)(ship)),
    ("list of at most 5", lambda app: app.workflow(tags="urgent")(ship)),
    ("list of exception classes", lambda app: app.workflow(fails_on=ValueError)(ship)),
    ("must be an async def", lambda app: app.workflow(plain)),
    ("options by keyword", lambda app: app.activity("ship")),
    ("plain function", lambda app: app.activity(app.activity(ship))),
    ("plain function", lambda app: app.activity(functools.partial(ship, 1))),
    ("is a generator", lambda app: app.activity(generator)),
    ("travel by name", lambda app: app.activity(variadic)),
    ("Thread has no JSON form", lambda app: app.activity(unserialisable)),
    ("'Missing' is not defined", lambda app: app.activity(unresolved).converter),
    ("defined twice", lambda app: (app.activity(ship), app.activity(name="ship")(plain))),
    ("missing a required argument", lambda app: app.activity(ship)()),
    ("`$.order`", lambda app: app.activity(ship)("1")),
    ("1 or more", lambda app: Retry(attempts=0)),
    ("list of exception classes", lambda app: Retry(non_retryable=KeyError)),
    ("reserved", lambda app: Signal("swfkit.resume")),
    ("has no JSON form", lambda app: Signal[threading.Thread]("s").encode(None, "id")),
    ("domain 'other'", lambda app: app.include(App(domain="other"))),
    ("on the including App", lambda app: app.include(App(codecs=[Compress()]))),
]


@pytest.mark.parametrize(("words", "mistake"), MISTAKES, ids=[words for words, _ in MISTAKES])
def test_a_mistake_is_named_at_once(app, words, mistake):
    with pytest.raises((TypeError, ValueError)) as caught:
        mistake(app)
    assert words in str(caught.value)


def test_an_app_with_no_domain_says_so():
    with pytest.raises(ConfigurationError, match="no domain"):
        _ = App().domain


async def test_a_workflow_only_call_made_elsewhere_names_the_alternative(app):
    activity, workflow = app.activity(ship), app.workflow(ship)
    for words, call in [
        (r"its \.fn", lambda: activity(1)),
        (r"its \.fn", lambda: activity.start(1)),
        (r"client\.start", lambda: workflow(1)),
        ("run handle", Signal[int]("s").drain),
        ("in an activity", Resource("db").get),
    ]:
        with pytest.raises(ContextError, match=words):
            call()


def test_an_included_app_brings_its_later_types_and_an_implementation_beats_a_stub(app):
    billing = App(task_list="billing")
    app.activity_stub(ship)
    app.include(billing, billing)
    real = billing.activity(ship)
    app.activity_stub(ship)
    assert app.activities == {("ship", "1"): real}
    assert real.settings.task_list == "billing"


def test_a_foreign_activity_is_not_expected_to_heartbeat(app):
    assert app.activity_stub(converter=Text)(plain).settings.heartbeat is None


def test_retry_delays_grow_to_their_maximum_and_the_policy_survives_history():
    retry = Retry(
        initial=timedelta(seconds=2), multiplier=3, maximum=60, non_retryable=[KeyError, "Declined"]
    )
    assert [retry.delay(failures) for failures in (1, 2, 3, 10**6)] == [2, 6, 18, 60]
    assert Retry.from_control(retry.control) == retry
    assert retry.non_retryable == ("KeyError", "Declined")


def test_a_signal_reads_swfkits_envelope_and_other_senders_text():
    text, order = Signal[str]("s"), Signal[Later]("s")
    assert text.decode("order 3553") == text.decode(text.encode("order 3553", "id")) == "order 3553"
    assert order.decode('{"id":1}') == order.decode(order.encode(Later(1), "id")) == Later(1)
    assert Signal[None]("s").decode("") is None
    assert Signal[str]("s", converter=Text).encode("raw", "id") == "raw"
    for wrong in (lambda: order.decode("order 1"), lambda: order.encode("1", "id")):
        with pytest.raises(PayloadError, match="the signal s"):
            wrong()


def test_a_request_needs_an_id_to_answer_to():
    request = Request[Later, int]("r")
    assert request.decode(request.encode(Later(1), "id")).value == Later(1)
    with pytest.raises(PayloadError, match="no id"):
        request.decode('{"id":1}')


async def test_each_kind_of_opener_is_opened_and_closed(app):
    closed = []

    async def asynchronous():
        yield "a"
        closed.append("a")

    def synchronous():
        yield "b"
        closed.append("b")

    for opener, value in [
        (asynchronous, "a"),
        (synchronous, "b"),
        (contextlib.contextmanager(synchronous), "b"),
    ]:
        async with app.resource(opener).open() as opened:
            assert opened == value
    assert closed == ["a", "b", "b"]


async def test_the_first_middleware_is_outermost():
    def layer(name):
        async def middleware(call, proceed):
            return f"{name}({await proceed()})"

        return middleware

    async def innermost():
        return "call"

    call = Call(kind="client", name="start", workflow_id="w")
    assert await through([layer("a"), layer("b")], call, innermost) == "a(b(call))"
