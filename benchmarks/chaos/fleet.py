"""The `swfkit worker` processes, and what a supervisor would do with them."""

import asyncio
import collections
import contextlib
import json
import signal
import time

from benchmarks import processes
from swfkit.cli.exits import Exit

_LOOK = 0.02
_BUSY_WITHIN = 1


async def until(condition, seconds):
    """Whether `condition()` came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(_LOOK)
    return True


class Fleet(contextlib.ExitStack):
    """Leaving it kills the workers that are left."""

    def __init__(self, url, settings, network, watch, logs):
        super().__init__()
        self._url, self._settings, self._logs = url, settings, logs
        self._network, self._watch = network, watch
        self._all = {}
        self._serving, self._stopping = [], []
        self.counts = collections.Counter()
        self.problems = []

    def add(self):
        name, settings = f"worker-{len(self._all) + 1}", self._settings
        command = [processes.SWFKIT, "worker", "benchmarks.chaos.workloads:app", "--identity", name]
        command += ["--max-cached-runs", settings.cache, "--grace", settings.grace]
        variables = {"AWS_ENDPOINT_URL": self._url, "CHAOS_TIMEOUT": str(settings.timeout)}
        # The whole log is checked, and outlives the process.
        logged = ["sh", "-c", 'exec "$@" 2>"$0"', self._logs / f"{name}.log", *command]
        self._all[name] = self.enter_context(processes.running(*logged, **variables)).popen
        self._serving.append(name)

    def _replace_exited(self):
        for name in list(self._serving):
            if (code := self._all[name].poll()) is not None:
                self._serving.remove(name)
                self.add()
                if code == Exit.SERVICE and name not in self._network.pollers:
                    self.counts["workers that could not start in the outage"] += 1
                else:
                    self.problems.append(f"{name} exited by itself with {code}.")

    async def supervise(self):
        while True:
            self._replace_exited()
            await asyncio.sleep(1)

    async def ready(self):
        """Wait until every worker polls."""
        if not await until(lambda: self._network.pollers.issuperset(self._serving), self._settings.patience):
            raise TimeoutError(f"A worker never polled. See {self._logs}.")

    async def restart(self, number):
        """Signal the oldest worker, if possible while it holds a task, and start another."""
        await until(lambda: self._serving[0] in self._network.pollers, self._settings.patience)
        await until(lambda: self._watch.tasks_held_by(self._serving[0]), _BUSY_WITHIN)
        self._replace_exited()
        name = self._serving.pop(0)
        self._all[name].send_signal(number)
        self.counts[number.name] += 1
        self.counts[f"tasks in hand at {number.name}"] += self._watch.tasks_held_by(name)
        if number == signal.SIGTERM:
            self._stopping.append(name)
        self.add()

    async def audit(self):
        """Each worker that was asked to stop must exit cleanly, and none may have logged a bug."""
        self._replace_exited()
        for name in self._stopping:
            popen = self._all[name]
            if not await until(lambda popen=popen: popen.poll() is not None, self._settings.patience):
                self.problems.append(f"{name} did not exit after SIGTERM.")
            elif popen.returncode:
                self.problems.append(f"{name} exited with {popen.returncode} after SIGTERM.")
        for name in self._network.pollers:
            if bugs := list(filter(_is_bug, (self._logs / f"{name}.log").read_text().split("\n")[:-1])):
                self.problems.append(f"{name} logged {len(bugs)} lines such as: {bugs[0]}")


def _is_bug(line):
    try:
        entry = json.loads(line)
    except ValueError:
        return True
    if entry.get("error") == "UnknownOutcomeError":
        return False  # The script checks against history that it is right.
    return entry["level"] == "error" and entry["event"] != "An activity's outcome could not be sent"
