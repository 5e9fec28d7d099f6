"""The `Worker`: its settings, and the ways to run it."""

from __future__ import annotations

import asyncio
import functools
import os
import socket
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import anyio

from swfkit.definitions.app import App
from swfkit.definitions.durations import Duration, seconds
from swfkit.definitions.functions import Activity, Definition
from swfkit.definitions.options import check_choice
from swfkit.definitions.resources import Resource
from swfkit.errors import ConfigurationError
from swfkit.protocol import limits
from swfkit.protocol.names import check_length, check_name, cut
from swfkit.worker.attempts import Attempt
from swfkit.worker.observer import Observer, WorkerStatus
from swfkit.worker.resources import checked_values
from swfkit.worker.session import Plan, Session
from swfkit.worker.signals import stop_on_signals

if TYPE_CHECKING:
    from swfkit.client import Client
    from swfkit.worker.deciding import Decider

Roles = Literal["both", "deciders", "activities"]


def _count(name: str, value: int, least: int) -> int:
    if type(value) is not int or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return value


def check_hints(app: App) -> None:
    """Raise `TypeError` for a type hint that cannot be resolved, which should not wait for a task."""
    definitions: list[Definition[Any]] = [*app.activities.values(), *app.workflows.values()]
    for definition in definitions:
        _ = definition.converter


