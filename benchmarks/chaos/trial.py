"""One trial: start the runs at a steady rate, disturb them on a seeded plan, and check everything."""

import asyncio
import collections
import dataclasses
import signal
import time
from random import Random

import swfkit
from benchmarks.chaos import workloads
from benchmarks.chaos.fleet import Fleet
from benchmarks.chaos.network import Network
from benchmarks.chaos.scripts import Script
from benchmarks.chaos.watch import ACTIVITY_TIMEOUTS, DECISION_TIMEOUTS, Watch
from swfkit.local import Behaviour, LocalSWF, serve
from swfkit.protocol import limits

_OPEN_AT_ONCE = 400


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The defaults are a load with no fault. Times are in seconds."""

    runs: int = 2_000
    seed: int = 1
    cache: int = 1_000
    workers: int = 3
    per_second: float = 20
    kills: int = 0
    stops: int = 0
    outage: float = 0
    failing: float = 0
    throttled: float = 0
    spared: tuple[str, ...] = ()
    """Operations that only the outage strikes."""
    timeout: int = 30
    """Of heartbeats and decision tasks."""
    grace: float = 1
    poll: float = limits.POLL_SECONDS
    patience: float = 150
    """How long no run may finish, before the open ones count as stuck."""

    @property
    def lossless(self):
        """Whether nothing is done that could excuse a timeout."""
        return not (self.kills or self.outage or self.failing)


CHAOS = Settings(kills=9, stops=9, outage=30, failing=0.1, throttled=0.05, timeout=5)
ROLLING = Settings(stops=9)


@dataclasses.dataclass
class Verdict:
    problems: list[str]
    counts: dict[str, int]


def _plan(settings, random, fleet, network):
    """The disturbances that come before each run's start."""

    async def outage():
        network.cut(settings.outage)

    acts = [lambda: fleet.restart(signal.SIGKILL)] * settings.kills
    acts += [lambda: fleet.restart(signal.SIGTERM)] * settings.stops
    acts += [outage] * bool(settings.outage)
    random.shuffle(acts)
    plan = collections.defaultdict(list)
    for place, act in enumerate(acts, 1):
        plan[int((place + random.uniform(-0.3, 0.3)) / (len(acts) + 1) * settings.runs)].append(act)
    return plan


class _Load:
    """The scripts that are under way, and how the others ended."""

    def __init__(self, patience):
        self._patience = patience
        self._open = set()
        self.right = 0
        self.problems = []

    def add(self, kind, script):
        async def play():
            try:
                await kind(script)
                self.right += 1
            except Exception as error:
                self.problems.append(f"{script.id}: {type(error).__name__}: {error}")

        task = asyncio.create_task(play(), name=script.id)
        self._open.add(task)
        task.add_done_callback(self._open.discard)

    async def fewer_than(self, count):
        """False if the runs are stuck."""
        while len(self._open) >= count:
            if not (await asyncio.wait(self._open, timeout=self._patience, return_when="FIRST_COMPLETED"))[0]:
                return False
        return True

    async def abandon(self):
        self.problems += sorted(f"{task.get_name()} is stuck." for task in self._open)
        for task in self._open:
            task.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)


async def _drive(settings, client, watch, plan, load):
    for number in range(settings.runs):
        if not await load.fewer_than(_OPEN_AT_ONCE):
            return
        for act in plan[number]:
            await act()
        kind = Script.KINDS[number % len(Script.KINDS)]
        name = f"{kind.__name__}-{number}"
        load.add(kind, Script(client, watch, name, Random(f"{settings.seed} {name}"), settings.timeout))
        await asyncio.sleep(1 / settings.per_second)
    await load.fewer_than(1)


async def run(settings, logs):
    """The seed fixes the runs and the plan. Which call meets which fault depends on timing too."""
    began, random = time.monotonic(), Random(settings.seed)
    # As on SWF: the account's rates apply, and a poll outlives the worker that opened it.
    behaviour = Behaviour(throttle_calls=True, dead_polls_take_tasks=True, poll_seconds=settings.poll)
    swf = LocalSWF(behaviour=behaviour, seed=settings.seed)
    watch, load = Watch(swf), _Load(settings.patience)
    network = Network(Random(settings.seed), settings.failing, settings.throttled, settings.spared)
    async with (
        serve(swf, middlewares=[network.middleware]) as url,
        swfkit.connect(workloads.app, endpoint_url=url) as client,
    ):
        with Fleet(url, settings, network, watch, logs) as fleet:
            for _ in range(settings.workers):
                fleet.add()
            await fleet.ready()
            supervisor = asyncio.create_task(fleet.supervise())
            try:
                await _drive(settings, client, watch, _plan(settings, random, fleet, network), load)
            finally:
                supervisor.cancel()
                await load.abandon()
            seconds = round(time.monotonic() - began)
            await fleet.audit()

    problems = load.problems + watch.problems + fleet.problems
    problems += [f"{run.workflow_id} is open after {run.events[-1]}" for run in watch.open_runs()]
    if settings.lossless:
        timeouts = (ACTIVITY_TIMEOUTS, DECISION_TIMEOUTS)
        problems += [f"{watch.counts[name]} {name}." for name in timeouts if watch.counts[name]]
    calls = {f"calls {fate}": count for fate, count in network.calls.most_common()}
    counts = {"right results": load.right, "seconds": seconds, **fleet.counts, **calls, **watch.counts}
    return Verdict(problems, counts)
