"""What the local SWF does where the real one's behaviour is a quota, or is not known."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Literal, get_args, get_origin

from swfkit.local import quotas
from swfkit.local.quotas import Rate
from swfkit.protocol import limits


@dataclass(frozen=True, kw_only=True)
class Behaviour:
    """Switches and quotas. Each default is what recordings show or, failing that, what AWS documents."""

    # Polls and pages
    poll_seconds: float = limits.POLL_SECONDS
    """How long a poll with no task is held."""
    empty_poll: Literal["no_token", "empty_token"] = "no_token"
    """Whether an empty poll leaves `taskToken` out or sends an empty one."""
    dead_polls_take_tasks: bool = False
    """A poll whose client has gone can still be handed a task, which is then lost."""
    page_size: int = limits.PAGE
    """The most items in a page, whatever was asked for."""
    pages_outlive_task: bool = True
    """Further pages of a decision task can be read after it has closed."""
    trim: Literal["event_id", "timestamp", "latest_started", "ignored"] = "event_id"
    """Where `startAtPreviousStartedEvent` cuts: at that event, at the first event with its timestamp,
    at the last DecisionTaskStarted even if that task timed out, or nowhere."""
    history_lag: int = 0
    """How many of the newest events the first GetWorkflowExecutionHistory after a change misses."""
    listing_lag_seconds: float = 0
    """How long a start or close takes to reach the lists and counts of runs."""

    # Decision tasks and task list overrides
    writes_none_timeout: bool = True
    """DecisionTaskScheduled says `scheduleToStartTimeout: NONE` instead of leaving it out."""
    timeout_reuses_scheduled_task: bool = True
    """A timed-out decision task writes no DecisionTaskScheduled if one is pending."""
    honours_overrides: bool = True
    """`RespondDecisionTaskCompleted.taskList` has an effect."""
    override_moves_scheduled_task: bool = False
    """An override also applies to the task that was scheduled before the response."""
    override_survives_omission: bool = True
    """A temporary override outlasts a response that does not repeat it."""
    override_survives_continue_as_new: bool = False
    """The next run inherits a temporary override."""
    permanent_override_is_original: bool = True
    """A lapsed temporary override falls back to the last permanent one, not to the run's first list."""
    override_times_out_while_busy: bool = False
    """A task's schedule-to-start clock runs while it waits for the run's open task."""

    # Closing a run
    activity_start_blocks_close: bool = False
    """An ActivityTaskStarted that the decider has not seen is enough for UNHANDLED_DECISION."""
    same_batch_blocks_close: bool = True
    """A failed decision or a cancelled activity earlier in the response gives UNHANDLED_DECISION."""
    deliveries_survive_close: bool = True
    """Child starts, signals and cancel requests that are sent with a close are carried out."""
    child_policy_on_any_close: bool = False
    """The child policy applies to every close, not only to termination and timeout."""

    # Cancelling activities
    cancel_lands_in_place: bool = True
    """An unstarted activity's ActivityTaskCanceled follows the request, not the whole response."""
    cancel_sees_same_batch: bool = True
    """An activity can be cancelled by the response that schedules it."""
    repeated_cancel_accepted: bool = True
    """A second cancel request is recorded, instead of failing with ACTIVITY_ID_UNKNOWN."""
    unrequested_cancel_accepted: bool = True
    """RespondActivityTaskCanceled works without a cancel request."""

    # Other runs and Lambda
    delivery_seconds: float = 0
    """How long anything takes to pass from one run to another, or to Lambda."""
    continued_child_run_id: Literal["last", "first"] = "last"
    """Which run the parent's closing event names when a child has continued as new."""
    external_refusal_follows_initiated: bool = False
    """A throttled or denied signal or cancel request writes its Initiated event before it fails."""
    lambda_without_role: Literal["start_fails", "schedule_fails"] = "start_fails"
    """Which event reports a run's missing `lambdaRole`."""
    silent_events: frozenset[str] = frozenset()
    """Event types that schedule no decision task, although they are presumed to."""

    # Validation and permissions
    length_unit: Literal["utf16", "utf8", "code_points"] = "utf16"
    """What a field's maximum length counts."""
    strict_ids: bool = False
    """Workflow and timer ids may not hold `:` or `/`, as documented."""
    denied: frozenset[str] = frozenset()
    """Operations and decision types that IAM refuses."""

    # Quotas
    history_limit: int = limits.HISTORY_EVENTS
    """A run is terminated once its history has this many events."""
    open_activities: int = limits.OPEN_PER_KIND
    open_timers: int = limits.OPEN_PER_KIND
    open_children: int = limits.OPEN_PER_KIND
    open_lambdas: int = limits.OPEN_PER_KIND
    open_runs: int = quotas.OPEN_RUNS_PER_DOMAIN
    pollers_per_task_list: int = limits.POLLERS_PER_TASK_LIST
    decision_rates: Mapping[str, Rate] = field(default_factory=quotas.DECISION_RATES.copy, hash=False)
    """The account's bucket for each decision type. A type that is left out has no limit."""
    throttle_calls: bool = False
    """API calls spend from `call_rates`, and from their run's fixed buckets."""
    call_rates: Mapping[str, Rate] = field(default_factory=quotas.CALL_RATES.copy, hash=False)
    """The account's bucket for each operation. An operation that is left out has no limit."""

    def __post_init__(self) -> None:
        for name, choices in _choices().items():
            if getattr(self, name) not in choices:
                raise ValueError(f"Behaviour.{name} must be one of {choices}, not {getattr(self, name)!r}.")
        if not 1 <= self.page_size <= limits.PAGE:
            raise ValueError(f"Behaviour.page_size must be from 1 to {limits.PAGE}, not {self.page_size}.")
        for name in ("poll_seconds", "history_lag", "listing_lag_seconds", "delivery_seconds"):
            if not getattr(self, name) >= 0:
                raise ValueError(f"Behaviour.{name} must be 0 or more, not {getattr(self, name)}.")
        for name in ("decision_rates", "call_rates"):
            if strangers := getattr(self, name).keys() - _RATED[name]:
                raise ValueError(f"Behaviour.{name} has no {sorted(strangers)}; use {sorted(_RATED[name])}.")

    @classmethod
    def variants(cls) -> dict[str, "Behaviour"]:
        """The default, and each plausible alternative to it that a correct decider survives, by name."""
        return {name: cls(**switches) for name, switches in _VARIANTS.items()}


