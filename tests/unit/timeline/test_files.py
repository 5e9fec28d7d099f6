import json
from datetime import datetime, timedelta, timezone

import pytest

from swfkit.errors import PayloadError
from swfkit.timeline import load_history
from tests.unit.timeline.histories import History


@pytest.fixture
def events():
    history = History(input="Zoë")
    history.attempt("ship", "1", "Completed", queued=0.125, ran=2)
    return history.events


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_the_aws_cli_in_reverse_order(tmp_path, events, encoding):
    zone = timezone(timedelta(hours=-5))
    saved = [
        e | {"eventTimestamp": datetime.fromtimestamp(e["eventTimestamp"], zone).isoformat()} for e in events
    ]
    (tmp_path / "h.json").write_text(json.dumps({"events": saved[::-1]}, ensure_ascii=False), encoding)
    assert load_history(tmp_path / "h.json") == events


def changed(**members):
    return lambda events: {"events": [events[0] | members]}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (lambda events: {"events": events, "nextPageToken": "x"}, "page token"),
        (lambda events: {"events": events, "NextToken": "x"}, "page token"),
        (lambda events: {"events": events[1:]}, "event 1 is missing"),
        (lambda events: {"events": events + events}, "event 1 repeats"),
        (lambda events: {"executionInfos": []}, 'no "events"'),
        (lambda events: {"events": [{"eventId": 1}]}, "eventType"),
        (changed(eventTimestamp="2024-03-01 10:00"), "no time zone"),
        (changed(eventTimestamp=1.7e12), "not in epoch seconds"),
        (changed(workflowExecutionStartedEventAttributes={"input": {"a": 1}}), "event 1: input"),
        (changed(workflowExecutionStartedEventAttributes={"taskList": "t"}), "event 1: taskList"),
        (changed(workflowExecutionStartedEventAttributes={"input": "\ud800"}), "surrogates"),
    ],
)
def test_a_bad_history_is_refused_with_its_cause(tmp_path, events, document, message):
    (tmp_path / "h.json").write_text(json.dumps(document(events)))
    with pytest.raises(PayloadError, match=f"h.json .*{message}"):
        load_history(tmp_path / "h.json")


def test_a_missing_or_broken_file_is_named(tmp_path):
    with pytest.raises(PayloadError, match=r"Cannot read .*h\.json"):
        load_history(tmp_path / "h.json")
    (tmp_path / "h.json").write_text('{"events": [')
    with pytest.raises(PayloadError, match=r"not valid JSON: .*line 1"):
        load_history(tmp_path / "h.json")
