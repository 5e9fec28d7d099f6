"""The quotas that only the service needs to know, and the token buckets that enforce its rates."""

from collections.abc import Hashable
from typing import NamedTuple

DOMAINS = 100
TYPES_PER_KIND = 10_000
TAGS_PER_DOMAIN = 50
OPEN_RUNS_PER_DOMAIN = 100_000
RETENTION_DAYS = 90
PAGE_TOKEN_SECONDS = 86_400


class Rate(NamedTuple):
    """A token bucket: how many tokens it holds, and how many it regains each second."""

    burst: float
    per_second: float


def _each(burst: int, per_second: int, names: str) -> dict[str, Rate]:
    return dict.fromkeys(names.split(), Rate(burst, per_second))


CALL_RATES = {
    **_each(2000, 200, "PollForActivityTask PollForDecisionTask StartWorkflowExecution"),
    **_each(2000, 200, "RespondActivityTaskCanceled RespondActivityTaskCompleted"),
    **_each(2000, 200, "RespondActivityTaskFailed RespondDecisionTaskCompleted"),
    **_each(2000, 160, "RecordActivityTaskHeartbeat"),
    **_each(2000, 60, "GetWorkflowExecutionHistory TerminateWorkflowExecution"),
    **_each(2000, 30, "SignalWorkflowExecution RequestCancelWorkflowExecution"),
    **_each(2000, 6, "DescribeWorkflowExecution DescribeWorkflowType DescribeActivityType"),
    **_each(2000, 6, "CountOpenWorkflowExecutions CountClosedWorkflowExecutions"),
    **_each(200, 60, "RegisterWorkflowType RegisterActivityType"),
    **_each(200, 48, "ListOpenWorkflowExecutions"),
    **_each(200, 6, "ListClosedWorkflowExecutions ListWorkflowTypes ListActivityTypes DescribeDomain"),
    **_each(200, 6, "CountPendingActivityTasks CountPendingDecisionTasks"),
    **_each(200, 6, "DeprecateWorkflowType UndeprecateWorkflowType DeleteWorkflowType"),
    **_each(200, 6, "DeprecateActivityType UndeprecateActivityType DeleteActivityType"),
    **_each(100, 6, "RegisterDomain DeprecateDomain UndeprecateDomain ListDomains"),
    **_each(50, 30, "TagResource UntagResource ListTagsForResource"),
}
CALL_RATES_PER_RUN = {
    **_each(400, 200, "GetWorkflowExecutionHistory"),
    **_each(200, 200, "RequestCancelWorkflowExecution"),
    **_each(1000, 1000, "SignalWorkflowExecution RecordActivityTaskHeartbeat"),
}
DECISION_RATES = {
    **_each(1000, 200, "ScheduleActivityTask"),
    **_each(2000, 200, "StartTimer"),
    **_each(1200, 120, "SignalExternalWorkflowExecution RequestCancelExternalWorkflowExecution"),
    **_each(500, 12, "StartChildWorkflowExecution"),
}


class Buckets(dict[Hashable, tuple[float, float]]):
    """The tokens left in each bucket, and when they were counted. An unused bucket is full."""

    __slots__ = ()

    def take(self, name: Hashable, rate: Rate | None, now: float) -> bool:
        """Spend a token, if there is one. No rate means no limit."""
        if rate is None:
            return True
        burst, per_second = rate
        tokens, counted = self.get(name) or (burst, now)
        # Differences of epoch floats are inexact; the service's time is whole milliseconds.
        tokens = min(burst, tokens + round((now - counted) * 1000) * per_second / 1000)
        if tokens < 1:
            return False
        self[name] = tokens - 1, now
        return True
