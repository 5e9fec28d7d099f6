"""The answer of a decider that cannot go on.

SWF has no call that fails a decision task, and letting each one time out would fill the history within
days. So a stall is a void response, with one timer to try again.
"""

from collections.abc import Sequence

from swfkit.protocol import stored
from swfkit.protocol.events import Decision, Event, attributes
from swfkit.replay.commands.base import is_transient
from swfkit.replay.commands.timer import start_timer

_FIRST_WAIT = 5
_LONGEST_WAIT = 3_600


def void_response(events: Sequence[Event]) -> tuple[list[Decision], str | None]:
    """The timer, unless one is running, and the last published state as it was stored.

    This reads only events, since the replay may be broken or stuck. It needs no more than those
    since the last response that took effect with nothing refused.
    """
    stalls, fired, states = 0, set(), []
    running, denied, refused, newest = False, False, False, True
    for event in reversed(events):
        kind, facts = event["eventType"], attributes(event)
        refused = refused or (kind.endswith("Failed") and "cause" in facts)
        if kind == "TimerFired":
            fired.add(facts["timerId"])
        elif kind == "TimerStarted" and facts["timerId"].startswith(stored.STALL_TIMER):
            stalls += 1
            running = running or facts["timerId"] not in fired
        elif kind == "StartTimerFailed" and newest:
            # Each refused timer brings another task at once. Only `swfkit resume` can wake this run.
            denied = denied or facts.get("cause") == "OPERATION_NOT_PERMITTED"
        elif kind == "DecisionTaskCompleted":
            newest = False
            context = stored.read_context(facts.get("executionContext"))
            if context and not stored.is_void(context, event["eventId"]):
                states.append(context.state)
                if not refused:
                    break
            refused = False
    wait = min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** min(stalls, 20))
    timer = start_timer(f"{stored.STALL_TIMER}{events[-1]['eventId']}", wait)
    return [] if running or denied else [timer], next(iter(states), None)


def own_timer_refused(events: Sequence[Event]) -> bool:
    """Whether SWF refused the last response's wake or stall timer for a rate, which brings a task at once."""
    for event in reversed(events):
        if event["eventType"] == "DecisionTaskCompleted":
            break
        if event["eventType"] == "StartTimerFailed":
            facts = attributes(event)
            if facts["timerId"].startswith(stored.RESERVED) and is_transient(facts.get("cause", "")):
                return True
    return False
