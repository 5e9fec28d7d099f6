"""What is sent to an open run, and how its history shows that it arrived."""

import dataclasses
from collections.abc import Callable
from typing import Any

from swfkit.payloads.codecs import Codecs
from swfkit.protocol.events import Event, attributes


@dataclasses.dataclass(frozen=True)
class Message:
    """A signal, cancel request or termination."""

    operation: str
    members: dict[str, Any]
    recorded_as: Callable[[Event], bool]
    """Recognises the event that it leaves in a history."""
    repeatable: bool = True


def signal_message(name: str, text: str, *, repeatable: bool) -> Message:
    """The message that sends a signal whose `input` is ready."""

    def recorded_as(event: Event) -> bool:
        members = attributes(event)
        return event["eventType"] == "WorkflowExecutionSignaled" and (
            (members.get("signalName"), members.get("input", "")) == (name, text)
        )

    members = {"signalName": name, **({"input": text} if text else {})}
    return Message("SignalWorkflowExecution", members, recorded_as, repeatable)


async def encoded_signal(codecs: Codecs, name: str, text: str, *, foreign: bool) -> Message:
    """The message that sends a signal through the codecs. A `foreign` one has no id, so it is sent once."""
    text = await codecs.encode(text, f"The signal {name}", foreign=foreign)
    return signal_message(name, text, repeatable=not foreign)
