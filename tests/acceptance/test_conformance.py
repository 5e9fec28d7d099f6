import json

import pytest

from swfkit.protocol.events import attributes
from tests.acceptance.reenact import Reenactment


def load(path):
    return json.loads(path.read_bytes())["events"]


def difference(events):
    reenactment = Reenactment(events)
    reenactment.run()
    return reenactment.difference()


def test_the_local_swf_writes_the_histories_that_the_real_one_did(recordings):
    differences = {path.name: found for path in recordings if (found := difference(load(path)))}
    assert differences == {}


def break_a_link(events):
    attributes(next(e for e in events if e["eventType"] == "DecisionTaskCompleted"))["startedEventId"] += 1


def shorten_a_timer(events):
    attributes(next(e for e in events if e["eventType"] == "TimerStarted"))["startToFireTimeout"] = "0"


def change_a_timeout(events):
    attributes(next(e for e in events if e["eventType"] == "ActivityTaskTimedOut"))["timeoutType"] = (
        "HEARTBEAT"
    )


def schedule_twice(events):
    events[2] = {**events[1], "eventId": 3}


@pytest.mark.parametrize("falsify", [break_a_link, shorten_a_timer, change_a_timeout, schedule_twice])
def test_a_history_that_the_real_service_did_not_write_does_not_match(recordings, falsify):
    events = load(next(path for path in recordings if path.stem.endswith("TestWorkflow-01")))
    falsify(events)
    assert difference(events)
