"""The client."""

from __future__ import annotations

import dataclasses
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import Any, ParamSpec, TypeVar, Unpack, overload

from swfkit.client import registration, responses, visibility
from swfkit.client.chains import Chain
from swfkit.client.histories import Histories
from swfkit.client.messages import Message, encoded_signal
from swfkit.client.runs import Run
from swfkit.client.starting import Start, new_token
from swfkit.client.tokens import ActivityToken
from swfkit.client.visibility import Filter, FilterKeywords, RunInfo
from swfkit.definitions.app import App, checked_app
from swfkit.definitions.functions import Activity, Definition, Workflow, checked_workflow
from swfkit.definitions.middleware import Call, through
from swfkit.definitions.options import WorkflowKeywords, WorkflowOptions
from swfkit.definitions.signals import Signal
from swfkit.errors import AlreadyStartedError, ConfigurationError, PayloadError, ServiceError, UnknownRunError
from swfkit.payloads.codecs import Codecs, open_codecs
from swfkit.protocol import limits
from swfkit.protocol.names import check_length, check_name
from swfkit.protocol.stored import Carried, WorkflowMeta
from swfkit.transport.calls import PATIENCE, Transport, backoff

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

_MEMBERS = {
    "task_list": "taskList",
    "priority": "taskPriority",
    "timeout": "executionStartToCloseTimeout",
    "decision_timeout": "taskStartToCloseTimeout",
    "tags": "tagList",
    "child_policy": "childPolicy",
    "lambda_role": "lambdaRole",
}


@dataclasses.dataclass(frozen=True)
class Backlog:
    """SWF's estimate of the tasks that wait for a worker on one task list."""

    task_list: str
    decisions: int
    activities: int
    truncated: bool
    """SWF stopped counting, so there are at least this many."""


