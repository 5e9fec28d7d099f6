import copy

import pytest

from swfkit.local import Behaviour, Fault, Rate
from swfkit.protocol.events import decision
from tests.unit.local.bench import Bench, activity, child, function, marker, refused, started, timer


@pytest.mark.parametrize(
    ("members", "where"),
    [
        ({"workflowId": None}, "'workflowId' failed to satisfy constraint: Member must not be null"),
        ({"workflowId": ""}, "length greater than or equal to 1"),
        ({"workflowId": "arn"}, "workflowId"),
        ({"workflowId": "a|b"}, "workflowId"),
        ({"workflowId": "a\n"}, "workflowId"),
        ({"input": "x" * 32_769}, "length less than or equal to 32768"),
        ({"childPolicy": "IGNORE"}, "enum value set: [TERMINATE, REQUEST_CANCEL, ABANDON]"),
        ({"tagList": list("abcdef")}, "tagList"),
        ({"tagList": ["a", "x" * 257]}, "tagList.2.member"),
        ({"taskList": {"name": "a:b"}}, "taskList.name"),
        ({"taskList": {"name": " a"}}, "whitespace"),
        ({"domain": "d "}, "whitespace"),
        ({"taskPriority": "2147483648"}, "taskPriority"),
        ({"taskPriority": "high"}, "taskPriority"),
        ({"taskStartToCloseTimeout": "1.5"}, "taskStartToCloseTimeout"),
        ({"taskStartToCloseTimeout": "-1"}, "taskStartToCloseTimeout"),
        ({"executionStartToCloseTimeout": "NONE"}, "executionStartToCloseTimeout"),
    ],
)
def test_an_invalid_start_names_the_member_and_starts_nothing(members, where):
    b = Bench()
    with refused("ValidationException", where):
        b.start(**members)
    assert b.swf.runs() == []


@pytest.mark.parametrize(
    "members", [{"input": 1}, {"taskList": "main"}, {"tagList": "a"}, {"input": "\ud800"}, {"tagList": [[]]}]
)
def test_a_member_of_the_wrong_type(members):
    with refused("SerializationException", next(iter(members))):
        Bench().start(**members)


@pytest.mark.parametrize(
    "bad",
    [
        [{"decisionType": "Sleep"}],
        [{"decisionType": "StartTimer"}],
        [decision("FailWorkflowExecution", reason="x" * 257)],
        [timer(seconds="soon")],
        [activity("a/b")],
        [function(startToCloseTimeout="901")],
        [marker(details="x" * 32_768)] * 31,
        [marker(details="é" * 32_768)] * 6,
    ],
)
def test_one_bad_decision_refuses_the_whole_response(bad):
    b = started()
    task = b.poll()
    before = copy.deepcopy(b.events())
    with refused("ValidationException"):
        b.respond(task, activity(), *bad)
    assert b.events() == before
    b.respond(task, *[marker(details="x" * 32_768)] * 30)


@pytest.mark.parametrize(("unit", "fits"), [("code_points", 256), ("utf16", 128), ("utf8", 64)])
def test_what_a_length_counts(unit, fits):
    b = Bench(length_unit=unit)
    b.start("🙂" * fits)
    with refused("ValidationException"):
        b.start("🙂" * (fits + 1))


def test_colons_in_ids_pass_unless_the_documented_ban_is_enforced():
    started().decide(timer("a:b"), child("a/b:1"))
    with refused("ValidationException", "timerId"):
        started(strict_ids=True).decide(timer("a:b"))


def test_a_token_works_only_for_its_kind_of_task_and_its_server():
    b = started()
    token = b.poll()["taskToken"]
    with refused("ValidationException", "Invalid token"):
        b.call("RespondActivityTaskCompleted", taskToken=token)
    for wrong in ("x", token[:25] + "z" + token[26:], started(seed=2).poll()["taskToken"]):
        with refused("ValidationException", "Invalid token"):
            b.respond({"taskToken": wrong})


def test_the_caller_can_reuse_its_request():
    b, task_list, tags = Bench(), {"name": "mine"}, ["t"]
    b.start(taskList=task_list, tagList=tags)
    before = copy.deepcopy(b.events())
    task_list.clear()
    tags.clear()
    assert b.events() == before


def test_calls_are_throttled_only_when_asked():
    b = Bench()
    for _ in range(300):
        b.call("DescribeDomain", name="d")
    b.swf.behaviour = Behaviour(throttle_calls=True)
    for _ in range(200):
        b.call("DescribeDomain", name="d")
    with pytest.raises(Fault) as caught:
        b.call("DescribeDomain", name="d")
    assert caught.value.body == {
        "__type": "com.amazon.coral.availability#ThrottlingException",
        "message": "Rate exceeded",
    }
    b.wait(0.2)
    b.call("DescribeDomain", name="d")


def test_a_run_has_buckets_of_its_own():
    b = started(throttle_calls=True)
    b.start("other")
    for _ in range(1000):
        b.signal()
    with refused("ThrottlingException"):
        b.signal()
    b.signal("other")


def test_denied_operations_and_decisions():
    b = started(denied=frozenset({"SignalWorkflowExecution", "RecordMarker"}))
    with refused("OperationNotPermittedFault"):
        b.signal()
    b.decide(marker())
    assert b.story(5) == ["RecordMarkerFailed:OPERATION_NOT_PERMITTED", "DTScheduled"]


@pytest.mark.parametrize(
    "switch",
    [
        {"trim": "yes"},
        {"denied": {"Start"}},
        {"silent_events": {"Fired"}},
        {"page_size": 0},
        {"poll_seconds": -1},
        {"decision_rates": {"Schedule": Rate(1, 1)}},
    ],
)
def test_a_bad_switch_is_named(switch):
    with pytest.raises(ValueError, match=next(iter(switch))):
        Bench(**switch)
