"""One response's decisions, while they are applied."""

from collections.abc import Callable
from dataclasses import dataclass, field

from swfkit.local.service import Service
from swfkit.local.state import Delivery, Run, Wire


@dataclass(slots=True)
class Batch:
    """SWF writes a response as one block, and schedules at most one decision task after it."""

    service: Service
    run: Run
    started_id: int
    completed_id: int
    decision_type: str = ""
    """The type of the decision in hand."""
    wakes: bool = False
    """The block holds something that the decider must hear of."""
    cancelled_timers: set[str] = field(default_factory=set)
    afterwards: list[Callable[[], object]] = field(default_factory=list)
    """What is written directly after the block."""
    deliveries: list[Delivery] = field(default_factory=list)

    def write(self, event_type: str, attributes: Wire) -> int:
        """Write the event of the decision in hand, and return its id."""
        attributes["decisionTaskCompletedEventId"] = self.completed_id
        return self.service.write(self.run, event_type, attributes)

    def fail(self, cause: str, attributes: Wire) -> None:
        """Fail the decision in hand. Later ones still apply."""
        event_type = f"{self.decision_type}Failed"
        self.write(event_type, {**attributes, "cause": cause})
        self.wakes |= event_type not in self.service.behaviour.silent_events

    def denied(self) -> str | None:
        """The cause, if IAM refuses the decision in hand."""
        return "OPERATION_NOT_PERMITTED" if self.decision_type in self.service.behaviour.denied else None

    def throttled(self, cause: str) -> str | None:
        """Spend a token on the decision in hand, or return `cause`. Ask last: a failure spends none."""
        service, name = self.service, self.decision_type
        rate = service.behaviour.decision_rates.get(name)
        return None if service.buckets.take(name, rate, service.now) else cause


def pick(members: Wire, *names: str) -> Wire:
    """Those of the named members that are set."""
    return {name: members[name] for name in names if members.get(name) is not None}
