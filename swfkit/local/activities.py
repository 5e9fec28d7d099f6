"""Activity tasks, from the decision that schedules one to the event that closes it."""

import math
from functools import partial

from swfkit.local import registry
from swfkit.local.batch import Batch, pick
from swfkit.local.decision_tasks import notify
from swfkit.local.faults import invalid
from swfkit.local.heap import withdraw
from swfkit.local.service import Service, seconds
from swfkit.local.state import ActivityTask, Wire

TIMEOUTS = {
    "SCHEDULE_TO_START": "scheduleToStartTimeout",
    "SCHEDULE_TO_CLOSE": "scheduleToCloseTimeout",
    "START_TO_CLOSE": "startToCloseTimeout",
    "HEARTBEAT": "heartbeatTimeout",
}


def schedule(batch: Batch, asked: Wire) -> None:
    """The ScheduleActivityTask decision."""
    service, run, activity_id = batch.service, batch.run, asked["activityId"]
    settings = batch.denied() or registry.resolve(run.home, "activityType", asked["activityType"], asked)
    if not isinstance(settings, str):
        settings = _obstacle(batch, activity_id) or settings
    if isinstance(settings, str):
        activity_type = registry.type_key(asked["activityType"])
        return batch.fail(settings, {"activityType": activity_type, "activityId": activity_id})
    settings["activityId"] = activity_id
    if asked.get("control") is not None:
        settings["control"] = asked["control"]
    scheduled_id = batch.write("ActivityTaskScheduled", settings)
    priority = int(settings.get("taskPriority", 0))
    task = ActivityTask(run, scheduled_id, settings["taskList"]["name"], priority, settings=settings)
    run.activities[activity_id] = task
    run.latest_activity_scheduled = service.now
    service.offer(task)
    start_clocks(service, task, "SCHEDULE_TO_START", "SCHEDULE_TO_CLOSE")


def _obstacle(batch: Batch, activity_id: str) -> str | None:
    if activity_id in batch.run.activities:
        return "ACTIVITY_ID_ALREADY_IN_USE"
    if len(batch.run.activities) >= batch.service.behaviour.open_activities:
        return "OPEN_ACTIVITIES_LIMIT_EXCEEDED"
    return batch.throttled("ACTIVITY_CREATION_RATE_EXCEEDED")


def start_clocks(service: Service, task: ActivityTask, *timeout_types: str) -> None:
    """Start these clocks afresh. Only the one that ends first needs a deadline."""
    due = task.due
    for timeout_type in timeout_types:
        due[timeout_type] = service.now + seconds(task.settings[TIMEOUTS[timeout_type]])
    first = min(due, key=due.__getitem__)
    withdraw(task.deadline)
    if due[first] != math.inf:
        task.deadline = service.at(due[first], partial(time_out, service, task, first))


def start(service: Service, task: ActivityTask, params: Wire) -> Wire:
    """Hand a task to a poll."""
    service.hand_out(task, "ActivityTaskStarted", params.get("identity"))
    task.run.latest_activity_started_id = task.started_id
    del task.due["SCHEDULE_TO_START"]
    start_clocks(service, task, "START_TO_CLOSE", "HEARTBEAT")
    response = {
        "taskToken": task.token,
        "activityId": task.settings["activityId"],
        "startedEventId": task.started_id,
        "workflowExecution": task.run.execution,
        "activityType": task.settings["activityType"],
    }
    if "input" in task.settings:
        response["input"] = task.settings["input"]
    return response


def _end(service: Service, task: ActivityTask, attributes: Wire) -> Wire:
    """Forget a task, and return the attributes of its closing event."""
    service.retire(task)
    del task.run.activities[task.settings["activityId"]]
    attributes["scheduledEventId"] = task.scheduled_id
    attributes["startedEventId"] = task.started_id
    return attributes


def time_out(service: Service, task: ActivityTask, timeout_type: str) -> None:
    """End a task whose clock has run out."""
    attributes = {"timeoutType": timeout_type}
    if task.details is not None:
        attributes["details"] = task.details
    notify(service, task.run, "ActivityTaskTimedOut", _end(service, task, attributes))


def heartbeat(service: Service, params: Wire) -> Wire:
    """RecordActivityTaskHeartbeat."""
    task = service.started_task(params["taskToken"], ActivityTask)
    service.throttle("RecordActivityTaskHeartbeat", task.run)
    task.details = params.get("details")
    start_clocks(service, task, "HEARTBEAT")
    return {"cancelRequested": bool(task.cancel_requested_id)}


def respond_completed(service: Service, params: Wire) -> None:
    """RespondActivityTaskCompleted."""
    task = service.started_task(params["taskToken"], ActivityTask)
    notify(service, task.run, "ActivityTaskCompleted", _end(service, task, pick(params, "result")))


def respond_failed(service: Service, params: Wire) -> None:
    """RespondActivityTaskFailed."""
    task = service.started_task(params["taskToken"], ActivityTask)
    notify(service, task.run, "ActivityTaskFailed", _end(service, task, pick(params, "reason", "details")))


def respond_canceled(service: Service, params: Wire) -> None:
    """RespondActivityTaskCanceled."""
    task = service.started_task(params["taskToken"], ActivityTask)
    if not task.cancel_requested_id and not service.behaviour.unrequested_cancel_accepted:
        raise invalid("Cancellation of this activity task was not requested")
    attributes = {**pick(params, "details"), "latestCancelRequestedEventId": task.cancel_requested_id}
    notify(service, task.run, "ActivityTaskCanceled", _end(service, task, attributes))


def request_cancel(batch: Batch, asked: Wire) -> None:
    """The RequestCancelActivityTask decision. A started activity hears of it only by heartbeat."""
    service, behaviour, named = batch.service, batch.service.behaviour, pick(asked, "activityId")
    task = batch.run.activities.get(asked["activityId"])
    if cause := batch.denied():
        return batch.fail(cause, named)
    if (
        task is None
        or (task.scheduled_id > batch.completed_id and not behaviour.cancel_sees_same_batch)
        or (task.cancel_requested_id and not behaviour.repeated_cancel_accepted)
    ):
        return batch.fail("ACTIVITY_ID_UNKNOWN", named)
    task.cancel_requested_id = batch.write("ActivityTaskCancelRequested", named)
    if not task.started_id:
        attributes = _end(service, task, {"latestCancelRequestedEventId": task.cancel_requested_id})
        write = partial(service.write, batch.run, "ActivityTaskCanceled", attributes)
        if behaviour.cancel_lands_in_place:
            write()
        else:
            batch.afterwards.append(write)
        batch.wakes |= "ActivityTaskCanceled" not in behaviour.silent_events
