"""A run and the runs that it continued as."""

from collections.abc import AsyncIterator, Awaitable, Callable

from swfkit.client import responses, visibility
from swfkit.client.histories import LAG, Histories
from swfkit.client.messages import Message
from swfkit.client.visibility import Filter
from swfkit.errors import ServiceError, UnavailableError, UnknownRunError
from swfkit.protocol import stored
from swfkit.protocol.events import CLOSE_STATUS, Event
from swfkit.transport.calls import PATIENCE, Transport, backoff

Enough = Callable[[list[Event]], object]

_RESEND_SECONDS = stored.DEDUPE_SECONDS / 4
"""With one last try on top, this ends well before the receiver forgets a signal's id."""


class Chain:
    """Follows continue-as-new by run id, so it never strays to a run that only shares the workflow id.

    One that has no run id takes the workflow id's latest run when it is first used.
    """

    def __init__(
        self, transport: Transport, histories: Histories, domain: str, workflow_id: str, run_id: str | None
    ) -> None:
        self._transport = transport
        self._clock = transport.clock
        self._histories = histories
        self._domain = domain
        self.workflow_id = workflow_id
        self.first = run_id
        self._tip = run_id
        self._vouched: float | None = None
        """When SWF last named a run of this chain."""
        self._superseded: set[str | None] = set()
        """What the lists may still say, though a newer run is known to have been open."""

    def _move_to(self, run_id: str) -> None:
        """Make a run that SWF has just named the newest one known."""
        self.first = self.first or run_id
        self._tip = run_id
        self._vouched = self._clock.monotonic()

    def at(self, run_id: str) -> "Chain":
        """The chain that starts at a run that SWF has just named."""
        chain = Chain(self._transport, self._histories, self._domain, self.workflow_id, None)
        chain._move_to(run_id)
        return chain

    async def tip(self) -> str:
        """The newest run that is known without reading a history."""
        deadline, looks = self._clock.monotonic() + LAG, 0
        while self._tip is None:
            run = await visibility.latest(self._transport, self._domain, Filter(id=self.workflow_id))
            if run and run.run_id not in self._superseded:
                self._move_to(self._tip or run.run_id)
            elif self._superseded and self._clock.monotonic() < deadline:
                looks += 1
                await self._clock.sleep(backoff(looks, most=2))
            else:
                raise UnknownRunError(
                    f"The domain {self._domain!r} has no run of {self.workflow_id!r}. Check the id, domain "
                    "and region."
                )
        return self._tip

    async def whole(self, run_id: str) -> list[Event]:
        """Every event of a run, oldest first."""
        return await self._once_visible(lambda: self._histories.whole(self.workflow_id, run_id))

    async def read(
        self, run_id: str, *, after: int = 0, enough: Enough, patience: float = PATIENCE
    ) -> list[Event]:
        """A run's newest events, as from `Histories.newest`."""
        events = await self._once_visible(
            lambda: self._histories.newest(
                self.workflow_id, run_id, after=after, enough=enough, patience=patience
            ),
            may_be_empty=after > 0,
        )
        if (following := responses.successor(events)) and self._tip == run_id:
            self._move_to(following)
        return events

    async def _once_visible(
        self, read: Callable[[], Awaitable[list[Event]]], *, may_be_empty: bool = False
    ) -> list[Event]:
        looks = 0
        while True:
            try:
                events = await read()
            except UnknownRunError:
                if self._vouched is None or self._clock.monotonic() > self._vouched + LAG:
                    raise
            else:
                if events or may_be_empty:
                    return events
            looks += 1
            await self._clock.sleep(backoff(looks, most=2))

    async def end(self, enough: Enough = bool) -> tuple[str, list[Event]]:
        """The last run, and its newest events."""
        run_id = await self.tip()
        while True:
            events = await self.read(run_id, enough=lambda seen: responses.successor(seen) or enough(seen))
            if not (following := responses.successor(events)):
                return run_id, events
            run_id = following

    async def watch(
        self, run_id: str, *, after: int = 0, enough: Enough = lambda events: False
    ) -> AsyncIterator[tuple[str, list[Event]]]:
        """Each batch of new events, newest first, with its run's id, until the last run closes."""
        began = self._clock.monotonic()
        while True:
            try:
                # Tries after a failure are paced like any other look.
                patience = 0 if self._transport.reached else PATIENCE
                events = await self.read(run_id, after=after, enough=enough, patience=patience)
            except UnavailableError:
                if not self._transport.reached:
                    raise  # An endpoint that has never answered is more likely mistyped than down.
                events = []
            if events:
                after = events[0]["eventId"]
                yield run_id, events
            if following := responses.successor(events):
                run_id, after = following, 0
            elif responses.close(events):
                return
            else:
                await self._histories.pause(self._clock.monotonic() - began)

    async def deliver(self, message: Message) -> None:
        """Send a message to the chain's open run, or raise `UnknownRunError`."""
        may_be_unlisted = self._tip is None
        try:
            run_id = await self.tip()
            while refusal := await self._send(message, run_id):
                if refusal.resent:
                    may_be_unlisted = False
                    # The reply was lost, so it may be this very message that closed the run.
                    if await self._got(message, run_id):
                        return
                else:
                    await self._closed_history(run_id, bool)
                run_id, events = await self.end()
                if closing := responses.close(events):
                    raise UnknownRunError(
                        f"{self.workflow_id!r} is closed ({CLOSE_STATUS[closing['eventType']]}), so "
                        "nothing was sent.",
                        code=refusal.code,
                    )
        except UnknownRunError:
            # The lists may not show a new run yet, but SWF knows which is open.
            if not may_be_unlisted or await self._send(message, None):
                raise
            self._superseded = {self.first, self._tip}
            self.first = self._tip = None

    async def _send(self, message: Message, run_id: str | None) -> ServiceError | None:
        """Returns SWF's refusal if the run is not open. Without a run id there is only one try."""
        params = {"domain": self._domain, "workflowId": self.workflow_id, **message.members}
        try:
            await self._transport.call(
                message.operation,
                {**params, "runId": run_id} if run_id else params,
                patience=_RESEND_SECONDS if run_id else 0,
                repeatable=message.repeatable,
            )
        except ServiceError as error:
            if error.code == "UnknownResourceFault":
                return error
            if error.resent:
                raise self._in_doubt(error) from error
            raise
        return None

    async def _got(self, message: Message, run_id: str) -> bool:
        """Whether a closed run's history shows a message."""
        try:
            events = await self._closed_history(run_id, lambda seen: any(map(message.recorded_as, seen)))
        except ServiceError as error:
            raise self._in_doubt(error) from error
        return any(map(message.recorded_as, events))

    def _in_doubt(self, error: ServiceError) -> UnavailableError:
        message = f"It may or may not have reached {self.workflow_id!r}. {error}"
        return UnavailableError(message, code=error.code, resent=True)

    async def _closed_history(self, run_id: str, enough: Enough) -> list[Event]:
        """The newest events of a run that SWF says is closed, once they show that."""
        deadline, looks = self._clock.monotonic() + PATIENCE, 0
        while not responses.close(events := await self.read(run_id, enough=enough)):
            if self._clock.monotonic() > deadline:
                raise UnavailableError(
                    f"SWF says that {self.workflow_id!r} is closed, but its history does not."
                )
            looks += 1
            await self._clock.sleep(backoff(looks, most=2))
        return events
