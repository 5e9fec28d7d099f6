"""What the local and the moto environment share: workers, clients, fakes and a view of the runs."""

import asyncio
import functools
import itertools
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any, ParamSpec, Self, TypeVar, overload

from swfkit.client import Client, Run
from swfkit.definitions.app import App, checked_app
from swfkit.definitions.functions import Activity, Definition, Workflow
from swfkit.local import LocalSWF, RunView
from swfkit.payloads.codecs import Codecs
from swfkit.protocol.events import Event
from swfkit.replay.routes import ROUTES
from swfkit.testing import reports
from swfkit.testing.clients import HoldingCodecs, PromptHistories
from swfkit.testing.clock import WatchedClock
from swfkit.testing.failures import Stalled, Stuck
from swfkit.testing.fakes import Fakes, Function, check_fake, is_lambda, lambda_handler
from swfkit.testing.faults import Faults
from swfkit.testing.isolation import isolation
from swfkit.testing.waiting import Waiting
from swfkit.testing.wires import TappedWire
from swfkit.testing.workers import ServedWorker
from swfkit.timeline import Timeline
from swfkit.transport.calls import Transport, Wire
from swfkit.worker import Worker
from swfkit.worker.deciding import DecisionReport
from swfkit.worker.session import Session

P = ParamSpec("P")
R = TypeVar("R")


