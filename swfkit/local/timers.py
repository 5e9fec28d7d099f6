"""Timers."""

from functools import partial

from swfkit.local.batch import Batch, pick
from swfkit.local.decision_tasks import notify
from swfkit.local.heap import withdraw
from swfkit.local.service import Service, seconds
from swfkit.local.state import Run, Timer, Wire


def start(batch: Batch, asked: Wire) -> None:
    """The StartTimer decision."""
    service, run, timer_id = batch.service, batch.run, asked["timerId"]
    if cause := batch.denied() or _obstacle(batch, timer_id):
        return batch.fail(cause, {"timerId": timer_id})
    started_id = batch.write("TimerStarted", pick(asked, "timerId", "control", "startToFireTimeout"))
    deadline = service.after(seconds(asked["startToFireTimeout"]), partial(_fire, service, run, timer_id))
    run.timers[timer_id] = Timer(started_id, deadline)


def _obstacle(batch: Batch, timer_id: str) -> str | None:
    if timer_id in batch.run.timers or timer_id in batch.cancelled_timers:
        return "TIMER_ID_ALREADY_IN_USE"
    if len(batch.run.timers) >= batch.service.behaviour.open_timers:
        return "OPEN_TIMERS_LIMIT_EXCEEDED"
    return batch.throttled("TIMER_CREATION_RATE_EXCEEDED")


def _fire(service: Service, run: Run, timer_id: str) -> None:
    timer = run.timers.pop(timer_id)
    notify(service, run, "TimerFired", {"timerId": timer_id, "startedEventId": timer.started_id})


def cancel(batch: Batch, asked: Wire) -> None:
    """The CancelTimer decision, which brings no decision task."""
    timer_id = asked["timerId"]
    if batch.denied() or timer_id not in batch.run.timers:
        return batch.fail(batch.denied() or "TIMER_ID_UNKNOWN", {"timerId": timer_id})
    timer = batch.run.timers.pop(timer_id)
    withdraw(timer.deadline)
    batch.cancelled_timers.add(timer_id)
    batch.write("TimerCanceled", {"timerId": timer_id, "startedEventId": timer.started_id})
