"""A run's decision tasks: scheduling, handing out, paging, timeouts and task list overrides.

A run has at most one started task and one scheduled task. The scheduled one is written to the
history at once, but reaches its task list only when the started one has closed.
"""

from bisect import bisect_left
from functools import partial
from operator import itemgetter

from swfkit.local.faults import unknown
from swfkit.local.paging import page_size
from swfkit.local.service import Service, seconds
from swfkit.local.state import DecisionTask, Override, Run, Wire


def notify(service: Service, run: Run, event_type: str, attributes: Wire) -> int:
    """Write an event that the decider must hear of, and return its id."""
    event_id = service.write(run, event_type, attributes)
    if event_type not in service.behaviour.silent_events:
        wake(service, run)
    return event_id


def wake(service: Service, run: Run) -> None:
    """Schedule a decision task, unless one is scheduled already."""
    if run.scheduled_task is not None:
        return
    task_list, timeout = run.override or (run.task_list, None)
    attributes = {
        "taskList": {"name": task_list},
        "startToCloseTimeout": run.settings["taskStartToCloseTimeout"],
    }
    if timeout or service.behaviour.writes_none_timeout:
        attributes["scheduleToStartTimeout"] = timeout or "NONE"
    if priority := run.settings.get("taskPriority"):
        attributes["taskPriority"] = priority
    scheduled_id = service.write(run, "DecisionTaskScheduled", attributes)
    task = DecisionTask(run, scheduled_id, task_list, int(priority or 0), schedule_to_start=timeout)
    run.scheduled_task = task
    if run.started_task is None:
        release(service, task)
    elif service.behaviour.override_times_out_while_busy:
        _start_queue_clock(service, task)


def release(service: Service, task: DecisionTask) -> None:
    """Let pollers have a scheduled task."""
    service.offer(task)
    if task.deadline is None:
        _start_queue_clock(service, task)


def _start_queue_clock(service: Service, task: DecisionTask) -> None:
    if task.schedule_to_start:
        task.deadline = service.after(seconds(task.schedule_to_start), partial(time_out, service, task))


def _redirect(service: Service, task: DecisionTask) -> None:
    service.retire(task)
    task.deadline = None
    task.task_list, task.schedule_to_start = task.run.override or (task.run.task_list, None)


def start(service: Service, task: DecisionTask, params: Wire) -> Wire:
    """Hand a task to a poll."""
    run = task.run
    service.hand_out(task, "DecisionTaskStarted", params.get("identity"))
    run.scheduled_task, run.started_task = None, task
    timeout = seconds(run.settings["taskStartToCloseTimeout"])
    task.deadline = service.after(timeout, partial(time_out, service, task))
    low = _cut(service, run) if params.get("startAtPreviousStartedEvent") else 0
    ids = [task.scheduled_id, task.started_id, run.previous_started_id]
    return _page(service, params, run, task.token, ids, low, task.started_id)


def _cut(service: Service, run: Run) -> int:
    """How many old events `startAtPreviousStartedEvent` leaves out."""
    trim = service.behaviour.trim
    first_id = run.latest_started_id if trim == "latest_started" else run.previous_started_id
    if trim == "ignored" or not first_id:
        return 0
    if trim == "timestamp":
        timestamp = itemgetter("eventTimestamp")
        return bisect_left(run.events, timestamp(run.events[first_id - 1]), key=timestamp)
    return first_id - 1


def next_page(service: Service, params: Wire) -> Wire:
    """PollForDecisionTask with a page token, which claims no task."""
    serial, ids, low, high = service.tokens.page(params["nextPageToken"], _query(params), service.now)
    run = service.runs.get(serial)
    if run is None:
        raise unknown("execution")
    token = service.tokens.for_task("decision", serial, ids[0])
    if not service.behaviour.pages_outlive_task:
        service.started_task(token, DecisionTask)
    return _page(service, params, run, token, ids, low, high)


def _query(params: Wire) -> tuple[object, ...]:
    flags = bool(params.get("reverseOrder")), bool(params.get("startAtPreviousStartedEvent"))
    return "decision task", params["domain"], params["taskList"]["name"], flags


def _page(
    service: Service, params: Wire, run: Run, token: str | None, ids: list[int], low: int, high: int
) -> Wire:
    """The next page of `run.events[low:high]`. `ids` are the scheduled, started and previous started ids."""
    size = page_size(service, params)
    if params.get("reverseOrder"):
        events = run.events[max(low, high - size) : high][::-1]
        high -= size
    else:
        events = run.events[low : min(high, low + size)]
        low += size
    response = {
        "taskToken": token,
        "startedEventId": ids[1],
        "previousStartedEventId": ids[2],
        "workflowExecution": run.execution,
        "workflowType": run.settings["workflowType"],
        "events": events,
    }
    if low < high:
        cursor = [run.serial, ids, low, high]
        response["nextPageToken"] = service.tokens.for_page(_query(params), service.now, cursor)
    return response


def complete(service: Service, task: DecisionTask, params: Wire) -> int:
    """Close a started task with a response, and return the id of DecisionTaskCompleted."""
    run, behaviour = task.run, service.behaviour
    service.retire(task)
    run.started_task = None
    run.previous_started_id = run.latest_started_id = task.started_id
    attributes: Wire = {"scheduledEventId": task.scheduled_id, "startedEventId": task.started_id}
    if params.get("executionContext") is not None:
        run.execution_context = attributes["executionContext"] = params["executionContext"]

    before = run.override, run.task_list
    if params.get("taskList") and behaviour.honours_overrides:
        override = Override(params["taskList"]["name"], params.get("taskListScheduleToStartTimeout") or None)
        attributes["taskList"] = {"name": override.task_list}
        if override.timeout:
            attributes["taskListScheduleToStartTimeout"] = override.timeout
        if override.timeout or not behaviour.permanent_override_is_original:
            run.override = override
        else:
            run.override, run.task_list = None, override.task_list
    elif not behaviour.override_survives_omission:
        _drop_temporary_override(run)
    moved = behaviour.override_moves_scheduled_task and before != (run.override, run.task_list)
    if run.scheduled_task and moved:
        _redirect(service, run.scheduled_task)
    return service.write(run, "DecisionTaskCompleted", attributes)


def _drop_temporary_override(run: Run) -> bool:
    if run.override and run.override.timeout:
        run.override = None
        return True
    return False


def time_out(service: Service, task: DecisionTask) -> None:
    """End a task that was not started, or not answered, in time. Another takes its place."""
    run = task.run
    service.retire(task)
    attributes = {
        "timeoutType": "START_TO_CLOSE" if task.started_id else "SCHEDULE_TO_START",
        "scheduledEventId": task.scheduled_id,
        "startedEventId": task.started_id,
    }
    service.write(run, "DecisionTaskTimedOut", attributes)
    dropped = _drop_temporary_override(run)
    if task.started_id:
        run.started_task, run.latest_started_id = None, task.started_id
    else:
        run.scheduled_task = None

    waiting = run.scheduled_task
    if waiting and service.behaviour.timeout_reuses_scheduled_task:
        if dropped:
            _redirect(service, waiting)
        release(service, waiting)
        return
    if waiting:
        service.retire(waiting)
        run.scheduled_task = None
    wake(service, run)
