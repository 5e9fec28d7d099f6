"""The answer of a decider that cannot go on.

SWF has no call that fails a decision task, and letting each one time out would fill the history within
days. So a stall is a void response, with one timer to try again.
"""

from collections.abc import Sequence

from swfkit.protocol import stored
from swfkit.protocol.events import Decision, Event, attributes
from swfkit.replay.commands.timer import start_timer

_FIRST_WAIT = 5
_LONGEST_WAIT = 3_600


def void_response(events: Sequence[Event]) -> tuple[list[Decision], str | None]:
    """The timer, unless one is running, and the last published state as it was stored.

    This reads only events, since the replay may be broken or stuck. It needs no more than those
    since the last response that was not void.
    """
    stalls, fired, running, denied, newest, state = 0, set(), False, False, True, None
    for event in reversed(events):
        kind, facts = event["eventType"], attributes(event)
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
            if context and not context.status:
                state = context.state
                break
    wait = min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** min(stalls, 20))
    timer = start_timer(f"{stored.STALL_TIMER}{events[-1]['eventId']}", wait)
    return [] if running or denied else [timer], state