class Harness(Waiting):
    """One test's SWF. It begins on the loop that first uses it, and `async with` ends it."""

    def __init__(self, clock: WatchedClock, patience: float | None) -> None:
        super().__init__(clock, patience)
        self.faults = Faults(self._local)
        """Faults on demand."""
        self.stalls: list[BaseException] = []
        """The error of each decision task that stalled."""
        self._stalls_allowed = False
        self._fakes = Fakes()
        self._numbers = itertools.count(1)
        self._starting: set[asyncio.Task[None]] = set()
        self._codecs: dict[App, Codecs] = {}
        self._apps: list[tuple[App, Codecs]] = []
        self._exits = AsyncExitStack()
        self.last_report = ""
        """The runs as they were when an exception ended the test, unless its message has them."""

    @abstractmethod
    async def _wire(self) -> Wire: ...
    @abstractmethod
    def _local(self, need: str) -> LocalSWF: ...
    @abstractmethod
    def _run(self, run_id: str) -> RunView | None: ...

    @abstractmethod
    def runs(self) -> Sequence[RunView]:
        """Every run, oldest first, children and continued runs included."""

    # Beginning and ending

    async def __aenter__(self) -> Self:
        __tracebackhide__ = True
        self._exits.enter_context(isolation())
        self._enter()
        self._referee.adopt()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, _: object) -> None:
        __tracebackhide__ = True
        try:
            if error is None:
                # A stall in the last decision task belongs to this test.
                await self._conductor.watch(lambda: True, "the last decision")
                self._referee.check()
        except BaseException as late:
            error = late
            raise
        finally:
            try:
                if error and not isinstance(error, Stuck | asyncio.CancelledError | KeyboardInterrupt):
                    self.last_report = await self.report()
            finally:
                await self.aclose()

    async def aclose(self) -> None:
        """End every worker at once, and close their resources."""
        self.closed = True
        for worker in (workers := list(self._workers)):
            worker.kill()
        for worker in workers:
            await worker.ended()
        await self._conductor.aclose()
        await self._exits.aclose()

    # Workers and clients

    async def serve(self, app: App, *, fakes: Mapping[Any, Function] | None = None, **options: Any) -> Client:
        """Start a worker, and return a client. `options` are those of `Worker`, such as `resources`."""
        __tracebackhide__ = True
        for definition, fn in (fakes or {}).items():
            self.fake(definition, fn)
        client = await self.connect(app)
        await self._host(app, options)
        return client

    async def _host(self, app: App, options: dict[str, Any]) -> tuple[Session, Callable[[], Awaitable[None]]]:
        __tracebackhide__ = True
        worker = await self._launch(app, options)
        with self.clock.parking():
            await worker.ready()
        return worker.lend()

    async def connect(self, app: App) -> Client:
        """A client alone, with no worker."""
        __tracebackhide__ = True
        checked_app(app)
        self._enter()
        client, wire = await self._client(app)
        self._apps.insert(0, (app, client.codecs))

        async def before_send() -> None:
            __tracebackhide__ = True
            self._referee.visit()
            if self._starting:
                with self.clock.parking():
                    await asyncio.wait(self._starting)

        wire.before_send = before_send
        client.host = self._host
        client.histories = PromptHistories(client.transport, app.domain, self._run, self._conductor.watch)
        return client

    async def _client(self, app: App) -> tuple[Client, TappedWire]:
        if app not in self._codecs:
            opened = [await self._exits.enter_async_context(codec.open()) for codec in app.codecs]
            self._codecs[app] = HoldingCodecs(opened, self.clock) if opened else Codecs()
        wire = TappedWire(await self._wire(), self.clock, self.faults)
        return Client(app, Transport(wire, self.clock), self._codecs[app]), wire

    async def _launch(self, app: App, options: dict[str, Any]) -> ServedWorker:
        client, wire = await self._client(app)
        options = {"identity": f"worker-{next(self._numbers)}", **options}
        worker = ServedWorker(client, wire, self.clock, self._fakes, self._begun, self._on_decision, options)
        wire.on_crash = functools.partial(self._on_crash, worker)
        task = await worker.launch()
        task.add_done_callback(functools.partial(self._on_end, worker))
        self._workers.append(worker)
        self._apps.append((worker.app, client.codecs))
        return worker

    def _launch_soon(self, app: App, options: dict[str, Any]) -> None:
        async def launch() -> None:
            try:
                with self.clock.holding():
                    worker = await self._launch(app, options)
                await worker.ready()
            except Exception as error:
                self._referee.fail(error)

        options = {name: value for name, value in options.items() if name != "identity"}
        task = asyncio.create_task(launch())
        self._starting.add(task)
        task.add_done_callback(self._starting.discard)
        self._exits.callback(task.cancel)

    def _on_end(self, worker: ServedWorker, task: asyncio.Task[None]) -> None:
        self._workers.remove(worker)
        self.clock.stir()
        if not task.cancelled() and (error := task.exception()) and worker.has_started:
            self._referee.fail(error)

    def _on_crash(self, worker: ServedWorker, restart: bool) -> None:
        worker.kill()
        if restart:
            self._launch_soon(worker.client.app, worker.options)

    def _on_decision(self, report: DecisionReport) -> None:
        self.clock.stir()
        if report.error is None or report.outcome != "stalled":
            return
        self.stalls.append(report.error)
        if not self._stalls_allowed:
            failure = Stalled(
                f"The workflow {report.workflow} stalled on {type(report.error).__name__}: {report.error}\n"
                "If the test expects that, call swf.allow_stalls()."
            )
            failure.__cause__ = report.error
            self._referee.fail(failure)

    @property
    def workers(self) -> list[Worker]:
        """The workers that are running, oldest first."""
        return [worker for worker in self._workers if not worker.wire.dead]

    async def stop(self, *workers: Worker) -> None:
        """Stop workers gracefully, as a deploy does; by default, all. Time passes if activities need it."""
        await self._end(workers, ServedWorker.stop)

    async def crash(self, *workers: Worker) -> None:
        """Kill workers; by default, all. SWF learns of it only when their tasks time out."""
        await self._end(workers, ServedWorker.kill)

    async def _end(self, workers: Sequence[Worker], end: Callable[[ServedWorker], None]) -> None:
        chosen = [each for each in self._workers if not workers or each in workers]
        for worker in chosen:
            end(worker)
        for worker in chosen:
            await self.wait(worker.ended())

    async def deploy(self, app: App, **options: Any) -> Client:
        """Stop every worker and serve `app`, with the newest worker's options unless others are given."""
        earlier = self._workers[-1].options if self._workers else {}
        await self.stop()
        return await self.serve(app, **{**{k: v for k, v in earlier.items() if k != "identity"}, **options})

    def allow_stalls(self) -> None:
        """Let runs stall, as they do in production, without failing the test."""
        self._stalls_allowed = True

    @overload
    def fake(self, definition: Activity[P, R] | Workflow[P, R], fn: Callable[P, Awaitable[R]], /) -> None: ...
    @overload
    def fake(self, definition: Activity[P, R] | Workflow[P, R], fn: Callable[P, R], /) -> None: ...
    def fake(self, definition: Definition[Any], fn: Function, /) -> None:
        """Run `fn` in place of an activity, a workflow or a stub, from now on."""
        check_fake(definition, fn)
        if is_lambda(definition):
            return self._local("A Lambda task").register_lambda(
                definition.name, lambda_handler(definition, fn)
            )
        self._fakes.add(definition, fn)
        stubs = [(each, old) for each in self._workers if (old := each.adopt(definition)) and old.stub]
        if stubs:
            # Nothing has registered the type, and its task list may have no poller.
            worker, stub = stubs[-1]
            roles = "deciders" if isinstance(stub, Workflow) else "activities"
            task_lists = [stub.settings.task_list or worker.app.task_list]
            self._launch_soon(worker.client.app, {**worker.options, "roles": roles, "task_lists": task_lists})

    # Looking

    def _unpolled(self, lists: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        """Those of these kinds and task lists from which no worker takes tasks."""
        return [each for each in dict.fromkeys(lists) if not any(w.polls(*each) for w in self._workers)]

    async def _fail_as_stuck(self, unpolled: Iterable[tuple[str, str]], *advice: str) -> None:
        if watch := next(iter(self._conductor.watches), None):
            lines = [f"The test waits for {watch.what}, but nothing can happen any more."]
            lines += [
                f"No worker polls the {kind} task list {name!r}. Serve an app that does, or fake the type."
                for kind, name in unpolled
            ]
            self._referee.fail(Stuck("\n".join([*lines, *advice, "", await self.report()])))

    def events(self, run: Run[Any] | RunView | str, *types: str) -> list[Event]:
        """A run's events, or only those of some types. A workflow id stands for its latest run."""
        if isinstance(run, str):
            workflow_id, run_id = run, None
        else:
            workflow_id, run_id = run.id if isinstance(run, Run) else run.workflow_id, run.run_id
        latest = (each for each in reversed(self.runs()) if each.workflow_id == workflow_id)
        if (view := self._run(run_id) if run_id else next(latest, None)) is None:
            raise LookupError(f"No run of {workflow_id!r} was started.")
        if strangers := set(types).difference(ROUTES):
            raise ValueError(f"SWF has no event type {min(strangers)!r}.")
        return [event for event in view.events if not types or event["eventType"] in types]

    def timeline(self, run: Run[Any] | RunView | str) -> Timeline:
        """What a run has done and what it waits for. `await run.describe()` also undoes codecs."""
        return Timeline.read(self.events(run))

    async def report(self) -> str:
        """Each run's timeline as text, with the lines at which the open ones wait."""
        return await reports.report(self.runs(), self._apps, self.clock.now())