class Worker:
    """Runs an app's workflows and activities.

    `await worker.run()` serves until `stop()`, SIGTERM or SIGINT. `async with worker:` serves in the
    background and leaves signals alone. A worker runs once.

    Args:
        max_activities: Activities that run at once. Local activities get as many again.
        max_decisions: Decision tasks that are handled at once.
        max_cached_runs: Runs kept in memory between decision tasks; 0 replays each time.
        task_lists: The lists to poll. By default, each that the app's own types name.
        roles: Whether to run workflows, activities or both.
        resources: Values for resources, in place of opening them.
        register: Whether to register the domain and the types at start-up.
        grace: How long activities may run on after a stop, before they are asked to stop.
        identity: The worker's name in histories. By default, the host and process id.
        observer: Is told of each finished task and failed call.
        subprocess_setup: Runs first in each subprocess of a `process=True` activity, to set up logging.
    """

    def __init__(
        self,
        app: App,
        client: Client,
        *,
        max_activities: int = 100,
        max_decisions: int = 50,
        max_cached_runs: int = 1000,
        task_lists: Sequence[str] | None = None,
        roles: Roles = "both",
        resources: Mapping[Resource[Any], Any] | None = None,
        register: bool = True,
        grace: Duration = 30,
        identity: str | None = None,
        observer: Observer | None = None,
        subprocess_setup: Callable[[], object] | None = None,
    ) -> None:
        if not isinstance(app, App) or not hasattr(client, "transport"):
            raise TypeError("Use Worker(app, client), with the client from `async with swfkit.connect(app)`.")
        check_choice("roles", roles, Roles)
        if isinstance(task_lists, str):
            raise TypeError(f"task_lists must be a list of names, such as [{task_lists!r}].")
        if identity is None:
            identity = cut(f"{os.getpid()}@{socket.gethostname()}", limits.NAME)
        self.app = app
        self.client = client
        self._roles = roles
        self._task_lists = task_lists and [check_name("task list", name) for name in task_lists]
        self._settings: dict[str, Any] = {
            "max_activities": _count("max_activities", max_activities, 1),
            "max_decisions": _count("max_decisions", max_decisions, 1),
            "max_cached_runs": _count("max_cached_runs", max_cached_runs, 0),
            "resources": checked_values(resources),
            "register": register,
            "grace": seconds("grace", grace),
            "identity": check_length("identity", identity),
            "observer": observer,
            "subprocess_setup": subprocess_setup,
        }
        self._loop: asyncio.AbstractEventLoop | None = None
        self._session: Session | None = None
        self._task: asyncio.Task[None] | None = None
        self._stopped = False
        self._live = False

    def implementation(self, activity: Activity[..., Any]) -> Callable[..., Any] | None:
        """The function that runs an activity here, or None. A test kit overrides this to use fakes."""
        return None if activity.stub else activity.fn

    def _plan(self) -> Plan:
        app = self.app
        check_hints(app)
        activities = [each for each in app.activities.values() if self.implementation(each)]
        for each in activities:
            if each.execution.process and self.implementation(each) is each.fn:
                from swfkit.worker.processes import locate

                locate(each)
        workflows = [each for each in app.workflows.values() if not each.stub]
        activity_lists = self._lists(activities if self._roles != "deciders" else [])
        decision_lists = self._lists(workflows if self._roles != "activities" else [])
        if not activity_lists and not decision_lists:
            raise ConfigurationError(
                f"The worker has nothing to run in the domain {app.domain!r} with roles={self._roles!r}. "
                "Import or include the modules that define the App's workflows and activities."
            )
        return Plan(
            activity_lists=activity_lists,
            decision_lists=decision_lists,
            implementation=self.implementation,
            **self._settings,
        )

    def _lists(self, definitions: Iterable[Definition[Any]]) -> list[str]:
        own = [each.settings.task_list or self.app.task_list for each in definitions]
        return list(dict.fromkeys(own if not own or self._task_lists is None else self._task_lists))

    async def _open(self) -> tuple[Session, Callable[[], Coroutine[Any, Any, None]]]:
        """Its session, and the function that serves until that ends."""
        if self._loop is not None:
            raise RuntimeError("A Worker runs once. Make a new one.")
        self._loop = asyncio.get_running_loop()
        if host := self.client.host:
            options = {**self._settings, "roles": self._roles, "task_lists": self._task_lists}
            session, run = await host(self.app, options)
        else:
            session = Session(self.app, self.client, self._plan())
            run = session.run
        self._session = session
        if self._stopped:
            session.stop()
        return session, functools.partial(self._serve, run)

    async def _serve(self, run: Callable[[], Awaitable[None]]) -> None:
        self._live = True
        try:
            await run()
        finally:
            self._live = False

    async def run(self) -> None:
        """Serve until stopped. Cancelling this aborts at once, and leaves tasks in hand to time out."""
        _, serve = await self._open()
        with stop_on_signals(self._stop_soon):
            await serve()

    def stop(self) -> None:
        """Begin the graceful stop, and return at once. Any thread may call it."""
        if self._session is not None and asyncio._get_running_loop() is self._loop:
            self._stopped = True
            self._session.stop()
        else:
            self._stop_soon()

    def _stop_soon(self) -> None:
        self._stopped = True
        if self._session is not None and self._loop is not None and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._session.stop)

    async def __aenter__(self) -> Self:
        session, serve = await self._open()
        self._task = task = asyncio.create_task(serve(), name="swfkit worker")
        task.add_done_callback(lambda _: session.started.set())
        try:
            await session.started.wait()
        except BaseException:
            await self._abort(task)
            raise
        if task.done():
            task.result()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        assert self._task is not None
        try:
            if kind is None or not issubclass(kind, asyncio.CancelledError | KeyboardInterrupt):
                self.stop()
                await asyncio.shield(self._task)
        finally:
            await self._abort(self._task)

    @staticmethod
    async def _abort(task: asyncio.Task[None]) -> None:
        if task.cancel():
            with anyio.CancelScope(shield=True):
                await asyncio.wait([task])

    @property
    def attempts(self) -> Sequence[Attempt]:
        """The attempts that are running, local ones included. Each has `name`, `task` and `waiting`."""
        return tuple(self._session.executor.attempts) if self._session else ()

    @property
    def decision_tasks(self) -> Sequence[asyncio.Task[None]]:
        """The asyncio tasks that are each handling a decision task."""
        pollers = self._session.pollers.get("decision") if self._session else None
        return tuple(pollers.in_hand.values()) if pollers else ()

    @property
    def decider(self) -> Decider | None:
        """What answers decision tasks, while the worker runs with that role."""
        return self._session.decider if self._session else None

    def status(self) -> WorkerStatus:
        """The worker's state now. Any thread may call it."""
        session = self._session
        pollers = dict(session.pollers) if session else {}
        states = tuple(each.status() for kind in pollers.values() for each in kind.lists)
        stopping = self._stopped or bool(session and session.stopping.is_set())
        decider = self.decider
        in_hand = {kind: len(each.in_hand) for kind, each in pollers.items()}
        return WorkerStatus(
            live=self._live,
            ready=bool(states) and not stopping and all(each.state != "failing" for each in states),
            stopping=stopping,
            pollers=states,
            activities=in_hand.get("activity", 0),
            max_activities=self._settings["max_activities"],
            decisions=in_hand.get("decision", 0),
            max_decisions=self._settings["max_decisions"],
            cached_runs=decider.cached_runs if decider else 0,
        )
