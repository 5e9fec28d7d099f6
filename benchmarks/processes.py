"""Starting the processes under test on loopback, and reading their CPU time and memory from Linux."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.report import Missing

ROOT = Path(__file__).parent.parent
SWFKIT = Path(sys.executable).with_name("swfkit")
PATIENCE = 300


def leave_aws():
    """Replace every AWS and swfkit setting, so that no client here or in a child can reach an account."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "SWFKIT_")) and name != "SWFKIT_PEER_PYTHON":
            del os.environ[name]
    os.environ.update(
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testing",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL="http://127.0.0.1:1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        NO_PROXY="127.0.0.1",
    )


class Process:
    """A command and its descendants, which share a session."""

    def __init__(self, popen, log):
        self.popen, self._log = popen, log

    def require_alive(self):
        if self.popen.poll() is not None:
            raise RuntimeError(f"{self.popen.args} exited: {self.log()}")

    def log(self):
        return self._log.read_text(errors="replace")[-2_000:]

    def _members(self):
        for path in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                fields = path.read_text().rpartition(")")[2].split()
                if int(fields[3]) == self.popen.pid:
                    yield int(path.parent.name), fields

    def cpu(self):
        """User and system seconds of every thread, and of children, whether running or finished."""
        self.require_alive()
        total = 0
        for pid, fields in self._members():
            with contextlib.suppress(OSError):
                # What clock_getcpuclockid(3) returns. /proc counts only in hundredths of a second.
                total += time.clock_gettime(~pid << 3 | 2)
            total += (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
        return total

    def resident(self):
        self.require_alive()
        return sum(int(fields[21]) for _, fields in self._members()) * os.sysconf("SC_PAGE_SIZE")

    def ask(self, command, *args):
        """Call a function of a peer's script, which answers each line of JSON with another."""
        print(json.dumps([command, *args]), file=self.popen.stdin, flush=True)
        if line := self.popen.stdout.readline():
            return json.loads(line)
        raise RuntimeError(f"{self.popen.args} did not answer: {self.log()}")


def environment(**settings):
    return {**os.environ, "PYTHONPATH": str(ROOT), **settings}


@contextlib.contextmanager
def running(*command, talks=False, **settings):
    with (
        tempfile.TemporaryDirectory() as home,
        open(Path(home, "log"), "w") as log,
        subprocess.Popen(
            list(map(str, command)),
            cwd=ROOT,
            env=environment(HOME=home, **settings),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE if talks else log,
            stderr=log,
            text=True,
            start_new_session=True,
        ) as popen,
    ):
        try:
            yield Process(popen, Path(log.name))
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(popen.pid, signal.SIGKILL)


def wait_for(what, ready, *processes, pause=0.02):
    deadline = time.monotonic() + PATIENCE
    while not ready():
        for process in processes:
            process.require_alive()
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {PATIENCE} s for {what}. {[each.log() for each in processes]}")
        time.sleep(pause)


@contextlib.contextmanager
def listening(*command, **settings):
    """Run a server whose last argument is its port. The process gets `port` and `url`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with running(*command, port, **settings) as process:
        wait_for("a server to listen", listens, process)
        process.port, process.url = port, f"http://127.0.0.1:{port}"
        yield process


def local_swf(stored=0):
    return listening(sys.executable, "-m", "benchmarks.server", stored)


def moto():
    peer_version("moto", sys.executable)
    return listening(sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p")


def temporal_server():
    if not (temporal := shutil.which("temporal")):
        raise Missing("Temporal's command line is not on PATH.")
    command = [temporal, "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
    command += ["--dynamic-config-value", "frontend.enableServerVersionCheck=false", "--port"]
    return listening(*command, TEMPORAL_VERSION_CHECK_DISABLED="1")


def swfkit_worker(server, *flags, app="app"):
    return running(SWFKIT, "worker", f"benchmarks.workloads:{app}", *flags, AWS_ENDPOINT_URL=server.url)


versions = {}
"""Of the peers that have been used."""


def peer_version(package, python):
    if package not in versions:
        code = f"import importlib.metadata as m; print(m.version({package!r}))"
        found = subprocess.run([python, "-c", code], capture_output=True, text=True)
        if found.returncode:
            raise Missing(f"{package} is not installed.")
        versions[package] = found.stdout.strip()


def peer_python(package):
    if not (python := shutil.which(os.environ.get("SWFKIT_PEER_PYTHON", ""))):
        raise Missing(f"SWFKIT_PEER_PYTHON does not name a Python with {package}.")
    peer_version(package, python)
    return python
