"""Polls, and how the held ones meet their tasks."""

import asyncio
from functools import partial

from swfkit.local import activities, decision_tasks
from swfkit.local.faults import Fault
from swfkit.local.heap import withdraw
from swfkit.local.service import Service
from swfkit.local.state import ActivityTask, DecisionTask, Poll, Task, TaskKind, TaskListKey, Wire

KINDS: dict[str, TaskKind] = {"PollForDecisionTask": "decision", "PollForActivityTask": "activity"}


def _key(kind: TaskKind, service: Service, params: Wire) -> TaskListKey:
    return kind, service.domain(params["domain"]).name, params["taskList"]["name"]


def _empty(kind: TaskKind, service: Service) -> Wire:
    response: Wire = {"startedEventId": 0}
    if kind == "decision":
        response["previousStartedEventId"] = 0
    if service.behaviour.empty_poll == "empty_token":
        response["taskToken"] = ""
    return response


def start(service: Service, task: Task, params: Wire) -> Wire:
    """Hand a task to a poll."""
    if isinstance(task, ActivityTask):
        return activities.start(service, task, params)
    assert isinstance(task, DecisionTask)
    return decision_tasks.start(service, task, params)


def poll(kind: TaskKind, service: Service, params: Wire) -> Wire:
    """PollForDecisionTask and PollForActivityTask, without the wait."""
    task_list = service.task_lists.get(_key(kind, service, params))
    if kind == "decision" and params.get("nextPageToken"):
        return decision_tasks.next_page(service, params)
    first = task_list.tasks.first() if task_list else None
    return start(service, first[2], params) if first else _empty(kind, service)


def count_pending(kind: TaskKind, service: Service, params: Wire) -> Wire:
    """CountPendingDecisionTasks and CountPendingActivityTasks."""
    task_list = service.task_lists.get(_key(kind, service, params))
    return {"count": task_list.tasks.size if task_list else 0, "truncated": False}


def hold(kind: TaskKind, service: Service, params: Wire) -> Poll:
    """Keep a poll open until a task comes or its time is up."""
    key = _key(kind, service, params)
    task_list = service.task_list(key)
    if len(task_list.polls) >= service.behaviour.pollers_per_task_list:
        service.prune(key)
        raise Fault("LimitExceededFault", "Limit on maximum concurrent poll requests per task list reached")
    held = Poll(key, params, asyncio.get_running_loop().create_future())
    task_list.polls[held] = None
    service.waiting_polls += 1
    held.deadline = service.after(
        service.behaviour.poll_seconds, partial(end, service, held), housekeeping=True
    )
    if task_list.tasks.size:
        service.stirred[key] = None
    return held


def end(service: Service, held: Poll, task: Task | None = None) -> None:
    """Answer a poll, if it is still held."""
    task_list = service.task_lists.get(held.key)
    if task_list is None or held not in task_list.polls:
        return
    del task_list.polls[held]
    service.waiting_polls -= 1
    withdraw(held.deadline)
    service.prune(held.key)
    response = start(service, task, held.params) if task else _empty(held.key[0], service)
    if not held.answer.done():
        held.answer.set_result(response)


def match(service: Service) -> None:
    """Give waiting tasks to waiting polls, oldest poll first."""
    stirred, service.stirred = service.stirred, {}
    for key in stirred:
        task_list = service.task_lists.get(key)
        while task_list and task_list.polls and (first := task_list.tasks.first()):
            held = next(iter(task_list.polls))
            gone = held.answer.cancelled() and not service.behaviour.dead_polls_take_tasks
            end(service, held, None if gone else first[2])
