"""The handle of a run."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast, overload

from swfkit.client import outcomes, responses
from swfkit.client.chains import Chain
from swfkit.client.deadlines import within
from swfkit.client.messages import Message, encoded_signal, signal_message
from swfkit.client.starting import new_token
from swfkit.definitions.durations import Duration
from swfkit.definitions.functions import Workflow
from swfkit.definitions.middleware import Call, through
from swfkit.definitions.options import ChildPolicy, check_choice
from swfkit.definitions.signals import Request, Signal
from swfkit.errors import PayloadError, RequestRejectedError
from swfkit.payloads.converters import Text
from swfkit.payloads.values import JsonType
from swfkit.protocol import limits, stored
from swfkit.protocol.events import CLOSE_STATUS, Event, attributes
from swfkit.protocol.names import check_length, cut
from swfkit.protocol.stored import CHOSEN_ID
from swfkit.timeline import Timeline, decode_events

if TYPE_CHECKING:
    from swfkit.client.client import Client

R_co = TypeVar("R_co", covariant=True)
T = TypeVar("T")
Out = TypeVar("Out")


class Run(Generic[R_co]):
    """A run, from `Client.start` or `Client.run`.

    `describe` and `history` read this very run. The rest follow it through continue-as-new, and
    never reach a later run that only reuses the workflow id.
    """

    def __init__(self, client: Client, chain: Chain, workflow: Workflow[..., R_co] | None) -> None:
        self._client = client
        self._chain = chain
        self._workflow = workflow

    def __repr__(self) -> str:
        return f"<Run {self.id} {self.run_id}>"

    @property
    def id(self) -> str:
        """The workflow id."""
        return self._chain.workflow_id

    @property
    def run_id(self) -> str | None:
        """SWF's id of the run. None in a handle made from a workflow id alone, until it is used."""
        return self._chain.first

    async def result(self, *, timeout: Duration | None = None, through_stalls: bool = False) -> R_co:
        """Wait for the result. A handle with no workflow gives the text of the result.

        Raises `WorkflowError` if the run closes without one, `WorkflowStalledError` if it stalls
        (unless `through_stalls`), and `TimeoutError` after `timeout`. None of them affects the run.
        """

        async def wait() -> R_co:
            text = await self._result_text(timeout, through_stalls)
            return cast(R_co, self._workflow.converter.decode_result(text) if self._workflow else text)

        return await self._through("result", wait)

    async def result_text(
        self, *, timeout: Duration | None = None, through_stalls: bool = False
    ) -> str | None:
        """As `result`, but the text on the wire, with codecs undone."""
        return await self._through("result", lambda: self._result_text(timeout, through_stalls))

    async def _result_text(self, timeout: Duration | None, through_stalls: bool) -> str | None:
        async with within(self._client.transport.clock, timeout, f"{self.id} did not close"):
            closing = await self._closing(through_stalls)
        return await outcomes.result_text(self._client.codecs, self.id, closing)

    async def _closing(self, through_stalls: bool) -> Event:
        enough = bool if through_stalls else responses.show_progress
        closing = None
        async for run_id, events in self._chain.watch(await self._chain.tip(), enough=enough):
            closing = responses.close(events)
            if not through_stalls and responses.stall(events):
                # A further task may have been scheduled before this batch began.
                events = await self._chain.read(run_id, enough=enough)
                if (stall := responses.stall(events)) and not responses.awaits_decision(events):
                    raise await outcomes.stall_error(self._client.codecs, self.id, stall)
        assert closing is not None
        return closing

    @overload
    async def signal(self, signal: Signal[None], /, *, id: str | None = None) -> None: ...
    @overload
    async def signal(self, signal: Signal[T], value: T, /, id: str | None = None) -> None: ...
    @overload
    async def signal(self, signal: str, value: str = "", /) -> None: ...
    async def signal(self, signal: Signal[Any] | str, value: Any = None, /, id: str | None = None) -> None:
        """Send a signal. The workflow reads it once, however often it is sent with the same `id`.

        A signal given by name is sent as raw text, with no id. Raises `UnknownRunError` if the run
        is closed.
        """
        if isinstance(signal, str):
            if value and self._client.codecs.confidential:
                raise PayloadError(
                    "A signal given by name is not encrypted. Send a swfkit.Signal; with "
                    "converter=swfkit.Text, if it is meant to go in the clear."
                )
            signal, value = Signal[str](signal, converter=Text), "" if value is None else value
        if not isinstance(signal, Signal):
            raise TypeError(
                f"Expected a swfkit.Signal or a name, not {signal!r}. Send a Request with request()."
            )
        if id is not None and signal.foreign:
            raise ValueError(f"{signal!r} is sent as raw text, which has no room for an id.")
        text = signal.encode(value, new_token() if id is None else CHOSEN_ID + check_length("signal id", id))
        await self._through("signal", lambda: self._signal(signal.name, text, foreign=signal.foreign))

    async def _signal(self, name: str, text: str, *, foreign: bool = False) -> None:
        await self._chain.deliver(await encoded_signal(self._client.codecs, name, text, foreign=foreign))

    async def cancel(self) -> None:
        """Ask the run to cancel. The workflow can clean up first, or decline."""
        message = Message(
            "RequestCancelWorkflowExecution",
            {},
            lambda event: event["eventType"] == "WorkflowExecutionCancelRequested",
        )
        await self._through("cancel", lambda: self._chain.deliver(message))

    async def terminate(self, reason: str | None = None, *, child_policy: ChildPolicy | None = None) -> None:
        """Close the run at once. No workflow code runs, so nothing is cleaned up or compensated.

        `child_policy` replaces the one that the run was started with.
        """
        members: dict[str, str] = {}
        if child_policy is not None:
            check_choice("child_policy", child_policy, ChildPolicy)
            members["childPolicy"] = child_policy
        if reason and (codecs := self._client.codecs).confidential:
            # `reason` is too short to hold an encrypted text.
            members["details"] = await codecs.encode(cut(reason, limits.REASON), "The reason")
        elif reason:
            members["reason"] = cut(reason, limits.REASON)
        message = Message(
            "TerminateWorkflowExecution",
            members,
            lambda event: event["eventType"] == "WorkflowExecutionTerminated",
        )
        await self._through("terminate", lambda: self._chain.deliver(message))

    async def resume(self) -> None:
        """Make a stalled run try again now, without waiting for its back-off."""
        message = signal_message(stored.RESUME_SIGNAL, "", repeatable=True)
        await self._through("resume", lambda: self._chain.deliver(message))

    async def request(self, request: Request[T, Out], value: T, /, *, timeout: Duration | None = None) -> Out:
        """Send a request and wait for the workflow's answer, through stalls and continue-as-new.

        Raises `RequestRejectedError` if the workflow rejects it or closes without answering. After
        a `TimeoutError` the workflow may still act on it.
        """
        if not isinstance(request, Request):
            raise TypeError(f"Expected a swfkit.Request, not {request!r}.")
        request_id = new_token()
        text = request.encode(value, request_id)

        async def ask() -> Out:
            async with within(self._client.transport.clock, timeout, f"{self.id} did not answer"):
                run_id, events = await self._chain.end()
                await self._signal(request.name, text)
                reply = await self._reply(request_id, run_id, after=events[0]["eventId"])
            return outcomes.answer(request, reply)

        return await self._through("request", ask)

    async def _reply(self, request_id: str, run_id: str, after: int) -> stored.Reply:
        marker_name, closing = stored.REPLY_MARKER + request_id, None
        kept: list[Event] = []
        async for _, events in self._chain.watch(run_id, after=after):
            events, closing = events + kept, responses.close(events)
            markers = [event for event in events if responses.is_marker(event, marker_name)]
            effective = {response["eventId"] for response in responses.effective(events)}
            for members in map(attributes, markers):
                if members["decisionTaskCompletedEventId"] in effective:
                    return await outcomes.reply(self._client.codecs, self.id, members.get("details", ""))
            # A history that lags can end in the middle of a response.
            response = responses.last_response(events)
            kept = [*markers, response] if response and not closing else []
        assert closing is not None
        raise RequestRejectedError(
            f"{self.id} closed ({CLOSE_STATUS[closing['eventType']]}) without answering."
        )

    @overload
    async def state(self, type: type[T], /) -> T | None: ...
    @overload
    async def state(self, type: Any = Any, /) -> Any: ...
    async def state(self, type: Any = Any, /) -> Any:
        """What the workflow last published; None if nothing. This needs no worker."""
        shape: JsonType[Any] = JsonType(type, f"the state of {self.id}")

        def answered(events: list[Event]) -> Event | None:
            return next(responses.effective(events), None)

        async def read() -> Any:
            _, events = await self._chain.end(answered)
            # Until a continued run first answers, the state is that of the run before it.
            while not (response := answered(events)):
                if not (previous := attributes(events[-1]).get("continuedExecutionRunId")):
                    return None
                events = await self._chain.read(previous, enough=answered)
            text = responses.context(response).state
            return None if text is None else shape.decode(await self._client.codecs.decode(text))

        return await self._through("state", read)

    async def describe(self) -> Timeline:
        """What this run has done and what it waits for now, with payloads decoded."""

        async def read() -> Timeline:
            return Timeline.read(await decode_events(await self._history(), self._client.codecs))

        return await self._through("describe", read)

    async def history(self) -> list[Event]:
        """This run's events, oldest first, exactly as SWF has them: codecs are not undone."""
        return await self._through("history", self._history)

    async def _history(self) -> list[Event]:
        return await self._chain.whole(await self._own_id())

    async def follow(self) -> AsyncIterator[tuple[str, list[Event]]]:
        """The history so far and then each batch of new events, oldest first, with the id of their run."""
        async for run_id, events in self._chain.watch(await self._own_id()):
            yield run_id, events[::-1]

    async def latest(self) -> Run[R_co]:
        """The handle of the last run that this one has continued as, or of this one."""
        run_id, _ = await self._chain.end()
        return Run(self._client, self._chain.at(run_id), self._workflow)

    def on(self, client: Client) -> Run[R_co]:
        """The same run through another client."""
        if client is self._client:
            return self
        return cast("Run[R_co]", client.run(self.id, self._workflow, self.run_id))

    async def _own_id(self) -> str:
        tip = await self._chain.tip()
        return self._chain.first or tip

    async def _through(self, name: str, innermost: Callable[[], Awaitable[T]]) -> T:
        call = Call(kind="client", name=name, workflow_id=self.id, run_id=self.run_id)
        return await through(self._client.app.middleware, call, innermost)