@cache
def _choices() -> dict[str, tuple[str, ...]]:
    origins: dict[str, object] = {each.name: get_origin(each.type) for each in fields(Behaviour)}
    return {each.name: get_args(each.type) for each in fields(Behaviour) if origins[each.name] is Literal}


_RATED = {
    "call_rates": set(quotas.CALL_RATES),
    "decision_rates": {*quotas.DECISION_RATES, "ContinueAsNewWorkflowExecution", "ScheduleLambdaFunction"},
}

_VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "empty_token": {"empty_poll": "empty_token"},
    "dead_polls_take_tasks": {"dead_polls_take_tasks": True},
    "short_pages": {"page_size": 7, "pages_outlive_task": False},
    "trim_by_timestamp": {"trim": "timestamp"},
    "trim_at_latest_started": {"trim": "latest_started"},
    "trim_ignored": {"trim": "ignored"},
    "lagging_history": {"history_lag": 3},
    "no_none_timeout": {"writes_none_timeout": False},
    "timeout_schedules_again": {"timeout_reuses_scheduled_task": False},
    "overrides_ignored": {"honours_overrides": False},
    "override_moves_scheduled_task": {"override_moves_scheduled_task": True},
    "override_lapses_when_omitted": {"override_survives_omission": False},
    "override_survives_continue_as_new": {"override_survives_continue_as_new": True},
    "original_list_is_the_first": {"permanent_override_is_original": False},
    "override_times_out_while_busy": {"override_times_out_while_busy": True},
    "activity_start_blocks_close": {"activity_start_blocks_close": True},
    "same_batch_allows_close": {"same_batch_blocks_close": False},
    "close_drops_deliveries": {"deliveries_survive_close": False},
    "child_policy_on_any_close": {"child_policy_on_any_close": True},
    "cancel_lands_after_batch": {"cancel_lands_in_place": False},
    "cancel_misses_same_batch": {"cancel_sees_same_batch": False},
    "repeated_cancel_refused": {"repeated_cancel_accepted": False},
    "unrequested_cancel_refused": {"unrequested_cancel_accepted": False},
    "slow_deliveries": {"delivery_seconds": 0.05},
    "parent_sees_first_run_id": {"continued_child_run_id": "first"},
    "lambda_schedule_fails": {"lambda_without_role": "schedule_fails"},
    "strict_validation": {"length_unit": "utf8", "strict_ids": True},
    # Timers keep their real rate: they are how a decider waits for the other buckets to refill.
    "low_rates": {
        "decision_rates": dict.fromkeys(_RATED["decision_rates"], Rate(5, 50))
        | {"StartTimer": quotas.DECISION_RATES["StartTimer"]},
        "external_refusal_follows_initiated": True,
    },
}
