"""A run's signals, from their arrival until they are read or carried over."""

from __future__ import annotations

import asyncio
import dataclasses
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from swfkit.definitions.handles import Handle
from swfkit.definitions.signals import Channel, rejection
from swfkit.errors import PayloadError
from swfkit.payloads.envelopes import unseal
from swfkit.protocol import stored
from swfkit.protocol.events import Event, attributes
from swfkit.replay.commands.marker import Marker
from swfkit.workflow.runtime import is_continuing

if TYPE_CHECKING:
    from swfkit.replay.execution import Execution

T = TypeVar("T")


class Seen:
    """The ids of the signals that have arrived, so that a re-sent one is delivered once."""

    def __init__(self) -> None:
        self.times: dict[str, int] = {}

    def is_new(self, event: Event) -> bool:
        """Note a WorkflowExecutionSignaled event. False for a repeat."""
        signal = attributes(event)
        return self.note(signal["signalName"], signal.get("input", ""), event["eventTimestamp"])

    def note(self, name: str, text: str, timestamp: float) -> bool:
        """Note a signal. False for a repeat."""
        if (signal_id := unseal(text)[0]) is not None:
            if (key := f"{name}:{signal_id}") in self.times:
                return False
            self.times[key] = int(timestamp)
        return True

    def recent(self, now: float) -> dict[str, int]:
        """The ids that a sender might still send again."""
        chosen = [key for key in self.times if f":{stored.CHOSEN_ID}" in key][-stored.CHOSEN_MOST :]
        kept = dict.fromkeys(chosen, stored.CHOSEN_SECONDS)
        return {
            key: time
            for key, time in self.times.items()
            if now - time <= kept.get(key, stored.DEDUPE_SECONDS)
        }


@dataclasses.dataclass(slots=True)
class _Queue:
    unread: deque[tuple[int, str]] = dataclasses.field(default_factory=deque)
    """Order of arrival, and payload."""
    readers: dict[asyncio.Future[None], None] = dataclasses.field(default_factory=dict)
    watchers: dict[Handle[Any], Channel[Any]] = dataclasses.field(default_factory=dict)


