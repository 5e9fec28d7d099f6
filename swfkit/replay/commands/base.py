"""What all commands share: a place in the outbox, and a handle with the cancellation rules."""

from __future__ import annotations

import asyncio
import sys
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from swfkit.definitions.handles import Handle
from swfkit.definitions.options import Cancellation
from swfkit.protocol.events import Decision, decision
from swfkit.protocol.stored import REFUSED_MARKER
from swfkit.replay import cancelling
from swfkit.replay.frames import Site, calling_site
from swfkit.replay.outbox import Quota

if TYPE_CHECKING:
    from swfkit.replay.execution import Execution

Attributes: TypeAlias = dict[str, Any]

TOO_LARGE = "PAYLOAD_TOO_LARGE"
"""swfkit's own cause of refusal, recorded by a marker in the decision's place."""


def is_transient(cause: str) -> bool:
    """Whether SWF refused a decision for a rate or a quota, and so may accept it later."""
    return cause.endswith(("_RATE_EXCEEDED", "_LIMIT_EXCEEDED"))


class Entry:
    """One decision that has to appear in history."""

    quota: ClassVar[Quota]
    can_fail: ClassVar[bool] = False
    """Whether workflow code can be told of a refusal. If not, the decision is sent until it is accepted."""
    foreign = False
    queued = False
    site: Site | None = None
    run: Execution
    id: str
    rank: tuple[float, int]

    def describe(self) -> str:
        """What the code did, to follow "the code now"."""
        raise NotImplementedError

    def decision(self, headers: dict[str, str]) -> Decision:
        """The decision to send."""
        raise NotImplementedError

    def instead(self, problem: str) -> Decision | None:
        """What to send if the payload is too large. With None, the run stalls."""
        return None

    def difference(self, recorded: Attributes) -> str | None:
        """How the recorded decision with this id differs, if it does in a way that matters."""
        return None

    def accepted(self, event_id: int, recorded: Attributes) -> None:
        """History shows the decision."""

    def refused(self, cause: str, message: str) -> None:
        """SWF did not carry out the decision."""
        self.run.outbox.put_back(self)


class Command(Entry):
    """An entry whose outcome workflow code can await."""

    can_fail = True
    handle_type: ClassVar[type[Handle[Any]]] = Handle
    cancel_requested = False
    cancellation: Cancellation = "wait"
    returns_nothing = True
    local = False
    in_doubt = False
    """A try has timed out while it was running, so it may have taken effect."""

    def __init__(self, run: Execution, kind: str, label: str, own_id: str | None = None) -> None:
        path = run.loop.path()
        self.run = run
        self.path_id = f"{label}-{path.next(kind)}"
        self.id = self.call = own_id or self.path_id
        if self.call in run.commands:
            raise ValueError(f"The id {self.call!r} is in use by a command that has not finished.")
        self.site = calling_site(3) or path.site
        self.handle = self.handle_type(loop=run.loop)
        self.handle.command = self
        run.commands[self.call] = self
        self._scopes = path.scopes
        for scope in self._scopes:
            scope.commands[self] = None
        run.suspects.note_handling()

    def instead(self, problem: str) -> Decision:
        return decision("RecordMarker", markerName=REFUSED_MARKER + self.id, details=problem)

    def accepted(self, event_id: int, recorded: Attributes) -> None:
        self.run.by_event[event_id] = self

    def on_event(self, kind: str, event: Attributes) -> None:
        """Take an event that names the one that `accepted` saw."""
        raise NotImplementedError

    def refused(self, cause: str, message: str) -> None:
        if self.cancel_requested and self.cancellation != "abandon":
            self.cancelled()
        elif is_transient(cause):
            self.run.outbox.put_back(self)
        else:
            self.refused_for_good(cause, message)

    def refused_for_good(self, cause: str, message: str) -> None:
        """Sending the same decision again cannot help."""
        raise NotImplementedError

    def request_cancel(self) -> None:
        """Ask for the work to stop, as far as the cancellation option says."""
        if self.run.loop.dead:
            asyncio.Future.cancel(self.handle)
            return
        cancelling.hold_gathers(canceller := sys._getframe(2))
        if cancelling.is_old_wait_for(canceller):
            cancelling.time_out_in_any_case(self.handle)
        if self.cancel_requested:
            return
        self.run.suspects.note_handling()
        self.cancel_requested = True
        if self.withdraw():
            self.cancelled()
            return
        if self.cancellation != "abandon":
            self.send_cancel()
        if self.cancellation != "wait":
            asyncio.Future.cancel(self.handle)

    def withdraw(self) -> bool:
        """Take the command back if nothing of it is in progress."""
        if not self.queued:
            return False
        self.run.outbox.remove(self)
        return True

    def send_cancel(self) -> None:
        """Ask SWF to stop the work, where it can."""

    def leave_behind(self) -> None:
        """The workflow, or a saga, has ended without this command's outcome."""
        if self.cancellation != "abandon":
            self.handle.cancel()

    def holds_close(self) -> bool:
        """Whether the run has to wait for another event of this command before it closes."""
        return self.cancellation == "wait"

    def complete(self, result: Any) -> None:
        """End with a result."""
        if self._end():
            self.handle.set_result(result)

    def fail(self, error: BaseException) -> None:
        """End with an error."""
        if self._end():
            self.handle.set_exception(error)

    def cancelled(self) -> None:
        """End without the work having been done."""
        self._end()
        asyncio.Future.cancel(self.handle)

    def _end(self) -> bool:
        del self.run.commands[self.call]
        for scope in self._scopes:
            del scope.commands[self]
        return not self.handle.done()


def typed_difference(
    definition: Any, input: str, recorded_type: Attributes, recorded: Attributes
) -> str | None:
    """Compare the type and input of an activity or child."""
    if recorded_type["name"] != definition.name or recorded_type["version"] != definition.version:
        return f"as version {definition.version!r}, not {recorded_type['version']!r}"
    if "cause" in recorded or definition.converter.same_input(recorded.get("input"), input):
        return None
    return "with other arguments"
