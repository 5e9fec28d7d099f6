"""Reading runs: history, description, lists and counts.

Each run is filed, in time order, under every filter that can select it. A list or a count is then two
bisections, however many runs are stored.
"""

import math
from bisect import bisect_left, insort
from collections.abc import Callable
from functools import partial

from swfkit.local.batch import pick
from swfkit.local.faults import invalid
from swfkit.local.paging import page
from swfkit.local.service import Service
from swfkit.local.state import Run, Wire, present

_TIME_FILTERS = ("startTimeFilter", "closeTimeFilter")
_FILTERS = {
    "executionFilter": ("workflowId",),
    "typeFilter": ("name", "version"),
    "tagFilter": ("tag",),
    "closeStatusFilter": ("status",),
}


def _places(run: Run, closed: bool) -> list[tuple[tuple[str, ...], float]]:
    """The listings that hold a run, and its time in each."""
    name = run.workflow_type
    filters: list[tuple[str, ...]] = [
        (),
        ("executionFilter", run.workflow_id),
        ("typeFilter", name),
        ("typeFilter", name, run.version),
    ]
    if "tagList" in run.settings:
        filters += {("tagFilter", tag) for tag in run.settings["tagList"]}
    if not closed:
        return [(("open", *each), run.started) for each in filters]
    filters.append(("closeStatusFilter", str(run.close_status)))
    times = zip(_TIME_FILTERS, (run.started, run.closed), strict=True)
    return [((order, *each), time) for order, time in times for each in filters]


def _file(run: Run, closed: bool) -> None:
    for key, time in _places(run, closed):
        insort(run.home.listings.setdefault(key, []), (time, run.serial, run))


def _unfile(run: Run, closed: bool) -> None:
    for key, time in _places(run, closed):
        listing = run.home.listings[key]
        del listing[bisect_left(listing, (time, run.serial))]
        if not listing:
            del run.home.listings[key]


def _eventually(service: Service, change: Callable[[Run, bool], None], run: Run, closed: bool) -> None:
    # The lag may be switched off while changes are on their way, and they must keep their order.
    due = max(service.now + service.behaviour.listing_lag_seconds, service.listings_settled)
    if service.behaviour.listing_lag_seconds or service.listings_settled >= service.now:
        service.listings_settled = service.at(due, partial(change, run, closed), housekeeping=True)[0]
    else:
        change(run, closed)


def opened(service: Service, run: Run) -> None:
    """List a new run."""
    _eventually(service, _file, run, False)


def closed(service: Service, run: Run) -> None:
    """Move a run from the open lists to the closed ones."""
    _eventually(service, _unfile, run, False)
    _eventually(service, _file, run, True)


def expired(service: Service, run: Run) -> None:
    """Stop listing a closed run."""
    _eventually(service, _unfile, run, True)


def _select(
    service: Service, params: Wire, closed: bool
) -> tuple[tuple[str, ...], list[tuple[float, int, Run]], int, int]:
    """The key of the listing that a request asks for, the listing, and the range within its dates."""
    times = [name for name in (_TIME_FILTERS if closed else _TIME_FILTERS[:1]) if params.get(name)]
    if len(times) != 1:
        raise invalid("Exactly one of startTimeFilter and closeTimeFilter must be specified")
    filters = [name for name in _FILTERS if params.get(name) and (closed or name != "closeStatusFilter")]
    if len(filters) > 1:
        raise invalid(f"{' and '.join(filters)} are mutually exclusive")
    key: tuple[str, ...] = (times[0] if closed else "open",)
    for name in filters:
        first, *rest = (params[name].get(member) for member in _FILTERS[name])
        key += (name, first, *filter(None, rest))
    listing = service.domain(params["domain"]).listings.get(key, [])
    dates = params[times[0]]
    latest = math.inf if dates.get("latestDate") is None else dates["latestDate"]
    low = bisect_left(listing, (dates["oldestDate"],))
    return key, listing, low, bisect_left(listing, (latest, math.inf), low)


def list_runs(closed: bool, service: Service, params: Wire) -> Wire:
    """ListOpenWorkflowExecutions and ListClosedWorkflowExecutions."""
    key, listing, low, high = _select(service, params, closed)
    query = params["domain"], key
    served, more = page(
        service, params, query, listing, lambda item: [item[0], item[1]], within=(low, high), descending=True
    )
    return {"executionInfos": [_info(run, closed) for _, _, run in served], **more}


def count_runs(closed: bool, service: Service, params: Wire) -> Wire:
    """CountOpenWorkflowExecutions and CountClosedWorkflowExecutions."""
    _, _, low, high = _select(service, params, closed)
    return {"count": high - low, "truncated": False}


def _info(run: Run, closed: bool) -> Wire:
    info = {
        "execution": run.execution,
        "startTimestamp": run.started,
        "executionStatus": "CLOSED" if closed else "OPEN",
        "cancelRequested": run.cancel_requested,
        **pick(run.settings, "workflowType", "tagList"),
    }
    if closed:
        info |= {"closeTimestamp": run.closed, "closeStatus": run.close_status}
    if run.link:
        info["parent"] = run.link.parent.execution
    return info


def _addressed(service: Service, params: Wire) -> Run:
    execution = params["execution"]
    return service.stored_run(params["domain"], execution["workflowId"], execution["runId"])


def describe(service: Service, params: Wire) -> Wire:
    """DescribeWorkflowExecution. A closed run goes on counting what was open when it closed."""
    run = _addressed(service, params)
    timeouts = "taskStartToCloseTimeout", "executionStartToCloseTimeout"
    return present(
        {
            "executionInfo": _info(run, not run.is_open),
            "executionConfiguration": pick(
                run.settings, *timeouts, "taskList", "taskPriority", "childPolicy", "lambdaRole"
            ),
            "openCounts": {
                "openActivityTasks": len(run.activities),
                "openDecisionTasks": int(bool(run.scheduled_task or run.started_task)),
                "openTimers": len(run.timers),
                "openChildWorkflowExecutions": len(run.children),
                "openLambdaFunctions": len(run.lambdas),
            },
            "latestActivityTaskTimestamp": run.latest_activity_scheduled,
            "latestExecutionContext": run.execution_context,
        }
    )


def history(service: Service, params: Wire) -> Wire:
    """GetWorkflowExecutionHistory."""
    run = _addressed(service, params)
    service.throttle("GetWorkflowExecutionHistory", run)
    visible = len(run.events)
    if not params.get("nextPageToken"):
        visible = max(visible - service.behaviour.history_lag, run.events_read, 1)
        run.events_read = len(run.events)
    query = "history", run.serial
    served, more = page(service, params, query, run.events, lambda e: [e["eventId"]], within=(0, visible))
    return {"events": served, **more}