class Inbox:
    """A signal leaves its queue only in the step that hands it to workflow code."""

    def __init__(self, run: Execution) -> None:
        self._run = run
        self._queues: dict[str, _Queue] = {}
        self._arrived = 0
        self._unanswered: dict[str, None] = {}
        self.ahead: dict[str, deque[Event]] | None = None
        """The undelivered signals of this activation, once `drain` has looked for them."""
        self._taken_early: set[int] = set()
        self.seen = Seen()
        self.skipped = 0
        """A bit for each signal that this activation cannot decode: from history, or collected for it."""
        self.frozen: list[asyncio.Future[None]] | None = None
        """Once the outcome is settled: the readers that are held up, since what they read could not count."""

    def _queue(self, name: str) -> _Queue:
        return self._queues.get(name) or self._queues.setdefault(name, _Queue())

    def load(self, carried: stored.Carried, now: float) -> None:
        """Take the signals that the run starts with."""
        self.seen.times.update(carried.seen)
        for name, text in carried.signals:
            self.seen.note(name, text, now)
            self.put(name, text)

    def on_event(self, event: Event) -> None:
        """WorkflowExecutionSignaled."""
        name = attributes(event)["signalName"]
        if event["eventId"] in self._taken_early:
            self._taken_early.remove(event["eventId"])
        elif not name.startswith(stored.RESERVED):
            if self.ahead and self.ahead.get(name):
                self.ahead[name].popleft()
            self._arrive(name, event)

    def _arrive(self, name: str, event: Event) -> None:
        if self.seen.is_new(event):
            self.put(name, attributes(event).get("input", ""))

    def put(self, name: str, text: str) -> None:
        """Queue a signal."""
        queue = self._queue(name)
        self._arrived += 1
        queue.unread.append((self._arrived, text))
        self._cancel_watchers(queue)
        self._wake_reader(queue)

    @staticmethod
    def _wake_reader(queue: _Queue) -> None:
        reader = next((reader for reader in queue.readers if not reader.done()), None)
        if reader and queue.unread:
            reader.set_result(None)

    def _take(self, channel: Channel[T], queue: _Queue) -> list[T]:
        order, text = queue.unread.popleft()
        request_id = unseal(text)[0] if channel.expects_reply else None
        if request_id is not None:
            self._unanswered[request_id] = None
        try:
            if self.skipped >> order & 1:
                raise PayloadError(f"Earlier code could not decode {channel!r}.")
            return [channel.decode(text)]
        except PayloadError as error:
            if not self._run.replaying:
                self.skipped |= 1 << order
            elif not self.skipped >> order & 1:
                self._run.stall(PayloadError(f"Earlier code has acted on this signal. {error}"))
            self._run.logger().error("Skipped an undecodable signal", signal=channel.name, error=str(error))
            if request_id is not None:
                self.reply(request_id, stored.dump(rejection(str(error))))
            return []

    def freeze(self) -> None:
        """From now on only clean-up reads signals, so that the rest are carried over or named as unread."""
        if self.frozen is None:
            self.frozen = []
            for task in self._run.loop.tasks:
                task.path.frozen = True

    def thaw(self) -> bool:
        """Undo `freeze`. True if a cancel request has arrived meanwhile."""
        held, self.frozen = self.frozen or [], None
        for reader in held:
            if not reader.done():
                reader.set_result(None)
        return self._queues.pop(stored.CANCEL_SIGNAL, None) is not None

    def is_frozen(self) -> bool:
        """Whether the running task may not read."""
        if self.frozen is None or (path := self._run.loop.path()).protected or not path.frozen:
            return False
        task: Any = asyncio.current_task()
        while task.parent and task.parent.path is path:  # Python 3.11's wait_for.
            task = task.parent
        return not (task.cancelling() or is_continuing() or task is self._run.loop.continuing)

    async def receive(self, channel: Channel[T]) -> T:
        """The next message, once there is one."""
        queue = self._queue(channel.name)
        while True:
            if self.frozen is not None and self.is_frozen():
                self._wake_reader(queue)
                self.frozen.append(held := self._run.loop.create_future())
                await held
            while queue.unread:
                for message in self._take(channel, queue):
                    self._wake_reader(queue)
                    return message
            reader = self._run.loop.create_future()
            queue.readers[reader] = None
            try:
                await reader
            except asyncio.CancelledError:
                self._wake_reader(queue)
                raise
            finally:
                del queue.readers[reader]

    def drain(self, channel: Channel[T]) -> list[T]:
        """Every message, those later in this activation included: the workflow may be about to close."""
        if self.is_frozen():
            return []
        if self.ahead is None:
            self.ahead = {}
            for event in self._run.undelivered:
                if event["eventType"] == "WorkflowExecutionSignaled":
                    self.ahead.setdefault(attributes(event)["signalName"], deque()).append(event)
        for event in self.ahead.pop(channel.name, ()):
            self._taken_early.add(event["eventId"])
            self._arrive(channel.name, event)
        queue = self._queue(channel.name)
        messages = []
        while queue.unread:
            messages += self._take(channel, queue)
        return messages

    def watch(self, channel: Channel[Any], handle: Handle[Any]) -> None:
        """Cancel `handle` when a message arrives."""
        queue = self._queue(channel.name)
        queue.watchers[handle] = channel
        handle.add_done_callback(lambda _: queue.watchers.pop(handle, None))
        if queue.unread:
            # When idle, so that one early signal reaches every handle that this step starts.
            self._run.condition(lambda: True).add_done_callback(lambda _: self._cancel_watchers(queue))

    def _cancel_watchers(self, queue: _Queue) -> None:
        while queue.unread and queue.watchers and not self._run.loop.dead:
            watching = {handle: channel for handle, channel in queue.watchers.items() if not handle.done()}
            if not watching:
                return
            oldest = queue.unread[0]
            if self._take(next(iter(watching.values())), queue):
                if queue.readers or self.frozen is not None:
                    queue.unread.appendleft(oldest)
                queue.watchers.clear()
                for handle in watching:
                    handle.cancel()

    def reply(self, request_id: str, details: str) -> None:
        """Answer a request."""
        if request_id not in self._unanswered:
            raise RuntimeError("This request has already been answered.")
        del self._unanswered[request_id]
        Marker(self._run, (stored.REPLY_MARKER + request_id)[:256], details)

    def reject_unanswered(self) -> None:
        """The workflow has ended, so nobody may be left waiting."""
        for request_id in list(self._unanswered):
            self.reply(request_id, stored.dump(rejection("The workflow ended without answering.")))

    def unread(self) -> list[tuple[str, str]]:
        """Name and payload of each unread signal, oldest first."""
        found: Iterable[tuple[int, str, str]] = (
            (order, name, text) for name, queue in self._queues.items() for order, text in queue.unread
        )
        return [(name, text) for _, name, text in sorted(found)]
