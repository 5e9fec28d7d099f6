"""One job through each of swfkit's interfaces: start runs, signal them, wait, and describe the first."""

import asyncio
import contextlib
import dataclasses
import json
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import swfkit
from benchmarks import processes, workloads
from benchmarks.report import check
from swfkit.testing import Environment


@dataclasses.dataclass
class Job:
    workflow: swfkit.Workflow
    input: dict
    expected: object
    signals: int = 0
    runs: int = 1

    def verify(self, results, status):
        check("The results", results, [self.expected] * self.runs)
        check("The run's status", status, "COMPLETED")


async def through_client(client, job, patience=processes.PATIENCE):
    runs = [await client.start(job.workflow, **job.input) for _ in range(job.runs)]
    for n in range(job.signals):
        await runs[0].signal(workloads.number, n)
    results = await asyncio.gather(*(run.result(timeout=patience) for run in runs))
    job.verify(results, (await runs[0].describe()).status)


def _own_cpu(work):
    began = time.process_time()
    work()
    return time.process_time() - began


@contextlib.contextmanager
def _async_client(app, url):
    with asyncio.Runner() as runner:
        stack = contextlib.AsyncExitStack()
        client = runner.run(
            stack.enter_async_context(swfkit.connect(getattr(workloads, app), endpoint_url=url))
        )
        try:
            yield lambda job: _own_cpu(lambda: runner.run(through_client(client, job)))
        finally:
            runner.run(stack.aclose())


@contextlib.contextmanager
def _blocking_client(app, url):
    def do(job):
        runs = [client.start(job.workflow, **job.input) for _ in range(job.runs)]
        for n in range(job.signals):
            runs[0].signal(workloads.number, n)
        with ThreadPoolExecutor(job.runs) as threads:
            results = list(threads.map(lambda run: run.result(timeout=processes.PATIENCE), runs))
        job.verify(results, runs[0].describe().status)

    with swfkit.connect_blocking(getattr(workloads, app), endpoint_url=url) as client:
        yield lambda job: _own_cpu(lambda: do(job))


@contextlib.contextmanager
def _command_line(app, url):
    def children_cpu():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def command(*words, input=None):
        done = subprocess.run(
            [processes.SWFKIT, *words, "--app", f"benchmarks.workloads:{app}"],
            cwd=processes.ROOT,
            env=processes.environment(AWS_ENDPOINT_URL=url),
            input=input,
            capture_output=True,
            text=True,
            timeout=processes.PATIENCE,
        )
        check(f"swfkit {words[0]} said {done.stderr[-500:]!r}; its exit status", done.returncode, 0)
        return done.stdout

    def do(job):
        began = children_cpu()
        workflow_id = command("start", job.workflow.name, "-", input=json.dumps(job.input)).strip()
        if job.signals:
            # A process for each signal would measure only start-up.
            run = client.run(workflow_id)
            for n in range(job.signals - 1):
                run.signal(workloads.number, n)
            command("signal", workflow_id, workloads.number.name, str(job.signals - 1))
        result = json.loads(command("result", workflow_id))
        job.verify([result], json.loads(command("describe", workflow_id, "--json"))["status"])
        command("history", workflow_id)
        return children_cpu() - began

    with swfkit.connect_blocking(getattr(workloads, app), endpoint_url=url) as client:
        yield do


def _over_http(connect):
    @contextlib.contextmanager
    def interface(app):
        def measure(job):
            before = worker.cpu(), server.cpu()
            client = do(job)
            return {"client": client, "worker": worker.cpu() - before[0], "server": server.cpu() - before[1]}

        with processes.local_swf() as server:
            with swfkit.connect_blocking(getattr(workloads, app), endpoint_url=server.url) as client:
                client.register()
            with processes.swfkit_worker(server, app=app) as worker, connect(app, server.url) as do:
                yield measure

    return interface


@contextlib.contextmanager
def _fixture(app):
    async def test(job):
        async with Environment() as swf:
            await through_client(await swf.serve(getattr(workloads, app)), job, patience=None)

    yield lambda job: {"all": _own_cpu(lambda: asyncio.run(test(job)))}


INTERFACES = {
    "async client": _over_http(_async_client),
    "blocking client": _over_http(_blocking_client),
    "command line": _over_http(_command_line),
    "test fixture": _fixture,
}
"""Each is a context manager. It gives a function that does a job and returns each party's CPU seconds."""
