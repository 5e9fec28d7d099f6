"""The table of SWF's operations. Each takes a validated request, and refuses it before changing anything."""

from collections.abc import Callable
from functools import partial

from swfkit.local import activities, decisions, polls, registry, runs, visibility
from swfkit.local.service import Service
from swfkit.local.state import Wire

OPERATIONS: dict[str, Callable[[Service, Wire], Wire | None]] = {
    "RegisterDomain": registry.register_domain,
    "DescribeDomain": registry.describe_domain,
    "ListDomains": registry.list_domains,
    "DeprecateDomain": registry.deprecate_domain,
    "UndeprecateDomain": registry.undeprecate_domain,
    "TagResource": registry.tag_resource,
    "UntagResource": registry.untag_resource,
    "ListTagsForResource": registry.list_tags,
    "RegisterWorkflowType": partial(registry.register_type, "workflowType"),
    "DescribeWorkflowType": partial(registry.describe_type, "workflowType"),
    "ListWorkflowTypes": partial(registry.list_types, "workflowType"),
    "DeprecateWorkflowType": partial(registry.deprecate_type, "workflowType"),
    "UndeprecateWorkflowType": partial(registry.undeprecate_type, "workflowType"),
    "DeleteWorkflowType": partial(registry.delete_type, "workflowType"),
    "RegisterActivityType": partial(registry.register_type, "activityType"),
    "DescribeActivityType": partial(registry.describe_type, "activityType"),
    "ListActivityTypes": partial(registry.list_types, "activityType"),
    "DeprecateActivityType": partial(registry.deprecate_type, "activityType"),
    "UndeprecateActivityType": partial(registry.undeprecate_type, "activityType"),
    "DeleteActivityType": partial(registry.delete_type, "activityType"),
    "StartWorkflowExecution": runs.start,
    "SignalWorkflowExecution": runs.signal,
    "RequestCancelWorkflowExecution": runs.request_cancel,
    "TerminateWorkflowExecution": runs.terminate,
    "PollForDecisionTask": partial(polls.poll, "decision"),
    "CountPendingDecisionTasks": partial(polls.count_pending, "decision"),
    "RespondDecisionTaskCompleted": decisions.respond,
    "PollForActivityTask": partial(polls.poll, "activity"),
    "CountPendingActivityTasks": partial(polls.count_pending, "activity"),
    "RecordActivityTaskHeartbeat": activities.heartbeat,
    "RespondActivityTaskCompleted": activities.respond_completed,
    "RespondActivityTaskFailed": activities.respond_failed,
    "RespondActivityTaskCanceled": activities.respond_canceled,
    "DescribeWorkflowExecution": visibility.describe,
    "GetWorkflowExecutionHistory": visibility.history,
    "ListOpenWorkflowExecutions": partial(visibility.list_runs, False),
    "ListClosedWorkflowExecutions": partial(visibility.list_runs, True),
    "CountOpenWorkflowExecutions": partial(visibility.count_runs, False),
    "CountClosedWorkflowExecutions": partial(visibility.count_runs, True),
}
