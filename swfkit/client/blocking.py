"""The client for code that is not async. Each method waits for its namesake in the async client."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack, overload

from swfkit.client.client import Client, connect
from swfkit.client.portal import Connect, Portal
from swfkit.client.runs import Run
from swfkit.client.tokens import ActivityToken
from swfkit.client.visibility import FilterKeywords, RunInfo
from swfkit.definitions.app import App
from swfkit.definitions.durations import Duration
from swfkit.definitions.functions import Activity, Workflow
from swfkit.definitions.options import WorkflowKeywords
from swfkit.definitions.signals import Request, Signal

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)
T = TypeVar("T")
Twin = TypeVar("Twin")


class _Blocking(Generic[Twin]):
    """Calls an async twin through a portal."""

    _portal: Portal

    def _twin(self, client: Client) -> Twin:
        raise NotImplementedError

    def _call(self, use: Callable[[Twin], Awaitable[T]]) -> T:
        return self._portal.call(lambda client: use(self._twin(client)))


def _blocking(method: Callable[Concatenate[Any, P], Awaitable[T]]) -> Callable[Concatenate[Any, P], T]:
    @functools.wraps(method)
    def call(self: _Blocking[Any], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._call(lambda twin: method(twin, *args, **kwargs))

    return call


class BlockingRun(_Blocking[Run[R_co]]):
    """`Run`, blocking."""

    def __init__(self, portal: Portal, run: Run[R_co]) -> None:
        self._portal = portal
        self._run = run

    def _twin(self, client: Client) -> Run[R_co]:
        self._run = self._run.on(client)
        return self._run

    @property
    def id(self) -> str:
        """The workflow id."""
        return self._run.id

    @property
    def run_id(self) -> str | None:
        """See `Run.run_id`."""
        return self._run.run_id

    def result(self, *, timeout: Duration | None = None, through_stalls: bool = False) -> R_co:
        """See `Run.result`."""
        return self._call(lambda run: run.result(timeout=timeout, through_stalls=through_stalls))

    @overload
    def signal(self, signal: Signal[None], /, *, id: str | None = None) -> None: ...
    @overload
    def signal(self, signal: Signal[T], value: T, /, id: str | None = None) -> None: ...
    @overload
    def signal(self, signal: str, value: str = "", /) -> None: ...
    def signal(self, signal: Any, value: Any = None, /, id: str | None = None) -> None:
        """See `Run.signal`."""
        self._call(lambda run: run.signal(signal, value, id))

    def request(self, request: Request[T, R], value: T, /, *, timeout: Duration | None = None) -> R:
        """See `Run.request`."""
        return self._call(lambda run: run.request(request, value, timeout=timeout))

    @overload
    def state(self, type: type[T], /) -> T | None: ...
    @overload
    def state(self, type: Any = Any, /) -> Any: ...
    def state(self, type: Any = Any, /) -> Any:
        """See `Run.state`."""
        return self._call(lambda run: run.state(type))

    def latest(self) -> BlockingRun[R_co]:
        """See `Run.latest`."""
        return BlockingRun(self._portal, self._call(lambda run: run.latest()))

    result_text = _blocking(Run.result_text)
    cancel = _blocking(Run.cancel)
    terminate = _blocking(Run.terminate)
    resume = _blocking(Run.resume)
    describe = _blocking(Run.describe)
    history = _blocking(Run.history)


class BlockingActivityToken(_Blocking[ActivityToken[R]]):
    """`ActivityToken`, blocking."""

    def __init__(self, portal: Portal, activity: Activity[..., R], token: str) -> None:
        self._portal = portal
        self._activity = activity
        self._token = token

    def _twin(self, client: Client) -> ActivityToken[R]:
        return client.activity(self._activity, self._token)

    def complete(self, result: R) -> None:
        """See `ActivityToken.complete`."""
        self._call(lambda token: token.complete(result))

    heartbeat = _blocking(ActivityToken.heartbeat)
    fail = _blocking(ActivityToken.fail)
    cancel = _blocking(ActivityToken.cancel)


class BlockingClient(_Blocking[Client]):
    """`Client`, blocking. Get one from `connect_blocking`. Threads and forked processes may share it."""

    def __init__(self, connect: Connect) -> None:
        self._portal = Portal(connect)

    def _twin(self, client: Client) -> Client:
        return client

    def __enter__(self) -> Self:
        self._portal.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect. This also happens when the program exits."""
        self._portal.close()

    def _handle(self, use: Callable[[Client], Awaitable[Run[R]]]) -> BlockingRun[R]:
        return BlockingRun(self._portal, self._call(use))

    def start(self, workflow: Workflow[P, R], /, *args: P.args, **kwargs: P.kwargs) -> BlockingRun[R]:
        """See `Client.start`."""
        return self._handle(lambda client: client.start(workflow, *args, **kwargs))

    def execute(self, workflow: Workflow[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """See `Client.execute`."""
        return self._call(lambda client: client.execute(workflow, *args, **kwargs))

    def start_or_attach(
        self, workflow: Workflow[P, R], /, *args: P.args, **kwargs: P.kwargs
    ) -> BlockingRun[R]:
        """See `Client.start_or_attach`."""
        return self._handle(lambda client: client.start_or_attach(workflow, *args, **kwargs))

    def signal_with_start(
        self, signal: Signal[T], value: T, workflow: Workflow[P, R], /, *args: P.args, **kwargs: P.kwargs
    ) -> BlockingRun[R]:
        """See `Client.signal_with_start`."""
        return self._handle(lambda client: client.signal_with_start(signal, value, workflow, *args, **kwargs))

    def start_by_name(
        self,
        name: str,
        input: str = "",
        /,
        *,
        version: str = "1",
        unencrypted: bool = False,
        **options: Unpack[WorkflowKeywords],
    ) -> BlockingRun[str | None]:
        """See `Client.start_by_name`."""
        return self._handle(
            lambda client: client.start_by_name(
                name, input, version=version, unencrypted=unencrypted, **options
            )
        )

    @overload
    def run(
        self, workflow_id: str, workflow: Workflow[..., R], run_id: str | None = None
    ) -> BlockingRun[R]: ...
    @overload
    def run(
        self, workflow_id: str, workflow: None = None, run_id: str | None = None
    ) -> BlockingRun[str | None]: ...
    def run(self, workflow_id: str, workflow: Any = None, run_id: str | None = None) -> BlockingRun[Any]:
        """See `Client.run`."""
        return BlockingRun(self._portal, self._portal.open().client.run(workflow_id, workflow, run_id))

    def activity(self, activity: Activity[..., R], token: str, /) -> BlockingActivityToken[R]:
        """See `Client.activity`."""
        return BlockingActivityToken(self._portal, activity, token)

    def list(self, *, stalled: bool = False, **filters: Unpack[FilterKeywords]) -> Iterator[RunInfo]:
        """See `Client.list`."""
        runs = self._portal.open().client.list(stalled=stalled, **filters)
        while run := self._call(lambda _: anext(runs, None)):
            yield run

    register = _blocking(Client.register)
    deprecate = _blocking(Client.deprecate)
    undeprecate = _blocking(Client.undeprecate)
    backlog = _blocking(Client.backlog)


def connect_blocking(
    app: App, session: Any = None, endpoint_url: str | None = None, region: str | None = None
) -> BlockingClient:
    """As `connect`, for code that is not async. Use it in a `with` block, or keep it in a module.

    It connects on first use. Leave `session` out if the process forks after that.
    """
    return BlockingClient(lambda: connect(app, session, endpoint_url, region))
