"""The real worker, with fakes, and with what a test needs to know of its insides."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from swfkit.client import Client
from swfkit.definitions.functions import Activity, Definition
from swfkit.definitions.middleware import Call, Proceed
from swfkit.testing import awaits
from swfkit.testing.awaits import State
from swfkit.testing.clock import WatchedClock
from swfkit.testing.fakes import Fakes, copy_of
from swfkit.testing.wires import TappedWire
from swfkit.worker import Worker
from swfkit.worker.attempts import Attempt
from swfkit.worker.deciding import DecisionReport
from swfkit.worker.heartbeats import Lease
from swfkit.worker.observer import Observer
from swfkit.worker.session import Session


def works(attempt: Attempt, clock: WatchedClock) -> bool:
    """Whether an attempt is doing real work, so that time must stand still."""
    if attempt.in_thread:
        return not attempt.waiting
    state = awaits.state(attempt.task, clock.parked)
    return state is State.WORKING or (state is State.PASSIVE and not attempt.waiting)


def whereabouts(attempt: Attempt) -> str:
    """Where an attempt that works has got to."""
    where = "in a thread." if attempt.in_thread else f"at:\n{awaits.stack(attempt.task)}"
    return f"The activity {attempt.name} is holding time still, {where}".rstrip()


class _Relay:
    """Tells the kit of each decision task, and the test's own observer of everything."""

    def __init__(self, other: Observer | None, on_decision: Callable[[DecisionReport], None]) -> None:
        self._other, self._on_decision = other or Observer(), on_decision

    def decision_finished(self, report: DecisionReport) -> None:
        self._on_decision(report)
        self._other.decision_finished(report)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._other, name)


class ServedWorker(Worker):
    """A worker that `serve` started."""

    def __init__(
        self,
        client: Client,
        wire: TappedWire,
        clock: WatchedClock,
        fakes: Fakes,
        begun: Counter[str],
        on_decision: Callable[[DecisionReport], None],
        options: dict[str, Any],
    ) -> None:
        app = copy_of(client.app)

        async def innermost(call: Call, proceed: Proceed) -> Any:
            if call.kind == "activity":
                begun[call.name] += 1
            return await proceed()

        app.middleware = (*app.middleware, innermost)
        relay: Any = _Relay(options.get("observer"), on_decision)
        super().__init__(app, client, **{**options, "observer": relay})
        self.options = options
        self.wire = wire
        wire.before_send = self._before_send
        self._clock = clock
        self._fakes = fakes
        for definition in fakes.definitions():
            self.adopt(definition)

    def adopt(self, definition: Definition[Any]) -> Definition[Any] | None:
        """Run the fake of a type from now on. Returns the type as the app declares it, if it does."""
        return self._fakes.install(self.app, definition)

    def implementation(self, activity: Activity[..., Any]) -> Callable[..., Any] | None:
        """The activity's fake, if it has one."""
        return self._fakes.function(activity) or super().implementation(activity)

    def polls(self, kind: str, task_list: str) -> bool:
        """Whether it takes tasks of this kind from a list."""
        pollers = self._session.pollers.get(kind) if self._session else None
        return bool(
            pollers and not pollers.stopping and any(each.name == task_list for each in pollers.lists)
        )

    async def launch(self) -> asyncio.Task[None]:
        """Start serving. The task ends when the worker has stopped."""
        session, serve = await self._open()
        self._task = asyncio.create_task(serve(), name="swfkit worker")
        self._task.add_done_callback(lambda _: session.started.set())
        return self._task

    async def _before_send(self) -> None:
        if self.decider:
            self.wire.before_send = None
            self.decider.threads.deadline = None
            self.decider.threads.guarded = True

    async def ready(self) -> None:
        """Wait until it polls, or raise what kept it from starting."""
        assert self._session and self._task
        await self._session.started.wait()
        if self._task.done() and not self._task.cancelled():
            self._task.result()

    def lend(self) -> tuple[Session, Callable[[], Awaitable[None]]]:
        """What an application's own `Worker` needs in order to stand for this one."""
        session, task = self._session, self._task
        assert session and task

        async def run() -> None:
            try:
                with self._clock.parking():
                    await self.ended()
            except asyncio.CancelledError:
                self.kill()
                raise
            if not task.cancelled():  # The test has crashed it, or is over.
                task.result()

        return session, run

    @property
    def has_started(self) -> bool:
        """Whether it got as far as polling."""
        return bool(self._session and self._session.pollers)

    def kill(self) -> None:
        """From this moment it sends and receives nothing."""
        assert self._task
        if not self.wire.dead:
            self.wire.dead = True
            self._task.cancel()

    async def ended(self) -> None:
        """Wait until it has stopped."""
        assert self._task
        await asyncio.wait([self._task])

    @property
    def leases(self) -> set[Lease]:
        """Its holds on activity tasks."""
        return self._session.leases if self._session else set()

    @property
    def busy(self) -> bool:
        """Whether it is starting, stopping or deciding, and is not merely waiting for time to pass."""
        session, asleep = self._session, self._clock.asleep
        if session is None or not session.started.is_set():
            return self._task not in asleep
        in_hand = any(pollers.in_hand for pollers in session.pollers.values())
        if self.wire.dead or (session.stopping.is_set() and not in_hand and not self.attempts):
            return True
        awake = sum(task not in asleep for task in self.decision_tasks)
        return awake > (self.decider.locals.waiting if self.decider else 0)

    def working(self) -> list[Attempt]:
        """The attempts that are doing real work."""
        return [attempt for attempt in self.attempts if works(attempt, self._clock)]
