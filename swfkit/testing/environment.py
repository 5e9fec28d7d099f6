"""The local SWF in process, with time that skips."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from swfkit.client.client import Client, stand_ins
from swfkit.definitions.app import App
from swfkit.errors import ContextError
from swfkit.local import Behaviour, LocalSWF, RunView
from swfkit.protocol.events import Event
from swfkit.testing.clock import START, SkippingClock
from swfkit.testing.conductor import PATIENCE
from swfkit.testing.harness import Harness
from swfkit.testing.service import SkippingSWF
from swfkit.testing.wires import MemoryWire
from swfkit.transport.calls import Wire
from swfkit.worker.heartbeats import HEARTBEAT


class Environment(Harness):
    """What the `swf` fixture gives. Without pytest: `async with Environment() as swf:`.

    Args:
        behaviour: The local SWF's quotas and switches.
        seed: Fixes run ids. With a workflow id, that fixes what `workflow.random()` draws. None for random.
        start: The time at which the test begins, in epoch seconds.
        patience: Real seconds that the test waits without any history growing, before it fails.
    """

    clock: SkippingClock

    def __init__(
        self,
        *,
        behaviour: Behaviour | None = None,
        seed: int | None = 0,
        start: float = START,
        patience: float | None = PATIENCE,
    ) -> None:
        super().__init__(SkippingClock(start), patience)
        self._swf = SkippingSWF(self.clock, behaviour or Behaviour(), seed)
        self._runs: dict[str, RunView] = {}
        """Kept here, as a long skip takes closed runs past their retention."""
        self._swf.listen(self._on_event)

    @property
    def local(self) -> LocalSWF:
        """The service."""
        return self._swf

    def runs(self) -> Sequence[RunView]:
        """Every run, oldest first, children and continued runs included."""
        return list(self._runs.values())

    @contextmanager
    def standing_in(self) -> Iterator[None]:
        """A block in which `swfkit.connect` reaches this service, unless it is given an endpoint."""
        thread = threading.current_thread()

        async def connect(app: App) -> Client:
            if threading.current_thread() is not thread:
                raise ContextError(
                    "The swf fixture serves only the test's own event loop, which connect_blocking and "
                    "Starlette's TestClient do not use. Use swfkit.connect and httpx.ASGITransport, or the "
                    "swf_moto fixture."
                )
            return await self.connect(app)

        stand_ins.append(connect)
        try:
            yield
        finally:
            stand_ins.remove(connect)

    def _begin(self) -> None:
        self._exits.enter_context(self.standing_in())

    def _run(self, run_id: str) -> RunView | None:
        return self._runs.get(run_id)

    def _on_event(self, run: RunView, event: Event) -> None:
        self._runs[run.run_id] = run
        self._conductor.progressed()
        self.clock.stir()

    async def _wire(self) -> Wire:
        return MemoryWire(self._swf)

    def _local(self, need: str) -> LocalSWF:
        return self._swf

    def _busy(self) -> bool:
        return False  # It answers within the call.

    async def _skip(self) -> bool:
        swf, clock = self._swf, self.clock
        leases = (lease for worker in self._workers for lease in worker.leases)
        routine = {} if self.faults.threaten(HEARTBEAT) else swf.in_routine(leases)
        # Those tasks are taken to heartbeat all the way to the next thing that matters.
        for task in routine.values():
            swf.heard_at(task, math.inf)
        wake = clock.next_wake(ignoring={lease.routine for lease in routine if lease.routine})
        hopeless = wake == math.inf and swf.only_run_timeouts_left()
        target = clock.now() if hopeless else min(wake, swf.next_work())
        for lease, task in routine.items():
            swf.heard_at(task, target)
            lease.confirmed = clock.monotonic() + target - clock.now()
        if hopeless:
            unpolled = self._unpolled((task.kind, task.task_list) for task in swf.pending_tasks())
            advice = ["To test a run's own timeout, move past it with swf.advance()."]
            await self._fail_as_stuck(unpolled, *advice if any(run.is_open for run in self.runs()) else ())
            return False
        clock.move_to(target)
        swf.tick()
        return True