class Client:
    """Starts and finds the runs of an app's domain. Get one from `connect`."""

    host: Callable[..., Awaitable[Any]] | None = None
    """Set by the test kit, which runs the workers of its clients so that it knows when time may move."""

    def __init__(self, app: App, transport: Transport, codecs: Codecs) -> None:
        self.app = app
        self.transport = transport
        self.codecs = codecs

    @cached_property
    def histories(self) -> Histories:
        """Reads histories and paces the waits between looks."""
        return Histories(self.transport, self.app.domain)

    async def register(self, app: App | None = None) -> None:
        """Register the domain and every type that is not a stub. What exists is left alone."""
        app = app or self.app
        types: list[Definition[Any]] = [*app.workflows.values(), *app.activities.values()]
        await registration.register(self.transport, app.domain, app.task_list, types)

    async def deprecate(self, definition: Workflow[..., Any] | Activity[..., Any], /) -> None:
        """Refuse new runs or tasks of a type, continue-as-new included. Those in progress go on."""
        await registration.set_deprecated(self.transport, self.app.domain, definition, True)

    async def undeprecate(self, definition: Workflow[..., Any] | Activity[..., Any], /) -> None:
        """Undo `deprecate`."""
        await registration.set_deprecated(self.transport, self.app.domain, definition, False)

    async def start(self, workflow: Workflow[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Run[R]:
        """Start a run. Raises `AlreadyStartedError` if its workflow id has an open one."""
        input = checked_workflow(workflow).converter.encode_input(args, kwargs)
        call = Call(kind="client", name="start", workflow_id=workflow.settings.id or str(uuid.uuid4()))
        return await self._through(call, workflow, lambda: self._start(call, workflow, input))

    async def execute(self, workflow: Workflow[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Start a run and wait for its result."""
        return await (await self.start(workflow, *args, **kwargs)).result()

    async def start_or_attach(self, workflow: Workflow[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Run[R]:
        """Start a run, or return the one that is open under its workflow id."""
        input = checked_workflow(workflow).converter.encode_input(args, kwargs)
        call = Call(kind="client", name="start_or_attach", workflow_id=_required_id(workflow))

        async def start() -> str:
            with suppress(AlreadyStartedError):
                return await self._start(call, workflow, input)
            return await self._open_or_new(call, workflow, lambda: self._start(call, workflow, input), None)

        return await self._through(call, workflow, start)

    async def signal_with_start(
        self, signal: Signal[T], value: T, workflow: Workflow[P, R], /, *args: P.args, **kwargs: P.kwargs
    ) -> Run[R]:
        """Signal the open run of a workflow id, or start one that has the signal from its first moment."""
        input = checked_workflow(workflow).converter.encode_input(args, kwargs)
        if workflow.converter.foreign:
            raise TypeError(
                f"The input of {workflow.name} is raw text, which has no room for a signal. Use "
                "start_or_attach(), then signal()."
            )
        text = signal.encode(value, new_token())
        call = Call(kind="client", name="signal_with_start", workflow_id=_required_id(workflow))

        async def start() -> str:
            return await self._start(call, workflow, input, Carried(signals=[(signal.name, text)]))

        async def send() -> str:
            message = await encoded_signal(self.codecs, signal.name, text, foreign=signal.foreign)
            return await self._open_or_new(call, workflow, start, message)

        return await self._through(call, workflow, send)

    async def start_by_name(
        self,
        name: str,
        input: str = "",
        /,
        *,
        version: str = "1",
        unencrypted: bool = False,
        **options: Unpack[WorkflowKeywords],
    ) -> Run[str | None]:
        """Start a type that the app does not declare, with raw text and the type's registered defaults."""
        if input and self.codecs.confidential and not unencrypted:
            raise PayloadError(
                f"Raw text is not encrypted. Declare {name} as a stub, or pass unencrypted=True "
                "(--unencrypted) if its input is meant to go in the clear."
            )
        settings = WorkflowOptions().changed(options)
        given = {_MEMBERS.get(option) for option, value in options.items() if value is not None}
        members = {k: v for k, v in settings.to_wire(self.app.task_list).items() if k in given}
        kind = {
            "name": check_name("type name", name),
            "version": check_name("version", version, limits.VERSION),
        }
        input = await self.codecs.encode(input, f"The input of {name}", foreign=True)
        call = Call(kind="client", name="start", workflow_id=settings.id or str(uuid.uuid4()))
        params = self._params(call, kind, input, members)
        start = Start(self.transport, self.histories, params, random_id=not settings.id, random_input=False)
        return await self._through(call, None, start.send)

    @overload
    def run(self, workflow_id: str, workflow: Workflow[..., R], run_id: str | None = None) -> Run[R]: ...
    @overload
    def run(self, workflow_id: str, workflow: None = None, run_id: str | None = None) -> Run[str | None]: ...
    def run(
        self, workflow_id: str, workflow: Workflow[..., Any] | None = None, run_id: str | None = None
    ) -> Run[Any]:
        """The handle of an existing run. Without `run_id`, of the id's latest run when it is first used."""
        # SWF has accepted ids that break its naming rules, so only the length is checked.
        check_length("workflow id", workflow_id)
        if run_id is not None:
            check_length("run id", run_id, limits.VERSION)
        return Run(self, self._chain(workflow_id, run_id), workflow and checked_workflow(workflow))

    def activity(self, activity: Activity[..., R], token: str, /) -> ActivityToken[R]:
        """The handle of an attempt that its worker left open, by its task token."""
        return ActivityToken(self.transport, self.codecs, activity, token)

    async def list(
        self, *, stalled: bool = False, **filters: Unpack[FilterKeywords]
    ) -> AsyncIterator[RunInfo]:
        """The runs that pass every filter: open ones and then closed ones, each newest first.

        `stalled` reads the end of the history of each open run that passes the other filters.
        """
        wanted = Filter(**filters)
        if stalled:
            if wanted.status not in (None, "OPEN"):
                raise ValueError(f"A stalled run is open, so none is also {wanted.status}.")
            wanted = dataclasses.replace(wanted, status="OPEN")
        async for page in visibility.pages(self.transport, self.app.domain, wanted):
            for run in page:
                if not stalled or await self._is_stalled(run):
                    yield run

    async def backlog(self, task_list: str | None = None) -> Backlog:
        """How many tasks wait on a task list; by default, the app's."""
        name = self.app.task_list if task_list is None else check_name("task list", task_list)
        params = {"domain": self.app.domain, "taskList": {"name": name}}
        try:
            decisions = await self.transport.call("CountPendingDecisionTasks", params)
            activities = await self.transport.call("CountPendingActivityTasks", params)
        except ServiceError as error:
            if error.code != "UnknownResourceFault":
                raise
            raise visibility.unknown_domain(self.transport, self.app.domain) from None
        truncated = bool(decisions.get("truncated") or activities.get("truncated"))
        return Backlog(name, decisions["count"], activities["count"], truncated)

    async def _is_stalled(self, run: RunInfo) -> bool:
        try:
            events = await self.histories.newest(run.id, run.run_id, enough=responses.last_response)
        except UnknownRunError:
            return False
        return responses.stall(events) is not None

    def _chain(self, workflow_id: str, run_id: str | None = None) -> Chain:
        return Chain(self.transport, self.histories, self.app.domain, workflow_id, run_id)

    def _params(
        self, call: Call, kind: dict[str, str], input: str, members: dict[str, Any]
    ) -> dict[str, Any]:
        params = {"domain": self.app.domain, "workflowId": call.workflow_id, "workflowType": kind, **members}
        return {**params, "input": input} if input else params

    async def _through(
        self, call: Call, workflow: Workflow[..., Any] | None, start: Callable[[], Awaitable[str]]
    ) -> Run[Any]:
        async def innermost() -> Run[Any]:
            call.run_id = await start()
            return Run(self, self._chain(call.workflow_id).at(call.run_id), workflow)

        return await through(self.app.middleware, call, innermost)

    async def _start(
        self, call: Call, workflow: Workflow[..., Any], input: str, carried: Carried | None = None
    ) -> str:
        converter, app = workflow.converter, self.app
        input = converter.with_meta(
            input, WorkflowMeta(start=new_token(), headers=call.headers, carried=carried)
        )
        input = await self.codecs.encode(input, f"The input of {workflow.name}", foreign=converter.foreign)
        kind = {"name": workflow.name, "version": workflow.version}

        async def register() -> None:
            # A type's defaults can never change, so one call's options must not become them.
            declared = app.workflows.get((workflow.name, workflow.version), workflow)
            await registration.register(self.transport, app.domain, app.task_list, [declared])

        return await Start(
            self.transport,
            self.histories,
            self._params(call, kind, input, workflow.settings.to_wire(app.task_list)),
            random_id=workflow.settings.id is None,
            random_input=not converter.foreign,
            register=None if workflow.stub else register,
        ).send()

    async def _open_or_new(
        self,
        call: Call,
        workflow: Workflow[..., Any],
        start: Callable[[], Awaitable[str]],
        message: Message | None,
    ) -> str:
        """The open run, which gets the message; or else a new one. Either can lose a race."""
        clock, tries = self.transport.clock, 0
        deadline = clock.monotonic() + PATIENCE
        while True:
            # Starting registers a domain that does not exist.
            with suppress(UnknownRunError, ConfigurationError):
                wanted = Filter(id=call.workflow_id, status="OPEN")
                run = await visibility.latest(self.transport, self.app.domain, wanted)
                if run and (run_id := await self._join(run, workflow, message)):
                    return run_id
            try:
                return await start()
            except AlreadyStartedError:
                if clock.monotonic() > deadline:
                    raise
            tries += 1
            await clock.sleep(backoff(tries, first=0.02, most=2))

    async def _join(self, run: RunInfo, workflow: Workflow[..., Any], message: Message | None) -> str | None:
        chain = self._chain(run.id).at(run.run_id)
        if message is None or run.type != workflow.name:
            _, events = await chain.end()
            if responses.close(events):
                return None
        if run.type != workflow.name:
            raise AlreadyStartedError(f"{run.id!r} has an open run of {run.type}, not of {workflow.name}.")
        if message:
            await chain.deliver(message)
        return run.run_id


def _required_id(workflow: Workflow[..., Any]) -> str:
    if workflow.settings.id is None:
        raise ValueError(f"This call needs a workflow id: pass {workflow.name}.options(id=...).")
    return workflow.settings.id


stand_ins: list[Callable[[App], Awaitable[Client]]] = []
"""While the test kit has an entry here, that answers each `connect` which names no endpoint."""


@asynccontextmanager
async def connect(
    app: App, session: Any = None, endpoint_url: str | None = None, region: str | None = None
) -> AsyncIterator[Client]:
    """Connect to SWF. What is left out comes from the standard AWS settings.

    `session` is an aiobotocore session.
    """
    from swfkit.transport.aws import Aws, open_wire

    checked_app(app)
    if stand_ins and endpoint_url is None:
        yield await stand_ins[-1](app)
        return
    async with (
        open_wire(Aws(session=session, endpoint_url=endpoint_url, region=region)) as wire,
        open_codecs(app.codecs) as codecs,
    ):
        yield Client(app, Transport(wire), codecs)
